/** The selected lesion, which the clicks and the slider act on, and the keys that go through a photo's lesions. */

import { boxAround, boxOf, distanceToRings } from "./geometry.js";
import { Glance } from "./glance.js";
import { say } from "./notices.js";

/** @import {Editor} from "./editor.js" */
/** @import {Command} from "./key_bindings.js" */
/** @import {Click, Lesion, Outline, Point} from "./types.js" */

/** A click is meant for another lesion if it is this many times nearer to that one than to the selected one. */
const CLEARLY_NEARER = 3;
/** The least that is shown around a lesion, as a share of the photo's longer side. */
const LEAST_VIEW = 1 / 16;

export class LesionSelection {
  /** @type {number | null} Null until the reviewer chooses or edits a lesion. */
  number = null;
  #editor;
  /** Delete shows the next lesion, which the double of that press must not remove. */
  #glance = new Glance(() => {});

  /** @param {Editor} editor */
  constructor(editor) {
    this.#editor = editor;
    this.#glance.finish();
  }

  get #lesions() {
    return this.#editor.outline?.lesions ?? [];
  }

  /** If the chosen one is gone, the next. By default, the first. @returns {Lesion | undefined} */
  get lesion() {
    const lesions = this.#lesions;
    return lesions.find(({ number }) => number >= (this.number ?? 0)) ?? lesions[0];
  }

  /** Selects the lesion that an edit changed. @param {Outline} [outline] */
  follow(outline) {
    if (outline?.edited) this.number = outline.edited;
  }

  /** Selects a lesion, and zooms to it. With null, shows the whole photo. @param {number | null} number */
  goTo(number) {
    this.number = number;
    if (number) this.zoomTo();
    else this.#editor.stage.move((viewport) => viewport.frame(null));
    this.#editor.announce();
  }

  zoomTo() {
    const box = boxOf(this.lesion?.rings ?? [], 0.3);
    this.#editor.stage.move((viewport) => {
      if (!box) return viewport.frame(null);
      const [left, top, width, height] = box;
      const least = LEAST_VIEW * Math.max(...viewport.photo);
      viewport.frame(boxAround([left + width / 2, top + height / 2], Math.max(width, least), Math.max(height, least)));
    });
  }

  /**
   * A click on another lesion, on its number or right beside it selects that lesion.
   *
   * @param {Point} point
   * @param {Click["kind"]} kind
   * @returns {boolean} Whether selecting is all that the click is to do.
   */
  takeClick(point, kind) {
    const { stage } = this.#editor;
    const selected = this.lesion;
    if (!selected || this.#lesions.length < 2) return false;
    const distances = this.#lesions.map(({ rings }) => distanceToRings(rings, point));
    const least = Math.min(...distances);
    const labelled = stage.marks.numberAt(stage.viewport.toStage(point));
    const isOnLabel = labelled !== undefined && labelled !== selected.number;
    if (!isOnLabel && CLEARLY_NEARER * least >= distanceToRings(selected.rings, point)) return false;
    this.number = isOnLabel ? labelled : this.#lesions[distances.indexOf(least)].number;
    this.#editor.announce();
    return isOnLabel || (least === 0 && kind !== "outside");
  }

  /** The first step shows the first lesion, and the step after the last shows the whole photo. @param {-1 | 1} by */
  #step(by) {
    const lesions = this.#lesions;
    const start = by > 0 ? -1 : lesions.length;
    const place = this.number && this.lesion ? lesions.indexOf(this.lesion) : start;
    const next = lesions[place + by];
    this.goTo(next?.number ?? null);
    say(next ? "" : `That was the ${by > 0 ? "last" : "first"} lesion`);
  }

  async #remove() {
    const editor = this.#editor;
    const number = this.lesion?.number;
    if (!number || !this.#glance.precededInput) return;
    this.#glance.restart();
    if (!(await editor.removeLesions([number]))) return;
    const next = this.#lesions.find((lesion) => lesion.number > number);
    if (!editor.stage.viewport.isWhole) this.goTo(next?.number ?? null);
    say(`Removed lesion ${number}${next ? "" : ", which was the last"}`);
  }

  /** @returns {Command[]} */
  commands() {
    const enabled = () => this.#editor.canEdit && this.#lesions.length > 1;
    return [
      { name: "next-lesion", label: "Next lesion", keys: ["j"], enabled, run: () => this.#step(1) },
      { name: "previous-lesion", label: "Previous lesion", keys: ["k"], enabled, run: () => this.#step(-1) },
      {
        label: "Remove it",
        keys: ["Delete", "Backspace"],
        enabled: () => this.#editor.canEdit && !this.#editor.polygon.isUnderWay,
        run: () => this.#remove(),
      },
    ];
  }
}
