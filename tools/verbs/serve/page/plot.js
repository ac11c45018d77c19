// The plotting library, with axes that have enough digits. It writes its labels as HTML, so it is
// given only numbers and the names of an enum, which are identifiers.

import { make, setText } from "./dom.js";

/** @typedef {{v: number, label: string}} Tick */
/**
 * @typedef {object} Graph
 * @property {(options: object) => void} updateOptions
 * @property {(x: number, y: number) => [number, number]} toDataCoords
 * @property {() => {w: number}} getArea
 * @property {() => void} resize
 * @property {() => void} destroy
 */
/** @typedef {new (box: HTMLElement, rows: unknown[], options: object) => Graph} GraphClass */

const TICKS = 5;
const DIGIT_PIXELS = 7;

/** @param {string} name */
function styleOf(name) {
  return getComputedStyle(document.body).getPropertyValue(name).trim();
}

/** @param {number} index */
export function colourOf(index) {
  const colours = styleOf("--series").split(" ");
  return colours[index % colours.length];
}

/** The least of 1, 2 or 5 times a power of ten that is not below `least`. @param {number} least */
export function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

/** @param {number} from @param {number} to @param {number} step */
export function multiples(from, to, step) {
  const first = Math.ceil(from / step);
  const count = Math.min(Math.floor(to / step) - first + 1, 100);
  return Array.from({ length: count }, (_, i) => (first + i) * step);
}

/** @param {number} from @param {number} to @returns {Tick[]} */
function numberTicks(from, to) {
  const step = roundStep(to / TICKS - from / TICKS);
  const power = Math.floor(Math.log10(step) + 1e-9);
  const largest = Math.max(Math.abs(from), Math.abs(to));
  const digits = Math.min(Math.max(Math.floor(Math.log10(largest)) - power, 0), 16);
  const isPlain = largest < 1e15 && largest > 1e-5;
  const labelOf = (/** @type {number} */ v) =>
    isPlain ? v.toFixed(Math.max(-power, 0)) : v.toExponential(digits);
  return multiples(from, to, step).map((v) => ({ v, label: labelOf(v) }));
}

/** @param {number[][]} rows @param {Record<string, string>} names */
function valueAxis(rows, names) {
  let [least, most] = [Infinity, -Infinity];
  const named = Object.entries(names).map(([value, label]) => ({ v: Number(value), label }));
  const take = (/** @type {number} */ value) => {
    if (value < least) least = value;
    if (value > most) most = value;
  };
  for (const row of rows) for (let i = 1; i < row.length; i++) take(row[i]);
  const isFew = named.length <= 2 * TICKS;
  if (isFew) named.forEach(({ v }) => take(v));
  if (least > most) return { range: [0, 1], ticks: [] };
  const rounding = 8 * Number.EPSILON * Math.max(Math.abs(least), Math.abs(most));
  const margin = Math.max(most > least ? most / 20 - least / 20 : 1, rounding);
  const range = [least - margin, most + margin];
  const shown = named.filter(({ v }) => v >= least && v <= most);
  const isNamed = shown.some(({ v }) => v === least) && shown.some(({ v }) => v === most);
  const apart = Math.ceil(shown.length / (3 * TICKS));
  const ticks = isNamed ? shown.filter((_, i) => i % apart === 0) : numberTicks(range[0], range[1]);
  return { range, ticks };
}

export class Plot {
  /** @type {Graph | undefined} */ #graph;
  /** @type {[number, number] | undefined} */ #pointer;
  #labelWidth = 56;
  #drawnWidth = 0;
  element = make("div", "plot");

  /** @param {object} options of the library */
  constructor(options) {
    this.options = options;
    this.element.addEventListener("pointermove", (event) => {
      const { left, top } = this.element.getBoundingClientRect();
      this.#pointer = [event.clientX - left, event.clientY - top];
    });
    this.element.addEventListener("pointerleave", () => (this.#pointer = undefined));
  }

  /** The pixels that the lines have. */
  get width() {
    return Math.max(Math.floor(this.element.clientWidth - this.#labelWidth - 11), 50);
  }

  /** The place in the data that the pointer is at. */
  get pointed() {
    return this.#pointer && this.#graph?.toDataCoords(...this.#pointer);
  }

  /** @param {number[][]} rows @param {object} options */
  #start(rows, options) {
    const Dygraph = /** @type {GraphClass | undefined} */ (Reflect.get(window, "Dygraph"));
    if (!Dygraph)
      return setText(this.element, "Plots need the package libjs-dygraphs on the server.");
    // Its legend would need inline styles, which the page's policy forbids.
    const { Legend } = Reflect.get(Dygraph, "Plugins");
    const plugins = /** @type {unknown[]} */ (Reflect.get(Dygraph, "PLUGINS"));
    if (plugins.includes(Legend)) plugins.splice(plugins.indexOf(Legend), 1);
    const quiet = {
      strokeWidth: 1.6,
      highlightCircleSize: 0,
      drawGapEdgePoints: true,
      pointSize: 1.4,
    };
    this.#graph = new Dygraph(this.element, rows, { ...quiet, ...this.options, ...options });
  }

  /**
   * @param {number[][]} rows each is an x from 0 to `end`, and then a value or NaN for each line
   * @param {number} end @param {Tick[]} ticks of x @param {Record<string, string>} names of values
   */
  draw(rows, end, ticks, names = {}) {
    const axis = valueAxis(rows, names);
    const longest = Math.max(...axis.ticks.map(({ label }) => label.length));
    this.#labelWidth = Math.max(this.#labelWidth, Math.min(longest, 30) * DIGIT_PIXELS + 8);
    const lines = rows[0].slice(1);
    const options = {
      colors: lines.map((_, i) => colourOf(i)),
      gridLineColor: styleOf("--line"),
      axisLineColor: styleOf("--line"),
      labels: ["x", ...lines.map((_, i) => `line ${i}`)],
      dateWindow: [0, end],
      valueRange: axis.range,
      axes: {
        x: { ticker: () => ticks, axisLabelWidth: 100 },
        y: { ticker: () => axis.ticks, axisLabelWidth: this.#labelWidth },
      },
    };
    if (this.#graph && this.#drawnWidth !== this.element.clientWidth) this.#graph.resize();
    this.#drawnWidth = this.element.clientWidth;
    if (this.#graph) this.#graph.updateOptions({ ...options, file: rows });
    else this.#start(rows, options);
  }

  destroy() {
    this.#graph?.destroy();
  }
}
