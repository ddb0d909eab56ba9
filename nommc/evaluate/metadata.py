"""From text to metadata: which feature explains a document best, and which features are alike."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from nommc.analysis import clusterings
from nommc.analysis.baselines import WordCounts
from nommc.analysis.estimates import zeros
from nommc.analysis.features import Features, features_named
from nommc.analysis.heldout import Scorer, words_of
from nommc.analysis.inference import infer
from nommc.analysis.queries import mixtures, node_to_rank, row_labels
from nommc.data import Corpus, read_new
from nommc.data.selection import take
from nommc.errors import DataError, ScriptError
from nommc.evaluate.common import chain_of, matrix, run_of, scorer_of
from nommc.fit import Fit
from nommc.network.expr import DOCUMENT, DOCUMENTS
from nommc.runtime.left_to_right import Effort
from nommc.syntax.diagnostics import hint

if TYPE_CHECKING:
    import pandas as pd

BATCH_TOKENS = 1 << 21
BATCH_DOCUMENTS = 1 << 16


def rank_features(
    fit: Fit,
    data: Any,
    features: str | None = None,
    particles: int = 5,
    var: str | None = None,
    resample: int = 0,
    word_counts: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """New documents by features: log p(words | that feature alone) in nats, so a row's highest ranks first.
    With `word_counts`, the scores are those of the baseline that counts the fit's words by feature."""
    scorer = scorer_of(fit, data, var, Effort(particles, resample), options)
    named, corpus = features_named(fit.model.network, fit.corpus, features), scorer.corpus
    scores = zeros("the features' scores", (len(corpus.ids), len(named.labels)))
    if word_counts:
        scores[:] = WordCounts(fit.corpus, scorer.words, named).each_feature(corpus)
    else:
        _score_alone(scorer, named, scores.reshape(-1))
    frame = matrix(scores, corpus.ids, named.labels, "id")
    frame.attrs = {"unit": "nats", "notices": scorer.notices}
    return frame


def _score_alone(scorer: Scorer, features: Features, scores: np.ndarray) -> None:
    """The copies of a document have one random stream, so chance favours no feature."""
    network, width = scorer.run.driver.chain.plan.network, len(features.labels)
    ends = np.cumsum(np.repeat(scorer.lengths(scorer.corpus), width) + BATCH_TOKENS // BATCH_DOCUMENTS)
    for pairs in np.split(np.arange(len(scores)), np.flatnonzero(np.diff(ends // BATCH_TOKENS)) + 1):
        copies = take(network, scorer.corpus, DOCUMENTS, pairs // width)
        scores[pairs] = scorer.read(features.only(copies, pairs % width)).documents


def feature_ranks(
    fit: Fit,
    data: Any,
    noise: Collection[Any] = (),
    features: str | None = None,
    scores: pd.DataFrame | None = None,
    **options: Any,
) -> pd.Series:
    """How well `rank_features` finds the features that the documents really have: the precision at rank 1,
    and the mean and standard deviation of the ranks of the real and of the `noise` features. Documents with
    no words or no real feature are left out. `scores` saves computing them again."""
    import pandas as pd

    network = fit.model.network
    ranking = {
        name: options.pop(name) for name in ("particles", "var", "resample", "word_counts") if name in options
    }
    corpus, named = (
        read_new(network, fit.corpus, data, **options),
        features_named(network, fit.corpus, features),
    )
    scores = rank_features(fit, corpus, features, **ranking) if scores is None else scores
    if scores.shape != (len(corpus.ids), len(named.labels)):
        raise DataError("the scores are not those of these documents and features")
    noisy = _marked(named, noise)
    real = (named.of(corpus).toarray() > 0) & ~noisy
    kept = real.any(1) & (scores.to_numpy() != 0).any(1)
    if not kept.any():
        raise DataError(f"no document has both words and one of the training features of {named.name}")
    real, ranks = real[kept], scores[kept].rank(axis=1, ascending=False).to_numpy()
    first = ranks == ranks.min(1, keepdims=True)
    found = {"documents": kept.sum(), "precision_at_1": ((first & real).sum(1) / first.sum(1)).mean()}
    found |= {"real_rank": ranks[real].mean(), "real_rank_sd": ranks[real].std()}
    if noisy.any():
        found |= {"noise_rank": ranks[:, noisy].mean(), "noise_rank_sd": ranks[:, noisy].std()}
        found["difference"] = found["noise_rank"] - found["real_rank"]
    return pd.Series(found, name="value").rename_axis("measure")


def _marked(features: Features, wanted: Collection[Any]) -> np.ndarray:
    """A design names a label's term as `column[label]`, so either spelling is taken."""
    marks = np.zeros(len(features.labels), bool)
    for name in [wanted] if isinstance(wanted, str) else map(str, wanted):
        own = [
            str(label) == name or str(label).endswith((f"[{name}]", f"[T.{name}]"))
            for label in features.labels
        ]
        if not any(own):
            raise DataError(f"{name!r} is not among the features of {features.name}")
        marks |= own
    return marks


def similarity(
    fit: Fit, to: Any = None, features: str | None = None, node: str | None = None, var: str | None = None
) -> pd.DataFrame:
    """The Bhattacharyya coefficient, from 0 to 1, between the topic distributions of features, such as
    authors, or of a node's rows. It is a square table; with `to`, one column of the others, the most similar
    first."""
    labels, profiles = _profiles(fit, features, node, var)
    if to is None:
        square = zeros("the similarities", (len(labels), len(labels)))
        square[:] = clusterings.overlaps(profiles, profiles)
        return matrix(square, labels, labels, "feature")
    names = list(map(str, labels))
    if str(to) not in names:
        raise DataError(f"there is no feature {to!r}. {hint(str(to), names)}")
    at = names.index(str(to))
    column = matrix(clusterings.overlaps(profiles, profiles[[at]]), labels, ["similarity"], "feature")
    return column.drop(labels[at]).sort_values("similarity", ascending=False, kind="stable")


def _profiles(
    fit: Fit, features: str | None, node: str | None, var: str | None
) -> tuple[list[Any], np.ndarray]:
    chain, network = chain_of(fit), fit.model.network
    words = words_of(network, var)
    named = None if node is not None else features_named(network, fit.corpus, features)
    if named is None or named.name not in fit.corpus.designs:
        ranked = node_to_rank(network, words, node)
        labels, mixture = row_labels(chain, ranked), mixtures(chain, ranked, words)
        if named is None or labels == list(named.labels):
            direct = any(edge.output == words.name for edge in ranked.edges)
            return labels, mixture.at() if direct else np.hstack([weights for weights, _ in mixture.parts])
        if DOCUMENT not in ranked.edges[0].row:
            raise ScriptError(
                f"a value of {named.name} has no topics of its own; compare rows with node={ranked.name!r}"
            )
    return list(named.labels), infer(run_of(fit), _wordless(fit, named), None, 1)[0]


def _wordless(fit: Fit, features: Features) -> Corpus:
    """An empty document for each feature, with the first document's other metadata. Its proportions are the
    prior's."""
    network, count = fit.model.network, len(features.labels)
    corpus = take(network, fit.corpus, DOCUMENTS, np.zeros(1, np.int64))
    for sequence in (sequence for sequence in network.sequences if len(sequence) == 2):
        corpus = take(network, corpus, sequence, np.zeros(0, np.int64))
    return features.only(
        take(network, replace(corpus, notices=()), DOCUMENTS, np.zeros(count, np.int64)), np.arange(count)
    )
