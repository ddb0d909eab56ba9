"""How a fit uses its topics: the topic of each token, and the weight of each term in each topic."""

from __future__ import annotations

from typing import Any

import numpy as np

from nommc.analysis.estimates import zeros
from nommc.analysis.heldout import words_of
from nommc.analysis.topics import Topics, emitting_nodes, term_weights
from nommc.data.corpus import Corpus
from nommc.errors import ScriptError
from nommc.network.model import Variable
from nommc.runtime.chain import Chain


def terms_of(corpus: Corpus, words: Variable) -> tuple[Any, ...]:
    if not words.range:
        raise ScriptError(f"this measure is about terms or labels, and {words.name} is real")
    return corpus.labels[words.range]


class Usage:
    """The topics of all the nodes that emit one observed variable, numbered through."""

    def __init__(self, chain: Chain, variable: str | None) -> None:
        network, self.chain, self.corpus = chain.plan.network, chain, chain.columns.corpus
        self.words = words_of(network, variable)
        self.nodes = emitting_nodes(network, self.words.name)
        if not self.nodes:
            raise ScriptError(f"no node emits {self.words.name} from topics")
        self.topics = [Topics(chain.sources.geometries[node.name]) for node in self.nodes]
        self.names: list[tuple[str, Any]] = [
            (node.name, name)
            for node, own in zip(self.nodes, self.topics, strict=True)
            for name in own.names()
        ]

    @property
    def terms(self) -> tuple[Any, ...]:
        return terms_of(self.corpus, self.words)

    def assignments(self) -> np.ndarray:
        columns, first = self.chain.current(), 0
        numbers = np.zeros(self.corpus.length(self.words.sequence), np.int64)
        for node, topics in zip(self.nodes, self.topics, strict=True):
            for edge in (edge for edge in node.edges if edge.output == self.words.name):
                cells = dict(enumerate(columns.events(edge)))
                numbers[columns.active(edge)] = first + topics.numbers(cells, len(cells[len(edge.row)]))
            first += topics.count
        return numbers

    def weights(self) -> np.ndarray:
        """Topics by terms: the counts plus the prior."""
        weights = zeros("the topics", (len(self.names), len(self.terms)))
        rows = (row for node in self.nodes for _, _, row in term_weights(self.chain, node))
        for number, row in enumerate(rows):
            weights[number] = row[: weights.shape[1]]
        return weights

    def probabilities(self) -> np.ndarray:
        weights = self.weights()
        weights /= weights.sum(1, keepdims=True)
        return weights


def inverse_document_frequencies(corpus: Corpus, words: Variable) -> np.ndarray:
    """log(documents / documents with the term), by term. A term that none has counts as being in one."""
    size = len(terms_of(corpus, words))
    pairs = np.sort(corpus.ancestors(words.sequence).astype(np.int64) << 32 | corpus.values[words.name])
    terms = pairs[np.diff(pairs, prepend=-1) != 0] & 0xFFFFFFFF
    frequencies = np.bincount(terms, minlength=size)
    return np.asarray(np.log(len(corpus.ids) / np.maximum(frequencies, 1)))
