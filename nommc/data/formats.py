"""Which format a file or folder is in, and the readers of the formats made of records."""

from __future__ import annotations

import io
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping, Set
from dataclasses import replace
from itertools import islice
from typing import Any

from nommc.data import counts, sheets
from nommc.data.counts import Terms
from nommc.data.files import File, members, plain_name
from nommc.data.frames import arrow_records, from_columns
from nommc.data.mallet import HEADING
from nommc.data.messages import blaming, counted, show, some
from nommc.data.options import ReadOptions
from nommc.data.partitions import in_reading_order, is_marker, joined, with_folder_columns
from nommc.data.table import MAIN, Table, collect
from nommc.errors import DataError

_SUFFIXES = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
    ".mallet": "mallet",
    ".ldac": "ldac",
    ".lda-c": "ldac",
    ".corpus": "heinrich",
}
_TEXTS = (".txt", ".text", ".md", "")
_FOREIGN = (".xls", ".ods", ".doc", ".docx", ".pdf", ".rtf", ".pkl", ".npz", ".rds", ".zst", ".7z", ".nommc")
_MALLET_LINE = re.compile(r"([^\s,]++)[\s,]*+([^\s,]*+)[\s,]*+(.*)", re.DOTALL)


def read_path(file: File, wanted: Set[str], options: ReadOptions, terms: Terms) -> Table:
    inside = members(file)
    if inside is not None:
        if parts := partitions_among(inside, options.format):
            return joined(file.name, {name: read_partition(name, f, options) for name, f in parts.items()})
        single = _sole_corpus(file, inside, options.format)
        if single is None:
            return _read_texts(file.name, inside)
        file = single
    readers: Mapping[str, Callable[[], Table]] = {
        "csv": lambda: sheets.read_delimited(file, wanted, options.delimiter),
        "tsv": lambda: sheets.read_delimited(file, wanted, options.delimiter, tabs=True),
        "xlsx": lambda: sheets.read_workbook(file, wanted, options.sheet),
        "jsonl": lambda: _read_json(file) if _opens_array(file) else _read_json_lines(file),
        "json": lambda: _read_json(file),
        "parquet": lambda: _read_parquet(file),
        "lines": lambda: collect(file.numbered(), file.name, "line"),
        "mallet": lambda: _read_mallet(file),
        "ldac": lambda: counts.read_ldac(file, terms),
        "uci": lambda: counts.read_uci(file, terms),
        "heinrich": lambda: counts.read_heinrich(file, terms),
    }
    table = readers[options.format or _SUFFIXES.get(file.suffix) or _recognise(file, wanted)]()
    table.notices += file.notices
    return table


def partitions_among(inside: Mapping[str, File], format: str | None) -> dict[str, File]:
    """The files of a folder in the order that they are read, if they are parts of one table."""
    files = {name: f for name, f in inside.items() if not is_marker(name) and "readme" not in name.lower()}
    kinds = {name: _SUFFIXES.get(file.suffix, format) for name, file in files.items()}
    if format is None and any(file.suffix in _TEXTS for file in files.values()):
        return {}
    parts = {name: files[name] for name, kind in kinds.items() if kind and format in (None, kind)}
    found = {kinds[name] for name in parts}
    marked = any(is_marker(name) or "=" in os.path.dirname(name) for name in inside)
    alike = found == {"parquet"} or found <= {"jsonl", "json"}
    return in_reading_order(parts) if alike and (len(parts) > 1 or marked) else {}


def read_partition(name: str, file: File, options: ReadOptions) -> Table:
    # A copy, so that the file's text does not outlive its table.
    table = read_path(replace(file, notices=[]), set(), options, Terms(None, None))
    return with_folder_columns(table, name)


def _sole_corpus(folder: File, inside: Mapping[str, File], format: str | None) -> File | None:
    """The one file that a folder or archive is about, or None if its text files are the documents."""
    kinds = {
        n: "uci" if f.base.startswith("docword.") else _SUFFIXES.get(f.suffix) for n, f in inside.items()
    }
    corpora = [name for name, kind in kinds.items() if kind and format in (None, kind)]
    bags = [name for name in corpora if kinds[name] in ("heinrich", "ldac", "uci")]
    if len(inside) == 1 and (format or not os.path.isdir(folder.name)):
        return next(iter(inside.values()))
    if (
        not bags
        and not format
        and any(f.suffix in _TEXTS and "readme" not in n.lower() for n, f in inside.items())
    ):
        return None
    if len(bags or corpora) != 1:
        held = f"it holds {some(corpora or inside)}" if inside else "it is empty"
        raise DataError(f"{folder.name} must hold text files (.txt, .md) or one corpus; {held}")
    return inside[(bags or corpora)[0]]


def _recognise(file: File, wanted: Set[str]) -> str:
    """The format of a file whose name does not say, from its first lines."""
    if file.suffix in _FOREIGN:
        raise DataError(f"cannot read {file.name}: save {file.suffix} files as CSV, xlsx, JSON Lines or text")
    top = [line for _, line in islice(file.numbered(), 20)]
    if top[:1] == [HEADING]:
        raise DataError(f"{file.name} is a MALLET state: start a fit from it with --start or start=")
    if file.base.startswith("docword.") or re.fullmatch(r"(\d+\n){3}\d+ \d+ \d+", "\n".join(top[:4])):
        return "uci"
    if any(":" in line for line in top) and all(map(counts.LDAC_LINE.fullmatch, top[:3])):
        return "ldac"
    if top and all(line.startswith('{"') for line in top):
        return "jsonl"
    header = sheets.header_line(file, wanted)
    if header and ("\t" in header or header.strip() == top[0]):
        return "tsv" if "\t" in header else "csv"
    tabbed = all(re.match(r"\S+\t[^\t]*(\t|$)", line) for line in top)
    full = [line.count("\t") > 1 for line in top]  # a line with no text has lost its second tab
    if top and tabbed and (full[0] or 2 * sum(full) > len(full)):
        return "mallet"
    return "lines"


def _read_texts(folder: str, inside: Mapping[str, File]) -> Table:
    files = {name: file for name, file in inside.items() if file.suffix in _TEXTS}
    names = [os.fsencode(plain_name(name)).decode(errors="replace") for name in files]
    texts = [file.text() for file in files.values()]
    columns = {"id": names, "folder": list(map(os.path.dirname, names)), MAIN: texts}
    table = Table(dict(columns), folder, unnamed=True)
    table.notices += dict.fromkeys(notice for file in files.values() for notice in file.notices)
    if others := [name for name in inside if name not in files]:
        table.notices.append(f"Skipped {counted(len(others), 'file')} other than text: {some(others)}.")
    return table


def _read_mallet(file: File) -> Table:
    """A name, a label and the text on each line."""

    def record(line: str) -> dict[str, str]:
        parts = line.split("\t", 2)
        if len(parts) < 3:
            match = _MALLET_LINE.fullmatch(line)
            parts = list(match.groups()) if match else ["", "", line]
        return {"id": parts[0], "label": parts[1], "tags": parts[1], MAIN: parts[2]}

    table = collect(((number, record(line)) for number, line in file.numbered()), file.name, "line")
    table.unnamed = table.untyped = True
    return table


def _parse_json(text: str, file: File, line: int) -> Any:
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        where = f"line {line + error.lineno - 1}"
        problem = f"{error.msg}, at {show(text[max(0, error.pos - 20) : error.pos + 20])}"
    except (RecursionError, ValueError):
        where, problem = f"line {line}", "it is nested too deeply, or a number is too long"
    raise DataError(f"{file.name}, {where}: not valid JSON: {problem}")


def _opens_array(file: File) -> bool:
    return any(re.match(r"\[\s*+(?:\{|$)", line) for _, line in islice(file.numbered(), 1))


def _read_json_lines(file: File) -> Table:
    def records() -> Iterator[tuple[int, Any]]:
        for number, line in file.numbered():
            yield number, _parse_json(line.removeprefix("\ufeff"), file, number)

    return collect(records(), file.name, "line")


def _read_json(file: File) -> Table:
    """A list of records, a mapping of columns, or JSON Lines under this name."""
    top = [line for _, line in islice(file.numbered(), 2)]
    if len(top) != 1 and all(line[0] + line[-1] in ("{}", "[]", '""') for line in top):
        return _read_json_lines(file)
    content = _parse_json("".join(file.lines()), file, 1)
    if isinstance(content, list):
        return collect(enumerate(content, 1), file.name, "record")
    if isinstance(content, dict) and all(isinstance(cells, list | dict) for cells in content.values()):
        return from_columns(content, file.name)
    return collect([(1, content)], file.name, "record")


def _read_parquet(file: File) -> Table:
    import pyarrow.parquet

    with blaming(f"cannot read {file.name} as Parquet"):
        batches = pyarrow.parquet.ParquetFile(io.BytesIO(file.read())).iter_batches(256, use_threads=False)
        return collect(enumerate(arrow_records(batches)), file.name)
