"""Topics for a person to read and judge: their documents, their phrases, and word-intrusion questions."""

from __future__ import annotations

from collections import Counter
from string import ascii_uppercase
from typing import TYPE_CHECKING

import numpy as np

from nommc.analysis.heldout import has_order
from nommc.analysis.naming import Naming, with_names
from nommc.analysis.topics import best
from nommc.errors import DataError
from nommc.evaluate.common import count_of, run_of, table, usage_of, with_topic_names
from nommc.fit import Fit
from nommc.runtime.setup import whole_number

if TYPE_CHECKING:
    import pandas as pd

INTRUDER_RANKS = 10
"""An intruder is among this many top terms of another topic."""


def top_documents(fit: Fit, n: int = 5, var: str | None = None, min_tokens: int = 1) -> pd.DataFrame:
    """The training documents with the greatest share of each topic, as `proportions` gives it."""
    shares, usage = fit.proportions(var), usage_of(fit, None)
    lengths = usage.chain.columns.lengths(usage.words.sequence)
    long = np.flatnonzero(lengths >= count_of("min_tokens", min_tokens, 0))
    if not len(long):
        raise DataError(f"no document has {min_tokens:,} tokens")
    values = shares.to_numpy()[long].T
    rows = [
        (topic, rank, fit.corpus.ids[long[at]], own[at], lengths[long[at]])
        for topic, own, top in zip(
            Naming(run_of(fit)).topics(var), values, best(values, count_of("n", n)), strict=True
        )
        for rank, at in enumerate(top, 1)
    ]
    return with_names(table(rows, columns=["topic", "rank", "id", "share", "tokens"]), fit.names(var))


def top_phrases(
    fit: Fit, n: int = 10, var: str | None = None, min_count: int = 2, longest: int = 5
) -> pd.DataFrame:
    """The commonest runs of 2 to `longest` neighbouring tokens in one topic. A run is whole: the tokens on
    either side of it are in other topics, or beyond its document or sentence."""
    usage = usage_of(fit, var)
    corpus, words, terms = usage.corpus, usage.words, usage.terms
    if len(words.sequence) == 1 or not has_order(corpus, words):
        raise DataError(f"phrases need word order, and {words.name} has none here, as in data from counts")
    topics, parents = usage.assignments(), corpus.ancestors(words.sequence, len(words.sequence) - 1)
    starts = np.flatnonzero((np.diff(topics, prepend=-1) != 0) | (np.diff(parents, prepend=-1) != 0))
    lengths, values = np.diff(starts, append=len(topics)), corpus.values[words.name].tolist()
    kept = (lengths > 1) & (lengths <= count_of("longest", longest, 2))
    counts = [Counter[tuple[int, ...]]() for _ in usage.names]
    for topic, start, length in zip(
        *(a[kept].tolist() for a in (topics[starts], starts, lengths)), strict=True
    ):
        counts[topic][tuple(values[start : start + length])] += 1
    rows = [
        (*name, rank, " ".join(str(terms[term]) for term in phrase), count)
        for name, own in zip(usage.names, counts, strict=True)
        for rank, (phrase, count) in enumerate(own.most_common(count_of("n", n)), 1)
        if count >= min_count
    ]
    return with_topic_names(fit, table(rows, columns=["node", "topic", "rank", "phrase", "count"]))


def intrusion(
    fit: Fit, n: int = 5, seed: int = 0, var: str | None = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Word-intrusion questions in random order, and their answer key. Each has a topic's top n terms and one
    intruder: a top term of another topic that lies in this one's less probable half, or else is the least
    probable such term."""
    usage, random = usage_of(fit, var), np.random.default_rng(count_of("seed", seed, 0))
    probabilities, letters = usage.probabilities(), ascii_uppercase[: whole_number("n", n, 2, 25) + 1]
    top = best(probabilities, max(n, INTRUDER_RANKS))
    questions, key = [], []
    for number, topic in enumerate(random.permutation(len(top)), 1):
        own, others = probabilities[topic], np.setdiff1d(np.delete(top, topic, 0), top[topic, :n])
        if not len(others):
            raise DataError(
                f"no other topic has a top term that could intrude on topic {usage.names[topic][1]}"
            )
        intruder = random.choice(others[own[others] <= max(np.median(own), own[others].min())])
        shown = random.permutation([*top[topic, :n], intruder]).tolist()
        questions.append([number, *(usage.terms[term] for term in shown)])
        key.append([number, letters[shown.index(intruder)], usage.terms[intruder], *usage.names[topic]])
    return (
        table(questions, columns=["question", *letters]),
        with_topic_names(fit, table(key, columns=["question", "answer", "intruder", "node", "topic"])),
    )
