"""`Model.fit` and `nommc.load`, given a client."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from nommc.cluster import partitioned
from nommc.cluster.driver import Cluster, GatheringDriver
from nommc.cluster.fit import ShardedFit
from nommc.cluster.partitioned import Job
from nommc.cluster.reading import partitions
from nommc.cluster.roles import check_splits
from nommc.fit import Fit
from nommc.runtime import saving, shards
from nommc.runtime.saving import PathLike

__all__ = ["Cluster", "Job", "load", "start"]

Running = tuple[bool | None, PathLike | None, float]
"""Whether to show progress, the checkpoint, and the seconds between saves."""


def start(model: Any, job: Job, cluster: Cluster, running: Running, here: Callable[[], Fit]) -> Fit:
    """`here` starts the fit on this machine, for any data that the workers cannot read themselves."""
    check_splits(job.plan)
    if not (files := partitions(job.data, job.options.get("format"))):
        return _adopted(here(), cluster)
    running = _checked(running, sharded=True)
    return ShardedFit(model, partitioned.start(job, files, cluster), *running)


def load(compiled: Callable[[str], Any], path: PathLike, cluster: Cluster, running: Running) -> Fit:
    running = _checked(running, sharded := shards.is_sharded(path))
    run = partitioned.load(path, cluster) if sharded else saving.load(path, None)
    model = compiled(run.script)
    return ShardedFit(model, run, *running) if sharded else _adopted(Fit(model, run, *running), cluster)


def _checked(running: Running, sharded: bool) -> Running:
    progress, checkpoint, seconds = running
    return progress, saving.checkpoint_path(checkpoint, seconds, sharded), seconds


def _adopted(fit: Fit, cluster: Cluster) -> Fit:
    fit._run.driver = GatheringDriver(fit._run, cluster)
    return fit
