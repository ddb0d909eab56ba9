"""What a model has to beat: one distribution of words, one for each feature, and its own topics alone."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from nommc.analysis.features import Features
from nommc.analysis.usage import Usage, terms_of
from nommc.data import ragged
from nommc.data.corpus import Corpus
from nommc.network.check import read_network
from nommc.network.model import DOCUMENT_RANGE, Network, Variable
from nommc.runtime.columns import Columns
from nommc.runtime.driver import Driver
from nommc.runtime.saving import Run
from nommc.runtime.setup import Settings, open_chain

SMOOTHING = 0.01
SYMMETRIC = """
model = Symmetric
sequences:
  w, z : m, n
network:
  m >> theta | alpha >> z
  z >> phi | beta >> w
"""


def term_counts(corpus: Corpus, words: Variable) -> Any:
    """A sparse array of documents by terms."""
    from scipy.sparse import csr_array

    values, shape = corpus.values[words.name], (len(corpus.ids), len(terms_of(corpus, words)))
    return csr_array((np.ones(len(values)), (corpus.ancestors(words.sequence), values)), shape)


def unigram(trained: Corpus, words: Variable) -> np.ndarray:
    size = len(terms_of(trained, words))
    weights = ragged.tally(trained.values[words.name], size) + SMOOTHING
    return np.asarray(weights / weights.sum())


class WordCounts:
    """A document is an even mixture of the words counted under each of its features, and of the unigram,
    which stands for an intercept that every document has. A training document's words are shared out
    evenly."""

    def __init__(self, trained: Corpus, words: Variable, features: Features) -> None:
        from scipy import sparse

        self.words, self.features, self.unigram = words, features, unigram(trained, words)
        having = features.of(trained)
        shares = sparse.diags_array(1 / np.maximum(having.sum(1), 1)) @ having
        self.counts = sparse.csr_array(shares.T @ term_counts(trained, words))
        self.totals = self.counts.sum(1) + SMOOTHING * len(self.unigram)

    def _under(self, feature: int) -> np.ndarray:
        return np.asarray((self.counts[[feature]].toarray()[0] + SMOOTHING) / self.totals[feature])

    def score(self, corpus: Corpus) -> np.ndarray:
        from scipy import sparse

        counts, having = term_counts(corpus, self.words).tocoo(), self.features.of(corpus)
        scaled = having @ sparse.diags_array(1 / self.totals)
        sums = self.unigram[counts.col] + SMOOTHING * scaled.sum(1)[counts.row]
        pairs = sparse.csr_array(scaled)[counts.row].tocoo()
        if pairs.nnz:
            sums += np.bincount(
                pairs.row, pairs.data * self.counts[pairs.col, counts.col[pairs.row]], len(sums)
            )
        logs = np.log(sums / (having.sum(1) + 1)[counts.row])
        return np.bincount(counts.row, counts.data * logs, len(corpus.ids))

    def each_feature(self, corpus: Corpus) -> np.ndarray:
        """Documents by features: the score if the document had just that one."""
        counts = term_counts(corpus, self.words)
        return np.column_stack(
            [
                counts @ np.log((self._under(feature) + self.unigram) / 2)
                for feature in range(len(self.totals))
            ]
        )


def under_symmetric_prior(run: Run, usage: Usage, corpus: Corpus, alpha: float) -> tuple[Run, Corpus]:
    """A fit of no documents whose topics' prior is the given fit's topics, and the new words alone for it."""
    network, weights = read_network(SYMMETRIC), usage.weights()
    words = _bare(network, run.driver.chain.plan.network, corpus, usage.words)
    nothing = replace(
        words, ids=(0,), offsets={("m", "n"): np.zeros(2, np.int64)}, values={"w": np.zeros(0, np.int32)}
    )
    settings = Settings(run.settings.seed, {"Z": len(weights)}, groups=1)
    chain = open_chain(
        network, nothing, settings, {"alpha": alpha, "beta": {}}, run.driver.chain.threads_allowed, []
    )
    chain.sources.hypers["beta"].restore({"values": weights})
    return Run(SYMMETRIC, settings, Driver(chain, learn=False)), words


def _bare(network: Network, original: Network, corpus: Corpus, words: Variable) -> Corpus:
    labels = {DOCUMENT_RANGE: (0,), network.variables["w"].range or "": terms_of(corpus, words)}
    starts = Columns(original, corpus, {}).starts(words.sequence)
    return Corpus(corpus.ids, {("m", "n"): starts}, {"w": corpus.values[words.name]}, labels)
