/** What stands beside the photo: its status, lesions, scale and versions. */

import * as api from "./api.js";
import { find, make } from "./dom.js";
import { pathOf } from "./geometry.js";
import { areaOf, badge, decisionBadge, nameTag, scoreOf, withCode } from "./labels.js";
import { OUTLINE } from "./stage.js";

/** @import {Editor} from "./editor.js" */
/** @import {Outline, Photo, Version} from "./types.js" */

const KINDS = {
  predicted: "Prediction",
  given: "Starting mask",
  corrected: "Correction",
  taken: "Taken outline",
  aside: "Edit set aside",
  conflict: "In conflict",
};
const SOURCES = { drawn: "drawn by hand", given: "given", ruler: "from the ruler", file: "from the file" };
const MOST_LISTED = 12; // lesions

/** @param {Editor} editor */
export function setUpPanel(editor) {
  /** @type {unknown} */
  let shown;
  editor.addEventListener("change", () => {
    const isStarting = !editor.entry && document.body.dataset.view === "photo";
    editor.stage.element.ariaBusy = String(editor.isLocked || !editor.isSettled || isStarting);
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
  find("#unreadable p").replaceChildren(...withCode(fault));
  find("#status").replaceChildren(badge(fault ? "error" : entry.status));
  find("#score").textContent = scoreOf(entry) || "–";
  find("#gauge").className = entry.status === "ok" ? "good" : "";
  find("#gauge i").style.width = `${100 * (entry.score ?? 0)}%`;
  find("#reason").replaceChildren(...withCode(entry.reason));
  find("#versions").replaceChildren(...(photo?.versions.map((version) => versionRow(editor, photo, version)) ?? []));
}

/** @param {Editor} editor @param {Photo} photo @param {Version} version */
function versionRow(editor, photo, { id, kind, current, reviewer, time }) {
  const when = time && new Date(time).toLocaleString([], { dateStyle: "short", timeStyle: "short" });
  const onclick = () => editor.canEdit && editor.bringBack(id);
  const [picture, area] = [make("canvas", { width: 112, height: 84 }), make("span")];
  const title = make("span", { className: "line" }, KINDS[kind], make("small", {}, current ? "saved" : "bring back"));
  const origin = make("small", {}, area, [reviewer, when].map((part) => part && ` · ${part}`).join(""));
  origin.title = [reviewer, when].filter(Boolean).join(" · ");
  const loading = current ? Promise.resolve(photo.outline) : api.version(photo.entry.id, id);
  loading.then(
    (outline) => {
      area.textContent = outline.area ? areaOf(outline.area, photo.scale) : "no lesion";
      drawVersion(picture, photo, outline);
    },
    () => area.append("cannot be shown"),
  );
  return make("li", {}, make("button", { onclick }, picture, title, origin));
}

/** @param {HTMLCanvasElement} canvas @param {Photo} photo @param {Outline} outline */
function drawVersion(canvas, { preview, width, height }, { rings }) {
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const scale = Math.min(canvas.width / width, canvas.height / height);
  pen.setTransform(scale, 0, 0, scale, (canvas.width - scale * width) / 2, (canvas.height - scale * height) / 2);
  pen.drawImage(preview, 0, 0, width, height);
  Object.assign(pen, { strokeStyle: OUTLINE, lineWidth: 2 / scale }).stroke(new Path2D(pathOf(rings)));
}

/** @param {Editor} editor */
function showEdit({ entry, photo, draft, outline, scale, polygon, hasMask, isApproved, isUnsaved, isLocked }) {
  if (!entry || (isLocked && !draft)) return; // Between two photos.
  // The score and its reasons are about the first outline, and say nothing of a person's.
  const isOwn = outline !== photo?.outline || entry.decision === "corrected";
  find("#opinion").classList.toggle("past", Boolean(photo) && isOwn);
  find("#decision").replaceChildren(isUnsaved ? badge("unsaved") : decisionBadge(entry, ""));

  const lesions = [...(outline?.lesions ?? [])].sort((a, b) => a.number - b.number);
  const lines = lesions.slice(0, MOST_LISTED).map(({ number, area }) => [`Lesion ${number}`, areaOf(area, scale)]);
  if (lesions.length > MOST_LISTED) lines.push([`${lesions.length - MOST_LISTED} more`, ""]);
  if (!lines.length) lines.push(["Area", areaOf(outline?.area ?? 0, scale)]);
  find("#lesions").replaceChildren(...lines.flatMap(([name, area]) => [make("dt", {}, name), make("dd", {}, area)]));
  find("#scale").replaceChildren(scale ? `${scale.spacing[1].toPrecision(3)} mm per px` : "Not set");
  if (scale) find("#scale").append(make("small", {}, SOURCES[scale.source]));
  find("#hollow").hidden = !outline?.hollow;

  const unedited = isApproved ? "Keep" : hasMask ? "Accept" : "Save";
  find("#accept-label").textContent = polygon.isUnderWay ? "Finish shape" : isUnsaved ? "Save" : unedited;
}
