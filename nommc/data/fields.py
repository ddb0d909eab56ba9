"""One column's cells as a flat array with offsets, before its labels are known."""

from __future__ import annotations

import math
import re
from array import array
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from nommc.data import limits, ragged
from nommc.data.bulk import BulkTokenizer, batches
from nommc.data.cells import entries, in_order, is_list, is_missing, unwrap
from nommc.data.lexicon import Lexicon
from nommc.data.messages import BadCell, show
from nommc.data.numeric import decimal_mark, to_number
from nommc.data.table import Table
from nommc.data.text import TextRules, Tokenizer, split_text
from nommc.errors import DataError
from nommc.network.expr import DOCUMENTS, Sequence
from nommc.network.model import Data

T = TypeVar("T")

_NUMBERS = re.compile(r"[0-9,|\s]+")
_UNITS_ABOVE_WORDS = {1: "sentences", 2: "paragraphs"}


@dataclass
class Field:
    item: Data
    column: str | None
    sequence: Sequence | None
    """None for a set. A set, or a variable on m, has one level with each document's entries."""
    levels: list[np.ndarray]
    """The offsets of each level below the document."""
    values: np.ndarray
    """Codes of the lexicon, or real numbers."""
    lexicon: Lexicon = field(default_factory=Lexicon)
    weights: np.ndarray | None = None

    @property
    def is_nested(self) -> bool:
        """Whether it lies on a sequence below m."""
        return self.sequence not in (None, DOCUMENTS)

    def starts(self) -> np.ndarray:
        """Where each document's values start, with the end last."""
        starts = self.levels[0]
        for level in self.levels[1:]:
            starts = level[starts]
        return starts

    def counts(self) -> np.ndarray:
        return self.summed(_tally)

    def ask(self, question: Callable[..., T], *arguments: Any) -> list[T]:
        """The answer of each part of the field, which may lie on a cluster's workers. A part has no terms."""
        return [question(self, *arguments)]

    def summed(self, question: Callable[[Field, int], np.ndarray]) -> np.ndarray:
        """A number for each code, added up over the parts."""
        return np.asarray(sum(self.ask(question, len(self.lexicon.terms))))

    def drop(self, fields: Collection[Field], unwanted: np.ndarray) -> None:
        keep_positions(fields, self, ragged.look_up(~unwanted, self.values))

    def relabelled(self, numbers: np.ndarray) -> np.ndarray:
        """The values, with a number for each code."""
        return ragged.look_up(numbers, self.values)

    def keep(self, depth: int, keep: np.ndarray) -> None:
        """Keeps the marked positions of the level `depth`, with all that lies below them."""
        self.levels[depth] = ragged.kept_before(keep, self.levels[depth])
        for below in range(depth + 1, len(self.levels)):
            lengths = np.diff(self.levels[below])
            self.levels[below] = ragged.offsets_of(lengths[keep])
            keep = np.repeat(keep, lengths)
        self.values = self.values[keep]
        self.weights = None if self.weights is None else self.weights[keep]


def _tally(field: Field, size: int) -> np.ndarray:
    return ragged.tally(field.values, size)


@dataclass(frozen=True)
class Encoder:
    table: Table
    decimal: str | None
    tokenizer: Callable[[str], Iterable[str]] | None

    def encode(
        self, item: Data, column: str | None, sequence: Sequence | None, rules: TextRules | None
    ) -> Field:
        """A field of labels, or of words if there are rules for text. An absent column has no entries."""
        lexicon, weights = Lexicon(), array("d")
        tokenize = Tokenizer(rules, lexicon, self.tokenizer) if rules else None

        def leaf(cell: Any) -> bytes:
            if tokenize:
                return code_words(cell, tokenize, lexicon)
            if item.kind == "links" and isinstance(cell, str) and _NUMBERS.fullmatch(cell):
                cell = re.findall("[0-9]+", cell)
            found = entries(cell, single=sequence == DOCUMENTS)
            return lexicon.encode(_weighed(found, weights) if sequence is None else found)

        if (
            column
            and tokenize
            and len(sequence or ()) == 2
            and not (tokenize.custom or tokenize.rules.custom)
        ):
            levels, data = self._flat_text(column, leaf, BulkTokenizer(tokenize))
        else:
            levels, data = self._walk(column, sequence, leaf, 4, splits=rules is not None)
        shares = np.array(weights) if sequence is None else None
        return Field(item, column, sequence, levels, np.frombuffer(data, np.int32), lexicon, shares)

    def encode_reals(self, item: Data, column: str | None, sequence: Sequence) -> Field:
        mark = decimal_mark(self.table, column, self.decimal) if column else "."

        def leaf(cell: Any) -> bytes:
            found = in_order(entries(cell, single=sequence == DOCUMENTS))
            numeric = isinstance(found, np.ndarray) and found.ndim == 1 and found.dtype.kind in "iuf"
            if numeric and np.isfinite(numbers := np.asarray(found, np.float64)).all():
                return numbers.tobytes()
            parsed = [x if type(x) is float and math.isfinite(x) else to_number(x, mark) for x in found]
            if not any(map(math.isnan, parsed)):
                return array("d", parsed).tobytes()
            if len(parsed) > 1:
                raise BadCell("a number in the list is missing")
            return b""

        levels, data = self._walk(column, sequence, leaf, 8, splits=False)
        return Field(item, column, sequence, levels, np.frombuffer(data, np.float64))

    def _flat_text(
        self, column: str, leaf: Callable[[Any], bytes], bulk: BulkTokenizer
    ) -> tuple[list[np.ndarray], bytearray]:
        cells, ends, data = self.table.columns[column], array("q", [0]), bytearray()
        for rows in batches(cells):
            coded = None
            with suppress(BadCell):  # met again below, where its row is known
                coded = bulk([cells[row] for row in rows])
            if coded:
                ends.extend((coded[1] + ends[-1]).tolist())
                data.extend(coded[0].data)
            for packed in () if coded else self.table.each(column, leaf, rows):
                data.extend(packed)
                ends.append(len(data) // 4)
            limits.at_most(ends[-1], limits.TOKENS, "tokens")
        return [np.array(ends, np.int64)], data

    def _walk(
        self,
        column: str | None,
        sequence: Sequence | None,
        leaf: Callable[[Any], bytes],
        width: int,
        splits: bool,
    ) -> tuple[list[np.ndarray], bytearray]:
        depth = max(1, len(sequence or ()) - 1)
        ends, data = [array("q", [0]) for _ in range(depth)], bytearray()

        def walk(cell: Any, level: int = 0) -> None:
            if level == depth - 1:
                data.extend(leaf(cell))
                ends[level].append(len(data) // width)
                return
            for part in _parts(cell, depth - 1 - level, splits):
                walk(part, level + 1)
            ends[level].append(len(ends[level + 1]) - 1)

        if column is None:
            ends[0] *= len(self.table) + 1
        else:
            for _ in self.table.each(column, walk):
                limits.at_most(len(data) // width, limits.TOKENS, "tokens")
        return [np.array(level, np.int64) for level in ends], data


def code_words(cell: Any, tokenize: Tokenizer, lexicon: Lexicon) -> bytes:
    listed = unwrap(cell)
    if is_list(listed) and not (isinstance(cell, str) and isinstance(listed, Mapping)):
        return lexicon.encode(listed)
    if is_missing(cell):
        return b""
    # A spreadsheet stores a text such as 1984 as a number.
    if isinstance(cell, str | int | float | np.number):
        return tokenize(str(cell))
    raise BadCell(f"expected a text or a list of tokens, and found {show(cell)}")


def _parts(cell: Any, height: int, splits: bool) -> Collection[Any]:
    """The sentences or other parts of a cell that has `height` levels of lists above its innermost."""
    cell = unwrap(cell)
    if is_missing(cell):
        return ()
    if splits and isinstance(cell, str) and height in _UNITS_ABOVE_WORDS:
        return split_text(cell, _UNITS_ABOVE_WORDS[height])
    if is_list(cell) and all(is_list(part) or part is None for part in in_order(cell)):
        return list(cell)
    lists = "a list" + " of lists" * height
    raise BadCell(
        f"the sequence is nested, so expected {'a text or ' * splits}{lists}, and found {show(cell)}"
    )


def _weighed(members: Collection[Any], weights: array[float]) -> Collection[Any]:
    """A set's members, with their weights appended to `weights`. Those of weight zero are left out."""
    if not isinstance(members, Mapping):
        weights.extend([1.0] * len(members))
        return members
    given = {label: to_number(weight, ".") for label, weight in members.items() if weight is not None}
    for label, weight in given.items():
        if not weight >= 0:
            raise BadCell(f"the weight of {show(label)} must be zero or more, and is {weight}")
    weights.extend(filter(None, given.values()))
    return [label for label, weight in given.items() if weight]


def shared_offsets(fields: Iterable[Field], table: Table) -> dict[Sequence, np.ndarray]:
    """The offsets of every sequence below m. Variables on one sequence must agree on them."""
    found: dict[Sequence, tuple[Field, np.ndarray]] = {}
    for current in fields:
        for depth, offsets in enumerate(current.levels if current.is_nested else ()):
            first, expected = found.setdefault((current.sequence or ())[: depth + 2], (current, offsets))
            if not np.array_equal(offsets, expected):
                raise _misaligned(first, current, depth, table)
    return {sequence: offsets for sequence, (_, offsets) in found.items()}


def _misaligned(first: Field, second: Field, depth: int, table: Table) -> DataError:
    lengths = [np.diff(side.levels[depth]) for side in (first, second)]
    row = position = int(np.argmax(lengths[0] != lengths[1]))
    for offsets in reversed(first.levels[:depth]):
        row = ragged.owner(offsets, row)
    one, other = (f"{f.item.name} (column {f.column or f.item.column!r})" for f in (first, second))
    problem = f"{one} has {lengths[0][position]} values and {other} has {lengths[1][position]}"
    return table.error(row, None, f"{problem}, but variables on one sequence must have equal lengths")


def drop(fields: Collection[Field], source: Field, unwanted: np.ndarray) -> None:
    """Drops the positions where a field has an unwanted code, so that variables stay aligned."""
    if unwanted.any():
        source.drop(fields, unwanted)


def keep_positions(fields: Collection[Field], source: Field, keep: np.ndarray) -> None:
    """Keeps only a field's marked positions, in every variable on or below its sequence."""
    sequence, depth = source.sequence or (), len(source.levels) - 1
    for other in fields:
        if other is source or (source.is_nested and (other.sequence or ())[: len(sequence)] == sequence):
            other.keep(depth, keep)
