"""What one cell of a table holds: nothing, a label, or a list."""

from __future__ import annotations

import ast
import datetime
import re
import unicodedata
import warnings
from collections.abc import Collection, Iterable, Mapping, Set
from decimal import Decimal
from typing import Any

import numpy as np

from nommc.data import limits
from nommc.data.messages import BadCell, show

Label = str | int | float

_ITEM = re.compile(
    r"""[\s,]*+(?: (?P<open>[\[({]) | (?P<close>[\])}]) | (?P<colon>:)
      | (?P<wrapped>np\.\w++\()?
        (?: (?P<text>'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+")
          | (?P<number>[-+]?[0-9]{1,300}+(?:\.[0-9]*+)?(?:[eE][-+]?[0-9]++)?(?=[\s,:\])}]))
          | (?P<null>None|null|nan|NaN) )
        (?(wrapped)\)) )""",
    re.VERBOSE | re.DOTALL,
)
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


def is_missing(cell: Any) -> bool:
    if isinstance(cell, str):
        return not cell or cell.isspace()
    if isinstance(cell, float | np.floating | np.datetime64):
        return bool(cell != cell)
    return cell is None or type(cell).__name__ in ("NAType", "NaTType")


def is_list(cell: Any) -> bool:
    if isinstance(cell, np.ndarray):
        return cell.ndim > 0
    return isinstance(cell, Collection) and not isinstance(cell, str | bytes | bytearray)


def to_label(value: Any) -> Label:
    """A plain value that JSON can hold. 1987.0 is 1987, and both spellings of an accent are one."""
    if isinstance(value, str):
        return _plain_text(str(value))
    if is_missing(value):
        raise BadCell("a value is missing")
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[s]")
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, int) and abs(value) < 10**300:
        return value
    if isinstance(value, float | Decimal) and np.isfinite(number := float(value)):
        return int(number) if number.is_integer() else number
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, int):
        raise BadCell("a number is too large")
    raise BadCell(f"expected a word, a label or a number, and found {show(value)}")


def _plain_text(text: str) -> str:
    if len(text) > limits.TOKEN_LENGTH:
        raise BadCell(f"{show(text)} has {len(text):,} characters, and the limit is {limits.TOKEN_LENGTH:,}")
    if text.isascii():
        return text
    if re.search("[\ud800-\udfff]", text):
        raise BadCell(f"{show(text)} is not valid Unicode")
    return unicodedata.normalize("NFC", text)


def sort_labels(labels: Iterable[Label], *, from_text: bool = False) -> tuple[Label, ...]:
    """Distinct labels in order. In a file without types, labels that are all whole numbers are numbers."""
    distinct = set(labels)
    if not any(isinstance(label, str) for label in distinct):
        return tuple(sorted(distinct))
    texts = set(map(str, distinct))
    if from_text and all(map(_INTEGER.fullmatch, texts)):
        return tuple(sorted(map(int, texts)))
    return tuple(sorted(texts))


def unwrap(cell: Any) -> Any:
    """A list or mapping that was saved as text, as Python, NumPy or JSON print them. Else the cell."""
    if isinstance(cell, Set):
        return sorted(cell, key=str)
    if not isinstance(cell, str):
        return cell
    text = cell.strip()
    if text[:1] + text[-1:] not in ("[]", "()", "{}"):
        return [] if text == "set()" else cell
    if text[0] == "(" and "," not in text and text != "()":
        return cell  # (3.75) is no tuple: accountants write a negative number so
    try:
        return _scan(text)
    except (ValueError, SyntaxError, TypeError, IndexError):
        return cell


def _scan(text: str) -> Any:
    # ast.literal_eval would read NumPy's ['a' 'b'] as ['ab'].
    stack: list[list[Any]] = [[]]
    position = 0
    while position < len(text):
        item = _ITEM.match(text, position)
        if item is None or len(stack) > limits.NESTING:
            raise ValueError(text)
        position = item.end()
        if item["open"]:
            stack.append([])
        elif item["close"]:
            done = _closed(stack.pop(), item["close"])
            stack[-1].append(done)
        else:
            stack[-1].append(... if item["colon"] else _atom(item))
    ((value,),) = stack
    return value


def _closed(items: list[Any], bracket: str) -> Any:
    if ... not in items:
        return sorted(items, key=str) if bracket == "}" else items
    if bracket != "}" or any(colon is not ... for colon in items[1::3]):
        raise ValueError(items)
    return dict(zip(items[0::3], items[2::3], strict=True))


def _atom(item: re.Match[str]) -> Any:
    if number := item["number"]:
        return int(number) if number.lstrip("+-").isdigit() else float(number)
    if not (text := item["text"]):
        return None
    if "\\" not in text:
        return text[1:-1]
    with warnings.catch_warnings(action="ignore"):
        escaped: str = ast.literal_eval(text)
    # JSON writes a character beyond the basic plane as two escapes.
    return escaped.encode("utf-16", "surrogatepass").decode("utf-16")


def entries(cell: Any, *, single: bool = False) -> Collection[Any]:
    """The entries of a cell of labels, links or numbers. A string is split at semicolons unless `single`."""
    cell = unwrap(cell)
    if is_list(cell):
        found: Collection[Any] = cell
    elif isinstance(cell, str):
        found = [part.strip() for part in ([cell] if single else cell.split(";")) if part.strip()]
    else:
        found = [] if is_missing(cell) else [cell]
    if single and len(found) > 1:
        raise BadCell(f"expected one value for the document, and found {len(found)}")
    return found


def in_order(items: Collection[Any]) -> Collection[Any]:
    if isinstance(items, Mapping):
        raise BadCell(f"only a set takes a mapping; expected a list, and found {show(items)}")
    return items
