"""The share of a default fit that goes to anything but drawing the tokens' variables."""

from __future__ import annotations

import itertools
import time
from collections import defaultdict
from dataclasses import replace
from typing import Any

import nommc
from benchmarks import corpora, ours
from benchmarks.harness import Job, Rows, Settings, duration, fresh, print_table, seconds, verdict
from benchmarks.targets import nips_jobs
from nommc.data import read_corpus
from nommc.runtime.chain import Chain
from nommc.runtime.evidence import Snapshot
from nommc.runtime.setup import thread_count

_SWEEPS, _EARLY, _LATER = 1000, 30, 30
_MOST_SHARE = 0.15
_PARTS = ("Start", "Drawn rows", "Learning", "Log joint", "Other")
_TIMED = [
    (Chain, "sweep", "Sweep"),
    (Snapshot, "learn", "Learning"),
    (Snapshot, "__init__", "Log joint"),
    (Snapshot, "log_joint", "Log joint"),
]


def _time_calls(owner: type, method: str, part: str, spent: dict[str, float]) -> None:
    original = getattr(owner, method)

    def timed(*arguments: Any, **options: Any) -> Any:
        start = time.perf_counter()
        result = original(*arguments, **options)
        spent[part] += time.perf_counter() - start
        return result

    setattr(owner, method, timed)


def _profile(job: Job, later: int) -> dict[str, float]:
    """Seconds by part. The first sweeps count as they are, and the `later` ones stand for all the rest."""
    corpus: Any = read_corpus(nommc.compile(job.model).network, job.data, **job.options)
    job, spent = replace(job, data=corpus, options={"learn": True}), defaultdict[str, float](float)
    ours.start(job)  # Compiling is in the case for starting up.
    for entry in _TIMED:
        _time_calls(*entry, spent)
    start = time.perf_counter()
    fit = ours.start(job)
    spent["Start"] = time.perf_counter() - start
    spent["All"] = spent["Start"] + seconds(fit.sweep, _EARLY, progress=False)
    early = defaultdict(float, spent)
    spent["All"] += seconds(fit.sweep, later, progress=False)
    parts = {p: early[p] + (spent[p] - early[p]) * (_SWEEPS - _EARLY) / later for p in spent}
    # Told to stop, a kernel visits no token, but still draws its shared rows and masses and merges counts.
    fit._chain.control("stop", 1)
    parts["Drawn rows"] = _SWEEPS * sorted(seconds(fit._chain.sweep, 1) for _ in range(9))[4]
    parts["Other"] = parts["All"] - sum(parts[p] for p in ("Start", "Sweep", "Learning", "Log joint"))
    return parts


def around(settings: Settings) -> None:
    jobs, threads = nips_jobs(settings), thread_count(None)

    def rows() -> Rows:
        for corpus, model in itertools.product(
            ("NIPS", "SOTU", "Tiny"), ("lda", "atm", "pam4", "hpam2", "dmr")
        ):
            if settings.wants(corpus, model):
                data = corpora.pick(corpora.NAMED[corpus](settings), *jobs[model].data)
                job = replace(jobs[model], data=data, sizes={}, threads=threads)
                whole = corpus == "Tiny" and not settings.quick
                parts = fresh(_profile, job, _SWEEPS - _EARLY if whole else _LATER, threads=threads)
                shares = [parts[part] / parts["All"] for part in _PARTS]
                cells = (f"{share:.1%}" for share in (*shares, sum(shares)))
                yield [corpus, job.title, duration(parts["All"]), *cells, verdict(sum(shares) < _MOST_SHARE)]

    print_table(
        "Around the sweep",
        f"A default fit of a corpus that is already read: the script's sizes, {_SWEEPS:,} sweeps, learning "
        f"and {threads} threads. Except on the tiny corpus, sweeps {_EARLY + 1} to {_EARLY + _LATER} stand "
        "for the rest. Drawn rows include the word groups' masses and the merging of counts. The log joint "
        "is the trace's, with the counts' statistics, which learning shares. Other is mostly the copy of the "
        "state that Ctrl-C goes back to.",
        ["Corpus", "Model", "The fit", *_PARTS, "Together", f"Under {_MOST_SHARE:.0%}"],
        rows(),
    )
