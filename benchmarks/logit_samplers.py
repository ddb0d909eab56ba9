"""The shipped sampler of logits against the thesis's: python -m benchmarks.logit_samplers DATA."""

from __future__ import annotations

import argparse
import gzip
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy import special

import nommc
from benchmarks.harness import SEED, print_table
from benchmarks.regression import score, split
from nommc.runtime.logistic_normal import LogisticNormal, centred

Redraw = Callable[..., None]
TOPICS, ROWS, STEPS = 20, 200, 1500
CORPORA = {"cora": (100, 500), "poliblog5k": (100, 500)}


def uniform_auxiliaries(prior: LogisticNormal, counts: np.ndarray, seed: int, sweep: int, *_: int) -> None:
    """Mimno's equation 4.19. Each word has a uniform below the topic's probability if it is in the topic, and
    above it otherwise. The two nearest bound the logit, which is then a truncated normal."""
    random, deviation, means = (
        np.random.default_rng([seed, sweep]),
        prior.kappa**-0.5,
        prior.means[prior.pattern],
    )
    shift = random.normal(0, deviation / np.sqrt(prior.outcomes), (len(counts), 1))
    logits, totals = prior.logits + shift, counts.sum(1)
    weights = np.exp(logits)
    for topic, inside in enumerate(counts.T):
        rest = weights.sum(1) - weights[:, topic]
        share = weights[:, topic] / (weights[:, topic] + rest)
        with np.errstate(divide="ignore"):
            below = share * random.random(len(share)) ** (1 / inside)
            above = 1 - (1 - share) * random.random(len(share)) ** (1 / (totals - inside))
        bounds = special.ndtr((special.logit([below, above]) + np.log(rest) - means[:, topic]) / deviation)
        drawn = special.ndtri(bounds[0] + random.random(len(share)) * (bounds[1] - bounds[0]))
        logits[:, topic] = np.where(np.isfinite(drawn), means[:, topic] + deviation * drawn, logits[:, topic])
        weights[:, topic] = np.exp(logits[:, topic])
    prior.logits, prior.values = centred(logits).astype(np.float32), special.softmax(logits, 1)


SAMPLERS: dict[str, Redraw] = {"Uniform auxiliaries": uniform_auxiliaries, "Shipped": LogisticNormal.redraw}


def steps_a_draw(redraw: Redraw, length: int) -> float:
    """The integrated autocorrelation time of a word's own logit, from the spread of means over long runs."""
    fit = nommc.compile("logistic_normal").fit([["a"]] * ROWS, K=TOPICS, sweeps=0, threads=1)
    prior, random = next(fit._chain.explicit())[0], np.random.default_rng(SEED)
    counts = np.tile(random.multinomial(length, special.softmax(random.normal(size=TOPICS))), (ROWS, 1))
    prior.redraw(counts, SEED, 0, 0, steps=50)
    traces = np.empty((STEPS, ROWS, TOPICS))
    for step in range(STEPS):
        redraw(prior, counts, SEED, step + 1, 0)
        traces[step] = prior.logits
    times = STEPS * traces.mean(0).var(0, ddof=1) / traces.var((0, 1))
    return float(np.average(times, weights=counts[0]))


def held_out(texts: list[list[str]], model: str, redraw: Redraw, stops: tuple[int, ...]) -> Iterator[str]:
    """Only training differs: new documents are always inferred by the shipped sampler."""
    training, seen, scored = split(texts)
    fit = nommc.compile(model).fit(training, K=TOPICS, sweeps=0, seed=SEED, threads=1, progress=False)
    for stop in stops:
        with patch.object(LogisticNormal, "redraw", redraw):
            fit.sweep(stop - fit.sweeps)
        yield f"{score(fit, seen, scored):.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with cora.jsonl.gz and poliblog5k.jsonl.gz")
    folder, lengths = parser.parse_args().data, (30, 300, 3000)
    print_table(
        "Steps for one independent draw",
        f"One row of {TOPICS} logits at fixed counts, kappa = 1.",
        ["Sampler", *(f"{length:,} words" for length in lengths)],
        ([name, *(f"{steps_a_draw(each, n):.1f}" for n in lengths)] for name, each in SAMPLERS.items()),
    )
    corpora = {}
    for name in CORPORA:
        with gzip.open(folder / f"{name}.jsonl.gz", "rt", encoding="utf-8") as file:
            corpora[name] = [json.loads(line)["tokens"] for line in file]
    runs = [("logistic_normal", *pair) for pair in SAMPLERS.items()]
    runs += [(model, "Shipped", SAMPLERS["Shipped"]) for model in ("ctm", "lda")]
    print_table(
        "Document completion",
        f"Nats a word, K = {TOPICS}, with priors learned.",
        ["Model", "Sampler", *(f"{name}, {stop} sweeps" for name in CORPORA for stop in CORPORA[name])],
        (
            [
                f"`{model}`",
                sampler,
                *(s for n in CORPORA for s in held_out(corpora[n], model, redraw, CORPORA[n])),
            ]
            for model, sampler, redraw in runs
        ),
    )


if __name__ == "__main__":
    main()
