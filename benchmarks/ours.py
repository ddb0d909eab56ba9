"""Runs of nommc. Each is called in a fresh process, and times neither set-up nor scoring."""

from __future__ import annotations

import re
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import nommc
from benchmarks.harness import ALPHA, BETA, Job, seconds
from benchmarks.scoring import log_joint
from nommc.fit import Fit
from nommc.runtime.driver import FIRST_LEARNING


def start(job: Job, **options: Any) -> Fit:
    """The shipped scripts start at the priors that the peers are given."""
    options = {"learn": False, "sweeps": 0, **job.sizes, **job.options, **options}
    return nommc.compile(job.model).fit(
        job.data, seed=job.seed, threads=job.threads, progress=False, **options
    )


def score(fit: Fit, alpha: np.ndarray) -> float:
    return log_joint(np.diff(fit.corpus.offsets["m", "n"]), fit.corpus.values["w"], fit.state("z"), alpha)


def holding(job: Job, *priors: str) -> Job:
    """The job with these of its Dirichlet priors fixed, as the peers have them, while the rest is learned."""
    script = re.sub(rf"^  ({'|'.join(priors)}) = .*\n", "", nommc.compile(job.model).script, flags=re.M)
    starts = {"alpha": ALPHA, "beta": BETA}
    held = "".join(f"\n  {name} = dirichlet({starts[name]}, learn = none)" for name in priors)
    return replace(job, model=script.replace("priors:", "priors:" + held))


def time_a_sweep(job: Job, sweeps: int) -> float:
    """A job that learns is timed once learning has begun."""
    fit = start(job, sweeps=FIRST_LEARNING if job.options.get("learn") else 1)
    fit.log_joint()  # The trace's first point would otherwise pay for importing SciPy.
    return seconds(fit.sweep, sweeps, progress=False) / sweeps


def groups(job: Job) -> int:
    return start(job).groups


def learn_dmr(job: Job, sweeps: int) -> tuple[float, float]:
    """The time and the final log joint, with the regression learned and beta held, as tomotopy has them."""
    fit = start(holding(job, "beta"), learn=True)
    spent = seconds(fit.sweep, sweeps, progress=False)
    return spent, score(fit, fit.hyper("alpha"))


def curve(job: Job, sampler: str, sweeps: int) -> list[float]:
    """The log joint a word after each sweep, from sweep 0."""
    fit = start(job, sampler=sampler)
    values = [fit.log_joint()]
    for _ in range(sweeps):
        fit.sweep(1, progress=False)
        values.append(fit.log_joint())
    return [value / len(fit.corpus.values["w"]) for value in values]


def time_to_first_sweep(job: Job) -> float:
    return seconds(start, job, sweeps=1, learn=True)


def save_and_reload(job: Job) -> tuple[float, float, int]:
    """Seconds to save, seconds to load, and the file's size."""
    fit = start(job, sweeps=1)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.nommc")
        return seconds(fit.save, path), seconds(nommc.load, path), path.stat().st_size
