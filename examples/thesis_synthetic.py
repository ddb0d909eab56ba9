"""Mimno's thesis on synthetic data: the five corpora of section 6.2.1, and the sparsity of section 4.1."""

import argparse
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import entr, polygamma, softmax
from thesis_models import FORMULA, fit_all, held_out, parser, settings, show

import nommc
from nommc import evaluate

DOCUMENTS, FEATURES, LENGTH, TERMS, TOPICS = 5000, 20, 50, 100, 30
WORD_COUNTS = """
model = WordCounts
data:
  w : words(text)
  a : set(authors)
sequences:
  w, x : m, n
network:
  m >> a >> x
  x >> phi | beta >> w
"""
PROCESSES: dict[str, tuple[str, dict[str, Any]]] = {
    "AT": ("atm", {"K": TOPICS}),
    "DMR": ("dmr", {"K": TOPICS, "formula": FORMULA}),
    "LN": ("logistic_normal", {"K": TOPICS, "formula": FORMULA}),
    "WC": (WORD_COUNTS, {}),
    "Unigram": ("lda", {"K": 1}),
}


def corpus(process: str) -> dict[str, Any]:
    """The thesis does not give its priors. Topics are drawn with beta = 0.1, and the rest as the scripts
    say."""
    random, (script, options) = np.random.default_rng(1), PROCESSES[process]
    features = [
        [f"f{f}" for f in random.choice(FEATURES, n, False)] for n in random.integers(1, 4, DOCUMENTS)
    ]
    drawn = nommc.compile(script).simulate(
        data={"features": features, "authors": features},
        length=LENGTH,
        V=TERMS,
        priors={"beta": 0.1},
        seed=1,
        **options,
    )
    return {"text": drawn.data["text"], "features": features}


def corpora(arguments: argparse.Namespace) -> None:
    rows = {}
    for process in PROCESSES:
        for fold, (train, test) in enumerate(evaluate.folds(corpus(process), 10)[: arguments.runs]):
            rows[process, fold] = held_out(fit_all(train, settings(arguments, fold + 1)), test)
    scores = pd.DataFrame(rows).T
    show(
        "Held-out nats a token, by the process that made the corpus",
        scores.groupby(level=0, sort=False).mean(),
    )
    show("The best model of each split", scores.idxmax(axis=1).unstack())


def sparsity(arguments: argparse.Namespace) -> None:
    random, shape, rows = np.random.default_rng(1), (1000, 100), {}
    for alpha in (0.05, 0.1, 0.5, 1.0):
        draws = {"Dirichlet": random.dirichlet(np.full(shape[1], alpha), shape[0])}
        for name, matched in (("LN, trigamma(alpha)", alpha), ("LN, trigamma(10 alpha)", 10 * alpha)):
            draws[name] = softmax(random.normal(0, np.sqrt(polygamma(1, matched)), shape), 1)
        for name, p in draws.items():
            measures = {
                "entropy": entr(p).sum(1),
                "above 0.05": (p > 0.05).sum(1),
                "squares": (p**2).sum(1),
                "largest": p.max(1),
            }
            rows[alpha, name] = {key: values.mean() for key, values in measures.items()} | {
                "sd of entropy": measures["entropy"].std()
            }
    show("Means of 1,000 draws in 100 dimensions", pd.DataFrame(rows).T, 2)


def main() -> None:
    parts = {"corpora": corpora, "sparsity": sparsity}
    arguments = parser(__doc__, list(parts), TOPICS).parse_args()
    for name in arguments.parts:
        parts[name](arguments)


if __name__ == "__main__":
    main()
