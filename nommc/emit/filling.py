"""C that fills the fields of a kernel's struct. A field's kind names the method that gives its value, as in
`runtime/sources.py`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from math import prod

from nommc.emit.fields import C_TYPES, ROLES, Field, local, role_type
from nommc.emit.shapes import reached
from nommc.emit.steps import Nest, Step, along, everywhere, member_count, pack_name, table_number
from nommc.emit.walks import Walk
from nommc.network.expr import DOCUMENTS, Leaf, Sequence, Var
from nommc.network.model import Edge, Group
from nommc.plan.layout import Dim, Layout
from nommc.plan.planner import Plan
from nommc.plan.ties import shared_tables


class Filler:
    def __init__(self, plan: Plan, fields: Iterable[Field]) -> None:
        self.plan, self.network, self.fields = plan, plan.network, list(fields)
        self.field = self.fields[0]
        """The one being filled."""
        self.later: list[Step] = []
        self.each: dict[Sequence, list[Step]] = {}

    def steps(self) -> Iterator[Step]:
        for field in self.fields:
            self.field = field
            if field.kind != "control":
                yield f"{self._target} = {getattr(self, field.kind)(*field.args)};"
        yield from self.later
        for sequence, body in self.each.items():
            yield self._at_each(sequence, body)
        yield from self._controls()

    def fetching(self) -> Iterator[Step]:
        """Statements that copy the kernel's state back into the input's order."""
        for sequence in dict.fromkeys(variable.sequence for variable in self.network.hidden):
            body: list[Step] = []
            for field in self.fields:
                variable = self.network.variables[str(field.args[0])] if field.kind == "state" else None
                if variable and variable.sequence == sequence:
                    value, members = f"chain->{field.name}[pos]", f"corpus->set_{variable.within}"
                    if variable.within:
                        value = f"{value} < 0 ? -1 : {members}.values[{members}.offsets[m] + {value}]"
                    body.append(f"{self._walk(sequence).text(Var(variable.name))} = {value};")
            yield self._at_each(sequence, body)

    def _at_each(self, sequence: Sequence, body: list[Step]) -> Nest:
        walk = self._walk(sequence)
        return everywhere(walk, f"const int64_t pos = {along(sequence)}->stored[{walk.at()}];", *body)

    def _controls(self) -> Iterator[Step]:
        yield "chain->seed = settings->seed;"
        yield "double candidates = 1;"
        for step in self.plan.passes:
            variables = [self.network.variables[name] for name in step.block.variables]
            counts = (
                f"(double)largest_set(&corpus->set_{v.within}, corpus->M)"
                if v.within
                else f"(double){self.size(v.range or '')}"
                for v in variables
            )
            yield f"candidates = fmax(candidates, {' * '.join(counts)});"
        yield "require_memory(16 * candidates * fit->threads);"
        yield "const int64_t bytes = nomm_lane_bytes() + 16 * (int64_t)candidates;"
        yield "chain->workspace_bytes = (bytes + POOL_LINE - 1) / POOL_LINE * POOL_LINE;"
        yield "chain->workspace = take(pool, fit->threads, (size_t)chain->workspace_bytes);"

    @property
    def _target(self) -> str:
        return f"chain->{self.field.name}"

    def _walk(self, sequence: Sequence) -> Walk:
        return Walk(self.network, sequence)

    def _take(self, count: str) -> str:
        return f"take(pool, {count}, sizeof({C_TYPES[self.field.dtype or '']}))"

    def _copy(self, source: str, count: str) -> str:
        return f"copy_of(pool, {source}, {count}, sizeof *{self._target})"

    def _by_position(self, sequence: Sequence, value: str) -> str:
        """An array with the value of each position, as they are stored."""
        self.each.setdefault(sequence, []).append(f"{self._target}[pos] = {value};")
        return self._take(self.positions(sequence))

    def _table(self, table: str) -> str:
        return f"tables[{table_number(self.plan.tables[table])}]"

    def _pack(self, table: str, dim: Dim) -> str:
        return f"fit->{pack_name(self.plan.tables[table], dim)}"

    def size(self, name: str) -> str:
        return f"corpus->{local(name)}"

    def positions(self, sequence: Sequence) -> str:
        return f"{along(sequence)}->length"

    def items(self, table: str, layout: Layout) -> str:
        def width(dim: Dim) -> str:
            if dim.packing:
                return f"{self._pack(table, dim)}.count"
            if dim.group:
                return f"{self._grouping(table, dim.group)}.count"
            return f"{self._table(table)}.extents[{dim.axes[0]}]"

        widths = [width(dim) for dim in layout if dim.width is None]
        fixed = prod(dim.width or 1 for dim in layout)
        return " * ".join(widths + [str(fixed)] * (fixed > 1 or not widths))

    def members(self, name: str, part: str) -> str:
        return self._copy(
            f"corpus->set_{name}.{part}", "corpus->M + 1" if part == "offsets" else member_count(name)
        )

    def lengths(self, sequence: Sequence) -> str:
        first, end = self._walk(sequence).span(sequence, 1)
        self.later.append(everywhere(self._walk(DOCUMENTS), f"{self._target}[m] = {end} - ({first});"))
        return self._take("corpus->M")

    def state(self, name: str) -> str:
        variable = self.network.variables[name]
        value = self._walk(variable.sequence).text(Var(name))
        slot = f"place_in(&corpus->set_{variable.within}, m, {value})"
        return self._by_position(variable.sequence, slot if variable.within else value)

    def column(self, sequence: Sequence, leaf: Leaf) -> str:
        return self._by_position(sequence, self._walk(sequence).text(leaf))

    def neighbour(self, sequence: Sequence, lag: int) -> str:
        lacks, near = self._walk(sequence).lacks(lag)
        return self._by_position(sequence, f"{lacks} ? -1 : {self.stored(sequence)}[{near}]")

    def above(self, sequence: Sequence, upper: Sequence) -> str:
        return self._by_position(sequence, f"{self.stored(upper)}[{self._walk(upper).at()}]")

    def below(self, sequence: Sequence, lower: Sequence, edge: str) -> str:
        return self._by_position(sequence, self._walk(sequence).span(lower, len(sequence))[edge == "end"])

    def stored(self, sequence: Sequence) -> str:
        return f"{along(sequence)}->stored"

    def keys(self, table: str, dim: Dim, edge: Edge | None) -> str:
        pack, target = self._pack(table, dim), self._target
        if edge is None:
            self.later.append(f"for (int64_t m = 0; m <= corpus->M; m++) {target}[m] = {pack}.offsets[m];")
            return self._take("corpus->M + 1")
        count, loops = reached(
            self.network, dim, edge, lambda at, cell: f"{target}[{at}] = number_in(&{pack}, {cell});"
        )
        self.later.append(loops)
        return self._take(count)

    def labels(self, table: str, dim: Dim, axis: int) -> str:
        return f"indices_in(pool, &{self._pack(table, dim)}, {axis})"

    def _grouping(self, table: str, group: Group) -> str:
        return f"fit->priors.{local(table)}.by[{self.plan.tables[table].groups.index(group)}]"

    def group(self, table: str, group: Group) -> str:
        return self._copy(f"{self._grouping(table, group)}.group", f"{self._grouping(table, group)}.extent")

    def document_groups(self, sequence: Sequence, dealt: bool) -> str:
        return f"{along(sequence)}->groups.document_groups" if dealt else "1"

    held_groups = document_groups

    def first_group(self, sequence: Sequence, dealt: bool) -> str:
        return "0"

    def word_groups(self, sequence: Sequence, dealt: bool) -> str:
        return f"{along(sequence)}->groups.word_groups" if dealt else "1"

    rounds = word_groups
    """Only a relation gives documents more than one colour."""

    def cells(self, sequence: Sequence, dealt: bool) -> str:
        return f"{along(sequence)}->{'cells' if dealt else 'whole'}"

    def streams(self, sequence: Sequence, dealt: bool) -> str:
        return f"{along(sequence)}->streams"

    def words(self, sequence: Sequence) -> str:
        return f"words_by_group(pool, &{along(sequence)}->groups)"

    def word_starts(self, sequence: Sequence) -> str:
        return f"word_starts(pool, &{along(sequence)}->groups)"

    def _shared(self, table: str, sequence: Sequence) -> str:
        return f"{along(sequence)}->groups.shared[{list(shared_tables(self.plan, sequence)).index(table)}]"

    def drawn(self, table: str, sequence: Sequence) -> str:
        return f"any_drawn(&{along(sequence)}->groups, &{self._shared(table, sequence)})"

    def array(self, table: str, role: str, sequence: Sequence | None) -> str:
        described, found = self._table(table), self.plan.tables[table]
        if role in ("prior", "prior_sums"):
            return f"{role}_array(pool, &{described})"
        if role in ("counts", "totals"):
            assert role_type(found, role) == "int32"
            self.later.append(f"{described}.{role[:-1]}_array = (const int32_t *){self._target};")
        if sequence is None:
            return self._take(f"items_of(&{described}.{ROLES[role][1]})")
        groups = f"{along(sequence)}->groups"
        if role == "owned":
            ties = shared_tables(self.plan, sequence)[table]
            alone = f"{ties.axis}, {self._shared(table, sequence)}.alone" if ties else "0, 0"
            return f"owned_array(pool, &{described}, {groups}.document_groups == 1, {alone})"
        if role == "group_prior":
            return f"group_prior_array(pool, &{described}, {groups}.word_groups, {groups}.word_group)"
        return self._take(f"{groups}.word_groups * {self.items(table, found.counts[1:])}")
