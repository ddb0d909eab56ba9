"""Which column each data item reads, and what the documents are called."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from datetime import date
from itertools import islice
from numbers import Number
from typing import Any

import numpy as np

from nommc.data.cells import is_list, is_missing, to_label, unwrap
from nommc.data.messages import BadCell, nearest, show
from nommc.data.table import MAIN, Table, fold
from nommc.errors import DataError
from nommc.network.model import Data, Network

ID = "id"
TOKENS = "tokens"
_METADATA = re.compile(r"(?:author|tag|label|link|keyword|name|date|sender|recipient|^id)s?$")


def items(network: Network) -> list[Data]:
    """The data items that read one column each."""
    return [item for item in network.data.values() if item.kind != "design"]


def primary(network: Network) -> Data:
    """What a bare list of documents stands for: the words, or else the deepest observed variable."""
    observed = [item for item in items(network) if item.name in network.variables] or items(network)
    depths = {name: len(variable.sequence) for name, variable in network.variables.items()}
    return max(
        observed, key=lambda item: (item.kind == "words", item.kind == "words" or depths.get(item.name, 0))
    )


def checked_columns(network: Network, columns: Mapping[str, Any] | None) -> dict[str, str]:
    if not isinstance(columns or {}, Mapping):
        raise DataError(
            f"columns must map data items to columns, as in {{'w': 'abstract'}}, not {show(columns)}"
        )
    known = [item.name for item in items(network)]
    for name in columns or {}:
        if name not in (*known, ID):
            listing = ", ".join(f"{item.name} (column {item.column!r})" for item in items(network))
            raise DataError(f"columns: the model has no data item {name!r}; it has {listing}")
    return {name: str(column) for name, column in (columns or {}).items()}


def bind(
    network: Network, table: Table, given: Mapping[str, str], earlier: Mapping[str, str], *, new: bool
) -> dict[str, str | None]:
    """Each item's column. Only new documents may lack one, and never all of their sequences."""
    bound: dict[str, str | None] = {}
    for item in items(network):
        names = (
            [given[item.name]] if item.name in given else [earlier.get(item.name, item.column), item.column]
        )
        bound[item.name] = next(filter(None, map(table.find, names)), None)
    main = primary(network)
    if bound[main.name] is None and main.name not in given:
        bound[main.name] = MAIN if table.unnamed else _obvious_text(table, main, bound)
    for name, column in bound.items():
        alike = any(bound[item.name] for item in items(network) if item.kind == main.kind)
        if column is None and (not new or name in given or (name == main.name and not alike)):
            raise absent(table, network.data[name], given.get(name) or earlier.get(name))
    return bound


def absent(table: Table, item: Data, column: str | None = None) -> DataError:
    column = column or item.column
    return DataError(
        f"{table.source or 'the data'} has no column {column!r} for {item.name}."
        f"{nearest(column, table.columns)} {table.listing()} "
        f"Choose one with columns={{{item.name!r}: ...}} or --column {item.name}=..."
    )


def _obvious_text(table: Table, item: Data, bound: Mapping[str, str | None]) -> str | None:
    if item.kind != "words":
        return None
    # A name as long as a sentence is the first document of a file without a header.
    free = [name for name in table.columns if name not in bound.values() and len(name.split()) < 3]
    texts = [name for name in free if not _METADATA.search(fold(name)) and _holds_text(table.columns[name])]
    chosen = table.find(TOKENS) or (texts[0] if len(texts) == 1 else None)
    if chosen:
        table.notices.append(f"There is no column {item.column!r}, so {item.name} was read from {chosen!r}.")
    return chosen


def _holds_text(cells: Sequence[Any]) -> bool:
    sample = [unwrap(cell) for cell in islice((cell for cell in cells if not is_missing(cell)), 100)]
    wordy = [is_list(cell) or (isinstance(cell, str) and len(cell.split(None, 1)) > 1) for cell in sample]
    return 2 * sum(wordy) >= max(len(sample), 1)


def read_ids(table: Table, given: str | None, earlier: str | None) -> tuple[tuple[Any, ...], str | None]:
    """The documents' ids, and the column that they came from."""
    name = given or earlier or ID
    column = table.find(name)
    if column is None and name == "none":
        return tuple(range(len(table))), name
    if column is None and given:
        raise DataError(f"there is no id column {name!r}.{nearest(name, table.columns)} {table.listing()}")
    column = column or table.find(ID)
    if column is None and table.ids is None:
        return tuple(range(len(table))), None
    index, table.ids = table.ids or (), None
    ids = tuple(table.each(column, _id) if column else Table({"index": index}).each("index", _id))
    rows: dict[str, int] = {}
    for row, name in enumerate(map(str, ids)):
        if rows.setdefault(name, row) != row:
            problem = f"duplicate id {show(ids[row])}, which {table.place(rows[name])} has too"
            raise table.error(row, column, f"{problem}; id_column names another column, or 'none'")
    return ids, column


def _id(cell: Any) -> str | int:
    if is_missing(cell):
        raise BadCell("the id is missing")
    plain = isinstance(cell, Number | date | np.generic) or is_list(cell)
    label = to_label(cell if plain else str(cell))  # a UUID or a period is an id as it prints
    return label if type(label) is int else str(label).strip()
