/** Puts the page together. */

import * as api from "./api.js";
import { bindCommands } from "./commands.js";
import { find } from "./dom.js";
import { setUpDone } from "./done.js";
import { Editor } from "./editor.js";
import { keymap } from "./keymap.js";
import { List } from "./list.js";
import { Navigation } from "./navigation.js";
import { report } from "./notices.js";
import { setUpPanel } from "./panel.js";
import { Queue } from "./queue.js";
import { Sheet } from "./sheet.js";

const queue = new Queue();
const editor = new Editor(queue);
const navigation = new Navigation(queue, editor);
const list = new List(queue, (id) => navigation.open(id));
const sheet = new Sheet(queue, (id) => navigation.open(id));
setUpPanel(editor);
find("#go-on").onclick = () => {
  list.showAll();
  navigation.open();
};

const refreshButtons = bindCommands(keymap(editor, navigation, sheet));
for (const source of [editor, navigation, sheet]) source.addEventListener("change", refreshButtons);
navigation.addEventListener("change", () => list.select(navigation.view === "photo" ? navigation.current : ""));
refreshButtons();

try {
  const session = await api.session();
  const reviewer = find("#reviewer", HTMLInputElement);
  reviewer.value = queue.reviewer = sessionStorage.getItem(location.search) ?? session.reviewer;
  reviewer.oninput = () => {
    queue.reviewer = reviewer.value.trim();
    sessionStorage.setItem(location.search, queue.reviewer); // For this link alone: a new --reviewer wins.
  };
  setUpDone(queue, session);
  await queue.start();
  await navigation.open();
} catch (error) {
  report("The review could not start", error);
}
