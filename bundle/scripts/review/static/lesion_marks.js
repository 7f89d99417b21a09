/** Draws the lesions' numbers, the clicks and the selection, so that none of them hides a number or a small lesion. */

import { boxAround, boxOf, farthestPoint, overlap } from "./geometry.js";
import { drawLabel, drawMarker, OUTLINE, SELECTED, strokeRimmed } from "./pen.js";

/** @import {Lesion, Outline, Point} from "./types.js" */
/** @import {Viewport} from "./viewport.js" */
/** @typedef {{lesion: Lesion, box: number[]}} Placed A lesion, with its box on the stage. */

const MOST_NUMBERS = 25; // More would cover the skin in which the reviewer looks for missed lesions.

// All in screen pixels.
const SMALL = 60; // A marker would hide too much of a lesion that is shorter.
const MARKER = 16;
const LABEL_HEIGHT = 18;
const GAP = 7; // between a lesion and its number

/** The sides on which a number may stand, best first. @type {Point[]} */
const SIDES = [
  [0, -1],
  [1, 0],
  [-1, 0],
  [0, 1],
];

/** @type {WeakMap<Lesion, {box: number[], tips: Point[]}>} In the photo's pixels, with a tip for each side. */
const extents = new WeakMap();

/** @param {Lesion} lesion */
function extentOf(lesion) {
  const { rings } = lesion;
  const extent = extents.get(lesion) ?? {
    box: boxOf(rings, 0) ?? [],
    tips: SIDES.map((side) => farthestPoint(rings, side)),
  };
  extents.set(lesion, extent);
  return extent;
}

/** Four corners, which show the selection without covering the lesion. @param {number[]} box */
function bracketsAround([left, top, width, height]) {
  const arm = Math.min(14, 3 + Math.min(width, height) / 4);
  const [x1, y1, x2, y2] = [left - 4, top - 4, left + width + 4, top + height + 4];
  return new Path2D(
    `M${x1} ${y1 + arm}V${y1}h${arm}M${x2 - arm} ${y1}H${x2}v${arm}` +
      `M${x2} ${y2 - arm}V${y2}h${-arm}M${x1 + arm} ${y2}H${x1}v${-arm}`,
  );
}

export class LesionMarks {
  /** The number of the selected lesion. */
  selected = 0;
  /** @type {Map<number, number[]>} The box of each number that is on the stage. */
  #labels = new Map();

  /** The number that stands at this point of the stage. @param {Point} point */
  numberAt(point) {
    return [...this.#labels].find(([, box]) => overlap(box, boxAround(point, 1)))?.[0];
  }

  /** @param {CanvasRenderingContext2D} pen @param {Outline} outline @param {Viewport} viewport */
  draw(pen, { lesions, clicks }, viewport) {
    const stage = [0, 0, ...viewport.stage];
    /** @type {Placed[]} */
    const inView = lesions
      .map((lesion) => ({ lesion, box: viewport.boxOnStage(extentOf(lesion).box) }))
      .filter(({ box }) => overlap(box, stage));
    const small = inView.map(({ box }) => box).filter((box) => Math.max(box[2], box[3]) < SMALL);
    const taken = [...small];
    for (const { kind, x, y } of clicks) {
      const point = viewport.toStage([x, y]);
      const marker = boxAround(point, MARKER);
      if (small.some((box) => overlap(box, marker))) continue;
      drawMarker(pen, kind, point);
      taken.push(marker);
    }

    this.#labels.clear();
    if (lesions.length < 2) return;
    const selected = inView.filter(({ lesion }) => lesion.number === this.selected);
    for (const { box } of selected) strokeRimmed(pen, bracketsAround(box), SELECTED, 1.8);
    // Among many lesions only the lowest numbers are shown, until the reviewer zooms in.
    for (const { lesion } of new Set([...selected, ...inView.slice(0, MOST_NUMBERS)])) {
      const places = labelPlaces(lesion, viewport).filter((place) => isWithin(place, viewport.stage));
      const isSelected = lesion.number === this.selected;
      const free = places.find((place) => !taken.some((box) => overlap(box, place)));
      const place = free ?? (isSelected ? places[0] : undefined);
      if (!place) continue;
      const [left, top, width, height] = place;
      drawLabel(pen, String(lesion.number), [left + width / 2, top + height / 2], isSelected ? SELECTED : OUTLINE);
      taken.push(place);
      this.#labels.set(lesion.number, place);
    }
  }
}

/** @param {number[]} box @param {Point} size */
function isWithin([left, top, width, height], size) {
  return left >= 0 && top >= 0 && left + width <= size[0] && top + height <= size[1];
}

/** The boxes in which a lesion's number can stand. @param {Lesion} lesion @param {Viewport} viewport */
function labelPlaces(lesion, viewport) {
  const width = Math.max(LABEL_HEIGHT, 10 + 8 * String(lesion.number).length);
  const { tips } = extentOf(lesion);
  return [GAP, GAP + MARKER / 2].flatMap((gap) =>
    SIDES.map(([across, down], index) => {
      const [x, y] = viewport.toStage(tips[index]);
      const away = gap + viewport.scale / 2;
      return boxAround([x + across * (away + width / 2), y + down * (away + LABEL_HEIGHT / 2)], width, LABEL_HEIGHT);
    }),
  );
}
