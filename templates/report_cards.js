// The parts of the page about one item: a topic, a value of a level, or a member such as an author.

let relevance = 1;

/** Sievert and Shirley's relevance: λ log p(term | topic) + (1 − λ) log of its lift. */
function termRows(topic) {
  const score = ([term, , chance]) => Math.log(chance) - (1 - relevance) * Math.log(vocabulary[term][1] || 1);
  const known = topic.terms.filter(([, count]) => count || relevance === 1);
  const shown = descending(known, score).slice(0, data.shownTerms);
  // One very common term would dwarf the topic's own bars, so its grey bar is cut at the edge.
  const most = Math.min(greatest(shown.map(([term]) => vocabulary[term][1])), 3 * greatest(shown.map((term) => term[1])));
  return shown.map(([term, count]) => {
    const [text, total] = vocabulary[term], marks = [bar(total, most, "whole"), bar(count, most)];
    return row(text, searchLink(text), marks, whole(count), colour(topic), `${whole(count)} of its ${whole(total)} uses`);
  });
}

const searchLink = (text) => `#search/${encodeURIComponent(text.toWellFormed?.() ?? text)}`;

function termsCard(topic) {
  if (!topic.terms) return card("Mean and standard deviation", topic.summary);
  const rows = h("div", { class: "terms" }), value = h("output");
  const show = () => {
    value.textContent = `λ = ${relevance.toFixed(2)}`;
    rows.replaceChildren(...termRows(topic));
  };
  const slider = h("input", {
    id: "relevance", type: "range", min: 0, max: 1, step: 0.05, value: relevance, "aria-label": "Relevance",
    oninput: () => ((relevance = slider.valueAsNumber), show()),
  });
  show();
  return card("Terms", h("div", { class: "slider" }, "exclusive", slider, "frequent", value), rows,
    note("Uses in this topic, within those in the whole corpus."));
}

const documentTitle = (entry) => entry.title || `Document ${entry.id}`;
const FORMS = { text: "", tokens: " · terms in order", counts: " · terms by count" };

/** The document's largest topics get a colour each, and the topic in view keeps its own. */
function quotation(entry, topic) {
  const tints = new Map(topic ? [[topic.at, colour(topic)]] : []);
  const spare = data.colours.filter((tint) => !topic || tint !== colour(topic));
  for (const [at] of entry.topics) if (!tints.has(at) && tints.size < 5) tints.set(at, spare.shift());
  const words = entry.words.map((word, place) => {
    const at = entry.assigned[place], tint = tints.get(at);
    if (at < 0) return word;
    const mark = h("mark", { class: tint && "lit", style: tint && `--c: ${tint}`, title: titled(topics[at]) }, word);
    return entry.form === "text" ? mark : [mark, " "];
  });
  const chips = entry.topics.filter(([at]) => tints.has(at)).map(([at, count]) =>
    h("a", { class: "chip clip", href: topics[at].href, style: `--c: ${tints.get(at)}` },
      h("b", {}, `${Math.round((100 * count) / entry.tokens)}% `), titled(topics[at], 2)));
  return h("div", { class: "document" },
    h("b", {}, documentTitle(entry)),
    h("span", { class: "faint" }, `${entry.title && ` · id ${entry.id}`} · ${counted(entry.tokens, "token")}${FORMS[entry.form]}`),
    h("p", { class: entry.form === "text" ? null : "tokens", dir: "auto" }, words, entry.cut && " …"),
    h("div", { class: "chips" }, chips));
}

function documentsCard(item) {
  const entries = (item.documents ?? []).map((at) => data.documents[at]);
  if (!entries.length) return null;
  if (item.group.kind === "topics") return card("Top documents", entries.map((entry) => quotation(entry, item)));
  const title = item.count > entries.length ? `${entries.length} of ${counted(item.count, "document")}` : "Documents";
  return card(title, entries.map((entry) => h("div", { class: "clip", title: documentTitle(entry) }, documentTitle(entry))));
}

/** By the Bhattacharyya coefficient of their main topics. */
function similarMembers(item) {
  const own = new Map(item.links[0].map(([at, weight]) => [at, weight / item.size]));
  const overlap = (other) =>
    other.links[0].reduce((sum, [at, weight]) => sum + Math.sqrt(((own.get(at) ?? 0) * weight) / other.size), 0);
  const pairs = item.group.items.filter((other) => other !== item).map((other) => [other.at, overlap(other)]);
  return descending(pairs.filter((pair) => pair[1] > 0), (pair) => pair[1]).slice(0, 10);
}

function mixedTerms(item) {
  const weights = new Map();
  for (const [at, weight] of item.links?.[0] ?? []) {
    for (const [term, , chance] of topics[at].terms ?? []) weights.set(term, (weights.get(term) ?? 0) + weight * chance);
  }
  const top = descending([...weights], (pair) => pair[1]).slice(0, 30).map(([term]) => vocabulary[term][0]);
  return top.length > 0 && card("Terms of its topics", termChips(top));
}

const termChips = (terms) =>
  h("div", { class: "chips" }, terms.map((term) => h("a", { class: "chip clip", href: searchLink(term) }, term)));
const groupTitle = (group) => (group.kind === "level" ? `level ${group.title}` : group.title);

function relatedCards(item) {
  const listing = (title, group, pairs, format, remark) =>
    pairs?.length > 0 && card(title, bars(group, pairs, format), remark && note(remark));
  const { group } = item, two = (value) => value.toFixed(2), ofOwn = (weight) => percent(weight / item.size);
  return [
    data.trends.filter((trend) => trend.group === group.number && trend.values[item.at]).map((trend) =>
      card(trend.kind === "terms" ? trend.title : `By ${trend.title}`, trendChart(trend, item, 420), note(trend.note))),
    Object.entries(item.links ?? {}).map(([number, pairs]) => {
      const other = groups[number], remark = +number && `Their ${other.unit} in this topic.`;
      return listing(groupTitle(other), other, pairs, +number ? whole : ofOwn, remark);
    }),
    Object.entries(item.shared ?? {}).map(([number, pairs]) =>
      listing(groups[number].title, groups[number], pairs, whole, "Documents in common.")),
    listing("Correlated", group, item.correlated, two, "The correlation of their logits."),
    listing(`Similar ${group.title}`, group, group.kind === "members" ? similarMembers(item) : item.similar, two),
  ];
}

function heading(item, renamed) {
  const size = item.size > 0 && `${percent(item.size / item.group.size)} · ${whole(item.size)} ${item.group.unit}`;
  const facts = h("span", { class: "faint" }, size);
  if (!("name" in item)) return h("div", { class: "title" }, h("h2", {}, item.label), facts);
  const field = h("input", {
    id: "name", value: item.name, maxlength: 200, autocomplete: "off", "aria-label": "Name",
    placeholder: `Name this topic: ${topWords(item, 3).join(", ")}`,
    oninput: () => (names.set(item, field.value.trim().replace(/\s+/g, " ")), renamed()),
    onkeydown: (event) => event.key === "Enter" && field.blur(),
  });
  return h("div", { class: "title" }, badge(item), field, facts);
}

function itemPage(item, renamed) {
  const stacks = (...cards) => h("div", { class: "stacks" }, cards);
  if (item.group.kind !== "topics") {
    return [heading(item, renamed), stacks(relatedCards(item), mixedTerms(item), documentsCard(item))];
  }
  const map = card("Map", topicMap(item), note("Near topics share terms, and area is the share of the tokens."));
  const redraw = () => (map.querySelector("svg").replaceWith(topicMap(item)), renamed());
  return [heading(item, redraw), h("div", { class: "columns" }, map, termsCard(item)), stacks(relatedCards(item)), documentsCard(item)];
}
