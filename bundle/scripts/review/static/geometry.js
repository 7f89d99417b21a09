/** @import {Point} from "./types.js" */

/** @param {Point} a @param {Point} b */
export const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

/** As an SVG path, which a canvas takes too. @param {number[][]} rings */
export const pathOf = (rings) => rings.map((ring) => `M${ring.join(" ")}Z`).join("");

/**
 * @param {number[][]} rings
 * @param {number} margin A share of the longer side.
 * @returns {number[] | null} Left, top, width and height.
 */
export function boxOf(rings, margin) {
  if (!rings.length) return null;
  const [low, high] = [
    [Infinity, Infinity],
    [-Infinity, -Infinity],
  ];
  for (const ring of rings) {
    ring.forEach((value, index) => {
      low[index % 2] = Math.min(low[index % 2], value);
      high[index % 2] = Math.max(high[index % 2], value);
    });
  }
  const [width, height] = [high[0] - low[0] + 1, high[1] - low[1] + 1];
  const extra = margin * Math.max(width, height);
  return [low[0] - extra, low[1] - extra, width + 2 * extra, height + 2 * extra];
}
