/** The words that differ between the modes of review. */

import { find } from "./dom.js";

/** @import {Session} from "./types.js" */

/** @param {Session["mode"]} mode */
export const isBlind = (mode) => mode === "blind" || mode === "by hand";

/** @type {Record<Session["mode"], [title: string, score: string, order: string]>} */
const WORDS = {
  predict: ["review", "Model's confidence", "Least confident first"],
  check: ["review of given masks", "Match with the model", "Least like the model first"],
  settle: ["settling differences", "Agreement", "Worst disagreement first"],
  blind: ["blind reading", "", "Shuffled"],
  "by hand": ["blind reading, by hand", "", "Shuffled"],
};

/** @param {Session["mode"]} mode */
export function setUpMode(mode) {
  const [title, score, order] = WORDS[mode];
  find("h1 span").textContent = title;
  find("#score-title").textContent = score;
  find("#order option").textContent = order;
  for (const selector of ["#opinion", "#order", ".switch"]) find(selector).hidden = isBlind(mode);
  if (isBlind(mode)) find("#order", HTMLSelectElement).value = "listed";
}
