"""Arithmetic on clusterings, distances and traces."""

from __future__ import annotations

import numpy as np


def entropy(weights: np.ndarray) -> float:
    """In nats."""
    shares = weights[weights > 0] / weights.sum()
    return float(-(shares * np.log(shares)).sum())


def mutual_information(joint: np.ndarray) -> float:
    """In nats."""
    return max(entropy(joint.sum(0)) + entropy(joint.sum(1)) - entropy(joint), 0.0)


def variation_of_information(one: np.ndarray, other: np.ndarray) -> float:
    """Meilă's distance between two clusterings of the same items, in nats."""
    joint = np.unique(one * (int(other.max()) + 1) + other, return_counts=True)[1]
    return max(2 * entropy(joint) - entropy(np.bincount(one)) - entropy(np.bincount(other)), 0.0)


def classical_scaling(distances: np.ndarray) -> np.ndarray:
    """Points in the plane whose distances are as near as they can be to the given ones."""
    squares = distances**2
    values, vectors = np.linalg.eigh(
        (squares.mean(0) + squares.mean(1)[:, None] - squares - squares.mean()) / 2
    )
    points = (vectors * np.sqrt(np.maximum(values, 0)))[:, ::-1][:, :2]
    return np.asarray(points * np.where(points[0] < 0, -1, 1))


def overlaps(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The Bhattacharyya coefficient of each pair of distributions: 1 if they are equal, 0 if disjoint."""
    return np.asarray(np.minimum(np.sqrt(one) @ np.sqrt(other).T, 1))


def split_rhat(traces: np.ndarray) -> np.ndarray:
    """Gelman and Rubin's ratio over the halves of the chains, for traces by chain, sample and quantity."""
    half = traces.shape[1] // 2
    halves = np.concatenate([traces[:, :half], traces[:, -half:]])
    within, between = halves.var(1, ddof=1).mean(0), halves.mean(1).var(0, ddof=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.sqrt((half - 1) / half + between / within)
    return np.where(np.ptp(traces, axis=(0, 1)) == 0, 1.0, ratio)
