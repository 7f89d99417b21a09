/** Telling the user things, and asking. */

import { Unreachable } from "./api.js";
import { find, make } from "./dom.js";
import { Glance } from "./glance.js";
import { withCode } from "./labels.js";

const problem = find("#problem");
find("#problem button").onclick = dismiss;

export function dismiss() {
  problem.hidden = true;
}

/** Says what went well, and takes down the last problem. @param {string} text */
export function say(text) {
  find("#said").textContent = text;
  dismiss();
}

export function sayTooQuick() {
  note("Nothing was decided here, because this had only just appeared. Look, then press again.");
}

export function sayHidden() {
  note("Nothing was accepted, because the outlines were hidden. Look, then press again.");
}

/** Something to notice, though nothing went wrong. @param {string} text */
export function note(text) {
  find("#problem span").replaceChildren(...withCode(text));
  Object.assign(problem, { hidden: false, className: "note" });
}

/** A problem that lasts until its cause is gone; "" takes it down. @param {string} text */
export function showOutage(text) {
  const outage = find("#offline");
  outage.hidden = !text;
  // A screen reader would read it out again at each poll.
  if (outage.dataset.text !== text) outage.replaceChildren(make("span", {}, ...withCode(text)));
  outage.dataset.text = text;
}

/** @param {string} text */
export function warn(text) {
  find("#said").textContent = "";
  note(text);
  problem.className = "";
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/** @param {string} outcome What did not happen. @param {unknown} error */
export function report(outcome, error) {
  if (error instanceof Unreachable) showOutage(error.message);
  warn(error instanceof Unreachable ? `${outcome}.` : `${outcome}: ${messageOf(error)}`);
}

/** @param {HTMLDialogElement} dialog @returns {Promise<string>} The button's value, or "" after Escape. */
export function answerTo(dialog) {
  // The browser reports a closing late, and a quick person has opened the dialog again by then. So give the earlier
  // question its answer now, and ignore a report that finds the dialog open.
  dialog.dispatchEvent(new Event("close"));
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", function answer() {
      if (dialog.open) return;
      dialog.removeEventListener("close", answer);
      resolve(dialog.returnValue);
    });
  });
}

/**
 * @param {string} title
 * @param {string} text
 * @param {Record<string, string>} answers Labels by value. Enter picks the first, so that one must lose nothing.
 */
export function ask(title, text, answers) {
  find("#question h2").textContent = title;
  find("#question p").textContent = text;
  const buttons = Object.entries(answers).map(([value, label]) => make("button", { value }, label));
  buttons[0].className = "primary";
  find("#question .answers").replaceChildren(...buttons);
  // The press that brought the question up, or its double, must not answer it.
  const glance = new Glance(() => {
    for (const button of buttons) button.ariaDisabled = String(!glance.isOver);
  });
  glance.restart();
  find("#question form").onsubmit = () => glance.precededInput;
  return answerTo(find("#question", HTMLDialogElement));
}
