import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator
from themes import documents, texts

import nommc
from nommc.sklearn import TopicModel

TEXTS, LABELS = texts(), np.arange(40) % 2
COUNTS = CountVectorizer().fit_transform(TEXTS)


def topic_model(model="lda", **parameters):
    return TopicModel(model, **{"n_components": 2, "sweeps": 30, "random_state": 1} | parameters)


def test_every_estimator_check_passes():
    results = check_estimator(topic_model(sweeps=3, transform_sweeps=4, particles=2), on_skip=None)
    assert len(results) > 40
    assert {r["check_name"] for r in results if r["status"] != "passed"} <= {"check_array_api_input"}


def test_an_integer_seed_gives_the_chain_of_the_python_api_at_any_number_of_jobs():
    fit = nommc.compile("lda").fit(TEXTS, K=2, sweeps=30, seed=1)
    estimator = topic_model(n_jobs=2).fit(TEXTS)
    np.testing.assert_array_equal(estimator.transform(TEXTS), fit.transform(TEXTS))
    assert estimator.score(TEXTS) == fit.heldout(TEXTS).sum()
    assert estimator.perplexity(TEXTS) == fit.heldout(TEXTS).attrs["perplexity"]
    weights = estimator.components_
    np.testing.assert_allclose(weights / weights.sum(1, keepdims=True), fit.estimate("phi"))
    assert list(estimator.terms_) == fit.labels("w")


def test_components_have_a_column_for_each_of_the_matrix_even_if_unused():
    counts = sparse.hstack([sparse.csr_array((40, 3)), COUNTS])
    estimator = topic_model().fit(counts)
    prior = 2 * estimator.fit_.hyper("beta")
    np.testing.assert_allclose(estimator.components_.sum(0) - prior, np.ravel(counts.sum(0)), atol=1e-9)


def test_counts_give_one_result_in_any_container():
    dense = COUNTS.toarray()
    frame = pd.DataFrame(dense, columns=list("jihgfedcba"))
    expected = topic_model().fit_transform(COUNTS)
    for counts in (dense, dense.astype(float), dense.tolist(), frame, pl.from_pandas(frame)):
        np.testing.assert_array_equal(topic_model().fit_transform(counts), expected)
    assert list(topic_model().fit(frame).terms_) == list(frame)


def test_texts_give_one_result_in_any_container():
    expected = topic_model().fit_transform(TEXTS)
    frame = pd.DataFrame({"abstract": TEXTS, "year": 2000})
    column = np.array(TEXTS)[:, None]
    for data in (documents(), np.array(TEXTS), column, frame, frame["abstract"], pl.from_pandas(frame)):
        np.testing.assert_array_equal(topic_model().fit_transform(data), expected)


def test_a_grid_search_over_a_pipeline_finds_that_there_are_two_topics():
    pipeline = make_pipeline(CountVectorizer(), topic_model())
    search = GridSearchCV(pipeline, {"topicmodel__n_components": [1, 2]}, cv=2, error_score="raise")
    assert search.fit(TEXTS).best_params_ == {"topicmodel__n_components": 2}


def test_proportions_of_a_text_column_feed_a_classifier():
    pipeline = make_pipeline(make_column_transformer((topic_model(), "text")), LogisticRegression())
    assert cross_val_score(pipeline, pd.DataFrame({"text": TEXTS}), LABELS, cv=2).min() == 1


def test_a_frame_brings_the_other_columns_of_a_script():
    frame = pd.DataFrame({"body": TEXTS, "authors": ["Lee", "Roy; Kim"] * 20})
    estimator = topic_model("atm", options={"columns": {"w": "body"}}).fit(frame)
    assert estimator.fit_.labels("x") == ["Kim", "Lee", "Roy"]
    assert estimator.transform(frame[:3]).shape == (3, 2)


@pytest.mark.parametrize("data", [TEXTS, COUNTS, pd.DataFrame({"text": TEXTS})], ids=type)
def test_y_is_the_response_of_a_supervised_script(data):
    estimator = topic_model("slda").fit(data, LABELS + 0.5)
    np.testing.assert_array_equal(estimator.fit_.state("r"), LABELS + 0.5)
    assert estimator.transform(data).shape == (40, 2)


def test_a_pickle_keeps_results_and_names_and_a_clone_keeps_only_parameters():
    estimator = topic_model(nommc.compile("lda")).fit(TEXTS).set_output(transform="pandas")
    estimator.fit_.name_topics({1: "Metals"})
    copy = pickle.loads(pickle.dumps(estimator))
    pd.testing.assert_frame_equal(copy.transform(TEXTS), estimator.transform(TEXTS))
    assert list(copy.transform(TEXTS)) == ["topicmodel0", "1 Metals"]
    with pytest.raises(NotFittedError):
        clone(estimator).transform(TEXTS)
    np.testing.assert_array_equal(clone(estimator).fit(TEXTS).components_, copy.components_)


def test_training_may_split_documents_and_each_new_one_is_still_a_row():
    estimator = topic_model(options={"split": 5, "tokenizer": str.split}).fit(TEXTS)
    assert estimator.fit_.sizes["M"] == 120 and estimator.transform(TEXTS).shape == (40, 2)


@pytest.mark.parametrize(
    ("estimator", "data", "message"),
    [
        (topic_model(), TfidfVectorizer().fit_transform(TEXTS), "not weights such as tf-idf"),
        (topic_model(), "cat dog", "not be one text"),
        (topic_model("hpam2"), TEXTS, "give X, Y in sizes="),
        (topic_model(sizes={"K": 3}), TEXTS, "another value"),
        (topic_model(options={"seed": 3}), TEXTS, "random_state sets it"),
        (topic_model(n_components=0), TEXTS, "K"),
    ],
)
def test_a_mistake_is_a_value_error_that_names_its_cause(estimator, data, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(data)


def test_texts_and_unnamed_counts_are_not_mixed_up():
    with pytest.raises(ValueError, match="takes counts"):
        topic_model().fit(COUNTS).transform(TEXTS)


def test_scikit_learn_is_imported_only_when_asked_for():
    code = (
        "import sys, nommc; assert 'sklearn' not in sys.modules; sys.modules['sklearn'] = None; nommc.sklearn"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install 'nommc[sklearn]'" in done.stderr.splitlines()[-1]
