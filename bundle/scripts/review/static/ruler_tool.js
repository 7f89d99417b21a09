/** A photo's scale: the ruler tool, the line and ticks that show where the scale came from, and giving it to others. */

import * as api from "./api.js";
import { find } from "./dom.js";
import { distance } from "./geometry.js";
import { areaOf, counted, failureOf } from "./labels.js";
import { answerTo, ask, note, report, say, warn } from "./notices.js";
import { lineThrough } from "./pointer_tools.js";
import { isSaved } from "./queue.js";
import { drawLabel, drawMarker, SKETCH, strokeRimmed } from "./stage.js";

/** @import {Command} from "./key_bindings.js" */
/** @import {Editor} from "./editor.js" */
/** @import {Tool} from "./gestures.js" */
/** @import {Queue} from "./queue.js" */
/** @import {Point, Ruler, Scale, Session} from "./types.js" */

const SHORTEST = 10; // screen pixels; a shorter drag is a click
const SNAP = 12; // screen pixels
/** @type {Record<string, number>} */
const UNITS = { "": 1, mm: 1, cm: 10, um: 0.001, μm: 0.001, in: 25.4, inch: 25.4, мм: 1, см: 10 };

/** A length as people type it, such as "2,5" or "1 cm". @param {string} text @returns {number} NaN if it is none. */
export function millimetresIn(text) {
  const [, value = "", unit = ""] = /^(\d*[.,]?\d+)\s*(\p{L}*)\.?$/u.exec(text.normalize("NFKC").trim()) ?? [];
  const length = Number(value.replace(",", ".")) * UNITS[unit.toLowerCase()];
  return length >= 0.001 && length <= 1000 ? length : NaN;
}

/** @param {number} millimetres */
const rounded = (millimetres) => Number(millimetres.toPrecision(3));

/** @implements {Tool} */
export class ScaleTool {
  #editor;
  #queue;
  #tickMm;
  #inHand = false;
  /** @type {Point[]} The ends of the line under way. */
  #ends = [];
  /** @type {{of?: ImageBitmap, asked?: boolean, ruler?: Ruler | null}} What the server found in the open photo. */
  #found = {};

  /** @param {Editor} editor @param {Queue} queue @param {Session} session */
  constructor(editor, queue, { rulerMm }) {
    this.#editor = editor;
    this.#queue = queue;
    this.#tickMm = rulerMm;
    editor.stage.sketches.add((pen) => this.#draw(pen));
    editor.addEventListener("change", () => this.#findTicks());
  }

  get #showsTicks() {
    return this.#inHand || this.#editor.scale?.source === "ruler";
  }

  #findTicks() {
    const { photo, stage } = this.#editor;
    if (this.#found.of !== photo?.preview) [this.#found, this.#ends] = [{ of: photo?.preview }, []];
    const found = this.#found;
    stage.repaint();
    if (!photo || found.asked || !this.#showsTicks) return;
    found.asked = true;
    api.ruler(photo.entry.id).then(
      (ruler) => {
        found.ruler = ruler;
        if (found === this.#found) stage.element.dataset.ticks = String(ruler?.ticks.length ?? 0);
        stage.repaint();
      },
      () => {}, // The tool works without them.
    );
  }

  /** @param {CanvasRenderingContext2D} pen */
  #draw(pen) {
    const { stage, scale } = this.#editor;
    if (!stage.showsOutline) return;
    const dots = (this.#showsTicks && this.#found.ruler?.ticks.map((tick) => stage.viewport.toStage(tick))) || [];
    const size = dots.length > 1 ? Math.max(1.5, Math.min(5, distance(dots[0], dots[1]) / 2)) : 0;
    strokeRimmed(pen, new Path2D(dots.map((dot) => `M${dot}h0.01`).join("")), SKETCH, size);
    const ends = this.#ends.length ? this.#ends : scale?.ends;
    if (!ends) return;
    const [start, end] = ends.map((point) => stage.viewport.toStage(point));
    if (this.#ends.length || scale?.source !== "ruler") strokeRimmed(pen, lineThrough(stage, ends), SKETCH);
    for (const point of [start, end]) drawMarker(pen, "border", point);
    if (this.#ends.length || !scale) return;
    const text = `${rounded(distance(ends[0], ends[1]) * scale.spacing[1])} mm`;
    const isLevel = Math.abs(end[0] - start[0]) > Math.abs(end[1] - start[1]);
    drawLabel(
      pen,
      text,
      [(start[0] + end[0]) / 2 + (isLevel ? 0 : 40), (start[1] + end[1]) / 2 - (isLevel ? 20 : 0)],
      SKETCH,
    );
  }

  /** @param {Point} point */
  #snapped(point) {
    const ticks = this.#found.ruler?.ticks ?? [];
    const nearest = ticks.reduce((a, b) => (distance(b, point) < distance(a, point) ? b : a), ticks[0] ?? point);
    return distance(nearest, point) * this.#editor.stage.viewport.scale < SNAP ? nearest : point;
  }

  /** @param {boolean} inHand */
  hold(inHand) {
    [this.#inHand, this.#ends] = [inHand, []];
    this.#findTicks();
  }

  /** @param {Point | null} point */
  hover(point) {
    if (!point || !this.#ends.length || document.querySelector(":modal")) return;
    this.#ends[1] = this.#snapped(point);
    this.#editor.stage.repaint();
  }

  /** @param {Point} point */
  press(point) {
    this.#ends = [this.#ends[0] ?? this.#snapped(point), this.#snapped(point)];
    this.#editor.stage.repaint();
  }

  /** After a click, the line waits for a second one at its other end. */
  async release() {
    const ends = [...this.#ends];
    if (!ends.length || distance(ends[0], ends[1]) * this.#editor.stage.viewport.scale < SHORTEST) return;
    const scale = await this.#askLength(ends);
    this.cancel();
    if (scale) this.#editor.setScale(scale);
  }

  cancel() {
    this.#ends = [];
    this.#editor.stage.repaint();
  }

  /** @param {Point[]} ends @returns {Promise<Scale | null>} */
  async #askLength(ends) {
    const [input, pixels, { ruler }] = [
      find("#length input", HTMLInputElement),
      distance(ends[0], ends[1]),
      this.#found,
    ];
    const steps = ruler && ends.every((end) => ruler.ticks.includes(end)) ? Math.round(pixels / ruler.tickPx) : 0;
    /** @returns {Scale} */
    const typed = () => {
      const mmPerPixel = millimetresIn(input.value) / pixels;
      return { spacing: [mmPerPixel, mmPerPixel], source: "drawn", ends };
    };
    input.oninput = () => {
      const [length, area] = [millimetresIn(input.value), this.#editor.outline?.area];
      const meaning = `That is ${rounded(length)} mm${area ? `, and makes the outline ${areaOf(area, typed())}` : ""}.`;
      const advice = "Type a length, such as 2.5 mm or 1 cm.";
      input.setCustomValidity(length ? "" : advice);
      find("#length output").textContent = length ? meaning : advice;
    };
    find("#length .quiet").textContent = steps ? `It spans ${counted(steps, "step")} of the ruler.` : "";
    input.value = steps && this.#tickMm ? `${rounded(steps * this.#tickMm)} mm` : "";
    input.dispatchEvent(new Event("input"));
    const answer = answerTo(find("#length", HTMLDialogElement));
    input.select();
    return (await answer) ? typed() : null;
  }

  async #giveToOthers() {
    const { photo, scale } = this.#editor;
    if (!photo || !scale) return;
    try {
      say("Looking for photos of the same size…");
      const [ids, size] = [await api.sameSize(photo.entry.id), `${photo.width} × ${photo.height} pixels`];
      say("");
      if (!ids.length) return note(`No other photo of ${size} needs a scale.`);
      const text = `Each photo of ${size} gets ${rounded(scale.spacing[1])} mm per pixel, unless you drew a scale on it. This is right only for a dermatoscope with a fixed lens.`;
      const answers = { "": "Cancel", yes: `Give it to ${counted(ids.length, "other photo")}` };
      if (!(await ask("Use this scale for all photos of this size?", text, answers))) return;
      const receipts = await api.giveScale(ids, scale.spacing[1]);
      this.#queue.takeIn(receipts, {});
      this.#editor.announce();
      if (receipts.every(isSaved)) say(`Saved the scale for ${counted(ids.length, "other photo")}`);
      else warn(failureOf(receipts, "not saved"));
    } catch (error) {
      report("The scale was not given to the other photos", error);
    }
  }

  /** @returns {Command[]} */
  commands() {
    const editor = this.#editor;
    const enabled = () => editor.draft !== null && editor.scale !== null && editor.scale.source !== "file";
    const drop = () => {
      this.cancel();
      editor.polygon.drop();
    };
    return [
      { label: "Drop the polygon or the line", keys: ["Escape"], run: drop },
      { name: "clear-scale", label: "Clear the scale", keys: [], enabled, run: () => editor.setScale(null) },
      { name: "share-scale", label: "Use for all of this size", keys: [], enabled, run: () => this.#giveToOthers() },
    ];
  }
}
