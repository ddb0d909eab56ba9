"""The time and memory of each export of a large fit."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import nommc
from benchmarks import corpora
from benchmarks.harness import SEED, Settings, duration, fresh, print_table

COMMANDS = (
    "export run.nommc --list",
    "export run.nommc -o csv",
    "export run.nommc --to parquet -o parquet",
    "export run.nommc --to mallet -o mallet",
    "export run.nommc --to pyldavis -o vis.json",
    "fit lda --start mallet/state.gz --sweeps 0 --threads 1 -o back.nommc",
)


def _save(settings: Settings, path: Path) -> None:
    fit = nommc.compile("lda").fit(
        corpora.imdb(settings), K=100, sweeps=settings.sweeps(20), seed=SEED, threads=1
    )
    fit.save(path)


def _measure(command: str, folder: str) -> list[str]:
    start, words = time.perf_counter(), command.split()
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        [sys.executable, "-m", "nommc", *words], cwd=folder, stdout=quiet, stderr=quiet
    ) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise RuntimeError(f"nommc {command} failed")
    output = Path(folder, words[-1])
    size = sum(path.stat().st_size for path in (output, *output.glob("*")) if path.is_file())
    return [
        f"`{command}`",
        f"{size / 1e6:,.0f} MB",
        duration(time.perf_counter() - start),
        f"{usage.ru_maxrss / 1e3:,.0f} MB",
    ]


def export(settings: Settings) -> None:
    def rows() -> Iterator[list[str]]:
        with tempfile.TemporaryDirectory() as folder:
            # A child's peak memory starts at its parent's, so the corpus is kept out of this process.
            fresh(_save, settings, Path(folder, "run.nommc"))
            yield from (_measure(command, folder) for command in COMMANDS)

    print_table(
        "Exports of IMDB",
        "LDA with K = 100. Each command loads the fit, which is about all that the first does.",
        ["`nommc`", "Output", "Time", "Peak memory"],
        rows(),
    )
