"""Integer expressions: row indices, selectors and conditions, with C's arithmetic."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

Sequence = tuple[str, ...]
"""A list of indices, such as ("m", "n"). Its parent is the list without the last one."""

DOCUMENTS: Sequence = ("m",)


@dataclass(frozen=True)
class Const:
    value: int


@dataclass(frozen=True)
class Size:
    name: str


@dataclass(frozen=True)
class Var:
    """A variable, `lag` positions back. Before the first position it reads as its range's size."""

    name: str
    lag: int = 0


@dataclass(frozen=True)
class Position:
    """The last index of a sequence: the document's number, or a place within the parent."""

    sequence: Sequence


@dataclass(frozen=True)
class Op:
    """One of C's operators, by its spelling; "neg" is the unary minus and "?" the conditional."""

    op: str
    args: tuple[Expr, ...]


@dataclass(frozen=True)
class Selector:
    """A named row index. Its assignments and branches are folded into one expression."""

    name: str
    body: Expr


Expr = Const | Size | Var | Position | Op | Selector
Leaf = Size | Var | Position
DOCUMENT = Position(DOCUMENTS)


def _divide(a: Any, b: Any) -> Any:
    # Both branches of a conditional are evaluated, so a zero divisor must pass in silence here.
    b = np.where(b == 0, 1, b)
    return (a - np.fmod(a, b)) // b


OPERATORS: Mapping[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": _divide,
    "%": lambda a, b: a - b * _divide(a, b),
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "&&": np.logical_and,
    "||": np.logical_or,
    "!": np.logical_not,
    "neg": np.negative,
    "?": np.where,
}


def leaves(expr: Expr) -> Iterator[Leaf]:
    """The sizes, variables and positions that an expression reads, repeats included."""
    match expr:
        case Op(_, args):
            for arg in args:
                yield from leaves(arg)
        case Selector(_, body):
            yield from leaves(body)
        case Size() | Var() | Position():
            yield expr


def evaluate(expr: Expr, value: Callable[[Leaf], Any]) -> np.ndarray:
    """The expression over integers or arrays that broadcast, given a value for each leaf."""
    match expr:
        case Const(number):
            result = number
        case Op(op, args):
            result = OPERATORS[op](*(evaluate(arg, value) for arg in args))
        case Selector(_, body):
            return evaluate(body, value)
        case _:
            result = value(expr)
    return np.asarray(result, dtype=np.int64)
