"""Every shipped model's samplers against the posterior that enumeration gives."""

from dataclasses import replace

import numpy as np
import pytest
from cases import CASES, tokens
from enumeration import SHIPPED, Case, assert_exact, assert_log_joint, convergence, network_of, prior_shape

from nommc.plan import planner


def has_joint_draws(case):
    sequences = [variable.sequence for variable in network_of(case.script).hidden]
    return len(set(sequences)) < len(sequences)


def test_every_shipped_model_has_a_case():
    assert set(SHIPPED) <= {case.script for case in CASES.values()}


@pytest.mark.parametrize("name", CASES)
class TestEachModel:
    def test_the_log_joint_is_the_oracles(self, name):
        assert_log_joint(CASES[name], groups=2)

    @pytest.mark.parametrize("groups", [1, 2, 3, 8])
    def test_the_planned_sampler_keeps_the_posterior(self, name, groups):
        assert_exact(CASES[name], groups=groups)

    def test_the_plain_sampler_keeps_the_posterior(self, name):
        assert_exact(CASES[name], sampler="plain")

    def test_chains_reach_the_posterior_from_one_start(self, name):
        assert_exact(replace(CASES[name], spread=(0.8, 1.5)), convergence, groups=2)


@pytest.mark.parametrize("name", [name for name in CASES if name in SHIPPED and has_joint_draws(CASES[name])])
def test_drawing_one_variable_at_a_time_keeps_the_posterior(name):
    assert_exact(CASES[name], sampler="independent")


@pytest.mark.parametrize("name", ["pam5", "hpam1"])
def test_a_block_that_is_drawn_in_parts_keeps_the_posterior(name, monkeypatch):
    monkeypatch.setattr(planner, "MOST_CANDIDATES", 7)
    assert sorted(len(step.block.variables) for step in CASES[name].fit()._chain.plan.passes) == [1, 2]
    assert_exact(CASES[name], groups=2)


# Sizes on both sides of a vector's 16 lanes, and past 255.
WIDE = [
    *(("lda", {"K": size}) for size in (15, 16, 17, 33, 300)),
    *(("atm", {"K": size}) for size in (16, 17, 300)),
    ("pam4", {"X": 15, "Y": 17}),
    ("pam4", {"X": 33, "Y": 16}),
    ("pam4", {"X": 17, "Y": 300}),
    ("hpam2", {"X": 17, "Y": 15}),
    ("hpam2", {"X": 16, "Y": 33}),
    ("hpam2", {"X": 300, "Y": 3}),
    ("pam5", {"X": 15, "Y": 17, "K": 16}),
    ("pam5", {"X": 2, "Y": 300, "K": 17}),
]


def on_lane_edges(case, count):
    """The case with nearly all prior mass on a few outcomes, so that several tokens can be enumerated."""
    oracle, support, priors = case.oracle, {}, {}
    for node in oracle.network.nodes.values():
        output = oracle.network.outcome(node)
        if node.kind == "multinomial" and not output.observed:
            shape = prior_shape(oracle, node)
            edges = dict.fromkeys(edge for edge in (shape[-1] - 1, 0, 16, 15, 1) if edge < shape[-1])
            support[output.name] = list(edges)[:count]
            heavy = np.isin(np.arange(shape[-1]), support[output.name])
            priors[node.prior] = np.where(heavy, oracle.priors[node.prior], 1e-7)
    return replace(case, priors=priors, support=support)


@pytest.mark.parametrize(("name", "sizes"), WIDE, ids=lambda value: str(value).replace("'", ""))
class TestWideDraws:
    def test_one_token_takes_each_outcome_at_its_rate(self, name, sizes):
        data = {"text": tokens("a"), "authors": [{"p": 1, "q": 2}]}
        assert_exact(Case(name, data, sizes, spread=(0.02, 2.0)))

    def test_counts_in_the_first_and_last_lanes_are_weighed(self, name, sizes):
        text = tokens("aab", "ba") if len(sizes) == 1 else tokens("ab", "a")
        case = Case(name, {"text": text, "authors": tokens("p", "pq")}, sizes)
        assert_exact(on_lane_edges(case, 3 if len(sizes) < 3 else 2), groups=2)


@pytest.mark.parametrize("authors", [15, 16, 17, 33, 300])
def test_one_token_takes_each_of_many_authors_at_its_weight(authors):
    weights = {f"p{number:03}": 1 + number % 7 for number in range(authors)}
    assert_exact(Case("atm", {"text": tokens("a"), "authors": [weights]}, {"K": 17}))
