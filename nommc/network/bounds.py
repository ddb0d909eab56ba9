"""The exact maximum of an expression over all values of its variables, without listing them all.

Interval arithmetic bounds the expression on a box of values. Boxes that cannot hold the maximum are
dropped, large ones are halved, and small ones are evaluated cell by cell.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from nommc.network.expr import Const, Expr, Leaf, Op, Selector, evaluate

Interval = tuple[int, int]
Box = Mapping[Leaf, Interval]
"""The least and greatest value of each leaf. A size has one value."""
Point = dict[Leaf, int]

_SMALL_BOX = 1 << 15
_LARGEST_GRID = 1 << 23
_CELLS_A_STEP = 1024
_STEPS = 4_000_000


class TooIntricateError(Exception):
    """A search ran out of steps."""


@dataclass
class Effort:
    """The steps that searches may still take, so that no script keeps the checker busy for long."""

    left: int = _STEPS

    def spend(self, steps: int) -> None:
        self.left -= steps
        if self.left < 0:
            raise TooIntricateError


def terms(expr: Expr) -> int:
    if isinstance(expr, Selector):
        return terms(expr.body)
    return 1 + sum(map(terms, expr.args)) if isinstance(expr, Op) else 1


def _truth(value: Interval) -> Interval:
    return int(not value[0] <= 0 <= value[1]), int(value != (0, 0))


def _negation(value: Interval) -> Interval:
    low, high = _truth(value)
    return 1 - high, 1 - low


def _quotient(a: Interval, b: Interval) -> Interval:
    # The extremes lie at the ends, or at the divisors nearest zero. `evaluate` reads a zero divisor as one.
    divisors = [d or 1 for d in (*b, -1, 0, 1) if b[0] <= d <= b[1]]
    values = [abs(n) // abs(d) * (1 if (n < 0) == (d < 0) else -1) for n in a for d in divisors]
    return min(values), max(values)


def _remainder(a: Interval, b: Interval) -> Interval:
    low, high = _quotient(a, b)
    if low == high and b[0] == b[1] != 0:
        return a[0] - low * b[0], a[1] - low * b[0]
    # `evaluate` leaves the dividend whole where the divisor is zero.
    most = max(map(abs, a)) if b[0] <= 0 <= b[1] else max(map(abs, b)) - 1
    return max(min(a[0], 0), -most), min(max(a[1], 0), most)


def _binary(op: str, a: Interval, b: Interval) -> Interval:
    match op:
        case "+":
            return a[0] + b[0], a[1] + b[1]
        case "-":
            return a[0] - b[1], a[1] - b[0]
        case "*":
            products = [x * y for x in a for y in b]
            return min(products), max(products)
        case "/":
            return _quotient(a, b)
        case "%":
            return _remainder(a, b)
        case "!=":
            return _truth(_binary("-", a, b))
        case "==":
            return _negation(_binary("-", a, b))
        case "<":
            return int(a[1] < b[0]), int(a[0] < b[1])
        case "<=":
            return int(a[1] <= b[0]), int(a[0] <= b[1])
        case ">" | ">=":
            return _binary(op.replace(">", "<"), b, a)
    pick = min if op == "&&" else max
    return pick(_truth(a)[0], _truth(b)[0]), pick(_truth(a)[1], _truth(b)[1])


def interval(expr: Expr, box: Box) -> Interval:
    """Bounds that hold for every value in the box, though they may not be reached."""
    match expr:
        case Const(value):
            return value, value
        case Selector(_, body):
            return interval(body, box)
        case Op("?", (condition, then, otherwise)):
            taken = [
                interval(then if case else otherwise, box) for case in set(_truth(interval(condition, box)))
            ]
            return min(low for low, _ in taken), max(high for _, high in taken)
        case Op("!", (arg,)):
            return _negation(interval(arg, box))
        case Op("neg", (arg,)):
            return _binary("-", (0, 0), interval(arg, box))
        case Op(op, args):
            return _binary(op, interval(args[0], box), interval(args[1], box))
    return box[expr]


def _cells(box: Box) -> int:
    return math.prod(high - low + 1 for low, high in box.values())


def tabulate(expr: Expr, box: Box, effort: Effort) -> np.ndarray:
    """The value in every cell of the box, with an axis for each leaf that varies."""
    if _cells(box) > _LARGEST_GRID:
        raise TooIntricateError
    effort.spend(terms(expr) * (2 + _cells(box) // _CELLS_A_STEP))
    varying = {leaf: np.arange(low, high + 1) for leaf, (low, high) in box.items() if low < high}
    axes = dict(zip(varying, np.meshgrid(*varying.values(), indexing="ij", sparse=True), strict=True))
    with np.errstate(over="ignore"):  # a branch that is not taken may overflow
        values = evaluate(expr, lambda leaf: axes.get(leaf, box[leaf][0]))
    return np.broadcast_to(values, tuple(map(len, varying.values())))


def _best_cell(expr: Expr, box: Box, effort: Effort) -> tuple[int, Point]:
    values = tabulate(expr, box, effort)
    place = np.unravel_index(values.argmax(), values.shape)
    steps = iter(place)
    return int(values[place]), {
        leaf: low + (int(next(steps)) if low < high else 0) for leaf, (low, high) in box.items()
    }


def _halves(box: Box) -> list[Box]:
    # Ranges of a few values usually steer the branches, and fixing them makes the bounds tight.
    widths = {leaf: high - low for leaf, (low, high) in box.items() if low < high}
    narrowest = min(widths, key=widths.__getitem__)
    leaf = narrowest if widths[narrowest] < 4 else max(widths, key=widths.__getitem__)
    low, high = box[leaf]
    middle = (low + high) // 2
    return [{**box, leaf: (middle + 1, high)}, {**box, leaf: (low, middle)}]


def maximum(expr: Expr, box: Box, effort: Effort, above: int) -> tuple[int, Point | None]:
    """The greatest value and a point that has it, or `above` and None if no value is greater than that."""
    steps = terms(expr) + len(box)
    best: tuple[int, Point | None] = above, None
    queue: list[tuple[int, int, Box]] = []
    parts = [box]
    while True:
        for part in parts:
            effort.spend(steps)
            # The effort left only falls, so of equally promising boxes the newest, and smallest, comes first.
            heapq.heappush(queue, (-interval(expr, part)[1], effort.left, part))
        if not queue or -queue[0][0] <= best[0]:
            return best
        part = heapq.heappop(queue)[2]
        parts = _halves(part) if _cells(part) > _SMALL_BOX else []
        if not parts and (found := _best_cell(expr, part, effort))[0] > best[0]:
            best = found
