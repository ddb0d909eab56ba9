"""The headline comparisons, each with its target."""

from __future__ import annotations

import itertools
import tempfile
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks import corpora, ours, peers
from benchmarks.corpora import pick
from benchmarks.harness import TIMED_SWEEPS, Job, Settings, duration, fresh, print_table, verdict

Rows = Iterator[list[object]]


def nips_jobs(settings: Settings) -> dict[str, Job]:
    nips = corpora.nips(settings)
    jobs = [
        Job("lda", pick(nips, "text"), {"K": 100}),
        Job("atm", pick(nips, "text", "authors"), {"K": 100}),
        Job("ett1", pick(nips, "text", "authors", "tags"), {"K": 100}),
        Job("pam4", pick(nips, "text"), {"X": 40, "Y": 40}),
        Job("hpam2", pick(nips, "text"), {"X": 20, "Y": 40}),
        Job("dmr", pick(nips, "text", "year"), {"K": 100}, options={"formula": "~ C(year)"}),
    ]
    return {job.model: job for job in jobs}


def describe(job: Job) -> str:
    return " ".join([f"`{job.model}`", *(f"{name}={size}" for name, size in job.sizes.items())])


def lda_nips(settings: Settings) -> None:
    _lda("NIPS", corpora.nips(settings)["text"], settings.sweeps(100))


def lda_imdb(settings: Settings) -> None:
    _lda("IMDB", corpora.imdb(settings)["text"], settings.sweeps(100))


def _lda(name: str, texts: list[list[str]], sweeps: int) -> None:
    def rows() -> Rows:
        for size, threads in itertools.product((20, 100), (1, 2)):
            job = Job("lda", {"text": texts}, {"K": size}, threads)
            theirs, goal = fresh(peers.tomotopy_run, job, sweeps, threads=threads)
            spent, needed = fresh(ours.time_to_reach, job, goal, 5 * sweeps, threads=threads)
            ratio = f"{theirs / spent:.1f}x" if needed else "not reached"
            times = [duration(theirs), duration(spent), needed or f"over {5 * sweeps}"]
            yield [
                size,
                threads,
                f"{goal:.4f}",
                *times,
                ratio,
                "3x",
                verdict(bool(needed) and theirs >= 3 * spent),
            ]

    print_table(
        f"LDA on {name}",
        f"The time to the log joint that tomotopy reaches in {sweeps} sweeps, with fixed priors. "
        "Ours is checked every five sweeps.",
        ["K", "Threads", "Log joint a token", "tomotopy", "nommc", "Our sweeps", "Ratio", "Target", ""],
        rows(),
    )


def dmr(settings: Settings) -> None:
    job, sweeps = nips_jobs(settings)["dmr"], settings.sweeps(500)
    jobs = [replace(job, seed=seed) for seed in range(1, 2 if settings.quick else 4)]
    runs = np.array(
        [[fresh(run, each, sweeps) for each in jobs] for run in (peers.tomotopy_run, ours.learn_dmr)]
    )
    (theirs, their_score), (spent, score) = runs.mean(1)
    ratio, gain = theirs / spent, score - their_score
    print_table(
        "DMR on year, NIPS",
        f"K = 100, one thread, {sweeps} sweeps with the regression learned and beta held. Means over seeds.",
        ["", "tomotopy", "nommc", "Comparison", "Target", ""],
        [
            ["Time", duration(theirs), duration(spent), f"{ratio:.1f}x", "4x", verdict(ratio >= 4)],
            [
                "Log joint a token",
                f"{their_score:.4f}",
                f"{score:.4f}",
                f"{gain:+.4f}",
                "no worse",
                verdict(gain >= 0),
            ],
            ["By seed", *(", ".join(f"{value:.4f}" for value in side[:, 1]) for side in runs), "", "", ""],
        ],
    )


def sweeps(settings: Settings) -> None:
    jobs, count = nips_jobs(settings), settings.sweeps(TIMED_SWEEPS)

    def rows() -> Rows:
        spent = {}
        for model, peer, target in [
            ("pam4", "tomotopy", 10),
            ("hpam2", "tomotopy", 5),
            ("atm", "topica", 50),
        ]:
            theirs = fresh(peers.SWEEP_TIMERS[peer], jobs[model], count)
            spent[model] = fresh(ours.time_a_sweep, jobs[model], count)
            ratio = theirs / spent[model]
            times = [duration(spent[model]), f"{peer}, {duration(theirs)}"]
            yield [
                describe(jobs[model]),
                *times,
                f"{ratio:.1f}x faster",
                f"{target}x",
                verdict(ratio >= target),
            ]
        ett1 = fresh(ours.time_a_sweep, jobs["ett1"], count)
        cost = ett1 / spent["atm"]
        times = [duration(ett1), f"our `atm`, {duration(spent['atm'])}"]
        yield [describe(jobs["ett1"]), *times, f"{cost:.2f}x the time", "within 1.3x", verdict(cost <= 1.3)]

    print_table(
        "Time a sweep, NIPS",
        f"One thread and fixed priors; the mean of {count} sweeps after the first, or of fewer for a slow "
        "peer. tomotopy's HPA is another variant of hierarchical PAM.",
        ["Model", "nommc", "Against", "Ratio", "Target", ""],
        rows(),
    )


def startup(settings: Settings) -> None:
    def rows() -> Rows:
        for job in nips_jobs(settings).values():
            small = {name: column[:: len(column) // 50][:50] for name, column in job.data.items()}
            small["text"] = [text[::10] for text in small["text"]]
            job = Job(job.model, small, job.sizes, options=job.options)
            with tempfile.TemporaryDirectory() as cache:
                cold, warm = (fresh(ours.time_to_first_sweep, job, NOMMC_CACHE=cache) for _ in range(2))
            yield [describe(job), duration(cold), verdict(cold < 3), duration(warm), verdict(warm < 0.3)]

    print_table(
        "Script to first sweep",
        "A tenth of the words of 50 NIPS papers, in a fresh process, after `import nommc`.",
        ["Model", "Cold cache", "Under 3 s", "Warm cache", "Under 0.3 s"],
        rows(),
    )


def saving(settings: Settings) -> None:
    data = corpora.imdb(settings)
    save, load, size = fresh(ours.save_and_reload, Job("lda", data, {"K": 100}))
    print_table(
        "A saved fit of IMDB",
        "LDA with K = 100. Loading includes rebuilding the counts.",
        ["Tokens", "File", "Save", "Load"],
        [[f"{sum(map(len, data['text'])):,}", f"{size / 1e6:.1f} MB", duration(save), duration(load)]],
    )
