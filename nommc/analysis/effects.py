"""What sampled coefficients say: effects, predicted proportions, contrasts and curves, with intervals."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import product
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from nommc.analysis.naming import Names, with_names
from nommc.analysis.sampled import Draws
from nommc.errors import DataError, ScriptError
from nommc.runtime.logistic_normal import LogisticNormal
from nommc.runtime.memory import require
from nommc.runtime.regressed import Regressed
from nommc.runtime.setup import whole_number
from nommc.syntax.diagnostics import hint

if TYPE_CHECKING:
    import pandas as pd

NOISE_PAIRS = 500
"""Antithetic pairs of documents, over which a logistic normal's mean proportions are taken."""
BATCHES, FEW_EFFECTIVE, CHUNK = 10, 40, 1 << 22


def coefficient_table(prior: Regressed, topics: Sequence[Any]) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(prior.reported(), pd.Index(prior.design.terms, name="term"), list(topics))


def check_level(level: float) -> float:
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise ScriptError(f"level must lie between 0 and 1, as 0.95 does, and not be {level!r:.40}")
    return level


def _summary(draws: np.ndarray, level: float) -> dict[str, np.ndarray]:
    """Weibull's quantiles cover at their stated rate however few the draws; NumPy's default falls short."""
    flat, tail = draws.reshape(len(draws), -1), (1 - check_level(level)) / 2
    step, bounds = max(1, CHUNK // len(flat)), np.empty((2, flat.shape[1]))
    for at in range(0, flat.shape[1], step):
        bounds[:, at : at + step] = np.quantile(
            flat[:, at : at + step], [tail, 1 - tail], 0, method="weibull"
        )
    return {"estimate": flat.mean(0, dtype=float), "low": bounds[0], "high": bounds[1]}


def effective_samples(draws: np.ndarray) -> float:
    """The median over the coefficients of how many independent draws theirs are worth, by batch means."""
    size, flat = max(1, len(draws) // BATCHES), draws.reshape(len(draws), -1)
    flat = flat[: len(flat) // size * size, :: max(1, flat.shape[1] // 5000)].astype(float)
    between, whole = flat.reshape(-1, size, flat.shape[1]).mean(1).var(0, ddof=1), flat.var(0, ddof=1)
    worth = whole[between > 0] / between[between > 0] * (len(flat) // size)
    return float(min(np.median(worth), len(draws))) if len(worth) else float(len(draws))


class Posterior:
    """Made by `Fit.posterior`. Every table has the posterior mean, `estimate`, and a central interval, `low`
    to `high`. Covariates that are not chosen have their mean over the training documents."""

    def __init__(
        self,
        prior: Regressed,
        draws: Draws,
        state: dict[str, Any],
        topics: Sequence[Any],
        names: Callable[[], Names] = dict,
    ) -> None:
        self._names = names
        self._prior, self._draws, self._state, self.topics = prior, draws, state, list(topics)
        self.terms = [prior.design.terms[column] for column in draws.kept]
        self.draws = draws.coefficients
        """Samples by terms by topics."""
        self.effective_samples = effective_samples(self.draws)
        self.notices: tuple[str, ...] = ()
        if self.effective_samples < FEW_EFFECTIVE:
            self.notices = (
                f"The {len(self.draws)} samples are worth about {self.effective_samples:.0f} independent "
                "ones, so intervals may be too narrow. Raise samples or thin.",
            )

    def _table(self, rows: Mapping[str, Any], draws: np.ndarray, level: float, *notices: str) -> pd.DataFrame:
        """The draws are samples by rows by topics."""
        import pandas as pd

        labels = pd.DataFrame(rows, index=range(draws.shape[1]))
        frame = labels.iloc[np.arange(len(labels)).repeat(len(self.topics))].reset_index(drop=True)
        if clash := [name for name in ("topic", "name", "estimate", "low", "high") if name in frame]:
            frame = frame.rename(columns={name: f"{name} (covariate)" for name in clash})
        frame = frame.assign(topic=self.topics * len(labels), **_summary(draws, level))
        frame.attrs["notices"] = (*self.notices, *notices)
        return with_names(frame, self._names())

    def effects(self, level: float = 0.95) -> pd.DataFrame:
        """The coefficients: for dmr, changes in log alpha; for logistic_normal, in centred logits."""
        return self._table({"term": self.terms}, self.draws, level)

    def top_topics(self, term: str, n: int = 5, level: float = 0.95) -> pd.DataFrame:
        """The n topics that a term raises most, and the n that it lowers most."""
        at = _index(self.terms, term, "term")
        return _extremes(self._table({"term": [term]}, self.draws[:, at : at + 1], level), n)

    def top_features(self, topic: Any, n: int = 5, level: float = 0.95) -> pd.DataFrame:
        """The n terms that raise a topic most, and the n that lower it most. The intercept is left out."""
        import pandas as pd

        names = self._names()
        called = {name: number for number, name in names.items()} | {str(t): t for t in self.topics}
        at = _index(self.topics, called.get(str(topic), topic), "topic")
        summary = _summary(self.draws[:, 1:, at], level)
        frame = pd.DataFrame({"term": self.terms[1:], "topic": self.topics[at], **summary})
        return _extremes(with_names(frame, names), n)

    def _proportions(self, at: Any, average: Collection[str]) -> tuple[np.ndarray, dict[str, Any], list[str]]:
        from nommc.data.covariates import design_at

        design, table = design_at(
            self._state, _crossed(at), [average] if isinstance(average, str) else average
        )
        rows = design.matrix[design.pattern][:, self._draws.kept]
        shape = len(self.draws), rows.shape[0], len(self.topics)
        require({"the predictions": 24.0 * np.prod(shape, dtype=float)}, "Choose fewer covariates.")
        shares, white = np.empty(shape), np.random.default_rng(0).standard_normal((NOISE_PAIRS, shape[2]))
        for number, coefficients in enumerate(self.draws):
            weights = _exp(rows @ coefficients.astype(float))
            if isinstance(self._prior, LogisticNormal):
                noise = self._noise(self._prior, white, number)
                weights *= (1 / np.maximum(weights @ noise.T, 1e-300)) @ noise
            shares[number] = weights / weights.sum(1, keepdims=True)
        return shares, {name: list(cells) for name, cells in table.columns.items() if name}, table.notices

    def _noise(self, prior: LogisticNormal, white: np.ndarray, number: int) -> np.ndarray:
        if self._draws.covariances is None:
            deviations = white / np.sqrt(prior.kappa)
        else:
            variances, axes = np.linalg.eigh(self._draws.covariances[number].astype(float))
            deviations = white @ (axes * np.sqrt(variances.clip(0))) @ axes.T
        return _exp(np.concatenate([deviations, -deviations]))

    def predict(self, at: Any = None, level: float = 0.95, average: Collection[str] = ()) -> pd.DataFrame:
        """Expected topic proportions. `at` is a data frame of covariates, or maps columns to a value or a
        list of values, which are crossed. The terms listed in `average` are held at their mean."""
        shares, rows, notices = self._proportions(at, average)
        return self._table(rows, shares, level, *notices)

    def contrast(
        self, first: Any, second: Any, level: float = 0.95, average: Collection[str] = ()
    ) -> pd.DataFrame:
        """Expected proportions at the first covariates, less those at the second."""
        (ours, rows, notices), (theirs, others, more) = (
            self._proportions(at, average) for at in (first, second)
        )
        if ours.shape != theirs.shape and theirs.shape[1] != 1:
            raise DataError(
                f"a contrast cannot pair {ours.shape[1]} rows of covariates with {theirs.shape[1]}"
            )
        rows = {name: cells for name, cells in rows.items() if len(cells) > 1 or others.get(name) == cells}
        return self._table(rows, ours - theirs, level, *notices, *more)

    def curve(
        self,
        column: str,
        at: Mapping[str, Any] | None = None,
        level: float = 0.95,
        average: Collection[str] = (),
    ) -> pd.DataFrame:
        """`predict` along a column's training values: one curve for each combination in `at`."""
        from nommc.data.factors import as_dates

        grids = self._state.get("grids", {})
        grid = grids[list(grids)[_index(list(grids), column, "column with a range of values")]]
        values = list(as_dates(grid["values"])) if grid.get("dates") else grid["values"]
        return self.predict({column: values, **(at or {})}, level, average)

    def precisions(self, level: float = 0.95) -> pd.DataFrame:
        """The precision of each structured term, or of each of its edges."""
        import pandas as pd

        names = pd.DataFrame(self._prior.basis.prior.names, columns=["term", "edge"])
        return names.assign(**_summary(self._draws.precisions, level))

    def correlations(self, level: float = 0.95) -> pd.DataFrame:
        """Between the centred logits of each pair of topics, where the covariance is learned."""
        if (covariances := self._draws.covariances) is None:
            raise ScriptError(
                "the prior has no learned covariance; see logistic_normal(f, covariance = full)"
            )
        deviations = np.sqrt(np.einsum("skk->sk", covariances).clip(1e-30))
        correlations = covariances / deviations[:, None] / deviations[..., None]
        return with_names(self._table({"with": self.topics}, correlations, level), self._names(), "with")


def _exp(logits: np.ndarray) -> np.ndarray:
    return np.asarray(np.exp(logits - logits.max(1, keepdims=True)))


def _index(known: list[Any], name: Any, what: str) -> int:
    texts = list(map(str, known))
    if str(name) not in texts:
        raise ScriptError(f"the regression has no {what} {name!r:.80}. {hint(str(name), texts)}")
    return texts.index(str(name))


def _extremes(frame: pd.DataFrame, n: int) -> pd.DataFrame:
    rank, n = np.arange(len(frame)), whole_number("n", n, 1, 1 << 30)
    ordered = frame.sort_values("estimate", ascending=False, kind="stable")
    return ordered[(rank < n) | (rank >= len(frame) - n)].reset_index(drop=True)


def _crossed(at: Any) -> Any:
    if not isinstance(at, Mapping | None):
        return at
    if not at:
        return {"": [None]}
    options = [
        list(values) if np.iterable(values) and not isinstance(values, str | Mapping) else [values]
        for values in at.values()
    ]
    return dict(zip(at, map(list, zip(*product(*options), strict=True)), strict=False))
