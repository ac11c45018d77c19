// An array as a grey or a colour image. Its scale is shown, and does not follow each frame.

import { button, make, setText, visible } from "./dom.js";
import { formatFloat } from "./format.js";
import { countOf, exactText, extremesOf, rangeText } from "./grid.js";

/** @typedef {import("./grid.js").Grid} Grid */
/** @typedef {{black: number, white: number, lowest: number}} Scale from `lowest` to 0 is blue */

const NOT_A_NUMBER = [255, 0, 255];
const HEIGHT_MOST = 2048;
const BAR_PIXELS = 120;

/** @param {Uint8ClampedArray} pixels @param {number} at @param {number} value @param {Scale} scale */
function paintGrey(pixels, at, value, { black, white, lowest }) {
  if (Number.isNaN(value)) {
    pixels.set(NOT_A_NUMBER, at);
  } else if (value < 0 && lowest < 0) {
    const depth = Math.min(value / lowest, 1);
    pixels.set([20 + 40 * depth, 40 + 80 * depth, 110 + 110 * depth], at);
  } else {
    pixels[at] = pixels[at + 1] = pixels[at + 2] = (255 * (value - black)) / (white - black);
  }
  pixels[at + 3] = 255;
}

/** The first index of each of `parts` equal stretches, and the end. @param {number} size @param {number} parts */
function bordersOf(size, parts) {
  return Int32Array.from({ length: parts + 1 }, (_, i) => Math.floor((i * size) / parts));
}

/** Each pixel takes the number that is farthest from the mean, so that a thin wall stays.
 * @param {ImageData} image @param {Grid} grid @param {Scale} scale */
function paintGreys(image, { shape: [height, width], lines: [{ data }] }, scale) {
  let [sum, count] = [0, 0];
  for (let i = 0; i < width * height; i++) {
    const value = Number(data[i]);
    if (Number.isFinite(value)) [sum, count] = [sum + value, count + 1];
  }
  const mean = sum / count;
  const [rows, columns] = [bordersOf(height, image.height), bordersOf(width, image.width)];
  for (let y = 0, at = 0; y < image.height; y++) {
    for (let x = 0; x < image.width; x++, at += 4) {
      let farthest = NaN;
      for (let row = rows[y]; row < rows[y + 1]; row++) {
        for (let i = row * width + columns[x]; i < row * width + columns[x + 1]; i++) {
          const value = Number(data[i]);
          if (Number.isNaN(farthest) || Math.abs(value - mean) > Math.abs(farthest - mean))
            farthest = value;
        }
      }
      paintGrey(image.data, at, farthest, scale);
    }
  }
}

/** Each pixel takes the mean of its colours. @param {ImageData} image @param {Grid} grid @param {Scale} scale */
function paintColours(
  image,
  { shape: [height, width, channels], lines: [{ data }] },
  { black, white },
) {
  const [rows, columns] = [bordersOf(height, image.height), bordersOf(width, image.width)];
  const pixels = image.data;
  for (let y = 0, at = 0; y < image.height; y++) {
    for (let x = 0; x < image.width; x++, at += 4) {
      const count = (rows[y + 1] - rows[y]) * (columns[x + 1] - columns[x]);
      let isNumber = true;
      for (let colour = 0; colour < 3; colour++) {
        let sum = 0;
        for (let row = rows[y]; row < rows[y + 1]; row++)
          for (let i = row * width + columns[x]; i < row * width + columns[x + 1]; i++)
            sum += Number(data[i * channels + colour]);
        pixels[at + colour] = (255 * (sum / count - black)) / (white - black);
        isNumber &&= !Number.isNaN(sum);
      }
      if (!isNumber) pixels.set(NOT_A_NUMBER, at);
      pixels[at + 3] = 255;
    }
  }
}

/** Floats count from 0 to 1, unless many of them are well above that. @param {Grid} grid */
function whiteOfColours({ shape, lines: [{ element, data }] }) {
  const count = countOf(shape);
  for (const white of element === "json" || element.startsWith("f") ? [1, 255] : [255]) {
    let above = 0;
    for (let i = 0; i < count; i++) above += Number(data[i] > 2 * white);
    if (above <= count / 100) return white;
  }
  return 65535;
}

/** @param {HTMLCanvasElement} canvas @param {ImageData} image */
function show(canvas, image) {
  if (canvas.width !== image.width) canvas.width = image.width;
  if (canvas.height !== image.height) canvas.height = image.height;
  canvas.getContext("2d")?.putImageData(image, 0, 0);
}

export class Picture {
  /** @type {Grid | undefined} */ #drawn;
  /** @type {[number, number] | undefined} */ #pointer;
  #drawnWidth = 0;
  #isStretched = false;
  #seen = { low: 0, high: 0, white: 0 };
  #canvas = make("canvas", "image");
  #bar = make("canvas", "bar");
  #ends = [make("span"), make("span")];
  #missing = make("span", "missing", "NaN");
  #caption = make("figcaption");
  #readout = make("p", "readout");

  /** @param {string} name */
  constructor(name) {
    this.name = visible(name);
    const stretch = button(
      "Stretch",
      "Stretch each frame from its least to its greatest number",
      () => {
        this.#isStretched = !this.#isStretched;
        stretch.ariaPressed = String(this.#isStretched);
        this.#drawn = undefined;
      },
    );
    const scale = make(
      "p",
      "scale",
      this.#ends[0],
      this.#bar,
      this.#ends[1],
      this.#missing,
      stretch,
    );
    this.element = make("figure", "", this.#canvas, this.#readout, scale, this.#caption);
    this.#canvas.addEventListener("pointermove", ({ offsetX, offsetY }) => {
      this.#pointer = [offsetX / this.#canvas.clientWidth, offsetY / this.#canvas.clientHeight];
    });
    this.#canvas.addEventListener("pointerleave", () => (this.#pointer = undefined));
  }

  /** @param {Grid} grid @param {number} low @param {number} high @returns {Scale} */
  #scaleOf(grid, low, high) {
    const seen = this.#seen;
    if (this.#isStretched && high > low) return { black: low, white: high, lowest: 0 };
    if (grid.lines[0].element === "u8") return { black: 0, white: 255, lowest: 0 };
    if (grid.shape[2] > 1) {
      seen.white = Math.max(seen.white, whiteOfColours(grid));
      return { black: 0, white: seen.white, lowest: 0 };
    }
    [seen.low, seen.high] = [Math.min(seen.low, low), Math.max(seen.high, high)];
    return { black: 0, white: seen.high || 1, lowest: seen.low };
  }

  /** @param {Scale} scale @param {string} element */
  #drawScale(scale, element) {
    const image = new ImageData(BAR_PIXELS, 1);
    const blue = scale.lowest < 0 ? BAR_PIXELS / 4 : 0;
    for (let x = 0; x < BAR_PIXELS; x++) {
      const grey =
        scale.black + ((scale.white - scale.black) * (x - blue)) / (BAR_PIXELS - 1 - blue);
      const below = element.startsWith("i") ? Math.floor : Number;
      paintGrey(image.data, 4 * x, x < blue ? below(scale.lowest * (1 - x / blue)) : grey, scale);
    }
    show(this.#bar, image);
    const isFloat = element.startsWith("f");
    [scale.lowest || scale.black, scale.white].forEach((end, i) =>
      setText(this.#ends[i], isFloat ? formatFloat(end, element === "f32") : String(end)),
    );
    this.#missing.hidden = !isFloat;
  }

  /** @param {Grid} grid @param {number} room */
  #paint(grid, room) {
    const { shape, lines } = grid;
    const [height, width, channels = 1] = shape;
    const extremes = extremesOf(lines[0], 0, countOf(shape));
    const scale = this.#scaleOf(grid, extremes.low, extremes.high);
    const shrink = Math.min(room / width, HEIGHT_MOST / height, 1);
    const [x, y] = [width, height].map((size) => Math.max(Math.floor(size * shrink), 1));
    const image = new ImageData(x, y);
    (channels > 1 ? paintColours : paintGreys)(image, grid, scale);
    show(this.#canvas, image);
    const zoom = Math.max(Math.min(room / x, (0.6 * innerHeight) / y), 1);
    this.#canvas.style.width = `${Math.floor(x * zoom)}px`;
    this.#drawScale(scale, lines[0].element);
    const notes = [`${this.name} ${shape.join(" × ")}`, rangeText(lines[0], extremes)];
    if (extremes.high > scale.white || extremes.low < (scale.lowest || scale.black))
      notes.push("clipped to the scale");
    if (shrink < 1) notes.push(channels > 1 ? "shrunk to means" : "shrunk to extremes");
    if (channels === 4) notes.push("the fourth channel is not drawn");
    setText(this.#caption, notes.join(", "));
  }

  /** @param {Grid} grid */
  #pointedText({ shape: [height, width, channels = 1], lines: [line] }) {
    if (!this.#pointer) return "";
    const [x, y] = [width, height].map((size, i) =>
      Math.min(Math.max(Math.floor((this.#pointer?.[i] ?? 0) * size), 0), size - 1),
    );
    const first = (y * width + x) * channels;
    const values = Array.from({ length: channels }, (_, i) => exactText(line, first + i));
    return `[${y}][${x}] ${values.join(", ")}`;
  }

  /** @param {Grid} grid */
  draw(grid) {
    const room = this.element.clientWidth;
    if (grid !== this.#drawn || room !== this.#drawnWidth) this.#paint(grid, room);
    [this.#drawn, this.#drawnWidth] = [grid, room];
    setText(this.#readout, this.#pointedText(grid));
  }

  destroy() {}
}
