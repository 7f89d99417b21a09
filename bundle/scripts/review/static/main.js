/**
 * Puts the page together. It is plain ES modules, with no build step: `npm run lint` checks them, and
 * `pytest tests/review` works the page in Chromium.
 *
 * types.js describes what passes between the page and the server, and keymap.js lists the commands. The page holds
 * the open photo's lesions and their undo history, and sends them with each edit. The server keeps nothing of an edit
 * until it is saved.
 */

import * as api from "./api.js";
import { find } from "./dom.js";
import { setUpDone } from "./done_screen.js";
import { Editor } from "./editor.js";
import { dropStrayClicks } from "./glance.js";
import { bindCommands } from "./key_bindings.js";
import { keymap } from "./keymap.js";
import { isBlind, setUpMode } from "./mode_titles.js";
import { Navigation } from "./navigation.js";
import { report } from "./notices.js";
import { Queue } from "./queue.js";
import { QueueList } from "./queue_list.js";
import { setUpPanel } from "./side_panel.js";
import { UndoHistory } from "./undo.js";

/** With --from, the first photo waits this long for the comparisons, so that it is the one that differs most. */
const COMPARING_MS = 1500;

try {
  const session = await api.session();
  setUpMode(session.mode);
  const queue = new Queue();
  const editor = new Editor(queue);
  const navigation = new Navigation(queue, editor);
  const list = new QueueList(queue, navigation);
  const history = new UndoHistory(navigation, editor, queue);
  setUpPanel(editor);
  setUpDone(queue, session);
  find("#go-on").onclick = () => {
    list.showAll();
    navigation.open();
  };

  const refreshButtons = bindCommands(keymap(editor, navigation, history, session.mode));
  for (const source of [editor, navigation, navigation.sheet, history])
    source.addEventListener("change", refreshButtons);
  refreshButtons();
  dropStrayClicks();
  // Enter also ends a question, a text or a polygon, and the double of that press must not accept.
  addEventListener("keyup", ({ key }) => {
    if (key === "Enter") for (const { glance } of [editor, navigation.sheet]) glance.restart();
  });

  const reviewer = find("#reviewer", HTMLInputElement);
  reviewer.value = queue.reviewer = sessionStorage.getItem(location.search) ?? session.reviewer;
  reviewer.readOnly = isBlind(); // The folder belongs to one reader.
  reviewer.oninput = () => {
    queue.reviewer = reviewer.value.trim();
    sessionStorage.setItem(location.search, queue.reviewer); // For this link alone: a new --reviewer wins.
  };
  list.showAll();
  await queue.start(session.mode === "check" || session.mode === "settle" ? COMPARING_MS : 0);
  await navigation.open();
} catch (error) {
  report("The review could not start", error);
}
