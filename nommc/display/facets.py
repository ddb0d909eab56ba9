"""All else in a network that goes with topics: the levels of a hierarchy, authors, tags and links."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from nommc.analysis.baselines import term_counts
from nommc.analysis.topics import emitting_nodes
from nommc.analysis.usage import Usage
from nommc.derive.predictive import hidden_ancestors
from nommc.display.overview import Overview, cross
from nommc.network.expr import Var, leaves
from nommc.network.model import DOCUMENT_RANGE, Data, Network, Variable


@dataclass(frozen=True)
class Facet:
    title: str
    labels: list[Any]
    topics: Any
    """Sparse weights of its members by topics."""
    documents: Any
    """Sparse weights of documents by its members."""
    unit: str = "tokens"
    level: Variable | None = None
    """The hidden variable, if the members are its values."""
    linked: bool = False
    """Whether the members are documents."""


def _by_token(overview: Overview, variable: Variable) -> np.ndarray | None:
    """The variable's value at each word, if it has just one."""
    sequence = overview.words.sequence
    if sequence[: len(variable.sequence)] != variable.sequence:
        return None
    return overview.chain.current().leaf(Var(variable.name), sequence)


def readers(network: Network, name: str) -> list[Variable]:
    """The variables whose rows the variable helps to pick."""
    found = (e.output for e in network.edges if any(Var(name) in leaves(index) for index in e.row))
    return [network.variables[output] for output in dict.fromkeys(found)]


def levels(overview: Overview) -> Iterator[Facet]:
    """The hidden variables that pick the rows from which topics, or further such variables, are drawn."""
    network, above = overview.network, hidden_ancestors(overview.network, overview.words.name)
    owners = {owner for owner, _ in overview.keys}
    for variable in (v for v in network.hidden if v.name in above):
        declared = network.ranges.get(variable.range or "")
        own = declared and not (declared.from_data or declared.per or variable.within)
        drawn = any(not each.observed for each in readers(network, variable.name))
        values = _by_token(overview, variable) if own and drawn else None
        if values is not None and overview.naming.owner(variable.name) not in owners:
            labels = overview.naming.topics(variable.name)
            topics = cross(values, overview.assignments, (len(labels), len(overview.keys)))
            documents = overview.corpus.ancestors(overview.words.sequence)
            held = cross(values, documents, (len(labels), len(overview.corpus.ids))).T.tocsr()
            yield Facet(variable.name, labels, topics, held, level=variable)


def flow(overview: Overview, upper: Facet, lower: Facet) -> Any:
    """Sparse counts of the words by their values on two levels."""
    above, below = (_by_token(overview, facet.level) if facet.level else None for facet in (upper, lower))
    assert above is not None and below is not None
    return cross(np.where(below < 0, -1, above), below, (len(upper.labels), len(lower.labels)))


def members(overview: Overview) -> Iterator[Facet]:
    """A facet for each set, and for each observed variable with labels but the words."""
    network, corpus = overview.network, overview.corpus
    for item in network.data.values():
        labels = corpus.ids if item.range == DOCUMENT_RANGE else corpus.labels.get(item.range or "")
        if item.name == overview.words.name or not labels:
            continue
        if any(
            variable.within == item.name and variable.name in dict(overview.keys)
            for variable in network.hidden
        ):
            continue  # its members are the topics themselves
        documents = _incidence(overview, item, len(labels))
        topics, unit = _own_topics(overview, item, len(labels))
        yield Facet(
            str(corpus.recipe.get("columns", {}).get(item.name, item.column)),
            list(labels),
            documents.T @ overview.document_topics if topics is None else topics,
            documents,
            unit,
            linked=item.range == DOCUMENT_RANGE,
        )


def _incidence(overview: Overview, item: Data, size: int) -> Any:
    from scipy.sparse import csr_array

    if held := overview.corpus.sets.get(item.name):
        return csr_array((held.weights, held.values, held.offsets), (len(overview.corpus.ids), size))
    return term_counts(overview.corpus, overview.network.variables[item.name]).sign()


def _own_topics(overview: Overview, item: Data, size: int) -> tuple[Any, str]:
    """The counts of members by topics that the model itself has, with what they count. If it has none, a
    member has the topics of its documents."""
    network, shape = overview.network, (size, len(overview.keys))
    for variable in network.variables.values():
        own = item.name in (variable.within, variable.name)
        if own and (values := _by_token(overview, variable)) is not None:
            return cross(values, overview.assignments, shape), "tokens"
    if item.name in network.variables and emitting_nodes(network, item.name):
        usage, numbers = Usage(overview.chain, item.name), {key: n for n, key in enumerate(overview.keys)}
        owners = {node.name: overview.naming.owner(node.name) for node in usage.nodes}
        same = np.array([numbers.get((owners[node], topic), -1) for node, topic in usage.names])
        if (same >= 0).all():
            return cross(overview.corpus.values[item.name], same[usage.assignments()], shape), "uses"
    return None, "tokens"
