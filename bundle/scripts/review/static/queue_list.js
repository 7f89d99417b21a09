/** The queue on the left, and the progress above. Only the rows in view exist, so 10,000 cost no more than ten. */

import { find, make } from "./dom.js";
import { decisionBadge, nameTag, number, scoreOf } from "./labels.js";
import { isBlind } from "./mode_titles.js";
import { FILTERS } from "./queue.js";
import { drawThumbnail, loadThumbnail } from "./thumbnails.js";

/** @import {Navigation} from "./navigation.js" */
/** @import {Queue} from "./queue.js" */
/** @import {Entry} from "./types.js" */

const ROW_HEIGHT = 60;

export class QueueList {
  #queue;
  #navigation;
  #current = "";
  #scroller = find("#list");
  #filter = find("#filter", HTMLSelectElement);
  /** @type {Map<string, {entry: Entry, row: HTMLElement}>} */
  #rows = new Map();

  /** @param {Queue} queue @param {Navigation} navigation */
  constructor(queue, navigation) {
    this.#queue = queue;
    this.#navigation = navigation;
    const [search, order] = [find("#search", HTMLInputElement), find("#order", HTMLSelectElement)];
    const unused = isBlind() ? ["flagged", "unticked", "accepted", "corrected"] : ["outlined"];
    const offered = Object.keys(FILTERS).filter((name) => !unused.includes(name));
    this.#filter.append(...offered.map((value) => make("option", { value })));
    const filters = find(".filters");
    filters.oninput = ({ target }) => {
      this.#scroller.scrollTop = 0;
      queue.setView({ filter: this.#filter.value, order: order.value, search: search.value });
      if (target === this.#filter) navigation.followFilter();
    };
    search.onkeydown = (event) => {
      if (event.key === "Escape") {
        search.value = "";
        filters.dispatchEvent(new Event("input"));
      } else if (event.key === "Enter" && navigation.view !== "sheet" && queue.shown.length) {
        event.preventDefault();
        navigation.open(queue.shown[0].id);
      }
    };
    navigation.addEventListener("change", () => {
      // The contact sheet has no list, but follows the same filter and search.
      const home = find(navigation.view === "sheet" ? "#sheet-filters" : "#queue");
      if (filters.parentElement !== home) home.prepend(filters);
      this.#select(navigation.view === "photo" ? navigation.current : "");
    });
    queue.addEventListener("change", () => {
      this.#showCounts();
      this.#showRows();
    });
    queue.addEventListener("view", () => (this.#filter.value = queue.filter));
    this.#scroller.onscroll = () => this.#showRows();
    new ResizeObserver(() => this.#showRows()).observe(this.#scroller);
  }

  showAll() {
    this.#filter.value = "all";
    find("#search", HTMLInputElement).value = "";
    find(".filters").dispatchEvent(new Event("input"));
  }

  /** Marks the photo that is open, and brings it into view with the next few. @param {string} id */
  #select(id) {
    this.#current = id;
    const top = this.#queue.shown.findIndex((entry) => entry.id === id) * ROW_HEIGHT;
    const { scrollTop, clientHeight } = this.#scroller;
    if (top >= 0) this.#scroller.scrollTop = Math.min(top, Math.max(scrollTop, top + 3 * ROW_HEIGHT - clientHeight));
    this.#showRows();
  }

  #showCounts() {
    const queue = this.#queue;
    for (const option of this.#filter.options) {
      const [label, test] = FILTERS[option.value];
      option.label = `${label} (${number(queue.count(test))})`;
    }
    const [total, decided] = [queue.entries.size, queue.count((entry) => entry.decision !== "")];
    const waiting = queue.count((entry) => entry.status === "waiting");
    Object.assign(find("#progress"), { max: total, value: decided });
    const preparing = waiting ? ` · ${number(waiting)} to prepare` : "";
    find("#counts").replaceChildren(
      `${number(decided)} of ${number(total)} checked`,
      make("span", { className: "quiet" }, preparing),
    );
  }

  #showRows() {
    const { shown } = this.#queue;
    const list = find("#list ul");
    list.style.height = `${shown.length * ROW_HEIGHT}px`;
    find("#list > p").hidden = shown.length > 0;
    const first = Math.floor(this.#scroller.scrollTop / ROW_HEIGHT);
    const inView = shown.slice(first, first + Math.ceil(this.#scroller.clientHeight / ROW_HEIGHT) + 1);
    const earlier = this.#rows;
    this.#rows = new Map();
    inView.forEach((entry, index) => {
      const known = earlier.get(entry.id);
      const same = known?.entry.revision === entry.revision && known.entry.status === entry.status;
      const row = same ? known.row : this.#makeRow(entry, known?.row);
      row.style.top = `${(first + index) * ROW_HEIGHT}px`;
      row.children[0].ariaCurrent = String(entry.id === this.#current);
      this.#rows.set(entry.id, { entry, row });
    });
    // Rows that stay are not moved, which would drop the focus or a click under way.
    const rows = [...this.#rows.values()].map(({ row }) => row);
    for (const { row } of earlier.values()) if (!rows.includes(row)) row.remove();
    rows.forEach((row, index) => {
      if (list.children[index] !== row) list.insertBefore(row, list.children[index] ?? null);
    });
  }

  /** @param {Entry} entry @param {HTMLElement} [outdated] Lends its picture until the new one comes. */
  #makeRow(entry, outdated) {
    const picture = outdated?.querySelector(".thumbnail") ?? make("span", { className: "thumbnail" });
    const score = make("span", { className: "quiet" }, scoreOf(entry));
    const state = make("span", { className: "line" }, decisionBadge(entry, entry.status), score);
    const onclick = () => this.#navigation.open(entry.id);
    const button = make("button", { onclick }, picture, nameTag(entry.name), state);
    loadThumbnail(entry, "small", () => picture.isConnected).then((thumbnail) => {
      if (thumbnail) picture.replaceChildren(drawThumbnail(thumbnail, "filled"));
    });
    return make("li", {}, button);
  }
}
