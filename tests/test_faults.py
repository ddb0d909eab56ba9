"""The enumeration test can fail: each fault, planted in the generated C, is caught."""

import re

import numpy as np
import pytest
from cases import CASES
from enumeration import THRESHOLD, Case, invariance

from nommc.runtime import cells, chain

MEAN = """
static void draw_nothing(Stream *stream, float *values, int64_t count, int64_t step) {
  float total = 0;
  for (int64_t at = 0; at < count * step; at += step) total += values[at];
  for (int64_t at = 0; at < count * step; at += step) values[at] /= total;
}
"""
DRAWS = 4000
SMALL = {"spread": (0.03, 0.1)}
TWO_WORDS = Case("lda", {"text": [["a"], ["b"], ["a"]]}, {"K": 2}, **SMALL)
SLABS = Case("pam4", {"text": [["a", "a"]]}, {"X": 6, "Y": 5}, **SMALL)
SHARED_AUTHOR = Case("atm", {"text": [["a"], ["a"], ["a"]], "authors": [["p"]] * 3}, {"K": 2}, **SMALL)
LINKED = Case(
    "rtm",
    {"text": [["a"], ["b"]], "links": [[1], [0]]},
    {"K": 2},
    {"rho": {"coefficients": np.array([1.5, 1.5]), "intercept": -2.0}},
)

FAULTS = {
    "the mean for a drawn mass": (TWO_WORDS, 2, r"draw_dirichlet(?=\(&stream, mass)", "draw_nothing"),
    "the mean for a drawn row": (SHARED_AUTHOR, 3, r"draw_dirichlet(?=\(&stream, &)", "draw_nothing"),
    "a mass kept from an earlier sweep": (
        TWO_WORDS,
        2,
        r"(?<=    )(Stream stream = )",
        r"if (chain->sweep > 1) continue; \1",
    ),
    "a token that sees its own count": (CASES["lda"], 1, r"(n_theta_row\[z\] \+=) by", r"\1 0"),
    "a stale slab of a message": (SLABS, 1, r"(lane->fresh \? \d+ :) 2", r"\1 0"),
    "two events that miss each other": (CASES["relational"], 1, r"\(i == j\)", "0"),
    "events scored without being counted": (CASES["mixture"], 1, r"(?<=      const int by = )-?1", "0"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_caught(name, monkeypatch):
    case, groups, pattern, replacement = FAULTS[name]
    assert invariance(case, case.fit(groups=groups), DRAWS)[0] > THRESHOLD
    build = chain.build

    def faulty(files):
        source, planted = re.subn(pattern, replacement, files["kernel.c"])
        assert planted
        return build({**files, "kernel.c": source.replace("enum {", MEAN + "enum {", 1)})

    monkeypatch.setattr(chain, "build", faulty)
    assert invariance(case, case.fit(groups=groups), DRAWS)[0] < THRESHOLD


def test_linked_documents_in_one_round_are_caught(monkeypatch):
    assert invariance(LINKED, LINKED.fit(groups=2), DRAWS)[0] > THRESHOLD
    monkeypatch.setattr(cells, "_colour", lambda offsets, _: np.zeros(len(offsets) - 1, int))
    assert invariance(LINKED, LINKED.fit(groups=2), DRAWS)[0] < THRESHOLD
