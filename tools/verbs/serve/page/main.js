// The page: it joins the view, the stream and the parts that draw.

import { Chart, Trace } from "./chart.js";
import { Detail } from "./detail.js";
import { byId, setText } from "./dom.js";
import { Stream } from "./stream.js";
import { Tree } from "./tree.js";
import { formatSeconds } from "./values.js";
import { clampSeconds, readView, writeView } from "./view.js";

/** @typedef {import("./values.js").Slot} Slot */
/** @typedef {import("./stream.js").Report} Report */

const DRAW_MS = 40;
const SETTLE_MS = 120; // after a scroll, before the rows in sight are asked for
const KEYS_AGAIN_NS = 10e9; // keys can come and go while their number stays

const searchBox = /** @type {HTMLInputElement} */ (byId("search"));
let view = readView();
/** @type {string[]} */ let keys = [];
/** @type {Map<string, Slot>} */ const slots = new Map();
/** @type {Map<string, Trace>} */ let traces = new Map();
/** @type {Chart[]} */ let charts = [];
/** @type {Report | undefined} */ let lastReport;
/** @type {{to: number, slots: Map<string, Slot>, nowNs: number} | undefined} */ let paused;
/** @type {{state: string, atNs: number, generation?: number}} */ let listed = {
  state: "",
  atNs: 0,
};
let clockOffsetNs = 0;
let settleTimer = 0;

const stream = new Stream({ onFrame, onGlance: (some) => tree.takeGlance(some), onReport, onCut });
const tree = new Tree((key) => change({ key }), settle);
const detail = new Detail(plot);

/** The server's clock, which need not agree with this machine's. */
function nowNs() {
  return performance.now() * 1e6 + clockOffsetNs;
}

function ask() {
  const watched = new Set([view.key, ...view.charts.flat().map(([key]) => key)].filter(Boolean));
  if (document.hidden) stream.close();
  else stream.want([...watched], tree.keysInSight());
}

function settle() {
  clearTimeout(settleTimer);
  settleTimer = setTimeout(ask, SETTLE_MS);
}

/** @param {string} path @returns {Promise<any>} */
async function fetchJson(path) {
  const answer = await fetch(path).catch(() => null);
  return answer?.ok ? answer.json().catch(() => null) : null;
}

/** @param {Trace} trace */
async function fillFromHistory(trace) {
  trace.addHistory(
    (await fetchJson("api/history?" + new URLSearchParams({ key: trace.key }))) ?? [],
  );
}

/** @param {Slot[]} changed @param {boolean} isFirst */
function onFrame(changed, isFirst) {
  if (isFirst) slots.clear();
  for (const slot of changed) {
    if (slot.deleted) slots.delete(slot.key);
    else slots.set(slot.key, slot);
    for (const trace of traces.values()) if (trace.key === slot.key) trace.add(slot, nowNs());
  }
}

/** @param {Report} report */
async function listKeys({ status, now_ns }) {
  const state = `${status?.bus_id} ${status?.slots}`;
  const mayHaveChanged =
    status?.generation !== listed.generation && now_ns > listed.atNs + KEYS_AGAIN_NS;
  if (state === listed.state && !mayHaveChanged) return;
  listed = { state, atNs: now_ns, generation: status?.generation };
  /** @type {string[] | null} */
  const found = status ? await fetchJson("api/keys") : [];
  if (!found) listed.state = "";
  if (!found || (keys.length && found.join("\0") === keys.join("\0"))) return;
  keys = found;
  tree.setKeys(keys, view.search);
}

/** @param {string} text @param {string} trouble */
function showState(text, trouble) {
  setText(byId("writer"), text);
  byId("writer").classList.toggle("good", text === "writer alive");
  setText(byId("trouble"), trouble);
  byId("trouble").hidden = !trouble;
  document.body.classList.toggle("cut-off", Boolean(trouble));
}

/** @param {Report} report */
function onReport(report) {
  const { status } = report;
  clockOffsetNs = report.now_ns - performance.now() * 1e6;
  document.title = `${report.bus} · snapbus`;
  setText(byId("bus"), report.bus);
  if (!status) showState("no bus", "This bus does not exist. The page is waiting for it.");
  else if (status.alive) showState("writer alive", "");
  else showState(status.crashed ? "writer dead" : "writer stopped", "");
  const seconds = (report.now_ns - (lastReport?.now_ns ?? 0)) / 1e9;
  if (seconds < 0.5 && seconds >= 0) return void listKeys(report);
  if (status && lastReport?.status?.bus_id === status.bus_id) {
    const rate = Math.round((status.generation - lastReport.status.generation) / seconds);
    setText(byId("figures"), `${rate.toLocaleString("en")} commits/s`);
  }
  lastReport = report;
  void listKeys(report);
}

/** @param {string} why */
function onCut(why) {
  showState("cut off", `${why} These values are old. The page keeps trying to reconnect.`);
  setText(byId("figures"), "");
}

/** @param {string} field @param {boolean} inNewChart */
function plot(field, inNewChart) {
  const all = view.charts.map((chart) => [...chart]);
  if (inNewChart || !all.length) all.push([]);
  const last = all[all.length - 1];
  if (!last.some((series) => series[0] === view.key && series[1] === field))
    last.push([view.key, field]);
  change({ charts: all });
}

/** @param {number} number @param {number} index */
function unplot(number, index) {
  const all = view.charts.map((chart, at) => chart.filter((_, i) => at !== number || i !== index));
  change({ charts: all.filter((chart) => chart.length) });
}

function buildCharts() {
  const before = traces;
  traces = new Map();
  const traceOf = (/** @type {import("./view.js").Series} */ series) => {
    const name = JSON.stringify(series);
    const trace = traces.get(name) ?? before.get(name) ?? new Trace(series);
    if (!trace.points.length) void fillFromHistory(trace);
    traces.set(name, trace);
    return trace;
  };
  charts.forEach((chart) => chart.destroy());
  charts = view.charts.map(
    (chart, at) => new Chart(chart.map(traceOf), (i) => unplot(at, i), zoomTo),
  );
  byId("charts").replaceChildren(...charts.map((chart) => chart.element));
}

/** @param {Partial<import("./view.js").View>} changes */
function change(changes) {
  view = { ...view, ...changes };
  writeView(view);
  if (changes.charts) buildCharts();
  if (changes.search !== undefined) tree.setKeys(keys, view.search);
  if (searchBox.value !== view.search) searchBox.value = view.search;
  tree.choose(view.key);
  setText(byId("span"), formatSeconds(view.seconds));
  settle();
}

/** The times of the first and the last point of all plots. */
function extent() {
  const times = [...traces.values()].flatMap(({ points }) => [points[0], points.at(-1)]);
  const seconds = times.flatMap((point) => (point ? [point[0]] : []));
  return [Math.min(...seconds), Math.max(...seconds)];
}

/** @param {number | undefined} to where the plots stand still, or nothing to follow the bus */
function pauseAt(to) {
  paused = to === undefined ? undefined : { slots: new Map(slots), nowNs: nowNs(), ...paused, to };
  byId("pause").ariaPressed = String(Boolean(paused));
  setText(byId("pause"), paused ? "Resume" : "Pause");
}

/** @param {number} from @param {number} to */
function zoomTo(from, to) {
  pauseAt(to);
  change({ seconds: clampSeconds(Number((to - from).toPrecision(3))) });
}

function draw() {
  const [first, last] = extent();
  const to = paused && Number.isFinite(paused.to) ? paused.to : last;
  const from = Math.min(Math.max(to - view.seconds, first), to - 0.001);
  for (const chart of charts) chart.draw(from, to);
  const slot = paused?.slots.get(view.key) ?? slots.get(view.key);
  detail.draw(view.key, slot, paused?.nowNs ?? nowNs());
  tree.draw(nowNs());
}

function keepDrawing() {
  setTimeout(() => requestAnimationFrame(keepDrawing), DRAW_MS);
  draw();
}

byId("pause").addEventListener("click", () => pauseAt(paused ? undefined : extent()[1]));
byId("zoom-in").addEventListener("click", () =>
  change({ seconds: clampSeconds(view.seconds / 2) }),
);
byId("zoom-out").addEventListener("click", () =>
  change({ seconds: clampSeconds(view.seconds * 2) }),
);
searchBox.addEventListener("input", () => change({ search: searchBox.value }));
searchBox.addEventListener("keydown", (event) => {
  if (event.key === "Enter") tree.activate();
  if (event.key === "ArrowDown") byId("tree").focus();
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === searchBox) return;
  event.preventDefault();
  searchBox.focus();
});
document.addEventListener("visibilitychange", () => {
  ask();
  if (!document.hidden) traces.forEach((trace) => void fillFromHistory(trace));
});
window.addEventListener("hashchange", () => change(readView()));
change(view);
keepDrawing();
