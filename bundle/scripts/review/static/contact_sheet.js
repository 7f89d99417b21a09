/** The contact sheet: as many photos as fit on the screen, the most likely to be right first, accepted together. */

import { find, make } from "./dom.js";
import { effort } from "./effort.js";
import { Glance } from "./glance.js";
import { badge, counted, decisionBadge, failureOf, nameTag, number, scoreOf } from "./labels.js";
import { report, say, sayHidden, sayTooQuick, warn } from "./notices.js";
import { isOpen, isSaved, rank } from "./queue.js";
import { drawThumbnail, loadThumbnail } from "./thumbnails.js";

/** @import {Occasion, Queue} from "./queue.js" */
/** @import {Stage} from "./stage.js" */
/** @import {Entry, Thumbnail, Verdict} from "./types.js" */
/** @typedef {{entry: Entry, figure: HTMLElement, box: HTMLInputElement, thumbnail?: Thumbnail | null}} Tile */
/** @typedef {{ids: string[], turned: string[][], choices: Map<string, boolean>}} SheetPage */

/** A picture cannot show two decisions in conflict, or what has changed, so those are checked one by one. */
const NOT_FOR_THE_SHEET = ["waiting", "no mask", "conflict", "changed"];

/** Sends "change" when the page or its ticks do. */
export class ContactSheet extends EventTarget {
  glance = new Glance(() => this.dispatchEvent(new Event("change")));
  /** Resolves when all that was sent has been answered. */
  saving = Promise.resolve();
  isAccepting = false;
  #pendingSaves = 0;
  #queue;
  #stage;
  #open;
  #grid = find("#tiles");
  #closeUp = find("#sheet-close-up", HTMLInputElement);
  /** @type {Tile[]} */
  #tiles = [];
  /** @type {string[][]} The pages that were turned. */
  #turned = [];
  /** @type {Map<string, boolean>} Ticks that the user set or took away. */
  #choices = new Map();
  /** @type {Map<string, string>} The revision of each tile: that of its picture, or of the last change to its tick. */
  #seen = new Map();

  /** @param {Queue} queue @param {Stage} stage @param {(id?: string) => void} open */
  constructor(queue, stage, open) {
    super();
    this.#queue = queue;
    this.#stage = stage;
    this.#open = open;
    // Nothing is ever out of view, so nothing is accepted unseen.
    const showAgain = () => this.#show(this.page.ids);
    new ResizeObserver(showAgain).observe(this.#grid);
    find("#tile-size").onchange = showAgain;
    this.#closeUp.onchange = showAgain;
    queue.addEventListener("change", () => {
      if (!this.#tiles.length && !this.isAccepting) this.#show();
    });
    queue.addEventListener("view", () => {
      this.#turned = [];
      this.#show();
    });
  }

  get isBusy() {
    return this.#pendingSaves > 0;
  }

  /** All that is needed to come back to what is on screen. @returns {SheetPage} */
  get page() {
    const ids = this.#tiles.map(({ entry }) => entry.id);
    return { ids, turned: [...this.#turned], choices: new Map(this.#choices) };
  }

  get ticked() {
    return this.#tiles.filter(({ box }) => box.checked);
  }

  /** Photos whose pictures are still on their way were not seen, and so come again on the next page. */
  get #loaded() {
    return this.#tiles.filter(({ thumbnail }) => thumbnail !== undefined).map(({ entry }) => entry.id);
  }

  get canAccept() {
    return this.ticked.length > 0 && !this.isAccepting;
  }

  get canGoBack() {
    return this.#turned.length > 0 && !this.isAccepting;
  }

  get canSkip() {
    return this.#tiles.length > 0 && !this.isAccepting;
  }

  /** @param {string[]} first The ids of photos that keep their place, though more confident ones may have come. */
  #show(first = []) {
    const { clientWidth, clientHeight } = this.#grid;
    if (!clientWidth) {
      this.#tiles = [];
      return;
    }
    this.#stage.setOutlineShown(true);
    const side = Number(find("#tile-size", HTMLSelectElement).value);
    // A wider screen gets both more pictures and larger ones.
    const columns = Math.max(1, Math.round(Math.sqrt(1000 * clientWidth) / side));
    const rows = Math.max(1, Math.round(clientHeight / ((0.7 * clientWidth) / columns + 30)));
    this.#grid.style.gridTemplate = `repeat(${rows}, minmax(0, 1fr)) / repeat(${columns}, minmax(0, 1fr))`;

    const passed = new Set(this.#turned.flat());
    const keptPlaces = new Map(first.map((id, index) => [id, 1000 - index]));
    const worth = (/** @type {Entry} */ entry) => keptPlaces.get(entry.id) ?? rank(entry);
    const { shown, isSecondLook } = this.#queue;
    const waiting = shown
      .filter((entry) => (isSecondLook || isOpen(entry)) && !passed.has(entry.id))
      .filter((entry) => entry.decision || !NOT_FOR_THE_SHEET.includes(entry.status))
      .sort((a, b) => worth(b) - worth(a));
    const size = rows * columns;
    const tiles = waiting.slice(0, size).map((entry) => this.#makeTile(entry));
    this.#tiles = tiles;
    this.#grid.replaceChildren(...(tiles.length ? tiles.map(({ figure }) => figure) : [this.#makeEnd()]));
    for (const entry of waiting.slice(size, 2 * size)) loadThumbnail(entry, "large", () => this.#tiles === tiles);
    find("#sheet-count").textContent = `${number(waiting.length)} to go`;
    effort.show(tiles.filter(({ entry }) => isOpen(entry)).map(({ entry }) => entry.id));
    this.#announce();
  }

  /** @returns {HTMLElement} */
  #makeEnd() {
    const left = this.#queue.count(isOpen);
    const button = make("button", { className: "primary", onclick: () => this.#open() });
    button.append(left ? `Check ${counted(left, "other photo")} one by one` : "See what to do next");
    const text = this.#queue.isWaiting ? "More photos come as they are prepared." : "There are no more pages.";
    return make("p", {}, text, button);
  }

  /** @param {Entry} entry */
  #makeTile(entry) {
    const picture = make("span", { className: "thumbnail" });
    const box = make("input", { type: "checkbox", disabled: true, ariaLabel: `Accept ${entry.name}` });
    box.hidden = !isOpen(entry);
    const edit = make("button", { className: "link", ariaLabel: `Edit ${entry.name}` }, "Edit");
    edit.onclick = () => this.#open(entry.id);
    const score = badge(entry.status, `${entry.status === "ok" ? "" : "! "}${scoreOf(entry)}`);
    const state = entry.decision || entry.unticked ? decisionBadge(entry, "") : score;
    state.classList.toggle("mark", state !== score);
    state.title = entry.reason.replaceAll("`", "");
    const caption = make("figcaption", { className: "line" }, nameTag(entry.name), state, edit);
    const figure = make("figure", { className: "tile" }, make("label", {}, picture, box), caption);
    /** @type {Tile} */
    const tile = { entry, figure, box };
    box.onchange = () => this.#tick([tile], box.checked);
    loadThumbnail(entry, "large", () => figure.isConnected).then((thumbnail) => {
      if (!figure.isConnected) return;
      tile.thumbnail = thumbnail;
      if (!thumbnail) return picture.append("Cannot be shown");
      picture.append(drawThumbnail(thumbnail, this.#closeUp.checked ? "close-up" : "whole"));
      this.#seen.set(entry.id, thumbnail.revision);
      const checked = this.#choices.get(entry.id) ?? (entry.status === "ok" && !entry.unticked);
      // A photo with no outline has nothing to accept.
      if (!box.hidden && (thumbnail.rings.length || entry.empty)) Object.assign(box, { disabled: false, checked });
      this.glance.restart();
      this.#announce();
    });
    return tile;
  }

  #announce() {
    find("#accept-page-label").textContent = `Accept ${counted(this.ticked.length, "photo")}`;
    this.dispatchEvent(new Event("change"));
  }

  /** An unticked photo is recorded at once as needing correction. @param {Tile[]} tiles @param {boolean} checked */
  #tick(tiles, checked) {
    const { page } = this;
    for (const { entry, box } of tiles) {
      box.checked = checked;
      this.#choices.set(entry.id, checked);
    }
    this.#inTurn(async () => {
      const changed = tiles.filter(({ entry }) => this.#queue.entries.get(entry.id)?.unticked === checked);
      const what = `the ${checked ? "tick" : "untick"} of ${counted(tiles.length, "photo")}`;
      await this.#save(changed, checked ? "reopen" : "untick", { what, place: { sheet: page } });
    });
  }

  /** @param {() => Promise<void>} save */
  #inTurn(save) {
    this.#pendingSaves += 1;
    this.#announce();
    this.saving = this.saving.then(async () => {
      await save();
      this.#pendingSaves -= 1;
      this.#announce();
    });
  }

  tickAll() {
    const tickable = this.#tiles.filter(({ box }) => !box.disabled);
    const unticked = tickable.filter(({ box }) => !box.checked);
    this.#tick(unticked.length ? unticked : tickable, unticked.length > 0);
  }

  next() {
    this.#turned.push(this.#loaded);
    this.#show();
  }

  back() {
    this.#show(this.#turned.pop());
  }

  /** @param {SheetPage} page */
  turnTo({ ids, turned, choices }) {
    this.#turned = [...turned];
    this.#choices = new Map(choices);
    this.#show(ids);
  }

  accept() {
    if (!this.glance.precededInput) return sayTooQuick();
    if (!this.#stage.showsOutline) {
      this.#stage.setOutlineShown(true);
      this.glance.restart();
      return sayHidden();
    }
    const { page, ticked } = this;
    const loaded = this.#loaded;
    this.isAccepting = true;
    this.#inTurn(async () => {
      const what = `your decision on ${counted(ticked.length, "photo")}`;
      const isComplete = await this.#save(ticked, "accept", { what, place: { sheet: page } });
      this.isAccepting = false;
      if (isComplete) this.#turned.push(loaded);
      this.#show(isComplete ? [] : page.ids);
    });
  }

  /**
   * @param {Tile[]} tiles
   * @param {Verdict["verdict"]} verdict
   * @param {Occasion} occasion
   * @returns {Promise<boolean>} Whether all are on disk.
   */
  async #save(tiles, verdict, occasion) {
    try {
      const verdicts = tiles.map(({ entry: { id } }) => ({ id, revision: this.#seen.get(id) ?? "", verdict }));
      const receipts = await this.#queue.decide(verdicts, occasion);
      if (!receipts.length) return true;
      for (const { entry } of receipts.filter(isSaved)) this.#seen.set(entry.id, entry.revision);
      const outcome = { accept: "accepted", untick: "needs correction" }[String(verdict)] ?? "not checked";
      if (receipts.every(isSaved)) say(`Saved ${counted(receipts.length, "photo")}: ${outcome}`);
      else warn(failureOf(receipts, "not saved"));
      return receipts.every(isSaved);
    } catch (error) {
      report("This page was not saved", error);
      return false;
    }
  }
}
