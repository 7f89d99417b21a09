/** What each tool does with the pointer. */

import { find } from "./dom.js";
import { distance } from "./geometry.js";
import { note, warn } from "./notices.js";
import { drawMarker, OUTLINE, SKETCH, strokeRimmed } from "./pen.js";

/** @import {Editor} from "./editor.js" */
/** @import {Tool} from "./gestures.js" */
/** @import {Sketch, Stage} from "./stage.js" */
/** @import {Action, Click, Point} from "./types.js" */

/** @param {Stage} stage @param {Point[]} points */
export function lineThrough({ viewport }, points) {
  return new Path2D(`M${[points[0], ...points].map((point) => viewport.toStage(point)).join(" ")}`);
}

/** @param {Stage} stage @param {Sketch} sketch @returns {() => void} Takes it away again. */
function showSketch(stage, sketch) {
  stage.sketches.add(sketch);
  stage.repaint();
  return () => {
    stage.sketches.delete(sketch);
    stage.repaint();
  };
}

/**
 * @param {Editor} editor
 * @param {Click["kind"] | "add" | "remove"} tool
 * @param {Click["kind"]} marker
 * @returns {Tool}
 */
export function clicker(editor, tool, marker) {
  const { stage } = editor;
  return {
    tap(point) {
      if (!stage.viewport.contains(point)) return;
      const isOnlySelecting = tool !== "add" && tool !== "remove" && editor.selection.takeClick(point, tool);
      if (isOnlySelecting) return;
      const hide = showSketch(stage, (pen) => drawMarker(pen, marker, stage.viewport.toStage(point)));
      editor.apply({ tool, points: [point] }).then(hide);
    },
  };
}

/** @param {Editor} editor @param {"brush" | "eraser"} tool @returns {Tool} */
export function painter(editor, tool) {
  const { stage } = editor;
  const size = find("#brush-size", HTMLInputElement);
  const colour = tool === "brush" ? OUTLINE : SKETCH;
  /** @type {{points: Point[], radius: number, hide: () => void} | null} */
  let stroke = null;
  let hideCursor = () => {};
  return {
    hold(inHand) {
      stage.isTinted = inHand;
      stage.repaint();
    },
    hover(point) {
      hideCursor();
      if (!point) return;
      hideCursor = showSketch(stage, (pen) => {
        const ring = new Path2D();
        ring.arc(...stage.viewport.toStage(point), size.valueAsNumber, 0, 2 * Math.PI);
        strokeRimmed(pen, ring, colour);
      });
    },
    press(point) {
      const [points, radius] = [[point], size.valueAsNumber / stage.viewport.scale];
      const hide = showSketch(stage, (pen) => {
        const lineWidth = 2 * radius * stage.viewport.scale;
        Object.assign(pen, { lineWidth, lineCap: "round", lineJoin: "round", strokeStyle: `${colour}55` });
        pen.stroke(lineThrough(stage, points));
      });
      stroke = { points, radius, hide };
    },
    drag(point) {
      stroke?.points.push(point);
    },
    release() {
      if (stroke) editor.apply({ tool, points: stroke.points, radius: stroke.radius }).then(stroke.hide);
      stroke = null;
    },
    cancel() {
      stroke?.hide();
      stroke = null;
    },
  };
}

/** Corners by clicking, or a free hand by dragging. @implements {Tool} */
export class Polygon {
  /** @type {Point[]} */
  #corners = [];
  /** How many there were before each press. @type {number[]} */
  #presses = [];
  /** @type {Point | null} */
  #pointer = null;
  #closing = false;
  #inHand = false;
  #photo = "";
  /** @type {Map<string, [Point[], number[]]>} The unfinished polygons of photos that were left, by id. */
  #left = new Map();
  /** @type {{sketch: [Point[], number[]], step: unknown} | null} What Esc dropped, and the edit that it lay on. */
  #dropped = null;
  #editor;

  /** @param {Editor} editor */
  constructor(editor) {
    this.#editor = editor;
    const { stage } = editor;
    stage.sketches.add((pen) => {
      if (!this.isUnderWay) return;
      strokeRimmed(pen, lineThrough(stage, [...this.#corners, ...(this.#pointer ? [this.#pointer] : [])]), SKETCH);
      for (const index of this.#presses) drawMarker(pen, "border", stage.viewport.toStage(this.#corners[index]));
    });
  }

  get isUnderWay() {
    return this.#inHand && this.#corners.length > 0;
  }

  /** Whether dropping a polygon was the last thing done. */
  get canRestore() {
    return this.#inHand && !this.#corners.length && Boolean(this.#dropped) && this.#dropped?.step === this.#step;
  }

  get #step() {
    return this.#editor.draft?.step;
  }

  drop() {
    if (!this.isUnderWay) return;
    this.#dropped = { sketch: [this.#corners, this.#presses], step: this.#step };
    this.#editor.noteEdit();
    this.clear();
  }

  /** Takes back the last press, or else the Esc that dropped the polygon. @returns {() => void} Redoes it. */
  undo() {
    /** @type {[Point[], number[]]} */
    const sketch = [[...this.#corners], [...this.#presses]];
    const dropped = this.#dropped;
    if (this.isUnderWay) this.cancel();
    else {
      this.#dropped = null;
      this.#set(dropped?.sketch);
    }
    return () => {
      this.#editor.takeUp("polygon");
      this.#dropped = dropped;
      this.#set(sketch);
    };
  }

  /** An unfinished polygon stays with its photo. @param {string} id Of the photo now open; "" for none. */
  moveTo(id) {
    this.#left.set(this.#photo, [this.#corners, this.#presses]);
    [this.#photo, this.#dropped] = [id, null];
    this.#set(id ? this.#left.get(id) : undefined);
  }

  /** With another tool in hand, an unfinished polygon is neither applied nor lost. @param {boolean} inHand */
  hold(inHand) {
    if (this.isUnderWay && !inHand) note("The unfinished polygon is not used. Press P to go on with it.");
    this.#inHand = inHand;
    this.#changed();
  }

  /** @param {Point} point @param {number} index @param {number} reach In screen pixels. */
  #isNear(point, index, reach) {
    const corner = this.#corners.at(index);
    return corner !== undefined && distance(point, corner) * this.#editor.stage.viewport.scale < reach;
  }

  /** @param {Point | null} point */
  hover(point) {
    this.#pointer = point;
    if (this.isUnderWay) this.#editor.stage.repaint();
  }

  /** @param {Point} point */
  press(point) {
    // On the first corner, or twice on the last.
    this.#closing = this.#corners.length > 2 && (this.#isNear(point, 0, 10) || this.#isNear(point, -1, 3));
    this.#presses.push(this.#corners.push(point) - 1);
    this.#editor.noteEdit();
    this.#changed();
  }

  /** @param {Point} point */
  drag(point) {
    if (!this.isUnderWay || this.#isNear(point, -1, 4)) return;
    this.#corners.push(point);
    this.#closing = this.#corners.length > 10 && this.#isNear(point, 0, 16);
  }

  release() {
    if (this.#closing) this.finish();
  }

  /** Takes back the last press. */
  cancel() {
    this.#corners.length = this.#presses.pop() ?? 0;
    this.#changed();
  }

  /** The corners stay if the server cannot be reached. */
  async finish() {
    if (this.#corners.length < 3) {
      warn("A polygon needs three corners. Add more, or press Esc to drop it.");
      return false;
    }
    const [corners, presses] = [this.#corners, this.#presses];
    /** @type {Action} */
    const action = { tool: "polygon", points: corners, mode: find("#polygon-mode", HTMLSelectElement).value };
    this.clear();
    const applied = await this.#editor.apply(action);
    if (!applied) this.#set([corners, presses]);
    return applied;
  }

  clear() {
    this.#set();
  }

  /** @param {[Point[], number[]]} sketch The corners and the presses. */
  #set(sketch = [[], []]) {
    [this.#corners, this.#presses] = sketch;
    this.#changed();
  }

  #changed() {
    this.#editor.stage.repaint();
    this.#editor.announce();
  }
}
