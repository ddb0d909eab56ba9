"""Scores of topics: coherence, exclusivity, FREX and diversity."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from nommc.analysis import cooccurrence
from nommc.analysis.baselines import SYMMETRIC
from nommc.analysis.heldout import has_order, words_of
from nommc.analysis.topics import best
from nommc.analysis.usage import Usage, terms_of
from nommc.data import Corpus, read_corpus, read_new
from nommc.errors import DataError, ScriptError
from nommc.evaluate.common import by_topic, chain_of, count_of, table, usage_of, with_topic_names
from nommc.fit import Fit
from nommc.network.check import read_network
from nommc.network.model import Network, Variable
from nommc.runtime.columns import Columns
from nommc.runtime.memory import require

if TYPE_CHECKING:
    import pandas as pd

FREX_WEIGHT = 0.5


def coherence(
    topics: Fit | Iterable[Sequence[Any]],
    reference: Any = None,
    n: int = 10,
    window: int | None = None,
    var: str | None = None,
    **options: Any,
) -> pd.DataFrame:
    """The coherence of each topic's top n terms in the reference documents, by default the fit's own.

    `coherence` is Mimno's sum of log((D(both) + 1) / D(higher)) over the pairs. `umass` is gensim's form of
    it: the mean, with 1e-12 of the documents in place of the 1. `npmi` is the mean normalised pointwise
    mutual information. `missing` counts the terms that the reference lacks. With `window`, the unit is a
    sliding window of that many tokens. In place of a fit, the topics may be lists of terms, with a fit or
    documents as the reference.
    """
    count_of("n", n, 2)
    if isinstance(topics, Fit):
        usage = usage_of(topics, var)
        lists = [[usage.terms[term] for term in row] for row in best(usage.weights(), n)]
        return by_topic(topics, usage, **_scores(lists, *_reference(usage, reference, options), window))
    lists = [list(terms)[:n] for terms in topics if not isinstance(terms, str)]
    if len(set(map(len, lists))) != 1 or reference is None:
        raise DataError("give a fit, or lists of equally many terms with the reference documents")
    if isinstance(reference, Fit):
        network, corpus = chain_of(reference).plan.network, reference.corpus
    else:
        network = read_network(SYMMETRIC)
        corpus = read_corpus(network, reference, **options)
    scores = _scores(lists, network, corpus, words_of(network, var), window)
    return table({"topic": range(len(lists))} | scores)


def _reference(usage: Usage, reference: Any, options: dict[str, Any]) -> tuple[Network, Corpus, Variable]:
    network = usage.chain.plan.network
    if reference is None:
        return network, usage.corpus, usage.words
    if isinstance(reference, Fit):
        other = chain_of(reference).plan.network
        return (
            other,
            reference.corpus,
            words_of(other, usage.words.name if usage.words.name in other.data else None),
        )
    # Only the words count, so a reference needs no covariates.
    network = replace(
        network, data={name: item for name, item in network.data.items() if item.kind != "design"}
    )
    trained = replace(usage.corpus, designs={}, recipe={**usage.corpus.recipe, "designs": {}})
    return network, read_new(network, trained, reference, **options), usage.words


def _scores(
    lists: list[list[Any]], network: Network, corpus: Corpus, words: Variable, window: int | None
) -> dict[str, Any]:
    if len(lists[0]) < 2:
        raise DataError("coherence needs at least two terms a topic")
    require({"the pairs of terms": 48.0 * len(lists) * len(lists[0]) ** 2}, "Score fewer terms a topic.")
    if window is not None and count_of("window", window, 2) and not has_order(corpus, words):
        raise DataError("a window needs word order, and these tokens were expanded from counts; leave it out")
    terms = terms_of(corpus, words)
    numbers = dict(zip(map(str, terms), range(len(terms)), strict=True))
    wanted = np.array([[numbers.get(str(term), -1) for term in row] for row in lists])
    starts = Columns(network, corpus, {}).starts(words.sequence)
    counts = cooccurrence.count(corpus.values[words.name], starts, wanted, len(terms), window)
    return {
        "coherence": counts.log_ratios(1).sum(1),
        "umass": counts.log_ratios(cooccurrence.EPSILON * counts.units).mean(1),
        "npmi": counts.npmi().mean(1),
        "missing": counts.missing(),
    }


def _exclusivities(probabilities: np.ndarray) -> np.ndarray:
    return np.asarray(probabilities / np.maximum(probabilities.sum(0), 1e-300))


def _frex(probabilities: np.ndarray, weight: float) -> np.ndarray:
    """The weighted harmonic mean of a term's quantiles of exclusivity and of probability within its topic."""
    if not 0 <= weight <= 1:
        raise ScriptError(f"weight must lie between 0 and 1, not {weight!r}")

    def quantiles(rows: np.ndarray) -> np.ndarray:
        return np.array([np.searchsorted(np.sort(row), row, "right") / len(row) for row in rows])

    return np.asarray(
        1 / (weight / quantiles(_exclusivities(probabilities)) + (1 - weight) / quantiles(probabilities))
    )


def frex_terms(fit: Fit, n: int = 10, weight: float = FREX_WEIGHT, var: str | None = None) -> pd.DataFrame:
    """The terms that are both frequent in each topic and exclusive to it. `weight` is that of exclusivity."""
    usage = usage_of(fit, var)
    probabilities = usage.probabilities()
    scores, exclusive = _frex(probabilities, weight), _exclusivities(probabilities)
    rows = [
        (
            *usage.names[topic],
            rank,
            usage.terms[term],
            *(a[topic, term] for a in (scores, exclusive, probabilities)),
        )
        for topic, terms in enumerate(best(scores, count_of("n", n)))
        for rank, term in enumerate(terms, 1)
    ]
    return with_topic_names(
        fit, table(rows, columns=["node", "topic", "rank", "term", "frex", "exclusivity", "probability"])
    )


def diversity(fit: Fit, n: int = 25, var: str | None = None) -> float:
    """The share of distinct terms among the top n of all topics."""
    top = best(usage_of(fit, var).weights(), count_of("n", n))
    return len(np.unique(top)) / top.size


def quality(
    fit: Fit,
    reference: Any = None,
    n: int = 10,
    window: int | None = None,
    var: str | None = None,
    **options: Any,
) -> pd.DataFrame:
    """`coherence`, with each topic's tokens, the mean exclusivity and FREX of its top terms, and those
    terms."""
    usage = usage_of(fit, var)
    probabilities = usage.probabilities()
    top = best(probabilities, count_of("n", n, 2))
    return coherence(fit, reference, n, window, var, **options).assign(
        exclusivity=np.take_along_axis(_exclusivities(probabilities), top, 1).mean(1),
        frex=np.take_along_axis(_frex(probabilities, FREX_WEIGHT), top, 1).mean(1),
        tokens=np.bincount(usage.assignments(), minlength=len(top)),
        terms=[" ".join(str(usage.terms[term]) for term in row) for row in top],
    )
