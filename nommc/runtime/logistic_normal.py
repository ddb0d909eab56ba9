"""Logistic-normal regression: a row's probabilities are the softmax of logits ~ N(design @ coefficients, S).

Adding a constant to a row's logits changes nothing, so logits, coefficients and S are all centred over the
outcomes. S is I / kappa, or is learned. The logits are part of the chain's state.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from nommc.data.corpus import Design
from nommc.errors import DataError, ScriptError
from nommc.runtime.dirichlet import allowed_mask, restriction
from nommc.runtime.geometry import Geometry
from nommc.runtime.memory import allocate, require
from nommc.runtime.native import Job, useful_threads
from nommc.runtime.optimise import Stopped
from nommc.runtime.regressed import Regressed

if TYPE_CHECKING:
    from nommc.runtime.basis import Equations

FIRST_PURPOSE = 1 << 20
"""Keeps the logits' random streams apart from a kernel's."""
SETTLING, AVERAGED = 16, 64
"""Steps after which logits have forgotten their start, and steps that a posterior mean is taken over."""


def centred(values: np.ndarray) -> np.ndarray:
    return np.asarray(values - values.mean(-1, keepdims=True))


def covariance_root(covariance: np.ndarray, kappa: float) -> np.ndarray:
    """The common shift gets the variance 1 / kappa, which makes the centred matrix regular."""
    try:
        return np.linalg.cholesky(
            centred(centred(covariance + covariance.T).T) / 2 + 1 / (kappa * len(covariance))
        )
    except np.linalg.LinAlgError:
        raise ScriptError("a logistic-normal covariance must be positive definite") from None


class LogisticNormal(Regressed):
    """`values` has each row's probabilities, with an axis for each index of the row."""

    def __init__(self, design: Design, geometry: Geometry, options: Mapping[str, float]) -> None:
        *shape, outcomes = self.shape = geometry.extents
        self.geometry, self.kappa, self.full = geometry, options["kappa"], bool(options.get("covariance"))
        needs = {f"the logits of {geometry.table.name}": 48.0 * prod(self.shape)}
        needs["the coefficients"] = 64.0 * outcomes * (len(design.terms) + outcomes * self.full)
        require(needs, "Use smaller sizes.")
        super().__init__(design, outcomes, options["sigma"])
        self.indices = np.indices(shape).reshape(len(shape), -1)
        self.documents = self.indices[geometry.table.document_axis or 0]
        self.pattern, self.allowed = design.pattern[self.documents], None
        if restriction(geometry):
            self.allowed = allowed_mask(geometry, self.documents).view(np.uint8)
        self.key(np.arange(len(design.pattern)))
        self.covariance = centred(np.eye(outcomes)) / self.kappa if self.full else None
        self.logits = np.zeros((len(self.documents), outcomes), np.float32)
        self._equations: Equations | None = None
        self.restore(self.parameters())

    def carried(self, design: Design, geometry: Geometry) -> LogisticNormal:
        """The trained prior, for new documents."""
        if geometry.extents[-1] != self.outcomes:
            raise DataError(f"{geometry.table.name} has logits only for the outcomes that training saw")
        options = {"kappa": self.kappa, "sigma": self.sigma, "covariance": self.full}
        new = LogisticNormal(replace(design, fields=()), geometry, options)
        new.restore(
            {key: value for key, value in self.parameters().items() if key in ("coefficients", "covariance")}
        )
        return new

    def key(self, documents: np.ndarray) -> None:
        """Gives each row a random stream, from its document's key and its other indices."""
        self.keys = documents.astype(np.uint64)[self.documents]
        for axis, index in enumerate(self.indices):
            if axis != self.geometry.table.document_axis:
                self.keys = self.keys * np.uint64(0x9E3779B97F4A7C15) + index.astype(np.uint64)

    def parameters(self) -> dict[str, np.ndarray]:
        own = {} if self.covariance is None else {"covariance": self.covariance}
        return super().parameters() | own | {"logits": self.logits.reshape(self.shape)}

    def restore(self, parameters: dict[str, np.ndarray]) -> None:
        """Without logits, each row starts at its mean."""
        super().restore(parameters)
        self._take(parameters.get("covariance", self.covariance))
        logits = parameters["logits"] if "logits" in parameters else self.means[self.pattern]
        self.logits = logits.reshape(-1, self.outcomes).astype(np.float32, copy=False)
        self.values = self._run(np.zeros_like(self.logits), self.logits, self.keys, steps=0)[1]

    def _take(self, covariance: np.ndarray | None) -> None:
        """Derives what follows from the coefficients and the covariance."""
        self.means = centred(self.design.matrix @ self.coefficients)
        """The mean logits of each distinct design row."""
        self.covariance, self.precision, self.root = covariance, None, None
        if covariance is not None:
            self.root = covariance_root(covariance, self.kappa)
            self.precision = np.linalg.inv(self.root @ self.root.T)

    def coloured(self, white: np.ndarray) -> np.ndarray:
        """Turns rows of standard normals into deviations of logits from their mean."""
        return centred(white / np.sqrt(self.kappa) if self.root is None else white @ self.root.T)

    def _whitened(self, deviations: np.ndarray) -> np.ndarray:
        deviations = centred(deviations)
        return np.asarray(
            deviations * np.sqrt(self.kappa) if self.root is None else deviations @ np.linalg.inv(self.root).T
        )

    def _run(
        self, counts: np.ndarray, start: np.ndarray, keys: np.ndarray, **settings: int
    ) -> tuple[Any, Any]:
        threads = useful_threads(self.threads, 4 * start.size)
        logits, chances = np.empty(start.shape, np.float32), np.empty(self.shape, np.float32)
        job = Job("nomm_logits.h", rows=len(start), outcomes=self.outcomes, keys=keys, pattern=self.pattern)
        job.set(
            means=self.means, counts=counts, allowed=self.allowed, kappa=self.kappa, precision=self.precision
        )
        job.set(before=start, after=logits, chances=chances, **settings)
        job.set(workspace=allocate((threads, 6 * 16, self.outcomes), "float32"))
        job.run(threads)
        return logits, chances

    def counts_of(self, array: np.ndarray) -> np.ndarray:
        """The kernel's table as rows by outcomes."""
        layout = self.geometry.table.counts
        if all(len(dim.axes) == 1 and not dim.packing for dim in layout):
            view = self.geometry.unpadded(array, layout).transpose(
                np.argsort([dim.axes[0] for dim in layout])
            )
            return np.ascontiguousarray(view, np.float32).reshape(-1, self.outcomes)
        counts, (cells, found) = np.zeros(self.shape, np.float32), self.geometry.nonzero(array, layout)
        counts[tuple(cells[axis] for axis in range(counts.ndim))] = found
        return counts.reshape(-1, self.outcomes)

    def fill(self, array: np.ndarray) -> None:
        """Writes the probabilities where the kernel reads them."""
        layout = self.geometry.table.prior
        self.geometry.unpadded(array, layout)[...] = self.values.transpose([dim.axes[0] for dim in layout])

    def redraw(self, counts: np.ndarray, seed: int, sweep: int, number: int, steps: int = 1) -> None:
        """Moves the logits, given the counts. `number` tells a model's priors apart."""
        stream = {"seed": seed, "sweep": sweep, "purpose": FIRST_PURPOSE + number}
        self.logits, self.values = self._run(counts, self.logits, self.keys, steps=steps, **stream)

    def posterior_mean(self, counts: np.ndarray) -> np.ndarray:
        """Each row's expected probabilities given counts, by Monte Carlo. All rows use the same random
        numbers, so equal counts and covariates give equal results."""
        start, keys = self.means[self.pattern], np.zeros_like(self.keys)
        chances = self._run(counts, start, keys, steps=SETTLING // 2 + AVERAGED, averaged=AVERAGED)[1]
        total = chances.sum(-1, keepdims=True, dtype=float)
        return np.asarray(chances / np.where(total > 0, total, 1))

    def log_density(self, counts: np.ndarray) -> float:
        """log p(draws, logits), with the density of the logits on their centred subspace."""
        logits = self.logits.astype(float)
        white = self._whitened(logits - self.means[self.pattern])
        log_scale = -(self.outcomes - 1) / 2 * np.log(self.kappa)
        if self.root is not None:
            log_scale = np.log(np.diag(self.root)).sum() + np.log(self.kappa) / 2
        constant = len(logits) * (log_scale + (self.outcomes - 1) / 2 * np.log(2 * np.pi))
        logits -= logits.max(
            1, keepdims=True, initial=-1e30, where=True if self.allowed is None else self.allowed > 0
        )
        masses = np.exp(
            logits, np.zeros_like(logits), where=True if self.allowed is None else self.allowed > 0
        ).sum(1)
        draws = (counts * logits).sum() - (counts.sum(1, dtype=float) * np.log(np.maximum(masses, 1))).sum()
        return float(draws - (white**2).sum() / 2 - constant)

    def draw(self, counts: np.ndarray, random: np.random.Generator, stopped: Stopped) -> None:
        """Gibbs' steps for the coefficients, the precisions and the covariance. Rows without counts would
        only slow them down, so those are integrated out, and drawn again at the end."""
        from scipy import sparse

        basis, used = self.basis, counts.any(1)
        pattern, logits = self.pattern[used], self.logits[used].astype(float)
        equations = self._equations_for(np.bincount(pattern, minlength=len(self.means)))
        members = (np.ones(len(pattern)), pattern, np.arange(len(pattern) + 1))
        sums = sparse.csc_array(members, (len(self.means), len(pattern))) @ logits
        # The coefficients' prior has the logits' covariance across outcomes, so one factor serves them all.
        right = self.kappa * (basis.transposed @ centred(sums))
        right += np.sqrt(self.kappa) * self.coloured(equations.noise(random, self.outcomes, exact=True))
        standard = centred(equations.solve_exactly(right, basis.to_standard(self.coefficients), stopped))
        white = self._whitened(standard) / np.sqrt(self.kappa)
        self.precisions = basis.prior.draw_precisions(self.precisions, white, self.outcomes - 1, random)
        self.coefficients, covariance = basis.to_user(standard), None
        if self.full:
            ties = self.prior_root @ standard / np.sqrt(self.kappa)
            residuals = centred(logits - (basis.matrix @ standard)[pattern])
            scatter = residuals.T @ residuals + ties.T @ ties
            covariance = self._draw_covariance(scatter, len(residuals) + len(standard), random)
        self._take(covariance)
        if len(idle := np.flatnonzero(~used)):
            self.logits = self.logits.copy()
            noise = self.coloured(random.standard_normal((len(idle), self.outcomes)))
            self.logits[idle] = self.means[self.pattern[idle]] + noise

    def _equations_for(self, weights: np.ndarray) -> Equations:
        from nommc.runtime.basis import Equations, Gram

        old = self._equations
        gram = old.gram if old and np.array_equal(old.gram.weights, weights) else Gram(self.basis, weights)
        if old is None or old.gram is not gram or old.prior_root is not self.prior_root:
            old = self._equations = Equations(gram, self.kappa, self.prior_root)
        return old

    def _draw_covariance(self, scatter: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
        """The prior is inverse Wishart, with the mean I / kappa and the weight of a row an outcome."""
        from scipy.linalg import helmert

        size, axes = self.outcomes - 1, helmert(self.outcomes)
        scale = np.linalg.cholesky(axes @ scatter @ axes.T + np.eye(size) * self.outcomes / self.kappa)
        bartlett = np.tril(random.standard_normal((size, size)), -1)
        bartlett += np.diag(np.sqrt(random.chisquare(2 * self.outcomes + count - np.arange(size))))
        root = np.linalg.solve(bartlett, scale.T) @ axes
        return np.asarray(root.T @ root)
