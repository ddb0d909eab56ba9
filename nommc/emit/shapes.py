"""C that finds a table's shape and its prior on a given corpus, as `runtime/geometry.py` does."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from nommc.derive.events import event_of
from nommc.emit.fields import local
from nommc.emit.steps import (
    Grid,
    Nest,
    Step,
    along,
    array,
    each_member,
    everywhere,
    leaf_extent,
    literal,
    member_count,
    pack_name,
    packed_dims,
)
from nommc.emit.walks import Walk
from nommc.network.expr import DOCUMENT, DOCUMENTS, Expr, Position, Var, leaves
from nommc.network.model import DOCUMENT_RANGE, Edge, Group, Network
from nommc.plan.layout import Dim, Layout, Table, fixed_extent, is_observed, set_of
from nommc.plan.planner import Plan


def axis_ranges(network: Network, table: Table) -> list[str]:
    """The range whose labels each axis has, or ""."""
    indices = (table.indices(axis)[0] for axis in range(len(table.extents)))
    return [
        network.variables[i.name].range or "" if isinstance(i, Var) else DOCUMENT_RANGE * (i == DOCUMENT)
        for i in indices
    ]


def reached(network: Network, dim: Dim, edge: Edge, use: Callable[[str, str], str]) -> tuple[str, Nest]:
    """How many combinations of a packed dimension's indices an edge reaches, and loops that pass `use` the
    key's place and the combination."""
    indices, sequence = [event_of(edge).axes[axis] for axis in dim.axes], network.sequence_of(edge)
    if dim.packing == "position":
        walk = Walk(network, sequence)
        statement = use(f"{along(sequence)}->stored[{walk.at()}]", array("int64_t", map(walk.text, indices)))
        return f"{along(sequence)}->length", everywhere(walk, statement)
    name = set_of(network, indices[-1]) or ""
    texts = [*map(Walk(network, DOCUMENTS).text, indices[:-1]), f"corpus->set_{name}.values[at]"]
    return member_count(name), each_member(name, use("at", array("int64_t", texts)))


class Shaper:
    """The statements of a function in which `table` points to the table's description."""

    def __init__(self, plan: Plan, table: Table, uneven: list[str]) -> None:
        self.plan, self.network, self.table, self.uneven = plan, plan.network, table, uneven

    def steps(self) -> Iterator[Step]:
        table, network = self.table, self.network
        roles = (all(is_observed(network, i) for i in table.indices(a)) for a in range(len(table.extents)))
        members = [
            f".name = {literal(table.name)}",
            f".axes = {len(table.extents)}",
            f".document_axis = {table.document_axis or 0}",
            f".ranges = {{{', '.join(map(literal, axis_ranges(network, table)))}}}",
            f'.roles = "{"".join("o" if observed else "h" for observed in roles)}"',
        ]
        yield f"*table = (Table){{{', '.join(members)}}};"
        for axis in range(len(table.extents)):
            yield from self._extent(f"table->extents[{axis}]", table.indices(axis))
        for dim in packed_dims(table):
            yield from self._windows(dim) if dim.packing == "window" else self._combinations(dim)
        if table.prior_name:
            yield from self._prior(table.prior_name)
        for role in ("counts", "totals", "prior", "prior_sums"):
            if layout := getattr(table, role):
                yield f"table->{role} = {self._layout(layout)};"
        yield "require_memory(pool->bytes + 4.0 * (double)items_of(&table->counts));"

    def _extent(self, target: str, indices: list[Expr]) -> Iterator[Step]:
        """Raises the target, from 0, to the most values that any of the indices has."""
        for number, index in enumerate(dict.fromkeys(indices)):
            fixed = fixed_extent(self.network, index, self.plan.sizes)
            if isinstance(index, Var | Position) or fixed:
                value = leaf_extent(self.network, index) if isinstance(index, Var | Position) else fixed
                yield f"{target} = greater({target}, {value});" if number else f"{target} = {value};"
            else:
                grid = Grid.under(self.network, index)
                yield from grid.steps(
                    f"{target} = greater({target}, greater({grid.walk.text(index)}, 0) + 1);"
                )

    def _layout(self, layout: Layout) -> str:
        def text(dim: Dim) -> str:
            if dim.packing:
                return f"packed(&fit->{pack_name(self.table, dim)})"
            if dim.group:
                return f"grouped(table, {self.table.groups.index(dim.group)})"
            return f"plain(table, {dim.axes[0]}, {dim.width or 0})" if dim.axes else f"padding({dim.width})"

        return f"(Layout){{{len(layout)}, {{{', '.join(map(text, layout))}}}}}"

    def _combinations(self, dim: Dim) -> Iterator[Step]:
        pack = f"&fit->{pack_name(self.table, dim)}"
        parts = [
            reached(self.network, dim, e, lambda _, at: f"reach({pack}, {at});") for e in self.table.edges
        ]
        room = " + ".join(count for count, _ in parts)
        yield f"open_pack(pool, {pack}, table, {len(dim.axes)}, {array('int', dim.axes)}, {room});"
        yield from (loops for _, loops in parts)
        yield f"close_pack({pack});"

    def _windows(self, dim: Dim) -> Iterator[Step]:
        network, pack = self.network, f"fit->{pack_name(self.table, dim)}"
        yield f"{pack}.offsets = take(pool, corpus->M + 1, sizeof(int64_t));"
        for edge in self.table.edges:
            index, count = event_of(edge).axes[dim.axes[1]], f"{pack}.offsets[m + 1]"
            hidden = (leaf for leaf in leaves(index) if not is_observed(network, leaf))
            grid = Grid.of(network, hidden, network.sequence_of(edge))
            raised = f"{count} = greater({count}, greater({grid.walk.text(index)}, 0) + 1);"
            yield everywhere(grid.walk, Nest(grid.loops, [raised]))
        yield f"pack_windows(pool, &{pack}, table, {array('int', dim.axes)}, corpus->M);"

    def _prior(self, name: str) -> Iterator[Step]:
        table, output = self.table, self.network.variables[self.table.edges[0].output]
        by_outcome = any(dim.axes == (table.outcome,) for dim in table.prior)
        yield f"Prior *prior = table->dirichlet = &fit->priors.{local(table.name)};"
        yield f"prior->width = {f'table->extents[{table.outcome}]' if by_outcome else 1};"
        if output.within:
            yield f"table->within = &corpus->set_{output.within};"
        for number, group in enumerate(table.groups):
            yield from self._group(f"prior->by[{number}]", f"groups{number}", group)
        limits = f"fit->outcomes_{output.range}" if output.range in self.uneven else "0"
        start, given = self.network.priors[name].start, f"&settings->priors[PRIOR_{name}]"
        yield f'set_prior(pool, table, "{name}", {start!r}, {given}, {limits});'
        for edge in table.edges:
            if self.network.variables[edge.output].observed and edge.when is None and by_outcome:
                length = f"{along(self.network.sequence_of(edge))}->length"
                yield f'check_emitted(pool, table, "{name}", corpus->{local(edge.output)}, {length});'

    def _group(self, by: str, name: str, group: Group) -> Iterator[Step]:
        extent = f"table->extents[{group.axis}]"
        count = 0 if group.by else extent
        yield f"prior->by[prior->groupings++] = (Grouping){{{group.axis}, {extent}, {count}, 0}};"
        if group.by is None:
            return
        yield from self._extent(f"{by}.count", [group.by])
        yield f"int32_t *{name} = take(pool, {extent}, sizeof(int32_t));"
        yield f"{by}.group = {name};"
        if group.axis == self.table.document_axis:
            walk = Walk(self.network, DOCUMENTS)
            yield everywhere(walk, f"{name}[m] = (int32_t){walk.operand(group.by)};")
            return
        for event in map(event_of, self.table.edges):
            grid = Grid.under(self.network, event.row[group.axis], group.by, event.when)
            row, value = grid.walk.text(event.row[group.axis]), grid.walk.text(group.by)
            yield from grid.steps(
                f"if ({grid.walk.condition(event.when)}) assign_group(table, {name}, {row}, {value});"
            )
        yield f"close_groups({name}, {extent});"
