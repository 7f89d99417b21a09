const [gallery, order, group, search, shown] = ["gallery", "order", "group", "search", "shown"].map(
  (id) => document.getElementById(id),
);
const cards = [...gallery.children];
const orders = {
  rising: (a, b) => a.dataset.score - b.dataset.score,
  falling: (a, b) => b.dataset.score - a.dataset.score,
  name: (a, b) => a.dataset.name.localeCompare(b.dataset.name, undefined, { numeric: true }),
};

function filter() {
  for (const card of cards) {
    const named = card.dataset.name.toLowerCase().includes(search.value.toLowerCase());
    card.hidden = !named || (group.value !== "" && card.dataset.group !== group.value);
  }
  shown.value = `${cards.filter((card) => !card.hidden).length} shown`;
}

order.addEventListener("input", () => gallery.append(...cards.sort(orders[order.value])));
group.addEventListener("input", filter);
search.addEventListener("input", filter);
filter();
