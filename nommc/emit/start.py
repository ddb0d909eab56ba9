"""The C that draws a chain's first state. It takes every size at run time, so one build serves them all."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from nommc.derive.events import emitted
from nommc.emit.fields import local
from nommc.emit.kernel import render, shipped_files
from nommc.emit.memo import remembered
from nommc.emit.walks import Walk, corpus_members, sequence_name
from nommc.network.expr import Sequence, Var
from nommc.network.model import Edge, Network, Variable
from nommc.plan.layout import Table


def dirichlet_nodes(network: Network) -> list[str]:
    priors = {name for name, prior in network.priors.items() if prior.family == "dirichlet"}
    return [name for name, node in network.nodes.items() if node.prior in priors]


@remembered
def start_files(network: Network, tables: Mapping[str, Table]) -> dict[str, str]:
    nodes = dirichlet_nodes(network)
    checks = [check for number in range(len(network.edges)) if (check := _check(network, number, nodes))]
    sequences = [v.sequence for v in network.hidden] + [network.sequence_of(edge) for edge in network.edges]
    context = {
        "network": network,
        "local": local,
        "corpus": list(corpus_members(network)),
        "nodes": nodes,
        "draws": [_draw(network, tables, variable) for variable in network.hidden],
        "checks": checks,
        "tries": {_tries(sequence): Walk(network, sequence).length() for sequence in sequences},
        "zeros": " || ".join(f"has_zero(&priors->{local(node)})" for node in nodes) or "0",
    }
    files = {name: render(name, context) for name in ("start.c", "start.h")}
    return shipped_files("nomm_start.h", "nomm_team.h") | files


def _tries(sequence: Sequence) -> str:
    return f"tries_{sequence_name(sequence)}"


def _draw(network: Network, tables: Mapping[str, Table], variable: Variable) -> dict[str, object]:
    walk, edges = Walk(network, variable.sequence), network.emitters(variable.name)
    return {
        "name": local(variable.name),
        "lines": dict.fromkeys(edge.text for edge in edges),
        "walk": walk,
        "tries": _tries(variable.sequence),
        "seeds": list(_seeds(walk, tables, variable)),
        "value": f"some_member(&corpus->set_{variable.within}, m, bits)"
        if variable.within
        else f"(int32_t)(bits % (uint32_t){walk.size(variable.range)})",
        "copies": [_copy(walk, edge) for edge in edges if network.nodes[edge.node].over],
        "when": walk.truth(emitted(network, variable.name)) if all(edge.when for edge in edges) else None,
    }


def _seeds(walk: Walk, tables: Mapping[str, Table], variable: Variable) -> Iterator[dict[str, str]]:
    """The edges that emit data at the variable's position, under a prior with a row for each value."""
    network = walk.network
    for number, edge in enumerate(network.edges if not variable.within else ()):
        output = network.variables[edge.output]
        if edge.node in dirichlet_nodes(network) and output.observed and output.sequence == variable.sequence:
            by = [group.by or edge.row[group.axis] for group in tables[edge.node].groups]
            if by == [Var(variable.name)]:
                word = walk.text(Var(output.name))
                yield {"name": f"seeds_{number}", "node": local(edge.node), "word": word}


def _copy(walk: Walk, edge: Edge) -> dict[str, str | None]:
    """An empirical node's draw takes one of the document's values."""
    over = walk.network.variables[walk.network.nodes[edge.node].over or ""]
    first, end = walk.span(over.sequence, 1)
    when = walk.truth(edge.when) if edge.when else None
    return {"first": first, "end": end, "source": f"state->{local(over.name)}", "when": when}


def _check(network: Network, number: int, nodes: list[str]) -> dict[str, object] | None:
    edge = network.edges[number]
    output, walk = network.variables[edge.output], Walk(network, network.sequence_of(edge))
    faults, needs = [], []
    if output.within:
        faults.append(f"{walk.text(Var(output.name))} < 0")
        needs.append(f"corpus->set_{output.within}.offsets[m] == corpus->set_{output.within}.offsets[m + 1]")
    if edge.node in nodes:
        row, outcome = ", ".join(map(walk.text, edge.row)) or "0", walk.text(Var(output.name))
        forbids = f"forbids(&start->priors->{local(edge.node)}, (int64_t[]){{{row}}}, {outcome})"
        faults.append(f"(start->zeros && {forbids})" if faults else forbids)
        needs.append("start->zeros")
    if not faults:
        return None
    wrong = " || ".join(faults)
    return {
        "edge": number,
        "text": edge.text,
        "walk": walk,
        "tries": _tries(output.sequence),
        "needed": " || ".join(needs),
        "wrong": f"{walk.truth(edge.when)} && ({wrong})" if edge.when else wrong,
    }
