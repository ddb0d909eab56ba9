"""Geweke's test: a chain that alternates a sampler's step with new data keeps the prior.

The prior's draws are written here from its definition, and share no code with the samplers.
"""

import numpy as np
import pytest
from scipy import linalg, special, stats

import nommc
from nommc.runtime import ascent, gmrf
from nommc.runtime.dirichlet import Histogram
from nommc.runtime.dmr import Counted, DmrSampler
from nommc.runtime.logistic_normal import centred

K, KAPPA, PRECISION = 3, 2, 8
DATA = {"text": [["a"]] * 5, "year": [0, 1, 1, 2, 4], "treated": [0, 1, 0, 1, 1]}
GAPS, LENGTHS = np.array([1, 1, 2]), np.array([3, 2, 0, 4, 2])
STEPS, BATCHES, LIMIT = 3000, 30, 4.5


@pytest.fixture(autouse=True)
def narrow_intercept(monkeypatch):
    """The chain could not cross the usual wide prior in a test's time."""
    monkeypatch.setattr(gmrf, "INTERCEPT_SIGMA", 1.0)


def prior_of(script, learn):
    formula = f"~ treated + rw1(year, precision={PRECISION}, learn={learn})"
    return nommc.compile(script).fit(DATA, K=K, formula=formula, sweeps=0)._chain.sources.hypers["alpha"]


def forward(random, learn):
    """Precisions, and coefficients with independent columns."""
    precisions = random.exponential(PRECISION, len(GAPS) if learn == "vector" else 1)
    white = random.standard_normal((6, K))
    white[3:] *= np.sqrt(GAPS / precisions)[:, None]
    return precisions, np.concatenate([white[:2], white[2:].cumsum(0)])


def summary(precisions, coefficients, *more):
    """Bounded functions, since the prior's tails are heavy."""
    steps = np.diff(coefficients[2:, 0]) * np.sqrt(precisions)
    values = np.tanh(np.concatenate([np.log(precisions / PRECISION), coefficients[:, 0], steps, *more]))
    return np.concatenate([values, values**2, values[1:] * values[:-1]])


def worst_score(chain, independent):
    means = np.array(chain).reshape(BATCHES, -1, len(chain[0])).mean(1)
    variance = means.var(0, ddof=1) / BATCHES + np.var(independent, 0) / len(independent)
    return (np.abs(means.mean(0) - np.mean(independent, 0)) / np.sqrt(variance)).max()


def logistic_normal_score(full):
    script = nommc.compile("logistic_normal").script
    learn, random = "scalar" if full else "vector", np.random.default_rng(1)
    prior = prior_of(script.replace("kappa = 1", f"kappa = {KAPPA}" + ", covariance = full" * full), learn)
    design, axes = prior.design.matrix.toarray()[prior.design.pattern], linalg.null_space(np.ones((1, K)))

    def described(precisions, coefficients, logits, covariance):
        residuals = (logits - design @ coefficients)[1:3, :2].ravel()
        return summary(precisions, coefficients, logits[0], residuals, *(covariance[:2] if full else []))

    independent, chain = [], []
    wishart = stats.invwishart.rvs(2 * K, np.eye(K - 1) * K / KAPPA, STEPS, random)
    for spread in wishart if full else [np.eye(K - 1) / KAPPA] * STEPS:
        root, (precisions, white) = axes @ np.linalg.cholesky(spread), forward(random, learn)
        coefficients = white[:, 1:] @ root.T * np.sqrt(KAPPA)
        logits = design @ coefficients + random.standard_normal((len(design), K - 1)) @ root.T
        independent.append(described(precisions, coefficients, logits, root @ root.T))
    for step in range(STEPS):
        counts = random.multinomial(LENGTHS, special.softmax(prior.logits.astype(float), 1))
        prior.redraw(counts, 1, step, 0)
        prior.draw(counts, random, lambda: False)
        chain.append(described(prior.precisions, prior.coefficients, centred(prior.logits), prior.covariance))
    return worst_score(chain, independent)


def dmr_score(steps=STEPS):
    prior, random = prior_of("dmr", "scalar"), np.random.default_rng(1)
    sampler, pattern, chain = DmrSampler(prior), prior.design.pattern, []
    for step in range(-30, steps):
        shares = [random.dirichlet(alpha) for alpha in prior.values[pattern]]
        counts = random.multinomial(LENGTHS, shares)
        documents, topics = counts.nonzero()
        cells = Histogram.of(pattern[documents] * K + topics, counts[documents, topics], prior.values.size)
        rows = Histogram.of(pattern[LENGTHS > 0], LENGTHS[LENGTHS > 0], len(prior.values))
        sampler.draw([Counted(cells, rows)], random, lambda: False, step < 0)
        chain.append(summary(prior.precisions, prior.coefficients))
    return worst_score(chain[30:], [summary(*forward(random, "scalar")) for _ in range(STEPS)])


@pytest.mark.parametrize("full", [False, True], ids=["edge precisions", "full covariance"])
def test_the_logistic_normal_sampler_keeps_the_prior(full):
    assert logistic_normal_score(full) < LIMIT


def test_the_dmr_sampler_keeps_the_prior():
    assert dmr_score(STEPS // 2) < LIMIT


def test_an_optimum_in_place_of_a_draw_is_caught(monkeypatch):
    monkeypatch.setattr(
        ascent.Hamiltonian,
        "move",
        lambda _, density, solve, point, *__: ascent.ascend(density, solve, point, 5),
    )
    assert dmr_score(300) > LIMIT
