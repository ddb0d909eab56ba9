"""Any fit as the tools for LDA expect one: documents that mix topics, and topics over terms."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from nommc.analysis.estimates import zeros
from nommc.analysis.naming import Naming, title
from nommc.analysis.topics import Shares
from nommc.evaluate.common import run_of, usage_of
from nommc.fit import Fit


class Flat:
    """The topics of all the nodes that emit the words are numbered through, from 0."""

    def __init__(self, fit: Fit, var: str | None) -> None:
        self.fit, self.usage = fit, usage_of(fit, var)
        self.terms, self.chain, self.words = self.usage.terms, self.usage.chain, self.usage.words
        self.count = len(self.usage.names)
        self.starts = self.chain.columns.starts(self.words.sequence)

    @cached_property
    def assignments(self) -> np.ndarray:
        return self.usage.assignments()

    @cached_property
    def shares(self) -> Shares | None:
        """Those of `Fit.proportions`, if they are over just these topics."""
        shares = Shares(self.chain, None)
        own = [topics.geometry for topics in self.usage.topics]
        return shares if shares.topics and own == [shares.topics.geometry] else None

    def proportions(self) -> np.ndarray:
        if self.shares:
            return np.asarray(self.fit.proportions())
        counts = zeros("the proportions", (len(self.starts) - 1, self.count))
        np.add.at(counts, (self.fit.corpus.ancestors(self.words.sequence), self.assignments), 1)
        counts[~counts.any(1)] = counts.sum(0)
        return np.asarray(counts / counts.sum(1, keepdims=True))

    def titles(self) -> list[str]:
        """Each topic as the fit's other results show it, after its node if there are several."""
        names = {node.name: Naming(run_of(self.fit)).of(node.name) for node in self.usage.nodes}
        several = len(names) > 1
        return [f"{node} " * several + str(title(topic, names[node])) for node, topic in self.usage.names]
