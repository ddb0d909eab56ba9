"""The time of a sweep on NIPS: beside the peers, other shapes, more threads and the textbook sampler."""

from __future__ import annotations

import random
from dataclasses import replace
from functools import partial

from benchmarks import ours, peers
from benchmarks.harness import (
    SEED,
    TIMED_SWEEPS,
    Job,
    Rows,
    Settings,
    at_least,
    at_most,
    duration,
    fresh,
    print_table,
    seconds,
)
from benchmarks.targets import nips_jobs

_TIMES: dict[str, float] = {}


def _jobs(settings: Settings) -> dict[str, Job]:
    """By the names that pick a row."""
    jobs = nips_jobs(settings)
    names = sorted({name for authors in jobs["atm"].data["authors"] for name in authors})
    draw = random.Random(SEED)
    ten = [draw.sample(names, 10) for _ in jobs["atm"].data["text"]]
    return jobs | {
        "lda-500": replace(jobs["lda"], sizes={"K": 500}),
        "lda-1000": replace(jobs["lda"], sizes={"K": 1000}),
        "pam4-wide": replace(jobs["pam4"], sizes={"X": 20, "Y": 100}),
        "pam4-30": replace(jobs["pam4"], sizes={"X": 30, "Y": 30}),
        "pam5": replace(jobs["pam4"], model="pam5", sizes={"X": 30, "Y": 30, "K": 30}),
        "authors": replace(jobs["atm"], data={**jobs["atm"].data, "authors": ten}),
        "author": replace(jobs["atm"], data={**jobs["atm"].data, "authors": [some[:1] for some in ten]}),
    }


def _ours(settings: Settings, name: str, threads: int = 1, **options: object) -> float:
    """Measured once a run, whichever tables have it."""
    key, job = f"{name} {threads} {options}", _jobs(settings)[name]
    if key not in _TIMES:
        job = replace(job, threads=threads, options={**job.options, **options})
        _TIMES[key] = fresh(ours.time_a_sweep, job, settings.sweeps(TIMED_SWEEPS), threads=threads)
    return _TIMES[key]


def sweeps(settings: Settings) -> None:
    jobs, count = _jobs(settings), settings.sweeps(TIMED_SWEEPS)
    against_peers = [
        ("pam4", "tomotopy", "pam4", 20),
        ("pam4-wide", "tomotopy", "pam4-wide", 20),
        ("hpam2", "tomotopy", "hpam2", 10),
        ("atm", "topica", "atm", 100),
        ("ett1", "topica", "atm", 100),
    ]
    against_ours = [
        ("authors", ", 10 authors a paper", "author", "one author", 1.5),
        ("pam5", "", "pam4-30", jobs["pam4-30"].title, 4),
    ]

    def rows() -> Rows:
        for name, peer, theirs, target in (row for row in against_peers if settings.wants(row[0])):
            measure = partial(fresh, peers.SWEEP_TIMERS[peer], jobs[theirs], count)
            other, spent = settings.kept(f"a sweep of {theirs}, {peer}", measure), _ours(settings, name)
            times = [duration(spent), f"{peer}, {duration(other)}"]
            yield [jobs[name].title, *times, *at_least(other / spent, target)]
        for name, note, base, label, most in (row for row in against_ours if settings.wants(row[0])):
            spent, other = _ours(settings, name), _ours(settings, base)
            times = [duration(spent), f"{label}, {duration(other)}"]
            yield [jobs[name].title + note, *times, *at_most(spent / other, most)]

    print_table(
        "Time a sweep, NIPS",
        f"One thread and fixed priors; the mean of {count} sweeps after the first, or of fewer for a slow "
        "peer. tomotopy's HPA is another variant of hierarchical PAM, and `ett1` is set against topica's "
        "author-topic model. The one author and the ten are drawn at random from those of the corpus.",
        ["Model", "nommc", "Against", "Ratio", "Target", ""],
        rows(),
    )


def threads(settings: Settings) -> None:
    jobs = _jobs(settings)

    def rows() -> Rows:
        for name in settings.among(("lda", "lda-1000", "atm", "ett1", "pam4", "hpam2")):
            one, two = _ours(settings, name), _ours(settings, name, 2)
            groups = fresh(ours.groups, jobs[name])
            yield [jobs[name].title, groups, duration(one), duration(two), *at_least(one / two, 1.8)]

    print_table(
        "Two threads against one, NIPS",
        "A sweep with fixed priors, with its share of the trace.",
        ["Model", "Groups", "One", "Two", "Ratio", "Target", ""],
        rows(),
    )


def _plain_sweep(job: Job) -> float:
    """Its sweeps all cost the same, and take seconds."""
    return seconds(ours.start(job, sampler="plain").sweep, 1, progress=False)


def plain(settings: Settings) -> None:
    jobs, talk = _jobs(settings), {"lda": 6.3, "lda-500": 30.2, "pam4": 163.2}

    def rows() -> Rows:
        for name in settings.among(talk):
            slow = settings.kept(f"a sweep of {name}, plain", partial(fresh, _plain_sweep, jobs[name]))
            ratios = (f"{slow / _ours(settings, name, count):.1f}x" for count in (1, 2))
            yield [jobs[name].title, duration(slow), *ratios, f"{talk[name]}x"]

    print_table(
        "The speed-up over `plain`, NIPS",
        "A sweep of `auto` against one of the textbook sampler on one thread. The figures of Heinrich's talk "
        "are over his own textbook sampler, on his machine; that for PAM4 draws its variables one at a time.",
        ["Model", "`plain`", "One thread", "Two threads", "The talk, four threads"],
        rows(),
    )
