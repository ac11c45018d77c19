// The tree of keys. Only the rows in sight exist, and only their values are asked for.

import { byId, make, setText, visible } from "./dom.js";
import { ageOf, formatCount, formatSize, SECOND } from "./format.js";
import { idOf, rowsOf } from "./keys.js";

/** @typedef {import("./link.js").Glance} Glance */
/** @typedef {import("./keys.js").Row} Row */

const ROW_HEIGHT = 28;
const INDENT = 14;
const OPEN_UP_TO = 60; // with so few keys, every folder starts open

export class Tree {
  /** @type {string[]} */ #keys = [];
  /** @type {Row[]} */ #all = [];
  /** @type {Row[]} */ #rows = [];
  /** @type {Map<string, boolean>} */ #opened = new Map();
  /** @type {Map<string, boolean>} */ #openedInSearch = new Map();
  /** @type {Map<string, {glance: Glance | null, rate: number}>} */ #glances = new Map();
  /** @type {Map<string, {row: Row, element: HTMLElement}>} */ #shown = new Map();
  #search = "";
  #chosen = "";
  #active = 0;
  #now = 0;
  #known = 0;
  #box = byId("tree");

  /** @param {(key: string) => void} onChoose @param {() => void} onSight */
  constructor(onChoose, onSight) {
    this.onChoose = onChoose;
    this.onSight = onSight;
    this.#box.addEventListener("scroll", () => this.#layOut());
    this.#box.addEventListener("keydown", (event) => this.#onKey(event));
    new ResizeObserver(() => this.#layOut()).observe(this.#box);
  }

  /** @param {string[]} keys */
  setKeys(keys) {
    const wasEmpty = !this.#rows.length;
    this.#keys = keys;
    this.#list();
    if (wasEmpty) this.#goToFirst();
  }

  /** @param {string} search */
  setSearch(search) {
    if (search === this.#search) return;
    this.#search = search;
    this.#openedInSearch.clear();
    this.#list();
    this.#goToFirst();
  }

  #goToFirst() {
    const firstKey = this.#rows.findIndex((row) => !row.isFolder);
    this.#box.scrollTop = 0;
    this.#moveTo(this.#search ? firstKey : 0);
  }

  #list() {
    const { rows, count } = rowsOf(this.#keys, this.#search);
    const active = this.#rows[this.#active];
    const folders = this.#folders();
    this.#all = rows;
    for (const { path, isFolder } of rows) {
      if (!isFolder || folders.has(path)) continue;
      const hasCursor = active && !active.isFolder && active.path.startsWith(path);
      folders.set(path, Boolean(this.#search || count <= OPEN_UP_TO || hasCursor));
    }
    const total = formatCount(this.#keys.length, "key");
    setText(byId("count"), this.#search ? `${count.toLocaleString("en")} of ${total}` : total);
    this.#fold();
  }

  #folders() {
    return this.#search ? this.#openedInSearch : this.#opened;
  }

  /** @param {string} key */
  choose(key) {
    if (key === this.#chosen) return;
    this.#chosen = key;
    for (let end = 0; (end = key.indexOf("/", end) + 1); )
      this.#opened.set(key.slice(0, end), true);
    this.#fold();
  }

  keysInSight() {
    return [...this.#shown.values()].filter(({ row }) => !row.isFolder).map(({ row }) => row.path);
  }

  /** @param {string[]} keys @param {import("./link.js").Reply} reply */
  takeGlances(keys, { glances, now }) {
    if (!keys.length) return;
    const earlier = this.#glances;
    this.#known = now;
    this.#glances = new Map();
    glances.forEach((glance, i) => {
      const before = earlier.get(keys[i]);
      const seconds = glance && before?.glance ? (glance.time - before.glance.time) / SECOND : 0;
      const versions = glance && before?.glance ? glance.version - before.glance.version : 0;
      const rate = seconds > 0 && versions > 0 ? versions / seconds : (before?.rate ?? 0);
      this.#glances.set(keys[i], { glance, rate });
    });
  }

  /** @param {number} now */
  draw(now) {
    this.#now = now;
    for (const { row, element } of this.#shown.values()) {
      const news = this.#glances.get(row.path);
      if (row.isFolder || !news) continue;
      const { glance, rate } = news;
      const age = glance ? ageOf(glance, now, this.#known) : { text: "gone", isStale: true };
      const isMoving = glance && rate > 0 && now - glance.time < (1 + 3 / rate) * SECOND;
      const rateText =
        rate < 1000 ? rate.toFixed(rate < 10 ? 1 : 0) : `${Math.round(rate / 1000)}k`;
      const text = glance?.isText ? `"${glance.text}"` : glance?.text;
      setText(element.children[1], glance ? (text ?? formatSize(glance.size)) : "");
      setText(element.children[2], isMoving ? `${rateText}/s` : "");
      setText(element.children[3], age.text);
      element.classList.toggle("stale", age.isStale);
    }
  }

  /** @param {Row} row */
  #isOpen(row) {
    return this.#folders().get(row.path) ?? false;
  }

  /** The cursor stays on its row, and at its place if that row is gone. */
  #fold() {
    const active = this.#rows[this.#active];
    let closedLevel = Infinity;
    this.#rows = this.#all.filter((row) => {
      if (row.level > closedLevel) return false;
      closedLevel = row.isFolder && !this.#isOpen(row) ? row.level : Infinity;
      return true;
    });
    const moved = this.#rows.findIndex(
      (row) => row.path === active?.path && row.isFolder === active.isFolder,
    );
    this.#active = moved >= 0 ? moved : Math.max(Math.min(this.#active, this.#rows.length - 1), 0);
    byId("rows").style.height = `${this.#rows.length * ROW_HEIGHT}px`;
    this.#layOut();
  }

  /** @param {Row} row */
  #makeRow(row) {
    const element = make("div", "row", make("span"), make("span"), make("span"), make("span"));
    element.role = "treeitem";
    element.title = visible(row.path);
    element.addEventListener("click", () => this.activate(Number(element.dataset.index)));
    return element;
  }

  /** @param {HTMLElement} element @param {Row} row @param {number} index */
  #placeRow(element, row, index) {
    const name = /** @type {HTMLElement} */ (element.children[0]);
    setText(name, visible(row.name));
    name.style.paddingLeft = `${Math.min(row.level, 8) * INDENT}px`;
    element.id = `row-${index}`;
    element.dataset.index = String(index);
    element.ariaLevel = String(row.level + 1);
    element.style.top = `${index * ROW_HEIGHT}px`;
    element.classList.toggle("active", index === this.#active);
    if (row.isFolder) {
      element.ariaExpanded = String(this.#isOpen(row));
      setText(element.children[1], formatCount(row.count, "key"));
    } else {
      element.ariaSelected = String(row.path === this.#chosen);
    }
  }

  /** A row keeps its element, so that a click is not lost when other keys come and go. */
  #layOut() {
    const first = Math.floor(this.#box.scrollTop / ROW_HEIGHT);
    const rows = this.#rows.slice(
      first,
      first + Math.ceil(this.#box.clientHeight / ROW_HEIGHT) + 1,
    );
    const before = this.#shown;
    const ids = new Set(rows.map(idOf));
    for (const [id, { element }] of before) if (!ids.has(id)) element.remove();
    this.#shown = new Map();
    const list = byId("rows");
    rows.forEach((row, i) => {
      const element = before.get(idOf(row))?.element ?? this.#makeRow(row);
      this.#placeRow(element, row, first + i);
      if (list.children[i] !== element) list.insertBefore(element, list.children[i] ?? null);
      this.#shown.set(idOf(row), { row, element });
    });
    const longest = Math.max(
      14,
      ...rows.map((row) => row.name.length + 2 * Math.min(row.level, 8) + 3),
    );
    this.#box.parentElement?.style.setProperty("--names", `${longest * 7.6}px`);
    this.#box.setAttribute("aria-activedescendant", `row-${this.#active}`);
    this.draw(this.#now);
    if (rows.some((row) => !before.has(idOf(row)))) this.onSight();
  }

  /** Opens or closes a folder, or chooses a key. */
  activate(index = this.#active) {
    const row = this.#rows[index];
    this.#active = index;
    if (row?.isFolder) this.#folders().set(row.path, !this.#isOpen(row));
    else if (row) this.onChoose(row.path);
    this.#fold();
  }

  /** @param {number} index */
  #moveTo(index) {
    this.#active = Math.max(Math.min(index, this.#rows.length - 1), 0);
    const top = this.#active * ROW_HEIGHT;
    const least = top + ROW_HEIGHT - this.#box.clientHeight;
    this.#box.scrollTop = Math.max(Math.min(this.#box.scrollTop, top), least);
    this.#layOut();
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const at = this.#active;
    const row = this.#rows[at];
    if (!row) return;
    const page = Math.floor(this.#box.clientHeight / ROW_HEIGHT);
    const isOpen = row.isFolder && this.#isOpen(row);
    const parent = () => this.#rows.findLastIndex((above, i) => i < at && above.level < row.level);
    /** @type {Record<string, (() => void) | undefined>} */
    const actions = {
      ArrowDown: () => this.#moveTo(at + 1),
      ArrowUp: () => this.#moveTo(at - 1),
      PageDown: () => this.#moveTo(at + page),
      PageUp: () => this.#moveTo(at - page),
      Home: () => this.#moveTo(0),
      End: () => this.#moveTo(Infinity),
      ArrowRight: () => (isOpen ? this.#moveTo(at + 1) : this.activate()),
      ArrowLeft: () => (isOpen ? this.activate() : this.#moveTo(row.level ? parent() : at)),
      Enter: () => this.activate(),
      " ": () => this.activate(),
    };
    actions[event.key]?.();
    if (event.key in actions) event.preventDefault();
  }
}
