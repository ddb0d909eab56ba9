"""What the report page holds, as plain data. Each part has a bound, so the page does not grow with the
corpus.

A *group* is the topics, a level above them, or the members of a facet. An item refers to those of another
group by pairs of their place there and a weight.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from nommc.analysis.topics import best
from nommc.display import facets, trends
from nommc.display.excerpts import Excerpts
from nommc.display.facets import Facet
from nommc.display.overview import Overview
from nommc.display.source import Source
from nommc.display.topic_map import COLOURS
from nommc.display.trends import Trend

TERMS, RELEVANCES = 20, np.linspace(0, 1, 21)
"""The terms in view, and the slider's stops."""
SEARCHED_TERMS, MOST_MEMBERS, MOST_QUOTED = 20_000, 3000, 3000
LINKS, MEMBER_DOCUMENTS = 10, 5
FLOW_CELLS = 10_000
Item = dict[str, Any]


def rounded(values: Any) -> Any:
    """Nested lists with four significant digits. What is not finite becomes 0."""
    array = np.nan_to_num(np.asarray(values, float), posinf=0, neginf=0)
    return np.reshape([float(f"{value:.4g}") for value in array.ravel().tolist()], array.shape).tolist()


def heaviest(table: Any, count: int) -> list[list[list[Any]]]:
    """For each row of a sparse table, its greatest positive cells as pairs of a column and a weight."""
    table, found = table.tocsr(), []
    table.sort_indices()
    whole = table.dtype.kind in "iu"
    for start, end in zip(table.indptr[:-1].tolist(), table.indptr[1:].tolist(), strict=True):
        top = start + np.argsort(-table.data[start:end], kind="stable")[:count]
        cells = zip(table.indices[top].tolist(), table.data[top].tolist(), strict=True)
        found.append(
            [[at, weight if whole else float(f"{weight:.4g}")] for at, weight in cells if weight > 0]
        )
    return found


def _attach(items: Sequence[Item], key: str, values: Iterable[Any], group: int | None = None) -> None:
    for item, value in zip(items, values, strict=True):
        if group is None:
            item[key] = value
        else:
            item.setdefault(key, {})[group] = value


def _others(matrix: np.ndarray) -> list[list[list[Any]]]:
    from scipy.sparse import csr_array

    return heaviest(csr_array(matrix - np.diag(np.diag(matrix))), 5)


class Content:
    def __init__(self, overview: Overview, source: Source, documents: int) -> None:
        self.overview, self.source, self.excerpts = overview, source, Excerpts(overview, source)
        self.documents = min(documents, max(1, MOST_QUOTED // len(overview.keys)))
        self.topics: list[Item] = [
            {"label": label, "of": owner, "key": str(key), "name": name, "size": int(size)}
            for label, (owner, key), name, size in zip(
                overview.labels, overview.keys, overview.names, overview.tokens, strict=True
            )
        ]
        self.groups: list[Item] = [
            {"title": "topics", "kind": "topics", "unit": "tokens", "items": self.topics}
        ]
        self.trends: list[Item] = []
        self.vocabulary: list[list[Any]] = []
        self._facets: list[tuple[int, Facet, Any]] = []
        self._add_map()
        self._add_terms()
        self._add_documents()

    def _add_map(self) -> None:
        placed = self.overview.map()
        _attach(self.topics, "circle", rounded(np.column_stack([placed.points, placed.radii])))
        _attach(self.topics, "colour", placed.groups.tolist())
        _attach(self.topics, "similar", _others(self.overview.similarities))

    def _add_terms(self) -> None:
        """Each topic gets the terms that any stop of the slider would show."""
        overview = self.overview
        if not overview.has_terms:
            _attach(self.topics, "summary", [terms[0] for terms in overview.summaries(1)])
            return
        totals, chosen = overview.term_topics.sum(1), []
        overall = np.log(np.maximum(totals, 1) / max(totals.sum(), 1))
        for counts, chances in overview.weights():
            own = np.union1d(np.flatnonzero(counts), best(chances[None], TERMS)[0])
            own = own[chances[own] > 0]
            scores = np.log(chances[own]) - (1 - RELEVANCES[:, None]) * overall[own]
            scores[:-1, counts[own] == 0] = -np.inf
            own = own[np.unique(best(scores, TERMS))]
            own = own[np.argsort(-chances[own], kind="stable")]
            chosen.append((own, counts[own].astype(int).tolist(), rounded(chances[own])))
        kept = np.unique(
            np.concatenate([best(totals[None], SEARCHED_TERMS)[0], *(own for own, *_ in chosen)])
        )
        terms = [str(overview.usage.terms[term]) for term in kept]
        where = heaviest(overview.term_topics[kept], 6)
        self.vocabulary = list(map(list, zip(terms, totals[kept].tolist(), where, strict=True)))
        rows = (zip(np.searchsorted(kept, own).tolist(), *rest, strict=True) for own, *rest in chosen)
        _attach(self.topics, "terms", map(list, rows))

    def _add_documents(self) -> None:
        """By the topic's share, with short documents discounted: three words make no example."""
        counts = self.overview.document_topics
        lengths = counts.sum(1)
        usual = np.median(lengths[lengths > 0]) if lengths.any() else 1
        tops = heaviest(counts.multiply(1 / (lengths[:, None] + usual / 2)).T, self.documents)
        _attach(self.topics, "documents", ([self.excerpts.mention(d, True) for d, _ in top] for top in tops))

    def add_facet(self, facet: Facet) -> None:
        sizes, overview, number = facet.topics.sum(1), self.overview, len(self.groups)
        kept = np.arange(len(sizes)) if facet.level else np.argsort(-sizes, kind="stable")[:MOST_MEMBERS]
        kept = kept if facet.level else kept[sizes[kept] > 0]
        titles = [(facet.linked and self.source.title(at)) or str(facet.labels[at]) for at in kept]
        items: list[Item] = [{"label": title} for title in titles]
        _attach(items, "size", np.round(sizes[kept], 1).tolist())
        table, documents = facet.topics.tocsr()[kept], facet.documents.tocsc()[:, kept]
        _attach(items, "links", heaviest(table, LINKS), 0)
        _attach(self.topics, "links", heaviest(table.T, LINKS), number)
        if facet.level:
            owner, names = overview.naming.owner(facet.level.name), overview.naming.of(facet.level.name)
            for item, label in zip(items, facet.labels, strict=True):
                item |= {"of": owner, "key": str(label), "name": names.get(label, "")}
        else:
            _attach(items, "count", np.diff(documents.indptr).tolist())
            tops = heaviest(documents.T, MEMBER_DOCUMENTS if self.documents else 0)
            _attach(items, "documents", ([self.excerpts.mention(d) for d, _ in top] for top in tops))
        for other, earlier, held in self._facets:
            if not (facet.level or earlier.level):
                shared = (documents.sign().T @ held.sign()).astype(int)
                _attach(items, "shared", heaviest(shared, LINKS), other)
                _attach(self.groups[other]["items"], "shared", heaviest(shared.T, LINKS), number)
        self._facets.append((number, facet, documents))
        kind = "level" if facet.level else "members"
        self.groups.append(
            {"title": facet.title, "kind": kind, "unit": facet.unit, "items": items, "total": len(sizes)}
        )

    def flows(self) -> list[Item]:
        """From each level to the next ones that it feeds, or else to the topics."""
        found, network = [], self.overview.network
        levels = [(number, facet, facet.level) for number, facet, _ in self._facets if facet.level]
        for number, upper, variable in levels:
            fed = facets.readers(network, variable.name)
            below = [(n, facets.flow(self.overview, upper, lower)) for n, lower, v in levels if v in fed]
            for lower, table in below or [(0, upper.topics)]:
                found.append(
                    {
                        "from": number,
                        "to": lower,
                        "rows": heaviest(table, FLOW_CELLS // len(upper.labels) + 1),
                    }
                )
        return found

    def _places(self, owner: str | None) -> list[tuple[int, int] | None]:
        """The group and the place of each of an owner's topics, if the page has it."""
        if owner is None:
            return [(0, at) for at in range(len(self.topics))]
        found = {
            item["key"]: (number, at)
            for number, group in enumerate(self.groups)
            for at, item in enumerate(group["items"])
            if item.get("of") == owner
        }
        if not found:
            names, topics = self.overview.naming.of(owner), self.overview.naming.topics(owner)
            items = [
                {"label": str(t), "of": owner, "key": str(t), "name": names.get(t, ""), "size": 0}
                for t in topics
            ]
            self.groups.append({"title": owner, "kind": "level", "unit": "tokens", "items": items})
            return self._places(owner)
        return [found.get(str(topic)) for topic in self.overview.naming.topics(owner)]

    def add_trend(self, trend: Trend) -> None:
        pairs = [(p, v) for p, v in zip(self._places(trend.owner), trend.values, strict=True) if p]
        self.trends.append(
            {key: getattr(trend, key) for key in ("kind", "title", "note", "points", "dates")}
            | {"group": pairs[0][0][0], "values": {place[1]: rounded(values) for place, values in pairs}}
        )

    def add_correlations(self) -> None:
        for owner, matrix in trends.correlations(self.overview):
            places = self._places(owner)
            for place, pairs in zip(places, _others(matrix), strict=True):
                if place:
                    found = [[other[1], weight] for at, weight in pairs if (other := places[at])]
                    self.groups[place[0]]["items"][place[1]]["correlated"] = found

    def add_column(self, name: str) -> None:
        numbers, dates, design = self.source.column(name)
        if numbers is not None:
            return self.add_trend(trends.by_numbers(self.overview, name, numbers, dates))
        documents, labels = design.matrix[design.pattern], list(design.terms)
        if len(labels) <= trends.MOST_LEVELS:
            return self.add_trend(trends.by_labels(self.overview, name, labels, documents))
        self.add_facet(Facet(name, labels, documents.T @ self.overview.document_topics, documents))

    def plain(self) -> Item:
        return {
            "groups": self.groups,
            "flows": self.flows(),
            "trends": self.trends,
            "vocabulary": self.vocabulary,
            "documents": self.excerpts.entries(),
            "colours": COLOURS,
            "shownTerms": TERMS,
        }
