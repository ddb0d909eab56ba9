"""A design on the scale that its prior is stated on, and sparse normal equations over it."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from nommc.data.corpus import Design
from nommc.runtime.gmrf import Gmrf
from nommc.runtime.memory import require
from nommc.runtime.optimise import Abandoned, Stopped

MOST_HUBS, MOST_PAIRS, HUB_DEGREE = 400, 2000, 24
"""Equations are factorised whole if, but for so many common terms, only so many pairs meet in a row."""
TOLERANCE, MOST_ITERATIONS = 1e-5, 500


class Basis:
    """Numeric terms are centred and scaled, so that sigma means the same for years and for Unix times.
    Terms within [0, 1], such as indicators and splines, stay as they are, and mostly empty ones are only
    scaled."""

    def __init__(self, design: Design, sigma: float) -> None:
        self.prior = Gmrf(design, sigma)
        entries, (patterns, terms) = design.matrix.tocoo(), design.matrix.shape
        weight = np.bincount(design.pattern, minlength=patterns)[entries.row] / len(design.pattern)
        numeric = np.bincount(entries.col, (entries.data < 0) | (entries.data > 1), terms) > 0
        for field in design.fields:
            numeric[field.start : field.start + field.size] = False
        filled = np.bincount(entries.col, weight, terms)
        full = numeric & (2 * np.bincount(entries.col, minlength=terms) >= patterns)
        self.centre = np.where(full, np.bincount(entries.col, weight * entries.data, terms), 0)
        square = np.bincount(entries.col, weight * (entries.data - self.centre[entries.col]) ** 2, terms)
        square += np.maximum(1 - filled, 0).round(12) * self.centre**2
        deviation = np.sqrt(square / np.where(full | (filled == 0), 1, filled))
        varies = deviation > 1e-12 * np.abs(self.centre)
        self.spread = np.where(numeric & (varies | full), np.where(varies, deviation, np.abs(self.centre)), 1)
        matrix = design.matrix - sparse.csr_array(np.ones((patterns, 1))) @ sparse.csr_array(
            self.centre[None]
        )
        self.matrix = sparse.csr_array(matrix @ sparse.diags_array(1 / self.spread))
        self.matrix.sort_indices()
        self.transposed = sparse.csr_array(self.matrix.T)

    def to_user(self, standard: np.ndarray) -> np.ndarray:
        user = standard / self.spread[:, None]
        user[0] -= (self.centre[:, None] * user).sum(0)
        return np.asarray(user)

    def to_standard(self, user: np.ndarray) -> np.ndarray:
        standard = user * self.spread[:, None]
        standard[0] += (self.centre[:, None] * user).sum(0)
        return np.asarray(standard)

    @cached_property
    def is_sparse(self) -> bool:
        """Whether the exact equations have a sparse factor. Thousands of co-occurring features have none."""
        uses = np.diff(self.transposed.indptr)
        rare = np.ones(len(uses))
        rare[np.argsort(-uses, kind="stable")[:MOST_HUBS]] = 0
        each = (self.matrix != 0) @ rare
        return bool((each * (each - 1) / 2).sum() <= MOST_PAIRS)

    @cached_property
    def order(self) -> np.ndarray:
        """An order of elimination with little fill: chains and graphs along a band, then the hubs."""
        from scipy.sparse.csgraph import reverse_cuthill_mckee

        rows = abs(sparse.vstack([self.prior.ties, self.matrix]) if self.is_sparse else self.prior.ties)
        links = sparse.csr_array(rows.T @ rows)
        degree = np.diff(links.indptr)
        hubs = np.argsort(degree, kind="stable")[-MOST_HUBS:]
        hubs = hubs[degree[hubs] > HUB_DEGREE]
        rest = np.setdiff1d(np.arange(len(degree)), hubs)
        if len(rest):
            rest = rest[reverse_cuthill_mckee(sparse.csr_matrix(links[rest][:, rest]), True)]
            band = sparse.csr_array(links[rest][:, rest])
            fill = (np.arange(len(rest)) - np.minimum.reduceat(band.indices, band.indptr[:-1])).sum()
            require({"the factor of the prior's graph": 32.0 * fill}, "Use a graph with fewer edges.")
        return np.concatenate([rest, hubs])


class Gram:
    """X'WX for a weight on each pattern or, where that would not factorise, its diagonal after centring."""

    def __init__(self, basis: Basis, weights: np.ndarray) -> None:
        self.basis, self.weights, self.centre = basis, weights, None
        self.exact_root = self.root = sparse.csr_array(basis.transposed * np.sqrt(weights))
        """Terms by anything; its product with its transpose is the matrix."""
        if not basis.is_sparse:
            total = max(weights.sum(), 1e-300)
            self.centre = basis.transposed @ weights / total
            self.centre[0] = 0
            spread = np.maximum(basis.transposed.power(2) @ weights - total * self.centre**2, 0)
            self.root = sparse.diags_array(np.sqrt(spread), format="csr")
        order = basis.order
        self.ordered = sparse.csc_array(self.root[order] @ self.root[order].T)


class Equations:
    """The matrix A = strength * Gram + R'R, factorised."""

    def __init__(self, gram: Gram, strength: float, prior_root: Any) -> None:
        from scipy.sparse.linalg import splu

        self.gram, self.strength, self.prior_root = gram, strength, prior_root
        self.order, self.prior_transposed = gram.basis.order, prior_root.T
        ordered = prior_root[:, self.order]
        matrix = sparse.csc_array(strength * gram.ordered + ordered.T @ ordered)
        # Precisions can lie twenty orders apart, and rounding must not leave a zero pivot.
        matrix.setdiag(matrix.diagonal() * (1 + 1e-14))
        self.factor = splu(matrix, "NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True})

    def solve(self, right: np.ndarray) -> np.ndarray:
        centre, result = self.gram.centre, np.empty_like(right)
        if centre is not None:
            right = right - centre[:, None] * right[0]
        result[self.order] = self.factor.solve(right[self.order])
        if centre is not None:
            result[0] -= (centre[:, None] * result).sum(0)
        return result

    def noise(self, random: np.random.Generator, columns: int, exact: bool = False) -> np.ndarray:
        """Columns with the covariance A or, if `exact`, with the one that A stands in for."""
        root, centre = (self.gram.exact_root, None) if exact else (self.gram.root, self.gram.centre)
        noise = root @ random.standard_normal((root.shape[1], columns)) * np.sqrt(self.strength)
        noise += self.prior_transposed @ random.standard_normal((self.prior_root.shape[0], columns))
        return np.asarray(noise if centre is None else noise + centre[:, None] * noise[0])

    def solve_exactly(self, right: np.ndarray, start: np.ndarray, stopped: Stopped) -> np.ndarray:
        """Where A is only a stand-in, it preconditions conjugate gradients, all columns at once."""
        if self.gram.centre is None:
            return self.solve(right)

        def times(x: np.ndarray) -> np.ndarray:
            root = self.gram.exact_root
            return np.asarray(
                self.strength * (root @ (root.T @ x)) + self.prior_transposed @ (self.prior_root @ x)
            )

        point, residual = start.copy(), right - times(start)
        direction = self.solve(residual)
        error = (residual * direction).sum(0)
        for _ in range(MOST_ITERATIONS):
            # The error is about the squared distance from the solution, in posterior standard deviations.
            if error.max() <= TOLERANCE * len(right):
                break
            if stopped():
                raise Abandoned
            image = times(direction)
            step = error / np.maximum((direction * image).sum(0), 1e-300)
            point += step * direction
            residual -= step * image
            smooth = self.solve(residual)
            error, before = (residual * smooth).sum(0), error
            direction = smooth + error / np.maximum(before, 1e-300) * direction
        return point
