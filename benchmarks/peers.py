"""Runs of tomotopy and topica, with our priors and their own learning of priors switched off.

Each is called in a fresh process, and times neither set-up nor scoring.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from benchmarks.harness import ALPHA, BETA, Job, seconds
from benchmarks.scoring import log_joint

_PATIENCE_SECONDS = 4.0
"""A slow peer is timed over fewer sweeps."""


def _affordable(sweeps: int, first: float) -> int:
    return max(1, min(sweeps, round(_PATIENCE_SECONDS / first)))


def _seeds(job: Job) -> dict[int, dict[str, float]]:
    return dict(job.options["priors"]["beta"])


def _tomotopy_model(job: Job) -> tuple[Any, Iterable[tuple[Any, ...]]]:
    """An empty model, and the arguments of `add_doc` for each document."""
    import tomotopy as tp

    sizes, data, texts = job.sizes, job.data, job.data["text"]
    common = {"alpha": ALPHA, "eta": BETA, "seed": job.seed}
    match job.model:
        case "lda" | "seeded_lda":
            return tp.LDAModel(k=sizes["K"], **common), zip(texts)
        case "dmr":
            return tp.DMRModel(k=sizes["K"], sigma=1.0, **common), zip(texts, data["year"], strict=True)
        case "ctm":
            return tp.CTModel(k=sizes["K"], smoothing_alpha=ALPHA, eta=BETA, seed=job.seed), zip(texts)
        case "pam4" | "hpam1" | "hpam2":
            kind = tp.PAModel if job.model == "pam4" else tp.HPAModel
            return kind(k1=sizes["X"], k2=sizes["Y"], subalpha=ALPHA, **common), zip(texts)
        case "labeled_lda":
            return tp.PLDAModel(**common), zip(texts, data["tags"], strict=True)
        case "slda":
            responses = ([rating] for rating in data["rating"])
            return tp.SLDAModel(k=sizes["K"], vars="l", **common), zip(texts, responses, strict=True)
    raise KeyError(job.model)


def tomotopy_ready(job: Job, learn: bool = False) -> Any:
    warnings.simplefilter("ignore")  # that several workers are not reproducible
    model, documents = _tomotopy_model(job)
    for arguments in documents:
        model.add_doc(*arguments)
    if job.model == "seeded_lda":
        for topic, seeds in _seeds(job).items():
            for word, weight in seeds.items():
                model.set_word_prior(word, [weight if k == topic else BETA for k in range(model.k)])
    if not learn:
        model.optim_interval = 0
    model.train(0, workers=job.threads)
    return model


def tomotopy_train(model: Any, job: Job, sweeps: int) -> float:
    return seconds(model.train, sweeps, workers=job.threads, callback_interval=0)


def tomotopy_sweep(job: Job, sweeps: int) -> float:
    model = tomotopy_ready(job)
    sweeps = _affordable(sweeps, tomotopy_train(model, job, 1))
    return tomotopy_train(model, job, sweeps) / sweeps


def tomotopy_score(model: Any, alpha: np.ndarray) -> float:
    words, topics = zip(*((document.words, document.topics) for document in model.docs), strict=True)
    lengths = np.array([len(document) for document in words])
    return log_joint(lengths, np.concatenate(words), np.concatenate(topics), alpha)


def tomotopy_dmr(job: Job, sweeps: int) -> tuple[float, float]:
    """The time and the final log joint, with the regression learned."""
    model = tomotopy_ready(job, learn=True)
    spent = tomotopy_train(model, job, sweeps)
    by_year = dict(zip(model.metadata_dict, model.alpha.T.astype(float), strict=True))
    return spent, tomotopy_score(model, np.array([by_year[document.metadata] for document in model.docs]))


def topica_fit(job: Job, sampler: str = "sparse") -> Callable[..., Any]:
    """A new model's `fit`, lacking only the number of sweeps."""
    topica = import_module("topica")  # Its type stubs lack several of its models.
    data, texts, k = job.data, job.data["text"], job.sizes.get("K", 0)
    base = {"beta": BETA, "seed": job.seed}
    common = base | {"alpha": ALPHA}
    lean = {"keep_theta_draws": False, "check_every": 10**6}
    last = lean | {"num_samples": 1, "sample_interval": 1}
    match job.model:
        case "lda":
            model = topica.LDA(k, alpha_sum=k * ALPHA, optimize_interval=0, sampler=sampler, **base)
            return partial(model.fit, texts, num_threads=job.threads, **last)
        case "dmr":
            years = np.array(data["year"])
            features = (years[:, None] == np.unique(years)).astype(float)
            return partial(topica.DMR(k, optimize_interval=0, **common).fit, texts, features, **last)
        case "atm":
            return partial(topica.AuthorTopic(k, **common).fit, texts, data["authors"])
        case "art":
            model = topica.ART(k, **common)
            return partial(model.fit, texts, authors=data["sender"], recipients=data["recipients"])
        case "pam4":
            return partial(topica.PA(job.sizes["X"], job.sizes["Y"], **common).fit, texts, **lean)
        case "labeled_lda":
            return partial(topica.LabeledLDA(**common).fit, texts, data["tags"], **last)
        case "multigrain":
            return partial(topica.MGLDA(k, job.sizes["L"], window=3, seed=job.seed).fit, texts)
        case "polylingual":
            model = topica.PolylingualLDA(k, optimize_alpha=False, **common)
            return partial(model.fit, {"text": texts, "translation": data["translation"]})
        case "rtm":
            row = {name: place for place, name in enumerate(data["id"])}
            links = [(place, row[link]) for place, cited in enumerate(data["links"]) for link in cited]
            return partial(topica.RTM(k, inference="gibbs", **common).fit, texts, links, e_sweeps=1)
        case "seeded_lda":
            seeds = {str(topic): list(words) for topic, words in _seeds(job).items()}
            return partial(topica.SeededLDA(seeds, residual=k - len(seeds), **common).fit, texts, **lean)
        case "slda":
            model = topica.SupervisedLDA(k, alpha=ALPHA, seed=job.seed, inference="gibbs")
            return partial(model.fit, texts, data["rating"], **lean)
        case "mixture":
            return partial(topica.GSDMM(k, alpha=1.0, **base).fit, texts, progress_interval=10**6)
    raise KeyError(job.model)


def topica_sweep(job: Job, sweeps: int) -> float:
    """topica sets up and samples in one call, so a fit of one sweep is subtracted from a longer one."""
    warnings.simplefilter("ignore")  # that so few sweeps have not converged
    first = seconds(topica_fit(job), iters=1, progress=False)
    count = _affordable(sweeps, first)
    while True:
        extra = seconds(topica_fit(job), iters=1 + count, progress=False) - first
        if extra > first / 2:  # Otherwise the difference is mostly the noise of setting up.
            return extra / count
        count *= 4


SWEEP_TIMERS = {"tomotopy": tomotopy_sweep, "topica": topica_sweep}
