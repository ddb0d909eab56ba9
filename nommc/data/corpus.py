"""A corpus as packed arrays, in the input's order."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nommc.network.expr import Sequence
from nommc.network.model import DOCUMENT_RANGE, position_range


@dataclass(frozen=True)
class Members:
    """Each document's set or links: distinct members, with positive weights that sum to one."""

    offsets: np.ndarray
    """int64, one more than there are documents."""
    values: np.ndarray
    """int32 indices into the labels of the set's range."""
    weights: np.ndarray
    """float64."""


@dataclass(frozen=True)
class Field:
    """A structured term: columns of a design whose coefficients are tied to each other. Plain JSON data."""

    name: str
    kind: str
    """rw1, rw2, group or graph."""
    start: int
    size: int
    precision: float | None
    """Of its ties, at the start; None for the default."""
    learn: str
    positions: list[float] = field(default_factory=list)
    """Of a random walk's levels, rising."""
    edges: list[list[float]] = field(default_factory=list)
    """A graph's pairs of levels, each with its weight."""
    shrink: float = 1.0


@dataclass(frozen=True)
class Design:
    """The distinct rows of a design matrix, on the user's scale, and which one each document has."""

    pattern: np.ndarray
    """int32, one a document."""
    matrix: Any
    """A SciPy CSR array of patterns by terms. The first term is the intercept."""
    terms: tuple[str, ...]
    fields: tuple[Field, ...] = ()


@dataclass(frozen=True)
class Corpus:
    ids: tuple[Any, ...]
    """One a document: strings or integers, and the row numbers from 0 if the input has none."""
    offsets: Mapping[Sequence, np.ndarray]
    """For each sequence below m, where each position of its parent starts: int64, with the end last."""
    values: Mapping[str, np.ndarray]
    """Observed variables, flat: int32 indices into labels, or float64. A response of a linear or logistic
    node is float64, with NaN where it is missing and 0 or 1 if it is binary."""
    labels: Mapping[str, tuple[Any, ...]]
    """What the integers of each range from the data stand for. The range "M" has the documents' ids."""
    sets: Mapping[str, Members] = field(default_factory=dict)
    designs: Mapping[str, Design] = field(default_factory=dict)
    recipe: Mapping[str, Any] = field(default_factory=dict)
    """Plain JSON data that reads new documents the same way: columns, preprocessing, levels and knots."""
    notices: tuple[str, ...] = ()
    """What was read and what was removed, for the user."""
    unknown: Mapping[str, int] = field(default_factory=dict, compare=False)
    """For each item, how many of its values were dropped because the given labels lack them."""

    def length(self, sequence: Sequence) -> int:
        return len(self.ids) if len(sequence) == 1 else int(self.offsets[sequence][-1])

    def ancestors(self, sequence: Sequence, depth: int = 1) -> np.ndarray:
        """For each position of a sequence, the position above it on the sequence of that depth."""
        above = np.arange(self.length(sequence[:depth]), dtype=np.int32)
        for level in range(depth + 1, len(sequence) + 1):
            above = np.repeat(above, np.diff(self.offsets[sequence[:level]]))
        return above

    def sizes(self) -> dict[str, int]:
        """The size of each range from the data, and each sequence's greatest length."""
        sizes = {name: len(labels) for name, labels in self.labels.items()}
        for sequence, offsets in self.offsets.items():
            sizes[position_range(sequence)] = int(np.diff(offsets).max(initial=0))
        return sizes | {DOCUMENT_RANGE: len(self.ids)}
