"""Each library's LDA as a curve of log joint against sampling time, followed until a rule stops it."""

from __future__ import annotations

import gzip
import itertools
import os
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import ours, peers
from benchmarks.harness import ALPHA, SEED, Job, seconds
from benchmarks.mallet import Mallet, training
from benchmarks.scoring import log_joint

STRIDE = 10
"""Sweeps between scores, which MALLET fixes."""
LAG, GRACE = 1.5, 0.2
_MANY = 100_000
_TOLERANCE = 1e-3


class Point(NamedTuple):
    sweeps: float
    seconds: float
    level: float


Curve = list[Point]
Report = Callable[[Point], bool]
"""Takes a point, and says whether to go on."""


def arrival(curve: Curve, level: float) -> Point | None:
    """Where the curve first has that level, between its points if need be."""
    for before, after in itertools.pairwise(curve):
        if after.level >= level:
            share = max(level - before.level, 0) / (after.level - before.level) if level > before.level else 0
            return Point(*(a + share * (b - a) for a, b in zip(before, after, strict=True)))
    return None


@dataclass(frozen=True)
class Rule:
    """A run ends at so many sweeps or at the level, or once it has lost to the best curve so far."""

    origin: float
    """The log joint of a random start."""
    sweeps: int = _MANY
    level: float = 0
    best: Curve | None = None

    def ends(self, point: Point) -> bool:
        if point.sweeps >= self.sweeps or point.level >= self.level:
            return True
        if not self.best or not (goal := arrival(self.best, self.level)):
            return False
        same = arrival(self.best, point.level) or goal
        return point.seconds > min(goal.seconds, max(LAG * same.seconds, GRACE * goal.seconds))


def origin(job: Job) -> float:
    numbers: dict[str, int] = {}
    texts, size = job.data["text"], job.sizes["K"]
    words = np.array([numbers.setdefault(word, len(numbers)) for text in texts for word in text])
    topics = np.random.default_rng(SEED).integers(size, size=len(words))
    return log_joint(np.array(list(map(len, texts))), words, topics, np.full(size, ALPHA))


def _nommc(job: Job, report: Report, folder: Path) -> None:
    fit, spent, tokens = ours.start(job), 0.0, job.tokens
    fit.log_joint()  # imports SciPy
    while True:
        spent += seconds(fit.sweep, STRIDE // 2, progress=False)
        if not report(Point(fit.sweeps, spent, fit.log_joint() / tokens)):
            return


def _tomotopy(job: Job, report: Report, folder: Path) -> None:
    import tomotopy

    if tomotopy.isa != os.environ.get("TOMOTOPY_ISA", tomotopy.isa):
        raise RuntimeError(f"tomotopy runs its {tomotopy.isa} build")
    model, spent, alpha = peers.tomotopy_ready(job), 0.0, np.full(job.sizes["K"], ALPHA)
    # The early points spare a run of many topics most of a stride.
    for sweeps in itertools.chain((1, 3), itertools.count(STRIDE // 2, STRIDE // 2)):
        spent += peers.tomotopy_train(model, job, sweeps - model.global_step)
        if not report(Point(sweeps, spent, peers.tomotopy_score(model, alpha))):
            return


def _mallet(job: Job, report: Report, folder: Path) -> None:
    arguments = (*training(job.sizes["K"], _MANY), "--num-threads", job.threads)
    with closing(Mallet(folder, job.data["text"]).watch(*arguments)) as points:
        for point in points:
            if not report(Point(*point)):
                return


def _watch_topica(job: Job, sampler: str, stride: int, report: Report) -> None:
    def progress(sweeps: int, total: int, state: dict[str, float]) -> None:
        if not report(Point(sweeps, time.perf_counter() - start, state["ll"])):
            raise KeyboardInterrupt  # the one exception that ends its fit

    fit, start = peers.topica_fit(job, sampler), time.perf_counter()
    with suppress(KeyboardInterrupt):
        fit(iters=_MANY, progress=progress, progress_interval=stride)


def _topica(sampler: str, stride: int, job: Job, report: Report, folder: Path) -> None:
    """It sets up and samples in one call. Setting up is what a first sweep takes beyond a second."""
    times: list[float] = []

    def note(point: Point) -> bool:
        times.append(point.seconds)
        return len(times) < 2

    _watch_topica(job, sampler, 1, note)
    setup = max(2 * times[0] - times[1], 0)
    _watch_topica(job, sampler, stride, lambda point: report(point._replace(seconds=point.seconds - setup)))


RUNNERS: dict[str, Callable[[Job, Report, Path], None]] = {
    "nommc": _nommc,
    "tomotopy": _tomotopy,
    "MALLET": _mallet,
    "topica sparse": partial(_topica, "sparse", STRIDE),
    "topica warp": partial(_topica, "warp", 2 * STRIDE),
}


def follow(name: str, job: Job, rule: Rule, folder: Path) -> Curve:
    """The folder is for the files of this job's corpus."""
    curve = [Point(0, 0, rule.origin)]

    def report(point: Point) -> bool:
        curve.append(point)
        return not rule.ends(point)

    RUNNERS[name](job, report, folder)
    return curve


def _score_state(path: Path, size: int) -> float:
    """MALLET and topica write a line a token, with its document first, its term fourth and its topic last."""
    with gzip.open(path, "rt", encoding="utf-8") as file:
        rows = [line.split() for line in file if not line.startswith("#")]
    documents, words, topics = (np.array([int(row[at]) for row in rows]) for at in (0, 3, -1))
    return log_joint(np.bincount(documents), words, topics, np.full(size, ALPHA))


def check_scores(job: Job) -> float:
    """The greatest difference between our formula and the log joints that MALLET and topica report."""
    warnings.simplefilter("ignore")  # that so few sweeps have not converged
    job, size = replace(job, threads=1), job.sizes["K"]
    with tempfile.TemporaryDirectory() as name:
        state, mallet = Path(name, "state.gz"), Mallet(Path(name), job.data["text"])
        ((_, _, reported),) = mallet.watch(*training(size, STRIDE), "--output-state", state)
        differences = [reported - _score_state(state, size)]
        for sampler in ("sparse", "warp"):
            # Its fit ends with a sweep more than it was asked for, which a longer fit reports.
            fit: Any = peers.topica_fit(job, sampler)
            fit(iters=STRIDE - 1, progress=False)
            fit.func.__self__.save_state(str(state))
            scored = _score_state(state, size)
            _watch_topica(job, sampler, STRIDE, partial(_compare, differences, scored))
    worst = max(map(abs, differences))
    if worst > _TOLERANCE:
        raise RuntimeError(f"the peers' log joints differ from ours by {differences}")
    return worst


def _compare(differences: list[float], scored: float, point: Point) -> bool:
    differences.append(point.level - scored)
    return False
