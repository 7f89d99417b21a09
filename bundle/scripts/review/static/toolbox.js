/** The tools' buttons and settings, and which one is in hand. */

import { find, make, makeSvg } from "./dom.js";
import { Gestures } from "./gestures.js";
import { clicker, painter } from "./pointer_tools.js";

/** @import {Command} from "./key_bindings.js" */
/** @import {Editor} from "./editor.js" */
/** @import {Tool} from "./gestures.js" */
/** @import {Session} from "./types.js" */

/** @type {Record<string, [label: string, key: string, hint: string]>} */
const TOOLS = {
  border: ["Border", "c", "Click where the border should be, and the outline moves there."],
  inside: ["Inside", "i", "Click a part of the lesion that is not outlined yet."],
  outside: ["Outside", "o", "Click skin that the outline should leave out."],
  brush: ["Brush", "b", "Paint what belongs to the lesion."],
  eraser: ["Eraser", "e", "Rub out what does not belong."],
  polygon: ["Polygon", "p", "Click corners, or drag to draw. Enter finishes the shape; Esc drops it."],
  add: ["Add lesion", "l", "Click the middle of another lesion to outline it too."],
  remove: ["Remove", "d", "Click a lesion to take its outline away."],
  ruler: [
    "Ruler",
    "m",
    "Click two marks on a ruler in the photo, or drag from one to the other. Then type the length.",
  ],
};

const BY_HAND = ["polygon", "brush", "eraser", "ruler"];

/** @param {Editor} editor @param {Session["mode"]} mode @returns {Command[]} */
export function setUpTools(editor, mode) {
  /** @type {Record<string, Tool>} */
  const tools = {
    border: clicker(editor, "border", "border"),
    inside: clicker(editor, "inside", "inside"),
    outside: clicker(editor, "outside", "outside"),
    brush: painter(editor, "brush"),
    eraser: painter(editor, "eraser"),
    polygon: editor.polygon,
    add: clicker(editor, "add", "inside"),
    remove: clicker(editor, "remove", "outside"),
    ruler: editor.ruler,
  };
  let inHand = { blind: "inside", "by hand": "polygon" }[String(mode)] ?? "border";
  new Gestures(editor.stage, () => (editor.canEdit ? tools[inHand] : {}));

  /** @param {string} name */
  function takeUp(name) {
    tools[inHand].hover?.(null);
    if (name !== inHand) tools[inHand].hold?.(false);
    tools[name].hold?.(true);
    inHand = name;
    find("#hint").textContent = TOOLS[name][2];
    find("#brush-options").hidden = !["brush", "eraser"].includes(name);
    find("#polygon-options").hidden = name !== "polygon";
  }
  takeUp(inHand);
  editor.takeUp = takeUp;

  /** @param {number} factor */
  function resizeBrush(factor) {
    const size = find("#brush-size", HTMLInputElement);
    size.valueAsNumber = (factor > 1 ? Math.ceil : Math.floor)(size.valueAsNumber * factor);
    editor.stage.repaint();
  }

  const slider = find("#looseness", HTMLInputElement);
  slider.oninput = () => editor.loosen(slider.valueAsNumber);
  editor.addEventListener("change", () => {
    slider.disabled = !editor.selection.lesion;
    if (editor.isSettled) slider.valueAsNumber = editor.looseness;
  });
  /** @param {number} steps */
  function slide(steps) {
    slider.stepUp(steps);
    editor.loosen(slider.valueAsNumber);
  }

  const isByHand = mode === "by hand";
  find(".slider").hidden = isByHand;
  /** @type {Command[]} */
  const commands = (isByHand ? BY_HAND : Object.keys(TOOLS)).map((name) => {
    const [label, key] = TOOLS[name];
    const button = make("button", {}, makeSvg("svg", {}, makeSvg("use", { href: `#i-${name}` })), label);
    button.dataset.command = name;
    find("#tools").append(button);
    return { name, label, keys: [key], run: () => takeUp(name), pressed: () => inHand === name };
  });
  const enabled = () => editor.canEdit && !slider.disabled;
  const sliding = [
    { label: "Tighter", keys: [","], repeats: true, enabled, run: () => slide(-1) },
    { label: "Looser", keys: ["."], repeats: true, enabled, run: () => slide(1) },
  ];
  return [
    ...commands,
    { label: "Smaller brush", keys: ["["], repeats: true, run: () => resizeBrush(0.8) },
    { label: "Larger brush", keys: ["]"], repeats: true, run: () => resizeBrush(1.25) },
    {
      name: "fill",
      label: "Fill the holes",
      keys: ["w"],
      enabled: () => editor.canEdit && Boolean(editor.selection.lesion),
      run: () => editor.apply({ tool: "fill" }),
    },
    ...(isByHand ? [] : sliding),
  ];
}
