// The chosen key: its facts, its arrays as pictures, and its fields with buttons that plot them.

import { button, byId, make, setText, visible } from "./dom.js";
import { kindOf, Picture } from "./picture.js";
import { ageOf, formatSize, isNumeric, partsOf } from "./values.js";

/** @typedef {import("./values.js").Slot} Slot */

const TEXT_MOST = 4000;

/** @param {unknown} value */
function textOf(value) {
  const text = typeof value === "string" ? value : JSON.stringify(value);
  const lines = text.slice(0, TEXT_MOST).split("\n");
  return lines.map(visible).join("\n") + (text.length > TEXT_MOST ? "…" : "");
}

export class Detail {
  /** @type {Slot | undefined} */ #drawn;
  /** @type {Map<string, HTMLElement>} */ #cells = new Map();
  /** @type {Map<string, Picture>} */ #pictures = new Map();
  /** @type {string | undefined} */ #form;
  #facts = make("p", "facts");
  #box = byId("detail");

  /** @param {(field: string, inNewChart: boolean) => void} onPlot */
  constructor(onPlot) {
    this.onPlot = onPlot;
  }

  /** @param {string} field @param {boolean} canPlot */
  #makeRow(field, canPlot) {
    const name = visible(field) || "value";
    const [value, actions] = [make("td"), make("td")];
    if (canPlot) {
      actions.append(button("Plot", `Plot ${name}`, () => this.onPlot(field, true)));
      actions.append(
        button("Add", `Add ${name} to the last chart`, () => this.onPlot(field, false)),
      );
    }
    this.#cells.set(field, value);
    return make("tr", "", make("th", "", name), value, actions);
  }

  /** Builds the elements again only for another form, so that the focus stays. @param {unknown} form */
  #hasNewForm(form) {
    if (JSON.stringify(form) === this.#form) return false;
    this.#form = JSON.stringify(form);
    this.#pictures.forEach((picture) => picture.destroy());
    this.#pictures.clear();
    this.#cells.clear();
    return true;
  }

  /** @param {Slot} slot */
  #build(slot) {
    const { fields, grids, omitted } = partsOf(slot);
    const names = [...fields].map(([name, value]) => [name, isNumeric(value)]);
    const kinds = [...grids].map(([name, grid]) => [name, kindOf(grid.shape)]);
    if (!this.#hasNewForm([slot.key, slot.type, names, kinds, omitted])) return;
    for (const [name, grid] of grids) this.#pictures.set(name, new Picture(name, grid));
    const rows = [...fields].map(([name, value]) => this.#makeRow(name, isNumeric(value)));
    const type = make("p", "type", slot.type);
    type.title = slot.type;
    const figures = [...this.#pictures.values()].map((picture) => picture.element);
    const rest = omitted ? [make("p", "quiet", `${omitted} more fields are not shown.`)] : [];
    const heading = make("h2", "", visible(slot.key));
    this.#box.replaceChildren(
      heading,
      this.#facts,
      type,
      ...figures,
      make("table", "", ...rows),
      ...rest,
    );
  }

  /** @param {string} key @param {Slot | undefined} slot @param {number} nowNs */
  draw(key, slot, nowNs) {
    if (!slot) {
      const hint = key ? "This key has no value." : "Its fields, plots and images appear here.";
      const parts = [make("h2", "", visible(key) || "Choose a key"), make("p", "facts", hint)];
      if (this.#hasNewForm(key)) this.#box.replaceChildren(...parts);
      this.#drawn = undefined;
      return;
    }
    const age = ageOf(slot, nowNs);
    const facts = [`version ${slot.version}`, formatSize(slot.size), age.text && `${age.text} old`];
    if (slot.writer) facts.push(visible(`by ${slot.writer.name} (${slot.writer.user})`));
    setText(this.#facts, facts.filter(Boolean).join(" · "));
    this.#facts.classList.toggle("stale", age.isStale);
    if (slot === this.#drawn) return;
    this.#drawn = slot;
    this.#build(slot);
    const { fields, grids } = partsOf(slot);
    for (const [name, cell] of this.#cells) setText(cell, textOf(fields.get(name)));
    for (const [name, grid] of grids) this.#pictures.get(name)?.draw(grid);
  }
}
