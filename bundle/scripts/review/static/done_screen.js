/** The last screen: what was decided, and what to do next. */

import { find, make } from "./dom.js";
import { badge, counted, number, stateOf } from "./labels.js";
import { isOpen } from "./queue.js";

/** @import {Queue} from "./queue.js" */
/** @import {Session} from "./types.js" */

/** @param {Queue} queue @param {Session} session */
export function setUpDone(queue, { folder, nextSteps }) {
  find("#folder").textContent = folder;
  for (const [purpose, command] of nextSteps) {
    const copy = make("button", { className: "link", ariaLabel: `Copy ${command}` }, "Copy");
    copy.onclick = () => navigator.clipboard.writeText(command).then(() => copy.replaceChildren("Copied"));
    find("#next-steps").append(
      make("dt", {}, purpose),
      make("dd", { className: "line" }, make("code", {}, command), copy),
    );
  }
  queue.addEventListener("change", () => {
    const left = queue.count(isOpen);
    const errors = queue.count((entry) => !entry.decision && entry.status === "error");
    const whole = errors ? "Every photo that could be outlined is checked" : "Every photo is checked";
    find("#go-on").hidden = left === 0;
    find("#done-title").textContent = left ? `This list is done, with ${counted(left, "other photo")} to go` : whole;
    const tally = ["accepted", "corrected", "outlined", "no lesion", "unusable"].flatMap((state) => {
      const count = queue.count((entry) => stateOf(entry) === state);
      return count ? badge(state, `${number(count)} ${state === "no lesion" ? "with no lesion" : state}`) : [];
    });
    if (errors) tally.push(badge("error", counted(errors, "error")));
    find("#tally").replaceChildren(...tally);
  });
}
