"""The steps between sweeps. The true state is assigned, so that they are judged apart from the sampler."""

from functools import cache

import numpy as np
import pytest
from cases import variant

import nommc
from nommc.runtime.evidence import Snapshot

VECTOR = [0.2, 0.5, 1.5]
SCRIPT_BY_VENUE = variant("lda", "| alpha", "| alpha[v]").replace(
    "  w : words", "  v : labels(venue)\n  w : words"
)
PLANTED = {
    "scalar": ("lda", "beta", 0.3, {"K": 3, "V": 400}),
    "vector": ("lda", "alpha", VECTOR, {"K": 3}),
    "grouped": ("pam4", "alphax", [VECTOR, VECTOR[::-1]], {"X": 2, "Y": 3}),
    "grouped by a label": (
        SCRIPT_BY_VENUE.replace("sequences:", "sequences:\n  v : m"),
        "alpha",
        [VECTOR, VECTOR[::-1]],
        {"K": 3, "data": {"venue": ["a", "b"] * 1000}},
    ),
    "restricted": ("labeled_lda", "alpha", [*VECTOR, 0.8], {"T": 4}),
}
EFFECTS = [[-1.0, 0.0, -0.5], [1.0, -1.0, 0.3]]


def at_the_truth(script, priors, formula=None, **arguments):
    model, reading = nommc.compile(script), {"formula": formula} if formula else {}
    truth = model.simulate(**{"documents": 2000, "length": 40} | arguments, seed=1, priors=priors, **reading)
    sizes = {name: size for name, size in truth.sizes.items() if not model.network.ranges[name].from_data}
    fit = model.fit(truth.data, sweeps=0, seed=1, threads=1, **sizes, **reading)
    fit.assign(**truth.state)
    return fit


def learn(fit, steps):
    heights = [fit.log_joint()]
    for _ in range(steps):
        Snapshot(fit._chain).learn(lambda: False)
        heights.append(fit.log_joint())
    return heights


@pytest.mark.parametrize("kind", PLANTED)
def test_the_fixed_point_climbs_to_the_planted_prior(kind):
    script, prior, planted, arguments = PLANTED[kind]
    fit = at_the_truth(script, {prior: planted}, **arguments)
    heights = learn(fit, 15)
    assert np.diff(heights).min() > -1e-6 and heights[-1] > heights[0] + 10
    np.testing.assert_allclose(fit.hyper(prior), planted, rtol=0.15)


@cache
def regressed():
    return at_the_truth("dmr", {"alpha": {"coefficients": EFFECTS}}, "~ year", K=3)


def test_dmr_finds_the_planted_coefficients():
    heights = learn(regressed(), 5)
    assert heights[-1] > heights[0] + 100
    np.testing.assert_allclose(regressed().coefficients(), EFFECTS, atol=0.12)


def test_a_logistic_response_gets_its_planted_coefficients():
    script = variant("slda", "linear(", "logistic(")
    fit = at_the_truth(script, {"rho": {"coefficients": [2.0, -1.5, 0.3]}}, K=3)
    learn(fit, 1)
    np.testing.assert_allclose(fit.hyper("rho")["coefficients"], [2.0, -1.5, 0.3], atol=0.3)


@pytest.mark.usefixtures("learning_from_toys")
def test_learning_starts_at_sweep_twenty_and_repeats_every_tenth():
    fit, changes = nommc.compile("lda").fit(["cat dog cat", "dog fish"], K=3, sweeps=0, seed=1), []
    for _ in range(45):
        before = fit.hyper("beta")
        if fit.sweep().hyper("beta") != before:
            changes.append(fit.sweeps)
    assert changes == [20, 30, 40] and list(fit.trace["sweep"]) == [10, 20, 30, 40]


def test_a_toy_corpus_keeps_its_priors_and_so_its_topics():
    texts = ["cats chase mice", "mice eat cheese", "banks lend money", "banks keep money"]
    toy, larger = (nommc.compile("lda").fit(texts * times, K=2, sweeps=200, seed=1) for times in (1, 9))
    assert toy.hyper("beta") == 0.01 != larger.hyper("beta")
    topics = toy.proportions().to_numpy().argmax(1)
    assert topics[0] == topics[1] != topics[2] == topics[3]


@pytest.mark.usefixtures("learning_from_toys")
def test_seeds_and_learn_false_hold_priors_still():
    model, texts = nommc.compile("lda"), ["cat dog cat", "dog fish"]
    held = model.fit(texts, K=3, sweeps=30, learn=False)
    assert held.hyper("beta") == 0.01 and list(held.hyper("alpha")) == [0.1] * 3
    seeded = model.fit(texts, K=3, sweeps=30, priors={"beta": {1: {"dog": 2, "cat": 0}}})
    assert seeded.hyper("beta").tolist() == [[0.01] * 3, [0, 2, 0.01], [0.01] * 3]
    assert seeded.estimate("phi")[1, 0] == 0


def test_a_word_that_every_topic_forbids_is_an_error():
    with pytest.raises(nommc.DataError, match="'dog' in every row"):
        nommc.compile("lda").fit(["cat dog"], K=3, priors={"beta": {k: {"dog": 0} for k in range(3)}})


def test_light_seeds_decide_which_topic_is_which():
    model = nommc.compile("seeded_lda")
    truth = model.simulate(K=3, V=90, documents=300, seed=1)
    words = [truth.labels["w"][row.argmax()] for row in truth.parameters["phi"]]
    for order in ([0, 1, 2], [2, 0, 1], [1, 0, 2]):
        seeds = {topic: {words[planted]: 1} for topic, planted in enumerate(order)}
        fit = model.fit(truth.data, K=3, sweeps=50, seed=1, priors={"beta": seeds})
        assert list(fit.top_terms(1)["term"]) == [words[planted] for planted in order]


@pytest.mark.parametrize("name", ["lda", "pam4", "bigram", "labeled_lda"])
def test_tables_read_in_blocks_say_what_they_say_whole(name, monkeypatch):
    model = nommc.compile(name)
    fit = model.fit(model.simulate(documents=30, length=20, seed=1).data, sweeps=20, seed=1)
    whole = fit.log_joint(), fit.top_terms(3, frame=False)
    monkeypatch.setattr("nommc.runtime.geometry.BLOCK", 37)
    monkeypatch.setattr("nommc.data.ragged.BLOCK", 37)
    assert (fit.log_joint(), fit.top_terms(3, frame=False)) == whole
    assert [row.term for row in whole[1]] == list(fit.top_terms(3)["term"])
