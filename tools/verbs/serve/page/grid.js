// An array of numbers from a reply, and the kind of picture that suits its shape.

import { formatFloat } from "./format.js";

/** @typedef {ArrayLike<number> | BigInt64Array | BigUint64Array} Numbers */
/** @typedef {{name: string, element: string, data: Numbers, first: number, stride: number}} Line */
/** @typedef {{shape: number[], lines: Line[], isImage: boolean}} Grid an image has one line of all its numbers */

const COORDINATES_MOST = 4;
const SLIVER_MOST = 12; // lines, of an array that is ten times as long as it is wide

/** @type {Record<string, {new (buffer: ArrayBuffer, start: number, count: number): Numbers, BYTES_PER_ELEMENT: number}>} */
const ARRAYS = {
  u8: Uint8Array,
  u16: Uint16Array,
  u32: Uint32Array,
  u64: BigUint64Array,
  i8: Int8Array,
  i16: Int16Array,
  i32: Int32Array,
  i64: BigInt64Array,
  f32: Float32Array,
  f64: Float64Array,
};

/** @param {number[]} shape */
export function countOf(shape) {
  return shape.reduce((count, size) => count * size, 1);
}

/** @param {import("./link.js").Packed} part @param {ArrayBuffer} bytes @returns {Line[]} */
function unpack({ start, stride, shape, channels }, bytes) {
  return channels.map(({ name, element, offset, bool }) => {
    const size = ARRAYS[element].BYTES_PER_ELEMENT;
    const data = new ARRAYS[element](bytes, start, (countOf(shape) * stride) / size);
    return {
      name,
      element: bool ? "bool" : element,
      data,
      first: offset / size,
      stride: stride / size,
    };
  });
}

/** Rows of unequal lengths make one line. @param {string} json */
function parse(json) {
  const nested = JSON.parse(json);
  /** @type {number[]} */
  const shape = [];
  for (let part = nested; Array.isArray(part); part = part[0]) shape.push(part.length);
  /** @type {(part: any, level: number) => boolean} */
  const fits = (part, level) =>
    Array.isArray(part)
      ? part.length === shape[level] && part.every((each) => fits(each, level + 1))
      : level === shape.length;
  const data = nested.flat(Infinity);
  const line = { name: "", element: "json", data, first: 0, stride: 1 };
  return { shape: fits(nested, 0) ? shape : [data.length], lines: [line] };
}

/** @param {number} lines @param {number} length */
function isFewLines(lines, length) {
  return (
    lines < length && (lines <= COORDINATES_MOST || (lines <= SLIVER_MOST && length >= 10 * lines))
  );
}

/**
 * @param {import("./link.js").Packed | import("./link.js").Spelt} part @param {ArrayBuffer} bytes
 * @returns {Grid & {length: number}}
 */
export function gridOf(part, bytes) {
  const { shape, lines } =
    "json" in part ? parse(part.json) : { ...part, lines: unpack(part, bytes) };
  const [height, width, channels = 1] = shape;
  /** @param {number} count @param {number} length @param {(index: number) => Partial<Line>} place */
  const split = (count, length, place) => {
    const apart = Array.from({ length: count }, (_, i) => ({ ...lines[0], ...place(i) }));
    return { shape, lines: apart, length, isImage: false };
  };
  if (shape.length === 2 && isFewLines(width, height))
    return split(width, height, (i) => ({ name: `[·][${i}]`, first: i, stride: width }));
  if (shape.length === 2 && isFewLines(height, width))
    return split(height, width, (i) => ({ name: `[${i}][·]`, first: i * width }));
  const isImage =
    [2, 3].includes(shape.length) && [1, 3, 4].includes(channels) && countOf(shape) > 0;
  return { shape, lines, length: countOf(shape), isImage };
}

/** @param {Line} line @param {number} index */
export function exactText({ element, data, first, stride }, index) {
  const value = data[first + index * stride];
  if (element === "bool") return String(Boolean(value));
  return element.startsWith("f") ? formatFloat(Number(value), element === "f32") : String(value);
}

/** The indexes of the least and the greatest finite number, or -1. @param {Line} line @param {number} from @param {number} to */
export function extremesOf({ data, first, stride }, from, to) {
  let [least, most, low, high] = [-1, -1, Infinity, -Infinity];
  let hasInfinity = false;
  for (let i = from; i < to; i++) {
    const value = Number(data[first + i * stride]);
    hasInfinity ||= Math.abs(value) === Infinity;
    if (value < low && value > -Infinity) [least, low] = [i, value];
    if (value > high && value < Infinity) [most, high] = [i, value];
  }
  return { least, most, low, high, hasInfinity };
}

/** @param {Line} line @param {ReturnType<typeof extremesOf>} extremes */
export function rangeText(line, { least, most, hasInfinity }) {
  if (least < 0) return "no finite number";
  return `from ${exactText(line, least)} to ${exactText(line, most)}${hasInfinity ? " and infinite" : ""}`;
}
