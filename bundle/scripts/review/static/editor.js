/** The open photo: editing its outline, and saving a decision on it. */

import * as api from "./api.js";
import { Draft } from "./draft.js";
import { ask, dismiss, messageOf, report, say, warn } from "./notices.js";
import { forgetPhoto, loadPhoto } from "./photos.js";
import { Stage } from "./stage.js";
import { Polygon } from "./tools.js";

/** @import {Step} from "./draft.js" */
/** @import {Queue} from "./queue.js" */
/** @import {Action, Entry, Photo, Verdict} from "./types.js" */

const PREPARE_AFTER_MS = 120; // Sooner than anyone clicks, but not for photos that only flash past.

/** Sends "change" when anything that the page shows of it does. */
export class Editor extends EventTarget {
  stage = new Stage();
  polygon = new Polygon(this);
  /** @type {Entry | null} */
  entry = null;
  /** @type {Photo | null} Null for one that cannot be read. */
  photo = null;
  /** @type {Draft | null} */
  draft = null;
  /** Why the photo cannot be shown. */
  fault = "";
  /** While a photo is being saved or opened. */
  isLocked = false;
  #queue;
  /** Edits run in turn, each on the result of the last. */
  #edits = Promise.resolve(true);
  #pending = 0;
  #looseness = 0;
  #preparing = 0;

  /** @param {Queue} queue */
  constructor(queue) {
    super();
    this.#queue = queue;
    addEventListener("beforeunload", (event) => {
      if (this.isUnsaved) event.preventDefault();
    });
  }

  get outline() {
    return this.draft?.step.outline ?? null;
  }

  get canEdit() {
    return this.draft !== null && !this.isLocked;
  }

  get isSettled() {
    return this.#pending === 0;
  }

  get isUnsaved() {
    return Boolean(this.draft?.isEdited) || !this.isSettled || this.polygon.isUnderWay;
  }

  announce() {
    if (this.draft || !this.photo) this.stage.showOutline(this.outline); // A saved one stays until the next comes.
    this.dispatchEvent(new Event("change"));
  }

  /** Drops whatever is unsaved, so ask `mayLeave` first. @param {Entry} entry */
  async open(entry) {
    try {
      this.photo = await loadPhoto(entry);
      this.fault = "";
    } catch (error) {
      if (error instanceof api.Unreachable) throw error;
      this.photo = null;
      this.fault = messageOf(error);
    }
    this.entry = { ...(this.photo?.entry ?? entry) };
    this.draft = this.photo && new Draft(this.photo);
    if (this.draft?.recovered) warn("This edit was never saved, so it is back. Save it, or undo it.");
    else if (this.photo?.problem) warn(this.photo.problem);
    else dismiss();
    if (this.entry.revision !== entry.revision) this.#queue.update([{ ...this.entry }]);
    clearTimeout(this.#preparing);
    // If that fails, so will the click, which says why.
    this.#preparing = setTimeout(() => api.prepare(entry.id).catch(() => {}), PREPARE_AFTER_MS);
    this.stage.setOutlineShown(true);
    this.stage.showPhoto(this.photo);
    this.polygon.clear();
  }

  /**
   * @param {(draft: Draft, photo: Photo) => Promise<Partial<Step> | undefined> | undefined} edit
   * @returns {Promise<boolean>} Whether it was made.
   */
  #inTurn(edit) {
    const { draft, photo } = this;
    if (!draft || !photo) return Promise.resolve(false);
    this.#pending += 1;
    this.#edits = this.#edits.then(async () => {
      try {
        const change = await edit(draft, photo);
        if (change) draft.push(change);
        dismiss();
        this.stage.setOutlineShown(true);
        return true;
      } catch (error) {
        report("That edit was not made", error);
        return false;
      } finally {
        this.#pending -= 1;
        this.announce();
      }
    });
    this.announce();
    return this.#edits;
  }

  /** @param {Action} action */
  apply(action) {
    return this.#inTurn(async ({ step }, { entry }) => ({ outline: await api.edit(entry.id, step.outline, action) }));
  }

  /** @param {number} by Percent of the lesion's radius, from where the slider began. */
  loosen(by) {
    this.#looseness = by;
    this.#inTurn(async ({ step }, { entry }) => {
      if (by !== this.#looseness) return; // The slider has moved on.
      const from = step.loosened?.from ?? step.outline;
      const outline = by ? await api.edit(entry.id, from, { tool: "loosen", amount: by / 100 }) : from;
      return { outline, loosened: { from, by } };
    });
  }

  /** @param {number} mmPerPixel */
  setScale(mmPerPixel) {
    this.#inTurn(async () => ({ mmPerPixel }));
  }

  /** @param {number} version */
  bringBack(version) {
    this.#inTurn(async (_, { entry }) => ({ outline: await api.version(entry.id, version) }));
  }

  empty() {
    this.polygon.clear();
    return this.#inTurn(async () => ({ outline: { rings: [], clicks: [], held: [], area: 0 } }));
  }

  /** @param {-1 | 1} direction Undo or redo. */
  step(direction) {
    if (this.polygon.isUnderWay && direction < 0) this.polygon.cancel();
    else this.#inTurn((draft) => void draft.move(direction));
  }

  /** Asks what to do with an unsaved edit, and does it. */
  async mayLeave() {
    await this.#edits;
    if (!this.isUnsaved) return true;
    const answers = { save: "Save and go on", discard: "Discard the edit", "": "Stay" };
    const answer = await ask("Save this edit?", `You changed ${this.entry?.name}, and have not saved it.`, answers);
    if (answer === "save") return this.save("accept");
    if (answer === "discard") this.#close();
    return answer === "discard";
  }

  /** Nothing more can be edited until a photo is opened. */
  #close() {
    this.draft?.dropCopy();
    this.draft = null;
    this.polygon.clear();
  }

  /** @param {Verdict["verdict"]} verdict @returns {Promise<boolean>} True only once it is on disk. */
  async save(verdict) {
    // If an edit on its way fails, what would be saved is not what the user meant.
    if (!this.isSettled && !(await this.#edits)) return false;
    if (verdict === "accept" && this.polygon.isUnderWay && !(await this.polygon.finish())) return false;
    const { entry, draft, photo } = this;
    if (!entry) return false;
    const edited = draft?.isEdited ? draft : null;
    const revision = (edited ?? entry).revision;
    const isOnDisk = this.outline === photo?.outline && revision === photo.entry.revision;
    const rings = isOnDisk ? undefined : this.outline?.rings;
    return this.#send({ id: entry.id, revision, verdict, rings, mmPerPixel: edited?.step.mmPerPixel });
  }

  /** @param {Verdict} verdict @returns {Promise<boolean>} */
  async #send(verdict) {
    try {
      const [{ entry, conflict, error }] = await this.#queue.decide([verdict]);
      if (error && !conflict) {
        // A part of it may be on disk, and trying again must not be taken for a conflict with that.
        for (const seen of [this.draft, this.entry]) if (seen) seen.revision = entry.revision;
      }
      if (error) throw new Error(error);
      if (conflict) return await this.#settleConflict(verdict, entry);
      this.entry = { ...entry };
      this.#close();
      say(`Saved ${entry.name}: ${entry.decision || "not checked"}`);
      return true;
    } catch (error) {
      report(`${this.entry?.name} was not saved`, error);
      return false;
    }
  }

  /** @param {Verdict} mine @param {Entry} theirs */
  async #settleConflict(mine, theirs) {
    const kept = mine.rings ? " Both outlines are kept under Versions, whichever you choose." : "";
    const answer = await ask(
      "This photo was changed elsewhere",
      `Another tab or program saved ${theirs.name} after you opened it, so your decision is not saved yet.${kept}`,
      { theirs: "Show the other one", mine: "Save mine instead" },
    );
    if (answer === "mine") return this.#send({ ...mine, revision: theirs.revision, rings: this.outline?.rings });
    this.#close();
    forgetPhoto(theirs.id);
    await this.open(theirs);
    return false;
  }
}
