// Bars, intervals, curves, the map and the flows between levels.

const share = (value, most) => `${((100 * value) / (most || 1)).toFixed(2)}%`;

function row(label, href, marks, value, tint, hint) {
  return h(href ? "a" : "div", { class: "row", href, title: hint, style: tint && `--c: ${tint}` },
    h("span", { class: "clip" }, label), h("span", { class: "track" }, marks), h("span", { class: "value" }, value));
}

const bar = (value, most, kind) => h("i", { class: kind, style: `width: ${share(Math.min(value, most), most)}` });

/** Pairs of a place in the group and a weight. */
function bars(group, pairs, format) {
  const most = greatest(pairs.map((pair) => pair[1]));
  return pairs.map(([at, weight]) => {
    const item = group.items[at];
    return row(caption(item), item.href, bar(weight, most), format(weight), colour(item), titled(item, 10));
  });
}

/** Each entry has a label, and a value: an estimate, and perhaps the ends of its interval. */
function intervals(entries, format) {
  const all = [0, ...entries.flatMap((entry) => entry.value)];
  const low = least(all), range = greatest(all) - low;
  const left = (value) => `left: ${share(value - low, range)}`;
  return entries.map(({ label, href, tint, value: [estimate, from, to] }) => {
    const marks = [
      h("i", { class: "zero", style: left(0) }),
      from != null && h("i", { class: "span", style: `${left(from)}; width: ${share(to - from, range)}` }),
      h("i", { class: "dot", style: left(estimate) }),
    ];
    return row(label, href, marks, format(estimate), tint, from == null ? null : `${format(from)} to ${format(to)}`);
  });
}

function ticks(low, high, count) {
  const rough = (high - low) / count, unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((factor) => factor * unit >= rough * 0.999);
  const first = Math.ceil(low / step), length = Math.floor(high / step) - first + 1;
  return Array.from({ length: length || 0 }, (_, at) => +((first + at) * step).toPrecision(12));
}

const asDate = (days) => new Date(days * 864e5).toISOString().slice(0, 10);

function curve(xs, values, { tint = "var(--accent)", width = 420, height = 170, format, dates, fromZero, margin = 44 }) {
  const all = values.flat(), low = fromZero ? 0 : least(all), high = greatest(all) > low ? greatest(all) : low + 1;
  const first = xs[0], last = xs.at(-1) > first ? xs.at(-1) : first + 1;
  const x = (value) => (margin + ((value - first) / (last - first)) * (width - margin - 18)).toFixed(1);
  const y = (value) => (height - 22 - ((value - low) / (high - low)) * (height - 30)).toFixed(1);
  const line = (part) => values.map((value, at) => `${x(xs[at])},${y(value[part])}`);
  const along = dates ? [first, last] : ticks(first, last, width / 70);
  return s("svg", { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img" },
    ticks(low, high, 4).map((tick) => [
      s("line", { class: "grid", x1: margin, x2: width - 18, y1: y(tick), y2: y(tick) }),
      s("text", { class: "tick", x: margin - 6, y: y(tick), dy: 4, "text-anchor": "end" }, format(tick)),
    ]),
    along.map((tick, at) => s("text",
      { class: "tick", x: x(tick), y: height - 5, "text-anchor": dates ? ["start", "end"][at] : "middle" },
      dates ? asDate(tick) : String(tick))),
    values[0].length > 1 && s("polygon", { points: [...line(1), ...line(2).reverse()].join(" "), fill: tint, opacity: 0.2 }),
    s("polyline", { points: line(0).join(" "), fill: "none", stroke: tint, "stroke-width": 2, "stroke-linejoin": "round" }));
}

function trendChart(trend, item, width) {
  const values = trend.values[item.at], tint = colour(item);
  if (trend.kind === "curve") {
    const format = (tick) => `${+(100 * tick).toPrecision(6)}%`;
    return curve(trend.points, values, { tint, width, height: 0.42 * width, format, dates: trend.dates, fromZero: true });
  }
  const label = (point) => (trend.dates ? asDate(point) : String(point));
  const entries = trend.points.map((point, at) => ({ label: label(point), value: values[at], tint }));
  if (trend.kind === "levels") return intervals(entries, percent);
  return intervals(descending(descending(entries, clearness).slice(0, 12), (entry) => entry.value[0]), brief);
}

const clearness = ({ value: [estimate, low, high] }) => Math.abs(estimate) / (low == null ? 1 : high - low || 1e-300);

function topicMap(current) {
  const side = 440, near = new Set(current.similar.map(([at]) => at));
  const circles = topics.map((topic) => {
    const [x, y, radius] = topic.circle.map((value) => value * side);
    const word = radius > 15 && shortened(described(topic, 1), Math.floor(radius / 2.3));
    const state = topic === current ? "current" : near.has(topic.at) ? "near" : null;
    const number = radius > 3 * topic.label.length + 2 && topic.label;
    return s("a", { href: topic.href, class: state, style: `--c: ${colour(topic)}`, tabindex: -1 },
      s("title", {}, titled(topic, 8)),
      s("circle", { cx: x, cy: y, r: radius }),
      number && s("text", { x, y, dy: word ? -2 : 3, "font-size": word ? 10 : 8, "font-weight": 600 }, number),
      word && s("text", { x, y, dy: number ? 9 : 3, "font-size": 9 }, word));
  });
  return s("svg", { class: "chart map", viewBox: `-4 -4 ${side + 8} ${side + 8}` }, circles);
}

/** Two columns, and a ribbon for each pair that shares many tokens. A child stands near its main parent. */
function flowChart(flow) {
  const MOST = 80, STEP = 22, [from, to] = [groups[flow.from], groups[flow.to]];
  const largest = (group) => descending(group.items.filter((item) => item.size), (item) => item.size).slice(0, MOST);
  const parents = largest(from), children = largest(to), inView = new Set(children);
  const pairs = parents
    .flatMap((parent) => flow.rows[parent.at].map(([at, weight]) => ({ parent, child: to.items[at], weight })))
    .filter(({ child }) => inView.has(child));
  const mains = new Map(descending(pairs, (pair) => -pair.weight).map((pair) => [pair.child, pair]));
  const ribbons = pairs.filter((pair) => mains.get(pair.child) === pair || pair.weight > 0.08 * pair.parent.size);
  const order = (child) => {
    const main = mains.get(child);
    return main ? -parents.indexOf(main.parent) + main.weight / from.size : -MOST;
  };
  const sorted = descending(children, order), height = STEP * Math.max(parents.length, sorted.length);
  const y = (list, item) => ((list.indexOf(item) + 0.5) * height) / list.length;
  const most = greatest(ribbons.map((ribbon) => ribbon.weight));
  for (const ribbon of ribbons) {
    const a = y(parents, ribbon.parent), b = y(sorted, ribbon.child);
    ribbon.path = s("path",
      { d: `M356,${a} C520,${a} 520,${b} 684,${b}`, "stroke-width": 1 + (16 * ribbon.weight) / most, style: `--c: ${colour(ribbon.parent)}` },
      s("title", {}, `${percent(ribbon.weight / ribbon.parent.size)} of ${titled(ribbon.parent)}`));
  }
  const light = (item) => () => {
    chart.classList.toggle("focused", Boolean(item));
    for (const { path, parent, child } of ribbons) path.classList.toggle("lit", parent === item || child === item);
  };
  const end = (list, x, anchor, tint) => (item) =>
    s("a", { href: item.href, onmouseenter: light(item), onfocus: light(item), onmouseleave: light(), onblur: light() },
      s("rect", { x: x - 4, y: y(list, item) - 9, width: 8, height: 18, rx: 2, fill: tint(item) }),
      s("text", { x: anchor === "end" ? x - 12 : x + 12, y: y(list, item), dy: 4, "text-anchor": anchor },
        s("tspan", { "font-weight": 700 }, item.label), " ", shortened(described(item, 5), 44)));
  const chart = s("svg", { class: "chart flow", viewBox: `0 0 1040 ${height}` },
    ribbons.map((ribbon) => ribbon.path),
    parents.map(end(parents, 352, "end", colour)),
    sorted.map(end(sorted, 688, "start", () => "var(--faint)")));
  const cut = [from, to].some((group) => group.items.length > MOST) ? ` Each side has its ${MOST} largest.` : "";
  return [chart, note(`A ribbon's width is the tokens that both ends share; thin ones are left out.${cut}`)];
}
