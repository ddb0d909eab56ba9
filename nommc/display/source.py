"""What a fit does not keep and its data file has: the documents' own text, titles, and further columns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from nommc.data import Corpus, Design
from nommc.data.cells import is_missing
from nommc.data.covariates import read_table, rows_for
from nommc.data.design import build_design
from nommc.data.messages import show
from nommc.data.options import read_options
from nommc.data.table import MAIN
from nommc.data.text import split_text
from nommc.errors import DataError

TITLE, LONGEST_TITLE = "title", 140


class Source:
    """The rows are matched to the fit's documents by id, or else by position."""

    def __init__(
        self,
        corpus: Corpus,
        words: str,
        data: Any = None,
        title: str | None = None,
        by: Sequence[str] = (),
        **options: Any,
    ) -> None:
        self.corpus, self.texts, self.titles = corpus, None, None
        self.given = data is not None
        if data is None:
            if title or by or options:
                raise DataError(f"{next(iter(options), 'title' if title else 'by')} needs the fit's data too")
            return
        columns = {**corpus.recipe.get("columns", {}), **(options.pop("columns", None) or {})}
        self.settings = read_options({"id_column": corpus.recipe.get("id_column")} | options)
        column = columns.get(words, MAIN)
        self.table = table = read_table(data, {column, title or TITLE, *by}, self.settings)
        self.rows = rows_for(table, corpus)
        for name in filter(None, (title, *by)):
            if not table.find(name):
                raise DataError(f"{table.source or 'the data'} has no column {show(name)}. {table.listing()}")
        self.texts = table.find(MAIN if table.unnamed else column)
        self.titles = table.find(title or TITLE)

    def title(self, document: int) -> str:
        cell = self.table.columns[self.titles][self.rows[document]] if self.titles else None
        return "" if is_missing(cell) else " ".join(str(cell).split())[:LONGEST_TITLE]

    def text(self, document: int) -> str | None:
        """None where the data has tokens or counts, or was cut by a number of tokens."""
        cell = self.table.columns[self.texts][self.rows[document]] if self.texts else None
        unit = self.corpus.recipe.get("split")
        if not isinstance(cell, str) or isinstance(unit, int):
            return None
        _, mark, number = str(self.corpus.ids[document]).rpartition("#")
        if unit in (None, "none") or not (mark and number.isdecimal()):
            return cell
        return "".join(split_text(cell, unit)[int(number) - 1 : int(number)])

    def column(self, name: str) -> tuple[np.ndarray | None, bool, Design]:
        """Read as a formula reads it: each document's number and whether those are dates, or else a design
        with a term for each label."""
        name = self.table.find(name) or name
        state: dict[str, Any] = {"formula": f"~ `{name}`"}
        design = build_design(self.table, state, self.settings.decimal, new=False)
        if state["columns"].get(name):
            numbers = design.matrix[:, [1]].toarray()[design.pattern[self.rows], 0]
            return numbers, bool(state["grids"][name]["dates"]), design
        design = build_design(self.table, {"formula": f"~ multi(`{name}`)"}, self.settings.decimal, new=False)
        labels = tuple(
            term.removesuffix("]").split("[", 1 + name.count("["))[-1] for term in design.terms[1:]
        )
        return None, False, Design(design.pattern[self.rows], design.matrix[:, 1:], labels)
