"""Rank the authors of held-out NIPS papers by the probability that each gives the paper's words."""

import numpy as np
import pandas as pd
from holdout import prepare, print_ranking
from scipy.special import logsumexp

import nommc


def word_counts(papers: pd.DataFrame, terms: list[str]) -> np.ndarray:
    counts = papers["tokens"].explode().groupby(level=0).value_counts().unstack(fill_value=0)
    return np.asarray(counts.reindex(index=papers.index, columns=terms, fill_value=0), float)


def log_likelihoods(fit: nommc.Fit, counts: np.ndarray) -> np.ndarray:
    """Papers by the rows of theta."""
    theta, phi = fit.estimate("theta", samples=10, thin=3), fit.estimate("phi", samples=10, thin=3)
    return np.stack([counts @ np.log(rows @ phi).T for rows in theta.reshape(len(theta), -1, len(phi))], 1)


def main() -> None:
    train, test, settings = prepare(__doc__, "nips.jsonl.gz", topics=50)

    atm = nommc.compile("atm").fit(train, **settings)
    authors, counts = atm.labels("x"), word_counts(test, atm.labels("w"))
    print_ranking(
        "author-topic", pd.DataFrame(log_likelihoods(atm, counts)[..., 0], columns=authors), test["authors"]
    )

    # As in Mimno's experiment, a paper counts once for each of its authors.
    apt = nommc.compile("apt").fit(
        train[["tokens", "authors"]].explode("authors", ignore_index=True), **settings
    )
    scores = logsumexp(log_likelihoods(apt, counts), axis=2, b=apt.estimate("eta"))
    print_ranking("author-persona-topic", pd.DataFrame(scores, columns=authors), test["authors"])


if __name__ == "__main__":
    main()
