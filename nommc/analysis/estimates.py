"""Posterior means of a node's parameters, given a chain's current state."""

from __future__ import annotations

from math import prod

import numpy as np

from nommc.emit.fields import NORMAL_SUMS
from nommc.network.model import Node
from nommc.runtime.chain import Chain
from nommc.runtime.columns import owners
from nommc.runtime.dirichlet import allowed_mask, restriction
from nommc.runtime.logistic_normal import LogisticNormal
from nommc.runtime.memory import require
from nommc.runtime.normal import Normal
from nommc.runtime.regression import Regression


def estimate(chain: Chain, node: Node) -> np.ndarray:
    hyper = chain.sources.hypers.get(node.prior or "")
    if isinstance(hyper, Regression):
        return hyper.coefficients.copy()
    if isinstance(hyper, Normal):
        centre, _, shape, scale = hyper.posterior(*(dense(chain, node.name, r) for r in NORMAL_SUMS))
        return np.stack([centre + hyper.origin, np.sqrt(scale / shape)], -1)
    if isinstance(hyper, LogisticNormal):
        return hyper.posterior_mean(hyper.counts_of(chain.array(node.name, "counts")))
    if node.kind == "empirical":
        weights = chain.shares(node.over or "")
        weights[~weights.any(1)] = 1
    else:
        weights = _given(chain, node) if node.kind == "given" else _smoothed(chain, node)
    totals = weights.sum(-1, keepdims=True)
    return np.asarray(np.divide(weights, totals, out=weights, where=totals > 0))


def zeros(name: str, shape: tuple[int, ...]) -> np.ndarray:
    require({f"{name} as a dense array": 16.0 * prod(shape)}, "Use top_terms() or state().")
    return np.zeros(shape)


def dense(chain: Chain, name: str, role: str = "counts") -> np.ndarray:
    """One of a table's arrays, with an axis for each index of the row and then the outcome."""
    geometry = chain.sources.geometries[name]
    result = zeros(name, geometry.extents)
    cells, values = geometry.nonzero(chain.array(name, role), geometry.table.counts)
    result[tuple(cells[axis] for axis in range(result.ndim))] = values if result.ndim else values.sum()
    return result


def _smoothed(chain: Chain, node: Node) -> np.ndarray:
    geometry, counts = chain.sources.geometries[node.name], dense(chain, node.name)
    cells: dict[int, np.ndarray] = dict(enumerate(np.indices(counts.shape, sparse=True)))
    counts += chain.sources.dirichlet(node.name).at(
        geometry.prior_groups(cells), cells[geometry.table.outcome]
    )
    if restriction(geometry):
        axis = geometry.table.document_axis or 0
        inside = allowed_mask(geometry, np.arange(counts.shape[axis]))
        counts *= inside[cells[axis], cells[geometry.table.outcome]]
    return counts


def _given(chain: Chain, node: Node) -> np.ndarray:
    corpus = chain.columns.corpus
    members = corpus.sets[node.name]
    weights = zeros(
        node.name, (len(corpus.ids), chain.columns.sizes[chain.plan.network.data[node.name].range or ""])
    )
    weights[owners(members.offsets), members.values] = members.weights
    return weights
