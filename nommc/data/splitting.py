"""Long documents as several short ones that keep their metadata."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nommc.data.cells import is_list, unwrap
from nommc.data.fields import code_words
from nommc.data.lexicon import Coded, Lexicon
from nommc.data.messages import BadCell, counted
from nommc.data.table import Table
from nommc.data.text import TextRules, Tokenizer, split_text
from nommc.errors import DataError
from nommc.network.model import DOCUMENT_RANGE, Data, Network


class Repeated(Sequence[Any]):
    """A column seen through the row that each part came from."""

    def __init__(self, cells: Sequence[Any], rows: list[int]) -> None:
        self.cells = cells
        self.rows = rows

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: Any) -> Any:
        return self.cells[self.rows[part]]

    def __iter__(self) -> Iterator[Any]:
        return map(self.cells.__getitem__, self.rows)


def check_splittable(network: Network, words: Data, unit: str | int) -> None:
    if words.kind != "words":
        raise DataError("split needs a model that has words")
    sequence = network.variables[words.name].sequence
    if isinstance(unit, int) and len(sequence) != 2:
        raise DataError(f"split cannot cut {words.name} every {unit} tokens, since its sequence is nested")
    for item in network.data.values():
        variable = network.variables.get(item.name)
        aligned = variable is not None and variable.sequence[:2] == sequence[:2]
        if item is not words and (aligned or item.kind == "words" or item.range == DOCUMENT_RANGE):
            raise DataError(
                f"split cannot tell which part of a document each value of {item.name} belongs to"
            )


def split_documents(table: Table, column: str, unit: str | int, rules: TextRules, tokenizer: Any) -> Table:
    parts, pieces = cut_documents(table, column, unit, rules, tokenizer)
    table = repeat_rows(table, pieces, unit)
    return replace(table, columns=table.columns | {column: parts})


def cut_documents(
    table: Table, column: str, unit: str | int, rules: TextRules, tokenizer: Any
) -> tuple[list[Any], list[int]]:
    """All the parts, and how many each document has. An empty document is one empty part."""
    cut = _by_tokens(unit, rules, tokenizer) if isinstance(unit, int) else _by_text(unit)
    each = [found or [None] for found in table.each(column, cut)]
    return [part for found in each for part in found], list(map(len, each))


def repeat_rows(table: Table, pieces: list[int], unit: str | int) -> Table:
    """A row for each part, with the id `document#number`."""
    names = table.ids or range(len(table))
    rows = [row for row, count in enumerate(pieces) for _ in range(count)]
    ids = tuple(f"{names[row]}#{number + 1}" for row, count in enumerate(pieces) for number in range(count))
    columns: dict[str, Sequence[Any]] = {name: Repeated(cells, rows) for name, cells in table.columns.items()}
    size = f"parts of up to {unit} tokens" if isinstance(unit, int) else unit
    table.notices.append(f"Split {counted(len(table), 'document')} into {len(rows):,} {size}.")
    return replace(table, columns=columns, ids=ids, places=Repeated(table.places or range(len(table)), rows))


def _by_text(unit: str) -> Callable[[Any], list[Any]]:
    def cut(cell: Any) -> list[Any]:
        if is_list(unwrap(cell)):
            raise BadCell(f"a list of tokens has no {unit}; split it by a number of tokens")
        return split_text(cell, unit) if isinstance(cell, str) else [cell]

    return cut


def _by_tokens(size: int, rules: TextRules, tokenizer: Any) -> Callable[[Any], list[Any]]:
    lexicon = Lexicon()
    tokenize = Tokenizer(rules, lexicon, tokenizer)

    def cut(cell: Any) -> list[Any]:
        codes = np.frombuffer(code_words(cell, tokenize, lexicon), np.int32)
        return [Coded(codes[start : start + size], lexicon) for start in range(0, len(codes), size)]

    return cut
