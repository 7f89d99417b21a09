/** Counts the time and the clicks that the reviewer spends on each photo. */

/** A longer time without any input is a break, of which only this much counts. */
const IDLE_MS = 20_000;

/** Active seconds and clicks on each photo, since its last saved decision. They outlast a reload. */
class Effort {
  /** @type {Record<string, {seconds: number, clicks: number}>} */
  #spent = JSON.parse(sessionStorage.getItem("effort") ?? "{}");
  /** @type {string[]} */
  #onScreen = [];
  #countedTo = 0;
  #activeUntil = IDLE_MS;

  constructor() {
    for (const type of ["keydown", "pointerdown", "pointermove", "wheel", "focus"]) {
      addEventListener(type, () => this.#count(IDLE_MS), { capture: true, passive: true });
    }
    addEventListener("blur", () => this.#count(0));
    addEventListener("visibilitychange", () => this.#count(document.hidden ? 0 : IDLE_MS));
    addEventListener("pagehide", () => sessionStorage.setItem("effort", JSON.stringify(this.#spent)));
  }

  /** @param {number} [patience] How long the clock runs on from now, without more input. */
  #count(patience) {
    const now = performance.now();
    const active = Math.max(0, Math.min(now, this.#activeUntil) - this.#countedTo);
    for (const id of this.#onScreen) this.#of(id).seconds += active / 1000 / this.#onScreen.length;
    this.#countedTo = now;
    if (patience !== undefined) this.#activeUntil = now + patience;
  }

  /** @param {string} id */
  #of(id) {
    this.#spent[id] ??= { seconds: 0, clicks: 0 };
    return this.#spent[id];
  }

  /** @param {string[]} ids The photos now on screen, which share the time. */
  show(ids) {
    this.#count();
    this.#onScreen = ids;
  }

  /** A click, a stroke or a polygon's corner. */
  click() {
    for (const id of this.#onScreen) this.#of(id).clicks += 1;
  }

  /** @param {string} id */
  on(id) {
    return { ...this.#of(id) };
  }

  /** @param {string} id */
  forget(id) {
    delete this.#spent[id];
  }
}

export const effort = new Effort();
