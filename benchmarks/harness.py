"""What every case shares: its settings, fresh processes and Markdown tables."""

from __future__ import annotations

import multiprocessing
import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
Columns = Mapping[str, list[Any]]

ALPHA, BETA, SEED = 0.1, 0.01, 1
TIMED_SWEEPS = 20
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS")


@dataclass(frozen=True)
class Settings:
    data: Path
    output: Path
    curve_sweeps: int
    models: tuple[str, ...]
    """Those to run in the cases that have many; all if it is empty."""
    quick: bool
    """A few documents and a tenth of the sweeps: enough to see that everything runs."""

    def among(self, models: Iterable[str]) -> list[str]:
        return [model for model in models if model in self.models or not self.models]

    def sweeps(self, count: int) -> int:
        return max(count // 10, 2) if self.quick else count


@dataclass(frozen=True)
class Job:
    """One model on one corpus, as every library is asked to run it."""

    model: str
    data: Columns
    sizes: Mapping[str, int]
    threads: int = 1
    options: Mapping[str, Any] = field(default_factory=dict)
    """Further arguments of our `fit`."""
    seed: int = SEED


def fresh(function: Callable[..., T], *arguments: Any, threads: int = 1, **environment: str) -> T:
    """Call a function in a new interpreter, whose numerical libraries are held to that many threads."""
    before = dict(os.environ)
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, str(threads)) | environment)
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(function, *arguments).result()
    finally:
        for name in (*_THREAD_LIMITS, *environment):
            os.environ.pop(name)
        os.environ.update(before)


def seconds(function: Callable[..., object], *arguments: Any, **options: Any) -> float:
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def duration(value: float) -> str:
    return f"{value:.1f} s" if value >= 10 else f"{value:.2f} s" if value >= 1 else f"{value * 1000:.3g} ms"


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def print_table(title: str, method: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Rows appear as they are measured."""
    print(f"\n## {title}\n\n{method}\n")
    for lines in ([header, ["---"] * len(header)], rows):
        for row in lines:
            print("|", " | ".join(map(str, row)), "|", flush=True)
