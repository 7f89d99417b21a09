/** Paints the photo on one canvas and the outline on another, so that an edit never repaints the photo. */

import * as api from "./api.js";
import { stretchFor } from "./contrast.js";
import { find } from "./dom.js";
import { pathOf } from "./geometry.js";
import { LesionMarks } from "./lesion_marks.js";
import { report } from "./notices.js";
import { hollowLesions, ringsOf } from "./outline.js";
import { OUTLINE, strokeRimmed } from "./pen.js";
import { Viewport } from "./viewport.js";

/** @import {Outline, Photo, Point} from "./types.js" */
/** @typedef {(pen: CanvasRenderingContext2D) => void} Sketch Something under way, in the stage's coordinates. */

const LINGER_MS = 1500;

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
  /** @type {{loading: Promise<void>, bitmap?: ImageBitmap} | null} Set once the full resolution is asked for. */
  #full = null;
  /** @type {Outline | null} */
  #outline = null;
  #path = new Path2D();
  marks = new LesionMarks();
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

  /** @param {Outline | null} outline @param {number} selected The number of a lesion. */
  showOutline(outline, selected) {
    if (outline === this.#outline && selected === this.marks.selected) return;
    if (outline !== this.#outline) this.#path = new Path2D(pathOf(ringsOf(outline)));
    this.#outline = outline;
    this.marks.selected = selected;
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

  /** The open photo at the best resolution that can be had. */
  async sharpestPicture() {
    await this.#loadFull();
    return this.#full?.bitmap ?? this.#photo?.preview;
  }

  /** A preview comes first. The rest follows on zooming in, or if the user lingers and so may be about to. */
  #loadFull() {
    const photo = this.#photo;
    if (!photo || photo.preview.width === photo.width) return;
    if (this.#full) return this.#full.loading;
    const loading = api.picture(photo.entry.id, "full").then(
      (bitmap) => {
        if (this.#full?.loading !== loading) return bitmap.close();
        this.#full.bitmap = bitmap;
        this.move(() => {});
      },
      (error) => {
        if (this.#full?.loading === loading) report("The photo is not shown at its full resolution", error);
      },
    );
    this.#full = { loading };
    return loading;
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
      const path = this.placed(this.#path);
      this.underlay(pen);
      if (this.isTinted || hollowLesions(this.#outline).length) {
        Object.assign(pen, { fillStyle: `${this.colour}26` }).fill(path, "evenodd");
      }
      strokeRimmed(pen, path, this.colour);
      this.marks.draw(pen, this.#outline, viewport);
    }
    for (const sketch of this.sketches) sketch(pen);
  }
}
