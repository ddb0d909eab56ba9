"""A design's formula, checked against the documented terms. No part of it is ever run as Python."""

from __future__ import annotations

import ast
import re
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from nommc.data import limits
from nommc.data.messages import nearest, show
from nommc.errors import DataError


def _months(days: np.ndarray) -> np.ndarray:
    """Whole months since 1970, of dates as they are read: days since then."""
    return (
        np.asarray(np.floor(days), np.int64).astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
    )


ELEMENTWISE: dict[str, Any] = {
    "I": np.positive,
    "abs": np.abs,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "year": lambda days: _months(days) // 12 + 1970,
    "month": lambda days: _months(days) % 12 + 1,
    "weekday": lambda days: (np.floor(days) + 3) % 7 + 1,
}
_TIED = ("precision", "learn")
STRUCTURED = {
    **dict.fromkeys(("rw1", "rw2", "group"), _TIED),
    **dict.fromkeys(("graph", "chain"), (*_TIED, "shrink")),
}
LEVELS = {"C": ("levels",), "seasonal": ("period", "levels"), "multi": ("least",), **STRUCTURED}
_SPLINE = ("df", "knots", "lower_bound", "upper_bound")
BASES = {"bs": ("df", "knots", "degree", *_SPLINE[2:]), "cr": _SPLINE, "cc": _SPLINE, "poly": ("degree",)}
SETTINGS = {**LEVELS, "scale": (), "center": (), **BASES, **dict.fromkeys(ELEMENTWISE, ())}
"""Each function's arguments after the first."""
OPERATORS: dict[type, Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
_PIECE = re.compile(r"""`[^`]+`|"[^"]*"|'[^']*'|[0-9][\w.]*|\w+|\s|[:^@#]""")
_COLUMN = "_column"
_DEPTH = 50


@dataclass(frozen=True)
class Expression:
    """A column, a constant, or an operator or a documented function with its operands."""

    text: str
    column: str | None = None
    constant: Any = None
    function: Any = None
    """The name of a function, or NumPy's function for an operator."""
    operands: tuple[Expression, ...] = ()
    settings: tuple[tuple[str, Any], ...] = ()

    def columns(self) -> set[str]:
        return {self.column} if self.column else set().union(*(part.columns() for part in self.operands))


@dataclass(frozen=True)
class Formula:
    factors: tuple[Expression, ...]
    algebra: str
    """The formula with f0, f1 and so on in place of its factors."""

    def columns(self) -> set[str]:
        return set().union(*(factor.columns() for factor in self.factors))


def parse_formula(text: Any) -> Formula:
    if not isinstance(text, str):
        raise DataError(f"a formula must be a string such as '~ party + year', and not {show(text)}")
    limits.at_most(len(text), limits.FORMULA_LENGTH, "characters in the formula")
    try:
        return _Parser(text).formula()
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise DataError(
            f"cannot read the formula {show(text)}. It should look like '~ party + bs(year, df=5)', "
            "with backticks around a name that has spaces or dots"
        ) from None


class _Parser:
    """Rewrites the formula into Python's syntax, with a placeholder for each column, and walks its tree."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.names: list[str] = []
        self.source = _PIECE.sub(self._rewrite, text.strip().removeprefix("~").strip()).encode()
        self.factors: dict[str, tuple[int, Expression]] = {}
        self.spans: list[tuple[int, int, int]] = []

    def _rewrite(self, match: re.Match[str]) -> str:
        piece = match[0]
        called = re.match(r"\s*(\(|=(?!=))", match.string[match.end() :])
        if piece[0] == "`" or (piece.isidentifier() and not called):
            self.names.append(piece.strip("`"))
            return f"{_COLUMN}{len(self.names) - 1}_"
        return " " if piece.isspace() else {":": "@", "^": "**", "@": "?", "#": "?"}.get(piece, piece)

    def _refuse(self, problem: str) -> DataError:
        return DataError(f"in the formula {show(self.text)}: {problem}")

    def _show(self, node: ast.AST) -> str:
        return re.sub(
            rf"{_COLUMN}(\d+)_", lambda match: "".join(self.names[int(match[1]) :][:1]), ast.unparse(node)
        )

    def formula(self) -> Formula:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(self.source, mode="eval").body
        self._terms(tree)
        algebra = self.source
        for start, end, number in sorted(self.spans, reverse=True):
            algebra = b"%sf%d%s" % (algebra[:start], number, algebra[end:])
        factors = tuple(factor for _, factor in self.factors.values())
        return Formula(factors, algebra.decode().replace("@", ":"))

    def _terms(self, node: ast.expr) -> int:
        """Notes the factors below a node of the formula's own algebra, and bounds its number of terms."""
        match node:
            case ast.Constant(0 | 1):
                bound = 1
            case ast.UnaryOp(ast.USub() | ast.UAdd(), operand):
                bound = self._terms(operand)
            case ast.BinOp(left, ast.Add() | ast.Sub(), right):
                bound = self._terms(left) + self._terms(right)
            case ast.BinOp(left, ast.Mult() | ast.Div() | ast.MatMult(), right):
                bound = (self._terms(left) + 1) * (self._terms(right) + 1) - 1
            case ast.BinOp(left, ast.Pow(), ast.Constant(int(power))) if 0 < power < 10:
                if isinstance(left, ast.Name | ast.Call):
                    raise self._refuse(f"write I({self._show(node)}) for a power")
                bound = self._terms(left) ** power
            case ast.Name() | ast.Call():
                factor = self._expression(node, 0)
                number, _ = self.factors.setdefault(factor.text, (len(self.factors), factor))
                self.spans.append((node.col_offset, node.end_col_offset or 0, number))
                bound = 1
            case _:
                raise self._refuse(f"{show(self._show(node))} is not a column or a documented term")
        limits.at_most(bound, limits.FORMULA_TERMS, "terms in the formula")
        return bound

    def _expression(self, node: ast.expr, depth: int) -> Expression:
        limits.at_most(depth, _DEPTH, "levels of nesting in the formula")
        text = self._show(node)
        match node:
            case ast.Name(name) if re.fullmatch(rf"{_COLUMN}\d+_", name):
                return Expression(text, column=text)
            case ast.Constant(int() | float() | str() as constant):
                return Expression(text, constant=constant)
            case ast.Call(ast.Name(name), [operand, *_]):
                return self._call(node, name, self._expression(operand, depth + 1), depth)
            case ast.UnaryOp(operator, operand) if type(operator) in OPERATORS:
                function, operands = OPERATORS[type(operator)], [operand]
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if type(op) in OPERATORS:
                function, operands = OPERATORS[type(op)], [left, right]
            case _:
                raise self._refuse(f"{show(text)} is not a column or a documented term")
        return Expression(
            text, function=function, operands=tuple(self._expression(o, depth + 1) for o in operands)
        )

    def _call(self, node: ast.Call, name: str, operand: Expression, depth: int) -> Expression:
        if name not in SETTINGS:
            known = f"A formula can call {', '.join(SETTINGS)}"
            raise self._refuse(f"{name} is not a documented term.{nearest(name, SETTINGS)} {known}")
        if depth and (name in LEVELS or name in BASES):
            raise self._refuse(f"{name} makes several columns, so it cannot be inside another function")
        allowed, operands, rest = SETTINGS[name], [operand], node.args[1:]
        if name == "graph":
            if not rest:
                raise self._refuse("graph takes a column of levels, and a column that lists their neighbours")
            operands.append(self._expression(rest.pop(0), depth + 1))
        if name in ("graph", "multi") and not operands[-1].column:
            raise self._refuse(f"{name} needs a column of lists, and not {show(operands[-1].text)}")
        given = dict(zip(allowed, rest, strict=False)) | {str(k.arg): k.value for k in node.keywords}
        if len(given) != len(rest) + len(node.keywords) or not set(given) <= set(allowed):
            raise self._refuse(f"{name} takes a column" + f", and then {', '.join(allowed)}" * bool(allowed))
        settings = tuple((key, self._setting(key, value)) for key, value in given.items())
        return Expression(self._show(node), function=name, operands=tuple(operands), settings=settings)

    def _setting(self, key: str, node: ast.expr) -> Any:
        if key == "learn":
            if (way := self._show(node).strip("'")) not in ("scalar", "vector", "none"):
                raise self._refuse(f"learn must be scalar, vector or none, and not {show(way)}")
            return way
        if isinstance(node, ast.List | ast.Tuple) != (key in ("knots", "levels")):
            raise self._refuse(f"{key} must be {'a list' if key in ('knots', 'levels') else 'a number'}")
        parts = node.elts if isinstance(node, ast.List | ast.Tuple) else [node]
        values = [ast.literal_eval(part) for part in parts if isinstance(part, ast.Constant | ast.UnaryOp)]
        kinds = {"df": (int,), "degree": (int,), "levels": (int, float, str)}.get(key, (int, float))
        if len(values) != len(parts) or not all(type(value) in kinds for value in values):
            raise self._refuse(f"{key} cannot be {show(self._show(node))}")
        if key in ("precision", "shrink", "period", "least") and not 1e-6 <= values[0] <= 1e12:
            raise self._refuse(f"{key} must be from 1e-06 to 1e+12")
        if key in ("df", "degree", "knots"):
            size = len(values) if key == "knots" else values[0]
            if not 0 < size <= limits.SPLINE_COLUMNS:
                raise self._refuse(f"the size of {key} must be from 1 to {limits.SPLINE_COLUMNS}")
        return values if key in ("knots", "levels") else values[0]
