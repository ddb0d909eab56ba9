"""A chain that is spread over a team of workers, as its client sees it."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from nommc.cluster import shard, sparse
from nommc.cluster.division import Division, Whole
from nommc.cluster.roles import dealt_with
from nommc.cluster.statistics import Statistics, join
from nommc.cluster.team import Team
from nommc.data import ragged
from nommc.runtime.chain import Chain
from nommc.runtime.pieces import Piece, assemble

VALUES_A_CALL = 1 << 24
"""What the client sends passes through the scheduler's memory."""


class Spread:
    def __init__(self, team: Team, whole: Whole) -> None:
        self.team, self.whole, self.division = team, whole, Division(whole, team.size)
        self.sent = 0
        """Bytes from worker to worker in the sweeps so far."""
        self._priors_changed = False

    def send(self, values: Mapping[str, np.ndarray]) -> None:
        """Gives each worker its documents' values of these variables."""
        whole, ranks = self.whole, range(self.team.size)
        for name, flat in values.items():
            sequence = whole.plan.network.variables[name].sequence
            lengths, holder = (
                whole.columns.lengths(sequence),
                self.division.holders[dealt_with(whole.plan, sequence)],
            )
            blocks = list(Piece(name, np.arange(len(lengths)), lengths, flat).blocks())
            for first in range(0, len(blocks), step := VALUES_A_CALL // ragged.BLOCK):
                some = blocks[first : first + step]
                pieces = [[block.only(holder[block.documents] == rank) for block in some] for rank in ranks]
                self.team.ask_each(shard.hold, [(own,) for own in pieces])

    def start(self, fresh: bool, possible: bool = False) -> None:
        self.team.ask_each(shard.start, [(own, fresh, possible) for own in self.division.assignments()])

    def sweep(self, numbers: range, measured: bool) -> Statistics | None:
        """After it has measured, the workers are sent the priors again, which may have been learned."""
        priors = (
            self.division.priors(rank) if self._priors_changed else {} for rank in range(self.team.size)
        )
        replies = self.team.ask_each(shard.sweep, [(numbers, own, measured) for own in priors])
        self.sent += sum(sent for sent, _ in replies)
        self._priors_changed = measured and self.whole.settings.learn
        return join(self.division, [part for _, part in replies if part]) if measured else None

    def settle(self) -> None:
        """Before the workers read their priors for anything but a sweep."""
        if self._priors_changed:
            self.sweep(range(0), False)

    def fetch(self, name: str, documents: int | None = None) -> np.ndarray:
        """A variable's values in all the documents, or in so many of the first."""
        lengths = self.whole.columns.lengths(self.whole.plan.network.variables[name].sequence)[:documents]
        return assemble(
            name, np.arange(len(lengths)), lengths, self.team.ask(shard.piece_of, name, len(lengths))
        )

    def fill_tables(self, chain: Chain) -> None:
        """Gives a chain here the counts of the tables that belong to no document."""
        parts = self.team.ask(shard.tables)
        for name, role in parts[0]:
            array = np.atleast_1d(chain.array(name, role))
            array[...] = 0
            for part in parts:
                sparse.add(array, *part[name, role])

    def write_shards(self, paths: list[Path]) -> None:
        self.team.ask_each(shard.write_shard, [(path,) for path in paths])
