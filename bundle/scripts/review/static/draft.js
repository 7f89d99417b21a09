/** One photo's edits: the steps to undo, and a copy in the browser that outlives the tab and the server. */

/** @import {Details, Outline} from "./types.js" */
/** @typedef {{outline: Outline, mmPerPixel?: number, loosened?: {from: Outline, by: number}}} Step */

const PREFIX = "dermseg draft ";

/** The photos that have an edit which was never saved. */
export function unsavedIds() {
  return Object.keys(localStorage).flatMap((key) => (key.startsWith(PREFIX) ? key.slice(PREFIX.length) : []));
}

export class Draft {
  /** @type {Step[]} The first is what is on disk. */
  #steps;
  #index = 0;
  #key;
  /** @type {string | null} */
  #copy;

  /** @param {Details} photo */
  constructor({ entry, outline }) {
    this.#steps = [{ outline }];
    this.#key = PREFIX + entry.id;
    this.#copy = localStorage.getItem(this.#key);
    /** Of the mask that the edits began from. */
    this.revision = entry.revision;
    this.recovered = this.#copy !== null;
    if (this.#copy) {
      const { revision, step } = JSON.parse(this.#copy);
      this.revision = revision;
      this.#index = this.#steps.push(step) - 1;
    }
  }

  get step() {
    return this.#steps[this.#index];
  }

  get isEdited() {
    return this.#index > 0;
  }

  get canRedo() {
    return this.#index < this.#steps.length - 1;
  }

  /** @param {Partial<Step>} change */
  push(change) {
    // Moving the slider again is still the same step.
    const again = change.loosened && this.step.loosened;
    const step = { ...this.step, loosened: undefined, ...change };
    this.#steps.length = this.#index + (again ? 0 : 1);
    this.#index = this.#steps.push(step) - 1;
    this.#keepCopy();
  }

  /** @param {-1 | 1} direction Undo or redo. */
  move(direction) {
    this.#index = Math.max(0, Math.min(this.#steps.length - 1, this.#index + direction));
    this.#keepCopy();
  }

  /** Drops the browser's copy, unless another tab has put its own there since. */
  dropCopy() {
    if (localStorage.getItem(this.#key) === this.#copy) localStorage.removeItem(this.#key);
  }

  #keepCopy() {
    this.dropCopy();
    if (!this.isEdited) return;
    const { outline, mmPerPixel } = this.step;
    this.#copy = JSON.stringify({ revision: this.revision, step: { outline, mmPerPixel } });
    try {
      localStorage.setItem(this.#key, this.#copy);
    } catch {
      // The browser's store is full. The edit is still in the tab, which asks before it closes.
    }
  }
}
