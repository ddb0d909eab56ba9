"""What goes into each field of a kernel's struct. A field's kind names the method that makes it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from nommc.emit.fields import role_layout
from nommc.network.expr import Leaf, Sequence
from nommc.network.model import Edge, Group
from nommc.plan.layout import Dim, Layout
from nommc.runtime.cells import Dealing, one_cell
from nommc.runtime.columns import Columns, owners
from nommc.runtime.dirichlet import Dirichlet
from nommc.runtime.geometry import Geometry
from nommc.runtime.normal import Normal
from nommc.runtime.priors import Hyper
from nommc.runtime.regression import Regression

LEAST_SUM = 1e-30
"""Stands for a sum of priors that is zero, so that nothing divides zero by zero."""


@dataclass(frozen=True)
class Sources:
    columns: Columns
    geometries: Mapping[str, Geometry]
    dealings: Mapping[Sequence, Dealing]
    hypers: Mapping[str, Hyper]

    def size(self, name: str) -> int:
        return self.columns.sizes[name]

    def positions(self, sequence: Sequence) -> int:
        return self.columns.corpus.length(sequence)

    def items(self, table: str, layout: Layout) -> int:
        return self.geometries[table].items(layout)

    def members(self, name: str, part: str) -> np.ndarray:
        return np.asarray(getattr(self.columns.corpus.sets[name], part))

    def lengths(self, sequence: Sequence) -> np.ndarray:
        return self.columns.lengths(sequence)

    def column(self, sequence: Sequence, leaf: Leaf) -> np.ndarray:
        return self.dealings[sequence].store(self.columns.leaf(leaf, sequence))

    def neighbour(self, sequence: Sequence, lag: int) -> np.ndarray:
        near = self.dealings[sequence].store(self.columns.neighbours(sequence, lag))
        return np.asarray(np.append(self.stored(sequence), -1)[near])

    def above(self, sequence: Sequence, upper: Sequence) -> np.ndarray:
        return self.dealings[sequence].store(
            self.stored(upper)[self.columns.corpus.ancestors(sequence, len(upper))]
        )

    def below(self, sequence: Sequence, lower: Sequence, edge: str) -> np.ndarray:
        starts = self.columns.starts(lower, len(sequence))
        return self.dealings[sequence].store(starts[:-1] if edge == "first" else starts[1:])

    def stored(self, sequence: Sequence) -> np.ndarray:
        return self.dealings[sequence].ranks()

    def keys(self, table: str, dim: Dim, edge: Edge | None) -> np.ndarray:
        keys = self.geometries[table].packs[dim].keys[edge]
        by_position = edge is not None and dim.packing == "position"
        return (
            self.dealings[self.columns.network.sequence_of(edge)].store(keys)
            if edge and by_position
            else keys
        )

    def labels(self, table: str, dim: Dim, axis: int) -> np.ndarray:
        return self.geometries[table].packs[dim].labels[axis]

    def group(self, table: str, group: Group) -> np.ndarray:
        return np.asarray(self.geometries[table].groups[group][0])

    def _schedule(self, sequence: Sequence, dealt: bool) -> Dealing:
        return self.dealings[sequence] if dealt else one_cell(self.positions(sequence))

    def document_groups(self, sequence: Sequence, dealt: bool) -> int:
        return self._schedule(sequence, dealt).document_groups

    def first_group(self, sequence: Sequence, dealt: bool) -> int:
        return 0

    def held_groups(self, sequence: Sequence, dealt: bool) -> int:
        """One process holds all the document groups; a cluster's worker holds a run of them."""
        return self.document_groups(sequence, dealt)

    def word_groups(self, sequence: Sequence, dealt: bool) -> int:
        return self._schedule(sequence, dealt).word_groups

    def rounds(self, sequence: Sequence, dealt: bool) -> int:
        dealing = self._schedule(sequence, dealt)
        return (len(dealing.cells) - 1) // max(dealing.document_groups, 1)

    def cells(self, sequence: Sequence, dealt: bool) -> np.ndarray:
        return self._schedule(sequence, dealt).cells

    def streams(self, sequence: Sequence, dealt: bool) -> np.ndarray:
        return self._schedule(sequence, dealt).streams

    def words(self, sequence: Sequence) -> np.ndarray:
        return np.argsort(self.dealings[sequence].word_group, kind="stable")

    def word_starts(self, sequence: Sequence) -> np.ndarray:
        dealing = self.dealings[sequence]
        return np.concatenate(
            [[0], np.cumsum(np.bincount(dealing.word_group, minlength=dealing.word_groups))]
        )

    def drawn(self, table: str, sequence: Sequence) -> int:
        owned = self.dealings[sequence].owned
        return int(table in owned and ((rows := owned[table]) is None or not rows[1].all()))

    def regression(self, node: str, part: str) -> np.ndarray:
        found = self.columns.network.nodes[node]
        if part in ("offsets", "neighbours", "weights"):
            offsets, neighbours = self.columns.neighbourhoods([found.edges[0].output])
            lengths = np.maximum(self.lengths(self.columns.network.variables[found.over or ""].sequence), 1)
            weights = 1 / lengths[owners(offsets)] / lengths[neighbours]
            return np.asarray({"offsets": offsets, "neighbours": neighbours, "weights": weights}[part])
        hyper = self.hypers[found.prior or ""]
        assert isinstance(hyper, Regression)
        return hyper.part(part)

    def normal(self, table: str) -> np.ndarray:
        hyper = self.hypers[self.columns.network.nodes[table].prior or ""]
        assert isinstance(hyper, Normal)
        return np.append(hyper.centred(), hyper.origin)

    def dirichlet(self, table: str) -> Dirichlet:
        hyper = self.hypers[self.geometries[table].table.prior_name or ""]
        assert isinstance(hyper, Dirichlet)
        return hyper

    def shape(self, table: str, role: str, sequence: Sequence | None) -> tuple[int, ...]:
        geometry = self.geometries[table]
        shape = geometry.shape(role_layout(geometry.table, role))
        return (
            (self.dealings[sequence].word_groups, *shape[1:])
            if sequence and role.startswith("group")
            else shape
        )

    def fill(self, array: np.ndarray, table: str, role: str, sequence: Sequence | None) -> None:
        """Writes those of a table's arrays that follow from the priors and the dealing."""
        geometry = self.geometries[table]
        layout = role_layout(geometry.table, role)
        if role == "owned" and sequence:
            view, cells = geometry.grid(array, layout)
            owned = self.dealings[sequence].owned
            view[...] = table not in owned or ((rows := owned[table]) is not None and rows[1][cells[rows[0]]])
        elif role == "group_prior" and sequence:
            self._fill_group_prior(array, geometry, self.dealings[sequence])
        elif role in ("prior", "prior_sums"):
            prior, view = self.dirichlet(table), geometry.unpadded(array, layout)
            items: dict[Dim, np.ndarray] = dict(zip(layout, np.indices(view.shape, sparse=True), strict=True))
            cells = geometry.cells(layout, tuple(items.values()))
            by_group = {dim.group: item for dim, item in items.items()}
            groups = tuple(by_group[g] if g.by else cells[g.axis] for g in geometry.table.groups)
            if role == "prior":
                view[...] = prior.at(groups, cells.get(geometry.table.outcome, 0))
            else:
                array[...] = 1
                view[...] = np.maximum(prior.row_sums(geometry, groups, cells), LEAST_SUM)

    def _fill_group_prior(self, array: np.ndarray, geometry: Geometry, dealing: Dealing) -> None:
        prior = self.dirichlet(geometry.table.name)
        sums = np.zeros((dealing.word_groups, *prior.values.shape[:-1]))
        if prior.values.shape[-1] == 1:
            sums += np.multiply.outer(
                np.bincount(dealing.word_group, minlength=len(sums)), prior.values[..., 0]
            )
        else:
            np.add.at(sums, dealing.word_group, np.moveaxis(prior.values, -1, 0))
        view, cells = geometry.grid(array, geometry.table.counts)
        array[...] = 1
        view[...] = np.maximum(
            sums[(cells[geometry.table.outcome], *geometry.prior_groups(cells))], LEAST_SUM
        )
