// The samples of one field. A value holds until the next sample, until it is stale, or until the
// time up to which the page has heard of every change.

import { formatFloat, formatSeconds, SECOND } from "./format.js";
import { SECONDS_MOST } from "./view.js";

/** @typedef {import("./link.js").Form} Form */
/** @typedef {{enter: Float64Array, least: Float64Array, most: Float64Array, last: Float64Array}} Columns */

const SAMPLES_MOST = 2 ** 21;
const THINNED_COLUMNS = 16384;
const JITTER = 1000; // of the server's wall clock against the bus's
const SILENT_FROM = 2 * SECOND;

/** @type {Record<string, string | undefined>} */
const MARKS = { lost: "not known", deleted: "deleted", other: "not a number" };

export class Trace {
  place = "";
  refusal = "";
  known = 0;
  #count = 0;
  #times = new Float64Array(256); // where each is drawn, which never falls
  #dates = new Float64Array(256); // its own time
  #values = new Float64Array(256);
  #rests = new Int16Array(256);
  #formNumbers = new Uint32Array(256);
  /** @type {Form[]} */ #forms = [];
  /** @type {Map<string, number>} */ #numbersOfForms = new Map();
  #thinnedUntil = 0;
  #redatedUntil = 0;
  #window = [0, 0];

  /** @param {import("./view.js").Series} series */
  constructor([key, field]) {
    this.key = key;
    this.field = field;
  }

  /** @param {Form} form */
  numberOf(form) {
    const name = JSON.stringify({ ...form, series: 0 });
    const number = this.#numbersOfForms.get(name) ?? this.#forms.push(form) - 1;
    this.#numbersOfForms.set(name, number);
    return number;
  }

  /**
   * A value that is dated before the last one is drawn after it, so that nothing is erased.
   * @param {number} date @param {string} kind @param {number} now
   */
  #timeOf(date, kind, now) {
    if (this.#times[this.#count - 1] > now + SECOND) this.#count = this.#indexAt(now) + 1;
    if (!this.#count) return date;
    const last = this.#times[this.#count - 1];
    const heard = Math.max(this.known, last);
    if (kind === "lost") return date < last + JITTER ? heard : Math.min(date, heard);
    if (date > last - JITTER || MARKS[kind]) return Math.max(date, last);
    this.#redatedUntil = this.#formOf(this.#count - 1).kind === "lost" ? now : last;
    return this.#redatedUntil;
  }

  /** @param {Float64Array} sample its date, value and rest @param {number} form @param {number} now */
  add([date, value, rest], form, now) {
    const time = this.#timeOf(date, this.#forms[form].kind, now);
    if (this.#count === this.#times.length) this.#makeRoom();
    const at = this.#count++;
    this.#times[at] = at ? Math.max(time, this.#times[at - 1]) : time;
    this.#dates[at] = date;
    this.#values[at] = value;
    this.#rests[at] = rest;
    this.#formNumbers[at] = form;
  }

  /** @param {{place: string, current: boolean, refusal: string}} news @param {number} now */
  settle({ place, current, refusal }, now) {
    this.place = refusal ? "" : place;
    this.refusal = refusal;
    if (refusal) this.#count = 0;
    if (current) this.known = now;
  }

  #makeRoom() {
    const newest = this.#times[this.#count - 1];
    const oldest = Math.min(newest - SECONDS_MOST * SECOND, this.#window[0]);
    const first = Math.max(this.#indexAt(oldest), 0);
    this.#keep((index) => index >= first);
    if (this.#count > SAMPLES_MOST * 0.75) this.#thin();
    const room = Math.max(2 ** Math.ceil(Math.log2(this.#count / 0.75)), 256);
    /** @type {<T extends Float64Array | Int16Array | Uint32Array>(from: T, to: T) => T} */
    const moved = (from, to) => (to.set(from.subarray(0, this.#count)), to);
    this.#times = moved(this.#times, new Float64Array(room));
    this.#dates = moved(this.#dates, new Float64Array(room));
    this.#values = moved(this.#values, new Float64Array(room));
    this.#rests = moved(this.#rests, new Int16Array(room));
    this.#formNumbers = moved(this.#formNumbers, new Uint32Array(room));
  }

  /** @param {(index: number) => unknown} isKept */
  #keep(isKept) {
    let kept = 0;
    for (let i = 0; i < this.#count; i++) {
      if (!isKept(i)) continue;
      this.#times[kept] = this.#times[i];
      this.#dates[kept] = this.#dates[i];
      this.#values[kept] = this.#values[i];
      this.#rests[kept] = this.#rests[i];
      this.#formNumbers[kept++] = this.#formNumbers[i];
    }
    this.#count = kept;
  }

  /** Keeps the least, the greatest, the last and one mark of each stretch, finest in the window. */
  #thin() {
    const [times, values, [from, to]] = [this.#times, this.#values, this.#window];
    const wide = (times[this.#count - 1] - times[0]) / THINNED_COLUMNS;
    const isKept = new Uint8Array(this.#count);
    for (let i = 0; i < this.#count; ) {
      const isSeen = times[i] >= from && times[i] <= to;
      let end = times[i] + (isSeen ? (to - from) / THINNED_COLUMNS : wide);
      if (times[i] < from) end = Math.min(end, from);
      let [least, most, mark] = [i, i, i];
      for (; i < this.#count && times[i] <= end; i++) {
        if (!Number.isFinite(values[i])) mark = i;
        else if (!Number.isFinite(values[least])) least = most = i;
        else if (values[i] < values[least]) least = i;
        else if (values[i] > values[most]) most = i;
      }
      isKept[least] = isKept[most] = isKept[mark] = isKept[i - 1] = 1;
    }
    this.#thinnedUntil = times[this.#count - 1];
    this.#keep((index) => isKept[index]);
  }

  /** The last sample that is not after a time, or -1. @param {number} time */
  #indexAt(time) {
    let [low, high] = [0, this.#count];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#times[middle] <= time) low = middle + 1;
      else high = middle;
    }
    return low - 1;
  }

  /** @param {number} index */
  #formOf(index) {
    return this.#forms[this.#formNumbers[index]];
  }

  /** @param {number} index */
  #endOf(index) {
    const next = index + 1 < this.#count ? this.#times[index + 1] : this.known;
    return Math.min(next, this.#dates[index] + (this.#formOf(index).maxAge || Infinity));
  }

  /** @param {number} index */
  #textOf(index) {
    const { kind, names } = this.#formOf(index);
    const value = this.#values[index];
    if (kind === "bool") return String(value === 1);
    if (kind !== "integer") return MARKS[kind] ?? formatFloat(value, kind === "f32");
    const digits = String(BigInt(value) + BigInt(this.#rests[index]));
    return names[digits] ?? digits;
  }

  /**
   * For each pixel: the value that holds at its start, and the extremes and the last of its samples.
   * @param {number} from @param {number} step @param {number} width
   */
  columns(from, step, width) {
    const [enter, least, most, last] = [0, 1, 2, 3].map(() =>
      new Float64Array(width + 2).fill(NaN),
    );
    const to = from + step * width;
    this.#window = [from, to];
    let [gaps, others, form] = [0, 0, -1];
    const enums = new Set();
    const end = this.#indexAt(to);
    for (let i = Math.max(this.#indexAt(from), 0); i <= end; i++) {
      const value = this.#values[i];
      const column = Math.max(Math.floor((this.#times[i] - from) / step), -1);
      if (!Number.isFinite(value)) {
        const { kind } = this.#formOf(i);
        if (kind === "lost") gaps += Number(i > 0);
        else others += Number(kind !== "deleted");
        continue;
      }
      if (form !== this.#formNumbers[i]) enums.add(JSON.stringify(this.#namesOf(i)));
      form = this.#formNumbers[i];
      if (column >= 0) {
        if (!(least[column] <= value)) least[column] = value;
        if (!(most[column] >= value)) most[column] = value;
        last[column] = value;
      }
      const held = Math.min(Math.floor((this.#endOf(i) - from) / step), width);
      if (held > column) enter.fill(value, column + 1, held + 1);
    }
    const notes = [
      gaps && "has a gap",
      others && "some values are no finite number",
      this.#thinnedUntil > from && "thinned to extremes",
      this.#redatedUntil > from && "an older value is drawn where it came",
      enums.size > 1 && "its enum has changed",
      end >= 0 && this.#formOf(end).untimed && "by time of arrival",
    ];
    return { enter, least, most, last, notes: notes.filter(Boolean), enums };
  }

  /** The names of a bool's or an enum's values. @param {number} index */
  #namesOf(index) {
    const { kind, names } = this.#formOf(index);
    return kind === "bool" ? { 0: "false", 1: "true" } : names;
  }

  /** @param {number} time @param {boolean} hasWriter */
  legendAt(time, hasWriter) {
    const index = this.#indexAt(time);
    if (this.refusal) return { text: this.refusal, state: "" };
    if (index < 0) return { text: this.known ? "no value known" : "loading", state: "" };
    const { kind, maxAge } = this.#formOf(index);
    const age = time - this.#dates[index];
    const old = `${formatSeconds(age / SECOND)} old`;
    const text = this.#textOf(index);
    if (MARKS[kind]) return { text, state: "" };
    if (maxAge && Math.min(time, this.known) - this.#dates[index] > maxAge)
      return { text, state: `stale, ${old}` };
    if (!hasWriter) return { text, state: `stale, no writer, ${old}` };
    return { text, state: age > SILENT_FROM ? old : "" };
  }

  /**
   * Of the samples between two times, the one that is nearest to a value; or else the one that holds.
   * @param {number} from @param {number} to @param {number} value
   */
  nearest(from, to, value) {
    const first = this.#indexAt(from);
    const distance = (/** @type {number} */ i) => Math.abs(this.#values[i] - value);
    let best = first >= 0 && this.#endOf(first) >= from ? first : -1;
    for (let i = first + 1; i < this.#count && this.#times[i] <= to; i++)
      if (best <= first || distance(i) < distance(best) || Number.isNaN(distance(best))) best = i;
    return best < 0 ? undefined : { text: this.#textOf(best), time: this.#dates[best] };
  }
}
