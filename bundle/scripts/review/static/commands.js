/** Ties each command to its keys, its buttons and its line in the help, so that the three cannot disagree. */

import { find, make } from "./dom.js";

/**
 * @typedef {object} Command
 * @property {string} [name] The `data-command` of its buttons.
 * @property {string} label
 * @property {string[]} keys As in `KeyboardEvent.key`, letters in lower case; "Ctrl+" is Command on a Mac too.
 * @property {() => unknown} run
 * @property {boolean} [repeats] Whether holding the key repeats it. A decision never does.
 * @property {() => boolean} [enabled]
 * @property {() => boolean} [pressed]
 *
 * @typedef {{title: string, views: string[], commands: Command[]}} Group
 */

/** @type {Record<string, string>} */
const SIGNS = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", Escape: "Esc" };

/** @param {string} key */
const signOf = (key) => SIGNS[key] ?? key.replace(/\b[a-z]$/, (letter) => letter.toUpperCase());

/** @param {KeyboardEvent} event */
function keyOf(event) {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  // AltGr, with which many keyboards type [ and ], counts as Ctrl+Alt.
  if (event.getModifierState("AltGraph")) return key;
  if (event.ctrlKey || event.metaKey) return `Ctrl+${event.shiftKey ? "Shift+" : ""}${key}`;
  return event.altKey && !"[]".includes(key) ? `Alt+${key}` : key;
}

/** Whether the control that has the focus needs this key itself. @param {KeyboardEvent} event */
function isForControl({ target, key }) {
  if (!(target instanceof HTMLElement)) return false;
  if (target.matches("select, input:is([type=text], [type=search])")) {
    if (key === "Escape" || (key === "Enter" && target.matches("input"))) target.blur();
    return true;
  }
  return target.matches("button") ? key === "Enter" : target.matches("[type=range]") && key.startsWith("Arrow");
}

/** A control used with the pointer gives up the focus, so that Enter goes on meaning "accept". */
function releaseFocusAfterPointer() {
  let byPointer = false;
  addEventListener("pointerdown", () => (byPointer = true), true);
  addEventListener("keydown", () => (byPointer = false), true);
  for (const [type, selector] of [
    ["click", "button, [type=checkbox], [type=range]"],
    ["change", "select, [type=range]"],
  ]) {
    addEventListener(type, () => {
      const focused = document.activeElement;
      if (byPointer && focused instanceof HTMLElement && focused.matches(selector) && !focused.closest("dialog")) {
        focused.blur();
      }
    });
  }
}

/** @param {Group[]} groups @returns {() => void} Brings the buttons up to date. */
export function bindCommands(groups) {
  const buttons = groups
    .flatMap((group) => group.commands)
    .flatMap((command) =>
      [...document.querySelectorAll("button")]
        .filter((button) => command.name && button.dataset.command === command.name)
        .map((button) => ({ button, command })),
    );

  function refresh() {
    for (const { button, command } of buttons) {
      button.disabled = command.enabled?.() === false;
      if (command.pressed) button.ariaPressed = String(command.pressed());
    }
  }

  /** @param {Command} command */
  function run(command) {
    if (command.enabled?.() !== false) command.run();
    refresh();
  }

  for (const { button, command } of buttons) {
    button.onclick = () => run(command);
    const [key] = command.keys;
    if (!key) continue;
    button.title = `${command.label} (${signOf(key)})`;
    button.ariaKeyShortcuts = key.replace("Ctrl", "Control");
    if (!button.matches(".icon, .link")) button.append(make("kbd", { ariaHidden: "true" }, signOf(key)));
  }

  addEventListener("keydown", (event) => {
    if (document.querySelector("dialog[open]")) {
      // A key held down to save must not also answer the question that the save brings up.
      if (event.repeat && event.key === "Enter") event.preventDefault();
      return;
    }
    if (isForControl(event)) return;
    const command = groups
      .filter((group) => group.views.includes(document.body.dataset.view ?? ""))
      .flatMap((group) => group.commands)
      .find(({ keys }) => keys.includes(keyOf(event)));
    if (!command) return;
    event.preventDefault();
    // A stroke or a click under way belongs to this photo and this tool.
    if (document.querySelector("#stage.pressed")) return;
    if (command.repeats || !event.repeat) run(command);
  });
  releaseFocusAfterPointer();

  for (const { title, commands } of groups) {
    const lines = commands
      .filter(({ keys }) => keys.length)
      .map(({ label, keys }) => {
        const signs = keys.map((key) => make("kbd", {}, signOf(key)));
        return make("div", { className: "line" }, label, make("span", {}, ...signs));
      });
    find("#keys").append(make("section", {}, make("h3", {}, title), ...lines));
  }
  return refresh;
}
