"""Rows of count tables as bytes: a bit for each item, and about a byte more for each that is not zero."""

from __future__ import annotations

import numpy as np

from nommc.errors import DataError
from nommc.runtime.native import routine
from nommc.runtime.setup import MOST_POSITIONS

HEADER = "nomm_sparse.h"
MOST_BYTES_AN_ITEM = 6


def too_many() -> DataError:
    return DataError(f"a row of a table would count more than {MOST_POSITIONS:,} events; use larger sizes")


def _arguments(table: np.ndarray, rows: np.ndarray) -> tuple[object, ...]:
    assert table.itemsize in (2, 4) and table.flags.c_contiguous and rows.dtype == np.int64
    width = table.size // max(len(table), 1)
    return table.reshape(-1).view(np.uint8), table.itemsize, width, rows, len(rows)


def pack(table: np.ndarray, rows: np.ndarray, clear: bool = False) -> bytes:
    room = np.empty(MOST_BYTES_AN_ITEM * len(rows) * (table.size // max(len(table), 1)) + 8, np.uint8)
    return room[: routine(HEADER).call("pack_rows", *_arguments(table, rows), clear, room)].tobytes()


def add(table: np.ndarray, rows: np.ndarray, packed: bytes) -> None:
    if routine(HEADER).call("add_rows", *_arguments(table, rows), packed):
        raise too_many()
