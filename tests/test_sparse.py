"""Rows as lists, and messages kept as upper bounds: exact, in every form that a row can take."""

import re
from functools import partial

import numpy as np
import pytest
from cases import tokens, variant
from enumeration import THRESHOLD, Case, assert_exact, invariance
from scipy import special
from test_models import Frozen, estimates, oracle_of

import nommc
from nommc.data import read_new
from nommc.plan import planner, sparse
from nommc.runtime import chain, folding

TINY = {"spread": (0.03, 0.1)}
REPEATS = Case("lda", {"text": tokens("aaab", "ab")}, {"K": 5}, spread=(0.1, 1.0))
CLOSE = Case("atm", {"text": tokens("aab"), "authors": tokens("pq")}, {"K": 5}, spread=(0.1, 1.0))
LISTED = {
    "one kept product": REPEATS,
    "a prior for each word": Case("lda", {"text": tokens("aab", "ab")}, {"K": 5}, vectors=True),
    "a bounded message": CLOSE,
    "two passes": Case(
        "ett1", {"text": tokens("aa"), "tags": tokens("t"), "authors": tokens("pq")}, {"K": 5}
    ),
    "a message that is summed for each token": Case("pam4", {"text": tokens("aa")}, {"X": 5, "Y": 6}),
    "a switch": Case("background_lda", {"text": tokens("aab")}, {"K": 5}),
}


@pytest.fixture
def lists(monkeypatch):
    """Lists at any size. Of five values, a row with three stays plain."""
    monkeypatch.setattr(sparse, "FEWEST_VALUES", 1)
    monkeypatch.setattr(sparse, "LISTED_SHARE", 0.4)
    monkeypatch.setattr(folding, "_planned", planner.make_plan)


def is_sparse(fit):
    return "from a list of" in fit.explain()


def edit_kernels(monkeypatch, pattern, replacement):
    build = chain.build

    def edited(files):
        changed = {name: re.sub(pattern, replacement, text) for name, text in files.items()}
        assert changed != dict(files)
        return build(changed)

    monkeypatch.setattr(chain, "build", edited)


@pytest.mark.parametrize("name", LISTED)
def test_a_sparse_draw_keeps_the_posterior(name, lists):
    assert is_sparse(LISTED[name].fit())
    assert_exact(LISTED[name], groups=2)


def test_a_row_that_only_some_documents_use_is_not_listed(lists):
    lines = "z >> phi | beta >> w when m != 1\n1 >> psi >> w when m == 1"
    assert not is_sparse(Case(variant("lda", "z >> phi | beta >> w", lines), REPEATS.data, {"K": 5}).fit())


def test_a_full_list_or_a_count_too_large_for_one_makes_its_row_plain(lists, monkeypatch):
    edit_kernels(monkeypatch, r"(?<=[>=] )MOST_LISTED_COUNT|(?<=place == )width", "2")
    assert_exact(REPEATS, groups=1)


def test_a_draw_that_rounding_spoils_is_made_again(lists, monkeypatch):
    edit_kernels(monkeypatch, r"LEAST_TOTAL 1e-30f", "LEAST_TOTAL 1e30f")
    assert_exact(REPEATS, groups=2)


def test_loose_bounds_are_rejected(monkeypatch):
    edit_kernels(monkeypatch, r"SLACK [\d.]+f", "SLACK 2.5f")
    assert_exact(Case("atm", {"text": tokens("aaaab"), "authors": tokens("pq")}, {"K": 2}, **TINY), groups=1)


FAULTS = {
    "a token that stays in its list": (REPEATS, r"listing->leaving = value;", "listing->leaving = -1;"),
    "no weight for the prior": (REPEATS, r"vsplat\(smoothing\)", "vsplat(smoothing / 4)"),
    "a stale product": (REPEATS, r"\*other = changed;", ""),
    "a bound that is too low": (CLOSE, r"SLACK [\d.]+f", "SLACK 0.6f"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_caught(name, lists, monkeypatch):
    case, pattern, replacement = FAULTS[name]
    edit_kernels(monkeypatch, pattern, replacement)
    assert invariance(case, case.fit(groups=1), 4000)[0] < THRESHOLD


@pytest.mark.parametrize("name", ["lda", "atm"])
def test_long_lists_leave_tables_that_equal_a_recount(name):
    """The first word passes the largest count that an entry holds."""
    random = np.random.default_rng(0)
    texts = [[f"w{word}" for word in random.zipf(1.4, 300) % 500] for _ in range(60)] + [["w1"] * 40_000]
    data = {"text": texts, "authors": [[f"p{number % 7}", f"q{number % 5}"] for number in range(61)]}
    fits = [nommc.compile(name).fit(data, K=330, sweeps=0, seed=1, groups=4, threads=n) for n in (1, 2)]
    for fit in fits:
        start = fit.state("z")
        start[-40_000:] = np.repeat([0, 1], [32_760, 7_240])
        start[:-40_000] %= 40
        fit.assign(z=start)
        fit.sweep(6)
    assert is_sparse(fit)
    np.testing.assert_array_equal(fits[0].state("z"), fit.state("z"))
    kept = fit.estimate("phi")
    fit.assign(z=fit.state("z"))
    np.testing.assert_array_equal(kept, fit.estimate("phi"))


@pytest.mark.parametrize("alpha", [1e-10, 1e4])
def test_extreme_priors_keep_the_posterior(alpha, lists):
    case = Case("lda", {"text": tokens("aa", "a", "b")}, {"K": 5}, {"alpha": alpha, "beta": 1e-10})
    assert_exact(case, groups=2)


def errors_on_a_new_document(name, variable, sizes):
    """Of its log probability and of its topics' shares. The row of `a` stays plain, and the totals differ."""
    fit = Case(name, {"text": tokens("aaaaaab", "bbcc", "cd")}, sizes, {"beta": 0.2}).fit()
    fit.assign(**{variable: np.array([0, 0, 0, 0, 1, 2, 0, 0, 0, 3, 3, 4, 3])})
    document = {"text": tokens("bcad" if name == "lda" else "bca")}
    corpus = read_new(fit.model.network, fit.corpus, document)
    assert folding.fold_in(fit._chain, corpus, fit._run.settings).plan.passes[0].sparse
    oracle = oracle_of(fit, corpus, Frozen)
    oracle.tables = estimates(fit)
    states, log_joints = oracle.posterior()
    values = states[:, [each == variable for each, _ in oracle.slots]]
    shares = special.softmax(log_joints) @ (values[..., None] == np.arange(5)).sum(1)
    shares += fit.hyper("alpha") if name == "lda" else 0
    found = fit.transform(document, variable, sweeps=30_000).to_numpy()[0]
    log = fit.heldout(document, particles=100_000).item()
    return abs(log - special.logsumexp(log_joints)), np.abs(found - shares / shares.sum()).max()


@pytest.mark.parametrize(
    ("name", "variable", "sizes"), [("lda", "z", {"K": 5}), ("pam4", "y", {"X": 5, "Y": 5})]
)
def test_new_documents_are_drawn_from_lists_exactly(name, variable, sizes, lists):
    assert max(errors_on_a_new_document(name, variable, sizes)) < 0.015


def test_lists_that_leave_out_the_topics_totals_are_caught(lists, monkeypatch):
    freeze = folding._freeze
    monkeypatch.setattr(
        folding, "_freeze", lambda new, *rest: (freeze(new, *rest), new.array("phi", "scale").fill(1))
    )
    assert max(errors_on_a_new_document("lda", "z", {"K": 5})) > 0.03


def test_a_new_document_gets_the_same_from_lists_alone_and_in_a_batch():
    model = nommc.compile("lda")
    texts = model.simulate(documents=60, length=80, K=5, V=200, seed=1).data["text"]
    fit, new = (
        model.fit(texts, K=330, sweeps=5, seed=1, threads=2),
        [t[: 20 + 5 * n] for n, t in enumerate(texts[:12])],
    )
    for measure in (fit.heldout, partial(fit.heldout, resample=0), fit.transform):
        assert measure(new).to_numpy()[7].tolist() == measure(new[7:8]).to_numpy()[0].tolist()


def test_a_reading_without_resampling_gets_from_lists_what_it_gets_from_whole_rows(lists, monkeypatch):
    fit = Case("lda", {"text": tokens("aaaaaab", "bbcc", "cd")}, {"K": 5}, {"alpha": 0.1, "beta": 0.2}).fit()
    fit.assign(z=np.array([0, 0, 0, 0, 1, 2, 0, 0, 0, 3, 3, 4, 3]))
    listed = fit.heldout(tokens("bcadbca"), particles=200_000, resample=0).item()
    monkeypatch.setattr(sparse, "FEWEST_VALUES", 6)
    whole = fit.heldout(tokens("bcadbca"), particles=200_000, resample=0).item()
    assert listed != whole and listed == pytest.approx(whole, abs=0.01)
