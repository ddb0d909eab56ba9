"""A file of names for topics."""

from __future__ import annotations

import os
from typing import Any

from nommc.data.cells import is_missing
from nommc.data.counts import Terms
from nommc.data.files import on_disk
from nommc.data.formats import read_path
from nommc.data.options import ReadOptions
from nommc.data.writing import unguarded
from nommc.errors import DataError

COLUMNS = ("of", "topic", "name")


def read_names(path: str | os.PathLike[str]) -> list[tuple[str, str, str]]:
    """Each row's variable or node, which may be empty, its topic and its name."""
    options = ReadOptions()
    table = read_path(on_disk(path, options.encoding), {*COLUMNS, "node"}, options, Terms(None, None))
    found = [table.find("of") or table.find("node"), table.find("topic"), table.find("name")]
    if None in found[1:]:
        raise DataError(f"{table.source} needs the columns 'topic' and 'name'. {table.listing()}")
    columns = [map(_text, table.columns[name]) if name else [""] * len(table) for name in found]
    rows: dict[tuple[str, str], str] = {}
    for row, (of, topic, name) in enumerate(zip(*columns, strict=True)):
        if name and not topic:
            raise table.error(row, found[1], f"the name {name!r:.60} has no topic")
        if topic and name and rows.get((of, topic), "") not in ("", name):
            raise table.error(row, found[2], f"topic {topic} already has the name {rows[of, topic]!r:.60}")
        if topic:
            rows[of, topic] = name or rows.get((of, topic), "")
    return [(of, topic, name) for (of, topic), name in rows.items()]


def _text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return (
        ""
        if cell is None or (not isinstance(cell, str) and is_missing(cell))
        else unguarded(str(cell)).strip()
    )
