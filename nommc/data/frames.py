"""Python objects as tables. Frames are known by their module's name, so that none is imported."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Any

import numpy as np

from nommc.data.messages import show
from nommc.data.table import MAIN, Table, collect
from nommc.errors import DataError


def comes_from(data: Any, package: str) -> bool:
    return any(kind.__module__.startswith(package) for kind in type(data).__mro__)


def from_object(data: Any) -> Table:
    if comes_from(data, "pandas") and hasattr(data, "iloc"):
        return _from_pandas(data)
    if comes_from(data, "polars") and hasattr(data, "collect_schema"):
        return collect(enumerate(data.lazy().collect().iter_rows(named=True)))
    if comes_from(data, "pyarrow") and hasattr(data, "to_batches"):
        return collect(enumerate(arrow_records(data.to_batches(256))))
    if isinstance(data, Mapping):
        return from_columns(data)
    if isinstance(data, np.ndarray) and data.ndim == 2 and data.dtype.kind in "biuf":
        raise DataError(
            "a dense array of numbers is ambiguous: pass scipy.sparse.csr_array(data) if it holds counts, "
            "or data.tolist() if its rows are tokens or values"
        )
    if not isinstance(data, Iterable) or isinstance(data, bytes | Set):
        raise DataError(
            "the data must be a path, a data frame, a mapping of column names to lists, a list of texts or "
            f"of token lists, or a sparse matrix of counts, and not {show(data)}"
        )
    if isinstance(data, list) and not any(isinstance(document, Mapping) for document in data):
        return Table({MAIN: data}, unnamed=True)
    return collect(enumerate(data))


def from_columns(columns: Mapping[Any, Any], source: str = "") -> Table:
    table = Table({str(name): _column(name, cells) for name, cells in columns.items()}, source)
    if len({len(cells) for cells in table.columns.values()}) > 1:
        lengths = ", ".join(f"{name!r} has {len(cells):,}" for name, cells in table.columns.items())
        raise DataError(f"the columns must have a cell for each document, but {lengths}")
    return table


def _column(name: Any, cells: Any) -> Sequence[Any]:
    if isinstance(cells, str | bytes | Set) or not isinstance(cells, Iterable):
        raise DataError(
            f"the column {name!r} must be a list with a cell for each document, not {show(cells)}"
        )
    if isinstance(cells, list | tuple):
        return cells
    stream = cells.values() if isinstance(cells, Mapping) else cells
    return collect((row, {MAIN: cell}) for row, cell in enumerate(stream)).columns.get(MAIN, [])


def _from_pandas(frame: Any) -> Table:
    if frame.ndim == 1:
        table = Table({MAIN: _series(frame)}, unnamed=True)
    else:
        table = Table({str(name): _series(series) for name, series in frame.items()})
        table.repeated = frozenset(
            name for name, uses in Counter(map(str, frame.columns)).items() if uses > 1
        )
    index = frame.index
    for level, name in enumerate(index.names):
        if name is not None:
            table.columns.setdefault(str(name), index.get_level_values(level).tolist())
    if index.nlevels == 1 and index.is_unique and not index.hasnans:
        table.ids = index.tolist()
    return table


def _series(series: Any) -> Sequence[Any]:
    # Lists that Arrow holds would otherwise all become Python objects at once.
    return _column(series.name, series if "list<" in str(series.dtype) else series.tolist())


def arrow_records(batches: Iterable[Any]) -> Iterator[Any]:
    for batch in batches:
        yield from batch.to_pylist(maps_as_pydicts="strict")
