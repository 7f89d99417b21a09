/** Moving between photos and views, one move at a time and never past an unsaved edit. */

import { ContactSheet } from "./contact_sheet.js";
import { leftCopies } from "./draft.js";
import { effort } from "./effort.js";
import { dismiss, note, report, sayHidden, sayTooQuick } from "./notices.js";
import { ringsOf } from "./outline.js";
import { isLoaded, loadPhoto } from "./photo_cache.js";
import { FILTERS, isOpen } from "./queue.js";

/** @import {Step} from "./draft.js" */
/** @import {Choice, Editor} from "./editor.js" */
/** @import {Queue} from "./queue.js" */
/** @import {Entry} from "./types.js" */
/** @import {SheetPage} from "./contact_sheet.js" */
/**
 * @typedef {object} Place Where the reviewer is: on the contact sheet, on a photo, or else on the last screen.
 * @property {SheetPage} [sheet]
 * @property {string} [photo]
 * @property {Step[]} [steps] The unsaved edit of the photo.
 */

const AHEAD = 2;

/** Sends "change" after each move. */
export class Navigation extends EventTarget {
  #queue;
  #editor;
  /** @type {string[]} The photos that were opened, as a browser keeps its pages. */
  #trail = [];
  #place = -1;
  /** @type {string | undefined} The photo that was last asked for, perhaps while another was loading. */
  #wanted;
  #moving = Promise.resolve();
  /** The filter that the contact sheet had, while "Needs correction" stands in for it. */
  #sheetFilter = "";

  /** @param {Queue} queue @param {Editor} editor */
  constructor(queue, editor) {
    super();
    this.#queue = queue;
    this.#editor = editor;
    this.sheet = new ContactSheet(queue, editor.stage, (id) => (id ? this.open(id) : this.leaveSheet()));
    queue.addEventListener("change", () => {
      this.#keepUp();
      this.#prefetch();
    });
  }

  get view() {
    return document.body.dataset.view;
  }

  get current() {
    return this.#trail[this.#place] ?? "";
  }

  get canGoBack() {
    return this.#place >= (this.view === "done" ? 0 : 1);
  }

  /** Resolves when the move under way has ended. */
  get settled() {
    return this.#moving;
  }

  /** @returns {Place} */
  get place() {
    if (this.view === "sheet") return { sheet: this.sheet.page };
    return this.view === "photo" ? { photo: this.current } : {};
  }

  /** Drops whatever is unsaved. Call it within `alone`. @param {Place} place */
  async goTo({ sheet, photo, steps }) {
    if (!sheet) return this.#show(photo, { steps });
    this.#enterSheet();
    this.sheet.turnTo(sheet);
  }

  /** Runs one move, unless another is under way. @param {() => Promise<unknown>} move */
  alone(move) {
    const editor = this.#editor;
    if (editor.isLocked) return;
    editor.isLocked = true;
    editor.announce();
    this.#moving = move()
      .catch((error) => report("That could not be done", error))
      .then(() => {
        editor.isLocked = false;
        this.#queue.watched = this.view === "photo" ? this.current : "";
        if (this.view !== "sheet") effort.show(this.view === "photo" ? [this.current] : []);
        editor.announce();
        this.dispatchEvent(new Event("change"));
        this.#prefetch();
      });
    return this.#moving;
  }

  /** @param {() => Promise<unknown> | unknown} move */
  #leave(move) {
    return this.alone(async () => (await this.#editor.mayLeave()) && move());
  }

  #prefetch() {
    if (this.view !== "photo" || this.#editor.isLocked || !this.current) return;
    // A photo that fails says so when it is opened.
    for (const entry of this.#queue.upcoming(this.current, AHEAD)) loadPhoto(entry).catch(() => {});
  }

  /** Shows what another tab or program did to the open photo. An edit under way meets that when it is saved. */
  #keepUp() {
    const { entry, isUnsaved, stage } = this.#editor;
    const isBusy = isUnsaved || stage.element.matches(".pressed") || document.querySelector(":modal");
    if (this.view !== "photo" || !entry || isBusy) return;
    if (this.#queue.entries.get(entry.id)?.revision === entry.revision) return;
    this.alone(async () => {
      const { outline } = this.#editor;
      await this.#show(entry.id);
      if (String(ringsOf(outline)) === String(ringsOf(this.#editor.outline)) || this.#editor.photo?.problem) return;
      note("Another tab or program changed this photo or its mask. This is how it is now.");
    });
  }

  /** @param {string | undefined} id @param {{place?: number, steps?: Step[]}} how `place` is in the trail. */
  async #show(id, { place, steps } = {}) {
    const entry = this.#queue.entries.get(id ?? "");
    if (entry) await this.#editor.open(entry, steps);
    document.body.dataset.view = entry ? "photo" : "done";
    if (place !== undefined) this.#place = place;
    else if (entry && id !== this.current) {
      this.#trail.length = this.#place + 1;
      this.#place = this.#trail.push(entry.id) - 1;
    }
  }

  /** @returns {Entry | undefined} */
  #next() {
    // While photos are being segmented, the very least confident may have come too lately to be loaded.
    const upcoming = this.#queue.upcoming(this.current, this.#queue.isWaiting ? 10 : 1);
    return upcoming.find(isLoaded) ?? upcoming[0];
  }

  /** @param {string} [id] By default, where there is work: an unsaved edit, the open photo, or the next. */
  open(id) {
    const { entries, shown, isSecondLook } = this.#queue;
    const current = entries.get(this.current);
    const stays = current && (isSecondLook || isOpen(current)) && shown.includes(current);
    const work = async () =>
      [...(await leftCopies()).keys()].find((other) => entries.has(other)) ?? (stays ? current : this.#next())?.id;
    this.#wanted = id;
    if (this.view === "photo" && current && (id ?? current.id) === current.id && this.#editor.draft) return;
    return this.#leave(async () => {
      do {
        id = this.#wanted;
        await this.#show(id ?? (await work()));
      } while (this.#wanted && this.#wanted !== id && !this.#editor.isUnsaved);
    });
  }

  /** After a change of filter, goes to the top of the new list, unless that would interrupt something. */
  followFilter() {
    const { shown } = this.#queue;
    if (this.view === "sheet" || this.#editor.isUnsaved || !shown.length) return;
    if (this.view === "done" || !shown.some(({ id }) => id === this.current)) this.open((this.#next() ?? shown[0]).id);
  }

  /** @param {-1 | 1} direction Up or down the list. */
  neighbour(direction) {
    const { shown } = this.#queue;
    const entry = shown[shown.findIndex(({ id }) => id === this.current) + direction];
    if (entry) this.open(entry.id);
  }

  back() {
    const place = this.#place - (this.view === "done" ? 0 : 1);
    this.#leave(() => this.#show(this.#trail[place], { place }));
  }

  skip() {
    this.#leave(() => {
      this.#queue.skip(this.current);
      const place = this.#place + 1;
      if (place < this.#trail.length) return this.#show(this.#trail[place], { place });
      const current = this.#queue.entries.get(this.current);
      return this.#show((this.#next() ?? (current && isOpen(current) ? current : undefined))?.id);
    });
  }

  showSheet() {
    this.#leave(() => {
      dismiss();
      this.#enterSheet();
    });
  }

  #enterSheet() {
    if (this.#sheetFilter && this.#queue.filter === "unticked") this.#queue.filter = this.#sheetFilter;
    this.#sheetFilter = "";
    document.body.dataset.view = "sheet";
  }

  /** Goes on one by one, first with the photos that were unticked. */
  async leaveSheet() {
    const queue = this.#queue;
    await this.sheet.saving;
    const [, needsCorrection] = FILTERS.unticked;
    if (this.view === "sheet" && !queue.isSecondLook && queue.shown.some(needsCorrection)) {
      this.#sheetFilter = queue.filter;
      queue.filter = "unticked";
    }
    this.open();
  }

  /** @param {Choice} choice @param {"go on" | "stay"} then */
  decide(choice, then = "go on") {
    const editor = this.#editor;
    if (editor.isLocked) return;
    if (!editor.glance.precededInput) return sayTooQuick();
    if (choice === "accept" && !editor.stage.showsOutline) {
      editor.stage.setOutlineShown(true);
      editor.glance.restart();
      return sayHidden();
    }
    return this.alone(async () => {
      if (!(await editor.save(choice))) return;
      if (this.#queue.isSecondLook) this.#queue.skip(this.current);
      await this.#show(then === "stay" ? this.current : this.#next()?.id);
    });
  }
}
