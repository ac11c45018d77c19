// Taking a slot's value apart into fields and arrays, and numbers as people read them.

/**
 * @typedef {object} Slot
 * @property {string} key
 * @property {string} type
 * @property {number} version
 * @property {number} time_ns
 * @property {number} size
 * @property {unknown} [value]
 * @property {string} [raw]
 * @property {string} [text]
 * @property {number} [max_age_ns]
 * @property {boolean} [stale]
 * @property {boolean} [deleted]
 * @property {{name: string, user: string}} [writer]
 */
/** @typedef {{shape: number[], data: ArrayLike<number>}} Grid */
/** @typedef {{fields: Map<string, unknown>, grids: Map<string, Grid>, omitted: number}} Parts */

const NEWS_DELAY_NS = 400e6; // a newer version can be on its way to the page for this long
const FIELDS_MOST = 500;
const LISTED_ELEMENTS_MOST = 32;
const WORDS = ["NaN", "Infinity", "-Infinity"];

/** @type {Record<string, new (buffer: ArrayBuffer) => ArrayLike<number | bigint>>} */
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

/** @param {unknown} value */
export function isNumeric(value) {
  return typeof value === "number" || typeof value === "boolean" || WORDS.some((w) => w === value);
}

/** A large array of numbers comes as its bytes. @param {Slot} slot @returns {Grid} */
function decodeRaw(slot) {
  const text = atob(slot.raw ?? "");
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const [element, , ...inner] = slot.type.replaceAll("]", "").split("[");
  const numbers = new ARRAYS[element](bytes.buffer);
  const rest = inner.map(Number);
  const length = rest.reduce((count, size) => count / size, numbers.length);
  const isBig = typeof numbers[0] === "bigint";
  const data = isBig ? Array.from(numbers, Number) : /** @type {ArrayLike<number>} */ (numbers);
  return { shape: [length, ...rest], data };
}

/** @param {unknown[]} array @returns {Grid | null} */
function asGrid(array) {
  const shape = [];
  for (let /** @type {unknown} */ part = array; Array.isArray(part); part = part[0]) {
    shape.push(part.length);
  }
  const flat = array.flat(shape.length - 1);
  const isWhole = flat.length > 0 && flat.length === shape.reduce((a, b) => a * b);
  return isWhole && flat.every(isNumeric) ? { shape, data: flat.map(Number) } : null;
}

/** @param {Parts} parts @param {string} name @param {unknown} value */
function collect(parts, name, value) {
  if (Array.isArray(value) && value.length) {
    const grid = asGrid(value);
    const isLong = grid !== null && grid.data.length > LISTED_ELEMENTS_MOST;
    if (grid && (isLong || !name)) parts.grids.set(name, grid);
    if (!isLong) value.forEach((element, i) => collect(parts, `${name}[${i}]`, element));
  } else if (value && typeof value === "object" && Object.keys(value).length) {
    for (const [field, part] of Object.entries(value)) {
      collect(parts, name ? `${name}.${field}` : field, part);
    }
  } else if (parts.fields.size < FIELDS_MOST) {
    parts.fields.set(name, value);
  } else {
    parts.omitted++;
  }
}

/** @type {WeakMap<Slot, Parts>} */
const known = new WeakMap();

/** @param {Slot} slot @returns {Parts} */
export function partsOf(slot) {
  let parts = known.get(slot);
  if (parts) return parts;
  parts = { fields: new Map(), grids: new Map(), omitted: 0 };
  if ("value" in slot) collect(parts, "", slot.value);
  else parts.grids.set("", decodeRaw(slot));
  known.set(slot, parts);
  return parts;
}

/** @param {number} number */
export function formatNumber(number) {
  if (Number.isInteger(number) && Math.abs(number) < 1e9) return String(number);
  const rounded = Number(number.toPrecision(5));
  const isExtreme = Math.abs(rounded) >= 1e9 || Math.abs(rounded) < 1e-4;
  return isExtreme ? rounded.toExponential() : String(rounded);
}

/** @param {number} seconds */
export function formatSeconds(seconds) {
  if (seconds < 1) return `${Math.max(Math.round(seconds * 1000), 0)} ms`;
  if (seconds < 120) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} d`;
}

/** @param {number} bytes */
export function formatSize(bytes) {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < 2 ** 20
    ? `${(bytes / 1024).toFixed(1)} KiB`
    : `${(bytes / 2 ** 20).toFixed(1)} MiB`;
}

/** @param {Slot} slot @param {number} nowNs */
export function ageOf(slot, nowNs) {
  if (!slot.time_ns) return { text: "", isStale: false };
  const isOverdue = nowNs - slot.time_ns > (slot.max_age_ns ?? Infinity) + NEWS_DELAY_NS;
  const isStale = slot.stale || isOverdue;
  return { text: (isStale ? "stale " : "") + formatSeconds((nowNs - slot.time_ns) / 1e9), isStale };
}
