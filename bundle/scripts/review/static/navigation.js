/** Moving between photos and views, one move at a time and never past an unsaved edit. */

import { unsavedIds } from "./draft.js";
import { report } from "./notices.js";
import { isLoaded, loadPhoto } from "./photos.js";
import { isOpen } from "./queue.js";

/** @import {Editor} from "./editor.js" */
/** @import {Queue} from "./queue.js" */
/** @import {Entry, Verdict} from "./types.js" */

const AHEAD = 2;

/** Sends "change" after each move. */
export class Navigation extends EventTarget {
  #queue;
  #editor;
  /** @type {string[]} The photos that were opened, as a browser keeps its pages. */
  #trail = [];
  #place = -1;

  /** @param {Queue} queue @param {Editor} editor */
  constructor(queue, editor) {
    super();
    this.#queue = queue;
    this.#editor = editor;
    queue.addEventListener("change", () => this.#prefetch());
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

  /** Runs one move, unless another is under way. @param {() => Promise<unknown>} move */
  async #alone(move) {
    const editor = this.#editor;
    if (editor.isLocked) return;
    editor.isLocked = true;
    editor.announce();
    try {
      await move();
    } catch (error) {
      report("The photo could not be opened", error);
    } finally {
      editor.isLocked = false;
      editor.announce();
      this.dispatchEvent(new Event("change"));
      this.#prefetch();
    }
  }

  /** @param {() => Promise<unknown> | unknown} move */
  #leave(move) {
    return this.#alone(async () => (await this.#editor.mayLeave()) && move());
  }

  #prefetch() {
    if (this.view !== "photo" || this.#editor.isLocked || !this.current) return;
    // A photo that fails says so when it is opened.
    for (const entry of this.#queue.upcoming(this.current, AHEAD)) loadPhoto(entry).catch(() => {});
  }

  /** @param {string | undefined} id @param {number} [place] In the trail, when going along it. */
  async #show(id, place) {
    const entry = this.#queue.entries.get(id ?? "");
    if (entry) await this.#editor.open(entry);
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
    const segmenting = this.#queue.ordered.some((entry) => entry.status === "waiting");
    const upcoming = this.#queue.upcoming(this.current, segmenting ? 10 : 1);
    return upcoming.find(isLoaded) ?? upcoming[0];
  }

  /** @param {string} [id] By default, where there is work: an unsaved edit, the open photo, or the next. */
  open(id) {
    const { entries } = this.#queue;
    const current = entries.get(this.current);
    const work = () =>
      unsavedIds().find((other) => entries.has(other)) ?? (current && isOpen(current) ? current : this.#next())?.id;
    if (this.view === "photo" && current && (id ?? current.id) === current.id && this.#editor.draft) return;
    return this.#leave(() => this.#show(id ?? work()));
  }

  /** @param {-1 | 1} direction Up or down the list. */
  neighbour(direction) {
    const { shown } = this.#queue;
    const entry = shown[shown.findIndex(({ id }) => id === this.current) + direction];
    if (entry) this.open(entry.id);
  }

  back() {
    const place = this.#place - (this.view === "done" ? 0 : 1);
    this.#leave(() => this.#show(this.#trail[place], place));
  }

  skip() {
    this.#leave(() => {
      this.#queue.skip(this.current);
      const place = this.#place + 1;
      if (place < this.#trail.length) return this.#show(this.#trail[place], place);
      const current = this.#queue.entries.get(this.current);
      return this.#show((this.#next() ?? (current && isOpen(current) ? current : undefined))?.id);
    });
  }

  showSheet() {
    this.#leave(() => {
      document.body.dataset.view = "sheet";
    });
  }

  /** @param {Verdict["verdict"] | "no lesion"} verdict @param {"go on" | "stay"} then */
  decide(verdict, then = "go on") {
    this.#alone(async () => {
      if (verdict === "no lesion" && !(await this.#editor.empty())) return;
      if (!(await this.#editor.save(verdict === "no lesion" ? "accept" : verdict))) return;
      await this.#show(then === "stay" ? this.current : this.#next()?.id);
    });
  }
}
