"""The dmr and logistic-normal priors on any node, and the numerical routines behind them."""

from functools import partial

import numpy as np
import pytest
from cases import FIVE, FOUR, PATHS, SIX, TWO, YEAR, sentences, tokens
from enumeration import Case, assert_exact, assert_log_joint, invariance, script_text
from scipy.optimize import approx_fprime

import nommc
from nommc.runtime import basis, dmr, driver
from nommc.runtime.evidence import evidence_of

YEARS = {"year": [-1.0, 0.5, 2.0]}
LN = "logistic_normal(f, kappa = 0.5)"


def regressed(name, **priors):
    """A shipped script with a design, and with some priors replaced."""
    lines = [line for line in script_text(name).splitlines() if line.split(" = ")[0].strip() not in priors]
    text = "\n".join(lines) + "\n"
    text += "" if "\ndata:" in text else "data:\n"
    text += "" if "\npriors:" in text else "priors:\n"
    declared = "".join(f"\n  {key} = {value}" for key, value in priors.items())
    return text.replace("\ndata:", '\ndata:\n  f : design("~ 1")').replace(
        "\npriors:", "\npriors:" + declared
    )


def prior_on(name, node):
    return nommc.compile(name).network.nodes[node].prior


TOP, BELOW = (edge.node for edge in nommc.compile("pam4").network.edges[:2])
PAM = regressed("pam4", **{prior_on("pam4", TOP): LN})
UNGROUPED = regressed("pam4", **{(below := prior_on("pam4", BELOW)): LN}).replace(f"{below}[x]", below)
LABELLED = {"text": SIX, "tags": tokens("tu", "tuv", "uv"), **YEARS}
WINDOWS = {"text": sentences("a b", "a"), "year": [0.0, 1.0]}
PLACES = {
    "the top of a PAM": Case(PAM, {"text": FOUR, **YEARS}, PATHS, reading=YEAR),
    "a row for each supertopic": Case(UNGROUPED, {"text": FOUR, **YEARS}, {"X": 2, "Y": 3}, reading=YEAR),
    "a set of labels": Case(regressed("labeled_lda", alpha=LN), LABELLED, reading=YEAR),
    "two sequences": Case(
        regressed("polylingual", alpha=LN), {"text": FIVE, "translation": tokens("uv", "", "u")}, TWO
    ),
    "sentences": Case(regressed("sentence_lda", alpha=LN), {"text": sentences("aab b", "bc cca", "a")}, TWO),
    "windows": Case(regressed("multigrain", alphal=LN), WINDOWS, {"T": 2, "K": 2, "L": 2}, reading=YEAR),
}


@pytest.mark.parametrize("place", PLACES)
def test_a_logistic_normal_prior_is_exact_on_any_node_of_the_document(place):
    assert_log_joint(PLACES[place], groups=2)
    assert_exact(PLACES[place], partial(invariance, draws=800), groups=3)
    fit = PLACES[place].fit(learn=True, sweeps=25)
    assert np.isfinite(fit.effects(samples=5, warmup=0)["estimate"]).all()
    np.testing.assert_allclose(fit.transform(PLACES[place].data).sum(axis=1), 1)


def test_two_nodes_cannot_share_a_logistic_normal_prior():
    with pytest.raises(nommc.ScriptError, match="its own prior"):
        nommc.compile(UNGROUPED.replace(f"| {prior_on('pam4', TOP)} ", f"| {below} "))


def logits_for(counts, kappa, rows=20_000):
    script = script_text("logistic_normal").replace("kappa = 1", f"kappa = {kappa}")
    prior = nommc.compile(script).fit([["a"]] * rows, K=2, sweeps=0)._chain.sources.hypers["alpha"]
    prior.redraw(np.tile(counts, (rows, 1)), 1, 1, 0, steps=30)
    return prior.logits[:, 0].astype(float) - prior.logits[:, 1]


def test_a_hundred_in_a_thousand_gives_the_posterior_of_the_thesis():
    # The difference of two logits has the variance 2 / kappa, which is to be 3 squared.
    odds = logits_for([100, 900], 2 / 9)
    assert np.median(odds) == pytest.approx(-2.2, abs=0.01) and odds.std() == pytest.approx(0.105, abs=0.003)


@pytest.mark.parametrize("kappa", [0.01, 1, 10_000])
@pytest.mark.parametrize("counts", [(0, 0), (1, 0), (0, 40), (30_000, 70_000)])
def test_logits_have_the_moments_that_quadrature_gives(counts, kappa):
    odds, grid = logits_for(counts, kappa, 4000), np.linspace(-90, 90, 400_001)
    logs = counts[0] * grid - sum(counts) * np.logaddexp(0, grid) - kappa * grid**2 / 4
    weights = np.exp(logs - logs.max())
    mean = np.average(grid, weights=weights)
    deviation = np.sqrt(np.average((grid - mean) ** 2, weights=weights))
    assert (odds.mean() - mean) / deviation == pytest.approx(0, abs=0.07)
    assert odds.std() / deviation == pytest.approx(1, abs=0.06)


def covariates(documents, seed=0):
    random = np.random.default_rng(seed)
    return {
        "text": [
            random.integers(9, size=size).astype(str).tolist() for size in random.integers(60, size=documents)
        ],
        "year": random.integers(1990, 1996, documents).tolist(),
        "party": random.choice(list("abc"), documents).tolist(),
        "tags": [random.choice(list("pqrst"), 3).tolist() for _ in range(documents)],
    }


@pytest.mark.parametrize(
    ("script", "formula", "sizes"),
    [
        ("dmr", "~ year * party", {"K": 3}),
        ("dmr", "~ rw2(year) + group(tags)", {"K": 9}),
        (regressed("labeled_lda", alpha="dmr(f)"), "~ party", {}),
    ],
    ids=["interaction", "fields", "restricted"],
)
def test_the_dmr_objective_is_the_log_joint_and_its_gradient_agrees_with_finite_differences(
    script, formula, sizes
):
    fit = nommc.compile(script).fit(covariates(30), formula=formula, sweeps=5, seed=1, **sizes)
    prior = fit._chain.sources.hypers["alpha"]
    evidence = evidence_of(fit._chain, "theta")
    objective = dmr.Objective(prior, [evidence], lambda: False)
    point = np.random.default_rng(0).normal(0, 1, prior.coefficients.shape)
    prior.restore({"coefficients": prior.basis.to_user(point)})
    penalty = ((prior.prior_root @ point) ** 2).sum() / 2
    assert objective(point)[0] + penalty == pytest.approx(evidence.log_likelihood(prior.values), abs=1e-6)
    numeric = approx_fprime(point.ravel(), lambda flat: objective(flat.reshape(point.shape))[0], 1e-6)
    np.testing.assert_allclose(objective(point)[1].ravel(), numeric, atol=2e-3)


def test_a_failed_optimisation_keeps_the_coefficients_and_says_so(monkeypatch, tmp_path):
    fit = nommc.compile("dmr").fit(covariates(30), K=3, formula="~ party", sweeps=20, seed=1)
    good = fit.coefficients()
    monkeypatch.setattr(dmr.Likelihood, "__call__", lambda _, point: (np.nan, point * np.nan))
    with pytest.warns(RuntimeWarning, match="last good coefficients"):
        fit.sweep(20).save(tmp_path / "fit")
    assert fit.coefficients().equals(good) and fit.sweeps == 40
    assert ["optimisation" in notice for notice in nommc.load(tmp_path / "fit").notices].count(True) == 1


def everything(fit):
    return fit.state("z"), fit.hyper("alpha"), fit.coefficients().to_numpy(), fit.log_joint()


@pytest.mark.parametrize("name", ["dmr", "ctm"])
def test_work_that_is_large_enough_to_share_does_not_depend_on_threads(name):
    data = covariates(3000) | {"x": np.linspace(0, 1, 3000).tolist()}
    one, three = (
        nommc.compile(name).fit(data, K=50, formula="~ x + rw1(year)", sweeps=21, seed=1, threads=threads)
        for threads in (1, 3)
    )
    np.testing.assert_equal(everything(one), everything(three))


@pytest.mark.parametrize("name", ["dmr", "ctm"])
def test_an_interrupted_sweep_leaves_no_trace_in_the_regression(name, monkeypatch):
    def fresh(sweeps):
        return nommc.compile(name).fit(covariates(30), K=3, formula="~ rw1(year)", sweeps=sweeps, seed=1)

    def interrupt(_):
        raise KeyboardInterrupt

    fit = fresh(29)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(driver.Snapshot, "log_joint", interrupt)
        fit.sweep(1)
    np.testing.assert_equal(everything(fit.sweep(11)), everything(fresh(40)))


@pytest.mark.parametrize("most_pairs", [basis.MOST_PAIRS, -1], ids=["factorised", "iterated"])
def test_sparse_equations_agree_with_dense_algebra(most_pairs, monkeypatch):
    monkeypatch.setattr(basis, "MOST_PAIRS", most_pairs)
    fit = nommc.compile("ctm").fit(covariates(40), K=2, formula="~ tags + rw1(year)", sweeps=21, seed=1)
    prior, random = fit._chain.sources.hypers["alpha"], np.random.default_rng(0)
    design, root = prior.basis.matrix.toarray(), prior.prior_root.toarray()
    weights, right = random.integers(4, size=len(design)), random.normal(0, 10, prior.coefficients.shape)
    matrix = 2 * design.T * weights @ design + root.T @ root
    equations = basis.Equations(basis.Gram(prior.basis, weights), 2, prior.prior_root)
    assert prior.basis.is_sparse == (most_pairs > 0)
    solution = equations.solve_exactly(right, 0 * right, lambda: False)
    np.testing.assert_allclose(solution, np.linalg.solve(matrix, right), atol=0.01)
    for exact, solve in ((True, np.linalg.inv(matrix).__matmul__), (False, equations.solve)):
        ratios = np.linalg.eigvals(solve(np.cov(equations.noise(random, 20_000, exact))))
        np.testing.assert_allclose(ratios, 1, atol=0.08)


@pytest.mark.parametrize("name", ["dmr", "ctm", "logistic_normal"])
@pytest.mark.parametrize(("documents", "topics"), [(1, 3), (6, 1), (6, 40)])
@pytest.mark.usefixtures("learning_from_toys")
def test_degenerate_sizes_and_covariates_give_finite_effects(name, documents, topics):
    data = covariates(documents) | {"same": [7] * documents, "time": [1.7e9 + n for n in range(documents)]}
    formula = "~ time + same + rw2(year) + group(party) + chain(party)"
    fit = nommc.compile(name).fit(data, K=topics, formula=formula, sweeps=30, seed=1)
    assert np.isfinite(fit.effects(samples=5, warmup=3)[["estimate", "low", "high"]]).all(axis=None)
    assert np.isfinite(fit.log_joint()) and not any("failed" in notice for notice in fit.notices)


def test_ctm_finds_which_topics_go_together():
    covariance = np.kron(np.eye(2), [[2.0, 1.8], [1.8, 2.0]])
    truth = nommc.compile("ctm").simulate(
        K=4, V=200, documents=500, seed=1, priors={"alpha": {"covariance": covariance}}
    )
    fit = nommc.compile("ctm").fit(truth.data, K=4, sweeps=0, seed=1)
    fit.assign(**truth.state)
    centring = np.eye(4) - 1 / 4
    np.testing.assert_allclose(
        fit.sweep(100).hyper("alpha")["covariance"], centring @ covariance @ centring, atol=0.25
    )
    pairs = fit.posterior(samples=20, warmup=0).correlations().set_index(["with", "topic"])
    assert pairs.loc[(0, 1), "low"] > 0.5 and pairs.loc[(0, 2), "high"] < -0.5


@pytest.mark.parametrize("given", [{"covariance": -np.eye(3)}, {"precisions": 0}, 0.5])
def test_impossible_settings_of_a_logistic_normal_prior_are_refused(given):
    with pytest.raises(nommc.ScriptError, match=r"positive definite|above 0|takes a mapping"):
        nommc.compile("ctm").fit(covariates(5), K=3, formula="~ rw1(year)", priors={"alpha": given})
