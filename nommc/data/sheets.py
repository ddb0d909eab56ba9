"""CSV files and workbooks, as spreadsheets and bibliographic databases write them."""

from __future__ import annotations

import csv
import io
import re
import warnings
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Set
from itertools import chain, islice
from typing import Any

from nommc.data.cells import is_missing
from nommc.data.files import File
from nommc.data.messages import blaming, counted, some
from nommc.data.table import Table, fold
from nommc.errors import DataError

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"
_PREAMBLE = 50
_SHEET_ROWS = 1 << 20

Row = tuple[int, Sequence[Any]]


class _BadQuotes(DataError):
    pass


def _filled(cells: Sequence[Any]) -> int:
    return sum(not is_missing(cell) for cell in cells)


def _named_header(rows: Sequence[Sequence[Any]], wanted: Set[str]) -> int | None:
    """The row that names most of the wanted columns, among those that only a title can be above."""
    best, most, widest, gap = None, 0, 0, False
    for index, cells in enumerate(rows):
        width = _filled(cells)
        names = len(wanted & {fold(cell) for cell in cells if isinstance(cell, str) and len(cell) < 200})
        if names > most and (width > widest or gap or widest == 1 or names > 1):
            best, most = index, names
        widest, gap = max(widest, width), not width
    return best


def _header(rows: Sequence[Sequence[Any]], wanted: Set[str]) -> int | None:
    named = _named_header(rows, wanted)
    widths = [_filled(cells) for cells in rows]
    if named is not None or not any(widths):
        return named
    usual = Counter(filter(None, widths)).most_common(1)[0][0]
    return next(index for index, width in enumerate(widths) if width >= min(usual, 2))


def _from_rows(rows: Iterator[Row], wanted: Set[str], source: str, unit: str) -> Table:
    top = list(islice(rows, _PREAMBLE))
    start = _header([cells for _, cells in top], wanted)
    if start is None:
        return Table({}, source)
    header = top[start][1]
    names = ["" if is_missing(cell) else str(cell).strip() for cell in header]
    columns: list[list[Any]] = [[] for _ in names]
    places, short = array("q"), []
    for place, cells in chain(top[start + 1 :], rows):
        # A lone pair of quotes is how a table of one column writes an empty document.
        if cells == header or (all(map(is_missing, cells)) and not (cells == [""] and len(names) == 1)):
            continue
        if len(cells) > len(names) and _filled(cells[len(names) :]) and unit == "line":
            raise DataError(
                f"{source}, line {place}: {len(cells)} cells under a header of {len(names)} "
                f"({some(names)}); a cell that holds the delimiter needs double quotes around it"
            )
        if len(cells) < len(names) and any(names[len(cells) :]) and unit == "line":
            short.append(place)
        for column, cell in zip(columns, chain(cells, [None] * len(names)), strict=False):
            column.append(cell)
        places.append(place)
    table = Table(
        {name: cells for name, cells in zip(names, columns, strict=True) if name}, source, places, unit
    )
    table.repeated = frozenset(name for name, uses in Counter(names).items() if uses > 1)
    if any(_filled(cells) for _, cells in top[:start]):
        table.notices.append(f"The header is on {unit} {top[start][0]}; what is above it was skipped.")
    if short:
        table.notices.append(f"{counted(len(short), 'line')} had fewer cells than the header: {some(short)}.")
    return table


def header_line(file: File, wanted: Set[str]) -> str | None:
    """The line near the top that names the wanted columns, whatever its delimiter."""
    lines = [line[:20_000] for line in islice(file.lines(), _PREAMBLE)]
    found = _named_header([re.split(f"[{_DELIMITERS}]", line.replace('"', "")) for line in lines], wanted)
    return None if found is None else lines[found]


def _delimiter(file: File, wanted: Set[str]) -> str:
    lines = (line[:2000] for _, line in islice(file.numbered(), _PREAMBLE))
    # Prose misleads a sniffer, with its commas and quotes, so it is shown the header alone.
    sample = header_line(file, wanted) or next(lines, "")
    names = {mark: len(wanted & set(map(fold, sample.replace('"', "").split(mark)))) for mark in _DELIMITERS}
    likely = "".join(mark for mark in _DELIMITERS if names[mark] == max(names.values()))
    try:
        return csv.Sniffer().sniff(re.sub(r'"[^"]*"|\'', "x", sample), likely).delimiter
    except csv.Error:
        return _NO_DELIMITER


def _csv_rows(file: File, delimiter: str, quoted: bool) -> Iterator[Row]:
    blank = False

    def lines() -> Iterator[str]:
        nonlocal blank
        for text in file.lines():
            blank = text.isspace()
            yield text

    reader = csv.reader(
        lines(),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    line = 1
    try:
        for cells in reader:
            yield line, [] if blank else cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise _BadQuotes(
            f"{file.name}, line {line}: a cell that opens with a double quote must close with one, "
            f"and double those inside it ({error})"
        ) from None


def read_delimited(file: File, wanted: Set[str], delimiter: str | None, *, tabs: bool = False) -> Table:
    csv.field_size_limit(2**31 - 1)
    delimiter = delimiter or _delimiter(file, wanted)
    try:
        table = _from_rows(_csv_rows(file, delimiter, quoted=True), wanted, file.name, "line")
    except _BadQuotes:
        if delimiter != "\t" and not (tabs and delimiter == _NO_DELIMITER):
            raise
        # Many programs write tab-separated values with no quoting at all.
        table = _from_rows(_csv_rows(file, delimiter, quoted=False), wanted, file.name, "line")
    table.untyped, table.semicolons = True, delimiter == ";"
    return table


def read_workbook(file: File, wanted: Set[str], sheet: str | None) -> Table:
    import openpyxl

    with blaming(f"cannot read {file.name} as a workbook"), warnings.catch_warnings(action="ignore"):
        sheets = openpyxl.load_workbook(io.BytesIO(file.read()), read_only=True, data_only=True).worksheets
        chosen = _sheet_named(sheets, sheet, file) if sheet else _likeliest_sheet(sheets, wanted)
        table = _from_rows(_sheet_rows(chosen), wanted, file.name, "row")
    table.untyped = True
    if len(sheets) > 1 and not sheet:
        table.notices.append(f"Read the sheet {chosen.title!r}, of {some(s.title for s in sheets)}.")
    return table


def _sheet_rows(sheet: Any) -> Iterator[Row]:
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # some programs record a wrong size
    for number, cells in enumerate(islice(sheet.iter_rows(values_only=True), _SHEET_ROWS), 1):
        yield number, tuple(unescape(cell) if isinstance(cell, str) else cell for cell in cells)


def _sheet_named(sheets: Sequence[Any], name: str, file: File) -> Any:
    known = {str(number): sheet for number, sheet in enumerate(sheets, 1)}
    known |= {fold(sheet.title): sheet for sheet in sheets}
    if fold(name) not in known:
        raise DataError(f"{file.name} has no sheet {name!r}; it has {some((s.title for s in sheets), 20)}")
    return known[fold(name)]


def _likeliest_sheet(sheets: Iterable[Any], wanted: Set[str]) -> Any:
    def merit(sheet: Any) -> tuple[bool, bool, bool]:
        top = [cells for _, cells in islice(_sheet_rows(sheet), _PREAMBLE)]
        return _named_header(top, wanted) is not None, any(map(_filled, top)), sheet.sheet_state == "visible"

    return max(sheets, key=merit)
