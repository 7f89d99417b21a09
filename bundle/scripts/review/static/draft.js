/** One photo's edits: the steps to undo, and a copy in the browser that outlives the tab and the server. */

import { token } from "./api.js";

/** @import {Details, Outline, Scale} from "./types.js" */
/** @typedef {{outline: Outline, scale?: Scale | null, loosened?: {from: Outline, number: number, by: number}}} Step */

// Each tab has copies of its own. It holds a lock while it lives, so other tabs know to leave them alone.
const PREFIX = "dermseg edit ";
const TAB = crypto.randomUUID();
navigator.locks.request(`tab ${token} ${TAB}`, () => new Promise(() => {}));

/** The keys of unsaved edits, by photo, whose tab is closed or belongs to an earlier start of the server. */
export async function leftCopies() {
  const copies = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX));
  const { held = [] } = copies.length ? await navigator.locks.query() : {};
  const left = copies.filter((key) => !held.some(({ name }) => name === `tab ${token} ${key.split(" ")[3]}`));
  return new Map(left.map((key) => [key.split(" ")[2], key]));
}

export class Draft {
  /** @type {Step[]} The first is what is on disk. */
  #steps;
  #key;

  /** @param {Details} photo @param {Step[]} steps */
  constructor({ entry, outline }, steps = []) {
    this.#steps = [{ outline }, ...steps];
    this.#key = `${PREFIX}${entry.id} ${TAB}`;
    /** Of the mask that the edits began from. */
    this.revision = entry.revision;
    this.#keepCopy();
  }

  /** Takes over a copy that another tab left. @param {string} key @returns {boolean} Whether it was still there. */
  recover(key) {
    const copy = localStorage.getItem(key);
    if (!copy) return false;
    const { revision, step } = JSON.parse(copy);
    this.revision = revision;
    localStorage.removeItem(key);
    this.push(step);
    return true;
  }

  get step() {
    return this.#steps[this.#steps.length - 1];
  }

  /** The steps from what is on disk to what is on screen. */
  get edits() {
    return this.#steps.slice(1);
  }

  get isEdited() {
    return this.#steps.length > 1;
  }

  /** @param {Partial<Step>} change */
  push(change) {
    const step = { ...this.step, loosened: undefined, ...change };
    // Moving the slider again is still the same step.
    if (step.loosened && step.loosened.from === this.step.loosened?.from) this.#steps.pop();
    this.#steps.push(step);
    this.#keepCopy();
  }

  /** Takes the last step away, and returns it. */
  pop() {
    const { step } = this;
    if (this.isEdited) this.#steps.pop();
    this.#keepCopy();
    return step;
  }

  dropCopy() {
    localStorage.removeItem(this.#key);
  }

  #keepCopy() {
    if (!this.isEdited) return this.dropCopy();
    const { outline, scale } = this.step;
    try {
      localStorage.setItem(this.#key, JSON.stringify({ revision: this.revision, step: { outline, scale } }));
    } catch {
      // The browser's store is full. The edit is still in the tab, which asks before it closes.
    }
  }
}
