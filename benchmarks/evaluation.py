"""Held-out probability beside MALLET, inference beside tomotopy, and coherence beside gensim."""

from __future__ import annotations

import math
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import corpora, ours, peers
from benchmarks.harness import SEED, Job, Rows, Settings, at_least, duration, fresh, print_table
from benchmarks.mallet import Mallet, training
from nommc import evaluate
from nommc.data import read_new

Texts = list[list[str]]
PARTICLES, ITERATIONS, K = 10, 100, 100
WHOLE = 1 << 30
HELDOUT_RUNS = 7
"""MALLET's time is a small difference of two long ones, so each must be steady."""


def _least(work: Callable[[], Any], runs: int = 3) -> tuple[float, Any]:
    """The quickest run, so that loading a kernel or a module is not counted."""
    spent = []
    for _ in range(runs):
        start = time.perf_counter()
        result = work()
        spent.append(time.perf_counter() - start)
    return min(spent), result


def _split(texts: Texts, held: int) -> tuple[Texts, Texts]:
    """Every tenth document is held out, up to that many, less the words that the others lack."""
    train = [text for number, text in enumerate(texts) if number % 10]
    known = {word for text in train for word in text}
    return train, [[word for word in text if word in known] for text in texts[::10][:held]]


def _compared(theirs: float, spent: float, target: int) -> list[object]:
    return [duration(theirs), duration(spent), *at_least(theirs / spent, target)]


def _their_heldout(mallet: Mallet, texts: Texts, resampling: bool) -> tuple[float, float]:
    """The time, less that of starting up and loading the same files, and the log probability."""
    mallet.read("test", texts, "--use-pipe-from", "train")

    def once(particles: int) -> str:
        flags = ("--num-particles", particles, "--use-resampling", str(resampling).lower())
        return mallet.run("evaluate-topics", "--input", "test", "--evaluator", "evaluator", *flags)

    spent, printed = _least(lambda: once(PARTICLES), HELDOUT_RUNS)
    return spent - _least(lambda: once(0), HELDOUT_RUNS)[0], float(printed.split()[-1])


def _our_heldout(job: Job, sweeps: int, tests: list[tuple[Texts, bool]]) -> list[tuple[float, float]]:
    fit = ours.start(job, sweeps=sweeps)
    fit.heldout(tests[0][0][:1], 1)

    def once(texts: Texts, resampling: bool) -> tuple[float, float]:
        corpus = read_new(fit.model.network, fit.corpus, texts)
        return _least(lambda: fit.heldout(corpus, PARTICLES, resample=WHOLE * resampling).sum(), HELDOUT_RUNS)

    return [once(*test) for test in tests]


def heldout(settings: Settings) -> None:
    sweeps = settings.sweeps(100)
    train, test = _split(corpora.movies(settings)["text"], 500)
    tests = [(test[:100], True), (test, False)]

    def rows() -> Rows:
        for size in (20, K, 1000):
            found = fresh(_our_heldout, Job("lda", {"text": train}, {"K": size}), sweeps, tests)
            with tempfile.TemporaryDirectory() as folder:
                mallet = Mallet(Path(folder), train)
                mallet.run(*training(size, sweeps), "--evaluator-filename", "evaluator")
                for (texts, resampling), (spent, score) in zip(tests, found, strict=True):
                    theirs, their_score = _their_heldout(mallet, texts, resampling)
                    tokens = sum(map(len, texts))
                    scores = f"{their_score / tokens:.3f}, {score / tokens:.3f}"
                    yield [
                        size,
                        "all" if resampling else "none",
                        len(texts),
                        scores,
                        *_compared(theirs, spent, 5),
                    ]

    print_table(
        "Left-to-right estimate, movie reviews",
        f"One thread and {PARTICLES} particles, each with its own LDA fit of {sweeps} sweeps; the best of "
        f"{HELDOUT_RUNS} runs. MALLET's time leaves out starting up and loading; ours leaves out reading the "
        "tokens, and includes freezing the topics.",
        [
            "K",
            "Resampling",
            "Documents",
            "Nats a token: MALLET, nommc",
            "MALLET",
            "nommc",
            "Ratio",
            "Target",
            "",
        ],
        rows(),
    )


def _completed(shares: Any, topics: np.ndarray, terms: Any, rest: Texts) -> float:
    numbers = {term: number for number, term in enumerate(terms)}
    logs = (
        np.log(own @ topics[:, [numbers[w] for w in text]]).sum()
        for own, text in zip(shares, rest, strict=True)
    )
    return math.fsum(logs) / sum(map(len, rest))


def _our_inference(job: Job, sweeps: int, seen: Texts, rest: Texts) -> tuple[float, float]:
    fit = ours.start(job, sweeps=sweeps)
    spent, shares = _least(lambda: fit.transform(seen, sweeps=ITERATIONS))
    return spent, _completed(shares.to_numpy(), fit.estimate("phi"), fit.labels("w"), rest)


def _tomotopy_inference(job: Job, sweeps: int, seen: Texts, rest: Texts) -> tuple[float, float]:
    model = peers.tomotopy_ready(job)
    model.train(sweeps, workers=1)
    spent, (shares, _) = _least(
        lambda: model.infer([model.make_doc(text) for text in seen], ITERATIONS, workers=1), 2
    )
    topics = np.array([model.get_topic_word_dist(topic) for topic in range(model.k)])
    return spent, _completed(shares, topics, model.used_vocabs, rest)


def inference(settings: Settings) -> None:
    sweeps, random = settings.sweeps(50), np.random.default_rng(SEED)

    def rows() -> Rows:
        for name, corpus in (("Movies", corpora.movies), ("NIPS", corpora.nips)):
            train, test = _split(corpus(settings)["text"], 500)
            mixed = [random.permutation(text).tolist() for text in test if len(text) > 9]
            halves = [text[len(text) // 10 :] for text in mixed], [text[: len(text) // 10] for text in mixed]
            for size in (20, K):
                job = Job("lda", {"text": train}, {"K": size})
                theirs, their_score = fresh(_tomotopy_inference, job, sweeps, *halves)
                spent, score = fresh(_our_inference, job, sweeps, *halves)
                yield [
                    name,
                    size,
                    len(mixed),
                    f"{their_score:.3f}, {score:.3f}",
                    *_compared(theirs, spent, 3),
                ]

    print_table(
        "Inference on new documents",
        f"One thread and {ITERATIONS} iterations, from token lists to proportions, each with its own "
        f"LDA fit of {sweeps} sweeps. The proportions then predict a withheld tenth of the tokens.",
        [
            "Corpus",
            "K",
            "Documents",
            "Nats a token: tomotopy, nommc",
            "tomotopy",
            "nommc",
            "Ratio",
            "Target",
            "",
        ],
        rows(),
    )


def _coherences(job: Job, sweeps: int, measure: str, window: int | None) -> tuple[float, float, float]:
    from gensim.corpora import Dictionary
    from gensim.models import CoherenceModel

    fit, texts = ours.start(job, sweeps=sweeps), job.data["text"]
    topics = fit.top_terms(10).groupby("topic")["term"].agg(list).tolist()
    dictionary = Dictionary(texts)
    counted = (
        {"texts": texts, "window_size": window}
        if window
        else {"corpus": list(map(dictionary.doc2bow, texts))}
    )

    def gensims() -> Any:
        model = CoherenceModel(
            topics=topics, dictionary=dictionary, coherence=measure, processes=1, **counted
        )
        return model.get_coherence_per_topic()

    theirs, expected = _least(gensims, 1 if window else 3)
    spent, found = _least(lambda: evaluate.coherence(topics, fit, window=window))
    return theirs, spent, float(np.abs(found["npmi" if window else "umass"] - expected).max())


def coherence(settings: Settings) -> None:
    cases = [
        ("NIPS", corpora.nips, "u_mass", None),
        ("Movies", corpora.movies, "u_mass", None),
        ("Movies", corpora.movies, "c_npmi", 10),
    ]

    def rows() -> Rows:
        for name, corpus, measure, window in cases:
            job = Job("lda", corpora.pick(corpus(settings), "text"), {"K": K})
            theirs, spent, difference = fresh(_coherences, job, settings.sweeps(50), measure, window)
            yield [
                name,
                f"`{measure}`",
                window or "document",
                f"{difference:.1g}",
                *_compared(theirs, spent, 10),
            ]

    print_table(
        "Coherence",
        f"The same {K} lists of ten terms, one process, each library with its corpus already read. "
        "In a window, gensim forgets a term that leaves while a second copy is still inside, so its counts "
        "are a little lower.",
        ["Corpus", "Measure", "Window", "Greatest difference", "gensim", "nommc", "Ratio", "Target", ""],
        rows(),
    )
