"""A corpus in many Parquet or JSON Lines files, as Spark, Dask and Arrow write it."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote

from nommc.data.fields import Field
from nommc.data.files import File
from nommc.data.messages import counted, some
from nommc.data.options import ReadOptions
from nommc.data.recipe import Recipe
from nommc.data.table import Table, fold
from nommc.network.model import Network

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def in_reading_order(files: Mapping[str, File]) -> dict[str, File]:
    """By name, with part.2 before part.10."""

    def key(name: str) -> list[Any]:
        return [int(run) if at % 2 else run for at, run in enumerate(re.split(r"([0-9]{1,30})", name))]

    return {name: files[name] for name in sorted(files, key=key)}


def is_marker(name: str) -> bool:
    """Whether the file is a writer's note to itself, like _SUCCESS or _metadata."""
    return any(part.startswith("_") and "=" not in part for part in PurePosixPath(name).parts)


def with_folder_columns(table: Table, name: str) -> Table:
    """A folder like year=2020 stands for a column that its files leave out."""
    for folder in PurePosixPath(name).parts[:-1]:
        column, equals, text = map(unquote, folder.partition("="))
        if equals and len(table) and not table.find(column):
            whole = re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text)
            table.columns[column] = [int(text) if whole else None if text == _NO_VALUE else text] * len(table)
    return table


class _Places(Sequence[Any]):
    """Each row's number in its own file, with the file's name."""

    def __init__(self, tables: Mapping[str, Table]) -> None:
        self.parts = [(name, table.places or range(len(table))) for name, table in tables.items()]
        self.starts = [0, *accumulate(map(len, tables.values()))]

    def __len__(self) -> int:
        return self.starts[-1]

    def __getitem__(self, row: Any) -> Any:
        part = bisect_right(self.starts, row) - 1
        name, places = self.parts[part]
        return f"{places[row - self.starts[part]]} of {name}"


def joined(folder: str, tables: Mapping[str, Table]) -> Table:
    """The files' rows, one file after another. Where a file lacks a column, its cells are missing."""
    columns: dict[str, list[Any]] = {}
    spellings: dict[str, str] = {}
    rows = 0
    for table in tables.values():
        for name, cells in table.columns.items():
            first = spellings.setdefault(fold(name), name)
            column = columns.setdefault(name if first in table.columns else first, [])
            column += [None] * (rows - len(column))
            column += cells
        rows += len(table)
    for column in columns.values():
        column += [None] * (rows - len(column))
    filled = [table for table in tables.values() if len(table)]
    whole = Table(dict(columns), folder, _Places(tables), filled[0].unit if filled else "row")
    whole.unnamed = all(table.unnamed for table in filled)
    whole.notices.append(f"The documents come from {counted(len(tables), 'file')}: {some(tables)}.")
    whole.notices += dict.fromkeys(notice for table in tables.values() for notice in table.notices)
    return whole


@dataclass(frozen=True)
class Request:
    """All that decides how one file's tokens are read."""

    network: Network
    options: ReadOptions
    recipe: Recipe
    columns: Mapping[str, str]
    id_column: str


class Scattered(ABC):
    """Partitions that other processes read, and whose tokens stay with them."""

    fields: dict[str, Field]
    """Stand-ins for the variables below the documents, once `table` has run."""

    @abstractmethod
    def table(self, request: Request) -> Table:
        """Every column, with its cells unless they are tokens or nothing reads them."""

    @abstractmethod
    def pieces(self) -> list[int]:
        """How many documents each row was split into."""
