/** How numbers, names and states are put to the user. */

import { make } from "./dom.js";

/** @import {Entry} from "./types.js" */

/** @type {Record<string, [string, string]>} */
const STATES = {
  waiting: ["Waiting", ""],
  ok: ["OK", ""],
  review: ["Review", "warn"],
  "no lesion": ["No lesion", "warn"],
  error: ["Error", "bad"],
  accepted: ["✓ Accepted", "good"],
  corrected: ["✓ Corrected", "accent"],
  unusable: ["× Unusable", "bad"],
  unsaved: ["Edited, not saved", "warn"],
  "": ["Not checked", ""],
};

/** @param {string} state A status or a decision. */
export function badge(state, text = STATES[state][0]) {
  return make("span", { className: `badge ${STATES[state][1]}` }, text);
}

/** @param {string} name */
export function nameTag(name) {
  return make("div", { className: "name", title: name }, make("bdi", { dir: "ltr" }, name));
}

/** @param {number} value */
export function number(value) {
  return value.toLocaleString("en");
}

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {Entry} entry */
export function confidenceOf(entry) {
  return entry.confidence?.toFixed(3) ?? "–";
}
