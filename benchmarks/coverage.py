"""How often the default 95% intervals of `effects()` hold the truth: python -m benchmarks.coverage."""

from __future__ import annotations

import argparse
from collections.abc import Iterator

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import nommc
from benchmarks.harness import print_table, verdict

DOCUMENTS, TOPICS, TERMS = 200, 4, 200
RUNS = [
    ("dmr", 15, 150, "seen"),
    ("dmr", 150, 150, "seen"),
    ("logistic_normal", 150, 150, "seen"),
    ("logistic_normal", 15, 1000, "seen"),
    ("logistic_normal", 15, 1000, "all"),
]
"""A model, the words of a document, the sweeps, and the terms that the fit has. A short corpus lacks many
of the simulation's terms, and a fit without them has another prior on its topics."""
FORMULA = "~ party + age"
FIXED, NULL = [0.6, -0.6, 0.3, -0.3], [0.0] * TOPICS
PRIORS = {"dmr": {"alpha": 0.5}, "logistic_normal": {}}


def covered(name: str, length: int, sweeps: int, terms: str, seed: int, from_prior: bool) -> np.ndarray:
    """For party and age, whether each topic's interval holds its coefficient. Fits start at random."""
    model, random = nommc.compile(name), np.random.default_rng(seed)
    data = {
        "party": random.choice(["a", "b"], DOCUMENTS).tolist(),
        "age": random.normal(50, 10, DOCUMENTS).tolist(),
    }
    intercept = [np.log(PRIORS[name].get("alpha", 1))] * TOPICS
    priors = PRIORS[name] if from_prior else {"alpha": {"coefficients": [intercept, FIXED, NULL]}}
    truth = model.simulate(
        data=data,
        formula=FORMULA,
        K=TOPICS,
        V=TERMS,
        length=length,
        seed=seed,
        priors={**priors, "beta": 0.05},
    )
    vocabulary = list(truth.labels["w"]) if terms == "all" else None
    fit = model.fit(
        truth.data,
        formula=FORMULA,
        K=TOPICS,
        sweeps=sweeps,
        seed=seed,
        threads=1,
        progress=False,
        vocabulary=vocabulary,
    )
    used = [truth.labels["w"].index(term) for term in fit.labels("w")]
    order = linear_sum_assignment(cdist(truth.parameters["phi"][:, used], fit.estimate("phi"), "cityblock"))[
        1
    ]
    effects = fit.effects()
    low, high = (effects[bound].to_numpy().reshape(-1, TOPICS)[1:, order] for bound in ("low", "high"))
    coefficients = truth.parameters["alpha"]["coefficients"][1:]
    return np.asarray((low <= coefficients) & (coefficients <= high))


def rate(hits: np.ndarray) -> tuple[float, float]:
    """The coverage and its standard error. A corpus's intervals are not independent, so it counts once."""
    each = hits.reshape(len(hits), -1).mean(1)
    return float(each.mean()), float(each.std(ddof=1) / np.sqrt(len(each)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", type=int, default=200, help="with coefficients from the prior (200)")
    parser.add_argument("--fixed", type=int, default=40, help="with fixed and null effects (40)")
    every = range(1, len(RUNS) + 1)
    parser.add_argument("--rows", type=int, nargs="+", choices=every, default=every, help="(default: all)")
    args = parser.parse_args()

    def rows() -> Iterator[list[object]]:
        for name, length, sweeps, terms in (RUNS[row - 1] for row in args.rows):
            drawn = np.array(
                [covered(name, length, sweeps, terms, seed, True) for seed in range(args.corpora)]
            )
            fixed = np.array(
                [covered(name, length, sweeps, terms, 10**6 + seed, False) for seed in range(args.fixed)]
            )
            rates = [rate(hits) for hits in (drawn, fixed[:, 0], fixed[:, 1])]
            cells = [f"{100 * mean:.1f} ± {100 * error:.1f}" for mean, error in rates]
            yield [
                f"`{name}`",
                length,
                sweeps,
                terms,
                cells[0],
                verdict(abs(rates[0][0] - 0.95) <= 3 * rates[0][1]),
                *cells[1:],
            ]

    print_table(
        "Coverage of 95% intervals",
        f"{args.corpora} corpora with coefficients from the prior, and {args.fixed} with fixed and null "
        f"effects; each has {DOCUMENTS} documents and {TOPICS} topics. Per cent, ± one standard error.",
        ["Model", "Words", "Sweeps", "Terms", "From the prior", "Within 3 errors", "Fixed", "Null"],
        rows(),
    )


if __name__ == "__main__":
    main()
