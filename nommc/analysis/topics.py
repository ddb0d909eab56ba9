"""Topics: the rows of the nodes that emit an observed variable, with their terms and their documents."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

import numpy as np

from nommc.analysis.estimates import zeros
from nommc.data.ragged import blocks
from nommc.errors import ScriptError
from nommc.network.expr import DOCUMENT, Var
from nommc.network.model import Network, Node, Variable
from nommc.plan.layout import is_observed
from nommc.runtime.chain import Chain
from nommc.runtime.dirichlet import allowed, restriction
from nommc.runtime.geometry import Geometry
from nommc.runtime.logistic_normal import LogisticNormal
from nommc.runtime.priors import axis_labels
from nommc.syntax.diagnostics import hint


def variable_named(network: Network, name: str, observed: bool) -> Variable:
    known = [variable.name for variable in network.variables.values() if variable.observed == observed]
    if name not in known:
        kind = "observed" if observed else "hidden"
        raise ScriptError(f"the model has no {kind} variable {name!r}. {hint(str(name), known)}")
    return network.variables[name]


def emitting_nodes(network: Network, name: str | None) -> list[Node]:
    """The Dirichlet or normal nodes that emit the variable. The default is the first words, or what stands
    in for them."""

    def nodes(variable: str) -> list[Node]:
        found = (
            network.nodes[node] for node in dict.fromkeys(edge.node for edge in network.emitters(variable))
        )
        return [node for node in found if node.kind in ("multinomial", "normal")]

    if name is not None:
        return nodes(variable_named(network, name, observed=True).name)
    items = sorted(network.data.values(), key=lambda item: item.kind != "words")
    return next((nodes(item.name) for item in items if nodes(item.name)), [])


def topic_variable(network: Network) -> Variable | None:
    """The hidden variable that picks a word's topic: that of the first node whose rows one variable picks."""
    for node in emitting_nodes(network, None):
        indices = {index for edge in node.edges for index in edge.row if not is_observed(network, index)}
        if len(indices) == 1 and isinstance(index := indices.pop(), Var) and not index.lag:
            return network.variables[index.name]
    return None


@dataclass(frozen=True)
class Topics:
    """The combinations of a node's hidden row indices. Observed ones, like the word before, are pooled."""

    geometry: Geometry

    @property
    def axes(self) -> list[int]:
        table = self.geometry.table
        return [
            a
            for a in range(table.outcome)
            if not all(is_observed(self.geometry.network, i) for i in table.indices(a))
        ]

    @property
    def count(self) -> int:
        return prod(self.geometry.extents[axis] for axis in self.axes)

    def names(self) -> list[Any]:
        combinations = product(*(axis_labels(self.geometry, axis) for axis in self.axes))
        if len(self.axes) <= 1:
            return [each[0] if each else 0 for each in combinations]
        return [",".join(map(str, each)) for each in combinations]

    def numbers(self, cells: dict[int, np.ndarray], length: int) -> np.ndarray:
        numbers = np.zeros(length, np.int64)
        for axis in self.axes:
            numbers = numbers * self.geometry.extents[axis] + cells[axis]
        return numbers


@dataclass(frozen=True)
class TopTerm:
    node: str
    topic: Any
    rank: int
    term: Any
    probability: float
    count: int


def top_terms(chain: Chain, count: int, variable: str | None) -> list[TopTerm]:
    nodes = [node for node in emitting_nodes(chain.plan.network, variable) if node.kind == "multinomial"]
    if not nodes:
        raise ScriptError("no Dirichlet node emits that variable, so there are no terms; see estimate()")
    return [row for node in nodes for row in _top_rows(chain, node, count)]


def term_weights(chain: Chain, node: Node) -> Iterator[tuple[Any, np.ndarray, np.ndarray]]:
    """Each topic's name, its counts of the terms, and those plus the prior."""
    geometry, prior = chain.sources.geometries[node.name], chain.sources.dirichlet(node.name)
    table, topics, terms = geometry.table, Topics(geometry), axis_labels(geometry, geometry.table.outcome)
    pieces = []
    for cells, values in geometry.nonzero_blocks(chain.array(node.name, "counts"), table.counts):
        numbers = topics.numbers(cells, len(values))
        order = np.argsort(numbers, kind="stable")
        starts = np.searchsorted(numbers[order], np.arange(topics.count + 1))
        pieces.append((starts, cells[table.outcome][order].astype(np.int32), values[order]))
    pooled = tuple(axis for axis, group in enumerate(table.groups) if group.axis not in topics.axes)
    smoothing = prior.values.mean(pooled, keepdims=True)
    for number, name in enumerate(topics.names()):
        own = [
            (outcomes[at[number] : at[number + 1]], values[at[number] : at[number + 1]])
            for at, outcomes, values in pieces
        ]
        outcomes, values = map(np.concatenate, zip(*own, strict=True))
        counts = np.bincount(outcomes, values, len(terms))
        row = dict.fromkeys(range(table.outcome), np.zeros((), int))
        row |= zip(
            topics.axes,
            map(np.asarray, np.unravel_index(number, [geometry.extents[a] for a in topics.axes])),
            strict=True,
        )
        groups = tuple(
            0 if axis in pooled else group for axis, group in enumerate(geometry.prior_groups(row))
        )
        yield name, counts, counts + smoothing[groups]


def best(scores: np.ndarray, count: int) -> np.ndarray:
    """Each row's highest columns, in order. The earlier column wins a tie."""
    count = min(count, scores.shape[1])
    rows = []
    for row in scores:
        high = np.flatnonzero(row >= np.partition(row, -count)[-count])
        rows.append(high[np.argsort(-row[high], kind="stable")[:count]])
    return np.array(rows, np.int64).reshape(len(scores), count)


def _top_rows(chain: Chain, node: Node, count: int) -> list[TopTerm]:
    geometry, rows = chain.sources.geometries[node.name], []
    terms = axis_labels(geometry, geometry.table.outcome)
    for name, counts, weights in term_weights(chain, node):
        top, total = best(weights[None], count)[0], weights.sum()
        rows += [
            TopTerm(node.name, name, rank, terms[t], weights[t] / total, int(counts[t]))
            for rank, t in enumerate(top, 1)
        ]
    return rows


def default_topics(chain: Chain) -> tuple[Topics | None, str | None]:
    """The most numerous topics that emit the words, and the hidden variable that picks among them, if just
    one does. A model without such topics has its last hidden variable."""
    network, geometries = chain.plan.network, chain.sources.geometries
    candidates = [Topics(geometries[node.name]) for node in emitting_nodes(network, None)]
    topics = max((each for each in candidates if each.axes), key=lambda each: each.count, default=None)
    if topics is None:
        return None, network.hidden[-1].name
    index, *others = {i for axis in topics.axes for i in topics.geometry.table.indices(axis)}
    return topics, index.name if isinstance(index, Var) and not others else None


class Shares:
    """Each document's shares of a hidden variable, or by default of the topics that emit its words."""

    def __init__(self, chain: Chain, variable: str | None) -> None:
        network, self.chain = chain.plan.network, chain
        self.topics, variable = default_topics(chain) if variable is None else (None, variable)
        self.variable = None if variable is None else variable_named(network, variable, observed=False)
        if self.topics:
            self.names = self.topics.names()
        else:
            name = (self.variable and self.variable.range) or ""
            self.names = list(chain.columns.corpus.labels.get(name, range(chain.columns.sizes[name])))
        self.counts = zeros("the proportions", (len(chain.columns.corpus.ids), len(self.names)))
        self.samples = 0

    def add(self) -> None:
        """Counts the chain's current state."""
        self.samples += 1
        columns = self.chain.current()
        if self.topics:
            for edge in self.topics.geometry.table.edges:
                documents = columns.leaf(DOCUMENT, columns.network.sequence_of(edge))[columns.active(edge)]
                self._count(
                    documents, self.topics.numbers(dict(enumerate(columns.events(edge))), len(documents))
                )
        elif self.variable:
            values = columns.state[self.variable.name]
            self._count(columns.leaf(DOCUMENT, self.variable.sequence), values)

    def _count(self, documents: np.ndarray, numbers: np.ndarray) -> None:
        for block in blocks(len(numbers)):
            cells = documents[block].astype(np.int64) * len(self.names) + numbers[block]
            np.add.at(self.counts.reshape(-1), cells[numbers[block] >= 0], 1.0)

    def values(self) -> np.ndarray:
        """Where the document has a Dirichlet row of its own, that row's posterior mean. Otherwise the plain
        shares, and the prior mean for a document with nothing to count."""
        prior, own = self.prior()
        weights = self.counts / self.samples
        if own and isinstance(hyper := self._hyper(), LogisticNormal):
            weights, prior = hyper.posterior_mean(weights), np.zeros(1)
        weights += prior if own else prior * ~weights.any(1, keepdims=True)
        weights[~weights.any(1)] = 1
        return np.asarray(weights / weights.sum(1, keepdims=True))

    def _hyper(self) -> object:
        network = self.chain.plan.network
        node = self.variable and network.nodes[network.emitters(self.variable.name)[0].node]
        return node and self.chain.sources.hypers.get(node.prior or "")

    def prior(self) -> tuple[np.ndarray, bool]:
        """The prior of the shares, and whether it is that of a row that each document has of its own."""
        network = self.chain.plan.network
        node = self.variable and network.nodes[network.emitters(self.variable.name)[0].node]
        if not node or node.kind != "multinomial":
            return np.ones(1), False
        geometry, prior = self.chain.sources.geometries[node.name], self.chain.sources.dirichlet(node.name)
        if geometry.table.outcome != 1 or geometry.table.document_axis is None:
            return prior.values.reshape(-1, prior.values.shape[-1]).mean(0), False
        documents = np.arange(len(self.counts))
        rows = prior.at(geometry.prior_groups({0: documents[:, None]}), np.arange(len(self.names)))
        if restriction(geometry):
            inside = np.zeros(self.counts.shape, bool)
            inside[allowed(geometry, documents)] = True
            rows = rows * inside
        return rows, True
