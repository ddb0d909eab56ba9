"""Small fits with a known structure. All have three topics, so that they share their kernels."""

from functools import cache

import numpy as np

import nommc

THEMES = {
    "ann": ("fruit", ["apple", "pear", "plum", "fig", "lime", "date"]),
    "bob": ("metal", ["iron", "zinc", "lead", "tin", "gold", "nickel"]),
    "cat": ("bird", ["crow", "wren", "owl", "gull", "lark", "swan"]),
}
THEMES["dan"] = THEMES["ann"]


def papers(count=80, seed=0):
    """Each author keeps to one theme, and every fifth paper has no tag."""
    random = np.random.default_rng(seed)
    authors = [list(THEMES)[number % 4] for number in range(count)]
    return {
        "id": [f"p{number}" for number in range(count)],
        "text": [random.choice(THEMES[a][1], 12, p=np.arange(6, 0, -1) / 21).tolist() for a in authors],
        "authors": [[author] for author in authors],
        "tags": [[THEMES[author][0]] * bool(number % 5) for number, author in enumerate(authors)],
    }


@cache
def fitted(model="lda", seed=1, **options):
    """The best of three chains, since about one in six merges two themes."""
    settings = {"K": 3, "sweeps": 60, "learn": False, "threads": 1, **options}
    chains = [nommc.compile(model).fit(papers(), seed=seed + step, **settings) for step in (0, 100, 200)]
    return max(chains, key=lambda chain: chain.log_joint())


def relabelled(fit, order, seed=9):
    other = fit.model.fit(papers(), K=3, sweeps=0, seed=seed, learn=False, threads=1)
    other.assign(z=np.array(order)[fit.state("z")])
    return other


def theme_of(term):
    return next(theme for theme, terms in THEMES.values() if term in terms)
