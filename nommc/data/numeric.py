"""Numbers as people write them: with decimal commas, grouped thousands, or as dates."""

from __future__ import annotations

import datetime
import math
import re
from collections.abc import Iterator
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from nommc.data.cells import entries, is_missing, to_label
from nommc.data.messages import BadCell, show
from nommc.data.table import Table

_ABSENT = frozenset(("na", "n/a", "#n/a", "<na>", "nan", "null", "none", "."))
_NAMED = {"true": 1.0, "false": 0.0, "inf": math.inf, "-inf": -math.inf, "infinity": math.inf}
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)


def _style(mark: str, group: str) -> re.Pattern[str]:
    whole = rf"[1-9][0-9]{{0,2}}(?:[{group} '’\u00a0\u202f][0-9]{{3}})++|[0-9]++"
    return re.compile(rf"[-+−]?(?:(?:{whole})(?:[{mark}][0-9]*+)?|[{mark}][0-9]++)(?:[eE][-+]?[0-9]++)?")


_STYLES = {".": _style(".", ","), ",": _style(",", ".")}
_DIGITS = {
    mark: str.maketrans({"−": "-", mark: "."} | dict.fromkeys(group + " '’\u00a0\u202f", ""))
    for mark, group in (".,", ",.")
}


def is_absent(cell: Any) -> bool:
    """Whether a cell where a number belongs says that there is none."""
    return is_missing(cell) or (isinstance(cell, str) and cell.strip().lower() in _ABSENT)


def _written(text: str, mark: str) -> float | None:
    return float(text.translate(_DIGITS[mark])) if _STYLES[mark].fullmatch(text) else None


def as_number(cell: Any, mark: str = ".") -> float | None:
    """The cell's number, NaN if it is absent, or None if it is something else. A date is days since 1970."""
    if is_absent(cell):
        return math.nan
    if isinstance(cell, float | np.floating):
        return float(cell)
    if isinstance(cell, Real | Decimal | np.bool_):
        return float(to_label(cell))
    if not isinstance(cell, str | datetime.date | np.datetime64):
        return None
    text = cell.strip() if isinstance(cell, str) else str(to_label(cell))
    if _ISO_DATE.match(text):
        return _days(text)
    return _NAMED.get(text.lower(), _written(text, mark))


def is_date(cell: Any) -> bool:
    return isinstance(cell, datetime.date | np.datetime64) or bool(_ISO_DATE.match(str(cell).strip()))


def _days(text: str) -> float | None:
    try:
        moment = datetime.datetime.fromisoformat(text)
    except ValueError:
        return None
    return (moment.replace(tzinfo=moment.tzinfo or datetime.UTC) - _EPOCH) / datetime.timedelta(days=1)


def to_number(cell: Any, mark: str) -> float:
    """A finite number, or NaN if it is absent."""
    number = as_number(cell, mark)
    if number is None:
        raise BadCell(f"{show(cell)} is not a number")
    if math.isinf(number):
        raise BadCell(f"{show(cell)} is infinite")
    return number


def decimal_mark(table: Table, column: str, given: str | None) -> str:
    """The mark that a column's numbers are written with. 1,234 alone could be either, and is refused."""
    if given:
        return given
    doubtful = None
    for row, text in _texts(table, column):
        point, comma = _written(text, "."), _written(text, ",")
        if (point is None) != (comma is None):
            return "." if comma is None else ","
        if point != comma and ("," in text or table.semicolons):
            doubtful = doubtful or (row, text)
    if doubtful:
        row, text = doubtful
        problem = f"{text!r} may have a decimal mark or a thousands mark; give decimal='.' or decimal=','"
        raise table.error(row, column, problem)
    return "."


def _texts(table: Table, column: str) -> Iterator[tuple[int, str]]:
    for row, cell in enumerate(table.columns[column]):
        if isinstance(cell, str):
            yield from ((row, entry) for entry in entries(cell) if isinstance(entry, str))
