"""Cuts a block's candidates into boxes in which every switch and selector takes one branch."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

from nommc.derive.conditional import Conditional, Factor, Guard, Term
from nommc.derive.events import FALSE, Event, emitted
from nommc.network.expr import Const, Expr, Op, Selector, Size, Var, evaluate
from nommc.network.model import Network
from nommc.plan.layout import fixed_extent

MOST_CASES = 32
UNEMITTED = range(-1, 0)
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")

Box = Mapping[str, range | None]
"""Each variable's values; None where the data give them, as a set does."""


class Irregular(Exception):
    """The block does not fall into a few boxes. The message says why."""


@dataclass(frozen=True)
class Case:
    box: Box
    terms: tuple[Term, ...]

    @property
    def free(self) -> list[str]:
        return [name for name, values in self.box.items() if values is None or len(values) > 1]


def whole_box(network: Network, conditional: Conditional, sizes: Mapping[str, int]) -> Box:
    extents = {name: fixed_extent(network, Var(name), sizes) for name in conditional.block.variables}
    return {
        name: range(n) if n and not network.variables[name].within else None for name, n in extents.items()
    }


def cases_of(network: Network, conditional: Conditional, sizes: Mapping[str, int]) -> list[Case]:
    fixed = {name: size for name, size in sizes.items() if name in network.ranges}
    fixed = {name: size for name, size in fixed.items() if not network.ranges[name].from_data}
    pending = [(Case(whole_box(network, conditional, sizes), conditional.terms), conditional.block.variables)]
    cases: list[Case] = []
    while pending:
        case, unsettled = pending.pop(0)
        case = _narrow(case, fixed)
        if unsettled:
            condition = _test(simplify(emitted(network, unsettled[0]), case.box, fixed), case.box)
            pending[:0] = _settle(conditional, case, condition, unsettled)
        elif parts := _cut(case, [expr for term in case.terms for expr in _branching(term)]):
            pending[:0] = [(part, ()) for part in parts]
        else:
            cases.append(case)
        if len(cases) + len(pending) > MOST_CASES:
            raise Irregular(f"its switches and selectors make more than {MOST_CASES} cases")
    return cases


def _settle(
    conditional: Conditional, case: Case, condition: Expr, unsettled: tuple[str, ...]
) -> list[tuple[Case, tuple[str, ...]]]:
    """Decides whether the first unsettled variable is emitted, cutting the case if that depends."""
    name, rest = unsettled[0], unsettled[1:]
    terms = tuple(t for t in case.terms if not (isinstance(t, Factor) and Var(name) in t.event.axes))
    terms = tuple(_without_rivals(term, lambda event: Var(name) in event.axes) for term in terms)
    off = Case({**case.box, name: UNEMITTED}, terms)
    if isinstance(condition, Const):
        return [(case if condition.value else off, rest)]
    if not conditional.block.within([condition]):
        on = replace(case, terms=(Guard(condition), *case.terms))
        return [(on, rest), (replace(off, terms=(Guard(Op("!", (condition,))), *terms)), rest)]
    if parts := _cut(case, [condition]):
        return [(part, unsettled) for part in parts]
    raise Irregular(f"the switch on {name} does not compare a variable with a constant")


def _without_rivals(term: Term, absent: Callable[[Event], bool]) -> Term:
    if isinstance(term, Factor):
        return replace(term, earlier=tuple(event for event in term.earlier if not absent(event)))
    return term


def _narrow(case: Case, sizes: Mapping[str, int]) -> Case:
    def never(event: Event) -> bool:
        return event.when == FALSE

    def decided(term: Term) -> Term:
        if isinstance(term, Factor):
            return replace(term, event=replace(term.event, when=_test(term.event.when, case.box)))
        return term

    terms = (decided(term.rewrite(lambda expr: simplify(expr, case.box, sizes))) for term in case.terms)
    live = (term for term in terms if not (isinstance(term, Factor) and never(term.event)))
    return Case(case.box, tuple(_without_rivals(term, never) for term in live))


def _branching(term: Term) -> list[Expr]:
    return [term.event.when, *term.event.axes] if isinstance(term, Factor) else []


def _cut(case: Case, exprs: list[Expr]) -> list[Case]:
    """The case cut at the first comparison of one of its variables with a constant."""
    for expr in exprs:
        for op in _operations(expr):
            if found := _comparison(op, case.box):
                name, points = found
                edges = [p for i, p in enumerate(points) if i == 0 or _holds(op, p) != _holds(op, p - 1)]
                stop = (case.box[name] or UNEMITTED).stop
                return [
                    replace(case, box={**case.box, name: range(a, b)}) for a, b in pairwise([*edges, stop])
                ]
    return []


def _operations(expr: Expr) -> Iterator[Op]:
    if isinstance(expr, Op):
        yield expr
        for arg in expr.args:
            yield from _operations(arg)


def _comparison(op: Op, box: Box) -> tuple[str, list[int]] | None:
    """For a comparison of a variable with a constant: the variable, and the values where it may flip."""
    match op.op in COMPARISONS and op.args:
        case (Var(name, 0), Const(at)) | (Const(at), Var(name, 0)) if values := box.get(name):
            return name, sorted({values.start} | {point for point in (at, at + 1) if point in values})
    return None


def _holds(op: Op, value: int) -> int:
    return int(evaluate(op, lambda _: value))


def _test(expr: Expr, box: Box) -> Expr:
    """The expression as 0 or 1."""
    logical = isinstance(expr, Op) and expr.op in (*COMPARISONS, "&&", "||", "!")
    return expr if logical else _fold(Op("!=", (expr, FALSE)), box)


def simplify(expr: Expr, box: Box, sizes: Mapping[str, int]) -> Expr:
    """The expression with all that the box and the sizes decide folded away."""
    match expr:
        case Size(name) if name in sizes:
            return Const(sizes[name])
        case Var(name, 0) if (values := box.get(name)) and len(values) == 1:
            return Const(values.start)
        case Selector(_, body):
            return simplify(body, box, sizes)
        case Op(op, args):
            parts = [simplify(arg, box, sizes) for arg in args]
            tested = len(parts) if op in ("&&", "||", "!") else int(op == "?")
            parts[:tested] = [_test(part, box) for part in parts[:tested]]
            return _fold(Op(op, tuple(parts)), box)
    return expr


def _fold(op: Op, box: Box) -> Expr:
    if all(isinstance(arg, Const) for arg in op.args):
        return Const(_holds(op, 0))
    match op:
        case Op("?", (Const(value), then, otherwise)):
            return then if value else otherwise
        case Op("&&" | "||", (Const(value), other) | (other, Const(value))):
            return other if bool(value) == (op.op == "&&") else Const(value)
    if found := _comparison(op, box):
        verdicts = {_holds(op, point) for point in found[1]}
        if len(verdicts) == 1:
            return Const(verdicts.pop())
    return op
