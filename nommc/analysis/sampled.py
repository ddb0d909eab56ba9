"""Draws of a regression's coefficients, with the topic assignments drawn along, from a copy of a chain."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from nommc.errors import ScriptError
from nommc.runtime.chain import Chain
from nommc.runtime.dirichlet import Evidence
from nommc.runtime.dmr import Dmr, DmrSampler
from nommc.runtime.driver import Driver, interruptibly, progress_bar
from nommc.runtime.evidence import draw_regressions, evidence_of
from nommc.runtime.logistic_normal import LogisticNormal
from nommc.runtime.memory import require
from nommc.runtime.optimise import Abandoned, Stopped
from nommc.runtime.priors import nodes_of
from nommc.runtime.regressed import Regressed
from nommc.runtime.sampling import side_trip
from nommc.runtime.setup import whole_number
from nommc.syntax.diagnostics import hint

MOST = 1 << 30
AfterSweep = Callable[[np.random.Generator, Stopped, bool], None]


@dataclass(frozen=True)
class Schedule:
    samples: int = 400
    thin: int = 2
    """Sweeps between two samples."""
    warmup: int = 60
    """Samples that are dropped, while the sampler is tuned and leaves the optimum."""

    def __post_init__(self) -> None:
        for name, least in (("samples", 2), ("thin", 1), ("warmup", 0)):
            whole_number(name, getattr(self, name), least, MOST)

    @staticmethod
    def of(settings: Mapping[str, int]) -> Schedule:
        for name in settings.keys() - vars(Schedule()):
            raise ScriptError(f"there is no setting {name!r}. {hint(name, vars(Schedule()))}")
        return Schedule(**settings)


@dataclass(frozen=True)
class Draws:
    kept: np.ndarray
    """The design's columns that are drawn here: all but those of graphs over single documents."""
    coefficients: np.ndarray
    """Samples by terms by outcomes. They are doubles where a covariate such as a Unix time needs it."""
    precisions: np.ndarray
    covariances: np.ndarray | None


def _empty(prior: Regressed, samples: int) -> Draws:
    design, keep = prior.design, np.ones(len(prior.design.terms), bool)
    for field in design.fields:
        keep[field.start : field.start + field.size] = field.kind != "graph" or field.size < len(
            design.pattern
        )
    shape, full = (samples, int(keep.sum()), prior.outcomes), isinstance(prior, LogisticNormal) and prior.full
    far = (np.abs(prior.basis.centre) > 1e3 * prior.basis.spread).any()
    cells = samples * prior.outcomes * (shape[1] * (1 + far) + full * prior.outcomes)
    require({"the sampled coefficients": 6.0 * cells}, "Ask for fewer samples.")
    return Draws(
        np.flatnonzero(keep),
        np.empty(shape, np.float64 if far else np.float32),
        np.empty((samples, len(prior.precisions))),
        np.empty((samples, prior.outcomes, prior.outcomes), np.float32) if full else None,
    )


def _own_regressions(chain: Chain) -> AfterSweep:
    hypers, network = chain.sources.hypers, chain.plan.network
    samplers = {name: DmrSampler(hyper) for name, hyper in hypers.items() if isinstance(hyper, Dmr)}

    def draw(random: np.random.Generator, stopped: Stopped, tune: bool) -> None:
        for name, sampler in samplers.items():
            evidence: list[Evidence] = [evidence_of(chain, node.name) for node in nodes_of(network, name)]
            sampler.draw(evidence, random, stopped, tune)
        if samplers:
            chain.refresh_priors()

    return draw


def sample(
    driver: Driver,
    prior: Regressed,
    schedule: Schedule,
    progress: bool | None,
    also: AfterSweep = lambda *_: None,
) -> Draws:
    """Every regression in the model is drawn, and the other priors are held. `also` draws one outside it."""
    chain, draws, done = driver.chain, _empty(prior, schedule.samples), 0
    own, total = _own_regressions(chain), (schedule.warmup + schedule.samples) * schedule.thin

    def work(stopped: Stopped) -> None:
        nonlocal done
        while done < total:
            chain.sweep(driver.sweeps + (done := done + 1))
            if stopped():
                return
            draw_regressions(chain, stopped)
            if done % schedule.thin == 0:
                number, random = done // schedule.thin - 1 - schedule.warmup, chain.random(MOST)
                own(random, stopped, number < 0)
                also(random, stopped, number < 0)
                if number >= 0:
                    _keep(prior, draws, number)

    def until_stopped(stopped: Stopped) -> None:
        with suppress(Abandoned):
            work(stopped)

    with side_trip(chain), progress_bar(total, progress) as show:
        interruptibly(chain, until_stopped, lambda: show(done, []))
        show(total, [])
    return draws


def _keep(prior: Regressed, draws: Draws, number: int) -> None:
    draws.coefficients[number], draws.precisions[number] = prior.reported()[draws.kept], prior.precisions
    if draws.covariances is not None and isinstance(prior, LogisticNormal):
        draws.covariances[number] = prior.covariance
