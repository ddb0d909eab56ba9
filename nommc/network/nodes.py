"""Gathers lines into nodes, and checks that those which share a node or a prior agree."""

from __future__ import annotations

from collections.abc import Mapping

from nommc.network.expr import DOCUMENT, DOCUMENTS, Expr, Position, Selector, Var
from nommc.network.lines import Draw
from nommc.network.model import DESIGNED, REGRESSIONS, Node, Prior
from nommc.network.priors import Declared
from nommc.network.ranges import Ranges
from nommc.network.scope import PRIOR, Scope
from nommc.syntax import tree


def _item(index: Expr) -> str | None:
    """The name under which a row index has a range."""
    return index.name if isinstance(index, Var) else DOCUMENTS[0] if index == DOCUMENT else None


def _shape(index: Expr) -> object:
    """What two indices of one axis must have in common, besides their range."""
    if isinstance(index, Selector):
        return "selector"
    if isinstance(index, Position) and index != DOCUMENT:
        return index.sequence
    return "earlier" if isinstance(index, Var) and index.lag else "value"


def _group_indices(draw: Draw) -> list[Expr]:
    return [group.by or draw.edge.row[group.axis] for group in draw.groups]


def _difference(first: Draw, other: Draw) -> str | None:
    """What two lines of one node disagree on."""
    a, b = first.edge.row, other.edge.row
    if first.kind != other.kind:
        return "whether it emits real values, labels or a response"
    if first.prior != other.prior:
        return (
            f"its prior, which is '{first.prior}' on the first"
            if first.prior
            else "its prior: the first has none"
        )
    if len(a) != len(b):
        return f"the number of indices in its row, which is {len(a)} on the first"
    if list(map(_shape, a)) != list(map(_shape, b)):
        return "the row's shape: a selector, a position or an earlier value matches only another"
    if first.groups != other.groups or any(
        group.by and a[group.axis] != b[group.axis] for group in first.groups
    ):
        return "its prior's groups"
    if first.within != other.within:
        return "the set after 'in'"
    if (first.within or first.family in DESIGNED) and a.index(DOCUMENT) != b.index(DOCUMENT):
        return "the place of m in its row"
    return None


def gather(scope: Scope, draws: list[Draw], ranges: Ranges) -> dict[str, list[Draw]]:
    """The lines of each node, less those that do not fit it. Ties the ranges that a node makes one."""
    nodes: dict[str, list[Draw]] = {}
    for draw in draws:
        name, where = draw.edge.node, draw.line.node.name
        lines = nodes.setdefault(name, [])
        if draw.kind == "empirical" and draw.over:
            ranges.tie(draw.over, draw.edge.output, draw.output, "one is drawn from the other's values")
        if not lines:
            lines.append(draw)
        elif draw.kind in REGRESSIONS:
            scope.report.add(where, "regression-form")
            scope.report.doubtful.add(draw.edge.output)
        elif what := _difference(lines[0], draw):
            scope.report.add(where, "node-differs", what=what)
            scope.report.doubtful.add(draw.edge.output)
        else:
            lines.append(draw)
            ranges.tie(lines[0].edge.output, draw.edge.output, draw.output, f"'{name}' emits both")
            for a, b in zip(map(_item, lines[0].edge.row), map(_item, draw.edge.row), strict=True):
                if a and b:
                    ranges.tie(a, b, draw.mention(b), f"both index the rows of '{name}'")
    return nodes


def _same_groups(first: Draw, other: Draw, ranges: Ranges) -> bool:
    def same(a: Expr, b: Expr) -> bool:
        items = _item(a), _item(b)
        return _shape(a) == _shape(b) and ranges.same(items[0], items[1]) if items[0] and items[1] else a == b

    ours, theirs = _group_indices(first), _group_indices(other)
    return len(ours) == len(theirs) and all(map(same, ours, theirs))


def _check_shared_prior(scope: Scope, first: Draw, other: Draw, name: tree.Name, ranges: Ranges) -> None:
    if first.kind in REGRESSIONS or other.kind in REGRESSIONS or first.family == "logistic_normal":
        scope.report.add(name, "prior-regression", other=first.edge.node)
    elif not ranges.same(first.edge.output, other.edge.output):
        scope.report.add(name, "prior-shared", other=first.edge.node, what="outcomes")
    elif not _same_groups(first, other, ranges):
        scope.report.add(name, "prior-shared", other=first.edge.node, what="groups")


def build_nodes(
    scope: Scope, lines: Mapping[str, list[Draw]], declared: Mapping[str, Declared], ranges: Ranges
) -> tuple[dict[str, Node], dict[str, Prior]]:
    nodes, priors = {}, {}
    users: dict[str, Draw] = {}
    for name, draws in lines.items():
        first, prior = draws[0], None
        if first.family:
            prior = first.prior or scope.fresh(PRIOR, f"{name}_prior")
            if users.setdefault(prior, first) is first:
                written = declared.get(prior, Declared(first.family))
                priors[prior] = written.complete(prior, observed=first.edge.output in scope.data)
            elif first.line.prior:
                _check_shared_prior(scope, users[prior], first, first.line.prior.name, ranges)
        nodes[name] = Node(
            name, first.kind, tuple(draw.edge for draw in draws), prior, first.groups, first.over
        )
    return nodes, priors
