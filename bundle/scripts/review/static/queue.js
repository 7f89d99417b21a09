/** All the photos, kept in step with the server: the order in which they come up, and the decisions to take back. */

import * as api from "./api.js";
import { effort } from "./effort.js";
import { messageOf, showOutage } from "./notices.js";

/** @import {Step} from "./draft.js" */
/** @import {Place} from "./navigation.js" */
/** @import {Entry, Receipt, Verdict} from "./types.js" */
/**
 * @typedef {object} Occasion What Undo needs to know of a press that saved something.
 * @property {string} what Such as "your decision on a.jpg".
 * @property {Place} [place] Where the reviewer was. Without it, Undo stays where she is.
 * @property {Step} [during] The unsaved edit that was on screen, and stayed unsaved.
 *
 * @typedef {Occasion & {receipts: Receipt[]}} Saved
 */

const POLL_MS = 1000;
const SMALL_STUDY = 200; // photos, as in background.py
const MOST_VERDICTS = 1000; // in one request, as in messages.py

/** @type {Record<string, [string, (entry: Entry) => boolean]>} */
export const FILTERS = {
  all: ["All photos", () => true],
  open: ["Not checked", (entry) => !entry.decision],
  flagged: ["Flagged, not checked", (entry) => !entry.decision && TIERS[entry.status] < TIERS.ok],
  unticked: ["Needs correction", (entry) => !entry.decision && entry.unticked],
  accepted: ["Accepted", (entry) => entry.decision === "accepted"],
  corrected: ["Corrected", (entry) => entry.decision === "corrected"],
  outlined: ["Outlined", (entry) => entry.decision === "corrected"],
  unusable: ["Unusable", (entry) => entry.decision === "unusable"],
  unscaled: ["No scale", (entry) => !entry.scaled && !["waiting", "error"].includes(entry.status)],
  error: ["Errors", (entry) => entry.status === "error"],
};

/** Whether a photo still waits for a decision. One that cannot be read holds nobody up. @param {Entry} entry */
export const isOpen = (entry) => !entry.decision && entry.status !== "error";

// A flagged photo comes before every ok one, since its confidence may be the very thing that is wrong.
const TIERS = { conflict: -2, changed: -2, "no lesion": 0, review: 0, ok: 2, "no mask": 4, waiting: 6, error: 8 };

/** Lowest for the photo that most needs a look. @param {Entry} entry */
export const rank = (entry) => TIERS[entry.status] + (entry.score ?? 1);

/** Sends "change" when an entry, the filter or the order does, and "save" when a new press joins the history. */
export class Queue extends EventTarget {
  /** @type {Map<string, Entry>} In the server's order: by name, or shuffled for a blind reader. */
  entries = new Map();
  /** @type {Entry[]} All of them, in the chosen order. */
  ordered = [];
  /** @type {Entry[]} Those that pass the filter and the search. */
  shown = [];
  reviewer = "";
  /** The photo on screen, whose files the server is asked to keep an eye on. */
  watched = "";
  /** @type {Saved[]} Oldest first. */
  history = [];
  #view = { filter: "all", order: "score", search: "" };
  #cursor = 0;
  #saves = 0;
  /** @type {Set<string>} */
  #skipped = new Set();
  /** @type {Map<string, string>} The revision that this page last gave each photo. */
  #ownRevisions = new Map();

  get filter() {
    return this.#view.filter;
  }

  set filter(filter) {
    this.setView({ ...this.#view, filter });
  }

  /** Whether the filter lists photos for another look, whatever was decided on them. */
  get isSecondLook() {
    return !["all", "open", "flagged", "unticked"].includes(this.#view.filter);
  }

  get isWaiting() {
    return this.ordered.some((entry) => entry.status === "waiting");
  }

  /** @param {number} patience Milliseconds to wait for a small study's photos to be compared. */
  async start(patience) {
    const deadline = performance.now() + patience;
    await this.#poll();
    const isFew = this.count((entry) => entry.status === "waiting") <= SMALL_STUDY;
    while (isFew && this.isWaiting && performance.now() < deadline) {
      await new Promise((resolve) => setTimeout(resolve, 100));
      await this.#poll();
    }
    const again = async () => {
      await this.#poll().catch((error) => showOutage(messageOf(error)));
      setTimeout(again, POLL_MS);
    };
    setTimeout(again, POLL_MS);
  }

  async #poll() {
    const saves = this.#saves;
    if (this.watched) await api.entry(this.watched);
    const { cursor, entries, problem } = await api.changesSince(this.#cursor);
    showOutage(problem);
    if (saves !== this.#saves) return; // It may be older than the save's receipt; the next poll covers both.
    this.#cursor = cursor;
    this.update(entries);
  }

  /** @param {Verdict[]} verdicts @param {Occasion} occasion */
  async decide(verdicts, occasion) {
    const receipts = await this.#send(verdicts);
    this.remember({ ...occasion, receipts });
    return receipts;
  }

  /** @param {Verdict[]} verdicts */
  async #send(verdicts) {
    const counts = (/** @type {Verdict} */ { verdict }) => verdict === "accept" || verdict === "unusable";
    const sent = verdicts.map((verdict) => (counts(verdict) ? { ...verdict, ...effort.on(verdict.id) } : verdict));
    /** @type {Receipt[]} */
    const receipts = [];
    for (let start = 0; start < sent.length; start += MOST_VERDICTS) {
      receipts.push(...(await api.decide(this.reviewer, sent.slice(start, start + MOST_VERDICTS))));
    }
    receipts.forEach((receipt, index) => {
      if (counts(verdicts[index]) && isSaved(receipt)) effort.forget(receipt.entry.id);
    });
    return receipts;
  }

  /** Takes in the answer to a new press, and keeps it for Undo. @param {Saved} saved */
  remember(saved) {
    const changes = saved.receipts.filter(({ serials }) => serials);
    // A tick on the contact sheet can be undone even if there was nothing to save.
    if (changes.length || !saved.receipts.length) {
      this.history.push({ ...saved, receipts: changes });
      this.dispatchEvent(new Event("save"));
    }
    this.#takeIn(saved.receipts);
  }

  /** @param {Receipt[]} receipts */
  #takeIn(receipts) {
    for (const { entry } of receipts.filter(isSaved)) this.#ownRevisions.set(entry.id, entry.revision);
    this.#saves += 1;
    this.update(receipts.map((receipt) => receipt.entry));
  }

  /** Takes back what was saved last. If the disk fails, it stays to be tried again. */
  async takeBack() {
    const saved = this.history[this.history.length - 1];
    const made = saved.receipts;
    const receipts = await this.#send(
      made.map(({ entry: { id, revision }, serials }) => ({ id, revision, verdict: "restore", serial: serials?.[0] })),
    );
    const failed = made.filter((_, index) => receipts[index].error && !receipts[index].conflict);
    this.history.pop();
    if (failed.length) this.history.push({ ...saved, receipts: failed });
    // A restored photo has a new revision, which its earlier decisions must now expect.
    const restored = new Map(receipts.map((receipt, index) => [receipt.entry.id + made[index].before, receipt]));
    for (const earlier of this.history.flatMap((other) => other.receipts)) {
      const receipt = restored.get(earlier.entry.id + earlier.entry.revision);
      if (receipt && isSaved(receipt)) earlier.entry = receipt.entry;
    }
    for (const { entry } of receipts) this.#skipped.delete(entry.id);
    this.#takeIn(receipts);
    return receipts;
  }

  /** Saves again what `takeBack` took back. @param {Saved} saved */
  async saveAgain(saved) {
    const receipts = await this.#send(
      saved.receipts.map(({ entry: { id }, serials }) => {
        return { id, revision: this.#ownRevisions.get(id) ?? "", verdict: "restore", serial: serials?.[1] };
      }),
    );
    this.history.push({ ...saved, receipts: receipts.filter(({ serials }) => serials) });
    this.#takeIn(receipts);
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
    this.dispatchEvent(new Event("view"));
  }

  #arrange() {
    const { filter, order, search } = this.#view;
    const words = search.normalize().toLowerCase().split(/\s+/).filter(Boolean);
    const found = (/** @type {Entry} */ { name }) =>
      words.every((word) => name.normalize().toLowerCase().includes(word));
    this.ordered = [...this.entries.values()];
    if (order === "score") this.ordered.sort((a, b) => rank(a) - rank(b));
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
    const shown = new Set(this.shown);
    const place = this.ordered.findIndex((entry) => entry.id === id);
    const after = this.ordered.slice(place + 1).filter((entry) => shown.has(entry));
    // By score, the top of the list comes next: photos keep arriving there while the rest are segmented.
    const line = this.#view.order === "score" ? this.shown : [...new Set([...after, ...this.shown])];
    const fresh = line.filter((entry) => entry.id !== id && !this.#skipped.has(entry.id));
    if (this.isSecondLook) return fresh.slice(0, limit);
    const skipped = [...this.#skipped].flatMap((other) => (other !== id && this.entries.get(other)) || []);
    return [...fresh, ...skipped].filter((entry) => isOpen(entry) && shown.has(entry)).slice(0, limit);
  }
}

/** @param {Receipt} receipt */
export const isSaved = ({ conflict, error }) => !conflict && !error;
