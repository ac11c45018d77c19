// What is shown. It lives in the URL's fragment, so that it can be shared.

/** @typedef {[key: string, field: string]} Series */
/** @typedef {{key: string, search: string, seconds: number, charts: Series[][]}} View */

const DEFAULT_SECONDS = 30;

/** @param {string} text @returns {Series[]} */
function parseChart(text) {
  try {
    const isSeries = (/** @type {unknown} */ one) =>
      Array.isArray(one) && one.length === 2 && one.every((part) => typeof part === "string");
    return JSON.parse(text).filter(isSeries);
  } catch {
    return [];
  }
}

/** @param {number} seconds */
export function clampSeconds(seconds) {
  return Math.min(Math.max(seconds, 0.01), 960);
}

/** @returns {View} */
export function readView() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  return {
    key: parameters.get("key") ?? "",
    search: parameters.get("search") ?? "",
    seconds: clampSeconds(Number(parameters.get("seconds")) || DEFAULT_SECONDS),
    charts: parameters
      .getAll("chart")
      .map(parseChart)
      .filter((chart) => chart.length),
  };
}

/** @param {View} view */
export function writeView(view) {
  const parameters = new URLSearchParams();
  if (view.key) parameters.set("key", view.key);
  if (view.search) parameters.set("search", view.search);
  if (view.seconds !== DEFAULT_SECONDS) parameters.set("seconds", String(view.seconds));
  for (const chart of view.charts) parameters.append("chart", JSON.stringify(chart));
  history.replaceState(null, "", "#" + parameters);
}
