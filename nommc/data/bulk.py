"""Many texts coded at once by NumPy, with no Python object for a word that has been seen before."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from nommc.data import ragged
from nommc.data.cells import is_missing, unwrap
from nommc.data.text import Tokenizer

BATCH = 1 << 17
"""Characters coded together: enough to hide NumPy's overhead, few enough to stay in the CPU's cache."""
SMALLEST = 1 << 12
_LARGEST = 1 << 23
_SLOT_BITS = 19
_KEY_BYTES = 16
_NO_TOKEN = -1
_LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)
_MIXERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F], np.uint64)
# These end a token whatever is around them, so making them spaces changes no token.
_BREAKS = b'!"#$%&()*+,-/;<=>?@[\\]{|}~'
_SPACED = bytes.maketrans(_BREAKS, b" " * len(_BREAKS))


def batches(cells: Sequence[Any]) -> Iterator[range]:
    """Consecutive rows with about a batch of characters or tokens."""
    first = size = 0
    for row, cell in enumerate(cells, 1):
        size += 1 + (len(cell) if isinstance(cell, str | Sequence) else 0)
        if size >= BATCH or row == len(cells):
            yield range(first, row)
            first, size = row, 0


class BulkTokenizer:
    """A cache in front of a tokenizer: a run of up to 16 bytes between spaces is its own key."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self.bytes = _SPACED.lower() if tokenizer.rules.lowercase else _SPACED
        self.low, self.high = np.zeros((2, 1 << _SLOT_BITS), np.uint64)
        self.codes = np.zeros(1 << _SLOT_BITS, np.int32)

    def __call__(self, cells: Sequence[Any]) -> tuple[np.ndarray, np.ndarray] | None:
        """The texts' codes and where each text ends, or None if they are better coded one by one."""
        texts = ["" if is_missing(cell) else unwrap(cell) for cell in cells]
        if not all(isinstance(text, str) for text in texts):
            return None
        characters = sum(map(len, texts))
        if not SMALLEST <= characters <= _LARGEST:
            return None
        encoded = [text.encode(errors="replace") for text in texts]
        ends = np.cumsum([len(text) + 1 for text in encoded])
        if ends[-1] - len(ends) > 1.5 * characters:  # in other scripts most words are longer than a key
            return None
        raw = b" ".join([b"", *encoded, b" " * _KEY_BYTES]).translate(self.bytes)
        solid = np.frombuffer(raw, np.uint8) > ord(" ")
        edges = np.flatnonzero(solid[1:] != solid[:-1]) + 1
        codes, counts = self._code(raw, edges[0::2], edges[1::2])
        return codes, ragged.offsets_of(counts)[np.searchsorted(edges[0::2], ends)]

    def _code(self, raw: bytes, starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The codes of the runs, and how many each has."""
        lengths = stops - starts
        eights = np.ndarray(len(raw) - 7, "<u8", raw, strides=1)
        low = eights[starts] & _LOW_BYTES.take(lengths, mode="clip")
        high = eights[starts + 8] & _LOW_BYTES.take(lengths - 8, mode="clip")
        slots = ((low * _MIXERS[0] + high * _MIXERS[1]) >> np.uint64(64 - _SLOT_BITS)).view(np.int64)
        missed = np.flatnonzero(
            (self.low[slots] != low) | (self.high[slots] != high) | (lengths > _KEY_BYTES)
        )
        runs = (
            raw[a:b].decode() for a, b in zip(starts[missed].tolist(), stops[missed].tolist(), strict=True)
        )
        packed = self.tokenizer.runs(runs)

        codes = self.codes[slots]
        counts = (codes != _NO_TOKEN).astype(np.intp)
        counts[missed] = np.fromiter(map(len, packed), np.intp, len(packed)) // 4
        found = np.frombuffer(b"".join(packed), np.int32)
        codes[missed] = _NO_TOKEN
        result = codes.repeat(counts)
        result[result == _NO_TOKEN] = found

        single = counts[missed] == 1
        codes[missed[single]] = found[single.repeat(counts[missed])]
        fit = missed[(counts[missed] <= 1) & (lengths[missed] <= _KEY_BYTES)]
        taken, first = np.unique(slots[fit], return_index=True)
        self.low[taken], self.high[taken], self.codes[taken] = (
            low[fit[first]],
            high[fit[first]],
            codes[fit[first]],
        )
        return result, counts
