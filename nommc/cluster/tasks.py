"""Whole fits as ordinary Dask tasks, one to a worker's thread."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from typing import Any, TypeVar

from nommc.cluster.driver import MOST_LOSSES
from nommc.cluster.team import workers_of
from nommc.errors import ClusterError

T = TypeVar("T")
S = TypeVar("S")


def results(client: Any, jobs: Iterable[tuple[Callable[[S], T], S]]) -> Iterator[T]:
    """Each function's result on its data, in order. Data that jobs share is sent once."""
    from distributed import KilledWorker

    waiting = list(jobs)
    for _ in range(MOST_LOSSES):
        workers_of(client)
        distinct = {id(data): data for _, data in waiting}
        sent = dict(zip(distinct, client.scatter(list(distinct.values()), hash=False), strict=True))
        futures = [client.submit(function, sent[id(data)], pure=False) for function, data in waiting]
        try:
            while waiting:
                yield futures[0].result()
                del futures[0], waiting[0]
            return
        except (CancelledError, KilledWorker):  # Dask runs a task again, but cannot replace lost data
            continue
        finally:
            if futures and client.status == "running":
                client.cancel(futures)
    raise ClusterError(
        f"workers were lost {MOST_LOSSES} times. They may be running out of memory; see their logs."
    )
