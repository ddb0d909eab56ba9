"""Dirichlet-multinomial regression: alpha = exp(design @ coefficients), one row for each distinct design row."""

from __future__ import annotations

import numpy as np

from nommc.data.corpus import Design
from nommc.runtime.dirichlet import Dirichlet, Evidence
from nommc.runtime.optimise import Stopped, maximise

LOG_ALPHA_RANGE = (-23.0, 14.0)
INTERCEPT_SIGMA = 10.0
STEPS = 8
"""Each search starts where the last one ended, and the counts move on, so a few steps do."""


class Dmr(Dirichlet):
    def __init__(self, design: Design, coefficients: np.ndarray, sigma: float) -> None:
        self.design, self.sigma = design, sigma
        self.outcomes, self.learning = coefficients.shape[1], "vector"
        self.restore({"coefficients": coefficients})

    def parameters(self) -> dict[str, np.ndarray]:
        return {"coefficients": self.coefficients}

    def restore(self, parameters: dict[str, np.ndarray]) -> None:
        self.coefficients = parameters["coefficients"]
        """Terms by outcomes, on the user's scale."""
        self.values = self._alpha(self.coefficients)

    def _alpha(self, coefficients: np.ndarray) -> np.ndarray:
        return np.asarray(np.exp(np.clip(self.design.matrix @ coefficients, *LOG_ALPHA_RANGE)))

    def objective(
        self, evidence: list[Evidence], scale: Standardiser, standard: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """The log posterior of standardised coefficients, and its gradient."""
        alpha = self._alpha(scale.to_user(standard))
        slope = sum(np.subtract(*each.slopes(alpha)) for each in evidence) * alpha
        precision = np.full((len(standard), 1), self.sigma**-2.0)
        precision[0] = INTERCEPT_SIGMA**-2
        value = sum(each.log_likelihood(alpha) for each in evidence) - (precision * standard**2).sum() / 2
        return value, scale.pull_back(self.design.matrix.T @ slope) - precision * standard

    def learn(self, evidence: list[Evidence], stopped: Stopped) -> None:
        scale = Standardiser(self.design)
        # The curvature of a coefficient grows with the documents that have its term.
        root = np.sqrt(scale.mass / 4 + self.sigma**-2.0)[:, None]

        def conditioned(point: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = self.objective(evidence, scale, point / root)
            return value, gradient / root

        best = maximise(conditioned, scale.to_standard(self.coefficients) * root, STEPS, stopped)
        self.restore({"coefficients": scale.to_user(best / root)})


class Standardiser:
    """Numeric terms are centred and scaled, so that sigma means the same for years and for Unix times.
    Terms within [0, 1], such as indicators and splines, stay as they are. The matrix is never densified."""

    def __init__(self, design: Design) -> None:
        entries, terms = design.matrix.tocoo(), design.matrix.shape[1]
        weight = np.bincount(design.pattern, minlength=design.matrix.shape[0])[entries.row] / len(
            design.pattern
        )
        numeric = np.bincount(entries.col, (entries.data < 0) | (entries.data > 1), terms) > 0
        self.centre = np.where(numeric, np.bincount(entries.col, weight * entries.data, terms), 0)
        zeros = np.maximum(1 - np.bincount(entries.col, weight, terms), 0).round(12)
        square = np.bincount(entries.col, weight * (entries.data - self.centre[entries.col]) ** 2, terms)
        square += zeros * self.centre**2
        varies = np.sqrt(square) > 1e-12 * np.abs(self.centre)
        self.spread = np.where(numeric, np.where(varies, np.sqrt(square), np.abs(self.centre)), 1)
        self.mass = len(design.pattern) * square / self.spread**2

    def to_user(self, standard: np.ndarray) -> np.ndarray:
        user = standard / self.spread[:, None]
        user[0] -= (self.centre[:, None] * user).sum(0)
        return np.asarray(user)

    def to_standard(self, user: np.ndarray) -> np.ndarray:
        standard = user * self.spread[:, None]
        standard[0] += (self.centre[:, None] * user).sum(0)
        return np.asarray(standard)

    def pull_back(self, gradient: np.ndarray) -> np.ndarray:
        return np.asarray((gradient - self.centre[:, None] * gradient[0]) / self.spread[:, None])
