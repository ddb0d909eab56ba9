"""Whole processes, from a file to a fit: their time and their peak memory."""

from __future__ import annotations

import lzma
import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import nommc
from benchmarks import corpora
from benchmarks.harness import (
    SEED,
    Rows,
    Settings,
    at_least,
    duration,
    fresh,
    megabytes,
    peak_memory,
    print_table,
    seconds,
    thread_limits,
    verdict,
)
from benchmarks.reading import SYNTHETIC_LENGTH, write_synthetic
from nommc.data.options import ReadOptions
from nommc.data.text import text_rules
from nommc.runtime.driver import FIRST_LEARNING, INTERVAL
from nommc.runtime.setup import thread_count

_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.executable, [sys.executable, *sys.argv[1:]], os.environ), 0)
print(time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(os.waitstatus_to_exitcode(status))
"""
"""A process inherits the peak of the one that starts it, so that one must be small."""
_TOMOTOPY = ("-m", "benchmarks.tomotopy_script")
_FIT = ("-m", "nommc", "fit", "lda")
_HUGE_TOPICS = 100


def _python(*arguments: object, threads: int, **environment: str) -> tuple[float, float, str]:
    """The seconds, the peak memory in bytes and the last line printed."""
    command = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, arguments)]
    done = subprocess.run(
        command, env=os.environ | thread_limits(threads) | environment, capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    *_, last, figures = done.stdout.splitlines()
    spent, peak = map(float, figures.split())
    return spent, peak, last


def memory(settings: Settings) -> None:
    def rows(data: Path, terms: Path) -> Rows:
        for size in filter(settings.wants, (100, 1000)):
            script = partial(_python, *_TOMOTOPY, data, terms, size, 2, 1, 1, threads=1)
            theirs = settings.kept(f"memory K={size}", script)[1]
            flags = (f"K={size}", "--sweeps", FIRST_LEARNING, "--threads", 1, "--vocab-file", terms)
            peak = _python(*_FIT, data, *flags, "--seed", SEED, threads=1)[1]
            yield [
                f"{size:,}",
                megabytes(theirs),
                megabytes(peak),
                f"{peak / theirs:.2f}",
                verdict(peak < theirs),
            ]

    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "imdb.ldac.xz")
        if settings.quick:
            data.write_bytes(lzma.compress("".join(corpora.lines(settings, data.name)).encode()))
        else:
            shutil.copy(settings.data / data.name, data)
        print_table(
            "Peak memory, IMDB",
            f"The whole process on one thread, from `{data.name}` to printed topics, past the first learning "
            f"of the priors: {FIRST_LEARNING} sweeps for `nommc fit`, and two with `optim_interval = 1` for "
            "a script that streams the documents into tomotopy.",
            ["K", "tomotopy", "nommc", "Ratio", "Below 1"],
            rows(data, settings.data / "imdb.vocab"),
        )


def csv(settings: Settings) -> None:
    threads, sweeps = thread_count(None), settings.sweeps(1000)

    def rows(folder: Path) -> Rows:
        data, stop, saved = folder / "sotu.csv", folder / "stop.txt", folder / "fit.nommc"
        corpora.sotu_paragraphs(settings).to_csv(data, index=False)
        flags = ("-o", saved, "--sweeps", sweeps, "--seed", SEED)
        spent, peak, _ = _python(*_FIT, data, *flags, threads=threads, NOMMC_CACHE=str(folder / "cache"))
        fit = nommc.load(saved)
        stop.write_text("\n".join(text_rules(ReadOptions(), "english").stop_words), "utf-8")
        job = (data, stop, fit.sizes["K"], sweeps, threads, INTERVAL, "--output", folder / "fit.bin")
        theirs, their_peak, tokens = settings.kept("csv", partial(_python, *_TOMOTOPY, *job, threads=threads))
        yield [
            f"{int(tokens):,}; {len(fit.corpus.values['w']):,}",
            *(f"{duration(theirs)}, {megabytes(their_peak)}", f"{duration(spent)}, {megabytes(peak)}"),
            *at_least(theirs / spent, 3),
        ]

    with tempfile.TemporaryDirectory() as folder:
        print_table(
            "From a CSV file to a saved fit",
            f"`nommc fit lda sotu.csv -o fit.nommc`, with an empty build cache: the State of the Union's "
            f"paragraphs as raw text, the script's K, {sweeps:,} sweeps and {threads} threads. The script "
            f"for tomotopy has the same stop words and least count, learns its prior every {INTERVAL} "
            "sweeps too, saves its model and prints the topics.",
            ["Tokens: tomotopy; nommc", "tomotopy", "nommc", "Ratio", "Target", ""],
            rows(Path(folder)),
        )


def _through_python(path: Path, sweeps: int) -> tuple[float, float, float, int, int]:
    start = time.perf_counter()
    fit = nommc.compile("lda").fit(path, K=_HUGE_TOPICS, sweeps=0, seed=SEED, progress=False)
    ready = time.perf_counter() - start
    sampling = seconds(fit.sweep, sweeps, progress=False)
    return ready, sampling, seconds(fit.proportions) + seconds(fit.top_terms), peak_memory(), fit.groups


def huge(settings: Settings) -> None:
    tokens, threads = 10**5 if settings.quick else 10**8, thread_count(None)

    def rows(path: Path) -> Rows:
        write_synthetic(path, tokens, listed=False)
        if settings.wants("python"):
            ready, sampling, results, peak, groups = fresh(
                _through_python, path, FIRST_LEARNING, threads=threads
            )
            parts = (
                f"{duration(ready)} to the first sweep, {duration(sampling / FIRST_LEARNING)} a sweep in "
                f"{groups} groups, {duration(results)} for terms and proportions"
            )
            yield [
                "Python",
                duration(ready + sampling + results),
                parts,
                megabytes(peak),
                f"{peak / tokens:.0f}",
            ]
        if settings.wants("command"):
            flags = (f"K={_HUGE_TOPICS}", "--sweeps", 2, "--seed", SEED, "-o", path.with_suffix(".nommc"))
            spent, most, _ = _python(*_FIT, path, *flags, threads=threads)
            parts = "Two sweeps, saving and printing the topics"
            yield ["`nommc fit`", duration(spent), parts, megabytes(most), f"{most / tokens:.0f}"]

    with tempfile.TemporaryDirectory() as folder:
        print_table(
            f"{tokens / 1e6:g} million tokens",
            f"Simulated raw text in JSON Lines, {SYNTHETIC_LENGTH} words a document by Zipf's law; LDA with "
            f"K = {_HUGE_TOPICS} and {threads} threads. Python runs {FIRST_LEARNING} sweeps, which includes "
            "learning the priors once.",
            ["Through", "Time", "Of which", "Peak memory", "Bytes a token"],
            rows(Path(folder, "huge.jsonl")),
        )
