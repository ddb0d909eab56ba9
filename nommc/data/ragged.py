"""Nested runs of values, as offsets into flat arrays. Long arrays are walked in blocks to spare memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

BLOCK = 1 << 18


def blocks(length: int) -> Iterator[slice]:
    return (slice(start, min(start + BLOCK, length)) for start in range(0, length, BLOCK))


def runs(offsets: np.ndarray) -> Iterator[np.ndarray]:
    """The offsets of consecutive groups of whole runs, each about a block long."""
    first = 0
    while first < len(offsets) - 1:
        last = max(first + 1, int(np.searchsorted(offsets, offsets[first] + BLOCK, side="right")) - 1)
        yield offsets[first : last + 1]
        first = last


def tally(codes: np.ndarray, size: int) -> np.ndarray:
    counts = np.zeros(size, np.int64)
    np.add.at(counts, codes, 1)
    return counts


def merged(tallies: Sequence[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """Several lists of sorted, distinct keys with their counts, as one."""
    if len(tallies) == 1:
        return tallies[0]
    keys, counts = (np.concatenate(side) for side in zip(*tallies, strict=True))
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    firsts = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]])[: len(keys)])
    return keys[firsts], np.add.reduceat(counts[order], firsts)


def look_up(table: np.ndarray, codes: np.ndarray) -> np.ndarray:
    found = np.empty(len(codes), table.dtype)
    for block in blocks(len(codes)):
        table.take(codes[block], out=found[block])
    return found


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    return np.concatenate(([0], np.cumsum(lengths, dtype=np.int64)))


def owners(offsets: np.ndarray) -> np.ndarray:
    """For each position, the number of its run."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def owner(offsets: np.ndarray, position: int) -> int:
    return int(np.searchsorted(offsets, position, side="right")) - 1


def kept_before(keep: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """What the offsets become when only the marked positions stay."""
    moved, total = np.zeros_like(offsets), 0
    for block in blocks(len(keep)):
        running = total + np.cumsum(keep[block])
        low, high = np.searchsorted(offsets, (block.start, block.stop), side="right")
        moved[low:high] = running[offsets[low:high] - block.start - 1]
        total = int(running[-1])
    return moved
