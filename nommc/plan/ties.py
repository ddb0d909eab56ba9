"""What the dealing of a sequence must know of its tables, apart from the data."""

from __future__ import annotations

from dataclasses import dataclass

from nommc.derive.events import Event
from nommc.network.expr import DOCUMENTS, Expr, Sequence
from nommc.network.model import Network
from nommc.plan.layout import is_observed, is_per_document, set_of
from nommc.plan.planner import Plan
from nommc.plan.sharing import touched


@dataclass(frozen=True)
class Ties:
    """A row axis whose values the data tie to documents."""

    axis: int
    sources: tuple[str | tuple[Expr, Sequence], ...]
    """Each a set, whose members are tied to their document, or an index at each position of a sequence."""


def split_tables(plan: Plan, sequence: Sequence) -> list[str]:
    steps = (step for step in plan.passes if step.block.sequence == sequence)
    return list({name: 0 for step in steps for name, how in step.sharing.access.items() if how == "split"})


def shared_tables(plan: Plan, sequence: Sequence) -> dict[str, Ties | None]:
    shared: dict[str, list[Event]] = {}
    for step in (step for step in plan.passes if step.block.sequence == sequence):
        for name, events in touched(step.conditional, plan.tables).items():
            if step.sharing.access[name] == "shared":
                shared.setdefault(name, []).extend(events)
    return {name: _ties(plan.network, sequence, events) for name, events in shared.items()}


def _ties(network: Network, sequence: Sequence, events: list[Event]) -> Ties | None:
    for axis in range(len(events[0].row)):
        sources: list[str | tuple[Expr, Sequence]] = []
        for event in events:
            index = event.row[axis]
            if within := set_of(network, index):
                sources.append(within)
            elif is_observed(network, index):
                on = DOCUMENTS if is_per_document(network, index) else sequence
                sources.append((event.edge.row[axis], on))
        if len(sources) == len(events):
            return Ties(axis, tuple(sources))
    return None
