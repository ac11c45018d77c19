// What is shown. It lives in the URL's fragment, so that it can be shared.

/** @typedef {[key: string, field: string]} Series */
/**
 * @typedef {object} View
 * @property {string} key
 * @property {string} search
 * @property {number} seconds
 * @property {number} until the time at which the page is paused, or 0
 * @property {Series[][]} charts
 */

const DEFAULT_SECONDS = 30;
export const SECONDS_MOST = 960;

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
  return Math.min(Math.max(seconds, 0.001), SECONDS_MOST);
}

/** @returns {View} */
export function readView() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  const until = Math.round(Number(parameters.get("until")));
  return {
    key: parameters.get("key") ?? "",
    search: parameters.get("search") ?? "",
    seconds: clampSeconds(Number(parameters.get("seconds")) || DEFAULT_SECONDS),
    until: until > 0 && until < 4e15 ? until : 0,
    charts: parameters
      .getAll("chart")
      .map(parseChart)
      .filter((chart) => chart.length),
  };
}

/** @param {View} view @param {boolean} isStep whether Back returns to the view before */
export function writeView(view, isStep) {
  const parameters = new URLSearchParams();
  if (view.key) parameters.set("key", view.key);
  if (view.search) parameters.set("search", view.search);
  if (view.seconds !== DEFAULT_SECONDS) parameters.set("seconds", String(view.seconds));
  if (view.until) parameters.set("until", String(view.until));
  for (const chart of view.charts) parameters.append("chart", JSON.stringify(chart));
  if (String(parameters) === location.hash.slice(1)) return;
  if (isStep) history.pushState(null, "", "#" + parameters);
  else history.replaceState(null, "", "#" + parameters);
}
