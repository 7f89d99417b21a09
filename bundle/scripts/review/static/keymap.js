/** Every command of the page, with its keys. */

import { find } from "./dom.js";
import { setUpCrops } from "./lesion_crops.js";
import { isBlind } from "./mode_titles.js";
import { warn } from "./notices.js";
import { setUpOthers } from "./other_outlines.js";
import { setUpTools } from "./toolbox.js";

/** @import {Command, Group} from "./key_bindings.js" */
/** @import {Editor} from "./editor.js" */
/** @import {Navigation} from "./navigation.js" */
/** @import {UndoHistory} from "./undo.js" */
/** @import {ContactSheet} from "./contact_sheet.js" */
/** @import {Session} from "./types.js" */

/** @param {Editor} editor @param {Navigation} navigation @param {UndoHistory} history @param {Session["mode"]} mode */
export function keymap(editor, navigation, history, mode) {
  const everywhere = ["photo", "sheet", "done"];
  /** @type {Group[]} */
  const groups = [
    { title: "Decide", views: ["photo"], commands: deciding(editor, navigation) },
    { title: "Move", views: ["photo", "done"], commands: moving(navigation) },
    { title: "Edit", views: everywhere, commands: editing(editor, navigation, history) },
    { title: "Lesions", views: ["photo"], commands: [...editor.selection.commands(), setUpCrops(editor)] },
    { title: "Compare", views: ["photo"], commands: setUpOthers(editor, mode) },
    { title: "Tools", views: ["photo"], commands: [...setUpTools(editor, mode), ...editor.ruler.commands()] },
    { title: "Zoom", views: ["photo"], commands: zooming(editor) },
    { title: "View", views: everywhere, commands: viewing(editor) },
  ];
  if (isBlind()) return groups;
  groups[groups.length - 1].commands.push(...switching(navigation));
  return [...groups, { title: "Contact sheet", views: ["sheet"], commands: onSheet(navigation.sheet) }];
}

/** @param {Editor} editor @param {Navigation} navigation @returns {Command[]} */
function deciding(editor, navigation) {
  const enabled = () => editor.photo !== null;
  const ready = () => !editor.isLocked && editor.glance.isOver;
  /** @param {"go on" | "stay"} then */
  function accept(then) {
    if (editor.ruler.isUnderWay) warn("Click the other end of the ruler's line, or press Esc to drop it.");
    else navigation.decide("accept", then);
  }
  return [
    {
      name: "accept",
      label: "Accept, and go on",
      keys: ["Enter", "a"],
      enabled,
      ready,
      run() {
        if (!editor.polygon.isUnderWay) return accept("go on");
        editor.polygon.finish();
        editor.glance.restart(); // The same button now saves.
      },
    },
    { label: "Accept, and stay", keys: ["s", "Ctrl+s"], enabled, run: () => accept("stay") },
    { name: "no-lesion", label: "No lesion", keys: ["n"], enabled, ready, run: () => navigation.decide("no lesion") },
    { name: "unusable", label: "Unusable", keys: ["u"], ready, run: () => navigation.decide("unusable") },
    {
      name: "reopen",
      label: "Mark as not checked",
      keys: [],
      enabled: () => Boolean(editor.entry?.decision) && !editor.isUnsaved,
      ready,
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
  ];
}

/**
 * @param {Editor} editor
 * @param {Navigation} navigation
 * @param {UndoHistory} history
 * @returns {Command[]}
 */
function editing(editor, navigation, history) {
  const canEdit = () => editor.canEdit && navigation.view === "photo";
  const start = () => editor.photo?.versions.find(({ kind }) => kind === "predicted" || kind === "given");
  const startAgain = {
    name: "start",
    label: "Back to the first outline",
    keys: ["r"],
    enabled: () => canEdit() && Boolean(start()) && (editor.isUnsaved || Boolean(editor.entry?.decision)),
    run: () => editor.bringBack(start()?.id ?? ""),
  };
  return [
    {
      name: "undo",
      label: "Undo an edit or a decision",
      keys: ["Ctrl+z"],
      enabled: () => history.canUndo,
      run: () => history.undo(),
    },
    {
      name: "redo",
      label: "Redo",
      keys: ["Ctrl+Shift+z", "Ctrl+y"],
      enabled: () => history.canRedo,
      run: () => history.redo(),
    },
    ...(isBlind() ? [] : [startAgain]),
  ];
}

/** @param {Editor} editor @returns {Command[]} */
function zooming(editor) {
  const zoom = (/** @type {number} */ factor) => editor.stage.move((viewport) => viewport.zoom(factor));
  return [
    { name: "close-up", label: "Zoom to the lesion", keys: ["z"], run: () => editor.selection.zoomTo() },
    {
      name: "fit",
      label: "Whole photo",
      keys: ["f"],
      run: () => editor.stage.move((viewport) => viewport.frame(null)),
    },
    { name: "zoom-in", label: "Zoom in", keys: ["+", "="], repeats: true, run: () => zoom(1.4) },
    { name: "zoom-out", label: "Zoom out", keys: ["-"], repeats: true, run: () => zoom(1 / 1.4) },
  ];
}

/** @param {Editor} editor @returns {Command[]} */
function viewing({ stage }) {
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
    {
      label: "Search",
      keys: ["/"],
      run() {
        find("#queue").hidden = false; // Or the letters of the name would be taken for commands.
        find("#search").focus();
      },
    },
    { name: "help", label: "Keys", keys: ["?"], run: () => find("#help", HTMLDialogElement).showModal() },
  ];
}

/** @param {Navigation} navigation @returns {Command[]} */
function switching(navigation) {
  const onSheet = () => navigation.view === "sheet";
  return [
    {
      name: "photo-view",
      label: "One by one",
      keys: [],
      pressed: () => !onSheet(),
      run: () => navigation.leaveSheet(),
    },
    {
      name: "sheet-view",
      label: "Contact sheet, and back",
      keys: ["g"],
      pressed: onSheet,
      run: () => (onSheet() ? navigation.leaveSheet() : navigation.showSheet()),
    },
  ];
}

/** @param {ContactSheet} sheet @returns {Command[]} */
function onSheet(sheet) {
  return [
    {
      name: "accept-page",
      label: "Accept the ticked",
      keys: ["Enter"],
      enabled: () => sheet.canAccept,
      ready: () => sheet.glance.isOver,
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
      name: "previous-page",
      label: "Back",
      keys: ["ArrowLeft"],
      enabled: () => sheet.canGoBack,
      run: () => sheet.back(),
    },
    { name: "next-page", label: "Skip", keys: ["ArrowRight"], enabled: () => sheet.canSkip, run: () => sheet.next() },
  ];
}
