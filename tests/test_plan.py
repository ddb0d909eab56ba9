"""The planner's rules, on scripts that are not shipped: they hold for any model."""

import pytest

import nommc
from nommc.plan.planner import make_plan


def plan_of(variables, ranges, *lines, data="w : words(text)", sampler="auto"):
    network = "\n".join(lines)
    script = (
        f"model = T\ndata:\n{data}\nsequences:\nw, {variables} : m, n\nranges:\n{ranges}\nnetwork:\n{network}"
    )
    model = nommc.compile(script)
    sizes = {name: declared.default or 50 for name, declared in model.network.ranges.items()}
    return make_plan(model.network, sizes, sampler)


def chain_of(size, **options):
    ranges = f"p : P = {size}\nq : Q = {size}"
    return plan_of("p, q", ranges, "m >> a >> p", "m, p >> b >> q", "q >> c >> w", **options)


def test_an_upper_variable_is_summed_into_a_message_that_lasts_through_the_document():
    (step,) = chain_of(40).passes
    (tree,) = step.trees
    assert (tree.root, [(m.variables, m.onto, m.cached) for m in tree.messages]) == (
        "q",
        [(("p",), "q", True)],
    )
    assert step.sharing.access == {"a": "owned", "b": "owned", "c": "split"}


def test_a_joint_draw_costs_far_less_than_its_candidates():
    assert chain_of(100).passes[0].cost * 50 < chain_of(100, sampler="plain").passes[0].cost


def test_the_independent_sampler_draws_one_variable_at_a_time():
    assert [step.block.variables for step in chain_of(9, sampler="independent").passes] == [("p",), ("q",)]


def test_a_table_that_documents_share_is_drawn():
    plan = plan_of("p, q", "p : P = 9\nq : Q = 9", "m >> a >> p", "p >> b >> q", "q >> c >> w")
    assert plan.passes[0].sharing.access["b"] == "shared"
    assert plan.passes[0].sharing.serial is None


def test_a_selector_is_cut_into_boxes_that_cover_every_candidate_once():
    selector = "k : { if (p < 2) k = p; else if (q == 3) k = 2; else k = 3 + q; }."
    plan = plan_of(
        "p, q", "p : P = 5\nq : Q = 6", "m >> a >> p", "m >> b >> q", "p, q >> c[k] >> w", selector
    )
    covered = [
        (p, q) for tree in plan.passes[0].trees for p in tree.case.box["p"] for q in tree.case.box["q"]
    ]
    assert sorted(covered) == [(p, q) for p in range(5) for q in range(6)]
    assert len(plan.passes[0].trees) == 4


def test_a_block_with_no_cheap_message_is_split():
    ranges = "p : P = 300\nq : Q = 300\nr : R = 300"
    plan = plan_of("p, q, r", ranges, "m >> a >> p", "m >> b >> q", "m >> c >> r", "p, q, r >> d >> w")
    assert [step.was_split for step in plan.passes] == [True] * 3


def test_a_split_block_keeps_together_the_variables_that_meet_most():
    ranges = "p : P = 60\nq : Q = 60\nr : R = 60"
    plan = plan_of("p, q, r", ranges, "m >> a >> p", "m >> b >> q", "m, q >> c >> r", "p, q, r >> d >> w")
    assert [step.block.variables for step in plan.passes] == [("p",), ("q", "r")]


@pytest.mark.parametrize(("name", "reason"), [("mixture", "mix badly"), ("gaussian_lda", "stays collapsed")])
def test_the_plan_says_why_a_rule_did_not_apply(name, reason):
    (line,) = (line for line in nommc.compile(name).explain().splitlines() if "cells: no, since" in line)
    assert reason in line
