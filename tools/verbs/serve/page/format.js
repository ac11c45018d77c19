// Numbers, times and sizes as people read them. Times are microseconds since 1970.

/** @typedef {{version: number, size: number, time: number, maxAge: number}} Facts */

export const SECOND = 1e6;

/** The digits of `snapbus get`: the fewest that read back. @param {number} number */
export function formatFloat(number, isNarrow = false) {
  if (!Number.isFinite(number)) return String(number);
  if (number === 0) return Object.is(number, -0) ? "-0.0" : "0.0";
  let shortest = number;
  for (let digits = 9; isNarrow && digits > 0; digits--) {
    const rounded = Number(number.toPrecision(digits));
    if (Math.fround(rounded) === number) shortest = rounded;
  }
  const magnitude = Math.abs(shortest);
  if (magnitude < 1e-4 || magnitude >= 1e16)
    return shortest
      .toExponential()
      .replace(/e([+-])(\d)$/, (_, sign, digit) => `e${sign}0${digit}`);
  return Number.isInteger(shortest) ? `${shortest}.0` : String(shortest);
}

/** @param {number} seconds */
export function formatSeconds(seconds) {
  if (seconds < 1) return `${Math.max(Math.round(seconds * 1000), 0)} ms`;
  if (seconds < 120) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} d`;
}

/** The local time of day. @param {number} time @param {number} digits of a second, up to 6 */
export function formatTime(time, digits) {
  const fraction = String(Math.round(time) % SECOND).padStart(6, "0");
  const clock = new Date(Math.floor(Math.round(time) / 1000)).toTimeString().slice(0, 8);
  return digits ? `${clock}.${fraction.slice(0, digits)}` : clock;
}

/** @param {number} bytes */
export function formatSize(bytes) {
  if (bytes < 1024) return `${bytes} B`;
  if (bytes < 2 ** 20) return `${(bytes / 1024).toFixed(1)} KiB`;
  return `${(bytes / 2 ** 20).toFixed(1)} MiB`;
}

/** @param {number} count @param {string} noun */
export function formatCount(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * The age counts to `now`. Staleness is judged at `known`, up to which no newer version exists.
 * @param {Facts} facts @param {number} now @param {number} known
 */
export function ageOf({ time, maxAge }, now, known) {
  if (!time) return { text: "", isStale: false };
  const isStale = maxAge > 0 && known - time > maxAge;
  return { text: (isStale ? "stale " : "") + formatSeconds((now - time) / SECOND), isStale };
}
