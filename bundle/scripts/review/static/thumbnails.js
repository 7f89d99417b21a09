/** Small pictures with their outlines, fetched two at a time so that they never crowd out an edit. */

import * as api from "./api.js";
import { makeSvg } from "./dom.js";
import { boxOf, pathOf } from "./geometry.js";

/** @import {Entry, Thumbnail} from "./types.js" */

const KEPT = 300;
/** @type {Map<string, Promise<Thumbnail>>} */
const cache = new Map();
/** @type {Promise<unknown>[]} */
const lanes = [Promise.resolve(), Promise.resolve()];
let turn = 0;

/**
 * @param {Entry} entry
 * @param {"small" | "large"} size
 * @param {() => boolean} isWanted Asked when its turn comes.
 * @returns {Promise<Thumbnail | null>} Null if it is no longer wanted, or cannot be made.
 */
export function loadThumbnail(entry, size, isWanted) {
  const key = `${entry.id} ${entry.revision} ${size}`;
  const fetchOnce = () => {
    const loading = cache.get(key) ?? api.thumbnail(entry.id, size);
    cache.delete(key);
    cache.set(key, loading);
    if (cache.size > KEPT) cache.delete(cache.keys().next().value ?? "");
    return loading.catch(() => {
      cache.delete(key);
      return null;
    });
  };
  if (cache.has(key)) return fetchOnce();
  turn = (turn + 1) % lanes.length;
  const result = lanes[turn].then(() => (isWanted() ? fetchOnce() : null));
  lanes[turn] = result;
  return result;
}

/** @param {Thumbnail} thumbnail @param {"whole" | "filled" | "close-up"} framing */
export function drawThumbnail({ picture, width, height, rings, readers }, framing) {
  const box = (framing === "close-up" && boxOf(rings, 0.2)) || [0, 0, width, height];
  const d = pathOf(rings);
  return makeSvg(
    "svg",
    { viewBox: box.join(" "), preserveAspectRatio: `xMidYMid ${framing === "filled" ? "slice" : "meet"}` },
    makeSvg("image", { href: picture, x: -0.5, y: -0.5, width, height, preserveAspectRatio: "none" }),
    makeSvg("path", { d, class: "halo" }),
    ...readers.map(({ colour, rings }) => makeSvg("path", { d: pathOf(rings), stroke: colour, class: "reader" })),
    makeSvg("path", { d }),
  );
}
