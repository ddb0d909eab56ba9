"""The main models on NIPS, and the cases for DMR, starting up and saving."""

from __future__ import annotations

import tempfile
from dataclasses import replace

import numpy as np

from benchmarks import corpora, ours, peers
from benchmarks.corpora import pick
from benchmarks.harness import Job, Rows, Settings, duration, fresh, print_table, verdict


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


def dmr(settings: Settings) -> None:
    job, sweeps = nips_jobs(settings)["dmr"], settings.sweeps(500)
    jobs = [replace(job, seed=seed) for seed in range(1, 2 if settings.quick else 4)]
    runs = np.array(
        [[fresh(run, each, sweeps) for each in jobs] for run in (peers.tomotopy_dmr, ours.learn_dmr)]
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


def startup(settings: Settings) -> None:
    def rows() -> Rows:
        for job in nips_jobs(settings).values():
            job = replace(job, data=pick(corpora.tiny(settings), *job.data))
            with tempfile.TemporaryDirectory() as cache:
                cold, warm = (fresh(ours.time_to_first_sweep, job, NOMMC_CACHE=cache) for _ in range(2))
            yield [job.title, duration(cold), verdict(cold < 3), duration(warm), verdict(warm < 0.3)]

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
