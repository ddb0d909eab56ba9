"""What it takes to predict one observed variable, position by position."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from nommc.derive.conditional import Conditional, conditional_of
from nommc.derive.events import Block, event_of
from nommc.errors import ScriptError
from nommc.network.model import Network

PREDICTABLE = ("multinomial", "given", "normal")


def hidden_ancestors(network: Network, name: str) -> list[str]:
    """The hidden variables that the variable's draw depends on. The search stops at what is observed."""
    found, pending = set[str](), [name]
    while pending:
        for edge in network.emitters(pending.pop()):
            new = {read.name for read in edge.reads() if not network.variables[read.name].observed} - found
            found |= new
            pending += new
    return [variable.name for variable in network.hidden if variable.name in found]


def marginal(network: Network, name: str) -> Network:
    """The part of the network that emits the variable. Dropping a draw that nothing else reads sums it out,
    even where it shares a node with those that stay, since a node's draws are exchangeable."""
    if not network.emitters(name):
        raise ScriptError(f"{name} has no probability: the model conditions on it, and no node emits it")
    hidden = hidden_ancestors(network, name)
    part = emitting(network, [*hidden, name])
    for node in part.nodes.values():
        if node.kind not in PREDICTABLE:
            raise ScriptError(
                f"{name} cannot be predicted from left to right: "
                f"{node.name} reads all of a document's {node.over}"
            )
    if not hidden:
        raise ScriptError(f"{name} depends on no hidden variable; its probabilities are those of estimate()")
    given = {read.name for edge in part.edges for read in edge.reads()} - {*hidden, name}
    for edge in (edge for edge in network.edges if edge.output in given):
        if (
            edge.node in part.nodes
            or hidden_ancestors(network, edge.output)
            or name in _reads(network, edge.output)
        ):
            raise ScriptError(
                f"{name} cannot be predicted from left to right: it depends on {edge.output}, whose later "
                "values say something about the hidden variables too"
            )
    return part


def _reads(network: Network, name: str) -> set[str]:
    return {read.name for edge in network.emitters(name) for read in edge.reads()}


def emitting(network: Network, outputs: Collection[str]) -> Network:
    """The network with just the edges that emit those variables. All that is observed stays."""
    edges = tuple(edge for edge in network.edges if edge.output in outputs)
    nodes = {
        name: replace(node, edges=kept)
        for name, node in network.nodes.items()
        if (kept := tuple(edge for edge in node.edges if edge.output in outputs))
    }
    used = {node.prior for node in nodes.values()}
    return replace(
        network,
        edges=edges,
        nodes=nodes,
        variables={name: v for name, v in network.variables.items() if v.observed or name in outputs},
        priors={name: prior for name, prior in network.priors.items() if name in used},
    )


def arrivals(network: Network) -> list[Conditional]:
    """For each sequence with hidden variables, from the top down: the probability of a new position's
    events, given those before it. No factor drops out, so the sum over the candidates is a probability.
    The last takes the observed sequences below it whole, as a sentence's topic does its words."""
    levels = sorted({variable.sequence for variable in network.hidden}, key=len)
    conditionals = []
    for level in levels:
        events = [
            event_of(edge, below=None if sequence == level else sequence)
            for edge in network.edges
            if (sequence := network.sequence_of(edge)) == level
            or (level == levels[-1] and len(sequence) > len(level))
        ]
        block = Block(
            tuple(variable.name for variable in network.hidden if variable.sequence == level), level
        )
        conditionals.append(conditional_of(network, block, tuple(events), whole=True))
    return conditionals
