/** The open photo: editing its outline, and saving a decision on it. */

import * as api from "./api.js";
import { Draft, leftCopies } from "./draft.js";
import { Glance } from "./glance.js";
import { stateOf } from "./labels.js";
import { LesionSelection } from "./lesion_selection.js";
import { ask, dismiss, messageOf, report, say, warn } from "./notices.js";
import { hollowLesions, NO_LESION, pixelsOf, withoutLesions } from "./outline.js";
import { loadFreshPhoto } from "./photo_cache.js";
import { Polygon } from "./pointer_tools.js";
import { RulerTool } from "./ruler_tool.js";
import { Stage } from "./stage.js";

/** @import {Step} from "./draft.js" */
/** @import {Queue} from "./queue.js" */
/** @import {Action, Entry, Outline, Photo, Scale, Verdict} from "./types.js" */
/** @typedef {"accept" | "no lesion" | "unusable" | "reopen"} Choice */

const PREPARE_AFTER_MS = 120; // Sooner than anyone clicks, but not for photos that only flash past.

/** Sends "change" when anything that the page shows of it does, and "edit" when the reviewer does new work. */
export class Editor extends EventTarget {
  stage = new Stage();
  polygon = new Polygon(this);
  selection = new LesionSelection(this);
  glance = new Glance(() => this.announce());
  /** Puts a tool in the reviewer's hand. The toolbox sets it. @type {(name: string) => void} */
  takeUp = () => {};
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
  #wantedLooseness = 0;
  #preparing = 0;

  /** @param {Queue} queue */
  constructor(queue) {
    super();
    this.#queue = queue;
    this.ruler = new RulerTool(this, queue);
    addEventListener("beforeunload", (event) => {
      if (this.isUnsaved) event.preventDefault();
    });
  }

  get outline() {
    return this.draft?.step.outline ?? null;
  }

  /** @returns {Scale | null} */
  get scale() {
    const drawn = this.draft?.step.scale;
    const spacing = this.photo?.fileSpacing;
    if (drawn === undefined) return this.photo?.scale ?? null;
    return drawn ?? (spacing ? { spacing, source: "file", ends: null } : null);
  }

  /** Whether a person has already said that the saved mask is right. */
  get isApproved() {
    return ["accepted", "corrected"].includes(this.entry?.decision ?? "");
  }

  get hasMask() {
    return Boolean(this.photo?.versions.some(({ current }) => current));
  }

  get canEdit() {
    return this.draft !== null && !this.isLocked;
  }

  get isSettled() {
    return this.#pending === 0;
  }

  /** Resolves when the edits on their way are made, with whether the last one worked. */
  get settled() {
    return this.#edits;
  }

  get isUnsaved() {
    return Boolean(this.draft?.isEdited) || !this.isSettled || this.polygon.isUnderWay;
  }

  announce() {
    // A saved outline stays on screen until the next photo comes.
    if (this.draft || !this.photo) this.stage.showOutline(this.outline, this.selection.lesion?.number ?? 0);
    this.dispatchEvent(new Event("change"));
  }

  /** Tells the undo history that the reviewer did something new on the open photo. */
  noteEdit() {
    this.dispatchEvent(new Event("edit"));
  }

  /** Drops whatever is unsaved, so ask `mayLeave` first. @param {Entry} entry @param {Step[]} [steps] An edit. */
  async open(entry, steps) {
    const earlier = this.photo;
    const left = (await leftCopies()).get(entry.id);
    try {
      this.photo = await loadFreshPhoto(entry);
      this.fault = "";
    } catch (error) {
      if (error instanceof api.Unreachable) throw error;
      this.photo = null;
      this.fault = messageOf(error);
    }
    this.entry = { ...(this.photo?.entry ?? (await api.entry(entry.id))) };
    this.draft = this.photo && new Draft(this.photo, steps);
    if (left && !steps?.length && this.draft?.recover(left)) {
      warn("This edit was never saved, so it is back. Save it, or undo it.");
    } else if (this.photo?.problem) warn(this.photo.problem);
    else dismiss();
    if (this.entry.revision !== entry.revision) this.#queue.update([{ ...this.entry }]);
    this.glance.restart();
    if (earlier?.preview !== this.photo?.preview) {
      this.#prepare(entry);
      this.selection.number = null;
    }
    this.stage.setOutlineShown(true);
    this.stage.showPhoto(this.photo);
    this.polygon.moveTo(this.photo ? entry.id : "");
  }

  /** @param {Entry} entry */
  #prepare(entry) {
    clearTimeout(this.#preparing);
    // If that fails, so will the click, which says why.
    this.#preparing = setTimeout(() => api.prepare(entry.id).catch(() => {}), PREPARE_AFTER_MS);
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
        if (change) {
          draft.push(change);
          this.selection.follow(change.outline);
          this.noteEdit();
        }
        this.#showStep();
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

  /** @param {Action} action It acts on the selected lesion, unless it says where itself. */
  apply(action) {
    this.glance.finish();
    return this.#inTurn(async ({ step }, { entry }) => ({
      outline: await api.edit(entry.id, step.outline, this.selection.lesion?.number, action),
    }));
  }

  /** How far the slider has moved the selected lesion's outline, in percent. */
  get looseness() {
    const loosened = this.draft?.step.loosened;
    return loosened && loosened.number === this.selection.lesion?.number ? loosened.by : 0;
  }

  /** @param {number} by Percent of the selected lesion's radius, from where the slider began. */
  loosen(by) {
    this.#wantedLooseness = by;
    this.#inTurn(async ({ step }, { entry }) => {
      const number = this.selection.lesion?.number;
      if (!number || by !== this.#wantedLooseness) return; // The slider has moved on.
      const from = step.loosened?.number === number ? step.loosened.from : step.outline;
      const moved = by ? await api.edit(entry.id, from, number, { tool: "loosen", amount: by / 100 }) : from;
      return { outline: { ...moved, edited: number }, loosened: { from, number, by } };
    });
  }

  /** @param {number[]} numbers */
  removeLesions(numbers) {
    return this.#inTurn(async ({ step }) => ({ outline: withoutLesions(step.outline, numbers) }));
  }

  /** @param {Scale | null} scale */
  setScale(scale) {
    this.#inTurn(async () => ({ scale }));
  }

  /** Puts another outline in place of the one on screen. @param {(id: string) => Promise<Outline> | Outline} load */
  take(load) {
    this.#inTurn(async ({ step }, { entry }) => {
      const outline = await load(entry.id);
      return { outline: { ...outline, lastNumber: Math.max(outline.lastNumber, step.outline.lastNumber) } };
    });
  }

  /** @param {string} version */
  bringBack(version) {
    this.take((id) => api.version(id, version));
  }

  /** Takes back the last step of the edit. @returns {() => void} Brings it back, also after the photo was left. */
  undo() {
    const step = this.draft?.pop();
    this.selection.follow(step?.outline);
    this.#showStep();
    return () => {
      if (step) this.draft?.push(step);
      this.selection.follow(step?.outline);
      this.#showStep();
    };
  }

  #showStep() {
    say("");
    this.stage.setOutlineShown(true);
    this.announce();
  }

  /** Asks what to do with an unsaved edit, and does it. */
  async mayLeave() {
    await this.#edits;
    if (!this.isUnsaved) return true;
    const answers = { "": "Stay", save: "Save and go on", discard: "Discard the edit" };
    const answer = await ask("Save this edit?", `You changed ${this.entry?.name}, and have not saved it.`, answers);
    if (answer === "save") return this.save("accept");
    if (answer !== "discard") return false;
    this.polygon.clear();
    this.noteEdit();
    this.close();
    return true;
  }

  /** Nothing more can be edited until a photo is opened. */
  close() {
    this.draft?.dropCopy();
    this.draft = null;
    this.polygon.moveTo("");
  }

  /** @param {Choice} choice @returns {Promise<boolean>} True only once it is on disk. */
  async save(choice) {
    // If an edit on its way fails, what would be saved is not what the user meant.
    if (!this.isSettled && !(await this.#edits)) return false;
    const { entry, draft, photo } = this;
    if (!entry) return false;
    const isRepeat = choice === "accept" ? this.isApproved && !entry.scaleIsDoubted : choice === stateOf(entry);
    // On a second look that changes nothing, the first reviewer's decision stands.
    if (isRepeat && !this.isUnsaved && entry.revision === (photo?.entry ?? entry).revision) {
      if (choice === "accept") this.polygon.clear();
      return true;
    }
    if (choice === "accept" && !(await this.#isFinished())) return false;
    if (choice === "no lesion" && !(await this.#mayEmpty())) return false;
    const edited = draft?.isEdited ? draft : null;
    const [id, revision] = [entry.id, (edited ?? entry).revision];
    const isOnDisk = this.outline === photo?.outline && revision === photo.entry.revision;
    const outline = isOnDisk ? undefined : (this.outline ?? undefined);
    const scale = edited?.step.scale;
    const abandoned = edited ? outline : undefined;
    if (choice === "accept") return this.#send({ id, revision, verdict: choice, outline, scale });
    if (choice === "no lesion")
      return this.#send({ id, revision, verdict: "accept", outline: NO_LESION, abandoned, scale });
    return this.#send({ id, revision, verdict: choice, abandoned });
  }

  /** Whether the outline is one that a person can have meant, once she has answered any doubt. */
  async #isFinished() {
    if (this.polygon.isUnderWay && !(await this.polygon.finish())) return false;
    if (!pixelsOf(this.outline) && !this.hasMask) {
      warn("There is no outline yet. Draw one, or press N if the photo shows no lesion.");
      return false;
    }
    if (!hollowLesions(this.outline).length || this.outline === this.photo?.outline) return true;
    const answers = { "": "Stay", fill: "Fill and save", keep: "Save with the hole" };
    const answer = await ask(
      "Fill the inside?",
      "The outline has a large hole. Only the tinted part is lesion.",
      answers,
    );
    return answer === "fill" ? this.apply({ tool: "fill" }) : answer === "keep";
  }

  /** N lies next to the keys of two tools. */
  async #mayEmpty() {
    if (!this.isUnsaved || !(pixelsOf(this.outline) || this.polygon.isUnderWay)) return true;
    const text = `You have edited ${this.entry?.name}. "No lesion" saves an empty mask in place of your edit.`;
    return Boolean(await ask("No lesion in this photo?", text, { "": "Keep editing", yes: "Save: no lesion" }));
  }

  /** @param {Verdict} verdict @returns {Promise<boolean>} */
  async #send(verdict) {
    const what = `your decision on ${this.entry?.name}`;
    const place = { photo: verdict.id, steps: this.draft?.edits };
    try {
      const [{ entry, conflict, error }] = await this.#queue.decide([verdict], { what, place });
      if (error && !conflict) {
        // A part of it may be on disk, and trying again must not be taken for a conflict with that.
        for (const seen of [this.draft, this.entry]) if (seen) seen.revision = entry.revision;
      }
      if (error) throw new Error(error);
      if (conflict) return await this.#settleConflict(verdict, entry);
      this.entry = { ...entry };
      if (verdict.verdict === "accept") this.polygon.clear(); // She has finished the outline without it.
      this.close();
      say(`Saved ${entry.name}: ${stateOf(entry, "not checked")}`);
      return true;
    } catch (error) {
      report(`${this.entry?.name} was not saved`, error);
      return false;
    }
  }

  /** @param {Verdict} mine @param {Entry} theirs */
  async #settleConflict(mine, theirs) {
    const isSamePhoto = (await api.details(theirs.id).catch(() => null))?.file === this.photo?.file;
    const kept = pixelsOf(mine.outline) ? " Both outlines are kept under Versions, whichever you choose." : "";
    const cause = isSamePhoto
      ? `Another tab or program saved ${theirs.name} after you opened it, so your decision is not saved yet.${kept}`
      : `The file ${theirs.name} was replaced after you opened it, so your decision is not saved.`;
    const answers = { theirs: "Show the other one", ...(isSamePhoto && { mine: "Save mine instead" }) };
    if ((await ask("This photo was changed elsewhere", cause, answers)) === "mine") {
      // Only an accepted outline may replace the other one.
      const outline = mine.verdict === "accept" ? (mine.outline ?? this.outline ?? undefined) : undefined;
      return this.#send({ ...mine, revision: theirs.revision, outline });
    }
    this.close();
    await this.open(theirs);
    return false;
  }
}
