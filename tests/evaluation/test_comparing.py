import json
import math
import sys

import numpy as np
import pandas as pd
import pytest
from planted import fitted, papers, relabelled
from scipy import sparse
from scipy.spatial.distance import pdist, squareform

import nommc
from nommc import evaluate
from nommc.analysis.clusterings import split_rhat
from nommc.data import read_corpus


def test_variation_of_information_ignores_labels_and_counts_a_merge():
    fit = fitted()
    assert evaluate.variation_of_information(fit, relabelled(fit, [2, 0, 1])) == pytest.approx(0, abs=1e-12)
    assert evaluate.variation_of_information(fit, relabelled(fit, [0, 0, 0])) == pytest.approx(
        1.5 * math.log(2)
    )


def test_an_idf_cut_off_leaves_rare_terms_out():
    one, other = (nommc.compile("lda").fit([list("ab"), list("ac")], K=3, sweeps=0) for _ in range(2))
    one.assign(z=np.array([0, 0, 1, 1]))
    other.assign(z=np.array([0, 1, 1, 0]))
    assert evaluate.variation_of_information(one, other) == pytest.approx(2 * math.log(2))
    assert evaluate.variation_of_information(one, other, max_idf=0.5) == 0
    with pytest.raises(nommc.DataError, match="same tokens"):
        evaluate.distances([one, fitted()])


def test_scaling_recovers_distances_in_a_plane(tmp_path):
    distances = pdist(np.random.default_rng(0).normal(size=(5, 2)))
    frame = pd.DataFrame(squareform(distances), ["lda 1", "lda 2", "$x^$", "_y", "z"])
    assert pdist(evaluate.scaling(frame)) == pytest.approx(distances)
    assert len(evaluate.plot_scaling(frame, tmp_path / "a.png").legends[0].texts) == 4


def test_alignment_undoes_a_relabelling():
    found = evaluate.align(fitted(), relabelled(fitted(), [2, 0, 1]))
    assert found["other_topic"].tolist() == [2, 0, 1]
    assert found["similarity"].tolist() == pytest.approx([1, 1, 1])


def test_rhat_is_one_for_chains_that_differ_only_in_labels_and_large_for_another_mode():
    fit = nommc.compile("lda").fit(papers(), K=3, sweeps=0, seed=2, learn=False, priors={"beta": 1.0})
    twin = nommc.compile("lda").fit(papers(), K=3, sweeps=0, seed=3, learn=False, priors={"beta": 1.0})
    fit.assign(z=fitted().state("z"))
    twin.assign(z=(fitted().state("z") + 1) % 3)
    found = evaluate.rhat([fit, twin], samples=100, thin=2)
    assert max(found["share"].max(), found["terms"].max(), found.attrs["log_joint"]) < 1.1
    assert np.array_equal(fit.state("z"), fitted().state("z"))
    noise = np.random.default_rng(0).normal(size=(2, 200, 1))
    assert split_rhat(noise + np.array([0, 2])[:, None, None]) == pytest.approx(math.sqrt(1 + 4 / 3), rel=0.1)
    with pytest.raises(nommc.DataError, match="different seeds"):
        evaluate.rhat([fit, fit])


def test_every_kind_of_data_splits_alike(tmp_path):
    data, network = papers(), fitted().model.network
    frame, path = pd.DataFrame(data), tmp_path / "papers.jsonl"
    path.write_text("\n".join(map(json.dumps, frame.to_dict("records"))))
    found = [
        [read_corpus(network, part).ids for part in evaluate.split(kind, 0.25)]
        for kind in (data, frame, path)
    ]
    assert found[0] == found[1] == found[2]
    rows = [int(name[1:]) for name in found[0][1]]
    assert len(rows) == 20
    assert evaluate.split(data["text"], 0.25)[1] == [data["text"][row] for row in rows]
    assert evaluate.split(sparse.eye_array(80), 0.25)[1].indices.tolist() == rows


def test_folds_hold_each_document_out_once():
    folds = evaluate.folds(list(range(23)), 4, seed=1)
    assert sorted(row for _, test in folds for row in test) == list(range(23))
    assert all(sorted(train + test) == list(range(23)) for train, test in folds)
    with pytest.raises(nommc.DataError, match="too few"):
        evaluate.folds([1, 2], 5)


def test_the_baselines_are_their_formulas():
    data = {"text": [list("aab"), list("bc")], "authors": [["p"], ["p", "q"]]}
    fit = nommc.compile("atm").fit(data, K=3, sweeps=2, seed=1)
    found = evaluate.baselines(fit, {"text": [["c"], ["a"]], "authors": [["p", "q"], ["unseen"]]})
    unigram, p, q = 1.01 / 5.03, 0.51 / 4.03, 0.51 / 1.03
    assert np.exp(found["unigram"]).tolist() == pytest.approx([unigram, 2.01 / 5.03])
    assert np.exp(found["word_counts"]).tolist() == pytest.approx([(unigram + p + q) / 3, 2.01 / 5.03])
    assert np.exp(found["symmetric"]).tolist() == pytest.approx(fit.estimate("phi").mean(0)[[2, 0]])


def test_lda_with_a_symmetric_prior_is_its_own_symmetric_baseline():
    new = papers(8, seed=1)
    assert evaluate.baselines(fitted(), new)["symmetric"].tolist() == pytest.approx(
        fitted().heldout(new).tolist()
    )


def test_tokens_sum_to_their_documents_and_accumulate_by_idf(tmp_path):
    new = {"text": [["apple", "apple", "date", "zinc"], ["owl"]]}
    tokens = evaluate.token_probabilities(fitted(), new)
    assert tokens["term"].tolist() == ["apple", "apple", "date", "zinc", "owl"]
    assert tokens.groupby("id")["log_probability"].sum().tolist() == pytest.approx(
        fitted().heldout(new).tolist()
    )
    sums = evaluate.by_idf({"lda": tokens}, [0, 0.8, 9])
    assert sums["tokens"].tolist() == [0, 2, 5]
    assert sums["lda"].tolist() == pytest.approx([0, *tokens["log_probability"].cumsum()[[1, 4]]])
    assert len(evaluate.plot_by_idf(sums, tmp_path / "a.svg").axes[0].lines) == 1


def test_held_out_probability_prefers_ten_planted_topics_to_two():
    data = nommc.compile("lda").simulate(K=10, V=200, documents=300, length=50, seed=1).data
    scores = evaluate.choose("lda", data, K=[2, 10, 30], sweeps=150, threads=1).set_index("sizes")
    rates = scores["nats_per_token"]
    assert rates["K=10"] > rates["K=2"] + 0.3
    assert rates["K=30"] < rates["K=10"] + 0.05
    assert scores["perplexity"].tolist() == pytest.approx(np.exp(-rates).tolist())


def test_choose_gives_each_script_what_it_can_use_on_the_same_folds():
    options = {"K": 3, "sweeps": 30, "seeds": 2, "folds": 2, "formula": "~ authors", "learn": False}
    scores = evaluate.choose(
        ["lda", "atm", "dmr"], papers(), baselines=True, columns={"a": "authors"}, **options
    )
    summary = evaluate.summarise(scores).set_index("model")
    assert set(scores["tokens"]) == {480}
    assert summary["fits"][["LDA", "ATM", "DMR", "ATM, symmetric", "ATM, word counts"]].tolist() == [
        4,
        4,
        4,
        4,
        2,
    ]
    assert (summary.index[0], summary.index[-1]) == ("ATM", "unigram")
    assert len(evaluate.plot_choice(scores).axes[0].get_yticklabels()) == len(summary)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"X": 3}, "use for X"),
        ({"formula": "~ a"}, "use for formula"),
        ({"K": [3, 0]}, "K"),
        ({"test": 1}, "share"),
    ],
)
def test_choose_refuses_before_it_reads_the_data(options, reason):
    with pytest.raises(nommc.ScriptError, match=reason):
        evaluate.choose("lda", "absent.csv", **options)


def test_a_plot_without_matplotlib_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    with pytest.raises(nommc.Error, match=r"nommc\[plot\]"):
        evaluate.plot_scaling(pd.DataFrame([[0, 1], [1, 0]]))
