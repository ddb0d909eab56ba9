"""What the counts say about the priors: found on each worker, and joined as one machine would find it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from nommc.cluster.division import Division
from nommc.cluster.exchange import COUNTED, Exchange
from nommc.cluster.roles import role_of
from nommc.data import ragged
from nommc.runtime.chain import Chain
from nommc.runtime.dirichlet import Dirichlet, Evidence, Histogram
from nommc.runtime.evidence import Choices, choices_of


@dataclass(frozen=True)
class Statistics:
    evidence: Mapping[str, Evidence]
    choices: Mapping[str, Choices]


def measure(chain: Chain, exchange: Exchange) -> Statistics:
    """Every count is reported by one worker: what all of them have, by the first."""
    evidence, first = {}, exchange.mesh.rank == 0
    for name, geometry in chain.sources.geometries.items():
        role, arrays = role_of(chain.plan, geometry.table), [chain.array(name, role) for role in COUNTED]
        if role == "summed" and not first:
            continue
        if role == "moving" and not first:
            arrays[1] = np.zeros_like(arrays[1])
        if border := exchange.borders.get(name):
            arrays = [array.copy() for array in arrays]
            for rows in exchange.by_document(name, arrays):
                rows[border.foreign] = 0
        evidence[name] = Evidence(geometry, chain.sources.dirichlet(name), *arrays)
    given = (node for node in chain.plan.network.nodes.values() if node.kind == "given")
    return Statistics(evidence, {node.name: choices_of(chain, node) for node in given})


def join(division: Division, parts: Sequence[Statistics]) -> Statistics:
    evidence = {}
    for name in parts[0].evidence:
        prior = division.plan.tables[name].prior_name or ""
        hyper = division.whole.hypers[prior]
        assert isinstance(hyper, Dirichlet)
        evidence[name] = _joined(
            [
                _renumbered(part.evidence[name], hyper.values.shape, rows[prior], documents)
                for part, rows, documents in zip(parts, division.rows, division.documents, strict=True)
                if name in part.evidence
            ]
        )
    return Statistics(
        evidence, {name: ragged.merged([p.choices[name] for p in parts]) for name in parts[0].choices}
    )


def _renumbered(
    evidence: Evidence, shape: tuple[int, ...], rows: Mapping[int, np.ndarray], documents: np.ndarray
) -> Evidence:
    """From a worker's numbers for its documents and its rows of the prior to those of the whole."""

    def whole(index: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        if not rows:
            return index
        own = np.unravel_index(
            index, [len(rows[axis]) if axis in rows else n for axis, n in enumerate(shape)]
        )
        return np.asarray(
            np.ravel_multi_index(
                [rows[axis][at] if axis in rows else at for axis, at in enumerate(own)], shape
            )
        )

    evidence = copy(evidence)
    evidence.cells = replace(evidence.cells, index=whole(evidence.cells.index, shape))
    if evidence.incidence is None:
        evidence.rows = replace(evidence.rows, index=whole(evidence.rows.index, shape[:-1]))
    else:
        evidence.documents = documents[evidence.documents]
        evidence.incidence = evidence.incidence[0], whole(evidence.incidence[1], shape)
    return evidence


def _joined(parts: list[Evidence]) -> Evidence:
    joined = copy(parts[0])
    joined.cells = Histogram.merged(part.cells for part in parts)
    if joined.incidence is None:
        joined.rows = Histogram.merged(part.rows for part in parts)
        return joined
    # Each row has a sum of its own, so rows are put in their documents' order.
    documents = np.concatenate([part.documents for part in parts])
    order, firsts = (
        np.argsort(documents, kind="stable"),
        ragged.offsets_of(np.array([len(p.documents) for p in parts])),
    )
    pairs = [
        (p.incidence[0] + first, p.incidence[1])
        for p, first in zip(parts, firsts, strict=False)
        if p.incidence
    ]
    rows, components = (np.concatenate(side) for side in zip(*pairs, strict=True))
    rows = np.argsort(order)[rows]
    by_row, totals = (
        np.argsort(rows, kind="stable"),
        np.concatenate([part.rows.count for part in parts])[order],
    )
    joined.documents, joined.incidence = documents[order], (rows[by_row], components[by_row])
    joined.rows = Histogram(np.arange(len(totals)), totals, np.ones(len(totals)))
    return joined
