"""How topics vary with covariates: by the model's regression, or as plain averages by a column."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from nommc.analysis.effects import Posterior
from nommc.analysis.estimates import estimate
from nommc.data.factors import as_dates
from nommc.data.formula import BASES, parse_formula
from nommc.display.overview import Overview
from nommc.errors import DataError
from nommc.network.model import REGRESSIONS, Prior
from nommc.runtime.logistic_normal import LogisticNormal

CELLS, MOST_POINTS, MOST_LEVELS, BINS = 30_000, 120, 30, 40
"""The cells, topics by points, of one trend; its points; its levels; the bins of a plain average."""
MOST_TRENDS = 12
CURVES = (*BASES, "rw1", "rw2")
TIES = ("graph", "chain")
"""Terms whose single coefficients mean little."""
SUMMARY = ["estimate", "low", "high"]
MakePosterior = Callable[[str], Posterior]


@dataclass(frozen=True)
class Trend:
    kind: str
    """A curve, shares by levels, or the coefficients of terms."""
    title: str
    note: str
    points: list[Any]
    values: np.ndarray
    """Topics by points by the estimate, and the ends of its interval if it has one."""
    owner: str | None = None
    """Whose topics they are, if not the overview's in order."""
    dates: bool = False


def _values(table: Any, posterior: Posterior) -> np.ndarray:
    return np.asarray(table[SUMMARY].to_numpy().reshape(-1, len(posterior.topics), 3).swapaxes(0, 1))


def modelled(overview: Overview, sample: MakePosterior | None, notices: list[str]) -> Iterator[Trend]:
    for node in overview.network.nodes.values():
        if node.kind in REGRESSIONS:
            output = node.edges[0].output
            column = overview.corpus.recipe.get("columns", {}).get(output, output)
            note = f"Each topic's coefficient in the {node.kind} regression {node.name}."
            values = estimate(overview.chain, node).reshape(-1, 1, 1)
            yield Trend("terms", node.name, note, [column], values, overview.naming.owner(node.over))
    for prior, owner in designed(overview):
        if sample and len(overview.corpus.designs[prior.design or ""].terms) > 1:
            posterior = sample(prior.name)
            notices += posterior.notices
            yield from _regression(overview, prior, posterior, owner, notices)


def designed(overview: Overview) -> list[tuple[Prior, str]]:
    """The priors that are regressions, with the owners of their topics."""
    network = overview.network
    outputs = {node.prior: network.outcome(node) for node in network.nodes.values()}
    return [
        (prior, overview.naming.owner(outputs[prior.name].name))
        for prior in network.priors.values()
        if prior.design and prior.name in outputs and not outputs[prior.name].observed
    ]


def _regression(
    overview: Overview, prior: Prior, posterior: Posterior, owner: str, notices: list[str]
) -> Iterator[Trend]:
    state = overview.corpus.recipe["designs"][prior.design]
    factors, most = parse_formula(state["formula"]).factors, max(10, CELLS // len(posterior.topics))
    columns = {name for factor in factors if factor.function not in TIES for name in factor.columns()}
    note = "Expected share with a 95% interval, with other covariates at their mean."
    for column in [name for name in state.get("grids", {}) if name in columns][:MOST_TRENDS]:
        grid = state["grids"][column]
        points, dates = grid["values"], bool(grid.get("dates"))
        curve = "dates" in grid and len(points) > 2
        if curve:
            kept = np.linspace(0, len(points) - 1, min(len(points), MOST_POINTS, most)).round()
            points = [points[int(at)] for at in kept]
        elif len(points) > MOST_LEVELS:
            continue
        # A season that comes from the curve's own column would be sampled at random phases.
        seasons = [f.text for f in factors if curve and f.function == "seasonal" and column in f.columns()]
        seasons *= any(column in f.columns() for f in factors if f.text not in seasons)
        try:
            table = posterior.predict({column: list(as_dates(points)) if dates else points}, average=seasons)
        except DataError as error:
            notices.append(f"There is no curve for {column}: {error}")
            continue
        yield Trend(
            "curve" if curve else "levels", column, note, points, _values(table, posterior), owner, dates
        )
    hidden = [f.text for f in factors if f.function in (*CURVES, *TIES)]
    hidden += [f"{function}(" for function in (*CURVES, *TIES)]
    values = _values(posterior.effects(), posterior)
    clear = (np.abs(values[..., 0]) / (values[..., 2] - values[..., 1]).clip(1e-300)).max(0)
    plain = [at for at, term in enumerate(posterior.terms) if at and not any(h in term for h in hidden)]
    if plain := sorted(sorted(plain, key=lambda at: -clear[at])[:most]):
        scale = "log alpha" if prior.family == "dmr" else "centred logits"
        note = f"Changes in {scale}, with 95% intervals."
        yield Trend(
            "terms", "coefficients", note, [posterior.terms[at] for at in plain], values[:, plain], owner
        )


def correlations(overview: Overview) -> Iterator[tuple[str, np.ndarray]]:
    """Between the topics' logits, where a prior learns their covariance."""
    for prior, owner in designed(overview):
        hyper = overview.chain.sources.hypers[prior.name]
        if isinstance(hyper, LogisticNormal) and hyper.full and hyper.covariance is not None:
            deviations = np.sqrt(np.diag(hyper.covariance).clip(1e-30))
            yield owner, hyper.covariance / deviations / deviations[:, None]


def _averages(overview: Overview, groups: Any) -> np.ndarray:
    counts = (groups.T @ overview.document_topics).toarray()
    return np.asarray((counts / counts.sum(1, keepdims=True).clip(1e-300)).T[..., None])


def by_labels(overview: Overview, column: str, labels: list[Any], documents: Any) -> Trend:
    return Trend("levels", column, "Share of the tokens, as counted.", labels, _averages(overview, documents))


def by_numbers(overview: Overview, column: str, numbers: np.ndarray, dates: bool) -> Trend:
    """Many distinct numbers go into bins of about equally many documents."""
    from scipy.sparse import csr_array

    counted = np.flatnonzero(overview.document_topics.sum(1))
    numbers, edges = numbers[counted], np.unique(numbers[counted])
    if len(edges) > BINS:
        edges = np.unique(np.quantile(numbers, np.arange(BINS) / BINS, method="lower"))
    bins = np.searchsorted(edges, numbers, "right") - 1
    groups = csr_array((np.ones(len(bins)), (counted, bins)), (len(overview.corpus.ids), len(edges)))
    points = (np.bincount(bins, numbers) / np.bincount(bins)).tolist()
    kind, note = "curve" if len(points) > 2 else "levels", "Share of the tokens, as counted."
    return Trend(kind, column, note, points, _averages(overview, groups), dates=dates)
