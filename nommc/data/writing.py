"""Tables of results as CSV, JSON Lines or Parquet."""

from __future__ import annotations

import csv
import io
import json
import math
import os
import re
import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

import numpy as np

from nommc.data.cells import is_list, is_missing
from nommc.data.files import COMPRESSORS, plain_name
from nommc.data.messages import blaming
from nommc.errors import DataError

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[-+]?[0-9]+(?:\.[0-9]+)?")

Columns = dict[str, list[Any]]


def write_table(columns: Any, path: str | os.PathLike[str] | None, format: str | None = None) -> None:
    """Writes a mapping of names to lists, or a pandas frame with its index if that has a name.

    The format is csv, tsv, jsonl or parquet, and by default the path's suffix. The path None or "-" is
    standard output.
    """
    name = "-" if path is None else os.fspath(path)
    suffix = os.path.splitext(plain_name(name))[1].lower().lstrip(".")
    format = format or {"": "csv", "ndjson": "jsonl"}.get(suffix, suffix)
    if format not in _WRITERS:
        raise DataError(f"cannot write {name}: the format must be one of {', '.join(_WRITERS)}")
    content = _WRITERS[format](_columns(columns))
    if name == "-":
        sys.stdout.flush()
        sys.stdout.buffer.write(content)
        return
    if module := COMPRESSORS.get(os.path.splitext(name)[1].lower()):
        content = import_module(module).compress(content)
    with blaming(f"cannot write {name}"), open(name, "wb") as file:
        file.write(content)


def _columns(table: Any) -> Columns:
    if not isinstance(table, Mapping) and any(name is not None for name in table.index.names):
        table = table.reset_index()
    columns = {str(name): [_plain(cell) for cell in cells] for name, cells in table.items()}
    if len(set(map(len, columns.values()))) > 1:
        raise DataError("cannot write columns of different lengths as a table")
    return columns


def _plain(cell: Any) -> Any:
    if isinstance(cell, np.generic):
        cell = cell.item()
    if isinstance(cell, float):
        return None if math.isnan(cell) else cell
    if isinstance(cell, str | int):
        return cell
    if is_list(cell):
        return [_plain(entry) for entry in cell]
    return None if is_missing(cell) else str(cell)


def _inert(cell: Any) -> Any:
    """A cell that no spreadsheet will run: text that starts as a formula does gets an apostrophe."""
    if isinstance(cell, list):
        cell = "; ".join(map(str, cell))
    return (
        f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell
    )


def unguarded(text: str) -> str:
    """A cell as it was before `_inert`."""
    return text[1:] if text[:1] == "'" and _FORMULA.match(text, 1) else text


def _delimited(columns: Columns, delimiter: str) -> bytes:
    text = io.StringIO()
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    # With CR in the line ending, the writer quotes a cell that holds one. The ending is then cut to LF.
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\r\n")
    for row in rows:
        writer.writerow(map(_inert, row))
        text.seek(text.tell() - 2)
        text.write("\n")
    text.truncate()
    return text.getvalue().encode(errors="replace")


def _json_lines(columns: Columns) -> bytes:
    lines = []
    for row in zip(*columns.values(), strict=True):
        cells = (None if isinstance(cell, float) and math.isinf(cell) else cell for cell in row)
        lines.append(json.dumps(dict(zip(columns, cells, strict=True)), ensure_ascii=False) + "\n")
    return "".join(lines).encode(errors="replace")


def _parquet(columns: Columns) -> bytes:
    import pyarrow.parquet

    def typed(cells: list[Any]) -> list[Any]:
        mixed = any(isinstance(cell, str) for cell in cells)
        return [None if cell is None else str(cell) for cell in cells] if mixed else cells

    buffer = io.BytesIO()
    with blaming("cannot write the table as Parquet"):
        pyarrow.parquet.write_table(
            pyarrow.table({name: typed(cells) for name, cells in columns.items()}), buffer
        )
    return buffer.getvalue()


_WRITERS: Mapping[str, Callable[[Columns], bytes]] = {
    "csv": lambda columns: _delimited(columns, ","),
    "tsv": lambda columns: _delimited(columns, "\t"),
    "jsonl": _json_lines,
    "parquet": _parquet,
}
