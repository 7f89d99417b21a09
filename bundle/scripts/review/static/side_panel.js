/** What stands beside the photo: its status, lesions, scale and versions. */

import * as api from "./api.js";
import { find, make } from "./dom.js";
import { pathOf } from "./geometry.js";
import { areaOf, badge, counted, decisionBadge, nameTag, scoreOf, withCode } from "./labels.js";
import { isBlind } from "./mode_titles.js";
import { hollowLesions, pixelsOf, ringsOf } from "./outline.js";
import { OUTLINE } from "./pen.js";

/** @import {Editor} from "./editor.js" */
/** @import {Entry, Lesion, Outline, Photo, Version} from "./types.js" */

const KINDS = {
  predicted: "Prediction",
  given: "Starting mask",
  corrected: "Correction",
  taken: "Taken outline",
  aside: "Edit set aside",
  conflict: "In conflict",
};
const SOURCES = { drawn: "drawn by hand", given: "given", ruler: "from the ruler", file: "from the file" };

/** @param {Editor} editor */
export function setUpPanel(editor) {
  /** @type {unknown} */
  let shown;
  const showLesions = lesionList(editor);
  editor.addEventListener("change", () => {
    const isStarting = !editor.entry && document.body.dataset.view === "photo";
    editor.stage.element.ariaBusy = String(editor.isLocked || !editor.isSettled || isStarting);
    if ((editor.photo ?? editor.entry) !== shown) showPhoto(editor);
    shown = editor.photo ?? editor.entry;
    if (!editor.entry || (editor.isLocked && !editor.draft)) return; // Between two photos.
    showEdit(editor, editor.entry);
    showLesions();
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
  const when = time && new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const onclick = () => editor.canEdit && editor.bringBack(id);
  const [picture, area] = [make("canvas", { width: 112, height: 84 }), make("span")];
  const label = kind === "corrected" && isBlind() ? "Your outline" : KINDS[kind];
  const title = make("span", { className: "line" }, label, make("small", {}, current ? "saved" : "bring back"));
  const origin = make("small", {}, area, reviewer && ` · ${reviewer}`, make("div", {}, when || ""));
  const loading = current ? Promise.resolve(photo.outline) : versionOf(photo, id);
  loading.then(
    (outline) => {
      area.textContent = pixelsOf(outline) ? areaOf(pixelsOf(outline), photo.scale) : "no lesion";
      drawVersion(picture, photo, outline);
    },
    () => area.append("cannot be shown"),
  );
  return make("li", {}, make("button", { onclick }, picture, title, origin));
}

/** @type {WeakMap<ImageBitmap, Map<string, Outline>>} A version never changes, so a save loads only the new one. */
const loadedVersions = new WeakMap();

/** @param {Photo} photo @param {string} id */
async function versionOf({ entry, preview }, id) {
  const loaded = loadedVersions.get(preview) ?? new Map();
  loadedVersions.set(preview, loaded);
  if (!loaded.has(id)) loaded.set(id, await api.version(entry.id, id));
  return /** @type {Outline} */ (loaded.get(id));
}

/** @param {HTMLCanvasElement} canvas @param {Photo} photo @param {Outline} outline */
function drawVersion(canvas, { preview, width, height }, outline) {
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const scale = Math.min(canvas.width / width, canvas.height / height);
  pen.setTransform(scale, 0, 0, scale, (canvas.width - scale * width) / 2, (canvas.height - scale * height) / 2);
  pen.drawImage(preview, 0, 0, width, height);
  Object.assign(pen, { strokeStyle: OUTLINE, lineWidth: 2 / scale }).stroke(new Path2D(pathOf(ringsOf(outline))));
}

/** @param {Editor} editor @returns {() => void} Brings the list up to date. */
function lesionList(editor) {
  const list = find("#lesions");
  /** @type {{outline: Outline | null, spacing: string} | null} */
  let listed = null;

  /** @param {Lesion} lesion */
  function row({ number, area }) {
    const name = make("dt", {}, make("button", { className: "link" }, `Lesion ${number}`));
    const onclick = () => editor.selection.goTo(number);
    return make("div", { id: `lesion-${number}`, onclick }, name, make("dd", {}, areaOf(area, editor.scale)));
  }

  return () => {
    const { outline, scale, selection } = editor;
    const lesions = outline?.lesions ?? [];
    const spacing = String(scale?.spacing);
    if (listed?.outline !== outline || listed.spacing !== spacing) list.replaceChildren(...lesions.map(row));
    listed = { outline, spacing };
    find("#lesion-count").textContent = lesions.length ? counted(lesions.length, "lesion") : "No outline";
    find("#lesion-bar").hidden = lesions.length === 1;
    const earlier = list.querySelector("[aria-current]");
    const selected = lesions.length > 1 ? list.querySelector(`#lesion-${selection.lesion?.number}`) : null;
    if (selected === earlier) return;
    earlier?.removeAttribute("aria-current");
    if (!(selected instanceof HTMLElement)) return;
    selected.ariaCurrent = "true";
    list.scrollTop = selected.offsetTop - (list.clientHeight - selected.clientHeight) / 2;
  };
}

/** @param {Editor} editor @param {Entry} entry */
function showEdit({ photo, outline, scale, polygon, hasMask, isApproved, isUnsaved }, entry) {
  // The score and its reasons are about the first outline, and say nothing of a person's.
  const isTaken = photo?.versions.some(({ current, kind }) => current && kind === "taken");
  const isOwn = outline !== photo?.outline || entry.decision === "corrected" || Boolean(isTaken);
  find("#opinion").classList.toggle("past", Boolean(photo) && isOwn);
  find("#decision").replaceChildren(isUnsaved ? badge("unsaved") : decisionBadge(entry, ""));

  find("#scale").replaceChildren(scale ? `${scale.spacing[1].toPrecision(3)} mm per px` : "Not set");
  if (scale) find("#scale").append(make("small", {}, SOURCES[scale.source]));
  find("#hollow").hidden = !hollowLesions(outline).length;

  const unedited = isApproved ? "Keep" : hasMask ? "Accept" : "Save";
  find("#accept-label").textContent = polygon.isUnderWay ? "Finish shape" : isUnsaved ? "Save" : unedited;
}
