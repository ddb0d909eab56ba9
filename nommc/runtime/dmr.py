"""Dirichlet-multinomial regression: alpha = exp(design @ coefficients), for each distinct design row."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from nommc.data.corpus import Design
from nommc.runtime.ascent import Hamiltonian, NoAscent, ascend, dot
from nommc.runtime.dirichlet import Evidence, Histogram
from nommc.runtime.memory import allocate, require
from nommc.runtime.native import Job, useful_threads
from nommc.runtime.optimise import Abandoned, Stopped
from nommc.runtime.regressed import Regressed

if TYPE_CHECKING:
    from nommc.runtime.basis import Equations, Gram

LOG_ALPHA_RANGE = (-23.0, 14.0)
STEPS = 6
"""Each search starts where the last one ended, and the counts move on, so a few steps do."""
MOST_CHUNKS, ENTRIES_A_TERM = 16, 32
"""A chunk of patterns has a gradient of its own, which must be worth adding up."""
BAND = 3.0
"""Outcomes whose information is within this factor share one factorisation."""


@dataclass(frozen=True)
class Counted:
    """Evidence from counts that are in no table."""

    cells: Histogram
    rows: Histogram
    incidence: None = None


class Likelihood:
    """One table's evidence, laid out by pattern for the C routine. Without evidence it only finds alpha."""

    def __init__(
        self, matrix: Any, outcomes: int, threads: int, evidence: Evidence | Counted | None = None
    ) -> None:
        (self.patterns, terms), self.outcomes, width = matrix.shape, outcomes, -(-outcomes // 8) * 8
        threads = useful_threads(threads, self.patterns * outcomes)
        chunks = min(
            matrix.nnz // (ENTRIES_A_TERM * terms), useful_threads(MOST_CHUNKS, self.patterns * outcomes)
        )
        chunks = max(chunks, 1) if evidence else threads
        self.threads, self.coefficients = min(threads, chunks), allocate((terms, width), "float64")
        self.sums = {
            "likelihood": np.zeros(chunks),
            "gradient": allocate((chunks, terms if evidence else 0, width), "float64"),
            "outcome_tables": np.zeros((chunks, width)),
            "pattern_tables": np.zeros(self.patterns),
        }
        self.job = Job("nomm_dmr.h", patterns=self.patterns, outcomes=outcomes, width=width, chunks=chunks)
        self.job.set(
            starts=matrix.indptr, term=matrix.indices, value=matrix.data, coefficients=self.coefficients
        )
        self.job.set(low=LOG_ALPHA_RANGE[0], high=LOG_ALPHA_RANGE[1], terms=self.sums["gradient"].shape[1])
        self.job.set(workspace=allocate((chunks, 4, width), "float64"), **self.sums)
        if evidence:
            self._take(evidence)

    def _tally(self, histogram: Histogram, pattern: np.ndarray) -> tuple[dict[str, np.ndarray], Any]:
        order = slice(None) if (pattern[1:] >= pattern[:-1]).all() else np.argsort(pattern, kind="stable")
        starts = np.searchsorted(pattern[order], np.arange(self.patterns + 1, dtype=pattern.dtype))
        return {"starts": starts, "count": histogram.count[order], "times": histogram.times[order]}, order

    def _take(self, evidence: Evidence | Counted) -> None:
        pattern = evidence.cells.index // self.outcomes
        cells, order = self._tally(evidence.cells, pattern)
        self.job.set(cells=cells, outcome=(evidence.cells.index - pattern * self.outcomes)[order])
        if evidence.incidence is None:
            self.job.set(rows=self._tally(evidence.rows, evidence.rows.index)[0])
            return
        row, component = evidence.incidence
        pattern = np.zeros(len(evidence.rows.count), np.int64)
        pattern[row] = component // self.outcomes
        rows, order = self._tally(evidence.rows, pattern)
        starts = np.concatenate([[0], np.cumsum(np.bincount(row, minlength=len(pattern))[order])])
        members = component[np.argsort(pattern[row], kind="stable")] % self.outcomes
        self.job.set(rows=rows, member_starts=starts, members=members)

    def _run(self, coefficients: np.ndarray) -> None:
        self.coefficients[:, : self.outcomes] = coefficients
        for array in self.sums.values():
            array.fill(0)
        self.job.run(self.threads)

    def alpha(self, coefficients: np.ndarray) -> np.ndarray:
        alpha = np.empty((self.patterns, self.outcomes))
        self.job.set(alpha=alpha)
        self._run(coefficients)
        return alpha

    def __call__(self, coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        self._run(coefficients)
        return float(self.sums["likelihood"].sum()), self.sums["gradient"].sum(0)[:, : self.outcomes]


class Objective:
    """The log posterior of standardised coefficients, and its gradient."""

    def __init__(self, prior: Dmr, evidence: Sequence[Evidence | Counted], stopped: Stopped) -> None:
        self.prior, self.stopped = prior, stopped
        self.parts = [
            Likelihood(prior.basis.matrix, prior.outcomes, prior.threads, each) for each in evidence
        ]
        self.root, self.transposed = prior.prior_root, prior.prior_root.T
        self._last: tuple[np.ndarray | None, tuple[float, np.ndarray]] = None, (0, np.zeros(0))

    def __call__(self, standard: np.ndarray) -> tuple[float, np.ndarray]:
        if self.stopped():
            raise Abandoned
        if self._last[0] is not standard:
            ties = self.root @ standard
            value, gradient = -dot(ties, ties) / 2, -(self.transposed @ ties)
            for part in self.parts:
                more, slope = part(standard)
                value += more
                gradient += slope
            self._last = standard, (value, gradient)
        return self._last[1]

    def information(self, standard: np.ndarray) -> tuple[Gram, np.ndarray]:
        """The likelihood's curvature for outcome k is about strength[k] * X'WX, by the count of tables."""
        from nommc.runtime.basis import Gram

        self(standard)
        weights = np.sum([part.sums["pattern_tables"] for part in self.parts], 0)
        tables = np.sum([part.sums["outcome_tables"].sum(0) for part in self.parts], 0)[: self.prior.outcomes]
        strengths = np.nan_to_num(tables + 1) / (np.nan_to_num(tables).sum() + 1)
        return Gram(self.prior.basis, np.nan_to_num(weights)), strengths

    def common_frequency(self, standard: np.ndarray, tables: float) -> float:
        """Raising every alpha alike leaves the mean proportions, so there the curvature is well below the
        count of tables. This is the root of their ratio."""
        shift = np.zeros_like(standard)
        shift[0] = 0.1
        bend = dot(self(standard - shift)[1] - self(standard + shift)[1], shift) / (2 * 0.1**2)
        return float(np.sqrt(np.clip(bend / (tables + 1), 1 / 16, 1)))


class Curvature:
    """A stand-in for the Hessian: sparse equations for each band of outcomes."""

    def __init__(self, gram: Gram, strengths: np.ndarray, prior_root: Any) -> None:
        from nommc.runtime.basis import Equations

        self.shape, self.prior_root = (prior_root.shape[1], len(strengths)), prior_root
        bands = np.floor(np.log(strengths.max() / strengths) / np.log(BAND)).clip(max=5)
        columns = (np.flatnonzero(bands == band) for band in np.unique(bands))
        self.bands: list[tuple[np.ndarray, Equations]] = [
            (at, Equations(gram, float(strengths[at].mean()), prior_root)) for at in columns
        ]

    def solve(self, right: np.ndarray) -> np.ndarray:
        result = np.empty(self.shape)
        for at, equations in self.bands:
            result[:, at] = equations.solve(right[:, at])
        return result

    def noise(self, random: np.random.Generator) -> np.ndarray:
        result = np.empty(self.shape)
        for at, equations in self.bands:
            result[:, at] = equations.noise(random, len(at))
        return result


class Dmr(Regressed):
    def __init__(self, design: Design, coefficients: np.ndarray, sigma: float) -> None:
        cells = float(coefficients.shape[1])
        needs = {
            "alpha": 24 * cells * design.matrix.shape[0],
            "the coefficients": 240 * cells * len(design.terms),
        }
        require(needs, "Use fewer terms or topics.")
        super().__init__(design, coefficients.shape[1], sigma)
        self.restore({"coefficients": coefficients})

    def restore(self, parameters: dict[str, np.ndarray]) -> None:
        super().restore(parameters)
        self.values = Likelihood(self.design.matrix, self.outcomes, self.threads).alpha(self.coefficients)

    def optimise(
        self,
        evidence: Sequence[Evidence | Counted],
        random: np.random.Generator,
        stopped: Stopped,
        steps: int = STEPS,
    ) -> None:
        """One step of stochastic EM. At a joint mode, precisions would run off to infinity, so they are
        drawn given coefficients from the normal approximation around the optimum."""
        objective, start = Objective(self, evidence, stopped), self.basis.to_standard(self.coefficients)
        try:
            curvature = Curvature(*objective.information(start), self.prior_root)
            best = ascend(objective, curvature.solve, start, steps)
        except (NoAscent, RuntimeError) as failure:  # SciPy reports a singular matrix so
            notice = (
                f"an optimisation of the dmr prior failed ({failure}); the last good coefficients were kept"
            )
            if notice not in self.notices:
                self.notices.append(notice)
                warnings.warn(notice, RuntimeWarning, stacklevel=2)
            return
        blurred = best + curvature.solve(curvature.noise(random)) if self.basis.prior.learned.any() else best
        self.settle(best, blurred, random)

    def settle(self, standard: np.ndarray, drawn: np.ndarray, random: np.random.Generator) -> None:
        precisions = self.basis.prior.draw_precisions(self.precisions, drawn, self.outcomes, random)
        self.restore({"coefficients": self.basis.to_user(standard), "precisions": precisions})


class DmrSampler:
    """Draws the coefficients given the counts, and then the precisions."""

    def __init__(self, prior: Dmr) -> None:
        self.prior, self.hamiltonian = prior, Hamiltonian()
        self.information: tuple[Gram, np.ndarray] | None = None
        self.curvature: Curvature | None = None

    def draw(
        self,
        evidence: Sequence[Evidence | Counted],
        random: np.random.Generator,
        stopped: Stopped,
        tune: bool,
    ) -> None:
        """The mass follows the coefficients only while the sampler is tuned."""
        prior = self.prior
        objective, point = Objective(prior, evidence, stopped), prior.basis.to_standard(prior.coefficients)
        if self.information is None or (tune and self.hamiltonian.tuned in (8, 24)):
            self.information, self.curvature = objective.information(point), None
            self.hamiltonian.slowest = objective.common_frequency(point, self.information[0].weights.sum())
        if self.curvature is None or self.curvature.prior_root is not prior.prior_root:
            self.curvature = Curvature(*self.information, prior.prior_root)
        momentum = self.curvature.noise(random)
        with np.errstate(over="ignore", invalid="ignore"):
            point = self.hamiltonian.move(objective, self.curvature.solve, point, momentum, random, tune)
        prior.settle(point, point, random)
