"""Deals a sequence's documents and words into groups, and so its positions into independent cells.

The rules are in `nomm_deal.h`, which emitted programs use too.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from nommc.data.ragged import blocks
from nommc.network.expr import Sequence
from nommc.network.sizes import extent
from nommc.plan.planner import Plan
from nommc.plan.ties import Ties, shared_tables, split_tables
from nommc.runtime.columns import Columns, owners
from nommc.runtime.geometry import Geometry
from nommc.runtime.memory import require
from nommc.runtime.native import Struct, routine, useful_threads

MOST_GROUPS = 1024
MOST_HELD = 1 << 22
"""The positions of the longest sequence whose order stays in memory once its chain is open."""
HEADER = "nomm_deal.h"
Owned = Mapping[str, tuple[int, np.ndarray] | None]
"""For a shared table: an axis and which of its values one group has alone, or None if no row is."""


@dataclass
class Order:
    """The input position of each stored one. Sweeps do not need it, and sorting again costs less than one."""

    sort: Callable[[], np.ndarray]
    held: np.ndarray | None

    def positions(self) -> np.ndarray:
        return self.sort() if self.held is None else self.held


@dataclass(frozen=True)
class Dealing:
    cells: np.ndarray
    """Where each cell starts among the stored positions, with the end last."""
    streams: np.ndarray
    document_groups: int = 1
    word_groups: int = 1
    order: Order | None = None
    """None if positions are stored as they came."""
    word_group: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    owned: Owned = field(default_factory=dict)

    def store(self, values: np.ndarray) -> np.ndarray:
        return values if self.order is None else self.store_in(np.empty(len(values), values.dtype), values)

    def store_in(self, stored: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Fills the array, with no copy of the whole in between."""
        order = self.order.positions() if self.order else None
        if order is None:
            stored[...] = values
        elif values.dtype == np.int32:
            kind, values = f"int{8 * stored.itemsize}", np.ascontiguousarray(values)
            routine("nomm_store.h").call(f"gather_{kind}_t", values, order, len(stored), stored.view(kind))
        else:
            for block in blocks(len(stored)):
                stored[block] = values[order[block]]
        return stored

    def restore(self, stored: np.ndarray, dtype: str | None = None) -> np.ndarray:
        values = np.empty_like(stored, dtype)
        values[self.order.positions() if self.order else slice(None)] = stored
        return values

    def lighten(self) -> None:
        if self.order and self.cells[-1] > MOST_HELD:
            self.order.held = None

    def ranks(self) -> np.ndarray:
        """Where each input position is stored."""
        return self.restore(np.arange(self.cells[-1], dtype=np.int32))


def one_cell(length: int) -> Dealing:
    return Dealing(np.array([0, length]), np.zeros(1, np.uint64))


def cell_a_document(columns: Columns, sequence: Sequence, streams: np.ndarray) -> Dealing:
    return Dealing(columns.starts(sequence), streams, len(streams))


@dataclass(frozen=True)
class Groups:
    """The group of each document and word. To sort just some documents, keep their `document_group` and
    `colour`."""

    document_groups: int
    word_groups: int
    document_group: np.ndarray
    word_group: np.ndarray
    colours: int
    colour: np.ndarray
    by_word: bool
    owned: Owned


def deal(
    plan: Plan,
    geometries: Mapping[str, Geometry],
    columns: Columns,
    sequence: Sequence,
    wanted: int | None,
    threads: int = 1,
) -> Dealing:
    groups = choose_groups(
        plan, geometries, columns, sequence, frequencies_of(plan, columns, sequence), wanted
    )
    return sort_cells(groups, columns.lengths(sequence), words_of(plan, columns, sequence), threads)


def words_of(plan: Plan, columns: Columns, sequence: Sequence) -> np.ndarray | None:
    """What picks each position's word group."""
    key = plan.keys[sequence]
    return None if key is None else np.ascontiguousarray(columns.of(key, sequence), np.int32)


def frequencies_of(plan: Plan, columns: Columns, sequence: Sequence) -> np.ndarray:
    key, words = plan.keys[sequence], words_of(plan, columns, sequence)
    frequencies = np.zeros(0 if key is None else extent(plan.network, key, columns.sizes), np.int64)
    if words is not None:
        routine(HEADER).call("count_words", words, len(words), frequencies)
    return frequencies


def choose_groups(
    plan: Plan,
    geometries: Mapping[str, Geometry],
    columns: Columns,
    sequence: Sequence,
    frequencies: np.ndarray,
    wanted: int | None,
) -> Groups:
    native, lengths, links, size = (
        routine(HEADER),
        columns.lengths(sequence),
        plan.linked(sequence),
        len(frequencies),
    )
    colour = _colour(*columns.neighbourhoods(links)) if links else np.zeros(len(lengths), np.int32)
    document_group, word_group = np.zeros(len(lengths), np.int32), np.zeros(size or 1, np.int32)
    tied = shared_tables(plan, sequence)
    shared = {name: _shared(geometries[name], columns, ties) for name, ties in tied.items()}
    groups = Groups(
        1, 1, document_group, word_group, int(colour.max(initial=0)) + 1, colour, plan.by_word(sequence), {}
    )
    struct = _struct(groups, lengths, size)
    split = (geometries[name] for name in split_tables(plan, sequence))
    struct.set(frequencies=frequencies, split_rows=sum(each.items(each.table.totals) for each in split))
    struct.set(tables=len(shared), shared=list(shared.values()))
    native.run("choose_groups", struct, wanted or 0)
    count = struct.pointer.document_groups
    owned = {name: (t.axis, shared[name]["alone"].view(bool)) if t else None for name, t in tied.items()}
    return replace(
        groups,
        document_groups=count,
        word_groups=struct.pointer.word_groups,
        owned=owned if count > 1 else {},
    )


def sort_cells(groups: Groups, lengths: np.ndarray, words: np.ndarray | None, threads: int = 1) -> Dealing:
    """`lengths` and `words` are of the documents that `groups` lists. A cell's number is its stream."""
    tokens = int(lengths.sum())
    if groups.document_groups == 1:
        return replace(one_cell(tokens), word_group=groups.word_group)
    total = groups.colours * groups.document_groups * groups.word_groups
    require({"the cells": 32.0 * total}, "Use fewer groups.")
    cells = np.empty(total + 1, np.int64)

    def sort(cells: np.ndarray) -> np.ndarray:
        order = np.empty(tokens, np.int32)
        struct = _struct(groups, lengths, 0 if words is None else len(groups.word_group))
        routine(HEADER).run("sort_cells", struct, words, cells, order, useful_threads(threads, tokens // 16))
        return order

    order = Order(lambda: sort(np.empty_like(cells)), sort(cells))
    streams = np.arange(total, dtype=np.uint64)
    return Dealing(
        cells, streams, groups.document_groups, groups.word_groups, order, groups.word_group, groups.owned
    )


def _struct(groups: Groups, lengths: np.ndarray, words: int) -> Struct:
    members = {name: value for name, value in vars(groups).items() if name != "owned"}
    return Struct(
        routine(HEADER), "Groups", members | {"documents": len(lengths), "lengths": lengths, "words": words}
    )


def _shared(geometry: Geometry, columns: Columns, ties: Ties | None) -> dict[str, Any]:
    members: dict[str, Any] = {"items": geometry.items(geometry.table.counts)}
    if ties is None:
        return members
    pairs = [
        (owners(columns.corpus.sets[source].offsets), columns.corpus.sets[source].values)
        if isinstance(source, str)
        else (columns.corpus.ancestors(source[1]), columns.of(*source))
        for source in ties.sources
    ]
    documents, values = (np.concatenate(part, dtype=np.int32) for part in zip(*pairs, strict=True))
    alone = np.ones(geometry.extents[ties.axis], np.uint8)
    return members | {
        "rows": len(alone),
        "ties": len(values),
        "documents": documents,
        "values": values,
        "alone": alone,
    }


def _colour(offsets: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    colour = np.empty(len(offsets) - 1, np.int32)
    routine(HEADER).run("colour_documents", len(colour), offsets, neighbours, colour)
    return colour
