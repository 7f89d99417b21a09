/** Ties each command to its keys, its buttons and its line in the help, so that the three cannot disagree. */

import { find, make } from "./dom.js";

/**
 * @typedef {object} Command
 * @property {string} [name] The `data-command` of its buttons.
 * @property {string} label Without one, the help leaves it out.
 * @property {string[]} keys As in `KeyboardEvent.key`, letters in lower case; "Ctrl+" is Command on a Mac too.
 * @property {() => unknown} run
 * @property {boolean} [repeats] Whether holding the key repeats it. A decision never does.
 * @property {() => boolean} [enabled]
 * @property {() => boolean} [ready] False for the moment in which a decision would be too quick to count.
 * @property {() => boolean} [pressed]
 *
 * @typedef {{title: string, views: string[], commands: Command[]}} Group
 */

/** @type {Record<string, string>} */
const SIGNS = {
  ArrowLeft: "←",
  ArrowRight: "→",
  ArrowUp: "↑",
  ArrowDown: "↓",
  Escape: "Esc",
  Delete: "Del",
  Backspace: "⌫",
};

/** @param {string} key */
const signOf = (key) => SIGNS[key] ?? key.replace(/\b[a-z]$/, (letter) => letter.toUpperCase());

/** @type {Record<string, string>} */
const PUNCTUATION = { BracketLeft: "[", BracketRight: "]", Comma: ",", Period: "." };

/** A letter of another script, such as Cyrillic, counts as the key in its place on a US keyboard. */
function latin(/** @type {KeyboardEvent} */ { key, code }) {
  if (code.startsWith("Digit") && !"?/+=-.,[]".includes(key)) return code.slice(5); // French digits need Shift.
  if (!/^[\p{L}\p{M}]$/u.test(key) || /\p{Script=Latin}/u.test(key)) return key;
  return PUNCTUATION[code] ?? code.replace("Key", "");
}

/** @param {KeyboardEvent} event */
function keyOf(event) {
  const key = latin(event).replace(/^.$/, (letter) => letter.toLowerCase());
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
  const commands = groups.flatMap((group) => group.commands);
  const buttons = [...document.querySelectorAll("button")].flatMap((button) => {
    if (!button.dataset.command) return [];
    const command = commands.find(({ name }) => name === button.dataset.command);
    if (!command) button.hidden = true; // This mode of review has no such command.
    return command ? { button, command } : [];
  });

  function refresh() {
    for (const { button, command } of buttons) {
      button.disabled = command.enabled?.() === false;
      if (command.ready) button.ariaDisabled = String(!command.ready());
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
    // The browser would press the button that has the focus again and again.
    if (event.repeat && event.key === "Enter") return event.preventDefault();
    if (document.querySelector("dialog[open]") || isForControl(event)) return;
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
      .filter(({ keys, label }) => keys.length && label)
      .map(({ label, keys }) => {
        const signs = keys.map((key) => make("kbd", {}, signOf(key)));
        return make("div", { className: "line" }, label, make("span", {}, ...signs));
      });
    if (lines.length) find("#keys").append(make("section", {}, make("h3", {}, title), ...lines));
  }
  return refresh;
}
