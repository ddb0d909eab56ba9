"""Fits on a Dask cluster of this machine's own: speed, bytes between workers, and each process's memory."""

from __future__ import annotations

import statistics
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

import nommc
from benchmarks import corpora
from benchmarks.harness import (
    SEED,
    Columns,
    Settings,
    duration,
    fresh,
    megabytes,
    peak_memory,
    print_table,
    seconds,
    verdict,
)
from benchmarks.reading import write_synthetic
from nommc.plan.layout import padded
from nommc.plan.sparse import FEWEST_VALUES, LISTED_SHARE

TOPICS, WARM_SWEEPS, TIMED_SWEEPS, REPEATS = 100, 50, 50, 3
LEAST_SPEED = 0.7
MILLIONS, FILES, WORKERS = 200, 40, 4
MOST_OVER_SHARE = 1.5


@contextmanager
def local_cluster(workers: int) -> Iterator[Any]:
    from distributed import Client, LocalCluster

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None, "memory_limit": 0}
    # Even without a dashboard a scheduler answers HTTP, by default on a port that another may have.
    quiet = {"dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=workers, scheduler_kwargs=quiet, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def predicted_bytes(workers: int, groups: int, counts: np.ndarray) -> int:
    """The manual's model of what LDA's workers send in a sweep, given its counts by term and topic."""
    terms, width = len(counts), padded(counts.shape[1])
    listed = (np.count_nonzero(counts, 1) <= LISTED_SHARE * counts.shape[1]) & (
        counts.shape[1] >= FEWEST_VALUES
    )
    plain, lists = counts[~listed], counts[listed]
    table = terms * width // 8 + np.count_nonzero(plain) + np.count_nonzero(plain > 127)
    table += 5 * len(lists) + 3 * np.count_nonzero(lists) + np.count_nonzero(lists > 31)
    return int(workers * (table + 8 * groups * width) + 2 * (workers - 1) * groups * width)


def word_counts(fit: nommc.Fit) -> np.ndarray:
    counts = np.zeros((fit.sizes["V"], fit.sizes["K"]), np.int64)
    np.add.at(counts, (fit.state("w"), fit.state("z")), 1)
    return counts


def _write_parts(folder: Path, texts: list[Any]) -> None:
    import pyarrow
    import pyarrow.parquet

    for number, rows in enumerate(np.array_split(np.arange(len(texts)), 8)):
        table = pyarrow.table({"text": [texts[row] for row in rows]})
        pyarrow.parquet.write_table(table, folder / f"part-{number}.parquet")


def _race(data: Columns, settings: Settings) -> tuple[list[Sequence[object]], list[Sequence[object]]]:
    model, timed = nommc.compile("lda"), settings.sweeps(TIMED_SWEEPS)
    options: dict[str, Any] = {"K": TOPICS, "seed": SEED, "sweeps": 0, "groups": 16, "progress": False}
    with tempfile.TemporaryDirectory() as folder, local_cluster(2) as client:
        _write_parts(Path(folder), data["text"])
        here = model.fit(folder, threads=2, **options)
        there: Any = model.fit(folder, client=client, **options)
        traffic: list[Sequence[object]] = []
        for sweeps in (1, 9, settings.sweeps(WARM_SWEEPS) - 10 * (not settings.quick)):
            there.sweep(sweeps - 1).sweep(1)
            sent = there._driver.bytes_a_sweep
            ends = (word_counts(here.sweep(count)) for count in (sweeps - 1, 1))
            expected = statistics.mean(predicted_bytes(2, options["groups"], counts) for counts in ends)
            traffic.append(
                (here.sweeps, f"{sent / 1e6:.2f} MB", f"{expected / 1e6:.2f} MB", f"{sent / expected:.2f}")
            )
        times = [[seconds(fit.sweep, timed) / timed for fit in (here, there)] for _ in range(REPEATS)]
        same = np.array_equal(here.state("z"), there.gather().state("z"))
    threads, workers = map(statistics.median, zip(*times, strict=True))
    speed = threads / workers
    row = (
        duration(threads),
        duration(workers),
        f"{speed:.0%}",
        verdict(speed >= LEAST_SPEED),
        "yes" if same else "**no**",
    )
    return [row], traffic


def speed(settings: Settings) -> None:
    race, traffic = fresh(_race, corpora.imdb(settings), settings, threads=1)
    print_table(
        "Two workers against two threads, IMDB",
        f"LDA at K = {TOPICS} with 16 groups, priors learned. Time a sweep after {WARM_SWEEPS} sweeps, the "
        f"median of {REPEATS} runs of {TIMED_SWEEPS} taken in turns. The target is {LEAST_SPEED:.0%}.",
        ["Two threads", "Two one-thread workers", "Speed", "Target", "Same state"],
        race,
    )
    print_table(
        "Bytes between workers, IMDB",
        "What the two workers sent each other in one sweep, against the cost model at "
        "the mean of the counts before and after.",
        ["Sweep", "Sent", "Model", "Ratio"],
        traffic,
    )


def _fit(folder: Path, scratch: Path, **options: Any) -> float:
    start = time.perf_counter()
    fit = nommc.compile("lda").fit(folder, K=TOPICS, seed=SEED, sweeps=10, progress=False, **options)
    fit.save(scratch / ("sharded" if "client" in options else "whole.nommc"))
    fit.top_terms()
    return time.perf_counter() - start


def _alone(folder: Path, scratch: Path) -> tuple[int, int, float]:
    idle, elapsed = peak_memory(), _fit(folder, scratch)
    return idle, peak_memory(), elapsed


def _spread(folder: Path, scratch: Path) -> tuple[dict[str, tuple[int, int]], float]:
    def peaks() -> dict[str, int]:
        workers = client.run(peak_memory).values()
        return {"client and scheduler": peak_memory()} | {f"worker {n}": p for n, p in enumerate(workers, 1)}

    with local_cluster(WORKERS) as client:
        idle, elapsed = peaks(), _fit(folder, scratch, client=client)
        return {name: (idle[name], peak) for name, peak in peaks().items()}, elapsed


def memory(settings: Settings) -> None:
    millions = 2 if settings.quick else MILLIONS
    with tempfile.TemporaryDirectory() as name:
        scratch, folder = Path(name), Path(name, "corpus")
        folder.mkdir()
        for number in range(FILES):
            write_synthetic(
                folder / f"part-{number}.jsonl", millions * 10**6 // FILES, listed=False, seed=number
            )
        peaks, elapsed = fresh(_spread, folder, scratch)
        idle, whole, alone = fresh(_alone, folder, scratch)
    share = (whole - idle) / WORKERS

    def row(name: str, idle: int, peak: int, judged: bool = True) -> Sequence[object]:
        ratio = (peak - idle) / share
        target = verdict(ratio <= MOST_OVER_SHARE) if judged else ""
        return name, megabytes(idle), megabytes(peak), f"{ratio:.2f}", target

    print_table(
        f"Memory on {WORKERS} workers, {millions}M tokens",
        f"Simulated raw text in {FILES} JSON Lines files. LDA at K = {TOPICS} is read, swept 10 times and "
        f"saved, in {duration(elapsed)} on the cluster and {duration(alone)} in one process. A share is "
        f"that process's growth over {WORKERS}; the target is at most {MOST_OVER_SHARE} shares.",
        ["Process", "Before", "Peak", "Growth in shares", "Target"],
        [row("one process alone", idle, whole, False), *(row(name, *each) for name, each in peaks.items())],
    )
