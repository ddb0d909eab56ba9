"""One variable's values in some of the documents: the unit in which tokens travel and are saved."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from nommc.data import ragged
from nommc.data.selection import spans
from nommc.errors import DataError


@dataclass(frozen=True)
class Piece:
    variable: str
    documents: np.ndarray
    """Their numbers in the whole corpus."""
    lengths: np.ndarray
    values: np.ndarray

    def blocks(self) -> Iterator[Piece]:
        """In parts that are small enough to index position by position."""
        first = 0
        for starts in ragged.runs(ragged.offsets_of(self.lengths)):
            own = slice(first, first := first + len(starts) - 1)
            yield Piece(
                self.variable, self.documents[own], self.lengths[own], self.values[starts[0] : starts[-1]]
            )

    def only(self, kept: np.ndarray) -> Piece:
        """Of the marked documents."""
        values = self.values if kept.all() else self.values[np.repeat(kept, self.lengths)]
        return Piece(self.variable, self.documents[kept], self.lengths[kept], values)


def assemble(
    variable: str, documents: np.ndarray, lengths: np.ndarray, pieces: Iterable[Piece]
) -> np.ndarray:
    """The values of those documents, which rise, from pieces that must hold each position once."""
    starts, seen = ragged.offsets_of(lengths), np.zeros(len(documents), np.int64)
    values = np.empty(starts[-1], np.int32)
    for block in (block for piece in pieces for block in piece.blocks()):
        block = block.only(block.lengths > 0)
        at = np.minimum(np.searchsorted(documents, block.documents), len(documents) - 1)
        if (documents[at] != block.documents).any() or (lengths[at] != block.lengths).any():
            raise DataError(f"the shards of {variable} do not match the documents")
        np.add.at(seen, at, 1)
        values[spans(starts[at], block.lengths)] = block.values
    if (seen != (lengths > 0)).any():
        raise DataError(f"the shards of {variable} do not hold each document once")
    return values
