/** Other outlines of the open photo, to compare with and to take: the model's, or each reader's. */

import * as api from "./api.js";
import { find, make, makeSvg } from "./dom.js";
import { farthestPoint, pathOf } from "./geometry.js";
import { areaOf } from "./labels.js";
import { report } from "./notices.js";
import { pixelsOf, ringsOf } from "./outline.js";
import { drawLabel, SKETCH, strokeRimmed } from "./pen.js";

/** @import {Command} from "./key_bindings.js" */
/** @import {Editor} from "./editor.js" */
/** @import {Other, Photo, Session} from "./types.js" */

// Each reader has a dash and a letter too, so that colour is never the only sign.
const DASHES = ["10 9", "0.1 8", "12 8 0.1 8", "4 9", "22 9"];

/** @param {Other} other */
const dashOf = ({ reader }) => DASHES[Math.max(0, reader) % DASHES.length].split(" ").map(Number);

/** Each reader's letter stands in a direction of its own. @param {number[][]} rings @param {number} turn From 0 to 1. */
function labelPlace(rings, turn) {
  const [across, down] = [Math.sin(2 * Math.PI * turn), -Math.cos(2 * Math.PI * turn)];
  return { point: farthestPoint(rings, [across, down]), across, down };
}

/** @param {Editor} editor @param {Session["mode"]} mode @returns {Command[]} */
export function setUpOthers(editor, mode) {
  if (mode !== "check" && mode !== "settle") return [];
  const { stage } = editor;
  const isSettling = mode === "settle";
  let isShown = isSettling;
  /** @type {string[]} */
  let names = [];
  /** @type {Other[]} */
  let others = [];
  /** @type {Photo | null} */
  let photo = null;
  /** @type {(ReturnType<typeof labelPlace> & {other: Other, path: Path2D})[]} */
  let drawn = [];

  find("#others").hidden = false;
  find("#others h3").textContent = isSettling ? "Readers" : "The model's outline";
  if (isSettling) {
    stage.colour = "#ffffff";
    document.body.style.setProperty("--outline", stage.colour);
  }
  // Wider than the outline above them, so that they show on both sides where they run together.
  stage.underlay = (pen) => {
    for (const { other, path } of isShown ? drawn : []) {
      pen.setLineDash(dashOf(other));
      strokeRimmed(pen, stage.placed(path), other.colour, 3.2);
    }
    pen.setLineDash([]);
  };
  stage.sketches.add((pen) => {
    for (const { other, point, across, down } of isShown && stage.showsOutline ? drawn : []) {
      const [x, y] = stage.viewport.toStage(point);
      drawLabel(pen, other.label, [x + 14 * across, y + 14 * down], other.colour);
    }
  });

  /** @param {Other[]} found */
  function show(found) {
    others = found;
    drawn = others.flatMap((other, index) => {
      const rings = ringsOf(other.outline);
      if (!rings.length) return [];
      const longest = rings.reduce((a, b) => (b.length > a.length ? b : a));
      return { other, path: new Path2D(pathOf(rings)), ...labelPlace([longest], index / others.length) };
    });
    find("#others ol").replaceChildren(...(isSettling ? others.map(row) : []));
    stage.repaint();
  }

  /** 1 is always reader A, also where A has no mask. Only a photo with a reader past the ninth counts its own. */
  const keyOf = (/** @type {Other} */ other) =>
    1 + (others.every(({ reader }) => reader < 9) ? other.reader : others.indexOf(other));

  /** @param {Other} other */
  function row(other) {
    const line = makeSvg("path", { d: "M4 8H36", stroke: other.colour, "stroke-dasharray": dashOf(other).join(" ") });
    const label = `Reader ${other.label}`;
    const title = make("span", { className: "who" }, names.length ? `${other.label}: ${names[other.reader]}` : label);
    const pixels = pixelsOf(other.outline);
    const size = make("small", {}, other.note || (pixels ? areaOf(pixels, editor.scale) : "no lesion"));
    const key = make("kbd", { ariaHidden: "true", hidden: keyOf(other) > 9 }, String(keyOf(other)));
    const button = make("button", { disabled: !other.outline, title: `Take the outline of ${label}` });
    button.append(makeSvg("svg", { viewBox: "0 0 40 16" }, line), title, size, key);
    button.onclick = () => take(other);
    return make("li", {}, button);
  }

  /** @param {Other} [other] */
  function take(other) {
    const outline = other?.outline;
    if (outline && editor.canEdit) editor.take(() => outline);
  }

  async function load() {
    const asked = photo;
    show(asked?.readers ?? []);
    if (isSettling || !isShown || !asked) return;
    try {
      const outline = await api.modelOutline(asked.entry.id);
      if (asked === photo) show([{ label: "Model", reader: -1, colour: SKETCH, outline, note: "" }]);
    } catch (error) {
      report("The model's outline cannot be shown", error);
    }
  }

  editor.addEventListener("change", () => {
    if (photo === editor.photo) return;
    photo = editor.photo;
    load();
  });

  /** @type {Command} */
  const toggle = {
    name: isSettling ? "show-readers" : "show-model",
    label: isSettling ? "Hide or show the readers' outlines" : "Show or hide the model's outline",
    keys: ["x"],
    pressed: () => isShown,
    run() {
      isShown = !isShown;
      load();
    },
  };
  if (!isSettling) {
    const [enabled, run] = [() => editor.canEdit, () => editor.take(api.modelOutline)];
    return [toggle, { name: "take-model", label: "Take the model's outline", keys: ["t"], enabled, run }];
  }
  return [
    toggle,
    ...[..."123456789"].map((key, index) => {
      const label = index < 3 ? `Take the outline of reader ${"ABC"[index]}` : "";
      return { label, keys: [key], run: () => take(others.find((other) => keyOf(other) === index + 1)) };
    }),
    {
      name: "names",
      label: "Show names",
      keys: [],
      async run() {
        names = names.length ? [] : await api.readerNames();
        find("[data-command=names]").textContent = names.length ? "Hide names" : "Show names";
        show(others);
      },
    },
  ];
}
