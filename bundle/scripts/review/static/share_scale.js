/** "Use for all of this size": gives the open photo's scale to other photos from the same camera. */

import * as api from "./api.js";
import { counted, failureOf, rounded } from "./labels.js";
import { ask, note, report, say, warn } from "./notices.js";
import { isSaved } from "./queue.js";

/** @import {Editor} from "./editor.js" */
/** @import {Queue} from "./queue.js" */
/** @import {SameSize} from "./types.js" */

/** @param {Editor} editor @param {Queue} queue */
export async function shareScale(editor, queue) {
  const { photo, scale } = editor;
  if (!photo || !scale) return;
  const mmPerPixel = scale.spacing[1];
  try {
    say("Looking for photos of the same size…");
    const sameSize = await api.sameSize(photo.entry.id);
    say("");
    const ids = await choosePhotos(sameSize, `${photo.width} × ${photo.height} pixels`, mmPerPixel);
    if (!ids.length) return;
    const receipts = await api.giveScale(queue.reviewer, ids, mmPerPixel);
    const what = `the scale for ${counted(ids.length, "other photo")}`;
    queue.remember({ what, during: editor.draft?.step, receipts });
    editor.announce();
    if (receipts.every(isSaved)) say(`Saved ${what}`);
    else warn(failureOf(receipts, "not saved"));
  } catch (error) {
    report("The scale was not given to the other photos", error);
  }
}

/** @param {SameSize} sameSize @param {string} size @param {number} mmPerPixel @returns {Promise<string[]>} */
async function choosePhotos({ unscaled, scaled, waiting }, size, mmPerPixel) {
  const later = waiting ? ` Use it again later for the ${counted(waiting, "photo")} still being prepared.` : "";
  if (!unscaled.length && !scaled.length) {
    note(`No other photo of ${size} needs a scale.${later}`);
    return [];
  }
  /** @type {Record<string, string>} */
  const answers = { "": "Cancel" };
  if (unscaled.length) answers.fill = `Give it to ${counted(unscaled.length, "photo")} with no scale`;
  if (scaled.length)
    answers.replace = `${unscaled.length ? "Also replace" : "Replace"} ${counted(scaled.length, "scale")}`;
  const text =
    `Other photos of ${size} can get ${rounded(mmPerPixel)} mm per pixel. ` +
    `This is right only for a dermatoscope with a fixed lens. A scale that you drew is never replaced.${later}`;
  const answer = await ask("Use this scale for all photos of this size?", text, answers);
  if (answer === "replace") return [...unscaled, ...scaled];
  return answer === "fill" ? unscaled : [];
}
