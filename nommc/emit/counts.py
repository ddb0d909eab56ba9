"""Statements that keep tables: counting events, and making shared tables ready for a pass."""

from __future__ import annotations

from dataclasses import dataclass, field

from nommc.derive.events import Event, event_of
from nommc.emit.fields import C_TYPES, NORMAL_SUMS, Fields, role_layout, role_type
from nommc.emit.scope import Place, Scope, address
from nommc.emit.weights import normal_prior
from nommc.network.expr import Sequence
from nommc.plan.layout import Dim, Table
from nommc.plan.sharing import Access, frozen_access


@dataclass(frozen=True)
class Loop:
    name: str
    start: str
    end: str


@dataclass(frozen=True)
class Update:
    """What adding `by` of one event does."""

    comment: str
    guard: list[str]
    statements: list[str]


@dataclass
class Span:
    """Work at one position or, if `children` is set, at each of those below it."""

    scope: Scope
    children: tuple[str, str, str] | None = None
    """The first, the end, and where each is stored."""
    steps: list[object] = field(default_factory=list)


def spans_of(scope: Scope, events: list[Event]) -> dict[Sequence | None, Span]:
    spans: dict[Sequence | None, Span] = {}
    for below in dict.fromkeys(event.below for event in events):
        if below is None:
            spans[None] = Span(scope)
            continue
        fields, name = scope.fields, f"{below[-1]}_of_{scope.sequence[-1]}"
        first, end = (
            fields.get(
                f"{edge}_{name}", "below", (scope.sequence, below, edge), "int64", f"{edge} of its children"
            )
            for edge in ("first", "end")
        )
        stored = fields.get(
            f"stored_{below[-1]}", "stored", (below,), "int32", "where each position is stored"
        )
        spans[below] = Span(Scope(fields, below, parent=scope), (f"{first}[pos]", f"{end}[pos]", stored))
    return spans


def update(scope: Scope, table: Table, event: Event, access: Access, totals: bool = True) -> Update:
    def cell(role: str) -> str:
        return scope.cell(table, role, event)

    guard, lines = scope.guard(event), [f"{cell('counts')} += by;"]
    if table.kind == "normal":
        value = f"({scope.text(event.outcome)} - {normal_prior(scope, table)}[4])"
        lines += [f"{cell('sums')} += by * {value};", f"{cell('squares')} += by * {value} * {value};"]
        lines = [] if access == "shared" else [*lines, _predictive(scope, table, scope.place(table, event))]
    elif access == "split":
        total = f"(float)({cell('group_totals')} += by)"
        lines.append(f"{cell('group_scale')} = {cell('group_mass')} / ({total} + {cell('group_prior')});")
    elif access == "shared":
        guard.append(f"{cell('owned')} != 0")
        lines.append(f"{cell('live')} = (float){cell('counts')} + {cell('prior')};")
        lines.append(f"{cell('scale')} = 1 / ((float)({cell('totals')} += by) + {cell('prior_sums')});")
    elif table.kind == "multinomial" and totals:
        lines.append(f"{cell('totals')} += by;")
    return Update(event.edge.text, guard, lines)


def _predictive(scope: Scope, table: Table, place: Place) -> str:
    sums = [address(scope.fields, table, role, place) for role in NORMAL_SUMS]
    results = [
        "&" + address(scope.fields, table, role, place) for role in ("centre", "rate", "power", "base")
    ]
    return f"student_t({', '.join([normal_prior(scope, table), *sums, *results])});"


def _rows(fields: Fields, table: Table) -> tuple[list[Loop], Place]:
    """Loops over the table's rows, and the place that they stand for, with `outcome` as its last index."""
    loops, index = [], {table.outcome: "outcome"}
    for number, dim in enumerate(table.totals):
        loops.append(Loop(f"row{number}", "0", _extent(fields, table, dim)))
        for axis in dim.axes:
            index[axis] = loops[-1].name
    packed = next((dim for dim in table.totals if dim.packing), Dim((), None))

    def logical(axis: int) -> str:
        if axis not in packed.axes:
            return index[axis]
        note = f"{table.name}: an index of each numbered combination"
        return (
            f"{fields.get(f'index_{table.name}', 'labels', (table.name, packed, axis), 'int32', note)}[row0]"
        )

    return loops or [Loop("row0", "0", "1")], Place(logical, lambda _: "row0")


def _extent(fields: Fields, table: Table, dim: Dim) -> str:
    return fields.length(table, (dim,), "extent") if dim.width is None else str(table.extents[dim.axes[0]])


def recount(fields: Fields, table: Table) -> dict[str, object]:
    """Fills a table from the state. One that is held still is the driver's to clear."""
    access = frozen_access(table) if fields.plan.facts.frozen else "owned"
    roles = {"multinomial": ("counts", "totals"), "normal": NORMAL_SUMS}.get(table.kind, ("counts",))
    cleared = [
        (
            fields.array(table, role),
            fields.length(table, role_layout(table, role), role),
            C_TYPES[role_type(table, role)],
        )
        for role in (roles if access == "owned" else ())
    ]
    edges = []
    for edge in table.edges:
        sequence = fields.plan.network.sequence_of(edge)
        scope = Scope(fields, sequence)
        counted = update(scope, table, event_of(edge), access)
        length = fields.get(
            f"positions_{sequence[-1]}", "positions", (sequence,), None, "the sequence's length"
        )
        edges.append({"scope": scope, "change": counted, "length": length})
    context: dict[str, object] = {
        "name": fields.unique(f"recount_{table.name}"),
        "table": table,
        "edges": edges,
    }
    context |= {"cleared": cleared, "loops": [], "predictive": None}
    if table.kind == "normal":
        loops, place = _rows(fields, table)
        context |= {"loops": loops, "predictive": _predictive(Scope(fields, ()), table, place)}
    return context


def shared_rows(fields: Fields, table: Table, sequence: Sequence) -> dict[str, object]:
    loops, place = _rows(fields, table)
    roles = ("counts", "totals", "prior", "prior_sums", "live", "scale", "owned")
    outcome = next(dim for dim in table.counts if dim.axes == (table.outcome,))
    return {role: address(fields, table, role, place, sequence) for role in roles} | {
        "table": table,
        "loops": loops,
        "outcomes": _extent(fields, table, outcome),
        "first": address(fields, table, "live", place.at(table.outcome, "0")),
        "second": address(fields, table, "live", place.at(table.outcome, "1")),
        "scales": fields.array(table, "scale"),
        "drawn": fields.get(
            f"drawn_{table.name}", "drawn", (table.name, sequence), None, "whether any row is drawn"
        ),
    }


def split_rows(fields: Fields, table: Table, sequence: Sequence) -> dict[str, object]:
    roles = ("counts", "totals", "group_totals", "group_prior", "group_mass", "group_scale")
    name = sequence[-1]
    return {role: fields.array(table, role, sequence) for role in roles} | {
        "table": table,
        "width": fields.length(table, table.counts[1:], "width"),
        "rows": fields.length(table, table.totals, "totals"),
        "words": fields.get(f"words_{name}", "words", (sequence,), "int32", "the words, group by group"),
        "starts": fields.get(
            f"word_starts_{name}", "word_starts", (sequence,), "int64", "where each group starts"
        ),
    }
