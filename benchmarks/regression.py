"""Timings of the regression priors, each with its target."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

import nommc
from benchmarks import corpora, ours
from benchmarks.harness import BETA, SEED, Job, Settings, duration, fresh, print_table, seconds, verdict

FEATURES, FEATURES_A_DOCUMENT, LENGTH = 3000, 10, 100
HELD_OUT = 10
"""One document in so many is scored, on every other word."""


def featured_corpus(documents: int, topics: int) -> dict[str, list[Any]]:
    random = np.random.default_rng(SEED)
    features = [
        random.choice(FEATURES, FEATURES_A_DOCUMENT, replace=False).tolist() for _ in range(documents)
    ]
    script = nommc.compile("dmr").script.replace("sigma = 1", "sigma = 0.3")
    simulation = nommc.compile(script).simulate(
        data={"features": features}, formula="~ features", K=topics, V=10_000, length=LENGTH, seed=SEED
    )
    return dict(simulation.data)


def _learning_and_sampling(documents: int, sweeps: int) -> tuple[float, float]:
    """The same sweeps are timed with learning and without; the difference is the learning."""
    job = Job("dmr", featured_corpus(documents, 100), {"K": 100}, options={"formula": "~ features"})
    both, alone = (seconds(ours.start(job, learn=learn, sweeps=20).sweep, sweeps) for learn in (True, False))
    return both - alone, alone


def dmr_features(settings: Settings) -> None:
    documents, sweeps = 2000 if settings.quick else 40_000, settings.sweeps(100)
    learning, sampling = fresh(_learning_and_sampling, documents, sweeps)
    print_table(
        "DMR on many features",
        f"{documents:,} simulated documents of {LENGTH} words, each with {FEATURES_A_DOCUMENT} of "
        f"{FEATURES:,} features; K = 100, one thread, sweeps 21 to {20 + sweeps}.",
        ["Sampling", "Learning", "Ratio", "Target", ""],
        [
            [
                duration(sampling),
                duration(learning),
                f"{learning / sampling:.2f}",
                "at most 1",
                verdict(learning <= sampling),
            ]
        ],
    )


def split(texts: list[list[str]]) -> tuple[list[list[str]], list[list[str]], list[list[str]]]:
    """Training documents, and the seen and the scored halves of the others, in training's vocabulary."""
    training = [text for number, text in enumerate(texts) if number % HELD_OUT]
    known, random = {word for text in training for word in text}, np.random.default_rng(SEED)
    others = [random.permutation([w for w in text if w in known]).tolist() for text in texts[::HELD_OUT]]
    others = [text for text in others if len(text) > 1]
    return training, [text[::2] for text in others], [text[1::2] for text in others]


def completion(theta: np.ndarray, phi: np.ndarray, terms: list[str], scored: list[list[str]]) -> float:
    """Nats a scored word."""
    numbers = {term: number for number, term in enumerate(terms)}
    logs = [np.log(row @ phi[:, [numbers[w] for w in text]]) for row, text in zip(theta, scored, strict=True)]
    return float(np.concatenate(logs).mean())


def score(fit: nommc.Fit, seen: list[list[str]], scored: list[list[str]]) -> float:
    return completion(fit.transform(seen).to_numpy(), fit.estimate("phi"), fit.labels("w"), scored)


def _our_ctm(texts: list[list[str]], topics: int, sweeps: int) -> tuple[float, float]:
    training, seen, scored = split(texts)
    script = nommc.compile("ctm").script.replace(
        "priors:", f"priors:\n  beta = dirichlet({BETA}, learn = none)"
    )
    fit = ours.start(Job(script, {"text": training}, {"K": topics}), learn=True)
    return seconds(fit.sweep, sweeps) / sweeps, score(fit, seen, scored)


def _their_ctm(texts: list[list[str]], topics: int, sweeps: int) -> tuple[float, float]:
    import tomotopy as tp

    training, seen, scored = split(texts)
    model = tp.CTModel(k=topics, eta=BETA, seed=SEED)
    for text in training:
        model.add_doc(text)
    model.train(0, workers=1)
    spent = seconds(model.train, sweeps, workers=1, callback_interval=0)
    theta, _ = model.infer([model.make_doc(text) for text in seen], iterations=60, workers=1)
    phi = np.array([model.get_topic_word_dist(topic) for topic in range(topics)], float)
    return spent / sweeps, completion(np.array(theta, float), phi, list(model.used_vocabs), scored)


def ctm(settings: Settings) -> None:
    texts, topics, sweeps = corpora.cora(settings)["text"], 20, settings.sweeps(300)
    texts = [text for text in texts if text]

    def rows() -> Iterator[list[object]]:
        (theirs, their_fit), (spent, fit) = (
            fresh(run, texts, topics, sweeps) for run in (_their_ctm, _our_ctm)
        )
        yield [
            "A sweep",
            duration(theirs),
            duration(spent),
            f"{theirs / spent:.1f}x",
            "3x",
            verdict(theirs >= 3 * spent),
        ]
        yield [
            "Nats a word",
            f"{their_fit:.3f}",
            f"{fit:.3f}",
            f"{fit - their_fit:+.3f}",
            "no worse",
            verdict(fit >= their_fit),
        ]

    print_table(
        "The correlated topic model, Cora",
        f"K = {topics}, one thread, {sweeps} sweeps with the mean and covariance learned and beta held. "
        f"One document in {HELD_OUT} is held out, and half of it is scored given the other half.",
        ["", "tomotopy", "nommc", "Comparison", "Target", ""],
        rows(),
    )
