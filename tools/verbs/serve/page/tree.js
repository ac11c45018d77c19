// The tree of keys. Only the rows in sight exist, and only their values are asked for.

import { byId, make, setText, visible } from "./dom.js";
import { ageOf, formatSize } from "./values.js";

/** @typedef {import("./values.js").Slot} Slot */
/** @typedef {{path: string, name: string, level: number, isFolder: boolean, count: number}} Row */

const ROW_HEIGHT = 28;
const OPEN_UP_TO = 60; // with so few keys, every folder starts open

/** @param {string[]} keys sorted, so that a folder's keys are together @returns {Row[]} */
function allRows(keys) {
  /** @type {Row[]} */
  const rows = [];
  /** @type {Row[]} */
  const folders = [];
  for (const key of keys) {
    while (folders.length && !key.startsWith(folders[folders.length - 1].path)) folders.pop();
    let start = folders.at(-1)?.path.length ?? 0;
    for (let end; (end = key.indexOf("/", start) + 1) && end < key.length; start = end) {
      const [path, name] = [key.slice(0, end), key.slice(start, end)];
      const folder = { path, name, level: folders.length, isFolder: true, count: 0 };
      rows.push(folder);
      folders.push(folder);
    }
    for (const folder of folders) folder.count++;
    rows.push({
      path: key,
      name: key.slice(start),
      level: folders.length,
      isFolder: false,
      count: 0,
    });
  }
  return joinLoneKeys(rows);
}

/** A folder with one key becomes that key's row. @param {Row[]} rows */
function joinLoneKeys(rows) {
  /** @type {Row[]} */
  const joined = [];
  for (const row of rows) {
    const last = joined.at(-1);
    if (last?.isFolder && last.count === 1) {
      joined[joined.length - 1] = { ...row, name: last.name + row.name, level: last.level };
    } else {
      joined.push(row);
    }
  }
  return joined;
}

export class Tree {
  /** @type {Row[]} */ #all = [];
  /** @type {Row[]} */ #rows = [];
  /** @type {Map<string, boolean>} */ #opened = new Map();
  /** @type {Map<string, {slot: Slot, rate: number}>} */ #glances = new Map();
  /** @type {{row: Row, element: HTMLElement}[]} */ #shown = [];
  #startsOpen = false;
  #search = "";
  #chosen = "";
  #active = 0;
  #nowNs = 0;
  #box = byId("tree");

  /** @param {(key: string) => void} onChoose @param {() => void} onSight */
  constructor(onChoose, onSight) {
    this.onChoose = onChoose;
    this.onSight = onSight;
    this.#box.addEventListener("scroll", () => this.#layOut());
    this.#box.addEventListener("keydown", (event) => this.#onKey(event));
    new ResizeObserver(() => this.#layOut()).observe(this.#box);
  }

  /** @param {string[]} keys @param {string} search */
  setKeys(keys, search) {
    const words = search.toLowerCase().split(" ").filter(Boolean);
    const found = keys.filter((key) => words.every((word) => key.toLowerCase().includes(word)));
    this.#all = allRows(found);
    if (search !== this.#search) {
      this.#opened.clear();
      this.#box.scrollTop = 0;
      this.#active = Math.max(
        this.#all.findIndex((row) => !row.isFolder),
        0,
      );
    }
    this.#search = search;
    this.#startsOpen = words.length > 0 || found.length <= OPEN_UP_TO;
    const total = keys.length.toLocaleString("en");
    setText(byId("count"), words.length ? `${found.length} of ${total} keys` : `${total} keys`);
    this.#fold();
  }

  /** @param {string} key */
  choose(key) {
    if (key === this.#chosen) return;
    this.#chosen = key;
    for (let end = 0; (end = key.indexOf("/", end) + 1); )
      this.#opened.set(key.slice(0, end), true);
    this.#fold();
  }

  keysInSight() {
    return this.#shown.filter(({ row }) => !row.isFolder).map(({ row }) => row.path);
  }

  /** @param {Slot[]} slots */
  takeGlance(slots) {
    for (const slot of slots) {
      const before = this.#glances.get(slot.key);
      const seconds = before ? (slot.time_ns - before.slot.time_ns) / 1e9 : 0;
      const versions = before ? slot.version - before.slot.version : 0;
      const rate = seconds > 0 && versions > 0 ? versions / seconds : (before?.rate ?? 0);
      if (slot.deleted) this.#glances.delete(slot.key);
      else this.#glances.set(slot.key, { slot, rate });
    }
  }

  /** @param {number} nowNs */
  draw(nowNs) {
    this.#nowNs = nowNs;
    for (const { row, element } of this.#shown) {
      const glance = this.#glances.get(row.path);
      if (row.isFolder || !glance) continue;
      const { slot, rate } = glance;
      const age = ageOf(slot, nowNs);
      const isMoving = rate > 0 && nowNs - slot.time_ns < 1e9 + 3e9 / rate;
      const rateText =
        rate < 1000 ? rate.toFixed(rate < 10 ? 1 : 0) : `${Math.round(rate / 1000)}k`;
      setText(element.children[1], slot.text ?? formatSize(slot.size));
      setText(element.children[2], isMoving ? `${rateText}/s` : "");
      setText(element.children[3], age.text);
      element.classList.toggle("stale", age.isStale);
    }
  }

  /** @param {Row} row */
  #isOpen(row) {
    return this.#opened.get(row.path) ?? this.#startsOpen;
  }

  #fold() {
    let closedLevel = Infinity;
    this.#rows = this.#all.filter((row) => {
      if (row.level > closedLevel) return false;
      closedLevel = row.isFolder && !this.#isOpen(row) ? row.level : Infinity;
      return true;
    });
    this.#active = Math.max(Math.min(this.#active, this.#rows.length - 1), 0);
    byId("rows").style.height = `${this.#rows.length * ROW_HEIGHT}px`;
    this.#layOut();
  }

  /** @param {Row} row @param {number} index */
  #makeRow(row, index) {
    const name = make("span", "", visible(row.name));
    name.style.paddingLeft = `${Math.min(row.level, 8) * 14}px`;
    const count = row.isFolder
      ? row.count.toLocaleString("en") + (row.count > 1 ? " keys" : " key")
      : "";
    const element = make("div", "row", name, make("span", "", count), make("span"), make("span"));
    element.id = `row-${index}`;
    element.role = "treeitem";
    element.title = visible(row.path);
    element.ariaLevel = String(row.level + 1);
    element.style.top = `${index * ROW_HEIGHT}px`;
    if (row.isFolder) element.ariaExpanded = String(this.#isOpen(row));
    else element.ariaSelected = String(row.path === this.#chosen);
    element.classList.toggle("active", index === this.#active);
    element.addEventListener("click", () => this.activate(index));
    return { row, element };
  }

  #layOut() {
    const first = Math.floor(this.#box.scrollTop / ROW_HEIGHT);
    const rows = this.#rows.slice(
      first,
      first + Math.ceil(this.#box.clientHeight / ROW_HEIGHT) + 1,
    );
    this.#shown = rows.map((row, i) => this.#makeRow(row, first + i));
    byId("rows").replaceChildren(...this.#shown.map(({ element }) => element));
    this.#box.setAttribute("aria-activedescendant", `row-${this.#active}`);
    this.draw(this.#nowNs);
    this.onSight();
  }

  /** Opens or closes a folder, or chooses a key. */
  activate(index = this.#active) {
    const row = this.#rows[index];
    this.#active = index;
    if (row?.isFolder) this.#opened.set(row.path, !this.#isOpen(row));
    else if (row) this.onChoose(row.path);
    this.#fold();
  }

  /** @param {number} index */
  #moveTo(index) {
    this.#active = Math.max(Math.min(index, this.#rows.length - 1), 0);
    const top = this.#active * ROW_HEIGHT;
    const least = top + ROW_HEIGHT - this.#box.clientHeight;
    this.#box.scrollTop = Math.max(Math.min(this.#box.scrollTop, top), least);
    this.#layOut();
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const at = this.#active;
    const row = this.#rows[at];
    if (!row) return;
    const page = Math.floor(this.#box.clientHeight / ROW_HEIGHT);
    const isOpen = row.isFolder && this.#isOpen(row);
    const parent = () => this.#rows.findLastIndex((above, i) => i < at && above.level < row.level);
    /** @type {Record<string, (() => void) | undefined>} */
    const actions = {
      ArrowDown: () => this.#moveTo(at + 1),
      ArrowUp: () => this.#moveTo(at - 1),
      PageDown: () => this.#moveTo(at + page),
      PageUp: () => this.#moveTo(at - page),
      Home: () => this.#moveTo(0),
      End: () => this.#moveTo(Infinity),
      ArrowRight: () => (isOpen ? this.#moveTo(at + 1) : this.activate()),
      ArrowLeft: () => (isOpen ? this.activate() : this.#moveTo(row.level ? parent() : at)),
      Enter: () => this.activate(),
      " ": () => this.activate(),
    };
    actions[event.key]?.();
    if (event.key in actions) event.preventDefault();
  }
}
