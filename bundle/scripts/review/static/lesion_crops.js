/** All of a photo's lesions side by side, to remove the wrong ones together. */

import { find, make } from "./dom.js";
import { boxOf, pathOf } from "./geometry.js";
import { areaOf, counted } from "./labels.js";
import { isBlind } from "./mode_titles.js";
import { answerTo, say } from "./notices.js";
import { OUTLINE } from "./pen.js";

/** @import {Editor} from "./editor.js" */
/** @import {Command} from "./key_bindings.js" */
/** @import {Lesion, Outline, Photo} from "./types.js" */

const SIDE = 160; // pixels of a crop's canvas
const LEAST_VIEW = 32; // pixels of the photo

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Lesion} lesion
 * @param {Photo} photo
 * @param {ImageBitmap} picture
 */
function drawCrop(canvas, { rings }, photo, picture) {
  const [left, top, width, height] = boxOf(rings, 0.6) ?? [];
  const scale = SIDE / Math.max(width, height, LEAST_VIEW);
  canvas.width = canvas.height = SIDE;
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.setTransform(scale, 0, 0, scale, SIDE / 2 - scale * (left + width / 2), SIDE / 2 - scale * (top + height / 2));
  pen.drawImage(picture, 0, 0, photo.width, photo.height);
  pen.translate(0.5, 0.5);
  Object.assign(pen, { strokeStyle: OUTLINE, lineWidth: 1 / scale }).stroke(new Path2D(pathOf(rings)));
}

/** @param {Editor} editor @returns {Command} */
export function setUpCrops(editor) {
  const dialog = find("#crops", HTMLDialogElement);
  const grid = find("#crops .crops");
  const order = find("#crops select", HTMLSelectElement);
  const removeButton = find("#crops .primary");
  if (isBlind()) find("#crops [value=confidence]").remove();

  /** @type {Map<Element, {lesion: Lesion, box: HTMLInputElement}>} */
  let tiles = new Map();
  /** @type {Outline | null} The marks outlast an Esc, for as long as the outline stays the same. */
  let shownOutline = null;
  /** @type {Element | null} */
  let lastClicked = null;

  const marked = () => [...tiles.values()].filter(({ box }) => box.checked).map(({ lesion }) => lesion.number);

  function showCount() {
    const count = marked().length;
    removeButton.textContent = count ? `Remove ${counted(count, "lesion")}` : "Keep all";
  }

  // Only the crops in view are drawn, so 1,000 lesions open as quickly as 50.
  const inView = new IntersectionObserver(
    async (changes) => {
      const { photo, stage } = editor;
      const picture = await stage.sharpestPicture();
      for (const { target, isIntersecting } of changes) {
        const tile = tiles.get(target);
        const canvas = target.querySelector("canvas");
        if (!isIntersecting || !tile || !canvas || !photo || !picture || photo !== editor.photo) continue;
        drawCrop(canvas, tile.lesion, photo, picture);
        inView.unobserve(target);
      }
    },
    { root: grid, rootMargin: "200px" },
  );

  /** @param {Lesion} lesion */
  function addTile(lesion) {
    const box = make("input", { type: "checkbox", ariaLabel: `Remove lesion ${lesion.number}` });
    const area = make("span", { className: "quiet" }, areaOf(lesion.area, editor.scale));
    const caption = make("span", { className: "line" }, make("b", {}, String(lesion.number)), area);
    const tile = make("label", {}, make("canvas", { width: 1, height: 1 }), box, caption);
    tile.onclick = (event) => {
      if (event.target !== box) {
        event.preventDefault(); // Firefox passes no click with Shift on from a label to its box.
        box.checked = !box.checked;
      }
      if (event.shiftKey && lastClicked) markBetween(lastClicked, tile, box.checked);
      lastClicked = tile;
      showCount();
    };
    tiles.set(tile, { lesion, box });
    inView.observe(tile);
  }

  /** @param {Element} first @param {Element} last @param {boolean} checked */
  function markBetween(first, last, checked) {
    const inOrder = [...grid.children];
    const [start, end] = [inOrder.indexOf(first), inOrder.indexOf(last)].sort((a, b) => a - b);
    for (const tile of inOrder.slice(start, end + 1)) {
      const box = tiles.get(tile)?.box;
      if (box) box.checked = checked;
    }
  }

  function arrange() {
    const key = /** @type {"number" | "area" | "confidence"} */ (order.value);
    // A lesion that a person drew has no confidence, and comes last.
    const sorted = [...tiles].sort(([, a], [, b]) => (a.lesion[key] ?? 2) - (b.lesion[key] ?? 2));
    grid.replaceChildren(...sorted.map(([tile]) => tile));
  }

  order.onchange = () => {
    arrange();
    grid.scrollTop = 0;
  };

  dialog.onkeydown = (event) => {
    if (event.key !== "Enter" || event.repeat || event.target instanceof HTMLButtonElement) return;
    event.preventDefault();
    event.stopPropagation(); // With the dialog closed, the page would take this Enter for "Accept".
    dialog.close("remove");
  };

  async function open() {
    await editor.settled;
    const { outline } = editor;
    if (!outline || !editor.canEdit || dialog.open) return;
    if (outline !== shownOutline) {
      inView.disconnect();
      [tiles, shownOutline, lastClicked] = [new Map(), outline, null];
      outline.lesions.forEach(addTile);
      arrange();
    }
    showCount();
    const answer = await answerTo(dialog);
    const numbers = marked();
    if (answer !== "remove" || !numbers.length || editor.outline !== outline) return;
    if (await editor.removeLesions(numbers)) say(`Removed ${counted(numbers.length, "lesion")}. Enter saves that.`);
  }

  const enabled = () => editor.canEdit && (editor.outline?.lesions.length ?? 0) > 1;
  return { name: "crops", label: "All lesions, to remove several", keys: ["y"], enabled, run: open };
}
