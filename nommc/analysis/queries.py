"""The distribution of an observed variable under each row of a node, with the nodes between summed out."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from math import prod
from typing import Any

import numpy as np

from nommc.analysis.estimates import estimate
from nommc.derive.events import event_of
from nommc.derive.predictive import hidden_ancestors
from nommc.errors import ScriptError
from nommc.network.expr import DOCUMENT, Expr, Leaf, Size, Var, evaluate
from nommc.network.model import DOCUMENT_RANGE, Edge, Network, Node, Variable
from nommc.network.show import show
from nommc.plan.layout import set_of
from nommc.runtime.chain import Chain
from nommc.runtime.memory import require
from nommc.runtime.priors import axis_labels
from nommc.syntax.diagnostics import hint


def _leading_to(network: Network, node: Node, words: Variable) -> list[Edge]:
    outputs = {words.name, *hidden_ancestors(network, words.name)}
    return [edge for edge in node.edges if edge.output in outputs and node.kind == "multinomial"]


def node_to_rank(network: Network, words: Variable, name: str | None) -> Node:
    """By default, the last node above the variable whose rows are members of a set, such as authors; or else
    the first whose rows are documents or labels."""
    nodes = {node.name: node for node in network.nodes.values() if _leading_to(network, node, words)}
    if name is not None and name not in nodes:
        raise ScriptError(f"no Dirichlet node {name!r} leads to {words.name}. {hint(str(name), nodes)}")
    if not nodes:
        raise ScriptError(f"no Dirichlet node leads to {words.name}, so there are no rows to rank")

    def preference(node: Node) -> tuple[bool, bool]:
        row = _leading_to(network, node, words)[0].row
        named = [
            index == DOCUMENT
            or (isinstance(index, Var) and (index.name in network.data or bool(set_of(network, index))))
            for index in row
        ]
        return not (row and all(named)), not row

    return nodes[name] if name else min(nodes.values(), key=preference)


def row_labels(chain: Chain, node: Node) -> list[Any]:
    geometry = chain.sources.geometries[node.name]
    rows = product(*(axis_labels(geometry, axis) for axis in range(geometry.table.outcome)))
    return [row[0] if len(row) == 1 else ",".join(map(str, row)) for row in rows]


@dataclass(frozen=True)
class Mixtures:
    """p(outcome | row) is the sum, over the parts, of weights @ topics."""

    parts: list[tuple[np.ndarray, np.ndarray]]

    def at(self, outcomes: np.ndarray | slice = slice(None)) -> np.ndarray:
        return np.asarray(sum(weights @ topics[:, outcomes] for weights, topics in self.parts))


class _Grid:
    """An axis for the node's rows, and one for each hidden variable that the rows leave open."""

    def __init__(self, chain: Chain, node: Node, edge: Edge, words: Variable) -> None:
        self.chain, self.node, self.network = chain, node, chain.plan.network
        shape = chain.sources.geometries[node.name].extents[:-1]
        self.open = self._open(words.name, set(edge.row))
        self.shape = (
            prod(shape),
            *(chain.columns.sizes[self.network.variables[v].range or ""] for v in self.open),
        )
        require({f"a query on {node.name}": 40.0 * prod(self.shape)}, "Rank the rows of a node further down.")
        rows, *axes = np.indices(self.shape, sparse=True)
        self.known: dict[Expr, np.ndarray] = (
            dict(zip(edge.row, np.unravel_index(rows, shape), strict=True)) if shape else {}
        )
        self.known |= zip(map(Var, self.open), axes, strict=True)
        self.rows = rows

    def _open(self, name: str, fixed: set[Expr]) -> list[str]:
        found: list[str] = []
        for edge in self.network.emitters(name):
            for read in edge.reads():
                if read not in fixed and not read.lag and not self.network.variables[read.name].observed:
                    found += (
                        []
                        if set(edge.row) <= fixed and not edge.when
                        else [*self._open(read.name, fixed), read.name]
                    )
        return list(dict.fromkeys(found))

    def value(self, expr: Expr) -> np.ndarray:
        return self.known[expr] if expr in self.known else evaluate(expr, self._leaf)

    def _leaf(self, leaf: Leaf) -> Any:
        if isinstance(leaf, Size):
            return self.chain.columns.sizes[leaf.name]
        if leaf not in self.known:
            raise ScriptError(
                f"a row of {self.node.name} cannot be queried: the draw also depends on {show(leaf)}"
            )
        return self.known[leaf]

    def row(self, edge: Edge, table: np.ndarray) -> np.ndarray:
        """The number of the row that the edge reads. It may be anything where the edge does not draw."""
        indices = np.broadcast_arrays(*map(self.value, edge.row))
        return np.asarray(np.ravel_multi_index(indices, table.shape[:-1], "clip") if indices else 0)


def mixtures(chain: Chain, node: Node, words: Variable) -> Mixtures:
    network = chain.plan.network
    if not words.range:
        raise ScriptError(f"{words.name} is real, and a query is made of terms or labels")
    table = cache(lambda name: estimate(chain, network.nodes[name]))
    flat = partial(_flat, table)
    edge = _leading_to(network, node, words)[0]
    if edge.output == words.name:
        from scipy.sparse import eye_array

        return Mixtures([(eye_array(len(flat(node.name)), format="csr"), flat(node.name))])
    grid = _Grid(chain, node, edge, words)
    weight = np.ones(grid.shape)
    for name in grid.open:
        # Where no edge draws, nothing reads the value, and any distribution will do.
        chance = np.asarray(1 / chain.columns.sizes[network.variables[name].range or ""])
        for each in network.emitters(name):
            drawn = flat(each.node)[grid.row(each, table(each.node)), grid.value(Var(name))]
            chance = np.where(grid.value(event_of(each).when), drawn, chance)
        weight *= chance
    parts = []
    for each in network.emitters(words.name):
        topics = flat(each.node)
        cells = np.broadcast_to(grid.rows * len(topics) + grid.row(each, table(each.node)), grid.shape)
        active = weight * (grid.value(event_of(each).when) != 0)
        weights = np.bincount(cells.ravel(), active.ravel(), grid.shape[0] * len(topics))
        parts.append((weights.reshape(-1, len(topics)), topics))
    # A row that can reach an impossible state, such as a draw from an empty set, has weights short of one.
    total = np.maximum(sum(weights.sum(1, keepdims=True) for weights, _ in parts), 1e-300)
    return Mixtures([(weights / total, topics) for weights, topics in parts])


def _flat(table: Any, name: str) -> np.ndarray:
    return np.asarray(table(name).reshape(-1, table(name).shape[-1]))


def holders(chain: Chain, node: Node) -> Any:
    """A sparse array of the node's rows by the training documents, with each row's weight in each."""
    from scipy.sparse import csr_array, eye_array

    network, corpus, row = chain.plan.network, chain.columns.corpus, node.edges[0].row
    documents, rows = len(corpus.ids), chain.sources.geometries[node.name].extents[0]
    if row == (DOCUMENT,):
        return eye_array(documents, format="csr")
    if len(row) == 1 and (within := set_of(network, row[0])) and network.data[within].range != DOCUMENT_RANGE:
        members = corpus.sets[within]
        return csr_array((members.weights, members.values, members.offsets), (documents, rows)).T.tocsr()
    if len(row) == 1 and isinstance(row[0], Var) and row[0].name in corpus.values:
        values = chain.columns.leaf(row[0], sequence := network.variables[row[0].name].sequence)
        return csr_array((np.ones(len(values)), (values, corpus.ancestors(sequence))), (rows, documents))
    raise ScriptError(f"the rows of {node.name} are not documents, members of a set or labels")
