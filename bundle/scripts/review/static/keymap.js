/** Every command of the page, with its keys. */

import { find } from "./dom.js";
import { boxOf } from "./geometry.js";
import { setUpTools } from "./toolbox.js";

/** @import {Command, Group} from "./commands.js" */
/** @import {Editor} from "./editor.js" */
/** @import {Navigation} from "./navigation.js" */
/** @import {Sheet} from "./sheet.js" */

/** @param {Editor} editor @param {Navigation} navigation @param {Sheet} sheet @returns {Group[]} */
export function keymap(editor, navigation, sheet) {
  return [
    { title: "Decide", views: ["photo"], commands: deciding(editor, navigation) },
    { title: "Move", views: ["photo", "done"], commands: moving(navigation) },
    { title: "Edit", views: ["photo"], commands: editing(editor) },
    { title: "Tools", views: ["photo"], commands: setUpTools(editor) },
    { title: "Zoom", views: ["photo"], commands: zooming(editor) },
    { title: "View", views: ["photo", "sheet", "done"], commands: viewing(editor, navigation) },
    { title: "Contact sheet", views: ["sheet"], commands: onSheet(sheet) },
  ];
}

/** @param {Editor} editor @param {Navigation} navigation @returns {Command[]} */
function deciding(editor, navigation) {
  const enabled = () => editor.photo !== null;
  return [
    {
      name: "accept",
      label: "Accept, and go on",
      keys: ["Enter", "a"],
      enabled,
      run: () => (editor.polygon.isUnderWay ? editor.polygon.finish() : navigation.decide("accept")),
    },
    { label: "Accept, and stay", keys: ["s", "Ctrl+s"], enabled, run: () => navigation.decide("accept", "stay") },
    { name: "no-lesion", label: "No lesion", keys: ["n"], enabled, run: () => navigation.decide("no lesion") },
    { name: "unusable", label: "Unusable", keys: ["u"], run: () => navigation.decide("unusable") },
    {
      name: "reopen",
      label: "Mark as not checked",
      keys: [],
      enabled: () => enabled() && ["accepted", "unusable"].includes(editor.entry?.decision ?? "") && !editor.isUnsaved,
      run: () => navigation.decide("reopen", "stay"),
    },
  ];
}

/** @param {Navigation} navigation @returns {Command[]} */
function moving(navigation) {
  return [
    {
      name: "back",
      label: "Back",
      keys: ["ArrowLeft"],
      enabled: () => navigation.canGoBack,
      run: () => navigation.back(),
    },
    { name: "skip", label: "Skip", keys: ["ArrowRight"], run: () => navigation.skip() },
    { label: "Up the list", keys: ["ArrowUp"], repeats: true, run: () => navigation.neighbour(-1) },
    { label: "Down the list", keys: ["ArrowDown"], repeats: true, run: () => navigation.neighbour(1) },
    { label: "Search", keys: ["/"], run: () => find("#search").focus() },
  ];
}

/** @param {Editor} editor @returns {Command[]} */
function editing(editor) {
  const prediction = () => editor.photo?.versions.find(({ kind }) => kind === "predicted");
  return [
    {
      name: "undo",
      label: "Undo",
      keys: ["Ctrl+z"],
      enabled: () => editor.canEdit && editor.isUnsaved,
      run: () => editor.step(-1),
    },
    {
      name: "redo",
      label: "Redo",
      keys: ["Ctrl+Shift+z", "Ctrl+y"],
      enabled: () => editor.canEdit && (Boolean(editor.draft?.canRedo) || !editor.isSettled),
      run: () => editor.step(1),
    },
    {
      name: "prediction",
      label: "Back to the prediction",
      keys: ["r"],
      enabled: () => editor.canEdit && Boolean(prediction()) && (editor.isUnsaved || Boolean(editor.entry?.decision)),
      run: () => editor.bringBack(prediction()?.number ?? 0),
    },
    { label: "Drop the polygon", keys: ["Escape"], run: () => editor.polygon.clear() },
  ];
}

/** @param {Editor} editor @returns {Command[]} */
function zooming(editor) {
  const zoom = (/** @type {number} */ factor) => editor.stage.move((viewport) => viewport.zoom(factor));
  const frame = (/** @type {number[][]} */ rings) => editor.stage.move((viewport) => viewport.frame(boxOf(rings, 0.3)));
  return [
    { name: "close-up", label: "Zoom to the lesion", keys: ["z"], run: () => frame(editor.outline?.rings ?? []) },
    { name: "fit", label: "Whole photo", keys: ["f"], run: () => frame([]) },
    { name: "zoom-in", label: "Zoom in", keys: ["+", "="], repeats: true, run: () => zoom(1.4) },
    { name: "zoom-out", label: "Zoom out", keys: ["-"], repeats: true, run: () => zoom(1 / 1.4) },
  ];
}

/** @param {Editor} editor @param {Navigation} navigation @returns {Command[]} */
function viewing({ stage }, navigation) {
  const onSheet = () => navigation.view === "sheet";
  return [
    {
      name: "outline",
      label: "Hide or show the outline",
      keys: ["h"],
      pressed: () => stage.showsOutline,
      run: () => stage.setOutlineShown(!stage.showsOutline),
    },
    {
      name: "contrast",
      label: "More contrast",
      keys: ["v"],
      pressed: () => stage.isStretched,
      run: () => stage.setStretched(!stage.isStretched),
    },
    {
      name: "queue",
      label: "Hide or show the queue",
      keys: ["q"],
      pressed: () => !find("#queue").hidden,
      run: () => find("#queue").toggleAttribute("hidden"),
    },
    { name: "photo-view", label: "One by one", keys: [], pressed: () => !onSheet(), run: () => navigation.open() },
    {
      name: "sheet-view",
      label: "Contact sheet, and back",
      keys: ["g"],
      pressed: onSheet,
      run: () => (onSheet() ? navigation.open() : navigation.showSheet()),
    },
    { name: "help", label: "Keys", keys: ["?"], run: () => find("#help", HTMLDialogElement).showModal() },
  ];
}

/** @param {Sheet} sheet @returns {Command[]} */
function onSheet(sheet) {
  return [
    {
      name: "accept-page",
      label: "Accept the ticked",
      keys: ["Enter"],
      enabled: () => sheet.canAccept,
      run: () => sheet.accept(),
    },
    {
      name: "tick-all",
      label: "Tick all or none",
      keys: ["t"],
      enabled: () => sheet.canSkip,
      run: () => sheet.tickAll(),
    },
    {
      name: "undo-page",
      label: "Undo the last page",
      keys: ["Ctrl+z"],
      enabled: () => sheet.canUndo,
      run: () => sheet.undo(),
    },
    {
      name: "previous-page",
      label: "Back",
      keys: ["ArrowLeft"],
      enabled: () => sheet.canGoBack,
      run: () => sheet.back(),
    },
    { name: "next-page", label: "Skip", keys: ["ArrowRight"], enabled: () => sheet.canSkip, run: () => sheet.next() },
  ];
}
