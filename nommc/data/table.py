"""The one shape that every source is brought to: named columns of cells, with a row for each document."""

from __future__ import annotations

import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from nommc.data.lexicon import Lexicon
from nommc.data.messages import BadCell, show, some
from nommc.errors import DataError

T = TypeVar("T")

MAIN = "text"
"""The name of the column of a source that names none."""


def fold(name: object) -> str:
    """A column's name without what people vary: case, spaces, underscores and hyphens."""
    return re.sub(r"[\s_\-\ufeff\u200b]+", "", str(name)).casefold()


@dataclass
class Table:
    columns: dict[str, Sequence[Any]]
    source: str = ""
    places: Sequence[int] | None = None
    """Each row's number in the source, if that is not its index."""
    unit: str = "row"
    ids: Sequence[Any] | None = None
    unnamed: bool = False
    """The column MAIN holds the documents, whatever the script calls it."""
    untyped: bool = False
    """Every cell was written as text, numbers too."""
    semicolons: bool = False
    """The file is laid out as where the comma is the decimal mark."""
    repeated: frozenset[str] = frozenset()
    notices: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def find(self, name: str) -> str | None:
        matches = [name] if name in self.columns else [c for c in self.columns if fold(c) == fold(name)]
        if len(matches) > 1 or self.repeated.intersection(matches):
            raise DataError(f"{self.source or 'the data'} has several columns named {name!r}")
        return matches[0] if matches else None

    def listing(self) -> str:
        return f"The columns are {some(self.columns, 40)}."

    def place(self, row: int) -> str:
        return f"{self.unit} {row if self.places is None else self.places[row]}"

    def error(self, row: int, column: str | None, problem: object) -> DataError:
        document = "" if self.ids is None else f" (document {show(self.ids[row])})"
        parts = (self.source, self.place(row) + document, column and f"column {column!r}")
        return DataError(f"{', '.join(filter(None, parts))}: {problem}")

    def each(self, column: str, read: Callable[[Any], T], rows: range | None = None) -> Iterator[T]:
        cells = self.columns[column]
        for row, cell in enumerate(cells) if rows is None else ((row, cells[row]) for row in rows):
            try:
                yield read(cell)
            except BadCell as problem:
                raise self.error(row, column, problem) from None


class _Sparse(Sequence[Any]):
    """A column that holds only the cells that records gave, so that rare keys cost nothing."""

    def __init__(self, cells: Mapping[int, Any], length: int) -> None:
        self.cells = cells
        self.length = length

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, row: Any) -> Any:
        return self.cells.get(row)

    def __iter__(self) -> Iterator[Any]:
        return map(self.cells.get, range(self.length))


def collect(records: Iterable[tuple[int, Any]], source: str = "", unit: str = "row") -> Table:
    """A table from a stream of numbered records: mappings, or bare documents."""
    columns: defaultdict[str, dict[int, Any]] = defaultdict(dict)
    lexicons: defaultdict[str, Lexicon] = defaultdict(Lexicon)
    spellings: dict[str, str] = {}
    places = array("q")
    kinds = set()
    for row, (place, record) in enumerate(records):
        kinds.add(named := isinstance(record, Mapping))
        if len(kinds) > 1:
            where = ", ".join(filter(None, (source, f"{unit} {place}")))
            raise DataError(f"{where}: records with named fields are mixed with bare documents")
        given = record if named else {MAIN: record}
        for key, cell in given.items():
            name = str(key)
            if name not in columns:
                first = spellings.setdefault(fold(name), name)
                name = name if first in given else first
            columns[name][row] = lexicons[name].compact(cell) if isinstance(cell, list) else cell
        places.append(place)
    full: dict[str, Sequence[Any]] = {name: _Sparse(cells, len(places)) for name, cells in columns.items()}
    return Table(full, source, places, unit, unnamed=kinds == {False})
