"""Designs apart from a corpus: for a regression after the fit, and for chosen covariates."""

from __future__ import annotations

import copy
import os
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from nommc.data import binding
from nommc.data.corpus import Corpus, Design
from nommc.data.counts import Terms
from nommc.data.design import build_design
from nommc.data.files import on_disk
from nommc.data.formats import read_path
from nommc.data.formula import parse_formula
from nommc.data.frames import from_object
from nommc.data.messages import show, some
from nommc.data.options import ReadOptions, read_options
from nommc.data.table import Table, fold
from nommc.errors import DataError

State = dict[str, Any]
"""A design's formula, with the levels and knots that training gave it."""


def read_table(data: Any, columns: Collection[str], settings: ReadOptions) -> Table:
    """Some columns, and the ids, of any source that a fit takes. It needs no text."""
    wanted = {*columns, settings.id_column or binding.ID}
    if isinstance(data, str | os.PathLike):
        table = read_path(
            on_disk(data, settings.encoding), set(map(fold, wanted)), settings, Terms(None, None)
        )
    else:
        table = from_object(data)
    if not len(table):
        raise DataError(f"{table.source or 'the data'} has no documents")
    table.ids = binding.read_ids(table, settings.id_column, None)[0]
    return table


def read_covariates(data: Any, state: State, new: bool, **options: Any) -> tuple[Design, Table]:
    settings = read_options(options)
    table = read_table(data, parse_formula(state["formula"]).columns(), settings)
    return build_design(table, state, settings.decimal, new=new), table


def for_corpus(design: Design, table: Table, corpus: Corpus) -> Design:
    return replace(design, pattern=design.pattern[rows_for(table, corpus)])


def rows_for(table: Table, corpus: Corpus) -> list[int]:
    """Matches rows to a fit's documents by id, or by position where either side has none."""
    own, wanted = tuple(table.ids or ()), list(map(str, corpus.ids))
    if corpus.recipe.get("split") not in (None, "none") and not set(wanted) <= set(map(str, own)):
        wanted = [name.rpartition("#")[0] for name in wanted]
    rows = {str(name): row for row, name in enumerate(own)}
    if missing := [name for name in wanted if name not in rows]:
        numbered = tuple(range(len(own)))
        if len(own) == len(wanted) and numbered in (own, corpus.ids):
            return list(numbered)
        raise DataError(
            f"the data has no row for the fit's document {show(missing[0])}: there are "
            f"{len(own):,} rows for {len(wanted):,} documents"
        )
    return [rows[name] for name in wanted]


def design_at(state: State, at: Any, average: Collection[str] = ()) -> tuple[Design, Table]:
    """The design at chosen covariates. A factor that is not chosen, or is listed in `average`, has its mean
    over the training documents."""
    table, formula = from_object(at), parse_formula(state["formula"])
    known = {fold(name): name for name in formula.columns()}
    if unknown := [name for name in table.columns if name and fold(name) not in known]:
        raise DataError(
            f"the formula has no column {show(unknown[0])}; it has: {some(sorted(known.values()))}"
        )
    factors = [factor.text for factor in formula.factors]
    if unknown := [name for name in average if name not in factors]:
        raise DataError(f"the formula has no term {show(unknown[0])}; it has: {some(factors)}")
    absent = {f.text for f in formula.factors if not any(map(table.find, f.columns()))}
    if not len(table):
        raise DataError("no covariates were chosen")
    return build_design(table, copy.deepcopy(state), None, new=True, averaged={*absent, *average}), table
