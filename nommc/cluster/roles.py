"""Where each table lives on a cluster, or why the model cannot be split."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from nommc.derive.events import event_of
from nommc.errors import ScriptError
from nommc.network.expr import DOCUMENT, DOCUMENTS, Sequence, Size, leaves
from nommc.network.model import DOCUMENT_RANGE
from nommc.plan.layout import Table
from nommc.plan.planner import Plan

Role = Literal["staying", "moving", "summed"]
"""staying: a row lies with its document. moving: a word group's rows go from worker to worker. summed: every
worker has the whole table, added up after each pass."""


def role_of(plan: Plan, table: Table) -> Role:
    if table.document_axis is not None:
        return "staying"
    return "moving" if any(how == "split" for _, how in _uses(plan, table)) else "summed"


def dealt_with(plan: Plan, sequence: Sequence) -> Sequence:
    """The sequence whose document groups decide where this one's positions lie."""
    return next((dealt for dealt in plan.keys if dealt[:2] == sequence[:2]), next(iter(plan.keys)))


def counted_from(plan: Plan, table: Table) -> set[Sequence]:
    return {dealt_with(plan, plan.network.sequence_of(edge)) for edge in table.edges}


def check_splits(plan: Plan) -> None:
    if reason := next(_obstacles(plan), None):
        raise ScriptError(
            f"{plan.network.name} cannot be split over a cluster: {reason}. "
            "It runs on one machine, and evaluate.chains and evaluate.choose spread whole fits."
        )


def _uses(plan: Plan, table: Table) -> set[tuple[Sequence, str]]:
    steps = (step for step in plan.passes if table.name in step.sharing.access)
    return {(step.block.sequence, step.sharing.access[table.name]) for step in steps}


def _obstacles(plan: Plan) -> Iterator[str]:
    network = plan.network
    for step in plan.passes:
        if step.sharing.serial:
            yield f"{', '.join(step.block.variables)} must be drawn serially, since {step.sharing.serial}"
    for item in network.data.values():
        if item.range == DOCUMENT_RANGE:
            yield f"{item.name} refers to other documents, which other workers would hold"
    for node in network.nodes.values():
        if node.over:
            yield f"{node.name} reads each document's shares of {node.over}, and only counts are reduced"
        if node.kind not in ("multinomial", "given"):
            yield f"the {node.kind} node {node.name} sums real numbers, and only counts are reduced"
    for prior in network.priors.values():
        if prior.family not in ("dirichlet", "dmr"):
            yield f"the {prior.family} prior {prior.name} reads all rows' logits, and only counts are reduced"
    for edge in network.edges:
        if network.sequence_of(edge) == DOCUMENTS:
            yield f"{edge.output} is drawn once for each document, and workers share out the positions below"
    if len({sequence[:2] for sequence in plan.keys}) < len(plan.keys):
        yield "it draws variables on two levels of a document, whose groups differ"
    for edge in network.edges:
        event, by = event_of(edge), [group.by for group in network.nodes[edge.node].groups if group.by]
        for expr in (*event.axes, event.when, *by):
            if expr != DOCUMENT and {DOCUMENT, Size(DOCUMENT_RANGE)} & set(leaves(expr)):
                yield f"{edge.node} computes with the documents' numbers, and each worker numbers its own"
    for table in plan.tables.values():
        yield from _table_obstacles(plan, table)


def _table_obstacles(plan: Plan, table: Table) -> Iterator[str]:
    uses, packed = _uses(plan, table), any(dim.packing for dim in (*table.counts, *table.totals))
    role = role_of(plan, table)
    if role == "staying":
        if packed and len(counted_from(plan, table)) > 1:
            yield f"two sequences count in the sparse rows of {table.name}"
    elif any(DOCUMENT in table.indices(axis) for axis in range(table.outcome)):
        yield f"only some edges of {table.name} take the document's own row"
    elif any(how == "owned" for _, how in uses):
        yield f"the rows of {table.name} belong to words, and only a table that emits them can move"
    elif packed:
        yield f"{table.name} numbers the rows that the corpus uses, and each worker would number its own"
    elif role == "moving" and len(uses) > 1:
        yield f"{table.name} would have to move with the word groups of two sequences at once"
