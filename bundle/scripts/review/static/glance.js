/** Keeps a double press from deciding on something that the reviewer has had no time to see. */

import { distance } from "./geometry.js";

/** Longer than the gap in a double press, and shorter than anyone needs to judge an outline. */
export const GLANCE_MS = 400;

// The input's own time, since a busy page may handle it much later.
let lastPress = 0;
for (const type of ["keydown", "click"]) addEventListener(type, (event) => (lastPress = event.timeStamp), true);

/** The second half of a double click does nothing to a control, or a photo, that took the first one's place. */
export function dropStrayClicks() {
  const controlOf = (/** @type {Event} */ { target }) =>
    target instanceof Element ? target.closest("button, label, #stage") : null;
  /** @type {{time: number, at: [number, number], control: Element | null} | null} */
  let first = null;
  let isStray = false;
  /** @param {MouseEvent} event */
  function drop(event) {
    if (!isStray || (event.type === "click" && !event.detail)) return; // A key's click has no detail.
    event.preventDefault();
    event.stopPropagation();
  }
  /** @param {PointerEvent} event */
  function compare(event) {
    const press = { time: event.timeStamp, control: controlOf(event) };
    const at = /** @type {[number, number]} */ ([event.clientX, event.clientY]);
    const isDouble = first && press.time - first.time < 2 * GLANCE_MS && distance(at, first.at) < 10;
    isStray = Boolean(isDouble && first?.control?.matches("button") && first.control !== press.control);
    if (!isStray) first = { ...press, at };
    drop(event);
  }
  addEventListener("pointerdown", compare, true);
  addEventListener("click", drop, true);
}

/** The time that something must be on screen before a decision on it counts. */
export class Glance {
  isOver = false;
  #end = Infinity;
  #frame = 0;
  #timer = 0;
  #onChange;

  /** @param {() => void} onChange Called when `isOver` changes. */
  constructor(onChange) {
    this.#onChange = onChange;
  }

  /** Whether it was over when the reviewer last pressed a key or a button. */
  get precededInput() {
    return lastPress >= this.#end;
  }

  /** The reviewer is working on it, so she has seen it. */
  finish() {
    cancelAnimationFrame(this.#frame);
    [this.isOver, this.#end] = [true, 0];
  }

  /** It begins with the next frame, which a hidden tab never paints. */
  restart() {
    [this.isOver, this.#end] = [false, Infinity];
    cancelAnimationFrame(this.#frame);
    clearTimeout(this.#timer);
    this.#frame = requestAnimationFrame(() => {
      this.#end = performance.now() + GLANCE_MS;
      this.#timer = setTimeout(() => {
        this.isOver = true;
        this.#onChange();
      }, GLANCE_MS + 20);
    });
    this.#onChange();
  }
}
