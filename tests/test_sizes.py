"""Sizes given at fit time, the rows that selectors give, and the checks that need real sizes."""

import random
from importlib.resources import files

import numpy as np
import pytest

from nommc.errors import ScriptError
from nommc.network.bounds import Effort, interval, maximum
from nommc.network.check import read_network
from nommc.network.expr import OPERATORS, Const, Op, Size, Var, evaluate
from nommc.network.sizes import check_sizes, extent, resolve_sizes

X, Y = Var("x"), Var("y")


def shipped(name):
    return read_network(files("nommc.models").joinpath(f"{name}.nomm").read_text(encoding="utf-8"))


def two_levels(last):
    return read_network(f"model = T\nsequences:\nw, x, y : m, n\nnetwork:\nm >> s >> x\nm >> t >> y\n{last}")


def selecting(body, prior="beta"):
    network = two_levels(f"x, y >> phi[k] | {prior} >> w\nk : {{ {body} }}.")
    return network, network.edges[2].row[0]


def test_given_sizes_replace_defaults():
    sizes = resolve_sizes(shipped("pam4"), {"Y": np.int64(7)})
    assert sizes == {"X": 5, "Y": 7}
    assert type(sizes["Y"]) is int


def test_a_size_without_a_value_is_an_error_unless_it_is_symbolic():
    network, _ = selecting("k = x + y;")
    with pytest.raises(ScriptError, match=r"(?s)size X has no value.*size Y has no value"):
        resolve_sizes(network, {})
    assert resolve_sizes(network, {"X": 2}, symbolic=9) == {"X": 2, "Y": 9}


def test_a_size_per_member_is_left_out_unless_given():
    assert resolve_sizes(shipped("apt"), {}, symbolic=9) == {"K": 20}
    assert resolve_sizes(shipped("apt"), {"G": 3}) == {"G": 3, "K": 20}


@pytest.mark.parametrize(
    "value", [0, -1, 2.0, "3", True, None, float("nan"), [2], 10**9 + 1, pytest.param(10**5000, id="vast")]
)
def test_a_size_must_be_a_whole_number_in_range(value):
    with pytest.raises(ScriptError, match="K must be a whole number from 1 to 1,000,000,000"):
        resolve_sizes(shipped("lda"), {"K": value})


@pytest.mark.parametrize(
    ("name", "expected"),
    [("k", "Did you mean 'K'"), ("Topics", "Choose from: K"), ("V", "from the data"), ("M", "from the data")],
)
def test_only_the_models_own_sizes_can_be_given(name, expected):
    with pytest.raises(ScriptError, match=expected):
        resolve_sizes(shipped("lda"), {name: 3})


def test_an_earlier_value_has_one_more_row():
    network = shipped("bigram")
    assert [extent(network, index, {"K": 3, "V": 10}) for index in network.edges[1].row] == [3, 11]


def test_positions_range_over_the_longest_sequence():
    network, sizes = shipped("multigrain"), {"M": 4, "#m,s": 6, "T": 3}
    assert [extent(network, index, sizes) for edge in network.edges[:2] for index in edge.row] == [4, 6, 4, 8]


@pytest.mark.parametrize(
    ("body", "rows"),
    [
        ("if (x == 0) k = 0; else if (y == 0) k = 1 + x; else k = 1 + X + y;", 2_100_001),
        ("k = min(x, y);", 100_000),
        ("k = abs(x - y);", 2_000_000),
        ("k = (x + y) % 7;", 7),
        ("k = x / 1000 * 5 + y % 5;", 500),
        ("k = x == 77 && y == 123456 ? 9 : 0;", 10),
    ],
)
def test_a_selectors_rows_are_exact_on_a_grid_too_large_to_list(body, rows):
    network, selector = selecting(body)
    sizes = {"X": 100_000, "Y": 2_000_000}
    check_sizes(network, sizes)
    assert extent(network, selector, sizes) == rows


@pytest.mark.parametrize(
    ("body", "meaning"),
    [
        ("int t = x, u; u = t * Y; k = u; k += y; k *= 2;", lambda x, y: 2 * (4 * x + y)),
        ("k = 1; if (x) if (y) k = 2; else k = 3;", lambda x, y: 1 if not x else 2 if y else 3),
        ("k = x; if (k > 1) { k = 0; } if (k == 0) k = y;;", lambda x, y: 1 if x == 1 else y),
        ("int t = x; if (t < y) { t = y; k = t + 1; } else k = t;", lambda x, y: y + 1 if x < y else x),
        ("k = 9 + (x - y) / 2 + (x - y) % 2;", lambda x, y: 9 + int((x - y) / 2) + int(np.fmod(x - y, 2))),
        ("k = 20 - x - y * 2 - max(x, y);", lambda x, y: 20 - x - y * 2 - max(x, y)),
    ],
)
def test_a_folded_selector_computes_what_its_statements_do(body, meaning):
    _, selector = selecting(body)
    for x, y in np.ndindex(3, 4):
        assert evaluate(selector, {X: x, Y: y, Size("Y"): 4}.__getitem__) == meaning(x, y)


def random_expression(rng, depth):
    if depth == 0 or rng.random() < 0.1:
        return rng.choice([X, Y, Const(rng.choice([0, 1, 2, 7, 100]))])
    op = rng.choice([*OPERATORS, *"+-*/%"])
    return Op(
        op, tuple(random_expression(rng, depth - 1) for _ in range({"!": 1, "neg": 1, "?": 3}.get(op, 2)))
    )


def test_bounds_and_maxima_agree_with_listing_every_case():
    rng = random.Random(0)
    for _ in range(400):
        expr = random_expression(rng, 3)
        box = {leaf: (low := rng.choice([0, 1, 50]), low + rng.choice([0, 2, 300])) for leaf in (X, Y)}
        axes = np.ix_(*(np.arange(low, high + 1) for low, high in box.values()))
        values = evaluate(expr, dict(zip(box, axes, strict=True)).__getitem__)
        low, high = interval(expr, box)
        best, point = maximum(expr, box, Effort(), above=low - 1)
        assert low <= values.min() <= values.max() <= high
        assert best == values.max() == evaluate(expr, point.__getitem__)


@pytest.mark.parametrize(
    ("body", "prior", "sizes", "expected"),
    [
        ("k = 5 - x + y;", "beta", {"X": 7, "Y": 2}, "negative when x = 6, y = 0"),
        ("k = y / (X - 1) + x;", "beta", {"X": 1, "Y": 2}, "divides by zero"),
        ("k = x * Y + y;", "beta", {"X": 50_000, "Y": 50_000}, "32-bit"),
        ("k = x * y % 3;", "beta", {"X": 50_000, "Y": 50_000}, "32-bit"),
        ("k = 3 * x + y;", "beta[x]", {"X": 2, "Y": 4}, "where 'k' is 3, it can be 0 or 1"),
    ],
)
def test_a_selector_that_is_right_at_some_sizes_is_refused_at_others(body, prior, sizes, expected):
    network, _ = selecting(body, prior)
    check_sizes(network, {"X": 2, "Y": 3})
    with pytest.raises(ScriptError, match=expected):
        check_sizes(network, sizes)


def test_a_branch_that_is_not_taken_may_overflow():
    network, selector = selecting("k = x < 10 ? x * x * x * x * x : y;")
    check_sizes(network, {"X": 10**6, "Y": 2})
    assert extent(network, selector, {"X": 10**6, "Y": 2}) == 9**5 + 1


def test_a_selector_needs_to_be_valid_only_where_its_line_draws():
    network = two_levels("y >> p >> w when x == 0\nx >> q[k] >> w when x > 0\nk : { k = x - 1; }.")
    check_sizes(network, {"X": 5, "Y": 2})
    assert extent(network, network.edges[3].row[0], {"X": 5}) == 4


def test_a_switch_is_checked_again_at_the_sizes_given():
    network = shipped("background_lda")
    check_sizes(network, {"S": 2, "K": 3})
    check_sizes(network, {"K": 3})
    with pytest.raises(
        ScriptError, match=r"no line emits 'w' when s = 2.*\n +z >> phi \| beta >> w when s == 1"
    ):
        check_sizes(network, {"S": 3, "K": 3})


def test_a_switch_over_two_large_ranges_is_decided():
    network = two_levels("x >> p >> w when x == y\ny >> q >> w when x != y")
    check_sizes(network, {"X": 10**5, "Y": 10**5})
    network = two_levels("x >> p >> w when x < y\ny >> q >> w when x > y || x == y && x != 7654")
    with pytest.raises(ScriptError, match="no line emits 'w' when x = 7654, y = 7654"):
        check_sizes(network, {"X": 10**4, "Y": 10**4})


def test_a_question_too_hard_to_decide_is_refused():
    network, selector = selecting("k = (x + y) % 2 + (x + y + 1) % 2;")
    with pytest.raises(ScriptError, match="too many cases"):
        extent(network, selector, {"X": 10**8, "Y": 10**8})
