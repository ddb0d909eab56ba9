"""The probability of new documents' words, given their metadata, with the topics fixed at their estimate."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from nommc.analysis.topics import emitting_nodes, variable_named
from nommc.data.corpus import Corpus
from nommc.data.messages import counted
from nommc.data.selection import spans, take
from nommc.derive.predictive import emitting, marginal
from nommc.errors import DataError, ScriptError
from nommc.network.expr import DOCUMENTS, Position, Sequence, Var, leaves
from nommc.network.model import Network, Variable
from nommc.runtime.columns import Columns
from nommc.runtime.folding import scramble
from nommc.runtime.left_to_right import Effort, Steps, left_to_right
from nommc.runtime.saving import Run

if TYPE_CHECKING:
    import pandas as pd

Scores = tuple[np.ndarray, np.ndarray]
"""Each document's log probability in nats, and the tokens that it covers."""
UNORDERED = 0.99
"""A corpus in which this share of a term's repeats follow one another was expanded from counts."""
FEW_REPEATS = 10
"""Fewer may follow one another by chance."""
SAMPLE = 100
"""Training documents that show whether a corpus has word order."""


def words_of(network: Network, name: str | None) -> Variable:
    """The named observed variable; by default the words, or what stands in for them."""
    if name is not None:
        return variable_named(network, name, observed=True)
    for node in emitting_nodes(network, None)[:1]:
        outputs = [network.variables[edge.output] for edge in node.edges]
        return next(variable for variable in outputs if variable.observed)
    raise ScriptError("no node emits an observed variable from topics, so there are no words")


def _repeats(corpus: Corpus, words: Variable) -> tuple[np.ndarray, np.ndarray]:
    """For each parent of the words: its tokens that repeat an earlier one, and the one just before."""
    values, offsets = corpus.values[words.name], corpus.offsets[words.sequence]
    parents, terms = corpus.ancestors(words.sequence, len(words.sequence) - 1), int(values.max(initial=0)) + 1
    # Narrow numbers sort twice as fast.
    pairs = parents.astype(np.min_scalar_type(-len(offsets) * terms - 1)) * terms + values
    adjacent, anywhere = (
        np.diff(np.searchsorted(np.flatnonzero(p[1:] == p[:-1]), offsets)) for p in (pairs, np.sort(pairs))
    )
    return anywhere, adjacent


def has_order(corpus: Corpus, words: Variable) -> bool:
    if words.sequence == DOCUMENTS or not words.range:
        return True
    anywhere, adjacent = (int(counts.sum()) for counts in _repeats(corpus, words))
    return anywhere < FEW_REPEATS or adjacent <= UNORDERED * anywhere


def reads_order(network: Network, sequence: Sequence) -> bool:
    exprs = (expr for edge in network.edges for expr in (*edge.row, *filter(None, [edge.when])))
    return any(
        leaf == Position(sequence)
        or (isinstance(leaf, Var) and leaf.lag and network.variables[leaf.name].sequence == sequence)
        for expr in exprs
        for leaf in leaves(expr)
    )


def reading_order(part: Network, trained: Corpus, corpus: Corpus, words: Variable) -> np.ndarray:
    """The input's order, except that tokens expanded from counts are shuffled where the model is blind to
    order. Sorted, they would mislead the particles, and the halves of a document would share no term.
    The shuffle does not follow from the seed, so every model of one vocabulary gets the same."""
    values = corpus.values[words.name]
    if words.sequence == DOCUMENTS or not words.range or reads_order(part, words.sequence):
        return np.arange(len(values))
    anywhere, adjacent = _repeats(corpus, words)
    grouped, lengths = anywhere == adjacent, np.diff(corpus.offsets[words.sequence])
    # A document without a repeated term does not show where it came from, so the training documents decide.
    sample = take(part, trained, DOCUMENTS, np.arange(min(len(trained.ids), SAMPLE)))
    if has_order(sample, words):
        grouped &= anywhere > 0
    order, lengths = np.arange(len(values)), lengths[grouped]
    moved = spans(corpus.offsets[words.sequence][:-1][grouped], lengths)
    places = spans(np.zeros_like(lengths), lengths).astype(np.uint32)
    keys = scramble(scramble(values[moved].astype(np.uint32) + np.uint32(1)) + places)
    order[moved] = moved[np.argsort(np.repeat(np.arange(len(lengths)), lengths) << 32 | keys, kind="stable")]
    return order


class Scorer:
    def __init__(self, run: Run, corpus: Corpus, variable: str | None, effort: Effort) -> None:
        network = run.driver.chain.plan.network
        self.run, self.effort, self.words = run, effort, words_of(network, variable)
        self.part = marginal(network, self.words.name)
        self.order = reading_order(self.part, run.driver.chain.columns.corpus, corpus, self.words)
        self.corpus, self.notices = corpus, corpus.notices
        if self.words.sequence != DOCUMENTS:
            self.corpus = take(network, corpus, self.words.sequence, self.order)
        if reads_order(self.part, self.words.sequence) and not has_order(corpus, self.words):
            self.notices += (f"{self.words.name}: the model reads word order, and these tokens look sorted.",)

    def whole(self) -> Scores:
        return self.read(self.corpus).documents, self.lengths(self.corpus)

    def completion(self, observed: float) -> Scores:
        """p(the rest | the first share of the tokens), as a ratio of two estimates that start alike."""
        sequence, lengths = self.words.sequence, self.lengths(self.corpus)
        if sequence == DOCUMENTS:
            raise ScriptError(f"a document has one {self.words.name}, so there is nothing to complete")
        if not 0 <= observed < 1:
            raise ScriptError(f"observed must be a share from 0 to below 1, not {observed!r}")
        seen = (lengths * observed).astype(np.int64)
        places = Columns(self.part, self.corpus, {}).places(sequence, 1)
        start = take(self.part, self.corpus, sequence, np.flatnonzero(places < np.repeat(seen, lengths)))
        whole = self.read(self.corpus)
        first = self.read(start, whole.keys).documents
        return whole.documents - np.where(np.isinf(first), 0, first), lengths - seen

    def tokens(self) -> np.ndarray:
        """Each token's log probability given those read before it, in the input's order."""
        if not any(variable.sequence == self.words.sequence for variable in self.part.hidden):
            raise ScriptError(
                f"single values of {self.words.name} have no estimate: those under one hidden value are "
                "predicted together"
            )
        if self._stranded(self.corpus).any():
            raise DataError("single tokens have no estimate in a document with an empty set to draw from")
        logs = np.empty(len(self.order))
        logs[self.order] = self.read(self.corpus).lowest
        return logs

    def lengths(self, corpus: Corpus) -> np.ndarray:
        return Columns(self.part, corpus, {}).lengths(self.words.sequence)

    def _stranded(self, corpus: Corpus) -> np.ndarray:
        """The documents in which some states are impossible, since they would draw from an empty set."""
        empty = [np.diff(corpus.sets[v.within].offsets) == 0 for v in self.part.hidden if v.within]
        return np.asarray(np.any([np.zeros(len(corpus.ids), bool), *empty], 0))

    def read(self, corpus: Corpus, keys: np.ndarray | None = None) -> Steps:
        steps = left_to_right(self.run, self.part, corpus, self.effort, keys)
        lengths, stranded = self.lengths(corpus), self._stranded(corpus)
        if stranded.any():
            # The prior of such a document sums to less than one, so the estimate is divided by its sum.
            prior = emitting(self.part, [variable.name for variable in self.part.hidden])
            steps.documents[stranded] -= left_to_right(
                self.run, prior, corpus, self.effort, steps.keys
            ).documents[stranded]
        if self.words.range is None:
            # The kernel's densities leave out their constant.
            steps.documents[:] -= lengths * np.log(np.pi) / 2
            steps.lowest[:] -= np.log(np.pi) / 2
        steps.documents[lengths == 0] = 0
        return steps


def as_series(scorer: Scorer, logs: np.ndarray, counts: np.ndarray) -> pd.Series:
    import pandas as pd

    series = pd.Series(logs, pd.Index(scorer.corpus.ids, name="id"), name="log_probability")
    tokens, notices = int(counts.sum()), scorer.notices
    if impossible := int(np.isinf(logs).sum()):
        notices += (f"The model gives no probability to {counted(impossible, 'document')}.",)
    with np.errstate(over="ignore"):
        perplexity = float(np.exp(-logs.sum() / tokens)) if tokens else float("nan")
    unknown = scorer.corpus.unknown.get(scorer.words.name, 0)
    series.attrs = {
        "unit": "nats",
        "tokens": tokens,
        "unknown": unknown,
        "perplexity": perplexity,
        "notices": notices,
    }
    return series
