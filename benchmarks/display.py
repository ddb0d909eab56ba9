"""How long a person waits: for the package to start, and for a report."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import nommc
from benchmarks import corpora
from benchmarks.harness import SEED, Settings, duration, print_table, seconds, verdict

REPEATS, SWEEPS = 7, 100


def _python(*arguments: object) -> float:
    command = [sys.executable, *map(str, arguments)]
    return seconds(subprocess.run, command, check=True, stdout=subprocess.DEVNULL)


def imports(settings: Settings) -> None:
    def rows() -> Iterator[Sequence[object]]:
        commands = {"`import nommc`": ("-c", "import nommc"), "`nommc --help`": ("-m", "nommc", "--help")}
        for name, arguments in commands.items():
            median = sorted(_python(*arguments) for _ in range(REPEATS))[REPEATS // 2]
            yield [name, duration(median), verdict(median < 0.3)]

    method = f"A new process, with Python's own start; the median of {REPEATS} runs."
    print_table("Starting", method, ["Command", "Time", "Under 0.3 s"], rows())


def report(settings: Settings) -> None:
    def rows(folder: str) -> Iterator[Sequence[object]]:
        saved, page = Path(folder, "run.nommc"), Path(folder, "run.html")
        for topics in (100, 500):
            fit = nommc.compile("lda").fit(data, K=topics, sweeps=settings.sweeps(SWEEPS), seed=SEED)
            fit.save(saved)
            spent = _python("-m", "nommc", "report", saved, "-o", page)
            yield [topics, f"{page.stat().st_size / 1e6:.1f} MB", duration(spent), verdict(spent < 15)]

    data = corpora.imdb(settings)
    method = f"`nommc report` in a new process, with loading, on LDA after {settings.sweeps(SWEEPS)} sweeps."
    with tempfile.TemporaryDirectory() as folder:
        print_table("The report on IMDB", method, ["K", "Page", "Time", "Under 15 s"], rows(folder))
