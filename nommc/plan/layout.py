"""How each table lies in memory."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from nommc.derive.events import drawn_edges, event_of
from nommc.network.expr import DOCUMENT, DOCUMENTS, Const, Expr, Op, Position, Selector, Size, Var, leaves
from nommc.network.model import Edge, Group, Network
from nommc.network.sizes import extent

LANES = 16
"""The logical width of a vector, on every CPU."""
SWITCH_SIZE = 4
"""An axis this short is not worth a vector."""

Packing = Literal["position", "slot", "window"]


@dataclass(frozen=True)
class Facts:
    """What the planner knows beyond the script. The defaults are safe for any data."""

    longest_document: int | None = None
    """The most positions that one document has, over all its sequences."""
    seeded: frozenset[str] = field(default_factory=frozenset)
    """Priors with a value for every row and outcome."""
    vectors: frozenset[str] = field(default_factory=frozenset)
    """Priors that were given a value for every outcome."""
    frozen: bool = False
    """New documents are folded in: tables that documents share stay at their estimates."""
    reading: bool = False
    """The kernel reads frozen documents from left to right, to estimate their probability."""
    narrow: frozenset[str] = field(default_factory=frozenset)
    """Ranges whose values fit 16 bits, with the one more that a lag adds."""


@dataclass(frozen=True)
class Dim:
    """One dimension of an array. It holds one of the table's axes, or just those combinations of
    several that the data can reach, numbered by position, by set member or by window."""

    axes: tuple[int, ...]
    width: int | None
    """With padding; None if the data decide."""
    packing: Packing | None = None
    group: Group | None = None
    """Set where a prior is indexed by a function of the axis."""


Layout = tuple[Dim, ...]


@dataclass(frozen=True)
class Table:
    name: str
    kind: str
    """A node's kind, or "tally"."""
    edges: tuple[Edge, ...]
    extents: tuple[int | None, ...]
    """Of the row's indices and then the outcome; None if the data decide."""
    counts: Layout
    totals: Layout
    count_type: str
    prior_name: str | None = None
    groups: tuple[Group, ...] = ()
    prior: Layout = ()
    prior_sums: Layout = ()

    @property
    def outcome(self) -> int:
        return len(self.extents) - 1

    def indices(self, axis: int) -> list[Expr]:
        return [event_of(edge).axes[axis] for edge in self.edges]

    @property
    def document_axis(self) -> int | None:
        return next((a for a in range(self.outcome) if set(self.indices(a)) == {DOCUMENT}), None)


def padded(count: int) -> int:
    return -(-count // LANES) * LANES


def fixed_extent(network: Network, expr: Expr, sizes: Mapping[str, int]) -> int | None:
    """The number of values of an index, if the script and its sizes alone settle it."""
    for leaf in leaves(expr):
        name = (
            leaf.name
            if isinstance(leaf, Size)
            else isinstance(leaf, Var) and network.variables[leaf.name].range
        )
        if not name or network.ranges[name].from_data:
            return None
    return extent(network, expr, sizes)


def is_observed(network: Network, expr: Expr) -> bool:
    return all(network.variables[leaf.name].observed for leaf in leaves(expr) if isinstance(leaf, Var))


def set_of(network: Network, expr: Expr) -> str | None:
    return network.variables[expr.name].within if isinstance(expr, Var) else None


def is_per_document(network: Network, expr: Expr) -> bool:
    """Whether the expression has one value throughout a document."""
    return all(
        (network.variables[leaf.name].sequence if isinstance(leaf, Var) else leaf.sequence) == DOCUMENTS
        for leaf in leaves(expr)
        if not isinstance(leaf, Size)
    )


def lay_out(network: Network, sizes: Mapping[str, int], facts: Facts) -> dict[str, Table]:
    by_table: dict[str, list[Edge]] = {}
    for edge in drawn_edges(network):
        if edge.node not in network.nodes or network.nodes[edge.node].kind != "given":
            by_table.setdefault(edge.node, []).append(edge)
    return {name: _table(network, name, tuple(edges), sizes, facts) for name, edges in by_table.items()}


def _table(
    network: Network, name: str, edges: tuple[Edge, ...], sizes: Mapping[str, int], facts: Facts
) -> Table:
    kind = network.nodes[name].kind if name in network.nodes else "tally"
    extents = []
    for indices in zip(*(event_of(edge).axes for edge in edges), strict=True):
        each = [fixed_extent(network, index, sizes) for index in indices]
        extents.append(None if None in each else max(filter(None, each)))
    table = Table(name, kind, edges, tuple(extents), (), (), "int32")
    counts = _dims(network, table, range(table.outcome + (kind != "normal")))
    table = replace(table, counts=counts, totals=_without(counts, table.outcome))
    table = replace(table, count_type=_count_type(table, facts))
    return _with_prior(network, table, facts) if kind == "multinomial" else table


def _dims(network: Network, table: Table, axes: range) -> Layout:
    """Axes that the data size come first, an observed outcome leading, so that one token's candidates
    lie side by side. The last long axis goes innermost, padded to whole vectors."""
    pack = _pack(network, table, axes)
    loose = [axis for axis in axes if not pack or axis not in pack.axes]
    outer = sorted((a for a in loose if table.extents[a] is None), key=lambda a: a != table.outcome)
    inner = sorted((a for a in loose if a not in outer), key=lambda a: (table.extents[a] or 0) > SWITCH_SIZE)
    dims = [*([pack] if pack else []), *(Dim((axis,), table.extents[axis]) for axis in (*outer, *inner))]
    # Rows that different threads write must not share a cache line, however short they are.
    apart = table.outcome in outer and table.document_axis is None
    if inner and (apart or (dims[-1].width or 0) > SWITCH_SIZE):
        dims[-1] = replace(dims[-1], width=padded(dims[-1].width or 0))
    elif apart and len(dims) == 1:
        dims.append(Dim((), LANES))
    return tuple(dims)


def _pack(network: Network, table: Table, axes: range) -> Dim | None:
    def having(test: Callable[[Network, Expr], object]) -> list[int]:
        return [axis for axis in axes if all(test(network, index) for index in table.indices(axis))]

    document = table.document_axis
    if document is not None and (windows := having(_is_window)):
        return Dim((document, windows[0]), None, "window")
    fixed = [axis for axis in having(is_observed) if axis in having(is_per_document)]
    if fixed and (members := having(set_of)):
        return Dim((*fixed, members[-1]), None, "slot")
    large = having(_is_large)
    return Dim(tuple(large), None, "position") if len(large) > 1 else None


def _is_window(network: Network, expr: Expr) -> bool:
    """A selector over a position, whose extent follows the document's length."""
    read = list(leaves(expr))
    placed = any(isinstance(leaf, Position) and leaf != DOCUMENT for leaf in read)
    return isinstance(expr, Selector) and placed and not any(set_of(network, leaf) for leaf in read)


def _is_large(network: Network, expr: Expr) -> bool:
    if isinstance(expr, Var) and expr.name in network.data:
        return network.data[expr.name].kind in ("words", "links")
    return isinstance(expr, Position)


def _without(layout: Layout, axis: int) -> Layout:
    dims = []
    for dim in layout:
        rest = tuple(a for a in dim.axes if a != axis)
        if rest:
            dims.append(
                replace(dim, axes=rest, packing=dim.packing if len(rest) > 1 or rest == dim.axes else None)
            )
    if dims and dims[0].packing == "slot" and dims[0].axes != layout[0].axes:
        dims[0] = replace(dims[0], packing="position")
    return tuple(dims)


def _count_type(table: Table, facts: Facts) -> str:
    """The narrowest type that cannot overflow."""
    if table.kind == "normal":
        return "float64"
    longest = facts.longest_document
    if table.document_axis is not None and longest is not None and longest * len(table.edges) < 1 << 16:
        return "uint16"
    return "int32"


def _with_prior(network: Network, table: Table, facts: Facts) -> Table:
    node = network.nodes[table.name]
    prior, output = network.priors[node.prior or ""], network.outcome(node)
    groups = node.groups
    if prior.name in facts.seeded or network.is_explicit(node.name) or network.ranges[output.range or ""].per:
        groups = tuple(Group(axis) for axis in range(table.outcome))
    elif prior.design:
        groups = (Group(table.document_axis or 0, Var(prior.design)),)
    plain = {dim.axes[0]: dim for dim in table.counts if dim.axes and not dim.packing}
    dims = [
        Dim((g.axis,), None, group=g) if g.by else plain.get(g.axis, Dim((g.axis,), None)) for g in groups
    ]
    sums = list(dims)
    if output.within and Dim((table.document_axis or 0,), None) not in sums:
        sums.insert(0, Dim((table.document_axis or 0,), None))
    if not output.observed or prior.learn == "vector" or prior.name in facts.seeded | facts.vectors:
        dims.append(plain.get(table.outcome, Dim((table.outcome,), None)))

    def order(dim: Dim) -> tuple[bool, int]:
        return dim.width is not None, table.counts.index(dim) if dim in table.counts else -1

    prior_dims, sum_dims = tuple(sorted(dims, key=order)), tuple(sorted(sums, key=order))
    return replace(table, prior_name=prior.name, groups=groups, prior=prior_dims, prior_sums=sum_dims)


def stride(layout: Layout, indices: tuple[Expr, ...], variable: str) -> int | None:
    """How far an array's address moves when the variable grows by one: 0, 1, or None for anything else."""
    moving = [dim for dim in layout if any(Var(variable) in leaves(indices[axis]) for axis in dim.axes)]
    if not moving:
        return 0
    last = layout[-1]
    if (
        moving == [last]
        and not last.packing
        and not last.group
        and _is_offset(indices[last.axes[0]], variable)
    ):
        return 1
    return None


def _is_offset(expr: Expr, variable: str) -> bool:
    """Whether the expression is the variable plus something that does not depend on it."""
    match expr:
        case Op("+", (left, right)):
            moving = [side for side in (left, right) if Var(variable) in leaves(side)]
            return len(moving) == 1 and _is_offset(moving[0], variable)
        case Op("-", (left, Const())):
            return _is_offset(left, variable)
        case Selector(_, body):
            return _is_offset(body, variable)
    return expr == Var(variable)
