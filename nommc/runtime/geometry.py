"""A table's layout on a given corpus: the shapes of its arrays, and which item is which cell."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from math import prod

import numpy as np

from nommc.derive.events import event_of
from nommc.network.expr import DOCUMENTS, Expr, Size, Var, evaluate, leaves
from nommc.network.model import Edge, Group
from nommc.network.sizes import extent
from nommc.plan.layout import Dim, Layout, Table, set_of
from nommc.runtime.columns import Columns, find, owners

BLOCK = 1 << 19
Cells = dict[int, np.ndarray]
"""Indices by axis, in arrays that broadcast."""


@dataclass(frozen=True)
class Pack:
    labels: Cells
    """The indices of each numbered combination."""
    keys: dict[Edge | None, np.ndarray]
    """Numbers by position or by member for each edge; for windows, each document's first."""


class Geometry:
    def __init__(self, table: Table, columns: Columns) -> None:
        self.table, self.columns, self.network = table, columns, columns.network
        axes = range(table.outcome + (table.kind != "normal"))
        self.extents = tuple(
            max(extent(self.network, i, columns.sizes) for i in table.indices(axis)) for axis in axes
        )

    @cached_property
    def packs(self) -> dict[Dim, Pack]:
        packed = {dim for dim in (*self.table.counts, *self.table.totals) if dim.packing}
        return {
            dim: self._windows(dim) if dim.packing == "window" else self._combinations(dim) for dim in packed
        }

    @cached_property
    def groups(self) -> dict[Group, tuple[np.ndarray | None, int]]:
        """For each index of the prior: the group of each value of its axis, if they differ, and how many."""
        return {group: self._group(group) for group in self.table.groups}

    def width(self, dim: Dim) -> int:
        if dim.packing:
            return len(self.packs[dim].labels[dim.axes[0]])
        return dim.width or (self.groups[dim.group][1] if dim.group else self.extents[dim.axes[0]])

    def shape(self, layout: Layout) -> tuple[int, ...]:
        return tuple(map(self.width, layout))

    def unpadded(self, array: np.ndarray, layout: Layout) -> np.ndarray:
        limits = (
            None if dim.width is None else self.extents[dim.axes[0]] if dim.axes else 1 for dim in layout
        )
        return array[tuple(map(slice, limits))] if layout else array

    def cells(self, layout: Layout, items: tuple[np.ndarray, ...]) -> Cells:
        """From indices into an array to the table's own."""
        cells: Cells = {}
        for dim, item in zip(layout, items, strict=True):
            if dim.packing:
                cells |= {axis: labels[item] for axis, labels in self.packs[dim].labels.items()}
            elif dim.axes and not dim.group:
                cells[dim.axes[0]] = item
        return cells

    def grid(self, array: np.ndarray, layout: Layout) -> tuple[np.ndarray, Cells]:
        """The array without its padding, and the cell of each item."""
        view = self.unpadded(array, layout)
        return view, self.cells(layout, np.indices(view.shape, sparse=True))

    def nonzero(
        self, array: np.ndarray, layout: Layout, start: int = 0, stop: int | None = None
    ) -> tuple[Cells, np.ndarray]:
        """Of the items from `start` to `stop`, counted flat."""
        flat = array.reshape(-1)[start:stop]
        at = np.flatnonzero(flat != 0)
        values, items = flat[at], [at + start]
        for width in array.shape[:0:-1]:  # Several times as fast as unravel_index.
            outer = items[0] // width
            items[:1] = outer, items[0] - outer * width
        return self.cells(layout, tuple(items) if layout else ()), values

    def nonzero_blocks(self, array: np.ndarray, layout: Layout) -> Iterator[tuple[Cells, np.ndarray]]:
        """The same in at least one piece, since a whole table's indices would take more room than it does."""
        for start in range(0, array.size or 1, BLOCK):
            yield self.nonzero(array, layout, start, start + BLOCK)

    def scatter(self, array: np.ndarray, layout: Layout, cells: Cells, values: np.ndarray) -> None:
        """Adds values at those of the distinct cells that the array holds."""
        held = np.ones(len(values), bool)
        for axis, index in cells.items():
            held &= index < self.extents[axis]
        cells, values = {axis: index[held] for axis, index in cells.items()}, values[held]
        items = [
            find(self._ravel(dim, self.packs[dim].labels), self._ravel(dim, cells))
            if dim.packing
            else cells[dim.axes[0]]
            if dim.axes
            else np.zeros(len(values), int)
            for dim in layout
        ]
        held = items[0] >= 0 if items else np.ones(len(values), bool)
        array[tuple(item[held] for item in items)] += values[held] if items else values.sum()

    def prior_groups(self, cells: Cells) -> tuple[np.ndarray, ...]:
        return tuple(cells[g.axis] if to is None else to[cells[g.axis]] for g, (to, _) in self.groups.items())

    def _ravel(self, dim: Dim, cells: Cells) -> np.ndarray:
        return np.asarray(
            np.ravel_multi_index([cells[a] for a in dim.axes], [max(self.extents[a], 1) for a in dim.axes])
        )

    def _combinations(self, dim: Dim) -> Pack:
        found = [self._ravel(dim, self._reached(dim, edge)) for edge in self.table.edges]
        distinct, numbers = np.unique(np.concatenate(found), return_inverse=True)
        labels = np.unravel_index(distinct, [max(self.extents[axis], 1) for axis in dim.axes])
        keys = np.split(numbers, np.cumsum([len(part) for part in found])[:-1])
        return Pack(dict(zip(dim.axes, labels, strict=True)), dict(zip(self.table.edges, keys, strict=True)))

    def _reached(self, dim: Dim, edge: Edge) -> Cells:
        axes = event_of(edge).axes
        if dim.packing == "position":
            return {axis: self.columns.of(axes[axis], self.network.sequence_of(edge)) for axis in dim.axes}
        members = self.columns.corpus.sets[set_of(self.network, axes[dim.axes[-1]]) or ""]
        documents = owners(members.offsets)
        cells = {axis: self.columns.of(axes[axis], DOCUMENTS)[documents] for axis in dim.axes[:-1]}
        return cells | {dim.axes[-1]: members.values}

    def _windows(self, dim: Dim) -> Pack:
        corpus, counts = self.columns.corpus, np.zeros(len(self.columns.corpus.ids), np.int64)
        for edge in self.table.edges:
            sequence, index = self.network.sequence_of(edge), event_of(edge).axes[dim.axes[1]]
            hidden = [
                v.name
                for v in dict.fromkeys(leaves(index))
                if isinstance(v, Var) and v.name not in corpus.values
            ]
            variables = [self.network.variables[name] for name in hidden]
            greatest = np.zeros(corpus.length(sequence), np.int64)
            for values in product(*(range(self.columns.sizes[v.range or ""]) for v in variables)):
                state = {
                    v.name: np.full(corpus.length(v.sequence), x)
                    for v, x in zip(variables, values, strict=True)
                }
                np.maximum(greatest, replace(self.columns, state=state).of(index, sequence), out=greatest)
            np.maximum.at(counts, corpus.ancestors(sequence), greatest + 1)
        offsets = np.concatenate([[0], np.cumsum(np.minimum(counts, self.extents[dim.axes[1]]))])
        documents = owners(offsets)
        labels = {dim.axes[0]: documents, dim.axes[1]: np.arange(len(documents)) - offsets[documents]}
        return Pack(labels, {None: offsets})

    def _group(self, group: Group) -> tuple[np.ndarray | None, int]:
        corpus, sizes = self.columns.corpus, self.columns.sizes
        if group.by is None:
            return None, self.extents[group.axis]
        if isinstance(group.by, Var) and group.by.name in corpus.designs:
            design = corpus.designs[group.by.name]
            return design.pattern, design.matrix.shape[0]
        count = extent(self.network, group.by, sizes)
        if group.axis == self.table.document_axis:
            return self.columns.of(group.by, DOCUMENTS), count
        groups = np.zeros(self.extents[group.axis], np.int64)
        for edge in self.table.edges:
            event = event_of(edge)
            rows, values, active = self._everywhere([event.row[group.axis], group.by, event.when])
            groups[rows[active != 0]] = values[active != 0]
        return groups, count

    def _everywhere(self, exprs: list[Expr]) -> tuple[np.ndarray, ...]:
        """The expressions at every combination of the values that they read."""
        sizes = self.columns.sizes
        free = [
            leaf
            for leaf in dict.fromkeys(leaf for e in exprs for leaf in leaves(e))
            if not isinstance(leaf, Size)
        ]
        grid = dict(
            zip(
                free,
                np.indices([extent(self.network, leaf, sizes) for leaf in free], sparse=True),
                strict=True,
            )
        )
        return np.broadcast_arrays(
            *(
                evaluate(e, lambda leaf: sizes[leaf.name] if isinstance(leaf, Size) else grid[leaf])
                for e in exprs
            )
        )

    def items(self, layout: Layout) -> int:
        return prod(self.shape(layout))
