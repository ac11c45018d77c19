// An array of numbers as a line, a grey image or a colour image.

import { makePlot, plotStyle, Y_AXIS } from "./chart.js";
import { make, setText, visible } from "./dom.js";
import { formatNumber } from "./values.js";

/** @typedef {import("./values.js").Grid} Grid */

const LINE_POINTS_MOST = 8000;
const IMAGE_SIDE_MOST = 16384;

/** @param {ArrayLike<number>} data */
function rangeOf(data, from = 0, to = data.length) {
  let [least, most] = [Infinity, -Infinity];
  for (let i = from; i < to; i++) {
    if (data[i] < least && data[i] > -Infinity) least = data[i];
    if (data[i] > most && data[i] < Infinity) most = data[i];
  }
  return least <= most ? [least, most] : [NaN, NaN];
}

/** A long array gives the extremes of each stretch, so no spike is lost. @param {Grid} grid */
function lineRows({ data }) {
  const step = Math.ceil(data.length / LINE_POINTS_MOST);
  const rows = [];
  for (let i = 0; i < data.length; i += step) {
    const [least, most] = rangeOf(data, i, Math.min(i + step, data.length));
    rows.push([i, least]);
    if (most > least) rows.push([i + step / 2, most]);
  }
  return rows;
}

/** @param {HTMLCanvasElement} canvas @param {Grid} grid @param {number} least @param {number} most */
function paint(canvas, { shape: [height, width, channels = 1], data }, least, most) {
  const isGrey = channels === 1;
  const isBytes = data instanceof Uint8Array || most > 1;
  const [black, white] = isGrey ? [least, most] : [0, isBytes ? Math.max(most, 255) : 1];
  const scale = white > black ? 255 / (white - black) : 0;
  const image = new ImageData(width, height);
  for (let pixel = 0; pixel < width * height; pixel++) {
    for (let colour = 0; colour < 3; colour++) {
      const value = data[pixel * channels + (isGrey ? 0 : colour)];
      image.data[4 * pixel + colour] = (value - black) * scale;
    }
    image.data[4 * pixel + 3] = 255;
  }
  [canvas.width, canvas.height] = [width, height];
  canvas.getContext("2d")?.putImageData(image, 0, 0);
}

/** @param {number[]} shape */
export function kindOf(shape) {
  if (shape.length === 1) return "line";
  const hasPixels = shape.length === 2 || (shape.length === 3 && [1, 3, 4].includes(shape[2]));
  return hasPixels && Math.max(...shape) <= IMAGE_SIDE_MOST ? "image" : "line";
}

export class Picture {
  /** @type {import("./chart.js").Plot | undefined} */
  #plot;
  #caption = make("figcaption");

  /** @param {string} name @param {Grid} grid */
  constructor(name, grid) {
    this.name = visible(name);
    this.box = kindOf(grid.shape) === "image" ? make("canvas") : make("div", "plot");
    this.element = make("figure", "", this.box, this.#caption);
  }

  /** @param {Grid} grid */
  draw(grid) {
    const [least, most] = rangeOf(grid.data);
    const range = `${formatNumber(least)} to ${formatNumber(most)}`;
    setText(this.#caption, `${this.name} ${grid.shape.join(" × ")}, from ${range}`);
    if (this.box instanceof HTMLCanvasElement) {
      paint(this.box, grid, least, most);
      return;
    }
    const options = { ...plotStyle(), labels: ["index", "value"], axes: { y: Y_AXIS } };
    if (this.#plot) this.#plot.updateOptions({ ...options, file: lineRows(grid) });
    else this.#plot = makePlot(this.box, lineRows(grid), options);
  }

  destroy() {
    this.#plot?.destroy();
  }
}
