/** A photo's scale: the ruler tool, and the line and ticks that show where the scale came from. */

import * as api from "./api.js";
import { find } from "./dom.js";
import { distance } from "./geometry.js";
import { areaOf, counted, rounded } from "./labels.js";
import { millimetresIn } from "./lengths.js";
import { answerTo, ask, dismiss } from "./notices.js";
import { pixelsOf } from "./outline.js";
import { drawLabel, drawMarker, SKETCH, strokeRimmed } from "./pen.js";
import { lineThrough } from "./pointer_tools.js";
import { shareScale } from "./share_scale.js";

/** @import {Command} from "./key_bindings.js" */
/** @import {Editor} from "./editor.js" */
/** @import {Tool} from "./gestures.js" */
/** @import {Queue} from "./queue.js" */
/** @import {Point, Ruler, Scale} from "./types.js" */

const SHORTEST = 10; // screen pixels; a shorter drag is a click
const SNAP = 12; // screen pixels
const FAR = 1.25; // times the scale of the photo's own ruler, either way, as in imaging/scales.py

/** @implements {Tool} */
export class RulerTool {
  #editor;
  #queue;
  #inHand = false;
  /** @type {Point[]} The ends of the line under way. */
  #ends = [];
  /** @type {{of?: ImageBitmap, asked?: boolean, ruler?: Ruler | null}} What the server found in the open photo. */
  #found = {};

  /** @param {Editor} editor @param {Queue} queue */
  constructor(editor, queue) {
    this.#editor = editor;
    this.#queue = queue;
    editor.stage.sketches.add((pen) => this.#draw(pen));
    editor.addEventListener("change", () => this.#findTicks());
  }

  /** Whether one end of a line is placed. */
  get isUnderWay() {
    return this.#ends.length > 0;
  }

  /** Takes that end away. @returns {() => void} Puts it back. */
  undo() {
    const [start] = this.#ends;
    this.cancel();
    return () => {
      this.#editor.takeUp("ruler");
      this.#ends = [start, start];
      this.#editor.announce();
    };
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
    this.#editor.noteEdit();
    this.#editor.announce();
  }

  /** After a click, the line waits for a second one at its other end. */
  async release() {
    const ends = [...this.#ends];
    if (!ends.length || distance(ends[0], ends[1]) * this.#editor.stage.viewport.scale < SHORTEST) return;
    dismiss();
    const scale = await this.#askLength(ends);
    const isWanted = scale && (await this.#isMeant(scale, distance(ends[0], ends[1])));
    this.cancel();
    if (isWanted) this.#editor.setScale(scale);
  }

  /**
   * Asks if the scale is far from the photo's own ruler, as when centimetres were meant.
   *
   * @param {Scale} scale
   * @param {number} pixels The line's length.
   */
  async #isMeant(scale, pixels) {
    const found = this.#editor.photo?.rulerScale ?? scale;
    const [typed, byRuler] = [scale, found].map(({ spacing }) => rounded(pixels * spacing[1]));
    if (typed <= FAR * byRuler && byRuler <= FAR * typed) return true;
    const text = `By the ruler that dermseg found in this photo, this line is ${byRuler} mm long. You typed ${typed} mm.`;
    return Boolean(await ask("Is this length right?", text, { "": "Cancel", yes: "Use my scale" }));
  }

  cancel() {
    this.#ends = [];
    this.#editor.announce();
  }

  /** @param {Point[]} ends @returns {Promise<Scale | null>} */
  async #askLength(ends) {
    const input = find("#length input", HTMLInputElement);
    const pixels = distance(ends[0], ends[1]);
    const { ruler } = this.#found;
    const tickMm = ruler?.tickMm;
    const steps = ruler && ends.every((end) => ruler.ticks.includes(end)) ? Math.round(pixels / ruler.tickPx) : 0;
    /** @returns {Scale} */
    const typed = () => {
      const mmPerPixel = millimetresIn(input.value) / pixels;
      return { spacing: [mmPerPixel, mmPerPixel], source: "drawn", ends };
    };
    input.oninput = () => {
      const [length, area] = [millimetresIn(input.value), pixelsOf(this.#editor.outline)];
      const meaning = `That is ${rounded(length)} mm${area ? `, and makes the outline ${areaOf(area, typed())}` : ""}.`;
      const advice = "Type a length, such as 2.5 mm, 1 cm or 1500 um.";
      input.setCustomValidity(length ? "" : advice);
      find("#length output").textContent = length ? meaning : advice;
    };
    find("#length .quiet").textContent = steps ? `It spans ${counted(steps, "step")} of the ruler.` : "";
    input.value = steps && tickMm ? `${rounded(steps * tickMm)} mm` : "";
    input.dispatchEvent(new Event("input"));
    const answer = answerTo(find("#length", HTMLDialogElement));
    input.select();
    return (await answer) ? typed() : null;
  }

  /** @returns {Command[]} */
  commands() {
    const editor = this.#editor;
    const enabled = () => editor.draft !== null && editor.scale !== null && editor.scale.source !== "file";
    const share = () => shareScale(editor, this.#queue);
    const drop = () => {
      this.cancel();
      editor.polygon.drop();
    };
    return [
      { label: "Drop the polygon or the line", keys: ["Escape"], run: drop },
      { name: "clear-scale", label: "Clear the scale", keys: [], enabled, run: () => editor.setScale(null) },
      { name: "share-scale", label: "Use for all of this size", keys: [], enabled, run: share },
      {
        name: "ruler-scale",
        label: "Use the scale of the ruler that was found",
        keys: [],
        enabled: () => editor.draft !== null && Boolean(editor.photo?.rulerScale) && editor.scale?.source !== "ruler",
        run: () => editor.setScale(editor.photo?.rulerScale ?? null),
      },
    ];
  }
}
