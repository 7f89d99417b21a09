/** What stands beside the photo: its status, confidence, size and versions. */

import { find, make } from "./dom.js";
import { badge, confidenceOf, nameTag, number } from "./words.js";

/** @import {Editor} from "./editor.js" */
/** @import {Version} from "./types.js" */

const KINDS = {
  predicted: "Prediction",
  corrected: "Correction",
  conflict: "Set aside in a conflict",
};

/** @param {Editor} editor */
export function setUpPanel(editor) {
  /** @type {unknown} */
  let shown;
  editor.addEventListener("change", () => {
    editor.stage.element.ariaBusy = String(editor.isLocked || !editor.isSettled);
    if ((editor.photo ?? editor.entry) !== shown) showPhoto(editor);
    shown = editor.photo ?? editor.entry;
    showEdit(editor);
  });
}

/** @param {Editor} editor */
function showPhoto(editor) {
  const { entry, photo, fault } = editor;
  if (!entry) return;
  find("#name").replaceChildren(nameTag(entry.name));
  find("#unreadable").hidden = !fault;
  find("#unreadable p").textContent = fault;
  find("#status").replaceChildren(badge(fault ? "error" : entry.status));
  find("#confidence").textContent = confidenceOf(entry);
  find("#gauge").className = entry.status === "ok" ? "good" : "";
  find("#gauge i").style.width = `${100 * (entry.confidence ?? 0)}%`;
  find("#reason").textContent = entry.reason;
  find("#versions").replaceChildren(...(photo?.versions ?? []).map((version) => versionRow(editor, version)));
}

/** @param {Editor} editor @param {Version} version */
function versionRow(editor, { number, kind, current, reviewer, time }) {
  const when = time && new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const onclick = () => editor.canEdit && editor.bringBack(number);
  const origin = make("small", {}, [when, reviewer].filter(Boolean).join(" · "));
  const title = make("span", { className: "line" }, KINDS[kind], make("small", {}, current ? "on disk" : "bring back"));
  return make("li", {}, make("button", { onclick }, title, origin));
}

/** @param {Editor} editor */
function showEdit({ entry, photo, draft, outline, polygon, isUnsaved, isLocked }) {
  if (isLocked && !draft) return; // Between two photos.
  const scale = draft?.step.mmPerPixel;
  const spacing = scale ? [scale, scale] : photo?.spacing;
  const area = outline?.area ?? 0;
  const size = spacing ? `${(area * spacing[0] * spacing[1]).toFixed(1)} mm²` : `${number(area)} px`;
  find("#decision").replaceChildren(badge(isUnsaved ? "unsaved" : (entry?.decision ?? "")));
  find("#area").textContent = area ? size : "–";
  find("#scale").textContent = spacing ? `${spacing[1].toPrecision(3)} mm per px` : "Not set";
  find("#accept-label").textContent = polygon.isUnderWay ? "Close" : isUnsaved ? "Save" : "Accept";
}
