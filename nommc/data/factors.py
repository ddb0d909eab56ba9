"""Factors of a design that have a column for each level: sets of features, walks, groups and graphs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from nommc.data.cells import Label, entries, sort_labels, to_label
from nommc.data.messages import BadCell, counted, show, some
from nommc.data.numeric import to_number
from nommc.data.table import Table
from nommc.errors import DataError

SHRINK = 0.1
"""A graph's pull on each node towards zero, as a share of one edge's."""

Features = tuple[tuple[Label, float], ...]


@dataclass(frozen=True)
class Factor:
    """A factor's distinct rows, and which one each document has."""

    rows: np.ndarray
    matrix: Any
    names: list[str]
    reduced_names: list[str] | None = None
    """For levels: the names of the columns that are left without the first level."""
    field: dict[str, Any] | None = None
    """For a structured term: the arguments of its `Field`, but for its place."""


def features_of(cell: Any) -> Features:
    """A cell's labels, each with the value 1, or with its own if the cell is a mapping."""
    found = entries(cell)
    if not isinstance(found, Mapping):
        return tuple((label, 1.0) for label in dict.fromkeys(map(to_label, found)))
    pairs = tuple((to_label(key), to_number(value, ".")) for key, value in found.items())
    if any(value != value for _, value in pairs):
        raise BadCell("the value of a feature is missing")
    return pairs


def holds_several(cell: Any) -> bool:
    found = entries(cell)
    return isinstance(found, Mapping) or len(found) > 1


def _named(name: str, levels: Iterable[Any]) -> list[str]:
    return [f"{name}[{level}]" for level in levels]


def _distinct(documents: list[dict[int, float]], width: int) -> tuple[np.ndarray, Any]:
    """Which distinct row each document has, and those rows."""
    numbers: dict[tuple[tuple[int, float], ...], int] = {}
    rows = np.array([numbers.setdefault(tuple(sorted(each.items())), len(numbers)) for each in documents])
    columns, values = np.array([pair for row in numbers for pair in row], float).reshape(-1, 2).T
    starts = np.cumsum([0, *map(len, numbers)])
    return rows, sparse.csr_array((values, columns.astype(np.int64), starts), (len(numbers), width))


@dataclass(frozen=True)
class Levels:
    """Builds one factor. Training puts its levels in `calls`, and new documents reuse them."""

    table: Table
    calls: dict[str, Any]
    name: str
    settings: Mapping[str, Any]
    new: bool

    def _field(self, kind: str, **more: Any) -> dict[str, Any]:
        precision = self.settings.get("precision")
        learn = self.settings.get("learn", "none" if precision else "scalar")
        if learn == "vector" and "positions" not in more:
            raise DataError(f"{self.name}: only rw1 and rw2 can learn a precision for each edge")
        return {"name": self.name, "kind": kind, "precision": precision, "learn": learn, **more}

    def _levels(self, labels: Iterable[Label]) -> dict[str, int]:
        if self.name not in self.calls:
            self.calls[self.name] = list(sort_labels(labels, from_text=self.table.untyped))
        return {str(level): number for number, level in enumerate(self.calls[self.name])}

    def _unseen(self, labels: Iterable[Label], outcome: str) -> None:
        if strays := dict.fromkeys(labels):
            listed = f"{counted(len(strays), 'level')} not seen in training ({some(strays)})"
            self.table.notices.append(f"{self.name}: {listed}: {outcome}.")

    def features(self, documents: list[Features], grouped: bool = False) -> Factor:
        uses: dict[Label, int] = {}
        for label, _ in (pair for each in documents for pair in each):
            uses[label] = uses.get(label, 0) + 1
        numbers = self._levels(
            label for label, count in uses.items() if count >= self.settings.get("least", 1)
        )
        if self.new:
            self._unseen((label for label in uses if str(label) not in numbers), "no effect")
        elif not numbers:
            raise DataError(f"{self.name} has no value that enough documents hold")
        known = [{numbers[str(k)]: value for k, value in each if str(k) in numbers} for each in documents]
        field = self._field("group") if grouped else None
        return Factor(*_distinct(known, len(numbers)), _named(self.name, numbers), field=field)

    def walk(self, kind: str, values: np.ndarray, dated: bool) -> Factor:
        """A new value lies on the line between its two neighbours."""
        distinct, rows = np.unique(values, return_inverse=True)
        positions = np.array(self.calls.setdefault(self.name, distinct.tolist()), float)
        low, high = positions[[0, -1]]
        if outside := int(((values < low) | (values > high)).sum()):
            self.table.notices.append(
                f"{self.name}: {counted(outside, 'document')} outside the range {low:g} to {high:g} "
                "took its nearer end."
            )
        place = np.interp(distinct, positions, np.arange(len(positions)))
        below, share = place.astype(np.int64), place % 1
        at = np.tile(np.arange(len(place)), 2), np.concatenate([below, below + (share > 0)])
        matrix = sparse.csr_array((np.concatenate([1 - share, share]), at), (len(place), len(positions)))
        labels = as_dates(positions) if dated else positions
        field = self._field(kind, positions=positions.tolist())
        return Factor(rows, matrix, _named(self.name, self._spelled(labels)), field=field)

    def _spelled(self, labels: np.ndarray) -> list[Label]:
        """New documents may write a date as a number, and must still get the same terms."""
        return list(self.calls.setdefault(f"{self.name} labels", [to_label(label) for label in labels]))

    def _graph(self, edges: Mapping[tuple[int, int], float]) -> dict[str, Any]:
        listed = [[*pair, weight] for pair, weight in edges.items()]
        return self._field("graph", edges=listed, shrink=self.settings.get("shrink", SHRINK))

    def graph(self, nodes: list[Label], neighbours: list[Features]) -> Factor:
        """Edges have no direction, and one that is listed twice has its greater weight. A new node takes
        the prior's mean, given those of its neighbours that are known."""
        numbers, edges = self._levels(nodes), dict[tuple[int, int], float]()
        shrink, documents, strays = self.settings.get("shrink", SHRINK), [], list[Label]()
        for row, (node, around) in enumerate(zip(nodes, neighbours, strict=True)):
            if any(weight <= 0 for _, weight in around):
                raise self.table.error(
                    row, None, f"{self.name}: an edge of {show(node)} has no positive weight"
                )
            known = {numbers[str(other)]: weight for other, weight in around if str(other) in numbers}
            strays += [other for other, _ in around if str(other) not in numbers]
            if (own := numbers.get(str(node))) is None:
                total = sum(known.values()) + shrink
                documents.append({other: weight / total for other, weight in known.items()})
                continue
            documents.append({own: 1.0})
            for other in known.keys() - {own}:
                pair = min(own, other), max(own, other)
                edges[pair] = max(edges.get(pair, 0), known[other])
        self._unseen(strays, "edges to them are left out")
        self._unseen(
            (node for node in nodes if str(node) not in numbers), "their neighbours set their effect"
        )
        field = self._graph(dict(sorted(edges.items())))
        return Factor(*_distinct(documents, len(numbers)), _named(self.name, numbers), field=field)

    def chain(self, owners: list[Label]) -> Factor:
        """Ties each document to the one before it with the same value. New documents get no effect."""
        ids = self.calls.setdefault(self.name, list(self.table.ids or range(len(owners))))
        if self.new:
            nothing = np.zeros(len(self.table), np.int64), sparse.csr_array((1, len(ids)))
            return Factor(*nothing, _named(self.name, ids), field=self._graph({}))
        last: dict[str, int] = {}
        edges = {}
        for row, owner in enumerate(map(str, owners)):
            if owner in last:
                edges[last[owner], row] = 1.0
            last[owner] = row
        matrix = sparse.eye_array(len(ids), format="csr")
        return Factor(np.arange(len(ids)), matrix, _named(self.name, ids), field=self._graph(edges))


def as_dates(days: np.ndarray) -> np.ndarray:
    return np.asarray(np.round(np.asarray(days) * 86400).astype(np.int64).astype("datetime64[s]"))
