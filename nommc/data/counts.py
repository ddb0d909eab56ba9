"""Bags of words: LDA-C, UCI and Heinrich's files, and sparse matrices."""

from __future__ import annotations

import os
import re
import warnings
from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any

import numpy as np

from nommc.data import limits
from nommc.data.cells import Label, to_label
from nommc.data.files import File
from nommc.data.lexicon import Coded, Lexicon
from nommc.data.messages import BadCell, blaming, counted, show
from nommc.data.ragged import owner
from nommc.data.table import MAIN, Table
from nommc.errors import DataError

LDAC_LINE = re.compile(r"[0-9]{1,9}+(?:[ \t]++[0-9]{1,9}+:[0-9]{1,15}+)*+")
_INDEXED_TERM = re.compile(r"(.+?) = ([0-9]{1,9})(?: = .*)?")
_SIDE_FILES = {"authors": "authors", "labels": "tags", "cite": "links", "vols": "volume"}


@dataclass(frozen=True)
class Terms:
    """Where the names of a count file's term numbers come from."""

    file: File | None = None
    fallback: Sequence[Label] | None = None
    """Used if no file is given or found."""
    required: bool = False
    """Whether bare numbers will not do, since the terms must match named ones."""

    def find(self, counts: File | None = None) -> Sequence[Label] | None:
        file = self.file or (_vocabulary_beside(counts) if counts else None)
        if file is None:
            if counts and self.required and self.fallback is None:
                raise DataError(f"found no vocabulary beside {counts.name}; name its file with vocab_file")
            if counts and self.fallback is None:
                counts.notices.append("No vocabulary was found, so terms are numbers; vocab_file names one.")
            return self.fallback
        terms = read_terms(file)
        if counts:
            counts.notices += [f"Read the terms from {file.name}.", *file.notices]
        return terms


def _vocabulary_beside(file: File) -> File | None:
    stem = os.path.splitext(file.base)[0]
    names = (
        f"{stem}.vocab",
        f"{file.base}.vocab",
        f"{stem}.tokens",
        f"{stem}.vocab.txt",
        f"vocab.{stem}.txt",
    )
    uci = [file.base.replace("docword", "vocab", 1)] * file.base.startswith("docword")
    beside = file.neighbours()
    return next((beside[name] for name in (*uci, *names, "vocab.txt") if name in beside), None)


def read_terms(file: File) -> list[Label]:
    """A file's terms or names, one a line, or as `term = number = ...`."""
    terms: list[Label] = []
    for number, line in file.numbered():
        if number != len(terms) + 1:
            raise DataError(
                f"{file.name}, line {len(terms) + 1}: a blank line leaves a number without a term"
            )
        indexed = _INDEXED_TERM.fullmatch(line) if " = " in line[: limits.TOKEN_LENGTH] else None
        if indexed and int(indexed[2]) != len(terms):
            raise DataError(f"{file.name}, line {number}: expected term {len(terms)}, and found {show(line)}")
        try:
            terms.append(to_label(indexed[1] if indexed else line))
        except BadCell as problem:
            raise DataError(f"{file.name}, line {number}: {problem}") from None
    return terms


def _bags(
    table: Table, starts: np.ndarray, numbers: np.ndarray, counts: np.ndarray, terms: Sequence[Label] | None
) -> Table:
    """Fills a table with documents, each a run of term numbers from 0 with their counts."""
    limits.at_most(counts.sum(dtype=np.float64), limits.TOKENS, "tokens")
    if terms is None:
        used, numbers = np.unique(numbers, return_inverse=True)
        terms = used.tolist()
    elif len(numbers) and numbers.max() >= len(terms):
        row = owner(starts, int(np.argmax(numbers >= len(terms))))
        raise table.error(
            row, None, f"a term's number is past the vocabulary's {counted(len(terms), 'term')}"
        )
    lexicon, numbers = Lexicon(terms), numbers.astype(np.int32, copy=False)
    spans = pairwise(starts.tolist())
    table.columns[MAIN] = [Coded(numbers[a:b].repeat(counts[a:b].astype(np.intp)), lexicon) for a, b in spans]
    table.unnamed = True
    return table


def read_ldac(file: File, terms: Terms) -> Table:
    pairs, starts, places = array("i"), array("q", [0]), array("q")
    for place, line in file.numbered():
        numbers = _ldac_numbers(re.sub(r"\.0++(?=\s|$)", "", line) if "." in line else line, file, place)
        pairs.frombytes(numbers.astype(np.int32).tobytes())
        starts.append(len(pairs) // 2)
        places.append(place)
    flat = np.frombuffer(pairs, np.int32)
    table = Table({}, file.name, places, "line")
    return _bags(table, np.array(starts), flat[0::2], flat[1::2], terms.find(file))


def _ldac_numbers(line: str, file: File, place: int) -> np.ndarray:
    if not LDAC_LINE.fullmatch(line):
        good = LDAC_LINE.match(line)
        rest = line[line.rfind(" ", 0, good.end() + 1) + 1 :] if good else line
        raise DataError(
            f"{file.name}, line {place}: expected the number of terms and then term:count pairs of "
            f"whole numbers, and found {show(rest)}"
        )
    numbers = np.fromstring(line.replace(":", " "), dtype=np.int64, sep=" ")
    if numbers[0] != len(numbers) // 2:
        raise DataError(
            f"{file.name}, line {place}: it announces {numbers[0]} terms and has {len(numbers) // 2}"
        )
    limits.at_most(numbers.max(), limits.TOKENS, f"tokens in {file.name}, line {place}")
    return numbers[1:]


def read_uci(file: File, terms: Terms) -> Table:
    lines = file.numbered()
    header = [line for _, line in islice(lines, 3)]
    if len(header) < 3 or not all(re.fullmatch("[0-9]{1,12}", line) for line in header):
        raise DataError(
            f"{file.name} must start with three lines: the numbers of documents, terms and entries"
        )
    documents, width, announced = map(int, header)
    limits.at_most(documents, limits.DOCUMENTS, f"documents in {file.name}")
    entries = _uci_entries(file, lines)
    if len(entries) != announced:
        raise DataError(f"{file.name} announces {announced:,} entries and has {len(entries):,}")
    wrong = ((entries < (1, 1, 0)) | (entries > (documents, width, limits.TOKENS))).any(axis=1)
    if wrong.any():
        place, line = next(islice(file.numbered(), 3 + int(wrong.argmax()), None))
        raise DataError(
            f"{file.name}, line {place}: expected a document from 1 to {documents}, a term from 1 to "
            f"{width} and a count, and found {show(line)}"
        )
    entries = entries[np.argsort(entries[:, 0], kind="stable")]
    starts = np.searchsorted(entries[:, 0], np.arange(1, documents + 2))
    names = terms.find(file)
    table = Table({}, file.name, range(1, documents + 1), "document")
    return _bags(table, starts, entries[:, 1] - (names is not None), entries[:, 2], names)


def _uci_entries(file: File, lines: Iterator[tuple[int, str]]) -> np.ndarray:
    last = (0, "")

    def texts() -> Iterator[str]:
        nonlocal last
        for last in lines:
            yield last[1]

    try:
        with warnings.catch_warnings(action="ignore"):
            entries = np.loadtxt(texts(), dtype=[("", np.int32)] * 3, comments=None, ndmin=1)
    except ValueError:
        problem = f"expected a document, a term and a count as whole numbers, and found {show(last[1])}"
        raise DataError(f"{file.name}, line {last[0]}: {problem}") from None
    return entries.view(np.int32).reshape(-1, 3)


def read_heinrich(file: File, terms: Terms) -> Table:
    """NAME.corpus in LDA-C form, with the files beside it that have a line for each document."""
    table = read_ldac(file, terms)
    stem, beside = os.path.splitext(file.base)[0], file.neighbours()
    for suffix, column in _SIDE_FILES.items():
        if side := beside.get(f"{stem}.{suffix}"):
            key = beside.get(f"{stem}.{suffix}.key")
            table.columns[column] = _side_column(
                side, len(table), _numbered_names(read_terms(key) if key else None)
            )
    if titles := beside.get(f"{stem}.docs"):
        table.columns["title"] = _side_column(titles, len(table), str)
    return table


def _numbered_names(names: Sequence[Label] | None) -> Callable[[str], list[Label]]:
    def read(line: str) -> list[Label]:
        if not re.fullmatch(r"(?:[0-9]{1,9}+(?:\s++|$))*+", line):
            raise BadCell(f"expected whole numbers, and found {show(line)}")
        numbers = [int(number) for number in line.split()]
        if names is not None and any(number >= len(names) for number in numbers):
            raise BadCell(f"{max(numbers)} is past the {counted(len(names), 'name')} of the key file")
        return [number if names is None else names[number] for number in numbers]

    return read


def _side_column(file: File, documents: int, read: Callable[[str], Any]) -> list[Any]:
    lines = [line.strip() for line in file.lines()]
    if len(lines) < documents or any(lines[documents:]):
        raise DataError(f"{file.name} has {counted(len(lines), 'line')} for {counted(documents, 'document')}")
    return list(Table({"": lines[:documents]}, file.name, range(1, documents + 1), "line").each("", read))


def read_matrix(matrix: Any, terms: Terms) -> Table:
    """A SciPy sparse matrix of documents by terms."""
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise DataError("a sparse matrix must hold counts, with a row a document and a column a term")
    limits.at_most(matrix.shape[0], limits.DOCUMENTS, "documents")
    with blaming("the sparse matrix is damaged"):
        rows = matrix.tocsr(copy=True)
        rows.check_format()
        rows.sort_indices()
    with np.errstate(invalid="ignore"):
        wrong = (rows.data < 0) | (rows.data % 1 != 0)
    if wrong.any():
        entry = int(wrong.argmax())
        row = owner(rows.indptr, entry)
        raise DataError(
            f"row {row}, column {rows.indices[entry]}: the matrix holds {rows.data[entry]}, which is not a "
            "count. A topic model needs whole counts, not weights such as tf-idf"
        )
    names = terms.find()
    if names is not None and len(names) != rows.shape[1]:
        raise DataError(
            f"the matrix has {counted(rows.shape[1], 'column')}, "
            f"and the vocabulary {counted(len(names), 'term')}"
        )
    return _bags(Table({}), rows.indptr, rows.indices, rows.data, names)
