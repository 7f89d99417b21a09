/** The words that differ between the modes of review. */

import { find } from "./dom.js";

/** @import {Session} from "./types.js" */

/** Call `setUpMode` first. */
export const isBlind = () => ["blind", "by hand"].includes(document.body.dataset.mode ?? "");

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
  document.body.dataset.mode = mode;
  const [title, score, order] = WORDS[mode];
  find("h1 span").textContent = title;
  find("#score-title").textContent = score;
  find("#order option").textContent = order;
  for (const selector of ["#opinion", "#order", ".switch"]) find(selector).hidden = isBlind();
  if (isBlind()) find("#order", HTMLSelectElement).value = "listed";
}
