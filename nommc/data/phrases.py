"""Frequent phrases as single terms."""

from __future__ import annotations

import sys
from collections.abc import Collection, Iterator, Mapping

import numpy as np

from nommc.data import ragged
from nommc.data.fields import Field

MIN_COUNT = 5
MIN_ASSOCIATION = 0.4
JOINED = " "
"""The term left where a word has gone into the phrase before it, so that variables stay aligned."""


def _spans(field: Field) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Blocks of codes, with the number of each one's document or sentence."""
    for group in ragged.runs(field.levels[-1]):
        yield field.values[group[0] : group[-1]], ragged.owners(group)


def _pairs(field: Field, usable: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    keys = [np.zeros(0, np.int64)]
    for codes, run in _spans(field):
        left, right = codes[:-1], codes[1:]
        paired = usable[left] & usable[right] & (run[:-1] == run[1:]) & (left != right)
        keys.append(left[paired].astype(np.int64) * len(usable) + right[paired])
    return np.unique(np.concatenate(keys), return_counts=True)


def find_phrases(field: Field, usable: np.ndarray, most: int) -> tuple[str, ...]:
    """The most frequent pairs of usable neighbours that have a high normalised mutual information."""
    size, counts = len(usable), field.counts()
    pairs, together = ragged.merged(field.ask(_pairs, usable & (counts >= MIN_COUNT)))
    first, second = np.divmod(pairs, max(size, 1))
    share = together / max(len(field.values), 1)
    # log(p(a, b) / p(a) p(b)) / -log p(a, b): 0 for independent words, 1 for inseparable ones.
    association = np.log(share * len(field.values) ** 2 / counts[first] / counts[second]) / -np.log(share)
    terms = field.lexicon.terms
    good = np.flatnonzero((together >= MIN_COUNT) & (association >= MIN_ASSOCIATION))
    ranked = sorted((-together[i], f"{terms[first[i]]} {terms[second[i]]}") for i in good)
    return tuple(phrase for _, phrase in ranked[:most])


def join_phrases(field: Field, phrases: Collection[str]) -> None:
    """Replaces each phrase by one term, from the left, and the longest first."""

    def code(term: str) -> int:
        return int.from_bytes(field.lexicon.written[term], sys.byteorder)

    wanted = {tuple(map(code, words)): code("_".join(words)) for p in phrases if len(words := p.split()) > 1}
    field.ask(_join, wanted, code(JOINED), len(field.lexicon.terms))


def _join(field: Field, wanted: Mapping[tuple[int, ...], int], joined: int, size: int) -> None:
    openings = np.array([words[0] * size + words[1] for words in wanted], np.int64)
    lengths = sorted({len(words) for words in wanted}, reverse=True)
    for codes, run in _spans(field):
        free = 0
        for start in np.flatnonzero(
            np.isin(codes[:-1].astype(np.int64) * size + codes[1:], openings)
        ).tolist():
            for end in (start + length for length in lengths if start >= free):
                inside = end <= len(codes) and run[start] == run[end - 1]
                if inside and (phrase := wanted.get(tuple(codes[start:end].tolist()))) is not None:
                    codes[start], codes[start + 1 : end], free = phrase, joined, end
