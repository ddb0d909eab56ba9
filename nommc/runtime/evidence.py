"""What a chain's state says: the log joint, and the next value of each learned hyperparameter."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache

import numpy as np

from nommc.emit.fields import NORMAL_SUMS
from nommc.network.expr import DOCUMENT
from nommc.network.model import Node
from nommc.runtime.chain import Chain
from nommc.runtime.dirichlet import Dirichlet, Evidence
from nommc.runtime.dmr import Dmr
from nommc.runtime.logistic_normal import LogisticNormal
from nommc.runtime.normal import Normal
from nommc.runtime.optimise import Stopped
from nommc.runtime.priors import nodes_of
from nommc.runtime.regression import Regression

Choices = tuple[np.ndarray, np.ndarray]
"""The distinct weights of a set's members, rising, and how often a member of each weight is drawn."""


def evidence_of(chain: Chain, table: str) -> Evidence:
    geometry, prior = chain.sources.geometries[table], chain.sources.dirichlet(table)
    return Evidence(geometry, prior, chain.array(table, "counts"), chain.array(table, "totals"))


def draw_regressions(chain: Chain, stopped: Stopped) -> None:
    """Logistic-normal regressions are conjugate, so they are drawn after every sweep."""
    for number, (prior, counts) in enumerate(chain.explicit()):
        prior.draw(counts, chain.random(2 * number + 1), stopped)


def choices_of(chain: Chain, node: Node) -> Choices:
    members = chain.columns.corpus.sets[node.name]
    times = np.zeros(len(members.weights), np.int64)
    for edge in node.edges:
        sequence = chain.plan.network.sequence_of(edge)
        at = members.offsets[chain.column(sequence, DOCUMENT)] + chain.stored[edge.output]
        if edge.when:
            at = at[chain.sources.dealings[sequence].store(chain.current().active(edge))]
        times += np.bincount(at, minlength=len(times))
    weights, numbers = np.unique(members.weights[times > 0], return_inverse=True)
    return weights, np.bincount(numbers, times[times > 0])


class Snapshot:
    """Valid until the chain moves. A cluster gives the evidence and choices that its workers have counted."""

    def __init__(
        self,
        chain: Chain,
        evidence: Mapping[str, Evidence] | None = None,
        choices: Mapping[str, Choices] | None = None,
    ) -> None:
        self.chain, self.network, sources = chain, chain.plan.network, chain.sources
        self.shares, self.choices = cache(chain.shares), choices or {}
        self.evidence = evidence or {
            name: evidence_of(chain, name)
            for name, geometry in sources.geometries.items()
            if geometry.table.kind == "multinomial" and not self.network.is_explicit(name)
        }

    def learn(self, stopped: Stopped) -> None:
        for number, (name, hyper) in enumerate(self.chain.sources.hypers.items()):
            nodes = nodes_of(self.network, name)
            if isinstance(hyper, Dmr):
                hyper.optimise(
                    [self.evidence[node.name] for node in nodes], self.chain.random(2 * number), stopped
                )
            elif isinstance(hyper, Dirichlet) and not isinstance(hyper, LogisticNormal):
                hyper.learn([self.evidence[node.name] for node in nodes], stopped)
            elif isinstance(hyper, Regression):
                hyper.learn(self.shares(nodes[0].over or ""), stopped)
        self.chain.refresh_priors()

    def log_joint(self) -> float:
        return sum(self._log_likelihood(node) for node in self.network.nodes.values())

    def _log_likelihood(self, node: Node) -> float:
        chain, hyper = self.chain, self.chain.sources.hypers.get(node.prior or "")
        if isinstance(hyper, LogisticNormal):
            return hyper.log_density(hyper.counts_of(chain.array(node.name, "counts")))
        if isinstance(hyper, Dirichlet):
            return self.evidence[node.name].log_likelihood(hyper.values)
        if isinstance(hyper, Regression):
            return hyper.log_likelihood(self.shares(node.over or ""))
        if isinstance(hyper, Normal):
            return hyper.log_likelihood(*(chain.array(node.name, role) for role in NORMAL_SUMS))
        if node.kind == "empirical":
            return self._empirical(node)
        weights, times = self.choices.get(node.name) or choices_of(chain, node)
        return float((times * np.log(weights)).sum())

    def _empirical(self, node: Node) -> float:
        geometry, shares = self.chain.sources.geometries[node.name], self.chain.shares(node.over or "")
        shares[~shares.any(1)] = 1 / shares.shape[1]
        cells, draws = geometry.nonzero(self.chain.array(node.name, "counts"), geometry.table.counts)
        with np.errstate(divide="ignore"):
            return float((draws * np.log(shares[cells[0], cells[1]])).sum())
