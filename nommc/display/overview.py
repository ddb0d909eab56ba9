"""A fit's topics as every display shows them: their titles, sizes, terms and places on a map."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from nommc.analysis.clusterings import overlaps
from nommc.analysis.estimates import estimate
from nommc.analysis.naming import Naming, title
from nommc.analysis.topics import best, emitting_nodes, term_weights
from nommc.analysis.usage import Usage
from nommc.display.topic_map import MOST_TOPICS, TopicMap, lay_out
from nommc.errors import ScriptError
from nommc.runtime.saving import Run

MAP_TERMS = 10_000
"""The commonest terms, by which topics are compared."""


def cross(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> Any:
    """A sparse table of how often each pair occurs. A negative row stands for no value."""
    from scipy.sparse import csr_array

    keys, counts = np.unique((rows.astype(np.int64) * shape[1] + columns)[rows >= 0], return_counts=True)
    return csr_array((counts, np.divmod(keys, shape[1])), shape)


class Overview:
    """The topics of all nodes that emit one variable, numbered through. There may be none."""

    def __init__(self, run: Run, variable: str | None = None) -> None:
        self.chain, self.naming = run.driver.chain, Naming(run)
        self.network, self.corpus = self.chain.plan.network, self.chain.columns.corpus
        self.nodes = emitting_nodes(self.network, variable)
        self.keys: list[tuple[str, Any]] = []
        """Each topic's owner among the names, and its number there."""
        self.labels: list[str] = []
        self.names: list[str] = []
        self.assignments = np.zeros(0, np.int64)
        if self.nodes:
            self.usage = Usage(self.chain, variable)
            self.words, self.assignments = self.usage.words, self.usage.assignments()
            self._name()
        self.tokens = np.bincount(self.assignments, minlength=len(self.keys))
        self.titles = [title(a, {a: b} if b else {}) for a, b in zip(self.labels, self.names, strict=True)]

    def _name(self) -> None:
        main = max(self.usage.topics, key=lambda topics: topics.count)
        for node, topics in zip(self.nodes, self.usage.topics, strict=True):
            owner, names = self.naming.owner(node.name), self.naming.of(node.name)
            for topic in topics.names():
                self.keys.append((owner, topic))
                self.labels.append(str(topic) if topics is main else f"{node.name} {topic}")
                self.names.append(names.get(topic, ""))

    @property
    def has_terms(self) -> bool:
        return bool(self.nodes and self.words.range)

    def weights(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each topic's counts and probabilities of the terms."""
        size = len(self.usage.terms)
        for node in self.nodes:
            for _, counts, weights in term_weights(self.chain, node):
                yield counts[:size], weights[:size] / weights.sum()

    def normals(self) -> np.ndarray:
        """Each topic's mean and standard deviation, where the words are real. Observed inputs are pooled."""
        parts = []
        for node, topics in zip(self.nodes, self.usage.topics, strict=True):
            table = estimate(self.chain, node)
            pooled = tuple(axis for axis in range(table.ndim - 1) if axis not in topics.axes)
            parts.append(table.mean(pooled).reshape(-1, 2))
        return np.concatenate(parts)

    def summaries(self, count: int) -> list[list[str]]:
        """Each topic's top terms."""
        if self.has_terms:
            terms = self.usage.terms
            return [[str(terms[t]) for t in best(row[None], count)[0]] for _, row in self.weights()]
        return [[f"{mean:.4g} ± {spread:.3g}"] for mean, spread in self.normals()] if self.nodes else []

    @cached_property
    def term_topics(self) -> Any:
        """Sparse counts of terms by topics."""
        shape = len(self.usage.terms), len(self.keys)
        return cross(self.corpus.values[self.words.name], self.assignments, shape)

    @cached_property
    def document_topics(self) -> Any:
        """Sparse counts of documents by topics."""
        shape = len(self.corpus.ids), len(self.keys)
        return cross(self.corpus.ancestors(self.words.sequence), self.assignments, shape)

    @cached_property
    def similarities(self) -> np.ndarray:
        """The Bhattacharyya coefficient of each pair of topics."""
        if not 0 < len(self.keys) <= MOST_TOPICS:
            raise ScriptError(f"a map takes 1 to {MOST_TOPICS:,} topics, and this fit has {len(self.keys):,}")
        if not self.has_terms:
            mean, spread = self.normals().T
            both = spread[:, None] ** 2 + spread**2
            apart = np.exp(-((mean[:, None] - mean) ** 2) / (4 * both))
            return np.asarray(np.sqrt(2 * np.outer(spread, spread) / both) * apart)
        common = best(self.term_topics.sum(1)[None], MAP_TERMS)[0]
        rows = self.term_topics[common].T.astype(np.float32).toarray()
        rows /= np.maximum(rows.sum(1, keepdims=True), 1)
        return overlaps(rows, rows).astype(float)

    def map(self) -> TopicMap:
        return lay_out(self.similarities, self.tokens)
