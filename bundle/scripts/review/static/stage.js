/** Paints the photo on one canvas and the outline on another, so that an edit never repaints the photo. */

import * as api from "./api.js";
import { stretchFor } from "./contrast.js";
import { find } from "./dom.js";
import { pathOf } from "./geometry.js";
import { report } from "./notices.js";
import { Viewport } from "./viewport.js";

/** @import {Click, Outline, Photo, Point} from "./types.js" */
/** @typedef {(pen: CanvasRenderingContext2D) => void} Sketch Something under way, in the stage's coordinates. */

// Light on a dark rim shows on any skin, and to any colour vision.
export const OUTLINE = "#3df2ff";
export const SKETCH = "#ffe14d";
const RIM = "#00000099";
const LINGER_MS = 1500;

/** @param {CanvasRenderingContext2D} pen @param {Path2D} path @param {string} colour */
export function strokeRimmed(pen, path, colour, lineWidth = 1.4) {
  Object.assign(pen, { lineJoin: "round", lineCap: "round", strokeStyle: RIM, lineWidth: lineWidth + 1.6 }).stroke(
    path,
  );
  Object.assign(pen, { strokeStyle: colour, lineWidth }).stroke(path);
}

/** @param {CanvasRenderingContext2D} pen @param {string} text @param {Point} point @param {string} colour */
export function drawLabel(pen, text, [x, y], colour) {
  Object.assign(pen, { font: "600 12px system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
  const width = Math.max(18, pen.measureText(text).width + 10);
  const tag = new Path2D();
  tag.roundRect(x - width / 2, y - 9, width, 18, 9);
  Object.assign(pen, { fillStyle: colour, strokeStyle: RIM, lineWidth: 1 }).fill(tag);
  pen.stroke(tag);
  Object.assign(pen, { fillStyle: "#000" }).fillText(text, x, y + 1);
}

/** @param {CanvasRenderingContext2D} pen @param {Click["kind"]} kind @param {Point} point */
export function drawMarker(pen, kind, [x, y]) {
  const disc = new Path2D();
  disc.arc(x, y, kind === "border" ? 4 : 7, 0, 2 * Math.PI);
  Object.assign(pen, { fillStyle: "#fff", strokeStyle: "#000", lineWidth: 1.4, lineCap: "butt" }).fill(disc);
  pen.stroke(disc);
  if (kind !== "border") pen.stroke(new Path2D(`M${x - 4} ${y}h8`));
  if (kind === "inside") pen.stroke(new Path2D(`M${x} ${y - 4}v8`));
}

/** @param {HTMLCanvasElement} canvas @param {Point} size */
function clearedPen(canvas, size) {
  const [width, height] = size.map((side) => Math.round(side * devicePixelRatio));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.reset();
  pen.scale(devicePixelRatio, devicePixelRatio);
  return pen;
}

export class Stage {
  element = find("#stage");
  viewport = new Viewport();
  /** @type {Set<Sketch>} */
  sketches = new Set();
  /** @type {Sketch} Drawn beneath the outline. */
  underlay = () => {};
  showsOutline = true;
  colour = OUTLINE;
  /** Whether the inside is tinted, which shows what a brush has left out. */
  isTinted = false;
  isStretched = false;
  /** @type {Photo | null} */
  #photo = null;
  /** @type {{bitmap?: ImageBitmap} | null} Set once the full resolution is asked for. */
  #full = null;
  /** @type {Outline | null} */
  #outline = null;
  #path = new Path2D();
  #frame = 0;
  #lingering = 0;
  #moved = false;

  constructor() {
    new ResizeObserver(() => this.#resize()).observe(this.element);
  }

  #resize() {
    const { width, height } = this.element.getBoundingClientRect();
    if (!width || !height) return;
    this.move((viewport) => {
      const wasWhole = viewport.isWhole;
      viewport.stage = [width, height];
      viewport.zoom(wasWhole ? 0 : 1);
    });
  }

  /** @param {Photo | null} photo */
  showPhoto(photo) {
    const same = photo && photo.preview === this.#photo?.preview;
    this.#photo = photo;
    if (same) return;
    this.#full?.bitmap?.close();
    this.#full = null;
    clearTimeout(this.#lingering);
    this.#lingering = setTimeout(() => this.#loadFull(), LINGER_MS);
    this.setStretched(this.isStretched);
    this.#resize();
    this.move((viewport) => {
      viewport.photo = photo ? [photo.width, photo.height] : [1, 1];
      viewport.frame(null);
    });
  }

  /** @param {Outline | null} outline */
  showOutline(outline) {
    if (outline === this.#outline) return;
    this.#outline = outline;
    this.#path = new Path2D(pathOf(outline?.rings ?? []));
    this.repaint();
  }

  /** The contact sheet's outlines follow. @param {boolean} shown */
  setOutlineShown(shown) {
    this.showsOutline = shown;
    document.body.classList.toggle("no-outline", !shown);
    this.repaint();
  }

  /** @param {boolean} stretched */
  setStretched(stretched) {
    this.isStretched = stretched;
    find("#picture").style.filter = stretched && this.#photo ? stretchFor(this.#photo.preview) : "";
  }

  /** @param {(viewport: Viewport) => void} change */
  move(change) {
    change(this.viewport);
    this.#moved = true;
    this.repaint();
  }

  repaint() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      if (this.#moved) this.#paintPhoto();
      this.#moved = false;
      this.#paintOutline();
    });
  }

  /** A preview comes first. The rest follows on zooming in, or if the user lingers and so may be about to. */
  async #loadFull() {
    const photo = this.#photo;
    if (!photo || this.#full || photo.preview.width === photo.width) return;
    /** @type {{bitmap?: ImageBitmap}} */
    const full = {};
    this.#full = full;
    try {
      full.bitmap = await api.picture(photo.entry.id, "full");
      if (full === this.#full) this.move(() => {});
      else full.bitmap.close();
    } catch (error) {
      if (full === this.#full) report("The photo is not shown at its full resolution", error);
    }
  }

  #paintPhoto() {
    const { scale, corner, stage } = this.viewport;
    const pen = clearedPen(find("#picture", HTMLCanvasElement), stage);
    find("#zoom").textContent = this.#photo && `${Math.round(100 * scale)}%`;
    if (!this.#photo) return;
    const { preview, width, height } = this.#photo;
    const needsMore = width * scale * devicePixelRatio > preview.width;
    if (needsMore) this.#loadFull();
    pen.imageSmoothingEnabled = scale < 6;
    const bitmap = (needsMore && this.#full?.bitmap) || preview;
    // The cheap way skips no pixel until the picture shrinks by half.
    pen.imageSmoothingQuality = 2 * width * scale * devicePixelRatio < bitmap.width ? "medium" : "low";
    pen.drawImage(bitmap, ...corner, width * scale, height * scale);
  }

  /** From the photo's pixels to the stage's. @param {Path2D} path */
  placed(path) {
    const { viewport } = this;
    const placed = new Path2D();
    placed.addPath(path, new DOMMatrix([viewport.scale, 0, 0, viewport.scale, ...viewport.toStage([0, 0])]));
    return placed;
  }

  #paintOutline() {
    const { viewport } = this;
    const pen = clearedPen(find("#drawing", HTMLCanvasElement), viewport.stage);
    if (this.showsOutline && this.#outline) {
      const { clicks, lesions = [], hollow } = this.#outline;
      const path = this.placed(this.#path);
      this.underlay(pen);
      if (this.isTinted || hollow) Object.assign(pen, { fillStyle: `${this.colour}26` }).fill(path, "evenodd");
      strokeRimmed(pen, path, this.colour);
      for (const { number, x, y } of lesions.length > 1 ? lesions : []) {
        drawLabel(pen, String(number), viewport.toStage([x, y]), this.colour);
      }
      for (const { kind, x, y } of clicks) drawMarker(pen, kind, viewport.toStage([x, y]));
    }
    for (const sketch of this.sketches) sketch(pen);
  }
}
