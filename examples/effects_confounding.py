"""Two simulated archives: a trend with its season filtered out, and a trend that venues explain."""

from typing import Any

import numpy as np
import pandas as pd
from reporting import arguments

import nommc

MODEL, TOPICS = nommc.compile("dynamic"), 5
MONTHS, STRIKE = np.arange(120), np.arange(55, 62)


def archive(covariates: pd.DataFrame, logits: np.ndarray) -> tuple[dict[str, Any], str]:
    """Documents in which topic 0 has these logits, and that topic's likeliest word."""
    effects = np.zeros((2, TOPICS))
    effects[1, 0] = 1
    priors = {"alpha": {"coefficients": effects}, "beta": 0.05}
    truth = MODEL.simulate(
        data=covariates.assign(x=logits), formula="~ x", K=TOPICS, V=500, length=40, priors=priors, seed=1
    )
    return {**truth.data, **covariates.to_dict("list")}, truth.labels["w"][
        truth.parameters["phi"][0].argmax()
    ]


def trend(data: dict[str, Any], word: str, formula: str, column: str, threads: int | None) -> pd.DataFrame:
    """The curve of the word's topic, with the formula's other terms held at their means."""
    fit = MODEL.fit(data, formula=formula, K=TOPICS, sweeps=300, seed=1, threads=threads)
    topic = fit.estimate("phi")[:, fit.labels("w").index(word)].argmax()
    curve = fit.posterior(samples=200).curve(column)
    return curve[curve["topic"] == topic].assign(topic=formula)


def season(threads: int | None) -> pd.DataFrame:
    """A sport peaks every October, grows over ten years, and loses seven months to a strike."""
    time = MONTHS.repeat(40)
    level = MONTHS / 120 - 0.5 - 1.5 * np.isin(MONTHS, STRIKE)
    logits = level[time] + 1.2 * np.cos(2 * np.pi * (time - 9) / 12)
    data, word = archive(pd.DataFrame({"time": time, "month": time % 12 + 1}), logits)
    curves = [trend(data, word, f, "time", threads) for f in ("~ rw1(time)", "~ rw1(time) + seasonal(month)")]
    for curve in curves:
        values = curve["estimate"].to_numpy()
        caught = np.isin(np.argsort(values)[:7], STRIKE).sum()
        print(
            f"{curve['topic'].iloc[0]}: correlation with the planted trend "
            f"{np.corrcoef(np.log(values), level)[0, 1]:.2f}; {caught} "
            "of the 7 lowest months are the strike's"
        )
    return pd.concat(curves)


def venue(threads: int | None) -> pd.DataFrame:
    """No venue changes, but the archive holds ever more of one that favours the topic, in odd years."""
    random, year = np.random.default_rng(1), np.arange(1990, 2010).repeat(200)
    biennial = random.random(len(year)) < year % 2 * (year - 1988) / 28
    venues = np.where(biennial, "biennial", random.choice(list("abcde"), len(year)))
    data, word = archive(pd.DataFrame({"year": year, "venue": venues}), 2.0 * biennial - 0.5)
    curves = [trend(data, word, f, "year", threads) for f in ("~ rw1(year)", "~ rw1(year) + group(venue)")]
    for curve in curves:
        print(
            f"{curve['topic'].iloc[0]}: from {curve['estimate'].min():.3f} to {curve['estimate'].max():.3f}"
        )
    return pd.concat(curves)


def main() -> None:
    args = arguments(__doc__)
    for study in (season, venue):
        nommc.plot_effects(study(args.threads)).savefig(args.output / f"{study.__name__}.png")


if __name__ == "__main__":
    main()
