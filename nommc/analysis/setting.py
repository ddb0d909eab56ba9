"""What a simulation is given rather than draws: sizes, lengths, and the data that a model conditions on."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from nommc.data import read_corpus
from nommc.data.corpus import Corpus
from nommc.data.formula import parse_formula
from nommc.errors import ScriptError
from nommc.network.expr import DOCUMENTS, Sequence
from nommc.network.model import DOCUMENT_RANGE, Data, Network, Variable
from nommc.network.sizes import resolve_sizes
from nommc.runtime.setup import MOST_POSITIONS, whole_number

Columns = dict[str, list[Any]]

TERMS = 1000
LABELS = 10
MOST_MEMBERS = 3
PARTS = 5
"""The length of a level, such as sentences, that lies between the document and its tokens."""
_IDS = Variable("#id", DOCUMENTS, "#ids", observed=True)


def numbered(prefix: str, count: int) -> tuple[str, ...]:
    """Labels whose sorted order is their numeric order."""
    width = max(4, len(str(count - 1)))
    return tuple(f"{prefix}{number:0{width}}" for number in range(count))


def nest(flat: list[Any], sequence: Sequence, offsets: Mapping[Sequence, np.ndarray]) -> list[Any]:
    """A variable's values as a column, with a level of lists for each index below m."""
    for depth in range(len(sequence), 1, -1):
        bounds = offsets[sequence[:depth]].tolist()
        flat = [flat[start:end] for start, end in pairwise(bounds)]
    return flat


def spell(values: np.ndarray, labels: tuple[Any, ...]) -> list[Any]:
    return list(np.fromiter(labels, dtype=object, count=len(labels))[values])


def simulated_sizes(network: Network, given: Mapping[str, object], documents: int) -> dict[str, int]:
    """The size of every range but a `per` one. Those that a fit would count in the data can be given here."""
    usual: dict[str, int] = {}
    for item in network.data.values():
        if item.range not in (None, DOCUMENT_RANGE):
            many = max(LABELS, documents // 10) if item.kind == "set" else LABELS
            usual.setdefault(str(item.range), TERMS if item.kind == "words" else many)
    counted = {name: replace(network.ranges[name], from_data=False, default=n) for name, n in usual.items()}
    sizes = resolve_sizes(replace(network, ranges={**network.ranges, **counted}), given)
    return sizes | {DOCUMENT_RANGE: documents}


def _usual_length(network: Network, sequence: Sequence, tokens: int) -> int:
    if any(other[:-1] == sequence for other in network.sequences):
        return PARTS
    here = [item.kind for item in network.data.values() if _sequence(network, item) == sequence]
    share: int = PARTS ** (len(sequence) - 2) * (1 if {"words", "real"} & set(here) else 10)
    return -(-tokens // share)


def _sequence(network: Network, item: Data) -> Sequence | None:
    return network.variables[item.name].sequence if item.name in network.variables else None


def _offsets(
    network: Network, documents: int, length: int | Mapping[str, int], known: Mapping[Sequence, np.ndarray]
) -> dict[Sequence, np.ndarray]:
    named = length if isinstance(length, Mapping) else {}
    tokens = 100 if isinstance(length, Mapping) else whole_number("length", length, 0, MOST_POSITIONS)
    sequences = [sequence for sequence in network.sequences if len(sequence) > 1]
    indices = sorted({sequence[-1] for sequence in sequences})
    if unknown := set(named) - set(indices):
        raise ScriptError(f"length names {min(unknown)!r}, but the indices below m are {indices}")
    offsets = dict(known)
    for sequence in (sequence for sequence in sequences if sequence not in known):
        each = whole_number(
            "length", named.get(sequence[-1], _usual_length(network, sequence, tokens)), 0, MOST_POSITIONS
        )
        parents = documents if len(sequence) == 2 else int(offsets[sequence[:-1]][-1])
        whole_number(f"the number of positions on {', '.join(sequence)}", parents * each, 0, MOST_POSITIONS)
        offsets[sequence] = np.arange(parents + 1, dtype=np.int64) * each
    return offsets


class Setting:
    """The conditioned data as columns and as a corpus, which has the labels and lengths of the rest too."""

    def __init__(
        self,
        network: Network,
        sizes: Mapping[str, int],
        length: int | Mapping[str, int],
        given: Columns,
        formula: str | None,
        random: np.random.Generator,
    ) -> None:
        self.network, self.sizes, self.random, self.formula = network, sizes, random, formula
        documents = sizes[DOCUMENT_RANGE]
        items = [item for item in network.data.values() if not network.emitters(item.name)]
        if formula is not None and all(item.kind != "design" for item in items):
            raise ScriptError("A formula was given, but the model has no design")
        self.columns: Columns = {"id": list(numbered("d", documents))} | given
        supplied = Corpus(tuple(self.columns["id"]), {}, {}, {})
        if given:
            supplied = self._read([item for item in items if item.kind != "design" and item.column in given])
        self.labels = self._labels(supplied)
        offsets = _offsets(network, documents, length, supplied.offsets)
        for item in items:
            self.columns = self._invent(item, offsets) | self.columns
        read = self._read(items) if items else supplied
        self.corpus = replace(
            read, offsets=offsets | dict(read.offsets), labels=self.labels | dict(read.labels)
        )

    def _read(self, items: list[Data]) -> Corpus:
        """Reads the columns as a fit would, for a network that has only these items."""
        data = {item.name: item for item in items}
        variables = {name: variable for name, variable in self.network.variables.items() if name in data}
        if all(item.kind == "design" for item in items):
            # A corpus needs one item that is no design, and the ids are the column that is always there.
            data[_IDS.name], variables[_IDS.name] = Data(_IDS.name, "labels", "id", _IDS.range), _IDS
        part = replace(self.network, data=data, variables=variables, nodes={}, edges=())
        has_design = any(item.kind == "design" for item in items)
        return read_corpus(part, self.columns, formula=self.formula if has_design else None)

    def _labels(self, supplied: Corpus) -> dict[str, tuple[Any, ...]]:
        labels = {DOCUMENT_RANGE: supplied.ids, **supplied.labels}
        for item in self.network.data.values():
            if item.range and item.range not in labels:
                kinds = [self.network.nodes[edge.node].kind for edge in self.network.emitters(item.name)]
                labels[item.range] = numbered(item.name, 2 if "logistic" in kinds else self.sizes[item.range])
        return labels

    def _invent(self, item: Data, offsets: Mapping[Sequence, np.ndarray]) -> Columns:
        documents = self.sizes[DOCUMENT_RANGE]
        if item.kind == "design":
            names = sorted(parse_formula(self.formula or item.column).columns())
            return {name: self.random.normal(size=documents).tolist() for name in names}
        if item.column in self.columns:
            return {}
        labels = self.labels[str(item.range)]
        if sequence := _sequence(self.network, item):
            count = documents if len(sequence) == 1 else int(offsets[sequence][-1])
            return {item.column: nest(spell(self._spread(count, len(labels)), labels), sequence, offsets)}
        return {item.column: self._sets(labels, links=item.kind == "links")}

    def _spread(self, count: int, size: int) -> np.ndarray:
        """Values in random order that use each label, so that a fit counts the size that was asked for."""
        return self.random.permutation(count) % size

    def _sets(self, labels: tuple[Any, ...], links: bool) -> list[list[Any]]:
        documents, size = self.sizes[DOCUMENT_RANGE], len(labels)
        if links:
            steps = self.random.integers(1, max(size, 2), (documents, MOST_MEMBERS))
            members = (np.arange(documents)[:, None] + steps) % size
        else:
            members = self.random.integers(size, size=(documents, MOST_MEMBERS))
            members[:, 0] = self._spread(documents, size)
        counts = self.random.integers(1, MOST_MEMBERS + 1, documents)
        rows = zip(members.tolist(), counts.tolist(), strict=True)
        return [[labels[member] for member in sorted(set(row[:count]))] for row, count in rows]
