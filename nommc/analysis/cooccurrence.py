"""How often the terms of each list occur together in a corpus, and the coherence that follows."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from nommc.data.ragged import owners

EPSILON = 1e-12
"""Added to a joint probability before its logarithm, as gensim does."""
BLOCK_BYTES = 1 << 22


@dataclass(frozen=True)
class Cooccurrence:
    together: np.ndarray
    """Lists by terms by terms. The diagonal counts each term alone."""
    units: int
    """The documents, or the windows."""

    def _pairs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each pair of each list: the count of both, of the higher-ranked term, and of the other."""
        lower, higher = np.tril_indices(self.together.shape[1], -1)
        return (
            self.together[:, lower, higher],
            self.together[:, higher, higher],
            self.together[:, lower, lower],
        )

    def log_ratios(self, smoothing: float) -> np.ndarray:
        """log((D(both) + smoothing) / D(higher)). An absent higher term scores the least that any term
        can."""
        both, higher, _ = self._pairs()
        return np.asarray(np.log((both + smoothing) / np.where(higher > 0, higher, self.units)))

    def npmi(self) -> np.ndarray:
        """From -1, which a pair with an absent term gets, to 1."""
        both, higher, lower = (counts / self.units for counts in self._pairs())
        scores = np.where(both == 1, 1.0, -1.0)
        usual = (higher * lower > 0) & (both < 1)
        joint = np.log(both[usual] + EPSILON)
        scores[usual] = (np.log((higher * lower)[usual]) - joint) / joint
        return scores

    def missing(self) -> np.ndarray:
        return np.asarray((self.together.diagonal(0, 1, 2) == 0).sum(1))


def count(
    values: np.ndarray, starts: np.ndarray, lists: np.ndarray, size: int, window: int | None
) -> Cooccurrence:
    """`lists` holds numbers of terms below `size`, or -1 for a term that the corpus lacks."""
    terms, slots = np.unique(lists, return_inverse=True)
    slot_of = np.full(size + 1, len(terms), np.int32)
    slot_of[terms] = np.arange(len(terms))
    slots = slots.reshape(lists.shape)
    if window is None:
        return _in_documents(values, starts, slot_of, slots, len(terms))
    return _in_windows(slot_of[values], starts, slots, len(terms), window)


def _in_documents(
    values: np.ndarray, starts: np.ndarray, slot_of: np.ndarray, slots: np.ndarray, terms: int
) -> Cooccurrence:
    """A term is a row of bits, one a document, so a pair costs one AND for 64 documents."""
    together = np.zeros((*slots.shape, slots.shape[1]), np.int64)
    documents, width = len(starts) - 1, 64 * max(1, BLOCK_BYTES // (64 * (terms + 1)))
    width = min(width, -(-documents // 64) * 64)
    rows = slot_of.astype(np.intp) * width
    for first, end in pairwise([*range(0, documents, width), documents]):
        cells = rows.take(values[starts[first] : starts[end]])
        cells += owners(starts[first : end + 1])
        present = np.zeros((terms + 1) * width, bool)
        present[cells] = True
        bits = np.packbits(present).view(np.uint64).reshape(terms + 1, -1)[slots]
        for rank in range(slots.shape[1]):
            together[:, rank, : rank + 1] += np.bitwise_count(bits[:, : rank + 1] & bits[:, rank, None]).sum(
                2, np.int64
            )
    return Cooccurrence(together, documents)


def _in_windows(
    found: np.ndarray, starts: np.ndarray, slots: np.ndarray, terms: int, window: int
) -> Cooccurrence:
    """Each token stands for the run of windows that hold it and no earlier token of its term, so a pair's
    count is the overlap of its runs. A document shorter than the window is one window."""
    windows = np.maximum(np.diff(starts) - window + 1, 1)
    at = np.flatnonzero(found < terms)
    term, document = found[at].astype(np.int64), np.searchsorted(starts, at, "right") - 1
    place, base = at - starts[document], (np.cumsum(windows) - windows)[document]
    first, end = base + np.maximum(place - window + 1, 0), base + np.minimum(place + 1, windows[document])
    order = np.argsort(term, kind="stable")
    repeats = np.flatnonzero(np.diff(term[order]) == 0)
    first[order[repeats + 1]] = np.maximum(first[order[repeats + 1]], end[order[repeats]])

    def key(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        return np.asarray(np.minimum(one, other) * terms + np.maximum(one, other))

    wanted, back = np.unique(key(slots[:, :, None], slots[:, None, :]), return_inverse=True)
    counts = np.zeros(len(wanted), np.int64)
    for gap in range(min(window, len(at), int(np.diff(starts).max(initial=0)))):
        left, right = slice(len(at) - gap), slice(gap, None)
        overlap = end[left] - np.maximum(first[left], first[right])
        met = np.flatnonzero(overlap > 0)
        keys = key(term[left][met], term[right][met])
        places = np.minimum(np.searchsorted(wanted, keys), len(wanted) - 1)
        np.add.at(counts, places, overlap[met] * (wanted[places] == keys))
    return Cooccurrence(counts[back].reshape(*slots.shape, -1), int(windows.sum()))
