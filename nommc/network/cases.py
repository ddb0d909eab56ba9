"""What must hold in every case of the variables' values, and so depends on the sizes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from nommc.network.bounds import Box, Effort, Point, interval, maximum, tabulate, terms
from nommc.network.expr import Const, Expr, Leaf, Op, Position, Selector, Size, Var, leaves
from nommc.network.model import Edge, Network, Variable, position_range
from nommc.network.show import show
from nommc.syntax import limits
from nommc.syntax.messages import message

_TRUE = Const(1)


@dataclass(frozen=True)
class Rule:
    """One demand on the values of some expressions."""

    edge: int
    """The place, among the network's edges, of the line to blame."""
    subject: str
    """The name on that line to point at, or "" for its condition."""
    exprs: tuple[Expr, ...]
    test: Callable[[Cases], str | None]
    """Returns what is wrong, if anything is."""

    def leaves(self) -> list[Leaf]:
        return list(dict.fromkeys(leaf for expr in self.exprs for leaf in leaves(expr)))


def range_of(network: Network, leaf: Leaf) -> str:
    """The key, among sizes, that a leaf needs."""
    if isinstance(leaf, Position):
        return position_range(leaf.sequence)
    return leaf.name if isinstance(leaf, Size) else network.variables[leaf.name].range or ""


@dataclass(frozen=True)
class Cases:
    """All the values that a network's variables can take at some sizes."""

    network: Network
    sizes: Mapping[str, int]
    effort: Effort

    def box(self, *exprs: Expr) -> Box:
        self.effort.spend(sum(map(terms, exprs)))
        sizes = {
            leaf: int(self.sizes[range_of(self.network, leaf)]) for expr in exprs for leaf in leaves(expr)
        }
        return {leaf: (n, n) if isinstance(leaf, Size) else (0, max(n - 1, 0)) for leaf, n in sizes.items()}

    def find(self, *conditions: Expr) -> Point | None:
        """A case in which all the conditions hold."""
        both = _joined("&&", [_TRUE, *conditions])
        return maximum(both, self.box(both), self.effort, above=0)[1]

    def describe(self, point: Point) -> str:
        values = [f"{show(leaf)} = {value}" for leaf, value in point.items() if not isinstance(leaf, Size)]
        names = dict.fromkeys(range_of(self.network, leaf) for leaf in point)
        sizes = [f"{name} = {self.sizes[name]}" for name in names if name.isidentifier()]
        return (f" when {', '.join(values)}" if values else "") + (
            f" (with {', '.join(sizes)})" if sizes else ""
        )

    def forbid(self, conditions: tuple[Expr, ...], key: str, /, **fields: str) -> str | None:
        point = self.find(*conditions)
        return None if point is None else message(key, case=self.describe(point), **fields)


def _joined(op: str, parts: list[Expr]) -> Expr:
    """The parts under one operator, as a balanced tree that stays shallow."""
    half = len(parts) // 2
    return Op(op, (_joined(op, parts[:half]), _joined(op, parts[half:]))) if half else parts[0]


def _not(expr: Expr) -> Expr:
    return Op("!", (expr,))


def _paths(expr: Expr, guards: tuple[Expr, ...]) -> Iterator[tuple[Expr, tuple[Expr, ...]]]:
    """Each part of an expression, operands first, with the conditions under which C evaluates it."""
    if isinstance(expr, Selector):
        yield from _paths(expr.body, guards)
    elif isinstance(expr, Op):
        first = expr.args[0]
        extra = {"&&": (first,), "||": (_not(first),), "?": (first, _not(first))}.get(expr.op)
        for place, arg in enumerate(expr.args):
            yield from _paths(arg, (*guards, extra[place - 1]) if extra and place else guards)
    yield expr, guards


def _arithmetic(expr: Expr, what: str, cases: Cases) -> str | None:
    box = cases.box(expr)
    for part, guards in _paths(expr, ()):
        if not isinstance(part, Op) or part.op not in ("+", "-", "*", "/", "%"):
            continue
        cases.effort.spend(terms(part))
        if part.op in ("/", "%"):
            fault = cases.forbid((*guards, _not(part.args[1])), "zero-divisor", what=what)
        elif max(map(abs, interval(part, box))) >= limits.INTEGER:
            # The bound is strict so that the number of rows, one more than the greatest, fits too.
            outside = Op(
                "||", (Op(">=", (part, Const(limits.INTEGER))), Op("<", (part, Const(-limits.INTEGER))))
            )
            fault = cases.forbid((*guards, outside), "overflow", what=what)
        else:
            fault = None
        if fault:
            return fault
    return None


def _selector(selector: Selector, cases: Cases) -> str | None:
    fault = _arithmetic(selector, describe_subject(selector.name), cases)
    return fault or cases.forbid((Op("<", (selector, Const(0))),), "negative", name=selector.name)


def _determined(selector: Selector, by: Expr, cases: Cases) -> str | None:
    box = cases.box(selector, by)
    rows, groups = (tabulate(expr, box, cases.effort).ravel() for expr in (selector, by))
    cases.effort.spend(rows.size // 16)
    order = np.argsort(rows, kind="stable")
    rows, groups = rows[order], groups[order]
    clashes = np.flatnonzero((rows[1:] == rows[:-1]) & (groups[1:] != groups[:-1]) & (rows[1:] >= 0))
    if not clashes.size:
        return None
    at = clashes[0]
    return message(
        "group-varies",
        name=show(by),
        selector=selector.name,
        row=rows[at],
        first=groups[at],
        second=groups[at + 1],
    )


def describe_subject(subject: str) -> str:
    return f"'{subject}'" if subject else "the condition"


def _guard(edge: Edge) -> Expr:
    return edge.when or _TRUE


def _emitted(network: Network, name: str) -> Expr:
    """The condition under which a variable has a value."""
    edges = network.emitters(name)
    if not edges or any(edge.when is None for edge in edges):
        return _TRUE
    return _joined("||", [_guard(edge) for edge in edges])


def _read(network: Network, edge: Edge, name: str, cases: Cases) -> str | None:
    emitted = _emitted(network, name)
    groups = tuple(group.by for group in network.nodes[edge.node].groups if group.by)
    for expr, outer in [(_guard(edge), ()), *((index, (_guard(edge),)) for index in (*edge.row, *groups))]:
        for part, guards in _paths(expr, outer):
            if part != Var(name) or emitted in guards:
                continue
            if fault := cases.forbid((*guards, _not(emitted)), "read-unemitted", name=name):
                return fault
    return None


def _always_needed(network: Network, variable: Variable) -> str | None:
    """Why a variable cannot be left unemitted, if it cannot."""
    if variable.observed:
        return "it is observed, so exactly one line must in each case"
    if any(node.over == variable.name for node in network.nodes.values()):
        return "a node reads its values in the whole document"
    lagged = (index for edge in network.edges for index in edge.row if isinstance(index, Var) and index.lag)
    if any(index.name == variable.name for index in lagged):
        return "the next position reads it"
    for leaf in leaves(_emitted(network, variable.name)):
        switch = network.variables[leaf.name] if isinstance(leaf, Var) else variable
        if not switch.observed and switch.sequence != variable.sequence:
            return f"'{switch.name}' is a hidden variable of a sequence above, which cannot leave it out"
    return None


def _overlap(name: str, guards: list[Expr], cases: Cases) -> str | None:
    earlier = _joined("||", guards[:-1])
    if guards[-1] == _not(earlier) or earlier == _not(guards[-1]):
        return None
    return cases.forbid((earlier, guards[-1]), "overlap", name=name)


def _gap(name: str, emitted: Expr, why: str, cases: Cases) -> str | None:
    return cases.forbid((_not(emitted),), "gap", name=name, why=why)


def _edge_rules(network: Network, place: int, emitted: Mapping[str, Expr]) -> Iterator[Rule]:
    edge = network.edges[place]
    guard = _guard(edge)
    if edge.when:
        yield Rule(place, "", (guard,), partial(_arithmetic, guard, describe_subject("")))
    groups = [group for group in network.nodes[edge.node].groups if group.by]
    indices = (*edge.row, *(group.by for group in groups if group.by))
    for index in indices:
        if isinstance(index, Selector):
            yield Rule(place, index.name, (index,), partial(_selector, index))
    for group in groups:
        if group.by and isinstance(index := edge.row[group.axis], Selector):
            yield Rule(place, show(group.by), (index, group.by), partial(_determined, index, group.by))
    for name in dict.fromkeys(leaf.name for leaf in edge.reads() if not leaf.lag):
        if emitted[name] != _TRUE and not network.variables[name].observed:
            readers = tuple(index for index in indices if isinstance(index, Selector))
            yield Rule(place, name, (guard, emitted[name], *readers), partial(_read, network, edge, name))


def rules(network: Network) -> Iterator[Rule]:
    emitted = {name: _emitted(network, name) for name in network.variables}
    guards: dict[str, list[Expr]] = {}
    last: dict[str, int] = {}
    for place, edge in enumerate(network.edges):
        yield from _edge_rules(network, place, emitted)
        so_far = guards[edge.output] = [*guards.get(edge.output, []), _guard(edge)]
        last[edge.output] = place
        if len(so_far) > 1:
            yield Rule(place, edge.output, tuple(so_far), partial(_overlap, edge.output, so_far))
    for name, place in last.items():
        if emitted[name] != _TRUE and (why := _always_needed(network, network.variables[name])):
            yield Rule(place, name, (emitted[name],), partial(_gap, name, emitted[name], why))
