/** The lines, labels and markers that are drawn on a photo. */

/** @import {Click, Point} from "./types.js" */

// Light on a dark rim shows on any skin, and to any colour vision.
export const OUTLINE = "#3df2ff";
export const SELECTED = "#ffffff";
export const SKETCH = "#ffe14d";
const RIM = "#00000099";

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
