// A chart of some traces over time, as steps. Each pixel shows the least and the greatest value.

import { button, make, setText, visible } from "./dom.js";
import { formatTime, SECOND } from "./format.js";
import { colourOf, multiples, Plot, roundStep } from "./plot.js";

/** @typedef {import("./trace.js").Trace} Trace */

const TICK_PIXELS = 115;
const HOVER_PIXELS = 2;

/** @param {import("./trace.js").Columns[]} all @param {number} width */
function rowsOf(all, width) {
  const rows = [];
  for (let x = 0; x < width; x++) {
    const changes = all.some(
      ({ enter, last }) =>
        !Number.isNaN(last[x]) ||
        !Object.is(enter[x], enter[x + 1]) ||
        !Object.is(enter[x], enter[x - 1]),
    );
    if (!changes && x < width - 1) continue;
    /** @param {"least" | "most" | "last"} part */
    const values = (part) =>
      all.map((one) => (Number.isNaN(one.last[x]) ? one.enter : one[part])[x]);
    rows.push([x, ...all.map(({ enter }) => enter[x])]);
    rows.push([x, ...values("least")], [x, ...values("most")]);
    rows.push([x, ...values("last")], [x + 1, ...values("last")]);
  }
  return rows;
}

/** @param {number} from @param {number} step @param {number} width */
function timeTicks(from, step, width) {
  const least = step * TICK_PIXELS;
  const seconds = [10, 15, 30, 60, 120, 300, 600, 1800].find((each) => each * SECOND >= least);
  const apart = least > 5 * SECOND ? (seconds ?? 3600) * SECOND : roundStep(least);
  const digits = Math.max(6 - Math.floor(Math.log10(apart) + 1e-9), 0);
  const times = multiples(from, from + step * (width - 30), apart);
  return times.map((time) => ({ v: (time - from) / step, label: formatTime(time, digits) }));
}

export class Chart {
  #from = 0;
  #step = 1;
  #drawn = "";
  /** @type {unknown[][]} */ #notes = [];
  #readout = make("p", "readout");

  /**
   * @param {Trace[]} traces
   * @param {(index: number) => void} onRemove
   * @param {(from: number, to: number) => void} onZoom
   */
  constructor(traces, onRemove, onZoom) {
    this.traces = traces;
    this.names = traces.map((trace) => visible(`${trace.key} ${trace.field}`.trim()));
    this.labels = this.names.map((name, index) => {
      const label = button(name, `Stop plotting ${name}`, () => onRemove(index));
      label.append(make("b"), make("em"));
      return label;
    });
    /** @param {number} left @param {number} right */
    const zoomCallback = (left, right) =>
      onZoom(this.#from + left * this.#step, this.#from + right * this.#step);
    this.plot = new Plot({ zoomCallback });
    const legend = make("div", "legend", ...this.labels);
    this.element = make("section", "card chart", legend, this.plot.element, this.#readout);
  }

  /** @param {number} from @param {number} to */
  #drawLines(from, to) {
    const { width } = this.plot;
    this.#step = (to - from) / (width - 1);
    // Pixels keep their times while the chart moves, so that a line does not shimmer.
    this.#from = Math.floor(from / this.#step) * this.#step;
    const heard = this.traces.map(({ known, place }) => known < to + SECOND && [known, place]);
    const wanted = JSON.stringify([this.#from, this.#step, width, heard, colourOf(0)]);
    if (wanted === this.#drawn) return;
    this.#drawn = wanted;
    const columns = this.traces.map((trace) => trace.columns(this.#from, this.#step, width));
    this.#notes = columns.map(({ notes }) => notes);
    const [names = "{}", ...others] = new Set(columns.flatMap(({ enums }) => [...enums]));
    const ticks = timeTicks(this.#from, this.#step, width);
    this.plot.draw(rowsOf(columns, width), width, ticks, others.length ? {} : JSON.parse(names));
    this.labels.forEach((label, index) => (label.style.color = colourOf(index)));
  }

  #pointedText() {
    const { pointed } = this.plot;
    if (!pointed) return "";
    const [x, value] = pointed;
    const [from, to] = [-1, 1].map((side) => this.#from + (x + side * HOVER_PIXELS) * this.#step);
    const texts = this.traces.map((trace, index) => {
      const found = trace.nearest(from, to, value);
      const text = found ? `${found.text} at ${formatTime(found.time, 6)}` : "no value";
      return this.traces.length > 1 ? `${this.names[index]}: ${text}` : text;
    });
    return texts.join("\n");
  }

  /** @param {number} from @param {number} to @param {boolean} hasWriter */
  draw(from, to, hasWriter) {
    this.#drawLines(from, to);
    this.traces.forEach((trace, index) => {
      const { text, state } = trace.legendAt(to, hasWriter);
      setText(this.labels[index].children[0], text);
      setText(
        this.labels[index].children[1],
        [state, ...this.#notes[index]].filter(Boolean).join("; "),
      );
    });
    setText(this.#readout, this.#pointedText());
  }
}
