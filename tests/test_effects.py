"""Effects, predictions, contrasts and curves, from Python and the command line."""

import csv
import io
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import special

import nommc
from nommc.cli import main

FORMULA = "~ party + year"
TRUTH = np.array([[-0.5, 0.0, 0.5], [1.0, -1.0, 0.0], [0.0, 0.1, -0.1]])
QUICK = {"samples": 100, "warmup": 30, "thin": 1}
both = pytest.mark.parametrize("name", ["dmr", "logistic_normal"])


@cache
def simulated(name):
    random = np.random.default_rng(0)
    data = {"party": random.choice(["D", "R"], 400).tolist(), "year": random.integers(-9, 10, 400).tolist()}
    priors = {"alpha": {"coefficients": TRUTH}, "beta": 0.05}
    return nommc.compile(name).simulate(
        data=data, formula=FORMULA, K=3, V=200, length=40, priors=priors, seed=1
    )


def started(name, model=None, **options):
    """At the true state, so that topics keep their numbers."""
    fit = nommc.compile(model or name).fit(simulated(name).data, K=3, sweeps=0, seed=1, threads=1, **options)
    fit.assign(**simulated(name).state)
    return fit.sweep(60)


@cache
def fitted(name):
    return started(name, formula=FORMULA)


@cache
def posterior(name):
    return fitted(name).posterior(**QUICK)


def assert_near(table, truth, widest):
    """Within the interval's width of the estimate, which is about four standard deviations."""
    width = table["high"] - table["low"]
    assert (width > 0).all() and (width < widest).all()
    assert (np.abs(table["estimate"] - np.ravel(truth)) < width).all()


def true_shares(name, party, year):
    logits = np.array([1, party == "R", year]) @ TRUTH
    noise = np.random.default_rng(0).normal(size=(50_000, 3)) * (name != "dmr")
    return special.softmax(logits + noise, 1).mean(0)


@both
def test_effects_find_the_planted_coefficients(name):
    effects = posterior(name).effects()
    assert list(effects) == ["term", "topic", "estimate", "low", "high"]
    assert list(effects["term"].unique()) == ["Intercept", "party[T.R]", "year"]
    assert_near(effects, TRUTH, 0.8)
    narrow = posterior(name).effects(0.5)
    assert (narrow["low"] > effects["low"]).all() and (narrow["high"] < effects["high"]).all()
    if name == "logistic_normal":
        np.testing.assert_allclose(effects.groupby("term")["estimate"].sum(), 0, atol=1e-5)


@both
def test_effects_repeat_and_leave_the_chain_as_it_was(name):
    fit = started(name, formula=FORMULA)
    pd.testing.assert_frame_equal(fit.effects(**QUICK), posterior(name).effects())
    assert fit.sweep(15).log_joint() == started(name, formula=FORMULA).sweep(15).log_joint()


@both
def test_predictions_contrasts_and_curves_find_the_planted_proportions(name):
    predicted = posterior(name).predict({"party": ["D", "R"], "year": 5})
    assert_near(predicted, [true_shares(name, party, 5) for party in "DR"], 0.12)
    np.testing.assert_allclose(predicted.groupby("party")["estimate"].sum(), 1)
    contrast = posterior(name).contrast({"party": "R", "year": 5}, {"party": "D", "year": 5})
    assert list(contrast)[:2] == ["year", "topic"]
    assert_near(contrast, true_shares(name, "R", 5) - true_shares(name, "D", 5), 0.15)
    curve = posterior(name).curve("year", {"party": "D"})
    assert_near(curve, [true_shares(name, "D", year) for year in range(-9, 10)], 0.15)


def test_a_covariate_that_is_not_chosen_has_its_training_mean():
    mean, at = np.mean(simulated("dmr").data["year"]), posterior("dmr").predict
    expected = at({"party": "R", "year": mean})["estimate"]
    np.testing.assert_allclose(at({"party": "R"})["estimate"], expected)
    np.testing.assert_allclose(at({"party": "R", "year": 99}, average=["year"])["estimate"], expected)
    assert len(at()) == 3 and "Whig" in at({"party": "Whig"}).attrs["notices"][-1]


def test_top_topics_and_features_come_from_both_ends():
    assert list(posterior("dmr").top_topics("party[T.R]", 1)["topic"]) == [0, 1]
    assert list(posterior("dmr").top_features(1, 1)["term"]) == ["year", "party[T.R]"]


def test_the_uncertainty_of_the_assignments_widens_intervals():
    def width(shared):
        data = {"party": ["D", "R"] * 50, "text": [["a", "b"] * 10] * 100}
        seeds = {0: {"a": 1e4, "b": 1e4 * shared}, 1: {"a": 1e4 * shared, "b": 1e4}}
        model = nommc.compile("logistic_normal")
        fit = model.fit(data, K=2, formula="~ party", sweeps=30, seed=1, priors={"beta": seeds})
        effects = fit.effects(samples=150, warmup=0).query("term != 'Intercept'")
        return (effects["high"] - effects["low"]).mean()

    assert width(0.7) > 1.5 * width(0)


@pytest.mark.parametrize("name", ["dmr", "dynamic"])
def test_a_break_in_a_walk_gets_the_lowest_precision(name):
    years, formula = np.repeat(np.arange(2000, 2008), 40).tolist(), "~ rw1(year, learn=vector)"
    jump = np.outer([0] + [0] * 5 + [1] * 3, [1.5, -1.5, 1, -1])
    settings = {"formula": formula, "K": 4, "seed": 1}
    model = nommc.compile(name)
    truth = model.simulate(data={"year": years}, V=100, priors={"alpha": {"coefficients": jump}}, **settings)
    fit = model.fit(truth.data, sweeps=0, **settings)
    fit.assign(**truth.state)
    sampled = fit.sweep(40).posterior(samples=40, warmup=10, thin=1)
    precisions = sampled.precisions().set_index("edge")["estimate"].sort_values()
    assert precisions.index[0] == "2004 to 2005" and precisions.iloc[0] < precisions.iloc[1] / 3
    assert_near(sampled.effects()[4:], jump[1:] - jump[1:].mean(0), 1.2)


def test_a_regression_after_the_fit_finds_the_effects_and_matches_rows_by_id(tmp_path):
    fit, frame = started("dmr", "lda"), pd.DataFrame(simulated("dmr").data).drop(columns="text")
    before, after = fit.state("z"), fit.regress(frame, FORMULA)
    assert_near(after.effects(**QUICK), TRUTH, 0.8)
    assert np.array_equal(fit.state("z"), before)
    frame[::-1].to_csv(tmp_path / "covariates.csv", index=False)
    for other in (tmp_path / "covariates.csv", frame.drop(columns="id")):
        np.testing.assert_allclose(
            fit.regress(other, FORMULA).coefficients(), after.coefficients(), atol=1e-6
        )
    np.testing.assert_allclose(after.alpha(frame[:3]), after.alpha()[:3])
    np.testing.assert_allclose(
        after.alpha({"party": ["R"], "year": [0]})[0], np.exp(after.coefficients()[:2].sum())
    )
    with pytest.raises(nommc.DataError, match="d0000"):
        fit.regress(frame[1:], FORMULA)


@pytest.mark.parametrize("name", ["atm", "hpam2", "mixture"])
def test_any_model_can_be_regressed_after_the_fit(name):
    data = {"text": ["cat dog\n\ncat cow", "tin zinc\n\nzinc"] * 5, "authors": ["p", "q"] * 5}
    sizes = {"X": 2, "Y": 2} if name == "hpam2" else {"K": 2}
    fit = nommc.compile(name).fit(data, sweeps=20, seed=1, split="paragraphs", **sizes)
    effects = fit.regress(data, "~ authors").effects(samples=4, warmup=2)
    assert list(effects["topic"].unique()) == list(fit.proportions()) and np.isfinite(effects["low"]).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: started("dmr", "lda").effects(), "regress"),
        (lambda: fitted("dmr").effects(level=95), "between 0 and 1"),
        (lambda: fitted("dmr").effects(sample=5), "samples"),
        (lambda: fitted("dmr").effects(samples=1), "samples"),
        (lambda: posterior("dmr").predict({"yeer": 1}), "no column 'yeer'"),
        (lambda: posterior("dmr").predict({"year": []}), "no covariates"),
        (lambda: posterior("dmr").predict(average=["x"]), "no term 'x'"),
        (lambda: posterior("dmr").curve("yeer"), "year"),
        (lambda: posterior("dmr").top_topics("party"), "no term"),
        (lambda: posterior("dmr").correlations(), "covariance"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(nommc.Error, match=message):
        call()


def test_plots_keep_the_topics_numbers_and_draw_the_table():
    curve = posterior("dmr").curve("year", {"party": ["D", "R"]})
    figure = nommc.plot_effects(curve, topics=[0, 2], names={2: "$x^$"})
    assert [axes.get_title() for axes in figure.axes] == ["0", "2 $x^$"]
    drawn = curve.query("topic == 2 and party == 'R'")["estimate"]
    np.testing.assert_array_equal(figure.axes[1].lines[1].get_ydata(), drawn)
    figure.savefig(io.BytesIO())
    panels = nommc.plot_effects(posterior("dmr").effects()).axes
    assert [axes.get_title() for axes in panels] == ["Intercept", "party[T.R]", "year"]


def test_a_plot_without_matplotlib_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    with pytest.raises(nommc.Error, match=r"nommc\[plot\]"):
        nommc.plot_effects(posterior("dmr").effects())


@pytest.mark.parametrize(
    ("flags", "table"),
    [
        ("", lambda p: p.effects()),
        ("--at party=R --at year=3 --level 0.8", lambda p: p.predict({"party": "R", "year": 3}, 0.8)),
        ("--at party=R --versus party=D", lambda p: p.contrast({"party": "R"}, {"party": "D"})),
        ("--curve year --at party=D --at party=R", lambda p: p.curve("year", {"party": ["D", "R"]})),
        ("--topic 1 -n 1", lambda p: p.top_features(1, 1)),
        ("--term year", lambda p: p.top_topics("year")),
    ],
)
def test_the_command_gives_the_tables_of_python(flags, table, tmp_path, capsys):
    fitted("dmr").save(tmp_path / "fit")
    schedule = [f"--{name}={value}" for name, value in QUICK.items()]
    assert main(["effects", str(tmp_path / "fit"), *flags.split(), *schedule]) == 0
    printed = list(csv.DictReader(io.StringIO(capsys.readouterr().out)))
    np.testing.assert_allclose([float(row["low"]) for row in printed], table(posterior("dmr"))["low"])


def test_the_command_regresses_after_the_fit_and_plots(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    started("dmr", "lda").save("fit")
    pd.DataFrame(simulated("dmr").data)[["id", "party"]].to_csv("covariates.csv", index=False)
    line = "effects fit covariates.csv --formula ~party --samples 5 --warmup 2 -o out.csv --plot"
    assert main([*line.split(), "out.svg"]) == 0
    assert len(pd.read_csv("out.csv")) == 6 and "<svg" in (tmp_path / "out.svg").read_text()
    assert main([*line.split(), "out.doc"]) == 1 and main(["effects", "fit", "covariates.csv"]) == 2
    assert "too narrow" in capsys.readouterr().err
