const [gallery, order, group, search, shown, viewer] = ["gallery", "order", "group", "search", "shown", "viewer"].map(
  (id) => document.getElementById(id),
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
  return name.includes(query) || (stem !== query && [".", "_", "-"].some((next) => `${name}.`.includes(stem + next)));
}

function filter() {
  const query = plain(search.value);
  for (const card of cards) {
    const badges = [...card.querySelectorAll(".badge")].map((badge) => badge.dataset.text);
    card.hidden = !isNamed(card, query) || (group.value !== "" && !badges.includes(group.value));
  }
  shown.value = `${cards.filter((card) => !card.hidden).length} of ${cards.length} shown`;
}

function sort() {
  gallery.append(...cards.toSorted(orders[order.value]));
}

function enlarge(button) {
  const pictures = Object.assign(document.createElement("div"), { className: "pictures" });
  pictures.append(...[...button.children].map((picture) => picture.cloneNode()));
  viewer.querySelector("figure").replaceChildren(pictures, button.nextElementSibling.cloneNode(true));
  viewer.showModal();
}

order.addEventListener("input", sort);
group.addEventListener("input", filter);
search.addEventListener("input", filter);
for (const button of gallery.querySelectorAll("button")) button.addEventListener("click", () => enlarge(button));
viewer.addEventListener("click", () => viewer.close());
// After Back, the browser puts the controls as they were, and tells no listener.
addEventListener("pageshow", () =>
  setTimeout(() => {
    sort();
    filter();
  }),
);
filter();
