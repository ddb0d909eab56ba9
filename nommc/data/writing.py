"""Tables of results as CSV, JSON Lines or Parquet, a part at a time."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import IO, Any

import numpy as np

from nommc.data.cells import is_list, is_missing
from nommc.data.messages import blaming
from nommc.errors import DataError

FORMATS = ("csv", "tsv", "jsonl", "parquet")
PART = 1 << 18
"""Rows that are spelt out at once."""

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[-+]?[0-9]+(?:\.[0-9]+)?")

Spelling = Callable[[Any], str]


@dataclass(frozen=True)
class Labels:
    """The distinct cells of a column. Each is spelt once, however many rows and parts have it."""

    cells: Sequence[Any]
    _arrays: dict[Spelling | None, Any] = field(default_factory=dict, compare=False)

    def arrow(self, spell: Spelling | None) -> Any:
        """As text, or in their own type. Among strings, numbers become strings."""
        import pyarrow

        if spell not in self._arrays:
            cells = list(map(_plain, self.cells))
            if spell or any(isinstance(cell, str) for cell in cells):
                texts = (spell(cell) if spell else None if cell is None else str(cell) for cell in cells)
                cells = [text and text.encode(errors="replace") for text in texts]
                self._arrays[spell] = pyarrow.array(cells, pyarrow.large_string())
            else:
                self._arrays[spell] = pyarrow.array(cells)
        return self._arrays[spell]


@dataclass(frozen=True)
class Labelled:
    """A column as numbers of labels. -1 is an empty cell."""

    codes: np.ndarray
    labels: Labels

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice) -> Labelled:
        return Labelled(self.codes[rows], self.labels)


Column = np.ndarray | Labelled
Part = Mapping[str, Column]
"""Some rows of a table. An array holds integers or floats, and NaN is an empty cell."""


def parts_of(table: Any) -> Iterator[Part]:
    """A mapping of names to lists, or a pandas frame with its index if that has a name."""
    if not isinstance(table, Mapping) and any(name is not None for name in table.index.names):
        table = table.reset_index()
    columns = {str(name): _column(cells) for name, cells in table.items()}
    if len(set(map(len, columns.values()))) > 1:
        raise DataError("cannot write columns of different lengths as a table")
    for rows in stretches(len(next(iter(columns.values()), ())), len(columns)):
        yield {name: column[rows] for name, column in columns.items()}


def stretches(length: int, width: int = 1) -> Iterator[slice]:
    """The rows of each part; a wide table has fewer. An empty table has one part, for its heading."""
    step = max(PART // (1 + width // 8), 1)
    return (slice(start, min(start + step, length)) for start in range(0, max(length, 1), step))


def _column(cells: Any) -> Column:
    if isinstance(getattr(cells, "dtype", None), np.dtype) and cells.dtype.kind in "iuf" and cells.ndim == 1:
        return np.asarray(cells)
    return Labelled(np.arange(len(cells := list(cells))), Labels(cells))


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


def inert(cell: Any) -> str:
    """A cell that no spreadsheet will run: text that starts as a formula does gets an apostrophe."""
    text = "; ".join(map(str, cell)) if isinstance(cell, list) else "" if cell is None else str(cell)
    is_text = isinstance(cell, str | list)
    return f"'{text}" if is_text and _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unguarded(text: str) -> str:
    """A cell as it was before `inert`."""
    return text[1:] if text[:1] == "'" and _FORMULA.match(text, 1) else text


def _quoting(delimiter: str) -> Spelling:
    special = re.compile(f'["\r\n{delimiter}]')

    def spell(cell: Any) -> str:
        text = inert(cell)
        return '"' + text.replace('"', '""') + '"' if special.search(text) else text

    return spell


def _json(cell: Any) -> str:
    return json.dumps(None if isinstance(cell, float) and math.isinf(cell) else cell, ensure_ascii=False)


_SPELLINGS = {"csv": _quoting(","), "tsv": _quoting("\t"), "jsonl": _json}


def as_arrow(column: Column, spell: Spelling | None = None) -> Any:
    import pyarrow

    if isinstance(column, Labelled):
        return column.labels.arrow(spell).take(pyarrow.array(column.codes, mask=column.codes < 0))
    if column.dtype.kind != "f":
        return pyarrow.array(column)
    return pyarrow.array(
        column.astype(float), mask=~np.isfinite(column) if spell is _json else np.isnan(column)
    )


def _texts(column: Column, spell: Spelling) -> Any:
    import pyarrow.compute

    texts = as_arrow(column, spell).cast(pyarrow.large_string())
    if isinstance(column, np.ndarray) and column.dtype.kind == "f" and (column == np.round(column)).any():
        texts = pyarrow.compute.replace_substring_regex(texts, r"^(-?[0-9]+)$", r"\1.0")
    return texts.fill_null(spell(None))


def lines(pieces: Iterable[Column | str], spell: Spelling = str) -> Any:
    """The bytes of a line for each row, from columns and the fixed text around them."""
    import pyarrow.compute

    def text(piece: str) -> Any:
        return pyarrow.scalar(piece.encode(errors="replace"), pyarrow.large_string())

    arrays = [text(piece) if isinstance(piece, str) else _texts(piece, spell) for piece in (*pieces, "\n")]
    joined = pyarrow.compute.binary_join_element_wise(*arrays, text(""))
    if not isinstance(joined, pyarrow.Array) or not len(joined):
        return b""
    return memoryview(joined.buffers()[2])[: np.frombuffer(joined.buffers()[1], np.int64)[len(joined)]]


def separated(columns: Iterable[Column], mark: str) -> list[Column | str]:
    pieces: Iterable[tuple[Column | str, ...]] = ((mark, column) for column in columns)
    return list(chain.from_iterable(pieces))[1:]


def encode(parts: Iterable[Part], format: str, stream: IO[bytes]) -> None:
    """Writes a table, which has at least one part, in one of FORMATS."""
    if format == "parquet":
        return _parquet(parts, stream)
    spell, mark = _SPELLINGS[format], "\t" if format == "tsv" else ","
    for number, part in enumerate(parts):
        if format == "jsonl":
            keyed = [(f"{', ' if n else '{'}{_json(name)}: ", part[name]) for n, name in enumerate(part)]
            stream.write(lines([*chain.from_iterable(keyed), "}"], spell))
            continue
        if not number:
            stream.write(f"{mark.join(map(spell, part))}\n".encode(errors="replace"))
        # A lone empty cell would be a blank line, which readers skip.
        own = spell if len(part) > 1 else lambda cell: spell(cell) or '""'
        stream.write(lines(separated(part.values(), mark), own))


def arrow_table(part: Part) -> Any:
    import pyarrow

    with blaming("cannot give the table's columns a type"):
        return pyarrow.table({name: as_arrow(column) for name, column in part.items()})


def _parquet(parts: Iterable[Part], stream: IO[bytes]) -> None:
    import pyarrow.parquet

    tables = map(arrow_table, parts)
    first = next(tables)
    with pyarrow.parquet.ParquetWriter(stream, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
