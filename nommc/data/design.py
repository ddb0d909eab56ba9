"""Design matrices. Formulaic expands the terms and supplies the bases; their state is kept as plain data."""

from __future__ import annotations

import math
import re
import warnings
from collections.abc import Collection
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse

from nommc.data import limits, ragged
from nommc.data.cells import Label, entries, is_missing, sort_labels, to_label
from nommc.data.corpus import Design, Field
from nommc.data.factors import Factor, Features, Levels, features_of, holds_several
from nommc.data.formula import BASES, ELEMENTWISE, STRUCTURED, Expression, parse_formula
from nommc.data.messages import BadCell, blaming, counted, nearest, show, some
from nommc.data.numeric import as_number, decimal_mark, is_absent, is_date, to_number
from nommc.data.table import Table
from nommc.errors import DataError

INTERCEPT = "Intercept"
MOST_POINTS, EVEN_POINTS = 400, 101
"""A curve is drawn through a column's own values if they are few enough, or else through even ones."""
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*+\.?"
_LOCAL_DATE = re.compile(
    rf"(?:\d{{1,4}}[-/. ](?:\d\d?|{_MONTH})[-/. ]|{_MONTH} \d\d?,? )\d{{2,4}}(?:[ T].*)?"
)
_DRESSED_NUMBER = re.compile(r"[-+(]?[$€£¥]?\s?-?[0-9][0-9.,]*\s?[%$€£¥]?\)?")


def build_design(
    table: Table, state: dict[str, Any], decimal: str | None, *, new: bool, averaged: Collection[str] = ()
) -> Design:
    """The design of `state["formula"]`. Training fills the state, and new documents reuse it.
    The factors in `averaged` are not read, and have their mean over the training documents."""
    formula = parse_formula(state["formula"])
    context = f"cannot build the design {show(state['formula'])}"
    with blaming(context), np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        columns, calls, grids, means = (
            state.setdefault(key, {}) for key in ("columns", "calls", "grids", "means")
        )
        evaluator = _Evaluator(table, columns, calls, grids, decimal, new)
        factors = [
            _averaged(len(table), *means[each.text]) if each.text in averaged else evaluator.factor(each)
            for each in formula.factors
        ]
        for expression, factor in zip(formula.factors, () if new else factors, strict=False):
            shares = np.bincount(factor.rows, minlength=factor.matrix.shape[0]) / len(table)
            means[expression.text] = [(shares @ factor.matrix).tolist(), factor.reduced_names is not None]
        design = _assemble(_expand(formula.algebra) if factors else [], factors, len(table))
    if not np.isfinite(design.matrix.data).all():
        raise DataError(f"{context}: a product of its columns is too large")
    return design


def _averaged(documents: int, mean: list[float], has_reference: bool) -> Factor:
    names = [""] * len(mean)
    return Factor(
        np.zeros(documents, np.int64), sparse.csr_array([mean]), names, names[1:] if has_reference else None
    )


def _expand(algebra: str) -> list[tuple[int, ...]]:
    """The factors of each term but the intercept."""
    from formulaic import Formula

    terms: Any = Formula(algebra)
    found = (tuple(int(f.expr[1:]) for f in term.factors if f.expr.startswith("f")) for term in terms)
    return list(filter(None, found))


def _assemble(terms: list[tuple[int, ...]], factors: list[Factor], documents: int) -> Design:
    pattern, first = np.zeros(documents, np.int64), np.zeros(1, np.int64)
    for number in sorted({number for term in terms for number in term}):
        keys = pattern * factors[number].matrix.shape[0] + factors[number].rows
        _, first, pattern = np.unique(keys, return_index=True, return_inverse=True)
    present = {frozenset(), *map(frozenset, terms)}
    blocks, names = [sparse.csr_array(np.ones((len(first), 1)))], [INTERCEPT]
    fields = []
    for term in terms:
        for field in filter(None, (factors[number].field for number in term)):
            if len(term) > 1:
                raise DataError(f"{field['name']} cannot be part of an interaction; a spline, bs(), can")
            fields.append(Field(start=len(names), size=len(factors[term[0]].names), **field))
        block, parts = blocks[0], []
        for number in term:
            factor = factors[number]
            # Levels lose their first column where the term without them already stands for it.
            reduced = factor.reduced_names is not None and frozenset(term) - {number} in present
            parts.append(factor.reduced_names or [] if reduced else factor.names)
            limits.at_most(
                len(names) + math.prod(map(len, parts)), limits.DESIGN_COLUMNS, "columns in the design"
            )
            block = _row_products(block, factor.matrix[factor.rows[first]][:, int(reduced) :])
        blocks.append(block)
        names += map(":".join, product(*parts))
        limits.at_most(sum(block.nnz for block in blocks), limits.DESIGN_ENTRIES, "entries in the design")
    matrix = sparse.csr_array(sparse.hstack(blocks, format="csr"))
    matrix.sum_duplicates()
    return Design(pattern.astype(np.int32), matrix, tuple(names), tuple(fields))


def _row_products(left: Any, right: Any) -> Any:
    """Every column of `left` times every column of `right`."""
    limits.at_most(
        np.diff(left.indptr) @ np.diff(right.indptr).astype(float), limits.DESIGN_ENTRIES, "entries"
    )
    rows = ragged.owners(left.indptr)
    spread = right[rows]
    entry = ragged.owners(spread.indptr)
    columns = left.indices[entry].astype(np.int64) * right.shape[1] + spread.indices
    shape = (left.shape[0], left.shape[1] * right.shape[1])
    return sparse.csr_array((left.data[entry] * spread.data, (rows[entry], columns)), shape=shape)


@dataclass(frozen=True)
class _Evaluator:
    table: Table
    numeric: dict[str, bool]
    """Whether each column held numbers in training."""
    calls: dict[str, Any]
    """Each factor's levels or knots, and each centring's mean."""
    grids: dict[str, Any]
    """The values of each column that a curve goes through, and whether they are dates."""
    decimal: str | None
    new: bool

    def factor(self, expression: Expression) -> Factor:
        if expression.function in ("C", "seasonal"):
            operand, period = expression.operands[0], dict(expression.settings).get("period")
            if period:
                return self._levels(expression, list(map(to_label, self._numbers(operand) % period)))
            return self._levels(expression, self._labels_of(operand))
        if expression.function in (*STRUCTURED, "multi") or self._is_multiple(expression.column):
            return self._structured(expression)
        if expression.column and not self._is_numeric(expression.column):
            return self._levels(expression, self._labels(expression.column))
        if expression.function in BASES:
            return self._basis(expression)
        distinct, rows = np.unique(self._numbers(expression), return_inverse=True)
        return Factor(rows, sparse.csr_array(distinct[:, None]), [expression.text])

    def _structured(self, expression: Expression) -> Factor:
        kind, operand = expression.function, (*expression.operands, expression)[0]
        levels = Levels(self.table, self.calls, expression.text, dict(expression.settings), self.new)
        if kind in ("rw1", "rw2"):
            values = self._numbers(operand)
            return levels.walk(kind, values, self.grids.get(operand.text, {}).get("dates", False))
        if kind == "chain":
            return levels.chain([] if self.new else self._labels_of(operand))
        if kind == "graph":
            listed = expression.operands[1].column or ""
            lacking = self.new and not self.table.find(listed)
            around: list[Features] = [()] * len(self.table) if lacking else self._features(listed)
            return levels.graph(self._labels_of(operand), around)
        if kind == "multi" or self._is_multiple(operand.column):
            return levels.features(self._features(operand.column or ""), kind == "group")
        return levels.features([((label, 1.0),) for label in self._labels_of(operand)], grouped=True)

    def _is_multiple(self, name: str | None) -> bool:
        """Whether some training document has several values in the column, as authors and tags do."""
        if name and (key := f"{name} has several") not in self.calls:
            self.calls[key] = not self.new and any(self.table.each(self._column(name), holds_several))
            if self.calls[key]:
                self.table.notices.append(f"{name} has cells with several values, so each value is a term.")
        return bool(name and self.calls[key])

    def _features(self, name: str) -> list[Features]:
        return list(self.table.each(self._column(name), features_of))

    def _labels_of(self, operand: Expression) -> list[Label]:
        return self._labels(operand.column) if operand.column else list(map(to_label, self._numbers(operand)))

    def _column(self, name: str) -> str:
        column = self.table.find(name)
        if column is None:
            hint = nearest(name, self.table.columns)
            raise DataError(f"the formula needs a column {name!r}.{hint} {self.table.listing()}")
        return column

    def _labels(self, name: str) -> list[Label]:
        labels = list(self.table.each(self._column(name), lambda cell: to_label(_covariate(cell))))
        if not self.new and name not in self.grids and len(set(labels)) <= MOST_POINTS:
            self.grids[name] = {"values": list(sort_labels(labels, from_text=self.table.untyped))}
        return labels

    def _is_numeric(self, name: str) -> bool:
        """Whether most cells are meant as numbers. A stray word among them is then an error, not a level."""
        if name not in self.numeric:
            cells = [cell for cell in self.table.each(self._column(name), _covariate) if not is_absent(cell)]
            self.numeric[name] = 2 * sum(map(_meant_as_number, cells)) >= len(cells)
        return self.numeric[name]

    def _column_numbers(self, name: str) -> np.ndarray:
        column = self._column(name)
        mark = decimal_mark(self.table, column, self.decimal)

        def read(cell: Any) -> float:
            if is_absent(value := _covariate(cell)):
                raise BadCell("the covariate is missing")
            if as_number(value, mark) is None:
                raise BadCell(
                    f"{show(value)} is not a number or a date as 2024-01-31; C({name}) makes levels"
                )
            return to_number(value, mark)

        values = np.fromiter(self.table.each(column, read), np.float64, len(self.table))
        if not self.new:
            grid = np.unique(values)
            grid = grid if len(grid) <= MOST_POINTS else np.linspace(grid[0], grid[-1], EVEN_POINTS)
            dates = is_date(_covariate(self.table.columns[column][0]))
            self.grids[name] = {"values": list(map(to_label, grid)), "dates": dates}
        return values

    def _numbers(self, expression: Expression) -> np.ndarray:
        values = np.broadcast_to(self._compute(expression), len(self.table)).astype(np.float64)
        self._check_finite(expression, np.isfinite(values))
        return values

    def _check_finite(self, expression: Expression, finite: np.ndarray) -> None:
        if not finite.all():
            column = min(expression.columns(), default=None)
            raise self.table.error(int(finite.argmin()), column, f"{expression.text} is not a finite number")

    def _compute(self, expression: Expression) -> Any:
        function, operands = expression.function, expression.operands
        if expression.column:
            return self._column_numbers(expression.column)
        if function is None:
            return float(expression.constant)
        if function in (np.equal, np.not_equal) and any(isinstance(o.constant, str) for o in operands):
            sides = (self._labels(o.column) if o.column else [o.constant] for o in operands)
            return function(*(np.array([str(label) for label in side], object) for side in sides))
        values = [self._numbers(operand) for operand in operands]
        if function not in ("scale", "center"):
            return ELEMENTWISE.get(function, function)(*values)
        spread = float(np.std(values[0], ddof=1)) if function == "scale" and np.ptp(values[0]) else 1.0
        centre, spread = self.calls.setdefault(expression.text, [float(np.mean(values[0])), spread])
        return (values[0] - centre) / spread

    def _levels(self, expression: Expression, labels: list[Label]) -> Factor:
        name, listed = expression.text, dict(expression.settings).get("levels")
        levels = self.calls.setdefault(
            name, listed or list(sort_labels(labels, from_text=self.table.untyped))
        )
        numbers = {str(level): number for number, level in enumerate(levels)}
        rows = np.array([numbers.get(str(label), len(levels)) for label in labels])
        if len(unseen := np.flatnonzero(rows == len(levels))):
            if not self.new:
                raise self.table.error(
                    int(unseen[0]), None, f"{show(labels[unseen[0]])} is not a level of {name}"
                )
            strays = dict.fromkeys(labels[row] for row in unseen)
            self.table.notices.append(
                f"{name}: a level not seen in training ({some(strays)}) has no effect in "
                f"{counted(len(unseen), 'document')}, like the reference level {show(levels[0])}."
            )
        matrix = sparse.eye_array(len(levels) + 1, len(levels), format="csr")
        names = [f"{name}[{level}]" for level in levels]
        return Factor(rows, matrix, names, [f"{name}[T.{level}]" for level in levels[1:]])

    def _basis(self, expression: Expression) -> Factor:
        from formulaic.transforms import TRANSFORMS

        name, settings = expression.text, dict(expression.settings)
        values = self._numbers(expression.operands[0])
        bounds = [
            settings.get("lower_bound", float(values.min())),
            settings.get("upper_bound", float(values.max())),
        ]
        saved = self.calls.setdefault(name, {"bounds": bounds, "state": {}})
        low, high = saved["bounds"]
        least = 1 + (settings.get("degree", 1) if expression.function == "poly" else 0)
        if not self.new and len(np.unique(values)) < least:
            raise DataError(f"{name} needs at least {least} distinct values")
        if not low < high:
            raise DataError(f"{name} needs a range of values, and has only {low:g} to {high:g}")
        if outside := int(((values < low) | (values > high)).sum()):
            self.table.notices.append(
                f"{name}: {counted(outside, 'document')} outside the range {low:g} to {high:g} "
                "took its nearer end."
            )
        values = values.clip(low, high)
        state = {key: _numbered(value) for key, value in saved["state"].items()}
        width = (
            len(state.get("knots", settings.get("knots", ())))
            + settings.get("df", 0)
            + settings.get("degree", 3)
        )
        limits.at_most(width * len(values), limits.DESIGN_ENTRIES, f"entries in {name}")
        basis = TRANSFORMS[expression.function](values, **settings, _state=state).__wrapped__
        saved["state"] = state
        dense = np.column_stack(list(basis.values())) if isinstance(basis, dict) else basis
        self._check_finite(expression, np.isfinite(dense).all(axis=1))
        _, first, rows = np.unique(values, return_index=True, return_inverse=True)
        return Factor(
            rows, sparse.csr_array(dense[first]), [f"{name}[{i + 1}]" for i in range(dense.shape[1])]
        )


def _numbered(value: Any) -> Any:
    """JSON turns the keys of a polynomial's coefficients into strings."""
    return {int(key): entry for key, entry in value.items()} if isinstance(value, dict) else value


def _covariate(cell: Any) -> Any:
    value = next(iter(entries(cell, single=True)), None)
    if is_missing(value):
        raise BadCell("the covariate is missing")
    return value


def _meant_as_number(cell: Any) -> bool:
    if isinstance(cell, str) and (_LOCAL_DATE.fullmatch(cell) or _DRESSED_NUMBER.fullmatch(cell)):
        return True
    return as_number(cell, ".") is not None or as_number(cell, ",") is not None
