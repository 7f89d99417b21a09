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

/** 0 for a point inside them. @param {number[][]} rings @param {Point} point */
export function distanceToRings(rings, [x, y]) {
  let nearest = Infinity;
  let isInside = false;
  for (const ring of rings) {
    for (let at = 0; at < ring.length; at += 2) {
      const next = (at + 2) % ring.length;
      const [startX, startY] = [ring[at] - x, ring[at + 1] - y];
      const [stepX, stepY] = [ring[next] - ring[at], ring[next + 1] - ring[at + 1]];
      const share = Math.max(0, Math.min(1, -(startX * stepX + startY * stepY) / (stepX ** 2 + stepY ** 2 || 1)));
      nearest = Math.min(nearest, Math.hypot(startX + share * stepX, startY + share * stepY));
      // A ray from a point inside crosses the rings an odd number of times.
      const crossesRow = startY > 0 !== startY + stepY > 0;
      if (crossesRow && startX - (startY * stepX) / stepY > 0) isInside = !isInside;
    }
  }
  return isInside ? 0 : nearest;
}

/** The point of the rings that lies farthest in a direction. @param {number[][]} rings @param {Point} direction */
export function farthestPoint(rings, [across, down]) {
  /** @type {Point} */
  let best = [rings[0][0], rings[0][1]];
  for (const ring of rings) {
    for (let at = 0; at < ring.length; at += 2) {
      if ((ring[at] - best[0]) * across + (ring[at + 1] - best[1]) * down > 0) best = [ring[at], ring[at + 1]];
    }
  }
  return best;
}

/** Each is left, top, width and height. @param {number[]} a @param {number[]} b */
export function overlap(a, b) {
  return a[0] < b[0] + b[2] && b[0] < a[0] + a[2] && a[1] < b[1] + b[3] && b[1] < a[1] + a[3];
}

/** @param {Point} centre @returns {number[]} Left, top, width and height. */
export function boxAround([x, y], /** @type {number} */ width, height = width) {
  return [x - width / 2, y - height / 2, width, height];
}
