"""Some of the documents of any data, and some of the positions of a corpus."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nommc.data import ragged
from nommc.data.corpus import Corpus, Members
from nommc.data.splitting import Repeated
from nommc.data.table import Table
from nommc.errors import DataError
from nommc.network.expr import DOCUMENTS, Sequence
from nommc.network.model import Network


@dataclass(frozen=True)
class Part:
    """The documents inside or outside one stretch of a random order. They are picked when the data is
    read."""

    data: Any
    seed: int
    stretch: tuple[float, float]
    """As shares of the documents."""
    inside: bool

    def rows(self, count: int) -> np.ndarray:
        first, end = (round(share * count) for share in self.stretch)
        if not 0 < end - first < count:
            raise DataError(f"{count:,} documents are too few to split like that: a part would be empty")
        # Sorted raw bits give an order that no release of NumPy changes.
        order = np.argsort(np.random.PCG64(self.seed).random_raw(count), kind="stable")
        held = np.zeros(count, bool)
        held[order[first:end]] = True
        return np.flatnonzero(held == self.inside)

    def of(self, table: Table) -> Table:
        rows, whole = self.rows(len(table)).tolist(), range(len(table))
        return replace(
            table,
            columns={name: Repeated(cells, rows) for name, cells in table.columns.items()},
            ids=Repeated(table.ids or whole, rows),
            places=Repeated(table.places or whole, rows),
        )


def spans(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The positions of runs, one run after another."""
    offsets = ragged.offsets_of(lengths)
    return np.asarray(np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1]))


def take(network: Network, corpus: Corpus, sequence: Sequence, positions: np.ndarray) -> Corpus:
    """The corpus with those positions of a sequence, each with all that lies below it. Positions may repeat
    and move within their parent; documents may come in any order, and are numbered anew."""
    offsets, taken = dict(corpus.offsets), {sequence: positions}
    if sequence != DOCUMENTS:
        parents = corpus.ancestors(sequence, len(sequence) - 1)[positions]
        offsets[sequence] = ragged.offsets_of(np.bincount(parents, minlength=corpus.length(sequence[:-1])))
    for lower in sorted(corpus.offsets, key=len):
        if lower[:-1] in taken:
            offsets[lower], taken[lower] = _runs(corpus.offsets[lower], taken[lower[:-1]])
    values = {
        name: column[taken.get(network.variables[name].sequence, slice(None))]
        for name, column in corpus.values.items()
    }
    corpus = replace(corpus, offsets=offsets, values=values)
    if sequence != DOCUMENTS:
        return corpus
    sets = {}
    for name, members in corpus.sets.items():
        starts, at = _runs(members.offsets, positions)
        sets[name] = Members(starts, members.values[at], members.weights[at])
    designs = {name: replace(d, pattern=d.pattern[positions]) for name, d in corpus.designs.items()}
    return replace(corpus, ids=tuple(range(len(positions))), sets=sets, designs=designs)


def _runs(offsets: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    lengths = offsets[chosen + 1] - offsets[chosen]
    return ragged.offsets_of(lengths), spans(offsets[chosen], lengths)
