// The data, elements, and the topics' names. Text from the fit enters the page only as text nodes.

const data = JSON.parse(document.getElementById("data").textContent);
const { groups, vocabulary } = data;
const topics = groups[0]?.items ?? [];
const byId = (id) => document.getElementById(id);

groups.forEach((group, number) => {
  group.number = number;
  group.size = group.items.reduce((sum, item) => sum + item.size, 0) || 1;
  group.items.forEach((item, at) => Object.assign(item, { group, at, href: `#item/${number}/${at}` }));
});

function build(element, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value != null) element.setAttribute(key, value);
  }
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}
const h = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);
const s = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const card = (title, ...body) => h("section", { class: "card" }, h("h3", {}, title), body);
const note = (text) => h("p", { class: "note" }, text);
const whole = (value) => Math.round(value).toLocaleString("en");
const percent = (share) => `${(100 * share).toFixed(Math.abs(share) < 0.01 ? 2 : 1)}%`;
const brief = (value) => String(+value.toPrecision(3));
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const greatest = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
const least = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);
const descending = (list, score) =>
  list.map((each) => [score(each), each]).sort((a, b) => b[0] - a[0]).map((pair) => pair[1]);
const shortened = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

function colour(item) {
  if (item.group.kind === "members") return "var(--accent)";
  return data.colours[(item.colour ?? item.at) % data.colours.length];
}

function topWords(item, count) {
  if (item.group.kind !== "topics") {
    // Every value of a level has much of the largest topics, so those that it has more of say most.
    const excess = ([at, weight]) => weight / item.size - topics[at].size / groups[0].size;
    const words = descending(item.links?.[0] ?? [], excess).map(([at]) => topics[at].name || topWords(topics[at], 1)[0]);
    return [...new Set(words)].slice(0, count);
  }
  if (!item.size) return ["(unused)"];
  return item.terms ? item.terms.slice(0, count).map(([term]) => vocabulary[term][0]) : [item.summary];
}

const described = (item, count = 4) => item.name || topWords(item, count).join(", ");
const titled = (item, count) => (item.group.kind === "members" ? item.label : `${item.label} ${described(item, count)}`);
const badge = (item) => h("span", { class: "badge clip", style: `--c: ${colour(item)}` }, item.label);

function caption(item) {
  if (item.group.kind === "members") return [item.label];
  return [badge(item), " ", item.name ? h("b", {}, item.name) : described(item)];
}

// Edits stay in this browser until they are downloaded and given to the fit.
const names = {
  items: groups.flatMap((group) => group.items).filter((item) => "name" in item),
  store: `nommc-names-${data.key}`,
  key: (item) => JSON.stringify([item.of, item.key]),
  edited: () => names.items.filter((item) => item.name !== item.saved),

  restore() {
    let kept = {};
    try {
      kept = JSON.parse(localStorage.getItem(names.store)) ?? {};
    } catch {
      // A browser may forbid storage. Then edits last as long as the page.
    }
    for (const item of names.items) {
      // An edit is void once the fit's own name has changed.
      const [saved, name] = kept[names.key(item)] ?? [];
      item.saved = item.name;
      if (saved === item.saved) item.name = name;
    }
    names.announce();
  },

  set(item, name) {
    for (const twin of names.items) if (twin.of === item.of && twin.key === item.key) twin.name = name;
    const edits = names.edited().map((each) => [names.key(each), [each.saved, each.name]]);
    try {
      localStorage.setItem(names.store, JSON.stringify(Object.fromEntries(edits)));
    } catch {
      window.onbeforeunload = edits.length ? (event) => event.preventDefault() : null;
    }
    names.announce();
  },

  announce() {
    const count = names.edited().length;
    byId("unsaved").hidden = !count;
    byId("unsaved-count").textContent = `${counted(count, "name")} not yet in the fit.`;
  },

  download() {
    // The apostrophe keeps a spreadsheet from running a name as a formula. nommc takes it off again.
    const cell = (text) => `"${text.replace(/^(?=\s*[=+\-@＝＋－＠])/, "'").replaceAll('"', '""')}"`;
    const rows = names.edited().map((item) => [item.of, item.key, item.name].map(cell).join(","));
    const file = new Blob([`\ufeffof,topic,name\n${rows.join("\n")}\n`], { type: "text/csv" });
    h("a", { href: URL.createObjectURL(file), download: "names.csv" }).click();
  },
};
