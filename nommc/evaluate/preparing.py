"""Data made ready for an experiment: split, boosted, or given noise features."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from nommc.analysis.topics import variable_named
from nommc.data import Corpus, read_corpus
from nommc.data.cells import entries
from nommc.data.frames import comes_from, from_object
from nommc.data.selection import Part, take
from nommc.errors import DataError, ScriptError
from nommc.evaluate.common import count_of
from nommc.model import Model
from nommc.network.expr import DOCUMENTS
from nommc.runtime.memory import require


def split(data: Any, test: float = 0.1, seed: int = 0) -> tuple[Any, Any]:
    """Random training and test documents, each in the input's order. A pandas frame, a mapping, a list or a
    sparse matrix gives two of its kind; anything else, such as a path, gives parts that are read when
    used."""
    return tuple(map(_picked, parts(data, test, None, seed)[0]))


def folds(data: Any, n: int = 10, seed: int = 0) -> list[tuple[Any, Any]]:
    """The splits of a cross-validation: each document is in one of the n test sets."""
    return [(_picked(train), _picked(test)) for train, test in parts(data, 0, n, seed)]


def parts(data: Any, test: float, n: int | None, seed: int) -> list[tuple[Part, Part]]:
    if isinstance(data, Corpus):
        raise DataError("split the documents before they are read, so that the test set adds no terms")
    if n is None and not 0 < test < 1:
        raise ScriptError(f"test must be a share between 0 and 1, not {test!r}")
    data, seed = list(data) if isinstance(data, Iterator) else data, count_of("seed", seed, 0)
    stretches = (
        [(0.0, test)]
        if n is None
        else [(fold / n, (fold + 1) / n) for fold in range(count_of("folds", n, 2))]
    )
    return [(Part(data, seed, stretch, False), Part(data, seed, stretch, True)) for stretch in stretches]


def _picked(part: Part) -> Any:
    data = part.data
    if isinstance(data, str | os.PathLike):
        return part
    if comes_from(data, "pandas"):
        return data.iloc[part.rows(len(data))]
    if comes_from(data, "scipy.sparse"):
        return data.tocsr()[part.rows(data.shape[0])]
    if isinstance(data, list):
        return [data[row] for row in part.rows(len(data))]
    if isinstance(data, Mapping):
        whole = from_object(data)
        own = part.of(whole)
        # Links may name documents by their row, so the rows' numbers stay with them.
        ids = {} if whole.find("id") else {"id": list(own.ids or ())}
        return ids | {name: list(cells) for name, cells in own.columns.items()}
    return part


def boost(model: Model, data: Any, var: str, times: int, **options: Any) -> Corpus:
    """The data, read for `model.fit`, with each position of the variable's sequence repeated. A few tags then
    weigh as much as many words."""
    sequence = variable_named(model.network, var, observed=True).sequence
    if sequence == DOCUMENTS:
        raise ScriptError(f"a document has one {var}, so it has no sequence to repeat")
    corpus = read_corpus(model.network, data, **options)
    require({f"{var} repeated": 32.0 * corpus.length(sequence) * count_of("times", times)}, "Repeat it less.")
    boosted = take(model.network, corpus, sequence, np.repeat(np.arange(corpus.length(sequence)), times))
    return replace(boosted, notices=(*corpus.notices, f"{var}: every value was repeated {times:,} times."))


def add_noise(
    data: Any, column: str, n: int = 3, probability: float = 0.1, seed: int = 0
) -> tuple[dict[str, Any], list[str]]:
    """The columns of a mapping or a frame, with n random labels added to one that lists features; and the
    labels. Each document gets each with the given probability."""
    if not 0 < probability < 1:
        raise ScriptError(f"probability must lie between 0 and 1, not {probability!r}")
    whole = from_object(data)
    name = whole.find(column)
    if name is None:
        raise DataError(f"the data has no column {column!r}. {whole.listing()}")
    labels = [f"noise {number}" for number in range(1, count_of("n", n) + 1)]
    drawn = np.random.default_rng(seed).random((len(whole), n)) < probability
    noisy = [
        [*own, *(label for label, on in zip(labels, row, strict=True) if on)]
        for own, row in zip(whole.each(name, entries), drawn, strict=True)
    ]
    ids = {"id": list(whole.ids)} if whole.ids and not whole.find("id") else {}
    return ids | {name: list(cells) for name, cells in whole.columns.items()} | {name: noisy}, labels
