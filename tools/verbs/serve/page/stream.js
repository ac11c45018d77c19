// The page's one stream of events. It opens again when other keys are wanted, or it was cut off.

/** @typedef {import("./values.js").Slot} Slot */
/**
 * @typedef {object} Status
 * @property {string} bus_id
 * @property {boolean} alive
 * @property {boolean} crashed
 * @property {number} generation
 * @property {number} slots
 */
/** @typedef {{bus: string, now_ns: number, status: Status | null}} Report */
/**
 * @typedef {object} Listener
 * @property {(slots: Slot[], isFirst: boolean) => void} onFrame
 * @property {(slots: Slot[]) => void} onGlance
 * @property {(report: Report) => void} onReport
 * @property {(why: string) => void} onCut
 */

const RETRY_MS = 1000;
const SILENCE_MS = 10000;

export class Stream {
  #url = "";
  #timer = 0;
  /** @type {EventSource | undefined} */
  #source;
  /** @type {EventSource | undefined} */
  #replaced;

  /** @param {Listener} listener */
  constructor(listener) {
    this.listener = listener;
  }

  /** Only `watched` counts as viewed. @param {string[]} watched @param {string[]} glanced */
  want(watched, glanced) {
    const parameters = new URLSearchParams({ page: "1", interval: "40ms" });
    for (const key of watched) parameters.append("pattern", key);
    for (const key of glanced) parameters.append("glance", key);
    const url = "api/watch?" + parameters;
    if (url === this.#url) return;
    this.#url = url;
    this.#open();
  }

  close() {
    clearTimeout(this.#timer);
    this.#source?.close();
    this.#replaced?.close();
    this.#url = "";
  }

  // The old stream stays until the new one speaks, so that a producer never sees its viewer leave.
  #open() {
    this.#replaced?.close();
    this.#replaced = this.#source;
    const source = (this.#source = new EventSource(this.#url));
    let frames = 0;
    this.#on(source, "message", (frame) => this.listener.onFrame(frame.slots, !frames++));
    this.#on(source, "glance", this.listener.onGlance);
    this.#on(source, "status", this.listener.onReport);
    this.#on(source, "failure", (why) => this.#cut(why));
    source.addEventListener("error", () => source === this.#source && this.#explain(source));
    this.#expectEvents();
  }

  /** @param {EventSource} source @param {string} name @param {(data: any) => void} take */
  #on(source, name, take) {
    source.addEventListener(name, (event) => {
      if (source !== this.#source) return;
      this.#replaced?.close();
      this.#expectEvents();
      take(JSON.parse(event.data));
    });
  }

  #expectEvents() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#cut("The server is silent."), SILENCE_MS);
  }

  /** An EventSource hides why it was refused. @param {EventSource} source */
  async #explain(source) {
    const wasRefused = source.readyState === EventSource.CLOSED;
    this.#cut("The server does not answer.");
    if (!wasRefused) return;
    const answer = await fetch(source.url).catch(() => null);
    if (answer?.ok) await answer.body?.cancel();
    else if (answer) this.listener.onCut(`The server says: ${await answer.text()}`);
  }

  /** @param {string} why */
  #cut(why) {
    clearTimeout(this.#timer);
    this.#source?.close();
    this.#replaced?.close();
    this.listener.onCut(why);
    this.#timer = setTimeout(() => this.#open(), RETRY_MS);
  }
}
