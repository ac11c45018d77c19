// The page's one question to the server, which it asks again and again, and the reply.

/** @typedef {import("./format.js").Facts} Facts */
/**
 * @typedef {object} Question
 * @property {string} key the chosen one, which then counts as watched
 * @property {boolean} wantsValue
 * @property {string} shown the tag of the value that the page has
 * @property {number} until when the page was paused, or 0
 * @property {number} rows
 * @property {number} length of a row's text
 * @property {string[]} glances the keys in sight
 * @property {[key: string, field: string, place: string][]} series
 */
/** @typedef {{name: string, kind: "number" | "text" | "bytes" | "other", text: string, cut: boolean}} Row */
/** @typedef {{name: string, element: string, offset: number, bool: boolean}} Channel */
/** @typedef {{name: string, kind: "array", start: number, stride: number, shape: number[], channels: Channel[]}} Packed */
/** @typedef {{name: string, kind: "array", json: string}} Spelt */
/**
 * @typedef {object} Content
 * @property {string} tag
 * @property {string} type
 * @property {{name: string, user: string}} [writer]
 * @property {(Row | Packed | Spelt)[]} parts
 * @property {boolean} omitted
 */
/** @typedef {(Facts & Content) | {refusal: string}} Value */
/** @typedef {Facts & {text?: string, isText?: boolean}} Glance */
/** @typedef {{series: number, kind: string, maxAge: number, untimed: boolean, names: Record<string, string>}} Form */
/**
 * @typedef {object} Reply
 * @property {string} bus
 * @property {string} busId
 * @property {string} state
 * @property {number} generation
 * @property {number} now
 * @property {string} names a tag that changes when a key comes or goes
 * @property {(Glance | null)[]} glances
 * @property {Value} [value]
 * @property {Form[]} forms
 * @property {{start: number, count: number}} samples four doubles each: time, value, rest, form
 * @property {{place: string, current: boolean, refusal: string}[]} series
 * @property {ArrayBuffer} bytes
 */

const SILENCE_MS = 3000;

/** Gives up when no byte has come for a while. @param {string} path @param {RequestInit} options */
async function receive(path, options) {
  const stop = new AbortController();
  let timer = 0;
  const expectMore = () => {
    clearTimeout(timer);
    timer = setTimeout(() => stop.abort(), SILENCE_MS);
  };
  expectMore();
  try {
    const response = await fetch(path, { ...options, signal: stop.signal });
    const watching = new TransformStream({
      transform(chunk, controller) {
        expectMore();
        controller.enqueue(chunk);
      },
    });
    const bytes = await new Response(response.body?.pipeThrough(watching)).arrayBuffer();
    return { response, bytes };
  } catch {
    throw new Error(stop.signal.aborted ? "The server is silent." : "The server does not answer.");
  } finally {
    clearTimeout(timer);
  }
}

/** It throws a sentence for the user. @param {string} path @param {RequestInit} options */
async function request(path, options = {}) {
  const { response, bytes } = await receive(path, options);
  if (response.ok) return bytes;
  if (!response.headers.get("Content-Type")?.startsWith("text/plain"))
    throw new Error(`A proxy answers with status ${response.status}.`);
  throw new Error(`The server says: ${new TextDecoder().decode(bytes).trim()}.`);
}

/** @returns {Promise<string[]>} */
export async function fetchKeys() {
  return JSON.parse(new TextDecoder().decode(await request("api/keys")));
}

function drawId() {
  return crypto.getRandomValues(new Uint32Array(3)).join("-");
}

export class Link {
  #id = drawId();

  /** @param {Question} question @returns {Promise<Reply>} */
  async ask(question) {
    const body = JSON.stringify({ id: this.#id, ...question });
    const bytes = await request("api/page", { method: "POST", body }).catch((error) => {
      this.#id = drawId(); // the server's feeds may be beyond the page's places
      throw error;
    });
    const end = bytes.byteLength - 4;
    const size = new DataView(bytes).getUint32(end, true);
    return {
      ...JSON.parse(new TextDecoder().decode(new Uint8Array(bytes, end - size, size))),
      bytes,
    };
  }
}
