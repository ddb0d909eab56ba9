"""What a worker trades with the others at each phase of the kernel's own sweep.

In round r, document group d has word group d + r. So after each round a worker is done with its lowest word
group, and needs the lowest of the worker above it. A pass brings every group home again.
"""

from __future__ import annotations

import weakref
from collections.abc import Iterator, Mapping

import numpy as np

from nommc.cluster import sparse
from nommc.cluster.division import Border, bounds, holder_of
from nommc.cluster.mesh import Mesh
from nommc.cluster.roles import role_of
from nommc.network.expr import Sequence
from nommc.runtime.chain import Chain
from nommc.runtime.setup import MOST_POSITIONS

END_OF_PASS = -1
COUNTED = ("counts", "totals")
CARRIED = ("group_totals", "group_scale")
"""With its counts, all that a word group carries from round to round."""


class Ring:
    """The workers that hold a sequence's groups."""

    def __init__(self, chain: Chain, sequence: Sequence, mesh: Mesh) -> None:
        sources = chain.sources
        self.count = sources.document_groups(sequence, True)
        edges, starts, words = (
            bounds(self.count, mesh.size),
            sources.word_starts(sequence),
            sources.words(sequence),
        )
        self.first, self.end = edges[mesh.rank : mesh.rank + 2].tolist()
        self.below, self.above = holder_of(
            np.array([self.first - 1, self.end]) % self.count, self.count, mesh.size
        ).tolist()
        self.turns = 0 < self.end - self.first < self.count
        self.words = np.split(words, starts[1:-1])
        self.groups_at_home = np.split(np.arange(self.count), edges[1:-1])
        self.words_at_home = np.split(words, starts[edges[1:-1]])


class Exchange:
    def __init__(self, chain: Chain, mesh: Mesh, borders: Mapping[str, Border]) -> None:
        # The chain keeps its hook, and a cycle would keep the tokens until a collection.
        self.chain, self.plan, self.mesh, self.borders = weakref.proxy(chain), chain.plan, mesh, borders
        self.failure: BaseException | None = None
        self.moving = [
            [n for n, how in step.sharing.access.items() if how == "split"] for step in self.plan.passes
        ]
        self.rings = {
            name: Ring(chain, step.block.sequence, mesh)
            for step, names in zip(self.plan.passes, self.moving, strict=True)
            for name in names
        }
        self._agreed: dict[tuple[str, str], np.ndarray] = {}

    def start(self) -> None:
        """From tables that count this worker's positions alone to those that a sweep starts with."""
        self._agreed.clear()
        for name, table in self.plan.tables.items():
            if ring := self.rings.get(name):
                counts, (totals,) = self.chain.array(name, "counts"), self.chain.arrays(name, "group_totals")
                self.mesh.reduce(counts, ring.words_at_home)
                for group in range(ring.first, ring.end):
                    totals[group] = _fitting(counts[ring.words[group]].sum(0, np.int64))
                self.mesh.gather(totals, ring.groups_at_home)
                self.mesh.add_up(self.chain.array(name, "totals"))
            elif role_of(self.plan, table) == "summed":
                self._add_up(name)
            elif name in self.borders:
                self._agree(name)

    def __call__(self, number: int, round: int) -> None:
        """An exception cannot pass through C, so the sweep is stopped and it is kept."""
        try:
            if self.failure is None and round == END_OF_PASS:
                self._end_pass(number)
            elif self.failure is None and self.moving[number]:
                self._end_round(self.moving[number], round)
        except BaseException as failure:
            self.failure = failure
            self.chain.control("stop", 1)

    def _end_round(self, names: list[str], round: int) -> None:
        ring, chain = self.rings[names[0]], self.chain
        if ring.turns:
            leaving, arriving = (ring.first + round) % ring.count, (ring.end + round) % ring.count
            counts = [chain.array(name, "counts") for name in names]
            carried = [array for name in names for role in CARRIED for array in chain.arrays(name, role)]
            packed = (sparse.pack(table, ring.words[leaving], clear=True) for table in counts)
            self.mesh.send(ring.below, *packed, *(array[leaving].tobytes() for array in carried))
            parts = iter(self.mesh.receive(ring.above))
            for table in counts:
                sparse.add(table, ring.words[arriving], next(parts))
            for array in carried:
                array.reshape(ring.count, -1)[arriving] = np.frombuffer(next(parts), array.dtype)
        for name in names if round == ring.count - 1 else ():
            (totals,) = chain.arrays(name, "group_totals")
            self.mesh.gather(totals, ring.groups_at_home)
            _fitting(totals.sum(0, np.int64))

    def _end_pass(self, number: int) -> None:
        for name, how in self.plan.passes[number].sharing.access.items():
            if how == "shared":
                self._add_up(name)
            elif name in self.borders:
                self._agree(name)

    def _add_up(self, name: str) -> None:
        """The kernel has just counted this worker's positions afresh."""
        for role in COUNTED:
            self.mesh.add_up(self.chain.array(name, role))

    def by_document(self, name: str, arrays: list[np.ndarray]) -> Iterator[np.ndarray]:
        """Views of a table's counts and totals, with the documents first."""
        table = self.plan.tables[name]
        for array, layout in zip(arrays, (table.counts, table.totals), strict=True):
            yield np.moveaxis(array, [dim.axes for dim in layout].index((table.document_axis or 0,)), 0)

    def _agree(self, name: str) -> None:
        """Adds up what each worker has changed in the rows of the border."""
        border, arrays = self.borders[name], [self.chain.array(name, role) for role in COUNTED]
        for role, rows in zip(COUNTED, self.by_document(name, arrays), strict=True):
            before = self._agreed.get((name, role), 0)
            changes = np.zeros((border.count, *rows.shape[1:]), np.int32)
            changes[border.places] = rows[border.rows].astype(np.int32) - before
            self.mesh.add_up(changes)
            rows[border.rows] = self._agreed[name, role] = before + changes[border.places]


def _fitting(sums: np.ndarray) -> np.ndarray:
    if sums.max() > MOST_POSITIONS:
        raise sparse.too_many()
    return sums
