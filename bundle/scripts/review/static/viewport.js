/** Which part of the photo is on the stage. */

/** @import {Point} from "./types.js" */

const MOST = 32; // screen pixels to one of the photo's

export class Viewport {
  scale = 1;
  /** @type {Point} Where the photo's top left corner is on the stage. */
  corner = [0, 0];
  /** @type {Point} */
  stage = [1, 1];
  /** @type {Point} */
  photo = [1, 1];

  get #least() {
    // A margin, so that a stroke or a polygon can go past the photo's edge.
    return Math.min(...this.stage.map((side, axis) => Math.max(1, side - 20) / this.photo[axis]));
  }

  get isWhole() {
    return this.scale <= this.#least * 1.001;
  }

  /** @param {Point} point @returns {Point} */
  toPhoto([x, y]) {
    return [(x - this.corner[0]) / this.scale - 0.5, (y - this.corner[1]) / this.scale - 0.5];
  }

  /** @param {Point} point @returns {Point} */
  toStage([x, y]) {
    return [(x + 0.5) * this.scale + this.corner[0], (y + 0.5) * this.scale + this.corner[1]];
  }

  /** @param {number[]} box Left, top, width and height. */
  boxOnStage([left, top, width, height]) {
    return [...this.toStage([left - 0.5, top - 0.5]), width * this.scale, height * this.scale];
  }

  /** @param {Point} point In the photo. */
  contains(point) {
    return point.every((value, axis) => value >= -0.5 && value < this.photo[axis] - 0.5);
  }

  /** @param {number[] | null} box Left, top, width and height; null for the whole photo. */
  frame(box) {
    const [left, top, width, height] = box ?? [0, 0, ...this.photo];
    this.scale = box ? this.#limited(Math.min(this.stage[0] / width, this.stage[1] / height)) : this.#least;
    this.corner = [0, 0];
    const centre = this.toStage([left + width / 2, top + height / 2]);
    this.pan([this.stage[0] / 2 - centre[0], this.stage[1] / 2 - centre[1]]);
  }

  /** @param {number} factor @param {Point} fixed The point of the stage that stays. */
  zoom(factor, fixed = [this.stage[0] / 2, this.stage[1] / 2]) {
    const before = this.toPhoto(fixed);
    this.scale = this.#limited(this.scale * factor);
    const after = this.toStage(before);
    this.pan([fixed[0] - after[0], fixed[1] - after[1]]);
  }

  /** @param {Point} by */
  pan(by) {
    for (const axis of [0, 1]) {
      const [side, extent] = [this.stage[axis], this.photo[axis] * this.scale];
      const wanted = Math.max(side / 2 - extent, Math.min(side / 2, this.corner[axis] + by[axis]));
      this.corner[axis] = this.isWhole ? (side - extent) / 2 : wanted;
    }
  }

  /** @param {number} scale */
  #limited(scale) {
    return Math.max(this.#least, Math.min(MOST, scale));
  }
}
