/** The contact sheet: as many photos as fit on the screen, most confident first, accepted together. */

import { find, make } from "./dom.js";
import { report, say, warn } from "./notices.js";
import { isOpen, rank } from "./queue.js";
import { drawThumbnail, loadThumbnail } from "./thumbnails.js";
import { badge, confidenceOf, counted, nameTag, number } from "./words.js";

/** @import {Queue} from "./queue.js" */
/** @import {Entry, Thumbnail, Verdict} from "./types.js" */
/** @typedef {{entry: Entry, figure: HTMLElement, box: HTMLInputElement, thumbnail?: Thumbnail | null}} Tile */

/** Sends "change" when the page or its ticks do. */
export class Sheet extends EventTarget {
  #queue;
  #open;
  #grid = find("#tiles");
  #closeUp = find("#sheet-close-up", HTMLInputElement);
  /** @type {Tile[]} */
  #tiles = [];
  /** @type {string[][]} The pages that were turned. */
  #turned = [];
  /** @type {Map<string, boolean>} Ticks that the user set or took away. */
  #choices = new Map();
  /** @type {Entry[]} */
  #lastAccepted = [];
  #isSaving = false;

  /** @param {Queue} queue @param {(id?: string) => void} open */
  constructor(queue, open) {
    super();
    this.#queue = queue;
    this.#open = open;
    // Nothing is ever out of view, so nothing is accepted unseen.
    new ResizeObserver(() => this.#show(this.#tiles)).observe(this.#grid);
    find("#tile-size").onchange = () => this.#show(this.#tiles);
    this.#closeUp.onchange = () => this.#show(this.#tiles);
    queue.addEventListener("change", () => {
      if (!this.#tiles.length && !this.#isSaving) this.#show();
    });
  }

  get ticked() {
    return this.#tiles.filter(({ box }) => box.checked);
  }

  get canAccept() {
    return this.ticked.length > 0 && !this.#isSaving;
  }

  get canGoBack() {
    return this.#turned.length > 0 && !this.#isSaving;
  }

  get canSkip() {
    return this.#tiles.length > 0 && !this.#isSaving;
  }

  get canUndo() {
    return this.#lastAccepted.length > 0 && !this.#isSaving;
  }

  /** @param {{entry: Entry}[]} first Photos that keep their place, though more confident ones may have come. */
  #show(first = []) {
    const { clientWidth, clientHeight } = this.#grid;
    if (!clientWidth) {
      this.#tiles = [];
      return;
    }
    const side = Number(find("#tile-size", HTMLSelectElement).value);
    // A wider screen gets both more pictures and larger ones.
    const columns = Math.max(1, Math.round(Math.sqrt(1000 * clientWidth) / side));
    const rows = Math.max(1, Math.round(clientHeight / ((0.7 * clientWidth) / columns + 30)));
    this.#grid.style.gridTemplate = `repeat(${rows}, minmax(0, 1fr)) / repeat(${columns}, minmax(0, 1fr))`;

    const passed = new Set(this.#turned.flat());
    const kept = new Set(first.map(({ entry }) => entry.id));
    const worth = (/** @type {Entry} */ entry) => (kept.has(entry.id) ? 10 : 0) + rank(entry);
    const waiting = this.#queue.ordered
      .filter((entry) => isOpen(entry) && entry.status !== "waiting" && !passed.has(entry.id))
      .sort((a, b) => worth(b) - worth(a));
    const size = rows * columns;
    const tiles = waiting.slice(0, size).map((entry) => this.#makeTile(entry));
    this.#tiles = tiles;
    this.#grid.replaceChildren(...(tiles.length ? tiles.map(({ figure }) => figure) : [this.#makeEnd()]));
    for (const entry of waiting.slice(size, 2 * size)) loadThumbnail(entry, "large", () => this.#tiles === tiles);
    find("#sheet-count").textContent = `${number(waiting.length)} to go, most confident first`;
    this.#announce();
  }

  /** @returns {HTMLElement} */
  #makeEnd() {
    const segmenting = this.#queue.count((entry) => entry.status === "waiting") > 0;
    const left = this.#queue.count(isOpen);
    const button = make("button", { className: "primary", onclick: () => this.#open() });
    button.append(left ? `Check the other ${counted(left, "photo")} one by one` : "See what to do next");
    const text = segmenting ? "More photos come as they are segmented." : "That was the last page.";
    return make("p", {}, text, button);
  }

  /** @param {Entry} entry */
  #makeTile(entry) {
    const picture = make("span", { className: "thumbnail" });
    const box = make("input", { type: "checkbox", disabled: true, ariaLabel: `Accept ${entry.name}` });
    box.onchange = () => {
      this.#choices.set(entry.id, box.checked);
      this.#announce();
    };
    const edit = make("button", { className: "link", ariaLabel: `Edit ${entry.name}` }, "Edit");
    edit.onclick = () => this.#open(entry.id);
    const confidence = badge(entry.status, `${entry.status === "ok" ? "" : "! "}${confidenceOf(entry)}`);
    confidence.title = entry.reason;
    const caption = make("figcaption", { className: "line" }, nameTag(entry.name), confidence, edit);
    const figure = make("figure", { className: "tile" }, make("label", {}, picture, box), caption);
    /** @type {Tile} */
    const tile = { entry, figure, box };
    loadThumbnail(entry, "large", () => figure.isConnected).then((thumbnail) => {
      tile.thumbnail = thumbnail;
      if (!thumbnail) return picture.append("Cannot be shown");
      picture.append(drawThumbnail(thumbnail, this.#closeUp.checked ? "close-up" : "whole"));
      Object.assign(box, { disabled: false, checked: this.#choices.get(entry.id) ?? entry.status === "ok" });
      this.#announce();
    });
    return tile;
  }

  #announce() {
    find("#accept-page-label").textContent = `Accept ${counted(this.ticked.length, "photo")}`;
    this.dispatchEvent(new Event("change"));
  }

  tickAll() {
    const loaded = this.#tiles.filter(({ thumbnail }) => thumbnail);
    const checked = this.ticked.length < loaded.length;
    for (const { entry, box } of loaded) {
      box.checked = checked;
      this.#choices.set(entry.id, checked);
    }
    this.#announce();
  }

  next() {
    // Those still on their way were not seen, and so come again.
    this.#turned.push(this.#tiles.filter(({ thumbnail }) => thumbnail !== undefined).map(({ entry }) => entry.id));
    this.#show();
  }

  back() {
    const page = this.#turned.pop() ?? [];
    this.#show(this.#queue.ordered.filter(({ id }) => page.includes(id)).map((entry) => ({ entry })));
  }

  async accept() {
    const seen = this.ticked.map(({ entry, thumbnail }) => ({ ...entry, revision: thumbnail?.revision ?? "" }));
    const saved = await this.#save(seen, "accept");
    if (saved.length) this.#lastAccepted = saved;
    if (saved.length === seen.length) this.next();
    else this.#show(this.#tiles);
  }

  async undo() {
    const reopened = await this.#save(this.#lastAccepted, "reopen");
    if (!reopened.length) return;
    this.#lastAccepted = [];
    const page = this.#turned.findLastIndex((ids) => ids.includes(reopened[0].id));
    if (page >= 0) this.#turned.length = page + 1;
    this.back();
  }

  /** @param {Entry[]} entries @param {Verdict["verdict"]} verdict @returns {Promise<Entry[]>} Those now on disk. */
  async #save(entries, verdict) {
    this.#isSaving = true;
    this.#announce();
    try {
      const receipts = await this.#queue.decide(entries.map(({ id, revision }) => ({ id, revision, verdict })));
      const saved = receipts.filter(({ conflict, error }) => !conflict && !error).map(({ entry }) => entry);
      const failed = receipts.find(({ conflict, error }) => conflict || error);
      const cause = failed?.error || "changed in another tab or program";
      if (failed) warn(`${counted(entries.length - saved.length, "photo")} not saved. ${failed.entry.name}: ${cause}`);
      else say(`Saved ${counted(saved.length, "photo")}: ${verdict === "accept" ? "accepted" : "not checked"}`);
      return saved;
    } catch (error) {
      report("This page was not saved", error);
      return [];
    } finally {
      this.#isSaving = false;
      this.#announce();
    }
  }
}
