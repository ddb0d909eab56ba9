"""The one formula that scores every library's topic assignments."""

from __future__ import annotations

import numpy as np
from scipy.special import gammaln

from benchmarks.harness import BETA


def log_joint(lengths: np.ndarray, words: np.ndarray, topics: np.ndarray, alpha: np.ndarray) -> float:
    """log p(w, z) a token, with theta and phi integrated out. `alpha` is by topic, or document and topic."""
    size, terms = alpha.shape[-1], int(words.max()) + 1
    documents = np.repeat(np.arange(len(lengths)), lengths)
    theta = _node(documents, topics, np.broadcast_to(alpha, (len(lengths), size)))
    phi = _node(topics, words, np.broadcast_to(BETA, (size, terms)))
    return (theta + phi) / len(words)


def _node(rows: np.ndarray, outcomes: np.ndarray, prior: np.ndarray) -> float:
    cells = rows.astype(np.int64) * prior.shape[1] + outcomes
    counts = np.bincount(cells, minlength=prior.size).reshape(prior.shape)
    used, total = counts > 0, prior.sum(axis=1)
    above = gammaln(counts[used] + prior[used]) - gammaln(prior[used])
    return float(above.sum() - (gammaln(counts.sum(axis=1) + total) - gammaln(total)).sum())
