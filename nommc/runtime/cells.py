"""Deals a sequence's documents and words into groups, and so its positions into independent cells."""

from __future__ import annotations

import heapq
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from math import isqrt

import numpy as np

from nommc.derive.events import Event
from nommc.network.expr import DOCUMENTS, Sequence
from nommc.plan.layout import is_observed, is_per_document, set_of
from nommc.plan.planner import Plan
from nommc.plan.sharing import touched
from nommc.runtime.columns import Columns, owners
from nommc.runtime.geometry import Geometry
from nommc.runtime.memory import require

MOST_GROUPS = 1024
DEFAULT_GROUPS = range(8, 33)
"""Fewer would leave lockstep lanes idle; more begin to slow convergence."""
TOKENS_A_VISIT = 64
"""Of a document, where cells are walked document by document."""
TOKENS_A_WORD_GROUP = 1 << 20
"""Where they are walked word by word, 16 groups do until each would be larger than this."""
TOKENS_A_CELL = 256
SMALL_SEQUENCE = 8192
DRAWS_A_TOKEN = 0.25
"""The most gamma variates a token that cells may cost and still pay."""
CHUNK = 1 << 18
MOST_TIES = 1_000_000


@dataclass(frozen=True)
class Dealing:
    cells: np.ndarray
    """Where each cell starts among the stored positions, with the end last."""
    streams: np.ndarray
    document_groups: int = 1
    word_groups: int = 1
    order: np.ndarray | None = None
    """The input position of each stored one, if they differ."""
    word_group: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    owned: Mapping[str, tuple[int, np.ndarray] | None] = field(default_factory=dict)
    """For a shared table: an axis and which of its values one group has alone, or None if no row is."""

    def store(self, values: np.ndarray) -> np.ndarray:
        return values if self.order is None else values[self.order]

    def restore(self, stored: np.ndarray) -> np.ndarray:
        values = np.empty_like(stored)
        values[slice(None) if self.order is None else self.order] = stored
        return values

    def ranks(self) -> np.ndarray:
        """Where each input position is stored."""
        return self.restore(np.arange(self.cells[-1], dtype=np.int32))


def one_cell(length: int) -> Dealing:
    return Dealing(np.array([0, length]), np.zeros(1, np.uint64))


def cell_a_document(columns: Columns, sequence: Sequence, streams: np.ndarray) -> Dealing:
    return Dealing(columns.starts(sequence), streams, len(streams))


class Dealer:
    def __init__(
        self, plan: Plan, geometries: Mapping[str, Geometry], columns: Columns, sequence: Sequence
    ) -> None:
        self.geometries, self.columns, self.sequence = geometries, columns, sequence
        self.lengths = columns.lengths(sequence)
        key, self.by_word = plan.keys[sequence], plan.by_word(sequence)
        self.words = None if key is None else columns.of(key, sequence)
        size = (
            0 if key is None else columns.sizes[plan.network.variables[key.name].range or ""] + bool(key.lag)
        )
        self.frequencies = np.zeros(1) if self.words is None else np.bincount(self.words, minlength=size)
        links = plan.linked(sequence)
        self.colour = (
            _colour(*columns.neighbourhoods(links)) if links else np.zeros(len(self.lengths), np.int64)
        )
        self.colours = int(self.colour.max(initial=0)) + 1
        steps = [step for step in plan.passes if step.block.sequence == sequence and not step.sharing.serial]
        self.split = {name for step in steps for name, how in step.sharing.access.items() if how == "split"}
        shared: dict[str, list[Event]] = {}
        for step in steps:
            for name, events in touched(step.conditional, plan.tables).items():
                if step.sharing.access[name] == "shared":
                    shared.setdefault(name, []).extend(events)
        self.users = {name: self._users(events) for name, events in shared.items()}

    def deal(self, groups: int | None) -> Dealing:
        tokens = int(self.lengths.sum())
        count = groups or self._default_groups(tokens)
        if count > 1:
            document_group = self._document_groups(count)
            owned = {name: self._owned(name, document_group) for name in self.users}
            if groups or self._draws(owned, count) <= DRAWS_A_TOKEN * tokens:
                return replace(self._cells(document_group, count), owned=owned)
        return replace(one_cell(tokens), word_group=np.zeros(len(self.frequencies), np.int64))

    def _default_groups(self, tokens: int) -> int:
        if tokens < SMALL_SEQUENCE:
            return 1
        visits = tokens // (int(np.count_nonzero(self.lengths)) * TOKENS_A_VISIT)
        visits = max(16, tokens // TOKENS_A_WORD_GROUP) if self.by_word else visits
        count = min(
            max(int(visits), DEFAULT_GROUPS[0]),
            DEFAULT_GROUPS[-1],
            isqrt(tokens // self.colours // TOKENS_A_CELL) or 1,
        )
        count = min(count, tokens // int(max(self.lengths.max(), self.frequencies.max())))
        return 1 << (count.bit_length() - 1)

    def _users(self, events: list[Event]) -> tuple[int, np.ndarray, np.ndarray] | None:
        """A row axis whose values the data tie to documents, and each such pair of document and value."""
        network = self.columns.network
        for axis in range(len(events[0].row)):
            pairs = []
            for event in events:
                index = event.row[axis]
                if within := set_of(network, index):
                    members = self.columns.corpus.sets[within]
                    pairs.append((owners(members.offsets), members.values))
                elif is_observed(network, index):
                    on = DOCUMENTS if is_per_document(network, index) else self.sequence
                    pairs.append(
                        (self.columns.corpus.ancestors(on), self.columns.of(event.edge.row[axis], on))
                    )
            if len(pairs) == len(events):
                documents, values = (np.concatenate(part) for part in zip(*pairs, strict=True))
                busy = self.lengths[documents] > 0
                return axis, documents[busy], values[busy]
        return None

    def _document_groups(self, count: int) -> np.ndarray:
        ties = next((users for users in self.users.values() if users and len(users[1]) <= MOST_TIES), None)
        if ties is None or len(self.sequence) == 1 or self.colours > 1:
            # Runs of neighbours within each colour keep a group's rows together in memory.
            order, totals = np.argsort(self.colour, kind="stable"), np.bincount(self.colour, self.lengths)
            middles = np.empty(len(order))
            middles[order] = np.cumsum(self.lengths[order]) - self.lengths[order] / 2
            middles -= (np.cumsum(totals) - totals)[self.colour]
            groups = middles * count // np.maximum(totals, 1)[self.colour]
            return np.asarray(np.minimum(groups, count - 1), np.int64)
        cluster = _clusters(self.lengths, *ties[1:], self.lengths.sum() / (2 * count))
        return np.asarray(_balance(np.bincount(cluster, self.lengths), count)[cluster])

    def _owned(self, name: str, document_group: np.ndarray) -> tuple[int, np.ndarray] | None:
        if (users := self.users[name]) is None:
            return None
        axis, documents, values = users
        some = np.zeros(self.geometries[name].extents[axis], np.int64)
        some[values] = document_group[documents]
        alone = np.ones(len(some), bool)
        alone[values[some[values] != document_group[documents]]] = False
        return axis, alone

    def _draws(self, owned: Mapping[str, tuple[int, np.ndarray] | None], count: int) -> float:
        draws = sum(
            count * self.geometries[name].items(self.geometries[name].table.totals) for name in self.split
        )
        for name, rows in owned.items():
            geometry = self.geometries[name]
            draws += geometry.items(geometry.table.counts) * (1 if rows is None else 1 - rows[1].mean())
        return draws

    def _cells(self, document_group: np.ndarray, count: int) -> Dealing:
        word_groups = 1 if self.words is None else count
        word_group = _balance(self.frequencies, word_groups)
        # One sort of integers that hold the cell, the word's low bits and the position is the quickest.
        total = self.colours * count * word_groups
        require({"the cells": 32.0 * total}, "Use fewer groups.")
        shift = 64 - (total - 1).bit_length()
        keys = np.repeat(
            ((self.colour * count + document_group) * word_groups).astype(np.uint64) << shift, self.lengths
        )
        of_word = word_group.astype(np.uint64) << shift
        if self.by_word:
            of_word |= (np.arange(len(of_word), dtype=np.uint64) << 32) & np.uint64((1 << shift) - 1)
        for start in range(0, len(keys), CHUNK):
            part = keys[start : start + CHUNK]
            part += np.arange(start, start + len(part), dtype=np.uint64)
            part += 0 if self.words is None else of_word[self.words[start : start + CHUNK]]
        keys.sort()
        firsts = np.arange(total, dtype=np.uint64) << shift
        order, cells = (
            keys.astype(np.uint32).view(np.int32),
            np.append(np.searchsorted(keys, firsts), len(keys)),
        )
        streams = np.arange(total, dtype=np.uint64)
        return Dealing(cells, streams, count, word_groups, order, word_group)


def _balance(weights: np.ndarray, count: int) -> np.ndarray:
    """Heaviest first, each to the lightest group."""
    order = np.argsort(-weights, kind="stable")
    loads, chosen = [(0, group) for group in range(count)], []
    for weight in weights[order].tolist():
        load, group = loads[0]
        heapq.heapreplace(loads, (load + weight, group))
        chosen.append(group)
    groups = np.empty(len(weights), np.int64)
    groups[order] = chosen
    return groups


def _colour(offsets: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """Best-linked first, each document takes the first colour that no neighbour has."""
    colours, starts, others = [-1] * (len(offsets) - 1), offsets.tolist(), neighbours.tolist()
    for document in np.argsort(-np.diff(offsets), kind="stable").tolist():
        taken = {colours[other] for other in others[starts[document] : starts[document + 1]]}
        colours[document] = next(colour for colour in range(len(taken) + 1) if colour not in taken)
    return np.array(colours, np.int64)


def _clusters(lengths: np.ndarray, documents: np.ndarray, rows: np.ndarray, limit: float) -> np.ndarray:
    """Joins the documents of each row, lightest row first, while a cluster stays under the limit. A row
    with few tokens would mix worst if it were drawn."""
    order = np.lexsort((rows, np.bincount(rows, lengths[documents])[rows]))
    bounds = [0, *(np.flatnonzero(np.diff(rows[order])) + 1).tolist(), len(order)]
    users, parent, weight = documents[order].tolist(), list(range(len(lengths))), lengths.tolist()

    def root(document: int) -> int:
        while parent[document] != document:
            parent[document] = document = parent[parent[document]]
        return document

    for start, end in pairwise(bounds):
        roots = {root(document) for document in users[start:end]}
        if len(roots) > 1 and (total := sum(weight[r] for r in roots)) <= limit:
            first = min(roots)
            weight[first] = total
            for other in roots:
                parent[other] = first
    return np.array([root(document) for document in range(len(lengths))])
