"""What every case shares: its settings, fresh processes and Markdown tables."""

from __future__ import annotations

import json
import multiprocessing
import os
import resource
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
Columns = Mapping[str, list[Any]]
Rows = Iterator[list[object]]

ALPHA, BETA, SEED = 0.1, 0.01, 1
TIMED_SWEEPS = 20
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS")
_MEASURED: set[str] = set()


@dataclass(frozen=True)
class Settings:
    data: Path
    output: Path
    curve_sweeps: int
    quick: bool
    """A few documents and a tenth of the sweeps: enough to see that everything runs."""
    ours_only: bool = False
    """Take the peers' results from an earlier run, where it has them."""
    level_sweeps: int | None = None
    rows: tuple[str, ...] = field(default=(), compare=False)
    """What follows the case's name, as in `lda:nips:20,100`: for each part of a row, the values to run."""

    def wants(self, *row: object) -> bool:
        pairs = zip(self.rows, row, strict=False)
        return all(not wanted or str(part).lower() in wanted.lower().split(",") for wanted, part in pairs)

    def among(self, models: Iterable[str]) -> list[str]:
        return list(filter(self.wants, models))

    def kept(self, key: str, measure: Callable[[], Any]) -> Any:
        """A peer's result, measured once a run and written down for `ours_only`."""
        path = self.output / ("peers-quick.json" if self.quick else "peers.json")
        known = json.loads(path.read_text()) if path.exists() else {}
        if key not in known or not (self.ours_only or key in _MEASURED):
            known[key] = measure()
            _MEASURED.add(key)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(known))
        return known[key]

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

    @property
    def title(self) -> str:
        return " ".join([f"`{self.model}`", *(f"{name}={size}" for name, size in self.sizes.items())])

    @property
    def tokens(self) -> int:
        return sum(map(len, self.data["text"]))


def thread_limits(threads: int) -> dict[str, str]:
    return dict.fromkeys(_THREAD_LIMITS, str(threads))


def fresh(function: Callable[..., T], *arguments: Any, threads: int = 1, **environment: str) -> T:
    """Call a function in a new interpreter, whose numerical libraries are held to that many threads."""
    before = dict(os.environ)
    os.environ.update(thread_limits(threads) | environment)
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


def peak_memory() -> int:
    """Of this process, in bytes."""
    if sys.platform == "linux":  # where ru_maxrss would include the parent's peak
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.0f} MB"


def duration(value: float) -> str:
    return f"{value:.1f} s" if value >= 10 else f"{value:.2f} s" if value >= 1 else f"{value * 1000:.3g} ms"


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def at_least(ratio: float, target: float) -> list[str]:
    return [f"{ratio:.{1 if target >= 2 else 2}f}x", f"{target}x", verdict(ratio >= target)]


def at_most(ratio: float, target: float) -> list[str]:
    return [f"{ratio:.2f}x", f"at most {target}x", verdict(ratio <= target)]


def print_table(title: str, method: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Rows appear as they are measured."""
    print(f"\n## {title}\n\n{method}\n")
    for lines in ([header, ["---"] * len(header)], rows):
        for row in lines:
            print("|", " | ".join(map(str, row)), "|", flush=True)
