"""A plan as C files. Python prepares the statements, and the templates own the loops."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from importlib import resources

import jinja2

from nommc.derive.conditional import Factor, Tilt, is_unconditional
from nommc.derive.events import Event
from nommc.derive.notation import TEXT, conditional_lines
from nommc.emit.compiled import CompiledTemplates
from nommc.emit.counts import recount, shared_rows, spans_of, split_rows, update
from nommc.emit.enumeration import enumeration
from nommc.emit.fields import Field, Fields, local, outer_dims, role_layout
from nommc.emit.lanes import Lane, Row
from nommc.emit.lists import listed_rows, listed_update
from nommc.emit.memo import remembered
from nommc.emit.reading import reading
from nommc.emit.scope import Place, Scope, address
from nommc.emit.tidy import tidy
from nommc.emit.vectors import VectorDraw
from nommc.emit.weights import regression
from nommc.network.expr import DOCUMENT
from nommc.plan.layout import is_per_document, padded
from nommc.plan.planner import Pass, Plan
from nommc.plan.sharing import is_still, touched

HEADERS = ("nomm_vector.h", "nomm_draw.h", "nomm_random.h", "nomm_team.h")
LOCKSTEP = 8
"""The most cells that one thread advances together, to hide each one's latency."""
HEAVY = (130, 350)
"""The cost of a draw at which so many lanes would crowd each other out of the first cache: on most CPUs, and
with AVX-512."""
CONTROLS = {
    "seed": "of every random stream",
    "sweep": "the sweep's number",
    "stop": "set from outside to abandon the sweep",
    "greedy": "enumerating draws take the heaviest candidate",
    "workspace_bytes": "for each thread",
}


@dataclass(frozen=True)
class Kernel:
    files: Mapping[str, str]
    fields: tuple[Field, ...]


@cache
def _environment() -> jinja2.Environment:
    folder = resources.files("nommc.templates")
    return jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: folder.joinpath(name).read_text("utf-8")),
        bytecode_cache=CompiledTemplates(),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def render(name: str, context: Mapping[str, object]) -> str:
    """The file of that name, from its template."""
    text = _environment().get_template(f"{name}.j2").render(context)
    return tidy(text) if name.endswith((".c", ".h")) else text.rstrip() + "\n"


def shipped_files(*names: str) -> dict[str, str]:
    return {name: resources.files("nommc.templates").joinpath(name).read_text("utf-8") for name in names}


def emit(plan: Plan, stem: str = "kernel") -> Kernel:
    """The data's sizes come at run time, so every batch of new documents gets the same kernel."""
    ranges = plan.network.ranges
    return _emit(replace(plan, sizes={n: plan.sizes[n] for n in ranges if not ranges[n].from_data}), stem)


@remembered
def _emit(plan: Plan, stem: str) -> Kernel:
    fields = Fields(plan)
    for name, note in CONTROLS.items():
        fields.get(name, "control", (name,), None, note)
    fields.get(
        "workspace", "control", ("workspace",), "float64", "each thread's lanes, then its candidates' weights"
    )
    fields.get("exchange", "control", ("exchange",), "function", "null where one process has all the groups")
    recounts = {name: recount(fields, table) for name, table in plan.tables.items()}
    passes = [_pass(fields, step, number) for number, step in enumerate(plan.passes)]
    lists = any(step.sparse for step in plan.passes)
    context = {
        "lists": lists,
        "reading": reading(fields, passes) if plan.facts.reading else None,
        "slots": LOCKSTEP,
        "stem": stem,
        "network": plan.network,
        "frozen": plan.facts.frozen,
        "sizes": {local(name): size for name, size in plan.sizes.items()},
        "fields": list(fields.by_source.values()),
        "recounts": recounts,
        "passes": passes,
    }
    files = {f"{stem}.{end}": render(f"kernel.{end}", context) for end in "ch"}
    files |= shipped_files(*HEADERS, *["nomm_logits.h"] * plan.facts.reading, *["nomm_lists.h"] * lists)
    return Kernel(files, tuple(fields.by_source.values()))


def _pass(fields: Fields, step: Pass, number: int) -> dict[str, object]:
    plan, sequence = fields.plan, step.block.sequence
    dealt = (sequence, not step.sharing.serial)
    suffix = sequence[-1] + ("" if dealt[1] else "_serial")
    lane = Lane(fields, step)
    by_access = {
        how: [
            plan.tables[name]
            for name, access in step.sharing.access.items()
            if access == how and not plan.facts.frozen
        ]
        for how in ("shared", "split")
    }
    return {
        "name": fields.unique("for_" + "next_" * step.arrival + "_".join(step.block.variables))[
            len("for_") :
        ],
        "arrival": step.arrival,
        "number": number,
        "formula": conditional_lines(plan.network, step.conditional, TEXT),
        "lockstep": [_lockstep(step, heavy) for heavy in HEAVY],
        "count": _count(fields, step, lane),
        "enumeration": enumeration(fields, step, lane),
        "vector": VectorDraw(fields, step, lane).context() if step.trees else None,
        "lists": listed_rows(fields, step, lane) if step.sparse else None,
        "visit": _visit(fields, step, lane),  # last, when it is known which rows the others use
        "streamed": fields.along(sequence),
        "shared": [shared_rows(fields, table, sequence) for table in by_access["shared"]],
        "split": [split_rows(fields, table, sequence) for table in by_access["split"]],
        "document_groups": fields.get(
            f"document_groups_{suffix}", "document_groups", dealt, None, "how many"
        ),
        "first_group": fields.get(f"first_group_{suffix}", "first_group", dealt, None, "of those held here"),
        "held_groups": fields.get(f"held_groups_{suffix}", "held_groups", dealt, None, "how many are"),
        "word_groups": fields.get(f"word_groups_{suffix}", "word_groups", dealt, None, "how many"),
        "rounds": fields.get(f"rounds_{suffix}", "rounds", dealt, None, "word groups times colours"),
        "cells": fields.get(f"cells_{suffix}", "cells", dealt, "int64", "where each cell's positions start"),
        "streams": fields.get(
            f"streams_{suffix}", "streams", dealt, "uint64", "what seeds each cell's stream"
        ),
    }


def _lockstep(step: Pass, heavy: int) -> int:
    # Readers that arrived together would cut each other's runs short, and so change a kept sum's rounding.
    if not step.trees or step.sharing.serial or (step.arrival and step.sparse):
        return 1
    if step.sparse and step.cost >= 10 * heavy:
        return LOCKSTEP // 4
    return LOCKSTEP // 2 if step.sparse or step.cost >= heavy else LOCKSTEP


def _count(fields: Fields, step: Pass, lane: Lane) -> dict[str, object]:
    scope, tables = Scope(fields, step.block.sequence, lane=lane), fields.plan.tables
    by_table = touched(step.conditional, tables)
    if fields.plan.facts.frozen:
        by_table = {name: events for name, events in by_table.items() if not is_still(tables[name])}
    spans = spans_of(scope, [event for events in by_table.values() for event in events])
    for name, events in by_table.items():
        for event in events:
            span = spans[event.below]
            change = update(
                span.scope, tables[name], event, step.sharing.access[name], _moves_totals(step, events)
            )
            listed = step.sparse and step.sparse.factor.event.node == name
            span.steps.append(listed_update(step, lane, change) if listed else change)
    return {"scope": scope, "spans": list(spans.values())}


def _moves_totals(step: Pass, events: list[Event]) -> bool:
    """Totals that no term reads, and that every candidate leaves as they were, need no upkeep."""
    read = any(
        isinstance(t, Factor) and t.role == "total" and t.event in events for t in step.conditional.terms
    )
    return read or not all(is_unconditional(event) and not step.block.within(event.row) for event in events)


def _visit(fields: Fields, step: Pass, lane: Lane) -> dict[str, object]:
    """What is done on reaching a position, before its counts are removed."""
    plan, sequence = fields.plan, step.block.sequence
    scope, later = Scope(fields, sequence), Scope(fields, sequence)
    nodes = [plan.network.nodes[term.node] for term in step.conditional.terms if isinstance(term, Tilt)]
    pulls = [_pull(scope, node.name, node.over or "") for node in nodes if node.kind == "relation"]

    def jumps(row: Row) -> bool:
        """Whether the row is apt to change from one position to the next."""
        layout = role_layout(row.table, row.role)
        indices = (row.event.axes[axis] for dim in layout[: outer_dims(layout)] for axis in dim.axes)
        return plan.by_word(sequence) or not all(is_per_document(plan.network, index) for index in indices)

    listed = step.sparse and lane.listed()
    read = [row for row in lane.rows.values() if not row.copied and row.role in ("counts", "live", "prior")]
    return {
        "scope": scope,
        "document": scope.text(DOCUMENT) if pulls or step.keeps else None,
        "pulls": pulls,
        "rows": [(row, scope.source(row)) for row in lane.rows.values()],
        "later": later,
        "fetched": [
            later.source(row) for row in read if jumps(row) and not (listed and row.table is listed.table)
        ],
        "next": [
            f"lane->{row.name}, sizeof *{fields.array(row.table, row.role)}"
            for row in read
            if step.keeps and _is_documents(row)
        ],
        "list": listed and later.source(listed),
    }


def _is_documents(row: Row) -> bool:
    """Whether the array has just one such row for each document, in their order."""
    outer = [dim for dim in role_layout(row.table, row.role) if dim.width is None]
    return [(dim.axes, dim.group) for dim in outer] == [((row.table.document_axis,), None)]


def _pull(scope: Scope, node: str, over: str) -> dict[str, object]:
    tally = scope.fields.tally(over)
    parts = {
        part: regression(scope, node, part) for part in ("coefficients", "offsets", "neighbours", "weights")
    }
    count = address(scope.fields, tally, "counts", Place(lambda axis: ("other", "value")[axis], lambda _: ""))
    width = padded(tally.extents[-1] or 0)
    return {**parts, "node": node, "count": count, "load": f"vload_{tally.count_type}", "width": width}
