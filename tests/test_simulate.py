"""Simulated corpora follow their own parameters, and those follow the priors."""

from collections import Counter
from random import Random

import numpy as np
import pandas as pd
import pytest
from cases import variant
from enumeration import SHIPPED, THRESHOLD, chi_square, network_of
from oracle import Oracle
from scipy import special, stats
from scripts import Writer

from nommc.analysis.simulate import simulate
from nommc.data import read_corpus
from nommc.errors import DataError, ScriptError


def draw(script, **options):
    return simulate(network_of(script), **{"seed": 0, **options})


def assert_follows_its_parameters(script, **options):
    """Reads the data back as a fit would, and has the oracle say which row each outcome came from."""
    network, simulation = network_of(script), draw(script, **options)
    corpus = read_corpus(network, simulation.data)
    sizes = {name: size for name, size in simulation.sizes.items() if not network.ranges[name].per}
    oracle = Oracle(network, corpus, sizes)
    values = oracle.observed | {name: flat.tolist() for name, flat in simulation.state.items()}
    for name in corpus.values.keys() & simulation.labels.keys():
        if network.variables[name].range in corpus.labels:
            numbers = {label: number for number, label in enumerate(simulation.labels[name])}
            labels = corpus.labels[network.variables[name].range]
            values[name] = [numbers[labels[int(value)]] for value in values[name]]
    assert all(oracle.is_emitted(name, at, values) == (values[name][at] >= 0) for name, at in oracle.slots)
    for node in network.nodes.values():
        if node.kind in ("multinomial", "given", "empirical"):
            table = simulation.parameters[node.name]
            counts = np.zeros(table.shape)
            for _, row, outcome in oracle.events(node, values):
                counts[*row, outcome] += 1
            expected = counts.sum(axis=-1, keepdims=True) * table
            assert table.sum(axis=-1) == pytest.approx(1)
            assert np.all(table[counts > 0] > 0)
            assert chi_square(counts.ravel(), expected.ravel()) > THRESHOLD, node.name


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_models_outcomes_have_the_frequencies_of_its_parameters(name):
    network = network_of(name)
    sizes = {size: 30 if size == "V" else 3 for size in network.ranges if size in "VKXY"}
    assert_follows_its_parameters(
        name, documents=60 if len(network.sequences) > 1 else 2000, length=40, **sizes
    )


@pytest.mark.parametrize("number", range(60))
def test_a_random_scripts_outcomes_have_the_frequencies_of_its_parameters(number):
    script = Writer(Random(number)).script()
    network = network_of(script)
    sizes = {item.range: 3 for item in network.data.values() if item.kind in ("words", "set")}
    priors = {name: 1.0 for name, prior in network.priors.items() if prior.family in ("dirichlet", "dmr")}
    priors |= {
        name: {"coefficients": 0} for name, prior in network.priors.items() if prior.family == "logistic"
    }
    assert_follows_its_parameters(script, documents=40, length=20, priors=priors, **sizes)


def test_one_seed_gives_one_simulation_whatever_is_looked_up_first():
    first, second = (draw("bigram", documents=5, V=20) for _ in range(2))
    tables = [first.parameters["phi"], first.parameters["theta"]]
    assert first.data == second.data != draw("bigram", documents=5, V=20, seed=1).data
    assert np.array_equal(second.parameters["theta"], tables[1])
    assert np.array_equal(second.parameters["phi"], tables[0])


def test_rows_are_dirichlet_draws():
    alpha = np.array([0.05, 0.7, 2.0])
    theta = draw("lda", documents=3000, length=1, K=3, priors={"alpha": alpha}).parameters["theta"]
    for column in (1, 2):
        marginal = stats.beta(alpha[column], alpha.sum() - alpha[column])
        assert stats.kstest(theta[:, column], marginal.cdf).pvalue > THRESHOLD


def test_a_tiny_prior_gives_each_row_one_outcome_at_random():
    theta = draw("lda", documents=400, length=2, K=4, priors={"alpha": 1e-10}).parameters["theta"]
    assert np.all(theta.max(axis=1) == 1)
    assert stats.chisquare(theta.sum(axis=0)).pvalue > THRESHOLD


def test_each_group_has_its_own_prior():
    alphax = np.array([[300.0, 100.0], [100.0, 900.0]])
    thetax = draw("pam4", X=2, Y=2, priors={"alphax": alphax}).parameters["thetax"]
    assert thetax[:, :, 0].mean(axis=0) == pytest.approx([0.75, 0.1], abs=0.01)


def test_a_group_may_be_a_function_of_a_selector():
    script = variant("hpam2", "| beta >>", "| beta[x] >>").replace("k = 1 + X + y", "k = X + 1 + x * Y + y")
    phi = draw(script, X=2, Y=2, V=2, priors={"beta": [[1, 0], [0, 1]]}).parameters["phi"]
    assert phi[[0, 2, 6], 1].tolist() == [0, 1, 1]


def test_seeds_raise_and_forbid_outcomes():
    phi = draw("seeded_lda", K=2, V=3, priors={"beta": {0: {"w0002": 1e6}, 1: {0: 0, 2: 0}}}).parameters[
        "phi"
    ]
    assert phi == pytest.approx(np.array([[0, 0, 1], [0, 1, 0]]), abs=1e-4)


def test_an_author_has_a_persona_for_each_twenty_documents():
    simulation = draw("apt", data={"authors": ["p"] * 41 + ["q"] * 20})
    assert (simulation.parameters["eta"] > 0).sum(axis=1).tolist() == [3, 1]


def test_covariates_set_each_documents_prior():
    coefficients = np.array([[7.0, 7.0], [1.0, -0.5]])
    simulation = draw("dmr", K=2, formula="~ year", priors={"alpha": {"coefficients": coefficients}})
    expected = special.expit(1.5 * np.array(simulation.data["year"]))
    assert simulation.parameters["theta"][:, 0] == pytest.approx(expected, abs=0.05)
    assert np.array_equal(simulation.parameters["alpha"]["coefficients"], coefficients)


def test_real_values_follow_their_topics_normal():
    simulation = draw("gaussian_lda", K=3)
    mu, z = simulation.parameters["mu"], simulation.state["z"]
    scores = (np.ravel(simulation.data["values"]) - mu["mean"][z]) / np.sqrt(mu["variance"][z])
    assert stats.kstest(scores, "norm").pvalue > THRESHOLD


def shares_of(simulation):
    z = simulation.state["z"].reshape(len(simulation.data["id"]), -1)
    return (z[:, :, None] == np.arange(simulation.sizes["K"])).mean(axis=1)


def test_a_response_is_normal_about_its_regression():
    simulation = draw("slda", documents=2000, length=10, K=3, priors={"rho": {"variance": 0.25}})
    errors = simulation.data["rating"] - shares_of(simulation) @ simulation.parameters["eta"]["coefficients"]
    assert stats.kstest(errors / 0.5, "norm").pvalue > THRESHOLD


def test_a_binary_response_follows_the_logistic_curve():
    script, rho = variant("slda", "linear(", "logistic("), {"coefficients": [2.0, -1.0]}
    simulation = draw(script, documents=8000, length=1, K=2, priors={"rho": rho})
    rates = pd.Series(simulation.data["rating"]).groupby(simulation.state["z"]).mean()
    assert rates.tolist() == pytest.approx(special.expit([2, -1]), abs=0.03)


def test_pairs_of_documents_are_linked_at_the_rate_of_their_factor():
    rho = {"coefficients": np.array([2.0, -1.0]), "intercept": -3.0}
    simulation = draw("rtm", documents=300, length=5, K=2, priors={"rho": rho})
    shares = shares_of(simulation)
    rates = np.exp(shares * rho["coefficients"] @ shares.T - 3) * (1 - np.eye(300))
    linked = np.array([np.isin(simulation.data["id"], links) for links in simulation.data["links"]])
    bands = np.digitize(rates, [1e-9, 0.03, 0.06, 0.2]).ravel()
    assert not linked.diagonal().any()
    assert np.bincount(bands, linked.ravel()) == pytest.approx(np.bincount(bands, rates.ravel()), rel=0.15)


def test_given_columns_are_kept_and_conditioned_on():
    frame = pd.DataFrame({"id": [7, 9], "authors": [{"Lee": 9, "Kim": 1}, "Kim"], "text": ["old", "old"]})
    simulation = draw("atm", data=frame, length=2000)
    first, second = simulation.state["x"].reshape(2, -1)
    assert simulation.labels["x"] == ("Kim", "Lee")
    assert (first.mean(), second.mean()) == (pytest.approx(0.9, abs=0.03), 0)
    assert simulation.data["id"] == [7, 9]
    assert len(simulation.data["text"][0]) == 2000


def test_lengths_may_be_given_by_index():
    assert np.shape(draw("sentence_lda", documents=2, length={"s": 3, "n": 4}).data["text"]) == (2, 3, 4)
    assert np.shape(draw("sentence_lda", documents=2, length=50).data["text"]) == (2, 5, 10)
    assert np.shape(draw("ett1", documents=2, length={"j": 7}).data["tags"]) == (2, 7)


def test_every_invented_label_occurs_and_sorts_by_its_number():
    authors = Counter(author for row in draw("atm", documents=12, A=12).data["authors"] for author in row)
    assert sorted(authors) == [f"a{number:04}" for number in range(12)]


@pytest.mark.parametrize("name", SHIPPED)
def test_one_document_of_no_length_can_be_drawn(name):
    simulation = draw(name, documents=1, length=0)
    assert {len(column) for column in simulation.data.values()} == {1}


def test_a_table_too_large_to_hold_is_drawn_only_where_it_is_used():
    simulation = draw("bigram", documents=2, length=10, V=50_000)
    assert len(simulation.state["z"]) == 20
    with pytest.raises(ScriptError, match="smaller sizes"):
        simulation.parameters["phi"]


def test_drawing_from_an_empty_set_names_the_document():
    with pytest.raises(DataError, match="'first'"):
        draw("citation_influence", data={"id": ["first", "second"], "links": [[], ["first"]]})


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"K": 0}, "K"),
        ({"Q": 3}, "Q"),
        ({"documents": 0}, "documents"),
        ({"length": 2.5}, "length"),
        ({"length": {"q": 3}}, "'q'"),
        ({"documents": 10**5, "length": 10**5}, "positions"),
        ({"formula": "~ year"}, "no design"),
        ({"priors": {"alpa": 1}}, "no prior 'alpa'"),
        ({"priors": {"alpha": -1}}, "negative"),
        ({"priors": {"alpha": [1, 2]}}, "shape"),
        ({"priors": {"beta": {0: {"nope": 1}}}}, "'nope'"),
    ],
)
def test_a_mistake_is_named(options, cause):
    with pytest.raises(ScriptError, match=cause):
        draw("lda", **options)
