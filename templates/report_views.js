// The tabs, search, and which of them the address shows.

const content = (...parts) => h("div", { class: "content" }, parts);
const sidebars = new Map();

function entry(item) {
  const named = item.group.kind !== "members";
  return h("a", { class: "entry", href: item.href, title: titled(item, 10) },
    named ? badge(item) : h("span"),
    h("span", { class: "clip" }, item.name ? h("b", {}, item.name) : named ? described(item, 5) : item.label),
    h("span", { class: "faint" }, named ? percent(item.size / item.group.size) : whole(item.count)));
}

function sidebar(group) {
  const list = h("div", { class: "list" }), entries = group.items.map(entry);
  const byLabel = (a, b) => a.label.localeCompare(b.label, undefined, { numeric: true });
  const sort = () => {
    const items = order.value === "size" ? descending(group.items, (item) => item.size) : [...group.items].sort(byLabel);
    list.replaceChildren(...items.map((item) => entries[item.at]));
  };
  const order = h("select", { "aria-label": "Order", onchange: sort },
    h("option", { value: "size" }, "by size"), h("option", { value: "label" }, "in order"));
  const count = whole(group.items.length) + (group.total > group.items.length ? ` of ${whole(group.total)}` : "");
  const what = group.kind === "level" ? `values of ${group.title}` : group.title;
  sort();
  return {
    element: h("aside", {}, h("div", { class: "tools" }, `${count} ${what}`, order), list),
    select(item) {
      list.querySelector(".current")?.classList.remove("current");
      entries[item.at].classList.add("current");
      entries[item.at].scrollIntoView({ block: "nearest" });
    },
    rename(item) {
      entries[item.at].replaceChildren(...entry(item).childNodes);
    },
  };
}

function itemView(number, at) {
  const group = groups[number], item = group?.items[at] ?? descending(group?.items ?? [], (each) => each.size)[0];
  if (!item) return modelView();
  if (!sidebars.has(group)) sidebars.set(group, sidebar(group));
  const side = sidebars.get(group);
  const renamed = () => {
    side.rename(item);
    for (const other of [...sidebars.keys()]) if (other !== group) sidebars.delete(other);
  };
  const tab = group.kind === "level" ? "#hierarchy" : `#item/${number}`;
  return { tab, side: side.element, page: content(itemPage(item, renamed)), shown: () => side.select(item) };
}

function hierarchyView() {
  const title = (flow) => `From ${groupTitle(groups[flow.from])} to ${groupTitle(groups[flow.to])}`;
  return { tab: "#hierarchy", page: content(data.flows.map((flow) => card(title(flow), flowChart(flow)))) };
}

/** Shows the first of many things, and a button for the next. */
function paged(list, size, holder, make) {
  let shown = 0;
  const next = () => {
    holder.append(...list.slice(shown, (shown += size)).map(make));
    button.hidden = shown >= list.length;
  };
  const button = h("button", { onclick: next }, "Show more");
  next();
  return [holder, button];
}

function trendPanels(trend) {
  const items = Object.keys(trend.values).map((at) => groups[trend.group].items[at]);
  const grid = h("div", { class: trend.kind === "terms" ? "columns" : "multiples" });
  if (trend.kind === "terms") {
    return paged([...trend.points.keys()], 12, grid, (term) => {
      const entries = items.map((item) =>
        ({ label: caption(item), href: item.href, tint: colour(item), value: trend.values[item.at][term] }));
      const ends = descending(entries, (each) => each.value[0]).filter((_, rank) => rank < 15 || rank >= items.length - 15);
      return card(String(trend.points[term]), intervals(ends, brief), items.length > 30 && note("The 15 highest and lowest."));
    });
  }
  const estimates = (item) => trend.values[item.at].map((value) => value[0]);
  const moving = descending(items, (item) => greatest(estimates(item)) - least(estimates(item)));
  return paged(moving, 48, grid, (item) =>
    h("section", { class: "card" }, h("a", { class: "clip", href: item.href }, caption(item)), trendChart(trend, item, 280)));
}

function effectsView(number) {
  const trend = data.trends[number] ?? data.trends[0];
  if (!trend) return modelView();
  const choices = data.trends.map((each, at) =>
    h("a", { href: `#effects/${at}`, class: each === trend ? "current" : null }, each.title));
  const order = trend.kind === "terms" ? "" : " The topics that vary most come first.";
  return { tab: "#effects", page: content(h("nav", {}, choices), note(trend.note + order), trendPanels(trend)) };
}

function convergenceCard() {
  if (data.trace.length < 2) return card("Convergence", "The trace has a point for every tenth sweep, and needs two.");
  const chart = (title, points) => h("div", {},
    curve(points.map((point) => point[0]), points.map((point) => [point[1]]), { format: whole, width: 640, margin: 84 }),
    note(title));
  const late = data.trace.slice((data.trace.length - 1) >> 1);
  return card("Convergence", h("div", { class: "columns" },
    chart("The log joint in nats, by sweep.", data.trace),
    chart("The second half. If it still climbs, sweep on.", late)));
}

function modelView() {
  return { tab: "#model", page: content(convergenceCard(), byId("model").content.cloneNode(true)) };
}

const folded = (text) => text.normalize("NFD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
let foldedTerms;

/** For each word that is known: the terms that are just that word, or else the commonest that start with it. */
function matchingTerms(words) {
  foldedTerms ??= vocabulary.map(([term]) => folded(term));
  const where = (test) => vocabulary.filter((_, at) => test(foldedTerms[at]));
  const near = (word) => descending(where((term) => term.startsWith(word)), (term) => term[1]).slice(0, 12);
  const exact = (word) => where((term) => term === word);
  const each = words.map((word) => (exact(word).length ? exact(word) : near(word))).filter((terms) => terms.length);
  return { each, suggested: [...new Set(words.flatMap(near))].map(([term]) => term) };
}

/** By the likelihood of the query, times the item's size to the power of a half, so that tiny ones do not lead. */
function ranked(group, each) {
  const chances = each.map((terms) => {
    const own = new Map();
    for (const [at, count] of terms.flatMap((term) => term[2])) own.set(at, (own.get(at) ?? 0) + count / topics[at].size);
    return { own, floor: (0.01 * terms.reduce((sum, term) => sum + term[1], 0)) / groups[0].size };
  });
  const scored = group.items.flatMap((item) => {
    const mixture = group.number ? item.links?.[0] ?? [] : [[item.at, item.size]];
    const found = chances.map(({ own }) => mixture.reduce((sum, [at, n]) => sum + n * (own.get(at) ?? 0), 0) / item.size);
    const mean = found.reduce((sum, chance, at) => sum + Math.log(chance + chances[at].floor), 0) / found.length;
    return found.some((chance) => chance > 0) ? [[item.at, Math.exp(mean) * Math.sqrt(item.size)]] : [];
  });
  const top = descending(scored, (pair) => pair[1]).slice(0, 12);
  return top.map(([at, score]) => [at, score / top[0][1]]);
}

function searchView(query) {
  const words = folded(query).split(/\s+/).filter(Boolean).slice(0, 20), { each, suggested } = matchingTerms(words);
  const spaced = (text) => ` ${text.replace(/[^\p{L}\p{M}\p{N}]+/gu, " ").trim()}`, starts = words.map(spaced);
  const holds = (text) => starts.every((start) => text.includes(start));
  const called = groups.flatMap((group) => group.items).filter((item) => holds(spaced(folded(`${item.label} ${item.name ?? ""}`))));
  const quoted = data.documents.filter((one) => one.words && holds((one.text ??= spaced(folded([one.id, one.title, ...one.words].join(" "))))));
  const cards = groups.map((group) => {
    const pairs = ranked(group, each);
    return pairs.length > 0 && card(`${groupTitle(group)} about this`, bars(group, pairs, (score) => score.toFixed(2)));
  });
  const found = [
    called.length > 0 && card("Names", h("div", { class: "chips" },
      called.slice(0, 60).map((item) => h("a", { class: "chip clip", href: item.href }, titled(item))))),
    suggested.length > 0 && card("Terms", termChips(suggested)),
    cards.some(Boolean) && h("div", { class: "columns" }, cards),
    quoted.length > 0 && card(`${counted(quoted.length, "document")} of those on this page`, paged(quoted, 6, h("div"), (one) => quotation(one))),
  ];
  return { page: content(found.some(Boolean) ? found : card("Search", `Nothing on this page matches “${query}”.`)) };
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function route() {
  const [name, first, second] = location.hash.slice(1).split("/"), search = byId("search");
  const query = name === "search" ? decoded(first ?? "") : "";
  const views = new Map([["hierarchy", hierarchyView], ["effects", () => effectsView(+first)], ["model", modelView]]);
  const view = query.trim() ? searchView(query) : (views.get(name) ?? (() => itemView(+first || 0, +second)))();
  if (search.value !== query) search.value = query;
  // A sidebar that stays is left in place, so that it keeps its scroll position and focus.
  for (const child of [...byId("view").children]) if (child !== view.side) child.remove();
  if (view.side && !view.side.isConnected) byId("view").append(view.side);
  byId("view").append(view.page);
  view.shown?.();
  for (const tab of byId("tabs").children) tab.classList.toggle("current", tab.getAttribute("href") === view.tab);
}

function start() {
  const tab = (title, href) => h("a", { href }, title);
  build(byId("tabs"), {}, [
    topics.length > 0 && tab("Topics", "#item/0"),
    data.flows.length > 0 && tab("Hierarchy", "#hierarchy"),
    groups.filter((group) => group.kind === "members" && group.items.length).map((group) => tab(group.title, `#item/${group.number}`)),
    data.trends.length > 0 && tab("Effects", "#effects"),
    tab("Model", "#model"),
  ]);
  byId("search").addEventListener("input", ({ target }) => {
    // One search is one step in the history, however many keys it took.
    history[location.hash.startsWith("#search") ? "replaceState" : "pushState"](null, "", searchLink(target.value));
    route();
  });
  byId("download").addEventListener("click", names.download);
  byId("discard").addEventListener("click", () => {
    if (!confirm("Discard the names that are not yet in the fit?")) return;
    for (const item of names.edited()) names.set(item, item.saved);
    sidebars.clear();
    route();
  });
  addEventListener("hashchange", route);
  names.restore();
  route();
}

start();
