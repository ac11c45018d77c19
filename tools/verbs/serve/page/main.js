// The page: it joins the view, the server's replies and the parts that draw.

import { Chart } from "./chart.js";
import { Detail } from "./detail.js";
import { byId, setText } from "./dom.js";
import { formatSeconds, formatTime, SECOND } from "./format.js";
import { fetchKeys, Link } from "./link.js";
import { Trace } from "./trace.js";
import { Tree } from "./tree.js";
import { clampSeconds, readView, writeView } from "./view.js";

/** @typedef {import("./link.js").Reply} Reply */
/** @typedef {import("./view.js").View} View */

const FRAME_MS = 40;
const GLANCE_MS = 250;
const RETRY_MS = 1000;

const searchBox = /** @type {HTMLInputElement} */ (byId("search"));
let view = readView();
/** @type {Map<string, Trace>} */ let traces = new Map();
/** @type {Chart[]} */ let charts = [];
/** @type {Reply | undefined} */ let counted; // from which the rate of commits is measured
let builtCharts = "[]";
let listedNames = "";
let isListing = false;
let hasWriter = true;
let heard = 0; // the time of the last reply, at which a pause agrees with what is shown
let clockOffset = Date.now() * 1000 - performance.now() * 1000;
let glanceAtMs = 0;
let hasNewWish = false;
let endRest = () => {};

const link = new Link();
const tree = new Tree(
  (key) => change({ key }),
  () => (glanceAtMs = 0),
);
const detail = new Detail(plot, askSoon);

/** The server's clock, which need not agree with this machine's. */
function now() {
  return Math.round(performance.now() * 1000 + clockOffset);
}

function askSoon() {
  hasNewWish = true;
  endRest();
}

/** @param {string} text @param {string} trouble */
function showState(text, trouble) {
  setText(byId("writer"), text);
  byId("writer").classList.toggle("good", text === "writer alive");
  setText(byId("trouble"), trouble);
  byId("trouble").hidden = !trouble;
  document.body.classList.toggle("cut-off", Boolean(trouble));
}

/** @param {Reply} reply */
function showStatus(reply) {
  clockOffset = reply.now - performance.now() * 1000;
  heard = reply.now;
  hasWriter = reply.state === "writer alive";
  document.title = `${reply.bus} · snapbus`;
  setText(byId("bus"), reply.bus);
  const hasBus = reply.state !== "no bus";
  showState(reply.state, hasBus ? "" : "This bus does not exist. The page is waiting for it.");
  if (counted?.busId !== reply.busId) counted = reply;
  const seconds = (reply.now - counted.now) / SECOND;
  if (Math.abs(seconds) < 1) return;
  const rate = Math.round((reply.generation - counted.generation) / seconds);
  setText(byId("figures"), `${rate.toLocaleString("en")} commits/s`);
  counted = reply;
}

/** A long list is fetched less often, however fast its keys come and go. @param {Reply} reply */
async function listKeys({ names, state }) {
  if (isListing || names === listedNames) return;
  isListing = true;
  const startMs = performance.now();
  const keys = state === "no bus" ? [] : await fetchKeys().catch(() => undefined);
  if (keys) {
    tree.setKeys(keys);
    listedNames = names;
  }
  setTimeout(() => (isListing = false), Math.min(4 * (performance.now() - startMs), 5000));
}

/** @param {Trace[]} asked @param {Reply} reply */
function takeSamples(asked, { bytes, samples, forms, series, now }) {
  const numbers = forms.map((form) => asked[form.series].numberOf(form));
  const data = new Float64Array(bytes, samples.start, 4 * samples.count);
  for (let i = 0; i < data.length; i += 4) {
    const form = data[i + 3];
    asked[forms[form].series].add(data.subarray(i, i + 3), numbers[form], now);
  }
  asked.forEach((trace, index) => trace.settle(series[index], now));
}

/** A hidden page asks for nothing, so that its keys do not count as watched. */
async function ask(isHidden = false) {
  const asked = isHidden ? [] : [...traces.values()];
  const glances = isHidden || performance.now() < glanceAtMs ? [] : tree.keysInSight();
  if (glances.length) glanceAtMs = performance.now() + GLANCE_MS - FRAME_MS;
  /** @type {import("./link.js").Question} */
  const question = {
    key: isHidden ? "" : view.key,
    wantsValue: !isHidden && Boolean(view.key) && !(view.until && detail.shown),
    shown: detail.shown,
    until: view.until,
    ...detail.limits,
    glances,
    series: asked.map(({ key, field, place }) => [key, field, place]),
  };
  const reply = await link.ask(question);
  showStatus(reply);
  tree.takeGlances(glances, reply);
  if (question.until === view.until) detail.take(question, reply);
  takeSamples(asked, reply);
  void listKeys(reply);
}

/** @param {number} ms */
function rest(ms) {
  return new Promise((resolve) => {
    const timer = ms < Infinity ? setTimeout(resolve, hasNewWish ? 0 : ms) : 0;
    endRest = () => resolve(clearTimeout(timer));
  });
}

async function keepAsking() {
  for (;;) {
    const startMs = performance.now();
    const isHidden = document.hidden;
    let intervalMs = view.key || traces.size ? FRAME_MS : GLANCE_MS;
    hasNewWish = false;
    try {
      await ask(isHidden);
    } catch (error) {
      const why = /** @type {Error} */ (error).message;
      showState("cut off", `${why} These values are old. The page keeps trying to reconnect.`);
      setText(byId("figures"), "");
      intervalMs = RETRY_MS;
    }
    await rest(isHidden && document.hidden ? Infinity : startMs + intervalMs - performance.now());
  }
}

/** @param {string} field @param {boolean} inNewChart */
function plot(field, inNewChart) {
  const all = view.charts.map((chart) => [...chart]);
  if (inNewChart || !all.length) all.push([]);
  const last = all[all.length - 1];
  if (!last.some((series) => series[0] === view.key && series[1] === field))
    last.push([view.key, field]);
  change({ charts: all });
  charts.at(-1)?.element.scrollIntoView({ block: "nearest" });
}

/** @param {number} number @param {number} index */
function unplot(number, index) {
  const all = view.charts.map((chart, at) => chart.filter((_, i) => at !== number || i !== index));
  change({ charts: all.filter((chart) => chart.length) });
}

/** @param {number} from @param {number} to */
function zoomTo(from, to) {
  const seconds = clampSeconds(Number(((to - from) / SECOND).toPrecision(3)));
  change({ until: Math.round(to), seconds });
}

function buildCharts() {
  const before = traces;
  traces = new Map();
  const traceOf = (/** @type {import("./view.js").Series} */ series) => {
    const name = JSON.stringify(series);
    const trace = traces.get(name) ?? before.get(name) ?? new Trace(series);
    traces.set(name, trace);
    return trace;
  };
  charts.forEach((chart) => chart.plot.destroy());
  charts = view.charts.map(
    (chart, at) => new Chart(chart.map(traceOf), (i) => unplot(at, i), zoomTo),
  );
  byId("charts").replaceChildren(...charts.map((chart) => chart.element));
  builtCharts = JSON.stringify(view.charts);
}

function showView() {
  if (JSON.stringify(view.charts) !== builtCharts) buildCharts();
  if (searchBox.value !== view.search) searchBox.value = view.search;
  tree.setSearch(view.search);
  tree.choose(view.key);
  detail.choose(view.key, view.until);
  setText(byId("span"), formatSeconds(view.seconds));
  setText(byId("paused"), view.until ? `paused at ${formatTime(view.until, 3)}` : "");
  setText(byId("pause"), view.until ? "Resume" : "Pause");
  byId("pause").ariaPressed = String(Boolean(view.until));
  askSoon();
}

/** @param {Partial<View>} changes */
function change(changes) {
  view = { ...view, ...changes };
  writeView(view, changes.search === undefined);
  showView();
}

/** Drawing takes at most about a third of the page's time. */
function keepDrawing() {
  const startMs = performance.now();
  const time = now();
  const to = view.until || time;
  try {
    for (const chart of charts)
      chart.draw(to - view.seconds * SECOND, to, hasWriter || view.until > 0);
    detail.draw(time);
    tree.draw(time);
  } finally {
    const restMs = Math.max(2 * (performance.now() - startMs), FRAME_MS - 10);
    setTimeout(() => requestAnimationFrame(keepDrawing), restMs);
  }
}

byId("pause").addEventListener("click", () => change({ until: view.until ? 0 : heard || now() }));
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
document.addEventListener("visibilitychange", askSoon);
window.addEventListener("popstate", () => {
  view = readView();
  showView();
});
showView();
void keepAsking();
keepDrawing();
