"""What the reproductions of Mimno's thesis share: the models of its table 6.1, on a column of features."""

import argparse
from typing import Any

import pandas as pd

import nommc
from nommc import Fit, evaluate

FORMULA = "~ multi(features)"
MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "LDA": ("lda", {}),
    "DMR": ("dmr", {"formula": FORMULA}),
    "AT": ("atm", {"columns": {"a": "features"}}),
    "LN": ("logistic_normal", {"formula": FORMULA}),
}
SYMMETRIC = {"LDA": "LU", "DMR": "DU", "AT": "AU", "LN": "LNU"}


def parser(description: str | None, parts: list[str], topics: int) -> argparse.ArgumentParser:
    found = argparse.ArgumentParser(description=description)
    found.add_argument("--parts", nargs="+", choices=parts, default=parts)
    found.add_argument("--topics", type=int, default=topics)
    found.add_argument("--sweeps", type=int, default=1000)
    found.add_argument("--runs", type=int, default=3, help="splits or seeds")
    found.add_argument("--threads", type=int)
    return found


def settings(arguments: argparse.Namespace, seed: int) -> dict[str, Any]:
    return {"K": arguments.topics, "sweeps": arguments.sweeps, "threads": arguments.threads, "seed": seed}


def fit_all(train: Any, options: dict[str, Any]) -> dict[str, Fit]:
    fits = {
        name: nommc.compile(script).fit(train, **own, **options) for name, (script, own) in MODELS.items()
    }
    lda = fits["LDA"]
    priors = {
        "alpha": {"coefficients": lda.regress(train, FORMULA).coefficients().to_numpy()},
        "beta": lda.hyper("beta"),
    }
    both = nommc.compile("dmr").fit(
        train, formula=FORMULA, priors=priors, learn=False, **dict[str, Any](options, sweeps=0)
    )
    both.assign(z=lda.state("z"))
    return fits | {"LDA+DMR": both}


def held_out(fits: dict[str, Fit], test: Any) -> dict[str, float]:
    """Nats a token, for the eleven models."""
    totals = {}
    for name, fit in fits.items():
        scores = fit.heldout(test)
        totals[name] = scores.sum()
        if name in SYMMETRIC:
            baselines = evaluate.baselines(fit, test).sum()
            totals[SYMMETRIC[name]] = baselines["symmetric"]
            if name == "AT":
                totals |= {"Unigram": baselines["unigram"], "WC": baselines["word_counts"]}
    order = ["Unigram", "WC", "LDA", "LDA+DMR", "DMR", "AT", "LN", *SYMMETRIC.values()]
    return {name: totals[name] / scores.attrs["tokens"] for name in order}


def show(title: str, table: pd.DataFrame, digits: int = 3) -> None:
    print(f"\n{title}\n{table.round(digits).to_string()}", flush=True)
