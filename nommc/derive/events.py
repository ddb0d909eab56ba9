"""The events that a block of hidden variables touches."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from nommc.network.expr import DOCUMENT, Const, Expr, Op, Position, Selector, Sequence, Var, leaves
from nommc.network.model import REGRESSIONS, Edge, Network

TRUE, FALSE = Const(1), Const(0)


@dataclass(frozen=True)
class Block:
    """Hidden variables of one position that are drawn together, parents first."""

    variables: tuple[str, ...]
    sequence: Sequence

    def within(self, exprs: Iterable[Expr]) -> frozenset[str]:
        """The block's variables that these expressions read."""
        read = (leaf for expr in exprs for leaf in leaves(expr))
        return frozenset(
            v.name for v in read if isinstance(v, Var) and v.lag == 0 and v.name in self.variables
        )


@dataclass(frozen=True)
class Event:
    """An edge as seen from the block's position, where a negative lag looks ahead."""

    edge: Edge
    row: tuple[Expr, ...]
    outcome: Expr
    when: Expr = TRUE
    ahead: int = 0
    """How many positions later it happens, if the sequence is that long."""
    below: Sequence | None = None
    """The deeper sequence at each of whose positions it happens."""

    @property
    def node(self) -> str:
        return self.edge.node

    @property
    def axes(self) -> tuple[Expr, ...]:
        return (*self.row, self.outcome)

    def rewrite(self, change: Callable[[Expr], Expr]) -> Event:
        row = tuple(change(index) for index in self.row)
        return Event(self.edge, row, change(self.outcome), change(self.when), self.ahead, self.below)


def event_of(edge: Edge, ahead: int = 0, below: Sequence | None = None) -> Event:
    return Event(edge, edge.row, Var(edge.output), edge.when or TRUE, ahead, below)


def tally_of(variable: str) -> str:
    """The name of the table that counts a variable's values in each document. No node can have it."""
    return f"{variable} by document"


def drawn_edges(network: Network) -> tuple[Edge, ...]:
    """The edges that each position draws by itself, then one for each tally that another node reads."""
    edges = [edge for edge in network.edges if network.nodes[edge.node].kind not in REGRESSIONS]
    read = dict.fromkeys(node.over for node in network.nodes.values() if node.over)
    return (
        *edges,
        *(Edge(tally_of(name), (DOCUMENT,), name, None, f"the document's {name}") for name in read),
    )


def events_of(network: Network, block: Block) -> Iterator[Event]:
    """Every event whose row, outcome or condition changes with the block."""
    for edge in drawn_edges(network):
        sequence = network.sequence_of(edge)
        lags = {read.lag for read in (*edge.reads(), Var(edge.output)) if read.name in block.variables}
        for lag in sorted(lags):
            if sequence == block.sequence:
                yield event_of(edge, lag).rewrite(partial(_shift, network, sequence=sequence, by=lag))
            else:
                yield event_of(edge, below=sequence)


def _shift(network: Network, expr: Expr, sequence: Sequence, by: int) -> Expr:
    match expr:
        case Var(name, lag) if network.variables[name].sequence == sequence:
            return Var(name, lag - by)
        case Position(own) if own == sequence and by:
            return Op("+", (expr, Const(by)))
        case Op(op, args):
            return Op(op, tuple(_shift(network, arg, sequence, by) for arg in args))
        case Selector(name, body):
            return Selector(name, _shift(network, body, sequence, by))
    return expr


def emitted(network: Network, variable: str) -> Expr:
    """The condition under which some edge gives the variable a value."""
    first, *rest = (edge.when or TRUE for edge in network.emitters(variable))
    for when in rest:
        first = Op("||", (first, when))
    return first
