import numpy as np
import pytest
from cases import CASES
from planted import THEMES, fitted, papers

import nommc
from nommc import evaluate


def test_average_precision_gives_the_talks_figures():
    assert evaluate.average_precision("xaybc", "abc", 5) == pytest.approx(0.533, abs=5e-4)
    assert evaluate.average_precision("abxyc", "abc", 5) == pytest.approx(0.867, abs=5e-4)
    assert evaluate.average_precision("ab", "abcdef", 2) == 1


def test_a_query_is_the_product_of_each_authors_mixtures():
    fit = fitted("ett1")
    words, tags = (fit.estimate("theta") @ fit.estimate(node) for node in ("phi", "psi"))
    iron, zinc, metal = (
        fit.labels("w").index("iron"),
        fit.labels("w").index("zinc"),
        fit.labels("c").index("metal"),
    )
    found = evaluate.query(fit, {"w": "Iron, zinc and IRON", "c": "metal"})
    expected = np.log(words[:, iron] ** 2 * words[:, zinc] * tags[:, metal])
    assert found["log_likelihood"][fit.labels("x")].tolist() == pytest.approx(expected.tolist())
    assert found.index[0] == "bob"
    assert "'and'" in found.attrs["notices"][0]
    assert evaluate.average_precision(evaluate.query(fit, ["fruit"], var="c"), {"ann", "dan"}) == 1
    with pytest.raises(nommc.DataError, match="knows no term"):
        evaluate.query(fit, "nothing known")


@pytest.mark.parametrize(
    ("name", "node", "expected"),
    [
        ("lda", None, lambda e: e("theta") @ e("phi")),
        ("lda", "phi", lambda e: e("phi")),
        ("apt", "eta", lambda e: np.einsum("xg,xgz,zw->xw", e("eta"), e("theta"), e("phi"))),
        (
            "background_lda",
            None,
            lambda e: e("lambda")[:, :1] * e("psi") + e("lambda")[:, 1:] * (e("theta") @ e("phi")),
        ),
        (
            "hpam2",
            "theta",
            lambda e: np.einsum(
                "mx,mxy,xyw->mw", e("theta"), e("thetax"), e("phi")[[[0, 0], [2, 5], [3, 5]]]
            ),
        ),
    ],
)
def test_any_nodes_rows_can_be_queried(name, node, expected):
    fit = CASES[name].fit(sweeps=3)
    found = evaluate.query(fit, ["b"], node)["log_likelihood"].sort_index()
    assert np.exp(found).tolist() == pytest.approx(expected(fit.estimate)[:, 1].tolist())


def test_a_query_that_the_row_does_not_settle_is_refused():
    with pytest.raises(nommc.ScriptError, match="also depends on w"):
        evaluate.query(CASES["bigram"].fit(), ["a"])


def test_missing_tags_are_suggested_from_the_words():
    fit, data = fitted("ett1"), papers()
    found = evaluate.suggest(fit, n=1).set_index("id")["tag"]
    for name, (author,), tags in zip(data["id"], data["authors"], data["tags"], strict=True):
        assert (found[name] == THEMES[author][0]) == (not tags)
    assert evaluate.suggest(fit, {"text": [["owl", "wren"]]}, 1)["tag"].tolist() == ["bird"]
    by_author = evaluate.suggest(fit, node="theta")
    assert set(by_author["tag"][by_author["theta"] == "bob"]) == {"fruit", "bird"}


def test_boosting_is_repeating_each_tag():
    model, data = nommc.compile("ett1"), papers()
    repeated = data | {"tags": [tags * 4 for tags in data["tags"]]}
    fits = [
        model.fit(each, K=3, sweeps=3, seed=1) for each in (evaluate.boost(model, data, "c", 4), repeated)
    ]
    assert np.array_equal(fits[0].state("y"), fits[1].state("y"))
    assert len(fits[0].state("c")) == 4 * 64


def test_topics_that_follow_the_tags_share_all_their_information():
    assert evaluate.tag_information(fitted("ett1")) == pytest.approx(1.5, abs=0.03)
    assert evaluate.tag_information(fitted("atm"), papers()["tags"]) == pytest.approx(1.5, abs=0.03)
    assert evaluate.tag_information(fitted("atm"), ["same"] * 80) == pytest.approx(0, abs=1e-9)


def test_a_features_score_is_the_probability_with_that_feature_alone(monkeypatch):
    monkeypatch.setattr("nommc.evaluate.metadata.BATCH_TOKENS", 64)
    monkeypatch.setattr("nommc.evaluate.metadata.BATCH_DOCUMENTS", 64)
    new = papers(5, seed=1)
    fit = nommc.compile("dmr").fit(papers(), K=3, sweeps=40, seed=1, formula="~ authors")
    for each in (fit, fitted("atm")):
        scores = evaluate.rank_features(each, new, particles=3)
        alone = each.heldout(new | {"authors": [["bob"]] * 5}, particles=3, resample=0)
        assert scores.iloc[:, 1].tolist() == pytest.approx(alone.tolist())


@pytest.mark.parametrize("model", ["atm", "dmr", "word counts"])
def test_real_features_rank_above_noise_and_like_authors_are_similar(model):
    data, noise = evaluate.add_noise(papers(160), "authors", 2, 0.3)
    train, test = evaluate.split(data, 0.25)
    options = {"formula": "~ authors"} if model == "dmr" else {}
    fit = nommc.compile("dmr" if options else "atm").fit(train, K=3, sweeps=100, seed=1, **options)
    found = evaluate.feature_ranks(fit, test, noise, word_counts=model == "word counts")
    assert found["precision_at_1"] > 2 / 6  # twice chance; two of the authors write alike
    assert found["real_rank"] < 2 < 3 < found["noise_rank"]
    similar = evaluate.similarity(fit)
    assert "dan" in evaluate.similarity(fit, similar.index[0]).index[0]
    assert np.diag(similar) == pytest.approx(1)


def test_the_reference_level_of_a_design_is_a_feature_too():
    data = papers() | {"theme": [THEMES[author][0] for (author,) in papers()["authors"]]}
    fit = nommc.compile("dmr").fit(data, K=3, sweeps=100, seed=1, formula="~ theme")
    assert evaluate.feature_ranks(fit, data)[["documents", "precision_at_1"]].tolist() == [80, 1]


def test_a_model_without_features_says_so():
    with pytest.raises(nommc.ScriptError, match="no features"):
        evaluate.rank_features(fitted(), papers(2))
