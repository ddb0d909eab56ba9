"""Held-out probability in parts, and the baselines to set beside it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from nommc.analysis.baselines import WordCounts, term_counts, under_symmetric_prior, unigram
from nommc.analysis.features import all_features, features_named
from nommc.analysis.heldout import Scorer, as_series
from nommc.analysis.usage import inverse_document_frequencies
from nommc.data import read_new
from nommc.errors import DataError
from nommc.evaluate.common import run_of, scorer_of, table, usage_of
from nommc.fit import Fit
from nommc.runtime.left_to_right import PARTICLES, RESAMPLE, Effort

if TYPE_CHECKING:
    import pandas as pd


def completion(
    fit: Fit,
    data: Any,
    observed: float = 0.5,
    particles: int = PARTICLES,
    var: str | None = None,
    resample: int = RESAMPLE,
    **options: Any,
) -> pd.Series:
    """log p(the rest of each document | its first share of tokens, metadata) in nats. `attrs["perplexity"]`
    is the document-completion perplexity."""
    scorer = scorer_of(fit, data, var, Effort(particles, resample), options)
    return as_series(scorer, *scorer.completion(observed))


def token_probabilities(
    fit: Fit,
    data: Any,
    particles: int = PARTICLES,
    var: str | None = None,
    resample: int = RESAMPLE,
    **options: Any,
) -> pd.DataFrame:
    """Each known token's log probability in nats, given those read before it, and its term's IDF in
    training."""
    corpus = read_new(fit.model.network, fit.corpus, data, **options)
    scorer = Scorer(run_of(fit), corpus, var, Effort(particles, resample))
    words = scorer.words
    idf, values = inverse_document_frequencies(fit.corpus, words), corpus.values[words.name]
    return table(
        {
            "id": np.array(corpus.ids, object)[corpus.ancestors(words.sequence)],
            "term": np.array(fit.labels(words.name), object)[values],
            "idf": idf[values],
            "log_probability": scorer.tokens(),
        }
    )


def by_idf(tokens: Mapping[str, pd.DataFrame], cutoffs: Iterable[float] | None = None) -> pd.DataFrame:
    """From each model's `token_probabilities`: the log probability of all tokens up to each IDF."""
    frames = list(tokens.values())
    if not frames or not all(frame["term"].equals(frames[0]["term"]) for frame in frames):
        raise DataError("the models must score the same tokens: fit them with one vocabulary")
    idf = frames[0]["idf"].to_numpy()
    edges, order = np.unique(idf if cutoffs is None else list(cutoffs)), np.argsort(idf, kind="stable")
    counts = np.searchsorted(idf[order], edges, "right")
    sums = {
        name: np.append(0, frame["log_probability"].to_numpy()[order].cumsum())[counts]
        for name, frame in tokens.items()
    }
    return table({"tokens": counts} | sums, edges).rename_axis("idf")


def baselines(
    fit: Fit,
    data: Any,
    particles: int = PARTICLES,
    var: str | None = None,
    resample: int = RESAMPLE,
    alpha: float = 0.1,
    features: str | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Each new document's log probability in nats under the fit's training words alone (`unigram`), under
    those counted by feature, if the model has features (`word_counts`), and under the fit's topics with a
    symmetric Dirichlet prior in place of the rest of the model (`symmetric`)."""
    effort, usage, network = Effort(particles, resample), usage_of(fit, var), fit.model.network
    corpus = read_new(network, fit.corpus, data, **options)
    symmetric, _ = Scorer(*under_symmetric_prior(run_of(fit), usage, corpus, alpha), None, effort).whole()
    columns = {"unigram": term_counts(corpus, usage.words) @ np.log(unigram(fit.corpus, usage.words))}
    if features is not None or all_features(network, fit.corpus):
        named = features_named(network, fit.corpus, features)
        columns["word_counts"] = WordCounts(fit.corpus, usage.words, named).score(corpus)
    frame = table(columns | {"symmetric": symmetric}, list(corpus.ids)).rename_axis("id")
    frame.attrs = {"unit": "nats", "tokens": corpus.length(usage.words.sequence), "notices": corpus.notices}
    return frame
