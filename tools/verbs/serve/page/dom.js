// Making elements. Text only ever goes in as text.

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function make(tag, className = "", ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/** @param {string} text @param {string} label @param {() => void} action */
export function button(text, label, action) {
  const element = make("button", "", text);
  element.ariaLabel = element.title = label;
  element.addEventListener("click", action);
  return element;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** Leaves a selection alone while the text stays. @param {Element} element @param {string} text */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Shows characters that would hide or reorder text as escapes. @param {string} text */
export function visible(text) {
  const escape = (/** @type {string} */ one) =>
    "\\u" + one.charCodeAt(0).toString(16).padStart(4, "0");
  return text.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, escape);
}
