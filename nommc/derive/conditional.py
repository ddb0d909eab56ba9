"""The full conditional of a block, as a product of factors.

One rule gives them all: a candidate weighs the product of q(row, outcome) over the events it touches,
each added to the counts before the next is scored. Factors that no candidate changes drop out.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from nommc.derive.events import TRUE, Block, Event, events_of
from nommc.network.expr import Expr, Var
from nommc.network.model import Network

Role = Literal["count", "total", "given", "share", "density", "chance"]
ROLES: dict[str, tuple[Role, ...]] = {
    "multinomial": ("count", "total"),
    "given": ("given",),
    "empirical": ("share",),
    "normal": ("density",),
}
EXPLICIT: tuple[Role, ...] = ("chance",)


@dataclass(frozen=True)
class Factor:
    """One event's part in the weight, and 1 where the event does not happen.

    count: n[row, outcome] + a[outcome]; total: 1 / (n[row] + sum of a); given: the member's weight;
    share: the outcome's share of the document; density: the row's Student-t predictive;
    chance: the outcome's probability in a row that is not integrated out.
    """

    role: Role
    event: Event
    earlier: tuple[Event, ...] = ()
    """Events of the same block that add one to the count wherever they hit the same indices."""

    def indices(self, event: Event) -> tuple[Expr, ...]:
        return event.row if self.role == "total" else event.axes

    def exprs(self) -> Iterator[Expr]:
        for event in (self.event, *self.earlier):
            yield from (*self.indices(event), event.when)

    def rewrite(self, change: Callable[[Expr], Expr]) -> Factor:
        earlier = tuple(event.rewrite(change) for event in self.earlier)
        return Factor(self.role, self.event.rewrite(change), earlier)


@dataclass(frozen=True)
class Tilt:
    """What a node that reads a whole document, a regression or an empirical one, makes of one value."""

    node: str
    value: Expr

    def exprs(self) -> Iterator[Expr]:
        yield self.value

    def rewrite(self, change: Callable[[Expr], Expr]) -> Tilt:
        return replace(self, value=change(self.value))


@dataclass(frozen=True)
class Guard:
    """1 where a condition holds, and 0 elsewhere."""

    condition: Expr

    def exprs(self) -> Iterator[Expr]:
        yield self.condition

    def rewrite(self, change: Callable[[Expr], Expr]) -> Guard:
        return Guard(change(self.condition))


Term = Factor | Tilt | Guard


@dataclass(frozen=True)
class Conditional:
    block: Block
    events: tuple[Event, ...]
    terms: tuple[Term, ...]
    sequential: bool
    """The events really are added one by one, since no fixed list says which of them meet."""


def derive(network: Network, block: Block) -> Conditional:
    return conditional_of(network, block, tuple(events_of(network, block)))


def conditional_of(
    network: Network, block: Block, events: tuple[Event, ...], whole: bool = False
) -> Conditional:
    """With `whole`, the factors that no candidate changes stay."""
    scored = [event for event in events if event.node in network.nodes]
    normal = [event for event in scored if network.nodes[event.node].kind == "normal"]
    sequential = any(event.below for event in events) or any(_rivals(event, normal) for event in normal)
    terms: list[Term] = []
    for index, event in enumerate(scored):
        for role in EXPLICIT if network.is_explicit(event.node) else ROLES[network.nodes[event.node].kind]:
            counted = role in ("count", "total")
            factor = Factor(role, event, _rivals(event, scored[:index]) if counted else ())
            if (
                whole
                or block.within(factor.exprs())
                or (sequential and _meets_a_change(block, factor, scored))
            ):
                terms.append(replace(factor, earlier=()) if sequential else factor)
    terms += [
        Tilt(node.name, Var(node.over)) for node in network.nodes.values() if node.over in block.variables
    ]
    return Conditional(block, events, tuple(terms), sequential)


def _rivals(event: Event, others: list[Event]) -> tuple[Event, ...]:
    """Those of the others that can share the event's row. Lines that emit one value exclude each other."""
    place = (event.edge.output, event.ahead)
    return tuple(e for e in others if e.node == event.node and (e.edge.output, e.ahead) != place)


def _meets_a_change(block: Block, factor: Factor, events: list[Event]) -> bool:
    same = (event for event in events if event.node == factor.event.node)
    return any(block.within((*factor.indices(event), event.when)) for event in same)


def is_unconditional(event: Event) -> bool:
    return event.when == TRUE and not event.ahead
