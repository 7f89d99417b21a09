/** All the photos, kept in step with the server, and the order in which they come up. */

import * as api from "./api.js";
import { messageOf, showOutage } from "./notices.js";

/** @import {Entry, Verdict} from "./types.js" */

const POLL_MS = 1000;

/** @type {Record<string, [string, (entry: Entry) => boolean]>} */
export const FILTERS = {
  all: ["All photos", () => true],
  open: ["Not checked", (entry) => !entry.decision],
  flagged: ["Flagged, not checked", (entry) => !entry.decision && ["review", "no lesion"].includes(entry.status)],
  accepted: ["Accepted", (entry) => entry.decision === "accepted"],
  corrected: ["Corrected", (entry) => entry.decision === "corrected"],
  unusable: ["Unusable", (entry) => entry.decision === "unusable"],
  error: ["Errors", (entry) => entry.status === "error"],
};

/** Whether a photo still waits for a decision. One that cannot be read holds nobody up. @param {Entry} entry */
export const isOpen = (entry) => !entry.decision && entry.status !== "error";

// A flagged photo comes before every ok one, since its confidence may be the very thing that is wrong.
const TIERS = { "no lesion": 0, review: 0, ok: 2, waiting: 4, error: 6 };

/** Lowest for the photo that most needs a look. @param {Entry} entry */
export const rank = (entry) => TIERS[entry.status] + (entry.confidence ?? 0);

/** Sends "change" when an entry, the filter or the order does. */
export class Queue extends EventTarget {
  /** @type {Map<string, Entry>} In the order of their names. */
  entries = new Map();
  /** @type {Entry[]} All of them, in the chosen order. */
  ordered = [];
  /** @type {Entry[]} Those that pass the filter and the search. */
  shown = [];
  reviewer = "";
  #view = { filter: "all", order: "confidence", search: "" };
  #cursor = 0;
  #saves = 0;
  /** @type {Set<string>} */
  #skipped = new Set();

  async start() {
    await this.#poll();
    const again = async () => {
      await this.#poll().catch((error) => showOutage(messageOf(error)));
      setTimeout(again, POLL_MS);
    };
    setTimeout(again, POLL_MS);
  }

  async #poll() {
    const saves = this.#saves;
    const { cursor, entries, problem } = await api.changesSince(this.#cursor);
    showOutage(problem);
    if (saves !== this.#saves) return; // It may be older than the save's receipt; the next poll covers both.
    this.#cursor = cursor;
    this.update(entries);
  }

  /** @param {Verdict[]} verdicts */
  async decide(verdicts) {
    const receipts = await api.decide(this.reviewer, verdicts);
    this.#saves += 1;
    this.update(receipts.map((receipt) => receipt.entry));
    return receipts;
  }

  /** @param {Entry[]} entries */
  update(entries) {
    for (const entry of entries) this.entries.set(entry.id, entry);
    if (entries.length) this.#arrange();
  }

  /** @param {{filter: string, order: string, search: string}} view */
  setView(view) {
    this.#view = view;
    this.#skipped.clear();
    this.#arrange();
  }

  #arrange() {
    const { filter, order, search } = this.#view;
    const words = search.normalize().toLowerCase().split(/\s+/).filter(Boolean);
    const found = (/** @type {Entry} */ { name }) =>
      words.every((word) => name.normalize().toLowerCase().includes(word));
    this.ordered = [...this.entries.values()];
    if (order === "confidence") this.ordered.sort((a, b) => rank(a) - rank(b));
    this.shown = this.ordered.filter((entry) => FILTERS[filter][1](entry) && found(entry));
    this.dispatchEvent(new Event("change"));
  }

  /** @param {(entry: Entry) => boolean} test */
  count(test) {
    return this.ordered.reduce((sum, entry) => sum + Number(test(entry)), 0);
  }

  /** Sends a photo to the back of the line. @param {string} id */
  skip(id) {
    this.#skipped.delete(id);
    this.#skipped.add(id);
  }

  /**
   * The photos that come after this one, soonest first.
   * @param {string} id
   * @param {number} limit
   */
  upcoming(id, limit) {
    const { filter, order } = this.#view;
    const shown = new Set(this.shown);
    const place = this.ordered.findIndex((entry) => entry.id === id);
    const after = this.ordered.slice(place + 1).filter((entry) => shown.has(entry));
    // A second look at what was decided goes down the list once.
    if (!["all", "open", "flagged"].includes(filter)) return after.slice(0, limit);
    // By confidence, the top of the list comes next: photos keep arriving there while the rest are segmented.
    const line = order === "confidence" ? this.shown : [...new Set([...after, ...this.shown])];
    const fresh = line.filter((entry) => !this.#skipped.has(entry.id));
    const skipped = [...this.#skipped].flatMap((other) => this.entries.get(other) ?? []);
    return [...fresh, ...skipped]
      .filter((entry) => entry.id !== id && isOpen(entry) && shown.has(entry))
      .slice(0, limit);
  }
}
