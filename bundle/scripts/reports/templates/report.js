const { gallery, order, group, search, shown, viewer, previous, next, place, outlines, done } = Object.fromEntries(
  [...document.querySelectorAll("[id]")].map((element) => [element.id, element]),
);
const cards = [...gallery.children];
const collator = new Intl.Collator(undefined, { numeric: true });
const orders = {
  rising: (a, b) => a.dataset.score - b.dataset.score,
  falling: (a, b) => b.dataset.score - a.dataset.score,
  name: (a, b) => collator.compare(a.dataset.name, b.dataset.name),
};

// macOS spells an accent as a mark of its own, and Windows writes paths with backslashes.
function plain(text) {
  return text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replaceAll("\\", "/").trim();
}

function isNamed(card, query) {
  // A card may be named after the photo's mask, which has another ending.
  const stem = query.replace(/\.(jpe?g|png|bmp|tiff?|webp|gif|heic|avif|jp2|dcm|nii(\.gz)?)$/, "");
  const name = plain(card.dataset.name);
  return name.includes(query) || (stem !== query && [".", "_", "-"].some((sign) => `${name}.`.includes(stem + sign)));
}

function groupsOf(card) {
  return [...card.querySelectorAll(".badge")].map((badge) => badge.dataset.text);
}

function filter() {
  const query = plain(search.value);
  for (const card of cards) {
    card.hidden = !isNamed(card, query) || (group.value !== "" && !groupsOf(card).includes(group.value));
  }
  shown.value = `${cards.filter((card) => !card.hidden).length} of ${cards.length} shown`;
}

function sort() {
  gallery.append(...cards.toSorted(orders[order.value]));
}

function showGroup(name) {
  [group.value, search.value] = [name, ""];
  filter();
}

function enlargeable() {
  return [...gallery.querySelectorAll("figure:not([hidden]) > button")];
}

let enlarged; // the button of the card that the viewer shows

function enlarge(button) {
  enlarged = button;
  const pictures = Object.assign(document.createElement("div"), { className: "pictures" });
  pictures.append(...button.cloneNode(true).children);
  viewer.querySelector("figure").replaceChildren(pictures, button.nextElementSibling.cloneNode(true));
  place.value = `${enlargeable().indexOf(button) + 1} of ${enlargeable().length}`;
  if (!viewer.open) viewer.showModal();
}

function step(by) {
  const buttons = enlargeable();
  enlarge(buttons.at((buttons.indexOf(enlarged) + by) % buttons.length));
}

function link(anchor, action) {
  anchor.href = "#photos";
  anchor.addEventListener("click", action);
}

// A name in a table becomes a link only if the gallery has something to show for it.
const groups = new Set(cards.flatMap(groupsOf));
for (const anchor of document.querySelectorAll("a[data-group]")) {
  if (groups.has(anchor.dataset.group)) link(anchor, () => showGroup(anchor.dataset.group));
}
for (const anchor of document.querySelectorAll("a[data-photo]")) {
  const button = cards.find((card) => card.dataset.name === anchor.dataset.photo)?.querySelector("button");
  if (!button) continue;
  link(anchor, (event) => {
    event.preventDefault();
    if (button.parentElement.hidden) showGroup("");
    enlarge(button);
  });
}

order.addEventListener("input", sort);
group.addEventListener("input", filter);
search.addEventListener("input", filter);
for (const button of enlargeable()) button.addEventListener("click", () => enlarge(button));
previous.addEventListener("click", () => step(-1));
next.addEventListener("click", () => step(1));
done.addEventListener("click", () => viewer.close());
// The second half of a double click on a card must not press what has just appeared under the pointer.
viewer.addEventListener("mousedown", (event) => {
  if (event.detail === 1) viewer.dataset.pressed = "yes";
});
viewer.addEventListener(
  "click",
  (event) => {
    if (event.detail > 1 && !viewer.dataset.pressed) event.stopPropagation();
    else if (event.target === viewer) viewer.close();
  },
  { capture: true },
);
viewer.addEventListener("close", () => {
  delete viewer.dataset.pressed;
  if (gallery.contains(document.activeElement)) enlarged.focus();
});
document.addEventListener("keydown", (event) => {
  if (!viewer.open || event.altKey || event.ctrlKey || event.metaKey) return;
  ({ ArrowLeft: previous, ArrowRight: next, KeyO: outlines })[event.code]?.click();
});
// After Back, the browser restores the controls without an input event.
addEventListener("pageshow", () =>
  setTimeout(() => {
    sort();
    filter();
  }),
);
filter();
