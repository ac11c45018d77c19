// Plots of numeric fields over time. The plotting library writes its labels as HTML, so it is never
// given a key or a field's name.

import { button, make, setText, visible } from "./dom.js";
import { formatNumber, isNumeric, partsOf } from "./values.js";

/** @typedef {import("./values.js").Slot} Slot */
/** @typedef {import("./view.js").Series} Series */
/** @typedef {{updateOptions(options: object): void, resize(): void, destroy(): void}} Plot */
/** @typedef {new (box: HTMLElement, rows: unknown[], options: object) => Plot} PlotClass */

const POINTS_MOST = 25000;
const START_SECONDS = Math.floor(Date.now() / 60000) * 60; // times count from here

/** @param {string} name */
function styleOf(name) {
  return getComputedStyle(document.body).getPropertyValue(name).trim();
}

export function plotStyle() {
  const line = styleOf("--line");
  return { colors: styleOf("--series").split(" "), gridLineColor: line, axisLineColor: line };
}

/** @param {HTMLElement} box @param {unknown[]} rows @param {object} options */
export function makePlot(box, rows, options) {
  const Dygraph = /** @type {PlotClass | undefined} */ (Reflect.get(window, "Dygraph"));
  if (!Dygraph) {
    setText(box, "Plots need the package libjs-dygraphs on the server.");
    return undefined;
  }
  // Its legend would need inline styles, which the page's policy forbids.
  const { Legend } = Reflect.get(Dygraph, "Plugins");
  const plugins = /** @type {unknown[]} */ (Reflect.get(Dygraph, "PLUGINS"));
  if (plugins.includes(Legend)) plugins.splice(plugins.indexOf(Legend), 1);
  return new Dygraph(box, rows, { xRangePad: 4, strokeWidth: 1.6, yRangePad: 6, ...options });
}

export const Y_AXIS = { axisLabelFormatter: formatNumber, axisLabelWidth: 62 };

/** The recent points of one field. */
export class Trace {
  /** @type {[seconds: number, value: number][]} */
  points = [];

  /** @param {Series} series */
  constructor([key, field]) {
    this.key = key;
    this.field = field;
  }

  /** @param {Slot} slot @param {number} nowNs */
  add(slot, nowNs) {
    const value = slot.deleted ? NaN : partsOf(slot).fields.get(this.field);
    const seconds = (slot.time_ns || nowNs) / 1e9 - START_SECONDS;
    if (!isNumeric(value) || seconds <= (this.points.at(-1)?.[0] ?? -Infinity)) return;
    this.points.push([seconds, Number(value)]);
    if (this.points.length > POINTS_MOST) this.points.splice(0, POINTS_MOST / 10);
  }

  /** Puts the key's history in place of the points that it covers. @param {Slot[]} slots */
  addHistory(slots) {
    const past = new Trace([this.key, this.field]);
    for (const slot of slots) if (slot.time_ns) past.add(slot, 0);
    if (!past.points.length) return;
    const [first, last] = [past.points[0][0], past.points[past.points.length - 1][0]];
    const before = this.points.filter(([seconds]) => seconds < first);
    this.points = before.concat(
      past.points,
      this.points.filter(([seconds]) => seconds > last),
    );
  }
}

/** @param {number} seconds @param {number} span */
function formatTime(seconds, span) {
  const date = new Date(Math.round((START_SECONDS + seconds) * 1000));
  const digits = span > 10 ? 0 : span > 1 ? 1 : 3;
  const fraction = digits ? date.toISOString().slice(19, 20 + digits) : "";
  return date.toTimeString().slice(0, 8) + fraction;
}

export class Chart {
  /** @type {Plot | undefined} */
  #plot;
  #drawn = "";
  #box = make("div", "plot");

  /**
   * @param {Trace[]} traces
   * @param {(index: number) => void} onRemove
   * @param {(from: number, to: number) => void} onZoom
   */
  constructor(traces, onRemove, onZoom) {
    this.traces = traces;
    this.onZoom = onZoom;
    this.labels = traces.map((trace, index) => {
      const name = visible(`${trace.key} ${trace.field}`.trim());
      const label = button(name, `Stop plotting ${name}`, () => onRemove(index));
      label.append(make("b"));
      return label;
    });
    this.element = make("section", "card chart", make("div", "legend", ...this.labels), this.#box);
  }

  /** @param {number} from @param {number} to */
  #rowsBetween(from, to) {
    /** @type {Map<number, (number | null)[]>} */
    const rows = new Map();
    this.traces.forEach(({ points }, index) => {
      const start = Math.max(
        points.findLastIndex(([seconds]) => seconds < from),
        0,
      );
      const shown = points.slice(start).filter(([seconds]) => seconds <= to);
      for (const [seconds, value] of shown) {
        const row = rows.get(seconds) ?? [seconds, ...this.traces.map(() => null)];
        row[index + 1] = Number.isFinite(value) ? value : NaN;
        rows.set(seconds, row);
      }
      const latest = shown.at(-1);
      setText(this.labels[index].children[0], latest ? formatNumber(latest[1]) : "no value");
    });
    return [...rows.values()].sort((a, b) => Number(a[0]) - Number(b[0]));
  }

  /** @param {number} from @param {number} to */
  draw(from, to) {
    const style = plotStyle();
    const counts = this.traces.map(({ points }) => points.length);
    const wanted = JSON.stringify([from, to, counts, style, this.#box.clientWidth]);
    if (wanted === this.#drawn) return;
    this.#drawn = wanted;
    this.labels.forEach((label, i) => (label.style.color = style.colors[i % style.colors.length]));
    const rows = this.#rowsBetween(from, to);
    if (!rows.length) return;
    const axisLabelFormatter = (/** @type {number} */ x) => formatTime(x, to - from);
    const options = {
      ...style,
      labels: ["time", ...this.traces.map((_, index) => `series ${index}`)],
      dateWindow: [from, to],
      axes: { x: { axisLabelFormatter, axisLabelWidth: 90, pixelsPerLabel: 110 }, y: Y_AXIS },
      connectSeparatedPoints: true,
      drawPoints: rows.length < 60,
      zoomCallback: this.onZoom,
    };
    if (this.#plot) this.#plot.updateOptions({ ...options, file: rows });
    else this.#plot = makePlot(this.#box, rows, options);
  }

  destroy() {
    this.#plot?.destroy();
  }
}
