/** How numbers, names and states are put to the user. */

import { make } from "./dom.js";
import { isBlind } from "./mode_titles.js";

/** @import {Entry, Receipt, Scale} from "./types.js" */

/** @type {Record<string, [string, string]>} */
const STATES = {
  waiting: ["Waiting", ""],
  ok: ["OK", ""],
  review: ["Review", "warn"],
  "no lesion": ["No lesion", "warn"],
  "no mask": ["Not drawn", ""],
  unticked: ["Needs correction", "warn"],
  conflict: ["In conflict", "warn"],
  changed: ["Check again", "warn"],
  error: ["Error", "bad"],
  accepted: ["✓ Accepted", "good"],
  corrected: ["✓ Corrected", "accent"],
  outlined: ["✓ Outlined", "accent"],
  unusable: ["× Unusable", "bad"],
  unsaved: ["Edited, not saved", "warn"],
  "": ["Not checked", ""],
};

/** @param {string} state A status or a decision. */
export function badge(state, text = STATES[state][0]) {
  return make("span", { className: `badge ${STATES[state][1]}` }, text);
}

/** The decision in the reviewer's own words. @param {Entry} entry @param {string} otherwise */
export function stateOf({ decision, empty }, otherwise = "") {
  if (!decision || decision === "unusable") return decision || otherwise;
  if (empty) return "no lesion";
  return isBlind() ? "outlined" : decision; // A blind reader was given nothing to correct.
}

/** The decision, or else `otherwise`. @param {Entry} entry @param {string} otherwise */
export function decisionBadge(entry, otherwise) {
  if (stateOf(entry) === "no lesion") return badge(entry.decision, "✓ No lesion");
  return badge(stateOf(entry, entry.unticked ? "unticked" : otherwise));
}

/** @param {string} name */
export function nameTag(name) {
  return make("div", { className: "name", title: name }, make("bdi", { dir: "ltr" }, name));
}

/** The server's messages put a command or a column in backticks. On the page it is set as code. @param {string} text */
export function withCode(text) {
  return text.split(/`([\w -]+)`/).map((piece, index) => (index % 2 ? make("code", {}, piece) : piece));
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
export function scoreOf(entry) {
  return entry.score?.toFixed(3) ?? "";
}

/** @param {number} pixels @param {Scale | null} scale */
export function areaOf(pixels, scale) {
  if (!pixels) return "–";
  if (!scale) return `${number(pixels)} px`;
  const area = pixels * scale.spacing[0] * scale.spacing[1];
  return `${area < 1 ? area.toPrecision(2) : area.toFixed(1)} mm²`;
}

/** @param {Receipt[]} receipts At least one of which failed. @param {string} outcome */
export function failureOf(receipts, outcome) {
  const failed = receipts.filter(({ conflict, error }) => conflict || error);
  const cause = failed[0].error || "it was changed in another tab or program";
  return `${counted(failed.length, "photo")} ${outcome}. ${failed[0].entry.name}: ${cause}`;
}

/** To three digits. @param {number} millimetres */
export const rounded = (millimetres) => Number(millimetres.toPrecision(3));
