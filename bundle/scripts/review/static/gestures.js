/** Turns mouse, pen and fingers into pans, zooms and calls to the tool in hand. */

import { effort } from "./effort.js";
import { distance } from "./geometry.js";

/** @import {Stage} from "./stage.js" */
/** @import {Point} from "./types.js" */
/**
 * @typedef {object} Tool Its points are in the photo's pixels.
 * @property {(point: Point) => void} [tap] For a tool that only clicks. With it in hand, a drag pans.
 * @property {(point: Point) => void} [press]
 * @property {(point: Point) => void} [drag]
 * @property {() => void} [release]
 * @property {() => void} [cancel] The press was the start of a pinch.
 * @property {(point: Point | null) => void} [hover]
 * @property {(inHand: boolean) => void} [hold] It is taken up, or put down.
 */

/** @type {Record<string, number>} How far a tap may wander, in screen pixels. */
const SLOP = { mouse: 4, pen: 8, touch: 10 };

export class Gestures {
  #stage;
  #toolInHand;
  /** @type {Map<number, Point>} */
  #pointers = new Map();
  /** @type {{kind: "tap" | "draw" | "pan", tool: Tool, start: Point, pointerType: string} | null} */
  #gesture = null;
  #spaceHeld = false;

  /** @param {Stage} stage @param {() => Tool} toolInHand */
  constructor(stage, toolInHand) {
    this.#stage = stage;
    this.#toolInHand = toolInHand;
    const { element } = stage;
    element.onpointerdown = (event) => this.#down(event);
    element.onpointermove = (event) => this.#move(event);
    element.onpointerup = element.onpointercancel = (event) => this.#up(event);
    element.onpointerleave = () => toolInHand().hover?.(null);
    element.oncontextmenu = (event) => event.preventDefault();
    element.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    for (const type of ["keydown", "keyup", "blur"]) {
      addEventListener(type, (event) => {
        if (!(event instanceof KeyboardEvent) || event.key === " ") this.#spaceHeld = type === "keydown";
      });
    }
  }

  /** @param {MouseEvent} event @returns {Point} */
  #place(event) {
    const { left, top } = this.#stage.element.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  /** @param {PointerEvent} event */
  #down(event) {
    const { pointerType } = event;
    if (this.#gesture && this.#gesture.pointerType !== pointerType) {
      if (pointerType === "touch") return; // The hand that holds the pen.
      this.#pointers.clear();
    }
    const [start, tool] = [this.#place(event), this.#toolInHand()];
    this.#stage.element.setPointerCapture(event.pointerId);
    this.#stage.element.classList.add("pressed");
    this.#pointers.set(event.pointerId, start);
    if (this.#gesture?.kind === "draw") this.#gesture.tool.cancel?.();
    const pans = this.#pointers.size > 1 || event.button !== 0 || this.#spaceHeld;
    this.#gesture = { kind: pans ? "pan" : tool.press ? "draw" : "tap", tool, start, pointerType };
    if (!pans) tool.press?.(this.#stage.viewport.toPhoto(start));
  }

  /** @param {PointerEvent} event */
  #move(event) {
    const { viewport, element } = this.#stage;
    const [gesture, last, place] = [this.#gesture, this.#pointers.get(event.pointerId), this.#place(event)];
    this.#toolInHand().hover?.(viewport.toPhoto(place));
    if (!gesture || !last) return;
    if (gesture.kind === "draw") return gesture.tool.drag?.(viewport.toPhoto(place));
    if (gesture.kind === "tap" && distance(place, gesture.start) < (SLOP[event.pointerType] ?? SLOP.mouse)) return;
    gesture.kind = "pan";
    element.classList.add("panning");
    this.#pointers.set(event.pointerId, place);
    const other = [...this.#pointers].find(([id]) => id !== event.pointerId)?.[1];
    const share = 1 / this.#pointers.size;
    this.#stage.move(() => {
      if (other) {
        const middle = /** @type {Point} */ (last.map((value, axis) => (value + other[axis]) / 2));
        viewport.zoom(Math.max(1, distance(place, other)) / Math.max(1, distance(last, other)), middle);
      }
      viewport.pan([(place[0] - last[0]) * share, (place[1] - last[1]) * share]);
    });
  }

  /** @param {PointerEvent} event */
  #up(event) {
    const gesture = this.#gesture;
    if (!this.#pointers.delete(event.pointerId) || this.#pointers.size || !gesture) return;
    this.#gesture = null;
    this.#stage.element.classList.remove("pressed", "panning");
    const { kind, tool, start } = gesture;
    if (event.type === "pointercancel") tool.cancel?.();
    else if (kind === "tap") tool.tap?.(this.#stage.viewport.toPhoto(start));
    else if (kind === "draw") tool.release?.();
    if (event.type === "pointerup" && kind !== "pan" && (tool.tap || tool.press)) effort.click();
  }

  /** @param {WheelEvent} event */
  #wheel(event) {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30);
    // A trackpad's pinch comes as small steps of the wheel with Ctrl held.
    const factor = Math.exp(-pixels * (event.ctrlKey ? 0.01 : 0.002));
    this.#stage.move((viewport) => viewport.zoom(factor, this.#place(event)));
  }
}
