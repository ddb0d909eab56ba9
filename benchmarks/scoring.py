"""The one formula that scores every library's topic assignments."""

from __future__ import annotations

import numpy as np
from scipy.special import gammaln

from benchmarks.harness import BETA


def log_joint(lengths: np.ndarray, words: np.ndarray, topics: np.ndarray, alpha: np.ndarray) -> float:
    """log p(w, z) a token, with theta and phi integrated out. `alpha` is by topic, or document and topic."""
    size, terms = alpha.shape[-1], int(words.max()) + 1
    documents = np.repeat(np.arange(len(lengths)), lengths)
    theta, phi = (
        _node(documents, topics, alpha, len(lengths)),
        _node(topics, words, np.full(terms, BETA), size),
    )
    return (theta + phi) / len(words)


def _node(rows: np.ndarray, outcomes: np.ndarray, prior: np.ndarray, height: int) -> float:
    width = prior.shape[-1]
    cells, counts = np.unique(rows.astype(np.int64) * width + outcomes, return_counts=True)
    own, total = prior.ravel()[cells % prior.size], prior.sum(axis=-1)
    above = gammaln(counts + own) - gammaln(own)
    return float(above.sum() - (gammaln(np.bincount(rows, minlength=height) + total) - gammaln(total)).sum())
