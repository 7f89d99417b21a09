/** Undo and redo, of edits, unfinished shapes, ticks and decisions, on any photo. */

import { failureOf } from "./labels.js";
import { note, say, warn } from "./notices.js";
import { isSaved } from "./queue.js";

/** @import {Editor} from "./editor.js" */
/** @import {Navigation, Place} from "./navigation.js" */
/** @import {Queue, Saved} from "./queue.js" */
/**
 * @typedef {object} Undone One thing that Undo took.
 * @property {string} photo The id of the photo that it was drawn on; "" for something that was saved.
 * @property {() => unknown} redo
 * @property {boolean} [isParked] The reviewer has since worked on another photo, so it waits until its own is open.
 */

/** Sends "change" after each undo or redo. */
export class UndoHistory extends EventTarget {
  #navigation;
  #editor;
  #queue;
  /** @type {Undone[]} The last is what Redo brings back first. */
  #undone = [];
  #presses = Promise.resolve();
  #waitingPresses = 0;

  /** @param {Navigation} navigation @param {Editor} editor @param {Queue} queue */
  constructor(navigation, editor, queue) {
    super();
    this.#navigation = navigation;
    this.#editor = editor;
    this.#queue = queue;
    editor.addEventListener("edit", () => this.#dropOutdated([navigation.current]));
    queue.addEventListener("save", () => {
      const { receipts } = queue.history[queue.history.length - 1];
      this.#dropOutdated(receipts.map(({ entry }) => entry.id));
    });
  }

  get canUndo() {
    return this.#isBusy || this.#hasShape || this.#editor.isUnsaved || this.#queue.history.length > 0;
  }

  get canRedo() {
    return this.#waitingPresses > 0 || this.#nextToRedo !== undefined;
  }

  get #isBusy() {
    return this.#waitingPresses > 0 || this.#editor.isLocked || this.#navigation.sheet.isBusy;
  }

  get #hasShape() {
    const { polygon, ruler } = this.#editor;
    return this.#navigation.view === "photo" && (ruler.isUnderWay || polygon.isUnderWay || polygon.canRestore);
  }

  get #nextToRedo() {
    const { view, current } = this.#navigation;
    return this.#undone.findLast(({ photo, isParked }) => !isParked || (view === "photo" && photo === current));
  }

  /** New work replaces what was undone on its own photos. Drawings on other photos are kept. @param {string[]} ids */
  #dropOutdated(ids) {
    this.#undone = this.#undone.filter(({ photo }) => photo && !ids.includes(photo));
    for (const undone of this.#undone) undone.isParked = true;
  }

  /** Quick presses wait for each other, and for whatever is being saved. @param {() => Promise<void>} press */
  #inTurn(press) {
    this.#waitingPresses += 1;
    this.#presses = this.#presses.then(async () => {
      await Promise.all([this.#navigation.settled, this.#navigation.sheet.saving, this.#editor.settled]);
      await press();
      this.#waitingPresses -= 1;
      this.dispatchEvent(new Event("change"));
    });
  }

  undo() {
    this.#inTurn(async () => {
      const editor = this.#editor;
      const photo = this.#navigation.current;
      const saved = this.#queue.history.at(-1);
      const isSavedLast = !editor.isUnsaved || (saved?.during && saved.during === editor.draft?.step);
      if (this.#hasShape) {
        const redo = editor.ruler.isUnderWay ? editor.ruler.undo() : editor.polygon.undo();
        this.#undone.push({ photo, redo });
      } else if (!isSavedLast) {
        this.#undone.push({ photo, redo: editor.undo() });
      } else if (saved) {
        await this.#navigation.alone(() => this.#takeBack(saved));
      }
    });
  }

  redo() {
    this.#inTurn(async () => {
      const undone = this.#nextToRedo;
      if (!undone) return;
      if (undone.photo) {
        await this.#navigation.open(undone.photo);
        const isOpen = this.#navigation.view === "photo" && this.#navigation.current === undone.photo;
        if (!isOpen || !this.#editor.canEdit) return;
      }
      this.#undone.splice(this.#undone.indexOf(undone), 1);
      await undone.redo();
    });
  }

  /** Also goes to where it was saved, with the edit that was on screen. @param {Saved} saved */
  async #takeBack(saved) {
    const cameFrom = this.#navigation.place;
    const receipts = await this.#queue.takeBack();
    const isComplete = receipts.every(isSaved);
    if (isComplete || receipts.some(isSaved)) {
      this.#undone.push(this.#toSaveAgain(saved, cameFrom));
      if (saved.place) await this.#navigation.goTo(saved.place);
    }
    if (!isComplete) return warn(failureOf(receipts, "not taken back"));
    say(`Took back ${saved.what}`);
    note(`Took back ${saved.what}.${saved.place?.steps?.length ? " Your edit is here again, not saved." : ""}`);
  }

  /** @param {Saved} saved @param {Place} goOnTo @returns {Undone} */
  #toSaveAgain(saved, goOnTo) {
    const saveAgain = async () => {
      const receipts = await this.#queue.saveAgain(saved);
      if (!receipts.every(isSaved)) return warn(failureOf(receipts, "not saved again"));
      if (saved.place?.photo === this.#editor.entry?.id && saved.place?.photo) this.#editor.close();
      if (saved.place && !this.#editor.isUnsaved) await this.#navigation.goTo(goOnTo);
      say(`Brought back ${saved.what}`);
    };
    const undone = {
      photo: "",
      redo: () =>
        this.#navigation.alone(() =>
          saveAgain().catch((error) => {
            this.#undone.push(undone); // She can try again when the server is back.
            throw error;
          }),
        ),
    };
    return undone;
  }
}
