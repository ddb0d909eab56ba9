"""The oracle against probabilities worked out by hand, one draw after another."""

import itertools
import math

import numpy as np
import pytest
from cases import CASES, sentences, tokens, variant
from enumeration import network_of
from oracle import Oracle
from scipy import special, stats

from nommc.data import read_corpus

FLAT = {"alpha": 1.0, "beta": 1.0, "gamma": 1.0, "delta": 1.0}


def probability(script, data, state, sizes=None, reading=None, **priors):
    network = network_of(script)
    corpus = read_corpus(network, data, **reading or {})
    return math.exp(Oracle(network, corpus, sizes or {"K": 2}, FLAT | priors).log_joint(state))


def test_lda_counts_each_draw_before_the_next():
    found = probability("lda", {"text": tokens("aab", "a")}, {"z": [0, 0, 1, 0]}, alpha=[1, 2], beta=0.5)
    topics = (1 / 3 * 2 / 4 * 2 / 5) * (1 / 3)
    words = (0.5 / 1 * 1.5 / 2 * 2.5 / 3) * (0.5 / 1)
    assert found == pytest.approx(topics * words)


def test_a_set_contributes_the_members_weight():
    data = {"text": tokens("a", "a"), "authors": [{"p": 3, "q": 1}, {"q": 1}]}
    assert probability("atm", data, {"x": [1, 1], "z": [0, 0]}) == pytest.approx(1 / 4 * (1 / 2 * 2 / 3))
    assert probability("atm", data, {"x": [0, 0], "z": [0, 0]}) == 0


def test_a_restricted_node_spreads_its_prior_over_the_members_alone():
    data = {"text": tokens("aa", "a"), "tags": tokens("tv", "u")}
    found = probability("labeled_lda", data, {"z": [2, 0, 1]}, {"K": 0}, alpha=[1, 2, 3])
    assert found == pytest.approx(3 / 4 * 1 / 5)


def test_a_selector_pools_rows_and_a_group_picks_its_own_prior():
    state, alphax = {"x": [0, 0, 1], "y": [0, 1, 1]}, [[1, 1], [1, 4]]
    found = probability("hpam2", {"text": tokens("aab")}, state, {"X": 2, "Y": 2}, alphax=alphax)
    assert found == pytest.approx((1 / 2 * 2 / 3 * 1 / 4) * (1 / 2 * 1 / 3 * 4 / 5) * (1 / 2 * 2 / 3 * 1 / 2))


def test_two_draws_of_one_token_share_a_row():
    data = {"sender": ["p"], "receiver": ["p"], "tie": ["y"]}
    assert probability("mmsb", data, {"z": [1], "y": [1]}) == pytest.approx(1 / 2 * 2 / 3)


def test_a_variable_is_unemitted_exactly_where_no_line_draws_it():
    data = {"text": tokens("ab")}
    found = probability("background_lda", data, {"s": [0, 1], "z": [-1, 1]})
    assert found == pytest.approx((1 / 2 * 1 / 3) * 1 / 2 * (1 / 2 * 1 / 2))
    assert probability("background_lda", data, {"s": [0, 1], "z": [0, 1]}) == 0
    assert probability("background_lda", data, {"s": [0, 1], "z": [-1, -1]}) == 0


def test_each_document_starts_from_the_start_row():
    found = probability("bigram", {"text": tokens("ab", "a")}, {"z": [0, 0, 0]}, {"K": 1})
    assert found == pytest.approx((1 / 2 * 2 / 3) * 1 / 2)


def test_a_sentences_topic_counts_once_and_emits_all_its_words():
    found = probability("sentence_lda", {"text": sentences("aa b")}, {"z": [0, 0]})
    assert found == pytest.approx((1 / 2 * 2 / 3) * (1 / 2 * 2 / 3 * 1 / 4))


def test_windows_overlap_by_the_place_within_the_document():
    state = {"v": [0, 1, 0], "r": [0, 0, 0], "z": [0, 0, 0], "y": [-1, -1, -1]}
    sizes = {"T": 2, "K": 1, "L": 1}
    found = probability("multigrain", {"text": sentences("a", "a a")}, state, sizes, epsilon=1.0)
    assert found == pytest.approx(1 / 2**3 * (1 / 2) * (1 / 2 * 2 / 3))


def test_an_author_has_only_as_many_personas_as_its_documents_allow():
    script, data = variant("apt", "per(20)", "per(2)"), {"text": tokens(*"aaaa"), "authors": tokens(*"pppq")}
    state = {"x": [0, 0, 0, 1], "z": [0] * 4}
    assert probability(script, data, state | {"g": [0, 1, 1, 0]}, {"K": 1}) == pytest.approx(1 / 12)
    assert probability(script, data, state | {"g": [0, 1, 1, 1]}, {"K": 1}) == 0
    assert probability(script, data, state | {"g": [0, 1, 1, 1]}, {"K": 1, "G": 2}) == pytest.approx(1 / 24)


def test_seeds_replace_single_components_and_zero_forbids():
    data, beta = {"text": tokens("ab")}, {0: {"a": 0.03}, 1: {"a": 0}}
    assert probability("seeded_lda", data, {"z": [0, 1]}, beta=beta) == pytest.approx(1 / 6 * 3 / 4)
    assert probability("seeded_lda", data, {"z": [1, 1]}, beta=beta) == 0


def test_dmr_gives_each_document_its_own_prior():
    data, alpha = {"text": tokens("a", "a"), "year": [0.0, 1.0]}, {"coefficients": np.log([[1, 2], [3, 1]])}
    found = probability("dmr", data, {"z": [0, 0]}, reading={"formula": "~ year"}, alpha=alpha)
    assert found == pytest.approx(1 / 3 * 3 / 5)


def test_an_empirical_node_draws_by_share_and_uniformly_without_words():
    data = {"text": tokens("aaa", ""), "tags": tokens("t", "t")}
    assert probability("corr_lda", data, {"z": [0, 0, 1], "y": [0, 1]}) == pytest.approx(
        1 / 12 * 2 / 3 * 1 / 2
    )
    assert probability("corr_lda", data, {"z": [0, 0, 0], "y": [1, 1]}) == 0


def test_a_normal_node_is_a_multivariate_t():
    points = np.array([0.3, 1.9, 1.1])
    shape = 0.1 * points.var() * (np.eye(3) + 1 / 0.01)
    expected = stats.multivariate_t(np.full(3, points.mean()), shape, df=2).pdf(points)
    found = probability("gaussian_lda", {"values": [points.tolist()]}, {"z": [0, 0, 0]}, {"K": 1})
    assert found == pytest.approx(expected)


def test_regressions_read_the_shares_and_skip_missing_responses():
    data, state = {"text": tokens("aa", "", "a"), "rating": [1, 0, None]}, {"z": [0, 1, 0]}
    topics, rho = 1 / 6 * 1 / 2, {"coefficients": np.array([3.0, 1.0]), "variance": 4.0}
    linear = stats.norm.pdf(1, 2, 2) * stats.norm.pdf(0, 0, 2)
    assert probability("slda", data, state, rho=rho) == pytest.approx(topics * linear)
    found = probability(variant("slda", "linear(", "logistic("), data, state, rho=rho)
    assert found == pytest.approx(topics * special.expit(2) / 2)


def test_a_link_weighs_the_product_of_both_documents_shares():
    data = {"id": ["d", "e"], "text": tokens("aa", "a"), "links": [["e"], []]}
    found = probability("rtm", data, {"z": [0, 1, 1]}, rho={"coefficients": [5.0, 2.0], "intercept": -3.0})
    assert found == pytest.approx(1 / 6 * 1 / 2 * math.exp(2 * 0.5 - 3))


@pytest.mark.parametrize("name", ["background_lda", "hmm_lda", "atm", "labeled_lda", "corr_lda", "hpam2"])
def test_the_enumerated_states_sum_to_one_if_the_data_has_no_choice(name):
    case = CASES[name]
    data = {**case.data, "text": [["a"] * min(len(words), 2) for words in case.data["text"]]}
    if name == "corr_lda":
        data["tags"] = tokens("tt", "t", "t")
    network = network_of(name)
    _, log_joints = Oracle(network, read_corpus(network, data), case.sizes).posterior()
    assert special.logsumexp(log_joints) == pytest.approx(0, abs=1e-9)


def test_enumeration_finds_the_states_that_trying_every_value_finds():
    network = network_of("citation_influence")
    data = {"id": ["d", "e"], "text": tokens("ab", "a"), "links": [["e"], []]}
    oracle = Oracle(network, read_corpus(network, data), {"K": 2})
    every = itertools.product(*(range(-1 if name == "x" else 0, 2) for name, _ in oracle.slots))
    possible = {flat for flat in every if oracle.log_joint(oracle.state(flat)) > -math.inf}
    assert set(map(tuple, oracle.posterior()[0].tolist())) == possible
    assert len(possible) == 4 * 4 * 2
