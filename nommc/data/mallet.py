"""MALLET's sampling state: a line for each token, with its document, its term and its topic."""

from __future__ import annotations

import gzip
import math
import os
import re
import warnings
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise
from typing import Any

import numpy as np

from nommc.data import limits
from nommc.data.cells import to_label
from nommc.data.files import File, on_disk
from nommc.data.lexicon import Coded, Lexicon, Memo
from nommc.data.messages import BadCell, blaming, counted, show
from nommc.data.table import MAIN, Table
from nommc.errors import DataError

HEADING = "#doc source pos typeindex type topic"
_GZIP = b"\x1f\x8b"
# A source and a term may hold spaces. A document's first line, at position 0, shows where its source ends.
_FIRST = re.compile(r"([0-9]{1,12}) (.*?) 0 (?=[0-9]{1,9} .+ [0-9]{1,9}\s*$)")
_TOKEN = re.compile(r"([0-9]{1,9}) (.+) ([0-9]{1,9})\s*")
_PRIOR = re.compile(r"#\s*(alpha|beta)\s*:(.*)", re.DOTALL)
_LONGEST_LINE = 2 * limits.TOKEN_LENGTH
_CHECKED = 200
"""Documents whose tokens are looked for in the data's text."""


@dataclass
class State:
    name: str
    priors: dict[str, list[float]] = field(default_factory=dict)
    """alpha and beta, if the file has them."""
    starts: array[int] = field(default_factory=lambda: array("q"))
    """Of each document, with the end last. Empty documents have no lines, and trailing ones no trace."""
    sources: list[str] = field(default_factory=list)
    terms: list[Any] = field(default_factory=list)
    tokens: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int32))
    topics: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int32))
    notices: list[str] = field(default_factory=list)

    def documents(self) -> list[Coded]:
        lexicon = Lexicon(self.terms)
        empty = Coded(self.tokens[:0], lexicon)
        return [Coded(self.tokens[a:b], lexicon) if a < b else empty for a, b in pairwise(self.starts)]


def read_state(path: str | os.PathLike[str], encoding: str | None = None) -> State:
    if not isinstance(path, str | os.PathLike):
        raise DataError(f"start must be the path of a MALLET state, not {show(path)}")
    file = _opened(on_disk(path, encoding))
    state, lines = State(file.name), enumerate(file.lines(), 1)
    for number, line in lines:
        if prior := _PRIOR.match(line):
            state.priors[prior[1]] = _prior(prior[1], prior[2].split(), f"{file.name}, line {number}")
        elif not line.startswith("#") and line.strip():
            _read_tokens(state, chain([(number, line)], lines))
    if not len(state.tokens):
        raise DataError(f"{file.name} has no tokens; it must be what MALLET's --output-state writes")
    state.notices = file.notices
    return state


def _opened(file: File) -> File:
    """MALLET compresses a state whatever it is called."""
    with blaming(f"cannot read {file.name}"), file.open() as stream:
        hidden = stream.read(2) == _GZIP and not file.name.lower().endswith(".gz")
    return replace(file, open=lambda: gzip.open(file.name)) if hidden else file  # type: ignore[arg-type, return-value]


def _prior(name: str, words: list[str], where: str) -> list[float]:
    with blaming(f"{where}: {name} must be numbers"):
        values = list(map(float, words))
    if not values or not all(0 <= value < math.inf for value in values) or (name == "beta" and values[1:]):
        expected = "one number" if name == "beta" else "a number for each topic"
        raise DataError(f"{where}: {name} must be {expected}, finite and not negative")
    return values


def _read_tokens(state: State, lines: Iterator[tuple[int, str]]) -> None:
    pairs, known = bytearray(), Memo(_Terms(state).pack)
    prefix, position = None, 0
    for number, line in lines:
        try:
            if prefix is None or not line.startswith(head := f"{prefix}{position} "):
                if not line.strip():
                    continue
                head, position = _begin_document(state, line, len(pairs) // 8, position), 0
                prefix = head[:-2]
            pairs += known[line[len(head) :]]
        except BadCell as problem:
            raise DataError(f"{state.name}, line {number}: {problem}") from None
        position += 1
    state.starts.append(len(pairs) // 8)
    state.tokens, state.topics = np.frombuffer(pairs, np.int32).reshape(-1, 2).T


def _begin_document(state: State, line: str, start: int, position: int) -> str:
    """Returns the line up to its term's number."""
    first = _FIRST.match(line) if len(line) < _LONGEST_LINE else None
    if not first or int(first[1]) < len(state.starts):
        expected = f"a line of a MALLET state, with '{HEADING[1:]}' between single spaces"
        if state.starts:
            expected = f"position {position} of document {len(state.starts) - 1}, or 0 of a later one"
        raise BadCell(f"expected {expected}, and found {show(line.rstrip())}")
    limits.at_most(int(first[1]) + 1, limits.DOCUMENTS, f"documents in {state.name}")
    skipped = int(first[1]) - len(state.starts)
    state.starts.extend([start] * (skipped + 1))
    state.sources += [""] * skipped + [first[2]]
    return first[0]


class _Terms:
    """MALLET knows a term by its number and nommc by its spelling, so the two must agree."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.spellings: dict[int, str] = {}
        self.numbers: dict[str, tuple[int, int]] = {}

    def pack(self, rest: str) -> bytes:
        found = _TOKEN.fullmatch(rest) if len(rest) < _LONGEST_LINE else None
        if not found:
            raise BadCell(
                f"expected a term's number, the term and its topic, and found {show(rest.rstrip())}"
            )
        number, term, topic = int(found[1]), found[2], int(found[3])
        if self.spellings.setdefault(number, term) != term:
            raise BadCell(f"term {number} is {show(term)} here, and {show(self.spellings[number])} earlier")
        if term not in self.numbers:
            self.numbers[term] = number, len(self.state.terms)
            self.state.terms.append(to_label(term))
        if self.numbers[term][0] != number:
            raise BadCell(
                f"terms {self.numbers[term][0]} and {number} are both spelt {show(term)}. Java writes ? for "
                "letters that its encoding lacks: run MALLET with JAVA_TOOL_OPTIONS=-Dfile.encoding=UTF-8"
            )
        if topic >= len(alpha := self.state.priors.get("alpha", ())) > 0:
            raise BadCell(f"the topic is {topic}, and alpha is for {counted(len(alpha), 'topic')}")
        return array("i", (self.numbers[term][1], topic)).tobytes()


@dataclass(frozen=True)
class Reworded:
    """A state's documents, with the other columns of the data that MALLET read, row by row, if any."""

    state: State
    data: Any

    def of(self, table: Table | None, column: str) -> Table:
        state, documents = self.state, self.state.documents()
        if table is None:
            distinct = len(set(state.sources) - {"", "NA", "null"}) == len(documents)
            ids = state.sources if distinct else None
            return Table(
                {MAIN: documents}, state.name, unit="document", ids=ids, unnamed=True, notices=state.notices
            )
        source, own = table.source or "the data", MAIN if table.unnamed else table.find(column)
        if len(table) < len(documents):
            raise DataError(
                f"{state.name} has {counted(len(documents), 'document')}, and {source} {len(table):,}"
            )
        if own and (row := _first_stranger(documents, table.columns[own])) is not None:
            warnings.warn(
                f"{source} may not be what MALLET read, in its order: {table.place(row)} and others lack "
                f"many of their tokens in {state.name}",
                stacklevel=2,
            )
        if spare := len(table) - len(documents):
            warnings.warn(
                f"{state.name} has no tokens for the last {counted(spare, 'row')} of {source}", stacklevel=2
            )
        table.columns[own or column] = [*documents, *[documents[0][:0]] * spare]
        table.notices += [f"The tokens are those of {state.name}.", *state.notices]
        return table


def _first_stranger(documents: list[Coded], texts: Sequence[Any]) -> int | None:
    """The first of a sample of documents whose tokens are not in their text, if over a tenth are so."""

    def is_strange(row: int) -> bool:
        cell, tokens = texts[row], documents[row][:50]
        text = (" ".join(map(str, cell)) if isinstance(cell, Coded) else str(cell)).casefold()
        return 4 * sum(token.casefold() in text for token in tokens) < 3 * len(tokens)

    rows = range(0, len(documents), max(1, len(documents) // _CHECKED))
    strangers = list(filter(is_strange, rows))
    return strangers[0] if 10 * len(strangers) > len(rows) else None
