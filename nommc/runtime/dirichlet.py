"""Dirichlet priors: their values, the evidence that counts give about them, and Minka's fixed point."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import starmap
from math import prod

import numpy as np

from nommc.data import ragged
from nommc.runtime.columns import owners
from nommc.runtime.geometry import Cells, Geometry
from nommc.runtime.optimise import Stopped

LEARNED_RANGE = (1e-5, 1e6)
"""The floor keeps an unused outcome within reach."""
FIXED_POINT_STEPS = 10
FEWEST_DRAWS = 100
"""With fewer, the likeliest prior is often so large that all topics become one."""
LARGEST_HISTOGRAM = 1 << 21
COUNT_BITS = 31


@dataclass
class Dirichlet:
    values: np.ndarray
    """An axis for each group index, then the outcomes, or one value for them all."""
    outcomes: int
    learning: str

    @property
    def copies(self) -> int:
        """How many outcomes each value stands for."""
        return self.outcomes if self.values.shape[-1] == 1 else 1

    def at(self, groups: tuple[np.ndarray, ...], outcome: np.ndarray | int) -> np.ndarray:
        return np.asarray(self.values[(*groups, outcome if self.values.shape[-1] > 1 else 0)])

    def row_sums(self, geometry: Geometry, groups: tuple[np.ndarray, ...], cells: Cells) -> np.ndarray:
        """The prior summed over the outcomes that each row allows."""
        if restriction(geometry) is None:
            return np.asarray((self.values.sum(-1) * self.copies)[groups])
        documents, *groups_each = np.broadcast_arrays(cells[geometry.table.document_axis or 0], *groups)
        rows, outcomes = allowed(geometry, documents.ravel())
        weights = self.at(tuple(group.ravel()[rows] for group in groups_each), outcomes)
        return np.bincount(rows, np.broadcast_to(weights, rows.shape), documents.size).reshape(
            documents.shape
        )

    def learn(self, evidence: list[Evidence], stopped: Stopped) -> None:
        if self.learning == "none" or sum(e.rows.count @ e.rows.times for e in evidence) < FEWEST_DRAWS:
            return
        for _ in range(FIXED_POINT_STEPS):
            up, down = (
                np.sum(side, 0) for side in zip(*(e.slopes(self.values) for e in evidence), strict=True)
            )
            if self.learning == "scalar":
                up, down = ((side * self.values).sum(-1, keepdims=True) for side in (up, down))
            step = np.divide(up, down, out=np.ones_like(up), where=down > 0)
            self.values = np.where(self.values > 0, np.clip(self.values * step, *LEARNED_RANGE), 0)

    def parameters(self) -> dict[str, np.ndarray]:
        """What a saved fit must hold."""
        return {"values": self.values}

    def restore(self, parameters: dict[str, np.ndarray]) -> None:
        self.values = parameters["values"]


def restriction(geometry: Geometry) -> str | None:
    """The set that the node's outcomes are restricted to."""
    return geometry.network.variables[geometry.table.edges[0].output].within


def allowed(geometry: Geometry, documents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every pair of an index into `documents` and an outcome that its set allows."""
    members = geometry.columns.corpus.sets[restriction(geometry) or ""]
    offsets = np.concatenate([[0], np.cumsum(np.diff(members.offsets)[documents])])
    rows = owners(offsets)
    return rows, members.values[members.offsets[documents][rows] + np.arange(len(rows)) - offsets[rows]]


def allowed_mask(geometry: Geometry, documents: np.ndarray) -> np.ndarray:
    """The same as a table, with a row for each of `documents` and a column for each outcome."""
    mask = np.zeros((len(documents), geometry.extents[-1]), bool)
    mask[allowed(geometry, documents)] = True
    return mask


def _pairs(index: np.ndarray, count: np.ndarray) -> np.ndarray:
    return np.asarray(index.astype(np.int64) << COUNT_BITS | count)


@dataclass(frozen=True)
class Histogram:
    """Positive counts, each with the prior component or sum that smooths it, and the pair's frequency. Pairs
    are distinct and sorted, so sums over them do not depend on how the rows are shared among workers."""

    index: np.ndarray
    count: np.ndarray
    times: np.ndarray

    @staticmethod
    def of(index: np.ndarray, count: np.ndarray, size: int) -> Histogram:
        index = np.broadcast_to(index, count.shape)
        cap = int(min(int(count.max(initial=0)) + 1, LARGEST_HISTOGRAM // size))
        large = np.flatnonzero(count >= cap) if cap > 1 else slice(None)
        tallies = [np.unique(_pairs(index[large], count[large]), return_counts=True)]
        if cap > 1:
            times = np.bincount(index * cap + np.where(count < cap, count, 0))
            times[::cap] = 0
            small = np.flatnonzero(times)
            tallies.append((_pairs(small // cap, small % cap), times[small]))
        return Histogram._of_tallies(tallies)

    @staticmethod
    def merged(parts: Iterable[Histogram]) -> Histogram:
        return Histogram._of_tallies([(_pairs(part.index, part.count), part.times) for part in parts])

    @staticmethod
    def _of_tallies(tallies: list[tuple[np.ndarray, np.ndarray]]) -> Histogram:
        pairs, times = ragged.merged(tallies)
        return Histogram(pairs >> COUNT_BITS, pairs & ((1 << COUNT_BITS) - 1), times.astype(float))

    def log_rising(self, values: np.ndarray) -> float:
        from scipy.special import gammaln

        uses = np.bincount(self.index, self.times, len(values))
        used = uses > 0
        return float(
            (self.times * gammaln(values[self.index] + self.count)).sum()
            - (uses[used] * gammaln(values[used])).sum()
        )

    def slope(self, values: np.ndarray) -> np.ndarray:
        from scipy.special import digamma

        rise = digamma(values[self.index] + self.count) - digamma(np.where(values > 0, values, 1))[self.index]
        return np.bincount(self.index, self.times * rise, len(values))


class Evidence:
    """All that one table's counts say about its prior."""

    def __init__(self, geometry: Geometry, prior: Dirichlet, counts: np.ndarray, totals: np.ndarray) -> None:
        table, shape = geometry.table, prior.values.shape
        self.copies, self.incidence = prior.copies, None

        def group_of(cells: Cells) -> np.ndarray:
            return np.asarray(
                np.ravel_multi_index(geometry.prior_groups(cells), shape[:-1]) if table.groups else 0
            )

        def histogram(cells: Cells, found: np.ndarray) -> Histogram:
            component = group_of(cells) * shape[-1] + (cells[table.outcome] if shape[-1] > 1 else 0)
            return Histogram.of(component, found, prior.values.size)

        if prior.values.size == 1:
            flat = (counts.reshape(-1)[block] for block in ragged.blocks(counts.size or 1))
            parts = (Histogram.of(np.zeros((), int), part.compress(part != 0), 1) for part in flat)
            self.cells = Histogram.merged(parts)
        else:
            self.cells = Histogram.merged(starmap(histogram, geometry.nonzero_blocks(counts, table.counts)))
        cells, found = geometry.nonzero(totals, table.totals)
        if restriction(geometry) is None:
            self.rows = Histogram.of(group_of(cells), found, prod(shape[:-1]))
        else:
            self.documents = cells[table.document_axis or 0]
            rows, outcomes = allowed(geometry, self.documents)
            self.incidence = rows, np.broadcast_to(group_of(cells), found.shape)[rows] * shape[-1] + outcomes
            self.rows = Histogram(np.arange(len(found)), found, np.ones(len(found)))

    def _sums(self, values: np.ndarray) -> np.ndarray:
        if self.incidence is None:
            return np.ravel(values.sum(-1) * self.copies)
        return np.bincount(self.incidence[0], values.ravel()[self.incidence[1]])

    def log_likelihood(self, values: np.ndarray) -> float:
        return self.cells.log_rising(values.ravel()) - self.rows.log_rising(self._sums(values))

    def slopes(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gradient of the log likelihood, as a positive part and a negative one."""
        up, by_row = (
            self.cells.slope(values.ravel()).reshape(values.shape),
            self.rows.slope(self._sums(values)),
        )
        if self.incidence is None:
            return up, np.broadcast_to(by_row.reshape(*values.shape[:-1], 1) * self.copies, values.shape)
        return up, np.bincount(self.incidence[1], by_row[self.incidence[0]], values.size).reshape(
            values.shape
        )
