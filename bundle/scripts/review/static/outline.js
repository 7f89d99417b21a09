/** Reading an outline, which is the list of a photo's lesions. */

import { distanceToRings } from "./geometry.js";

/** @import {Lesion, Outline} from "./types.js" */

/** @type {Outline} */
export const NO_LESION = { lesions: [], specks: [], lastNumber: 0, clicks: [], held: [], edited: null };

/** Those of the whole mask. @param {Outline | null | undefined} outline */
export function ringsOf(outline) {
  return outline ? [...outline.lesions.flatMap(({ rings }) => rings), ...outline.specks] : [];
}

/** The area of all lesions. @param {Outline | null | undefined} outline */
export function pixelsOf(outline) {
  return outline?.lesions.reduce((sum, { area }) => sum + area, 0) ?? 0;
}

/** @param {Outline | null | undefined} outline @returns {Lesion[]} */
export function hollowLesions(outline) {
  return outline?.lesions.filter(({ hollow }) => hollow) ?? [];
}

/** @param {Outline} outline @param {number[]} numbers @returns {Outline} */
export function withoutLesions(outline, numbers) {
  const lesions = outline.lesions.filter(({ number }) => !numbers.includes(number));
  if (!lesions.length) return { ...NO_LESION, lastNumber: outline.lastNumber };
  const removed = outline.lesions.filter(({ number }) => numbers.includes(number));
  /** @param {{x: number, y: number}} click */
  const isOnRemoved = ({ x, y }) => removed.some(({ rings }) => distanceToRings(rings, [x, y]) < 1);
  return { ...outline, lesions, clicks: outline.clicks.filter((click) => !isOnRemoved(click)), edited: numbers[0] };
}
