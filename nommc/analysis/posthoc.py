"""A Dirichlet-multinomial regression of a finished fit's topic counts on covariates it never saw."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from nommc.analysis.effects import Posterior, coefficient_table
from nommc.analysis.naming import Names, titles
from nommc.analysis.sampled import Schedule, sample
from nommc.analysis.topics import Shares
from nommc.data.covariates import for_corpus, read_covariates
from nommc.errors import ScriptError
from nommc.runtime.dirichlet import Histogram
from nommc.runtime.dmr import Counted, Dmr, DmrSampler
from nommc.runtime.driver import Driver
from nommc.runtime.optimise import Stopped
from nommc.syntax import limits

if TYPE_CHECKING:
    import pandas as pd

ROUNDS, STEPS = 20, 25
"""Each round renews the curvature and the precisions."""


class PostHoc:
    """Made by `Fit.regress`. The coefficients are the optimum for the fit's state at that time."""

    def __init__(
        self,
        driver: Driver,
        data: Any,
        formula: str,
        var: str | None,
        sigma: float,
        options: dict[str, Any],
        names: Callable[[], Names],
    ) -> None:
        if (
            not isinstance(sigma, int | float)
            or not limits.SMALLEST_SETTING <= sigma <= limits.LARGEST_SETTING
        ):
            raise ScriptError(
                f"sigma must be a number from {limits.SMALLEST_SETTING:g} to {limits.LARGEST_SETTING:g}"
            )
        self._driver, self._var, self._state = driver, var, {"formula": formula}
        chain, self._names = driver.chain, names
        design, table = read_covariates(data, self._state, new=False, **options)
        self.topics = Shares(chain, var).names
        start = np.zeros((len(design.terms), len(self.topics)))
        self._prior = Dmr(for_corpus(design, table, chain.columns.corpus), start, sigma)
        self._prior.threads, evidence, random = (
            chain.threads_allowed,
            self._evidence(),
            np.random.default_rng(chain.seed),
        )
        for _ in range(ROUNDS):
            before = self._prior.coefficients
            self._prior.optimise([evidence], random, lambda: False, STEPS)
            if np.allclose(before, self._prior.coefficients, rtol=1e-9, atol=0):
                break
        self.notices = (*table.notices, *self._prior.notices)

    def _evidence(self) -> Counted:
        shares, pattern = Shares(self._driver.chain, self._var), self._prior.design.pattern.astype(np.int64)
        shares.add()
        counts, values = shares.counts.astype(np.int64), self._prior.values
        documents, topics = counts.nonzero()
        cells = Histogram.of(
            pattern[documents] * values.shape[1] + topics, counts[documents, topics], values.size
        )
        totals = counts.sum(1)
        return Counted(cells, Histogram.of(pattern[totals > 0], totals[totals > 0], len(values)))

    def coefficients(self) -> pd.DataFrame:
        """Changes in log alpha, by term and topic, on the covariates' own scale."""
        return coefficient_table(self._prior, titles(self.topics, self._names()))

    def alpha(self, data: Any = None, **options: Any) -> np.ndarray:
        """The Dirichlet prior over topics of each of the fit's documents, or of each row of `data`."""
        prior = self._prior
        if data is not None:
            design, _ = read_covariates(data, copy.deepcopy(self._state), new=True, **options)
            prior = Dmr(replace(design, fields=()), prior.coefficients, prior.sigma)
        return np.asarray(prior.values[prior.design.pattern])

    def posterior(self, progress: bool | None = None, **schedule: int) -> Posterior:
        """As `Fit.posterior`. Topics are drawn without the covariates, which pulls effects towards zero."""
        prior = copy.copy(self._prior)
        sampler = DmrSampler(prior)

        def draw(random: np.random.Generator, stopped: Stopped, tune: bool) -> None:
            sampler.draw([self._evidence()], random, stopped, tune)

        draws = sample(self._driver, prior, Schedule.of(schedule), progress, draw)
        return Posterior(prior, draws, self._state, self.topics, self._names)

    def effects(self, level: float = 0.95, **settings: Any) -> pd.DataFrame:
        return self.posterior(**settings).effects(level)
