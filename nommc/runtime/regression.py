"""Responses regressed on a document's shares of a hidden variable, learned between sweeps."""

from __future__ import annotations

import numpy as np

from nommc.network.model import Node
from nommc.runtime.columns import Columns
from nommc.runtime.optimise import Stopped, maximise

STEPS = 25
RELATION_STEPS = 3
"""Each search starts where the last one ended."""
SHIFTS = 10
LARGEST_SAMPLE = 1 << 25
"""Pairs of documents times topics."""


class Regression:
    """`shares` is always documents by values, with zeros for an empty document."""

    def __init__(self, node: Node, columns: Columns) -> None:
        network = columns.network
        self.node, self.options = node, network.priors[node.prior or ""].options
        self.observed = columns.corpus.values[node.edges[0].output]
        self.coefficients = np.zeros(columns.sizes[network.variables[node.over or ""].range or ""])

    def parameters(self) -> dict[str, np.ndarray]:
        return {"coefficients": self.coefficients}

    def restore(self, parameters: dict[str, np.ndarray]) -> None:
        for name, value in parameters.items():
            setattr(self, name, value)

    def part(self, name: str) -> np.ndarray:
        """One of the arrays that the kernel reads."""
        raise NotImplementedError

    def log_likelihood(self, shares: np.ndarray) -> float:
        raise NotImplementedError

    def learn(self, shares: np.ndarray, stopped: Stopped) -> None:
        raise NotImplementedError

    def predict(self, shares: np.ndarray, trained: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class Linear(Regression):
    """Coefficients have a normal prior around the responses' mean, `sigma` of their deviations wide, so
    the responses' unit does not matter."""

    def __init__(self, node: Node, columns: Columns) -> None:
        super().__init__(node, columns)
        self.known = ~np.isnan(self.observed)
        values = self.observed[self.known]
        self.centre = float(values.mean()) if len(values) else 0.0
        self.spread = (float(values.std()) if len(values) else 0.0) or 1.0
        self.coefficients += self.centre
        self.variance = np.asarray(self.spread**2)

    def parameters(self) -> dict[str, np.ndarray]:
        return super().parameters() | {"variance": self.variance}

    def part(self, name: str) -> np.ndarray:
        # Shares sum to one, so standardising both sides changes nothing but what a float can hold.
        if name == "precision":
            return np.asarray(self.known * self.spread**2 / self.variance)
        return np.nan_to_num(
            ((self.observed if name == "response" else self.coefficients) - self.centre) / self.spread
        )

    def log_likelihood(self, shares: np.ndarray) -> float:
        errors = (self.observed - shares @ self.coefficients)[self.known]
        return float(
            -((errors**2).sum() / self.variance + len(errors) * np.log(2 * np.pi * self.variance)) / 2
        )

    def learn(self, shares: np.ndarray, stopped: Stopped) -> None:
        used = self.known & shares.any(1)
        x, y = shares[used], self.observed[used] - self.centre
        ridge = self.variance / (self.options["sigma"] * self.spread) ** 2
        slopes = np.linalg.solve(x.T @ x + ridge * np.eye(x.shape[1]), x.T @ y)
        self.coefficients = slopes + self.centre
        # One imagined document at the responses' own variance keeps a perfect fit from freezing the chain.
        self.variance = np.asarray((((y - x @ slopes) ** 2).sum() + self.spread**2) / (len(y) + 1))

    def predict(self, shares: np.ndarray, trained: np.ndarray) -> np.ndarray:
        return np.where(shares.any(1), shares @ self.coefficients, self.centre)


class Logistic(Regression):
    def part(self, name: str) -> np.ndarray:
        return np.nan_to_num(2 * self.observed - 1) if name == "response" else self.coefficients

    def _fit(self, shares: np.ndarray, coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        signs = self.part("response")
        losses = np.logaddexp(0, -signs * (shares @ coefficients))
        return -float(losses[signs != 0].sum()), shares.T @ (signs * -np.expm1(-losses))

    def log_likelihood(self, shares: np.ndarray) -> float:
        return self._fit(shares, self.coefficients)[0]

    def learn(self, shares: np.ndarray, stopped: Stopped) -> None:
        def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = self._fit(shares, point)
            pull = point / self.options["sigma"] ** 2
            return value - float(pull @ point) / 2, gradient - pull

        self.coefficients = maximise(objective, self.coefficients, STEPS, stopped)

    def predict(self, shares: np.ndarray, trained: np.ndarray) -> np.ndarray:
        return np.asarray(np.exp(-np.logaddexp(0, -(shares @ self.coefficients))))


class Relation(Regression):
    """A link weighs exp(coefficients . (shares * shares) + intercept). The parameters are those of a Poisson
    rate over all pairs of documents, whose sum is estimated from a fixed sample of pairs."""

    def __init__(self, node: Node, columns: Columns) -> None:
        super().__init__(node, columns)
        self.sources = columns.corpus.ancestors(columns.network.sequence_of(node.edges[0]))
        self.documents = len(columns.corpus.ids)
        self.intercept = np.asarray(0.0)

    def parameters(self) -> dict[str, np.ndarray]:
        return super().parameters() | {"intercept": self.intercept}

    def part(self, name: str) -> np.ndarray:
        return self.coefficients

    def _overlap(self, shares: np.ndarray) -> np.ndarray:
        from scipy.sparse import csr_array

        starts = np.searchsorted(self.sources, np.arange(self.documents + 1))
        links = csr_array((np.ones(len(self.sources)), self.observed, starts), (self.documents,) * 2)
        return np.asarray(np.einsum("mk,mk->k", shares, links @ shares))

    def log_likelihood(self, shares: np.ndarray) -> float:
        return float(self._overlap(shares) @ self.coefficients + len(self.sources) * self.intercept)

    def learn(self, shares: np.ndarray, stopped: Stopped) -> None:
        count, links = self.documents, len(self.sources)
        if not links:
            return
        # Each document is paired with those a few fixed steps on in one shuffled order.
        order = np.random.default_rng(0).permutation(count)[
            : max(LARGEST_SAMPLE // (SHIFTS * shares.shape[1]), 2)
        ]
        ring = shares[np.resize(order, len(order) + SHIFTS)].astype(np.float32)
        shifts = range(1, min(SHIFTS, len(order) - 1) + 1)
        pairs = np.concatenate([ring[: len(order)] * ring[shift : shift + len(order)] for shift in shifts])
        overlap = self._overlap(shares)

        def mean_rate(point: np.ndarray) -> tuple[float, np.ndarray]:
            """Its logarithm, and the gradient of that."""
            scores = pairs @ point.astype(np.float32)
            rates = np.exp(scores - scores.max())
            return float(scores.max()) + float(np.log(rates.mean(dtype=float))), rates @ pairs / rates.sum()

        def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
            (rate, slope), pull = mean_rate(point), self.options["penalty"] * point
            return float(overlap @ point - links * rate - pull @ point / 2), overlap - links * slope - pull

        self.coefficients = maximise(objective, self.coefficients, RELATION_STEPS, stopped)
        self.intercept = np.asarray(np.log(links / (count * (count - 1))) - mean_rate(self.coefficients)[0])

    def predict(self, shares: np.ndarray, trained: np.ndarray) -> np.ndarray:
        return np.asarray(np.exp((shares * self.coefficients) @ trained.T + self.intercept))


FAMILIES: dict[str, type[Regression]] = {"linear": Linear, "logistic": Logistic, "relation": Relation}
