"""How far fits of one corpus agree."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from nommc.analysis import clusterings
from nommc.analysis.topics import best
from nommc.analysis.usage import Usage, inverse_document_frequencies
from nommc.errors import DataError
from nommc.evaluate.common import (
    by_topic,
    chain_of,
    count_of,
    matrix,
    run_of,
    table,
    usage_of,
    with_topic_names,
)
from nommc.fit import Fit
from nommc.runtime.sampling import average

if TYPE_CHECKING:
    import pandas as pd

Fits = Mapping[str, Fit] | Sequence[Fit]
TOP_TERMS = 10


def _named(fits: Fits) -> dict[str, Fit]:
    named = dict(fits) if isinstance(fits, Mapping) else {str(number): fit for number, fit in enumerate(fits)}
    if len(named) < 2:
        raise DataError("a comparison needs at least two fits")
    return named


def _numbers_in(one: Usage, other: Usage) -> np.ndarray:
    """For each of the other's terms, its number among the one's, or -1."""
    numbers = {str(term): number for number, term in enumerate(one.terms)}
    return np.array([numbers.get(str(term), -1) for term in other.terms])


def _same_tokens(one: Usage, other: Usage) -> bool:
    values, theirs = (usage.corpus.values[usage.words.name] for usage in (one, other))
    return np.array_equal(values, _numbers_in(one, other)[theirs] if one.words.range else theirs)


def distances(fits: Fits, max_idf: float | None = None, var: str | None = None) -> pd.DataFrame:
    """The variation of information, in nats, between the topic assignments of each pair of fits. With
    `max_idf`, tokens of rarer terms are left out; IDF is log(documents / documents with the term)."""
    named = _named(fits)
    first, *rest = usages = [usage_of(fit, var) for fit in named.values()]
    if not all(_same_tokens(first, other) for other in rest):
        raise DataError("the fits must have the same tokens in the same order; see align() for others")
    values = first.corpus.values[first.words.name]
    kept = np.ones(len(values), bool)
    if max_idf is not None:
        kept = inverse_document_frequencies(first.corpus, first.words)[values] <= max_idf
    if not kept.any():
        raise DataError(f"no term has an IDF of {max_idf} or less")
    topics, found = [usage.assignments()[kept] for usage in usages], np.zeros((len(named), len(named)))
    for one, other in combinations(range(len(named)), 2):
        found[one, other] = found[other, one] = clusterings.variation_of_information(
            topics[one], topics[other]
        )
    return matrix(found, named, named, "fit")


def variation_of_information(
    one: Fit, other: Fit, max_idf: float | None = None, var: str | None = None
) -> float:
    """`distances` for two fits."""
    return float(distances([one, other], max_idf, var).iloc[0, 1])


def scaling(distances: pd.DataFrame) -> pd.DataFrame:
    """A point in the plane for each fit, by classical multidimensional scaling."""
    return matrix(clusterings.classical_scaling(distances.to_numpy(float)), distances.index, "xy", "fit")


def _matching(one: Usage, other: Usage) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    from scipy.optimize import linear_sum_assignment

    numbers = _numbers_in(one, other)
    if (numbers < 0).all():
        raise DataError("the fits have no term in common")
    overlaps = clusterings.overlaps(
        one.probabilities()[:, numbers[numbers >= 0]], other.probabilities()[:, numbers >= 0]
    )
    rows, columns = linear_sum_assignment(overlaps, maximize=True)
    return rows, columns, overlaps[rows, columns]


def align(one: Fit, other: Fit, var: str | None = None) -> pd.DataFrame:
    """The one-to-one matching of topics with the greatest total similarity, which is the Bhattacharyya
    coefficient of their terms. Where the fits differ in size, the larger one's spare topics are left out."""
    ours, theirs = usage_of(one, var), usage_of(other, var)
    rows = [
        (*ours.names[a], *theirs.names[b], overlap)
        for a, b, overlap in zip(*_matching(ours, theirs), strict=True)
    ]
    frame = table(rows, columns=["node", "topic", "other_node", "other_topic", "similarity"])
    return with_topic_names(other, with_topic_names(one, frame), "other_")


def rhat(fits: Fits, samples: int = 20, thin: int = 5, var: str | None = None) -> pd.DataFrame:
    """Split R-hat of chains of one model on one corpus, with their topics aligned to the first chain's.

    For each topic: `share`, the R-hat of its share of the tokens; `terms`, the greatest R-hat of its top ten
    terms' probabilities; and `similarity`, that of its worst match. `attrs["log_joint"]` is the R-hat of the
    log joint. The samples come from copies of the chains, at their current hyperparameters.
    """
    chains = list(_named(fits).values())
    drawn = aligned_draws(chains, count_of("samples", samples, 4), thin, var)
    joint, shares, terms = drawn.parts(clusterings.split_rhat(drawn.values))
    frame = by_topic(chains[0], drawn.usage, share=shares, terms=terms.max(1), similarity=drawn.similarity)
    frame.attrs["log_joint"] = float(joint)
    return frame


@dataclass(frozen=True)
class AlignedDraws:
    """Samples of several chains, with the topics of each in the order of the first's."""

    usage: Usage
    top: np.ndarray
    """The top terms of each of the first chain's topics."""
    orders: list[np.ndarray]
    similarity: np.ndarray
    values: np.ndarray
    """Chains by samples by statistics."""

    def parts(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The last axis as the log joint, each topic's share, and its top terms' probabilities."""
        joint, shares, terms = np.split(values, [1, 1 + len(self.top)], -1)
        return joint[..., 0], shares, terms.reshape(*values.shape[:-1], *self.top.shape)


def check_chains(chains: Sequence[Fit]) -> None:
    first = chain_of(chains[0]).columns.corpus
    for fit in chains[1:]:
        corpus = chain_of(fit).columns.corpus
        alike = fit.model.network == chains[0].model.network and fit.sizes == chains[0].sizes
        alike = alike and all(
            np.array_equal(values, corpus.values[name], equal_nan=True)
            for name, values in first.values.items()
        )
        if not alike or any(first.labels[key] != corpus.labels[key] for key in first.labels.keys() - {"M"}):
            raise DataError("this needs chains of one model, with the same sizes and data")
    if len({fit.seed for fit in chains}) < len(chains):
        raise DataError("this needs chains with different seeds")


def aligned_draws(chains: Sequence[Fit], samples: int, thin: int, var: str | None) -> AlignedDraws:
    check_chains(chains)
    first, *_ = usages = [usage_of(fit, var) for fit in chains]
    top, matchings = best(first.weights(), TOP_TERMS), [_matching(first, usage) for usage in usages]
    orders, thin = [order for _, order, _ in matchings], count_of("thin", thin)
    traces = [
        _trace(fit, usage, order, top, samples, thin)
        for fit, usage, order in zip(chains, usages, orders, strict=True)
    ]
    similarity = np.min([overlaps for _, _, overlaps in matchings], 0)
    return AlignedDraws(first, top, orders, similarity, np.array(traces))


def _trace(
    fit: Fit, usage: Usage, order: np.ndarray, top: np.ndarray, samples: int, thin: int
) -> list[np.ndarray]:
    trace = []

    def take() -> np.ndarray:
        weights = usage.weights()[order]
        totals = weights.sum(1, keepdims=True)
        trace.append(
            np.concatenate(
                [[fit.log_joint()], totals / totals.sum(), np.take_along_axis(weights, top, 1) / totals], None
            )
        )
        return np.zeros(1)

    average(run_of(fit).driver, take, samples, thin)
    return trace
