"""What a draw keeps through a document and mends after each token: messages under bounds, and columns."""

from dataclasses import replace

import pytest
from cases import tokens
from enumeration import THRESHOLD, Case, assert_exact, invariance
from test_exact import on_lane_edges
from test_sparse import edit_kernels

from nommc.plan import messages

SMALL = {"spread": (0.1, 0.6)}
SEVERAL = {"text": tokens("aaba")}
PAM = on_lane_edges(Case("pam4", SEVERAL, {"X": 7, "Y": 5}, **SMALL), 3)
"""Its last slab is short."""
HPAM = on_lane_edges(Case("hpam2", SEVERAL, {"X": 7, "Y": 6}, **SMALL), 3)
"""A token may lie outside the message's values, and one case reads a column."""
STEADY = replace(
    PAM,
    priors=PAM.priors | {"alpha": PAM.priors["alphax"].sum(1), "beta": 5.0},
    support={"y": PAM.support["y"]},
    data={"text": tokens("aab")},
)
"""Its own terms are always 1, so every token mends."""
LOOSE = r"SLACK [\d.]+f", "SLACK 2.0f"
"""A few tokens change an own term by so much that, with the usual slack, most would sum a whole slab."""


@pytest.fixture(autouse=True)
def mended_at_any_size(monkeypatch):
    monkeypatch.setattr(messages, "FEWEST_MENDED", 1)


@pytest.mark.parametrize("loose", [False, True])
@pytest.mark.parametrize("case", [PAM, HPAM], ids=lambda case: case.script)
def test_a_mended_message_keeps_the_posterior(case, loose, monkeypatch):
    if loose:
        edit_kernels(monkeypatch, *LOOSE)
    trees = case.fit()._chain.plan.passes[0].trees
    assert any(message.mended for tree in trees for message in tree.messages)
    assert any(tree.column for tree in trees) == (case is HPAM)
    assert_exact(case, groups=1)


def test_mending_alone_keeps_the_posterior():
    assert_exact(STEADY, groups=1)


FAULTS = {
    "a slab that is not mended": (STEADY, r"lane->message_x_slabs\[slab\]\[y\] = sum;", ""),
    "a sum that is not mended": (STEADY, r"lane->message_x\[y\] = sums\[0\] \+ sums\[1\];", ""),
    "bounds that are never raised": (PAM, r"\(own <= bound\) &", ""),
    "a draw that is never rejected": (
        PAM,
        r"sum \+= \(lane->message_x_own",
        "sum += (lane->message_x_bounds",
    ),
    "a stale column": (HPAM, r"lane->column_x\[x - 1\] =", "(void)"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_caught(name, monkeypatch):
    case, pattern, replacement = FAULTS[name]
    edit_kernels(monkeypatch, pattern, replacement)
    if name == "a draw that is never rejected":
        edit_kernels(monkeypatch, *LOOSE)
    assert invariance(case, case.fit(groups=1), 8000)[0] < THRESHOLD
