// The chosen key: its facts, its arrays as pictures, and its fields with buttons that plot them.

import { button, byId, make, setText, visible } from "./dom.js";
import { ageOf, formatSize } from "./format.js";
import { gridOf } from "./grid.js";
import { Picture } from "./image.js";
import { Lines } from "./lines.js";

/** @typedef {import("./link.js").Value} Value */
/** @typedef {import("./link.js").Row} Row */
/** @typedef {import("./format.js").Facts & import("./link.js").Content} Found */

const FIRST_LIMITS = { rows: 500, length: 4000 };
const PAUSE_SLACK = 20000; // the server reads a value just after it has read its clock
const LENGTH_MOST = 2 ** 28;

/** @param {string} text */
function sentence(text) {
  return `${text[0].toUpperCase()}${text.slice(1)}.`;
}

export class Detail {
  key = "";
  limits = FIRST_LIMITS;
  /** The tag of the value, or empty while it is to be asked for. */
  shown = "";
  /** @type {Value | undefined} */ #value;
  /** @type {Value | undefined} */ #drawn;
  #bytes = new ArrayBuffer(0);
  #known = 0;
  #until = 0;
  /** @type {string | undefined} */ #form;
  /** @type {HTMLElement[]} */ #cells = [];
  /** @type {ReturnType<typeof gridOf>[]} */ #grids = [];
  /** @type {Map<string, Picture | Lines>} */ #pictures = new Map();
  #facts = make("p", "facts");
  #box = byId("detail");

  /** @param {(field: string, inNewChart: boolean) => void} onPlot @param {() => void} onWish */
  constructor(onPlot, onWish) {
    this.onPlot = onPlot;
    this.onWish = onWish;
  }

  /** @param {string} key @param {number} until */
  choose(key, until) {
    if (until !== this.#until) this.shown = "";
    this.#until = until;
    if (key === this.key) return;
    this.key = key;
    this.limits = FIRST_LIMITS;
    this.shown = "";
    this.#value = undefined;
  }

  /** @param {import("./link.js").Question} question @param {import("./link.js").Reply} reply */
  take(question, { value, bytes, now }) {
    const { rows, length } = this.limits;
    if (!question.wantsValue || question.key !== this.key) return;
    if (question.rows !== rows || question.length !== length) return;
    this.#known = now;
    if (!value) return;
    [this.#value, this.#bytes] = [value, bytes];
    this.shown = "tag" in value ? value.tag : "";
  }

  /** @param {Partial<typeof FIRST_LIMITS>} limits */
  #raise(limits) {
    this.limits = { ...this.limits, ...limits };
    this.shown = "";
    this.onWish();
  }

  /** @param {Row} row */
  #makeRow({ name: field, kind, cut }) {
    const name = visible(field) || "value";
    const [value, actions] = [make("span", kind), make("td")];
    if (kind === "number") {
      actions.append(button("Plot", `Plot ${name}`, () => this.onPlot(field, true)));
      actions.append(
        button("Add", `Add ${name} to the last chart`, () => this.onPlot(field, false)),
      );
    }
    if (cut)
      actions.append(
        button("Show all", `Show all of ${name}`, () => this.#raise({ length: LENGTH_MOST })),
      );
    this.#cells.push(value);
    return make("tr", "", make("th", "", name), make("td", "", value), actions);
  }

  /** Builds the elements again only for another form, so that the focus stays. @param {unknown} form */
  #hasNewForm(form) {
    if (JSON.stringify(form) === this.#form) return false;
    this.#form = JSON.stringify(form);
    this.#cells = [];
    return true;
  }

  /** A picture that stays keeps its scale. @param {[id: string, name: string, isImage: boolean][]} wanted */
  #keepPictures(wanted) {
    const before = this.#pictures;
    this.#pictures = new Map();
    for (const [id, name, isImage] of wanted) {
      this.#pictures.set(id, before.get(id) ?? (isImage ? new Picture(name) : new Lines(name)));
      before.delete(id);
    }
    before.forEach((picture) => picture.destroy());
  }

  /** @param {Found} value */
  #build(value) {
    const rows = value.parts.filter((part) => part.kind !== "array");
    const arrays = value.parts.filter((part) => part.kind === "array");
    this.#grids = arrays.map((part) => gridOf(part, this.#bytes));
    /** @type {[string, string, boolean][]} */
    const pictures = this.#grids.map(({ isImage, lines }, i) => {
      const id = JSON.stringify([this.key, value.type, arrays[i].name, isImage, lines.length]);
      return [id, arrays[i].name, isImage];
    });
    const names = rows.map(({ name, kind, cut }) => [name, kind, cut]);
    if (this.#hasNewForm([this.key, value.type, names, pictures, value.omitted])) {
      this.#keepPictures(pictures);
      const table = make("table");
      for (const row of rows) table.append(this.#makeRow(row));
      const more = () => this.#raise({ rows: 4 * this.limits.rows });
      this.#box.replaceChildren(
        make("h2", "", visible(this.key)),
        this.#facts,
        make("details", "type", make("summary", "", visible(value.type))),
        ...[...this.#pictures.values()].map((picture) => picture.element),
        table,
        ...(value.omitted ? [button("Show more fields", "Show more fields", more)] : []),
      );
    }
    rows.forEach(({ text, cut }, i) => setText(this.#cells[i], cut ? `${text}…` : text));
  }

  /** @param {string} hint */
  #drawHint(hint) {
    this.#drawn = undefined;
    if (!this.#hasNewForm([this.key, hint])) return;
    this.#keepPictures([]);
    this.#box.replaceChildren(
      make("h2", "", visible(this.key) || "Choose a key"),
      make("p", "facts", hint),
    );
  }

  /** @param {number} now */
  draw(now) {
    const until = this.#until;
    const value = this.#value;
    if (!this.key) return this.#drawHint("Its fields, plots and images appear here.");
    if (!value) return this.#drawHint("Loading…");
    if ("refusal" in value) return this.#drawHint(sentence(value.refusal));
    if (value !== this.#drawn) this.#build(value);
    this.#drawn = value;
    [...this.#pictures.values()].forEach((picture, i) => picture.draw(this.#grids[i]));
    const age = ageOf(value, now, until || this.#known);
    const facts = [
      `version ${value.version}`,
      formatSize(value.size),
      age.text && `${age.text} old`,
    ];
    if (value.writer) facts.push(visible(`by ${value.writer.name} (${value.writer.user})`));
    if (until)
      facts.push(
        value.time > until + PAUSE_SLACK ? "paused, but written after the pause" : "paused",
      );
    setText(this.#facts, facts.filter(Boolean).join(" · "));
    this.#facts.classList.toggle("stale", age.isStale);
  }
}
