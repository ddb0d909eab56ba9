"""Integer expressions and table addresses as C, at one position of a sequence."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from nommc.derive.events import Event
from nommc.emit.fields import Fields, column_type, local, outer_dims, role_layout
from nommc.emit.lanes import Lane, Row
from nommc.network.expr import DOCUMENT, Const, Expr, Op, Position, Selector, Sequence, Size, Var
from nommc.network.show import show_with
from nommc.plan.layout import Dim, Table, set_of


@dataclass(frozen=True)
class Place:
    """A cell of a table: the C for each of its indices, and for its number in a packed dimension."""

    index: Callable[[int], str]
    key: Callable[[Dim], str]

    def at(self, axis: int, text: str) -> Place:
        return Place(lambda asked: text if asked == axis else self.index(asked), self.key)


def subscripts(fields: Fields, table: Table, role: str, place: Place) -> list[str]:
    def index(dim: Dim) -> str:
        if dim.packing:
            return place.key(dim)
        text = place.index(dim.axes[0]) if dim.axes else "0"
        if dim.group:
            note = f"{table.name}: the prior's group for each value of an index"
            groups = fields.get(f"group_{table.name}", "group", (table.name, dim.group), "int32", note)
            return f"{groups}[{text}]"
        return text

    layout = role_layout(table, role)
    first, *rest = [index(dim) for dim in layout] or ["0"]
    for dim in layout[1 : outer_dims(layout)]:
        first = f"({first}) * {fields.length(table, (dim,), 'extent')} + ({rest.pop(0)})"
    return [f"[{text}]" for text in (first, *rest)]


def address(fields: Fields, table: Table, role: str, place: Place, sequence: Sequence | None = None) -> str:
    return fields.array(table, role, sequence) + "".join(subscripts(fields, table, role, place))


def variable_name(fields: Fields, name: str) -> str:
    """The C variable that holds what the state holds: a value, or a place in the document's set."""
    return local(name) + ("_slot" if fields.plan.network.variables[name].within else "")


class Scope:
    """Collects the declarations of the values that its expressions read. `bound` variables are declared
    by the caller, as loop counters for instance."""

    def __init__(
        self,
        fields: Fields,
        sequence: Sequence,
        bound: Iterable[str] = (),
        parent: Scope | None = None,
        lane: Lane | None = None,
    ) -> None:
        self.lane = lane
        self.fields, self.network = fields, fields.plan.network
        self.sequence, self.bound, self.parent = sequence, frozenset(bound), parent
        self.position = "child" if parent else "pos"
        self._declared: dict[str, str] = {}

    @property
    def declarations(self) -> list[str]:
        return list(self._declared.values())

    def declare(self, name: str, value: str, ctype: str = "int") -> str:
        self._declared.setdefault(name, f"const {ctype} {name} = {value};")
        return name

    def text(self, expr: Expr) -> str:
        return show_with(expr, self._atom, cautious=True)

    def _atom(self, expr: Expr) -> str:
        match expr:
            case Const(value):
                return str(value) if value >= 0 else f"({value})"
            case Size(name):
                return self.fields.size(name)
            case Selector(_, body):
                return f"({self.text(body)})"
            case Var(name) if within := self.network.variables[name].within:
                return f"{self.fields.members(within, 'values')}[{self.slot(expr)}]"
        assert isinstance(expr, Var | Position)
        return self.stored(expr)

    def slot(self, variable: Var) -> str:
        """Where the variable's value stands among all documents' members."""
        return f"{self.first_member(set_of(self.network, variable) or '')} + {self.stored(variable)}"

    def first_member(self, name: str) -> str:
        if self.parent:
            return self.parent.first_member(name)
        value = f"{self.fields.members(name, 'offsets')}[{self.text(DOCUMENT)}]"
        return self.declare(f"{local(name)}_first", value, "int64_t")

    def count(self, variable: str) -> str:
        """How many values the variable can take here."""
        found = self.network.variables[variable]
        if not found.within:
            return self.fields.size(found.range or "")
        end = f"{self.fields.members(found.within, 'offsets')}[{self.text(DOCUMENT)} + 1]"
        return self.declare(
            f"{local(found.within)}_count", f"(int)({end} - {self.first_member(found.within)})"
        )

    def stored(self, leaf: Var | Position) -> str:
        sequence = leaf.sequence if isinstance(leaf, Position) else self.network.variables[leaf.name].sequence
        if self.parent and len(sequence) <= len(self.parent.sequence):
            return self.parent.stored(leaf)
        if isinstance(leaf, Position):
            return self._column(local(sequence[-1]), leaf, "int32")
        variable = self.network.variables[leaf.name]
        name = variable_name(self.fields, leaf.name) + (f"_{_step(leaf.lag)}" if leaf.lag else "")
        if variable.observed:
            return self._column(name, leaf, column_type(self.fields.plan, leaf))
        if leaf.lag:
            near = self.neighbour(leaf.lag)
            absent = self.fields.size(variable.range or "") if leaf.lag > 0 else "0"
            return self.declare(name, f"{near} < 0 ? {absent} : {self.fields.state(leaf.name)}[{near}]")
        if leaf.name in self.bound:
            return name
        at = self.position
        if sequence != self.sequence:
            args, note = (self.sequence, sequence), f"the position on {','.join(sequence)} above"
            at = f"{self.fields.get(self._per(f'above_{sequence[-1]}'), 'above', args, 'int32', note)}[{at}]"
        return self.declare(name, f"{self.fields.state(leaf.name)}[{at}]")

    def _per(self, name: str) -> str:
        return f"{name}_at_{self.sequence[-1]}"

    def _column(self, name: str, leaf: Var | Position, dtype: str) -> str:
        note = f"{name} at each position of {','.join(self.sequence)}"
        column = self.fields.get(self._per(name), "column", (self.sequence, leaf), dtype, note)
        return self.declare(name, f"{column}[{self.position}]", "double" if dtype == "float64" else "int")

    def neighbour(self, lag: int) -> str:
        note = f"the position {_step(lag)}, or -1"
        column = self.fields.get(self._per(_step(lag)), "neighbour", (self.sequence, lag), "int32", note)
        return self.declare(f"{self.position}_{_step(lag)}", f"{column}[{self.position}]")

    def guard(self, event: Event) -> list[str]:
        """The conditions for the event to happen."""
        exists = [f"{self.neighbour(-event.ahead)} >= 0"] if event.ahead else []
        return exists + ([] if isinstance(event.when, Const) else [self.operand(event.when)])

    def operand(self, expr: Expr) -> str:
        return f"({self.text(expr)})" if isinstance(expr, Op) else self.text(expr)

    def place(self, table: Table, event: Event) -> Place:
        def key(dim: Dim) -> str:
            last = event.axes[dim.axes[-1]]
            edge = None if dim.packing == "window" else event.edge
            note = f"{table.name}: numbers of the index combinations that occur"
            keys = self.fields.get(f"key_{table.name}", "keys", (table.name, dim, edge), "int32", note)
            if dim.packing == "window":
                return f"{keys}[{self.text(DOCUMENT)}] + {self.operand(last)}"
            if dim.packing == "slot":
                assert isinstance(last, Var)
                return f"{keys}[{self.slot(last)}]"
            return f"{keys}[{self.neighbour(-event.ahead) if event.ahead else self.position}]"

        return Place(lambda axis: self.text(event.axes[axis]), key)

    def cell(self, table: Table, role: str, event: Event) -> str:
        """The event's item in one of the table's arrays."""
        place = self.place(table, event)
        if row := self.lane and self.lane.row(table, role):
            layout = role_layout(table, role)
            inner = (place.index(dim.axes[0]) if dim.axes else "0" for dim in layout[outer_dims(layout) :])
            return f"lane->{row.name}" + "".join(f"[{index}]" for index in inner)
        if role.startswith("group"):
            place = place.at(table.outcome, "lane->group")
        return address(self.fields, table, role, place, self.sequence)

    def source(self, row: Row) -> str:
        """The part of the chain's array that a lane's row stands for."""
        array, layout = (
            self.fields.array(row.table, row.role, self.sequence),
            role_layout(row.table, row.role),
        )
        if row.copied:
            return f"{array}[lane->group]"
        place = self.place(row.table, row.event)
        for axis in (axis for dim in layout[outer_dims(layout) :] for axis in dim.axes):
            place = place.at(axis, "0")
        return array + subscripts(self.fields, row.table, row.role, place)[0]


def document_event(table: Table, value: Expr) -> Event:
    """The cell (m, value) of a tally or an empirical node."""
    return Event(table.edges[0], (DOCUMENT,), value)


def _step(lag: int) -> str:
    return f"back{lag}" if lag > 0 else f"ahead{-lag}"
