// An array as lines over its index: one line, or one for each coordinate or field.

import { make, setText, visible } from "./dom.js";
import { exactText, extremesOf, rangeText } from "./grid.js";
import { colourOf, multiples, Plot, roundStep } from "./plot.js";

/** @typedef {import("./grid.js").Grid & {length: number}} Grid */

/** Where a pixel has several numbers it shows their extremes. @param {Grid} grid @param {number} width */
function rowsOf({ lines, length }, width) {
  const step = Math.ceil(length / width);
  const rows = [];
  for (let i = 0; i < length; i += step) {
    const all = lines.map((line) => extremesOf(line, i, Math.min(i + step, length)));
    rows.push([i, ...all.map(({ least, low }) => (least < 0 ? NaN : low))]);
    if (step > 1) rows.push([i, ...all.map(({ most, high }) => (most < 0 ? NaN : high))]);
  }
  return rows.length ? rows : [[0, NaN]];
}

export class Lines {
  /** @type {Grid | undefined} */ #drawn;
  #drawnWidth = 0;
  #plot = new Plot({ interactionModel: {} });
  #caption = make("figcaption");
  #readout = make("p", "readout");
  element = make("figure", "", this.#plot.element, this.#readout, this.#caption);

  /** @param {string} name */
  constructor(name) {
    this.name = visible(name);
  }

  /** @param {Grid} grid */
  #drawLines(grid) {
    const end = Math.max(grid.length - 1, 1);
    const indexes = multiples(0, end, Math.max(roundStep((end * 80) / this.#plot.width), 1));
    const ticks = indexes.map((v) => ({ v, label: String(v) }));
    this.#plot.draw(rowsOf(grid, this.#plot.width), end, ticks);
    const ranges = grid.lines.map((line, index) => {
      const text = `${line.name} ${rangeText(line, extremesOf(line, 0, grid.length))}`;
      const range = make("span", "", text.trim());
      if (grid.lines.length > 1) range.style.color = colourOf(index);
      return range;
    });
    const title = `${this.name} ${grid.shape.join(" × ")}`;
    this.#caption.replaceChildren(title, ...ranges.flatMap((range) => [", ", range]));
  }

  /** @param {Grid} grid */
  draw(grid) {
    if (grid !== this.#drawn || this.#plot.width !== this.#drawnWidth) this.#drawLines(grid);
    [this.#drawn, this.#drawnWidth] = [grid, this.#plot.width];
    const index = Math.round(this.#plot.pointed?.[0] ?? -1);
    const isInside = index >= 0 && index < grid.length;
    const values = isInside ? grid.lines.map((line) => exactText(line, index)) : [];
    setText(this.#readout, isInside ? `[${index}] ${values.join(", ")}` : "");
  }

  destroy() {
    this.#plot.destroy();
  }
}
