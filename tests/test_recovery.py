"""Each shipped model finds the parameters that its own simulation planted."""

from functools import cache

import numpy as np
import pytest
from enumeration import SHIPPED, network_of
from oracle import Oracle
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import nommc
from nommc.analysis.simulate import simulate
from nommc.data import read_corpus

pytestmark = pytest.mark.usefixtures("optimised")
SIZES = {"K": 4, "V": 200, "X": 2, "Y": 4}
USUAL = {"documents": 300, "length": 50}
PLANTED = {
    "bigram": {"K": 3, "V": 20, "priors": {"beta": 0.1}},
    "dmr": {"formula": "~ year", "priors": {"alpha": {"coefficients": [[-1.0] * 4, [1.0, -1.0, 0.5, 0.0]]}}},
    "gaussian_lda": {"priors": {"nu": {"shape": 20, "scale": 20}}},
    "hmm_lda": {"C": 3, "priors": {"delta": [2.0, 1.0, 1.0]}},
    "hpam1": {"priors": {"gamma": 1.0}},
    "labeled_lda": {"T": 8},
    "link_lda": {"length": {"n": 50, "j": 20}},
    "mmsb": {"documents": 8000, "K": 3, "I": 40, "priors": {"beta": 0.1}},
    "multigrain": {"K": 3, "L": 3, "length": {"s": 12, "n": 8}, "priors": {"epsilon": 1.0}},
    "relational": {"documents": 8000, "I": 60, "priors": {"beta": 0.05}},
    "rtm": {"priors": {"rho": {"coefficients": [4.0, 0.0, 3.0, 1.0], "intercept": -5.0}}},
    "slda": {"priors": {"rho": {"coefficients": [3.0, -2.0, 0.5, 1.5], "variance": 0.25}}},
}
# A chain can settle with two topics merged, so the likeliest of a few is judged, as a user would.
SEEDS, SWEEPS = (1, 2, 3), 150


@cache
def planted(name):
    network = network_of(name)
    sizes = {size: value for size, value in SIZES.items() if size in network.ranges}
    return simulate(network, seed=1, **USUAL | sizes | PLANTED.get(name, {}))


def fit(name, **options):
    simulation, ranges = planted(name), network_of(name).ranges
    sizes = {
        size: n for size, n in simulation.sizes.items() if not (ranges[size].from_data or ranges[size].per)
    }
    formula = {"formula": PLANTED[name]["formula"]} if name == "dmr" else {}
    return nommc.compile(name).fit(simulation.data, progress=False, threads=1, **sizes, **formula, **options)


@cache
def fitted(name):
    return max((fit(name, seed=seed, sweeps=SWEEPS) for seed in SEEDS), key=lambda chain: chain.log_joint())


def align(name, node, chain):
    """For each planted row, the fitted row matched to it, their distance, and the row's number of draws."""
    simulation, network = planted(name), network_of(name)
    output, table = node.edges[0].output, simulation.parameters[node.name]
    numbers = {label: number for number, label in enumerate(simulation.labels[output])}
    estimate = chain.estimate(node.name)
    found = np.zeros((estimate[..., 0].size, table.shape[-1]))
    found[:, [numbers[label] for label in chain.labels(output)]] = estimate.reshape(len(found), -1)
    distances = cdist(table.reshape(-1, table.shape[-1]), found, "cityblock") / 2

    oracle = Oracle(network, read_corpus(network, simulation.data), simulation.sizes)
    draws = np.zeros(table.shape[:-1])
    for _, row, _ in oracle.events(node, oracle.observed | simulation.state):
        draws[row] += 1
    rows, matches = linear_sum_assignment(distances * draws.reshape(-1, 1))
    return matches, distances[rows, matches], draws.ravel()[rows]


def emission_error(name, chain):
    """The mean total variation between the planted and the fitted row of an observed draw."""
    network = network_of(name)
    nodes = [n for n in network.nodes.values() if n.kind == "multinomial" and network.outcome(n).observed]
    _, distances, draws = map(np.concatenate, zip(*(align(name, n, chain) for n in nodes), strict=True))
    return np.average(distances, weights=draws)


def topic_order(name):
    return align(name, network_of(name).nodes["phi"], fitted(name))[0]


@pytest.mark.parametrize("name", [name for name in SHIPPED if name != "gaussian_lda"])
def test_the_emission_parameters_are_far_closer_than_at_the_start(name):
    assert emission_error(name, fitted(name)) < emission_error(name, fit(name, seed=1, sweeps=0)) / 2


def test_gaussian_lda_finds_the_means():
    simulation, z = planted("gaussian_lda"), fitted("gaussian_lda").state("z")
    found = np.bincount(z, np.ravel(simulation.data["values"])) / np.maximum(np.bincount(z), 1)
    means = simulation.parameters["mu"]["mean"]
    assert np.sort(found) == pytest.approx(np.sort(means), abs=means.std() / 5)


def test_slda_finds_the_coefficients_and_the_noise():
    found, truth = fitted("slda").hyper("rho"), planted("slda").parameters["eta"]
    assert found["coefficients"][topic_order("slda")] == pytest.approx(truth["coefficients"], abs=0.3)
    assert found["variance"] == pytest.approx(truth["variance"], rel=0.3)


def test_rtm_finds_which_topics_attract_links():
    found = fitted("rtm").hyper("rho")["coefficients"][topic_order("rtm")]
    assert np.corrcoef(found, planted("rtm").parameters["eta"]["coefficients"])[0, 1] > 0.8


def test_dmr_finds_the_effects_of_a_covariate():
    simulation, alpha = planted("dmr"), fitted("dmr").hyper("alpha")[:, topic_order("dmr")]
    slopes = np.polyfit(simulation.data["year"], np.log(alpha), 1)[0]
    assert slopes == pytest.approx(simulation.parameters["alpha"]["coefficients"][1], abs=0.35)
