"""Topics as circles in a plane: similar ones lie near each other, and area is the share of the tokens."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from nommc.analysis.clusterings import classical_scaling

MOST_TOPICS = 5000
NEIGHBOURS, MOST_GROUPS = 4, 8
COVERED = 0.42
"""The share of the square that the circles fill."""
STEPS, PAIRS = 120, 40_000_000
"""The most steps of each stage, and the most pairs that it visits."""
COLOURS = ("#4477aa", "#ee7733", "#228833", "#cc3355", "#8855bb", "#22a0b8", "#b89a1a", "#dd66aa")


@dataclass(frozen=True)
class TopicMap:
    points: np.ndarray
    """In the unit square, as the whole of each circle is."""
    radii: np.ndarray
    groups: np.ndarray
    """Clusters of similar topics, as indices into COLOURS."""


def lay_out(similarities: np.ndarray, tokens: np.ndarray) -> TopicMap:
    """Most pairs of topics share next to nothing, so plain scaling heaps them in the middle. Distances along
    the graph of nearest neighbours spread them out."""
    count = len(tokens)
    radii = np.sqrt(COVERED / np.pi * tokens / max(tokens.sum(), 1)).clip(0.1 / np.sqrt(count), 0.15)
    if count == 1:
        return TopicMap(np.full((1, 2), 0.5), radii, np.zeros(1, int))
    paths, steps = _path_lengths(similarities), max(2, min(STEPS, PAIRS // count**2))
    points = classical_scaling(paths) + np.random.default_rng(0).normal(0, 1e-3, (count, 2))
    points = _relaxed(points, paths, steps)
    points = _separated((points - points.min(0)) / np.ptp(points, axis=0).max(), radii)
    low, high = (points - radii[:, None]).min(0), (points + radii[:, None]).max(0)
    side = (high - low).max()
    return TopicMap((points - (low + high) / 2) / side + 0.5, radii / side, _groups(paths))


def _path_lengths(similarities: np.ndarray) -> np.ndarray:
    from scipy.sparse.csgraph import minimum_spanning_tree, shortest_path

    hellinger = np.sqrt((1 - similarities).clip(1e-4))
    np.fill_diagonal(hellinger, 0)
    near = minimum_spanning_tree(hellinger).toarray() > 0
    np.put_along_axis(near, hellinger.argsort(1)[:, : NEIGHBOURS + 1], True, 1)
    return np.asarray(shortest_path(hellinger * near, "D", directed=False))


def _relaxed(points: np.ndarray, wanted: np.ndarray, steps: int) -> np.ndarray:
    """Lowers the stress, in which near pairs weigh most."""
    from scipy.spatial.distance import cdist

    weights = np.divide(1, wanted**2, out=np.zeros_like(wanted), where=wanted > 0)
    for _ in range(steps):
        push = weights * wanted / cdist(points, points).clip(1e-9)
        aim = (weights - push) @ points + push.sum(1, keepdims=True) * points
        points = (points + 3 * aim / weights.sum(1, keepdims=True)) / 4
    return points


def _separated(points: np.ndarray, radii: np.ndarray) -> np.ndarray:
    from scipy.spatial import KDTree

    room = radii + 0.02 / np.sqrt(len(radii))
    for _ in range(STEPS):
        reached = KDTree(points).query_ball_point(points, 2 * room)
        one, other = np.repeat(np.arange(len(points)), list(map(len, reached))), np.concatenate(reached)
        larger = (room[one] > room[other]) | ((room[one] == room[other]) & (one < other))
        one, other = one[larger], other[larger]
        apart = points[one] - points[other]
        distances = np.hypot(*apart.T).clip(1e-9)
        moves = apart * ((room[one] + room[other] - distances).clip(0) / distances / 2)[:, None]
        np.add.at(points, one, moves)
        np.add.at(points, other, -moves)
    return points


def _groups(paths: np.ndarray) -> np.ndarray:
    from scipy.cluster.hierarchy import fcluster, ward

    count = min(MOST_GROUPS, round(np.sqrt(len(paths))))
    return np.asarray(fcluster(ward(paths[np.triu_indices(len(paths), 1)]), count, "maxclust") - 1)
