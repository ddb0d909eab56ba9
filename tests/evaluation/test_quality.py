import math
from itertools import combinations

import numpy as np
import pytest
from planted import fitted, papers, theme_of

import nommc
from nommc import evaluate
from nommc.analysis import cooccurrence


def texts(repeats):
    random, terms = np.random.default_rng(0), [f"t{number}" for number in range(30)]
    return [random.choice(terms, random.integers(1, 20), replace=repeats).tolist() for _ in range(150)]


TOPICS = [[f"t{number}" for number in range(first, first + 6)] for first in (0, 3, 20)]


def gensims(measure, documents, **options):
    gensim = pytest.importorskip("gensim")
    dictionary = gensim.corpora.Dictionary(documents)
    model = gensim.models.CoherenceModel(
        topics=TOPICS, texts=documents, dictionary=dictionary, coherence=measure, processes=1, **options
    )
    return pytest.approx(model.get_coherence_per_topic(), rel=1e-9)


def test_coherence_agrees_with_gensim_on_the_same_counts(monkeypatch):
    monkeypatch.setattr(cooccurrence, "BLOCK_BYTES", 1)
    ours = evaluate.coherence(TOPICS, texts(True))
    assert ours["umass"].tolist() == gensims("u_mass", texts(True))
    assert ours["npmi"].tolist() == gensims("c_npmi", texts(True), window_size=100)
    # gensim forgets a term that leaves its window while a second copy is still inside, so these have none.
    windowed = evaluate.coherence(TOPICS, texts(False), window=4)
    assert windowed["npmi"].tolist() == gensims("c_npmi", texts(False), window_size=4)


@pytest.mark.parametrize("window", [None, 2, 7])
def test_mimnos_coherence_is_his_sum(window):
    units = texts(True)
    if window:
        units = [text[at : at + window] for text in units for at in range(max(len(text) - window, 0) + 1)]

    def count(*terms):
        return sum(set(terms) <= set(unit) for unit in units)

    sums = [sum(math.log((count(a, b) + 1) / count(a)) for a, b in combinations(top, 2)) for top in TOPICS]
    assert evaluate.coherence(TOPICS, texts(True), window=window)["coherence"].tolist() == pytest.approx(sums)


def test_coherence_is_defined_for_a_top_term_that_the_reference_lacks():
    fit = fitted("dmr", formula="~ authors")
    reference = [[term for term in text if term != "apple"] for text in papers()["text"]]
    whole, lacking = evaluate.coherence(fit, n=4), evaluate.coherence(fit, reference, n=4)
    scores, hit = ["coherence", "umass", "npmi"], lacking["missing"] == 1
    assert np.isfinite(lacking[scores]).all(axis=None)
    assert hit.sum() == 1
    assert (lacking[scores][hit] < whole[scores][hit]).all(axis=None)
    assert lacking[~hit].equals(whole[~hit])
    assert np.isfinite(evaluate.coherence(fit, [["other"]], window=3)[scores]).all(axis=None)


def test_separate_themes_are_exclusive_and_diverse():
    quality = evaluate.quality(fitted(), n=4)
    assert (quality["exclusivity"] > 0.99).all()
    assert sorted(quality["tokens"]) == [240, 240, 480]
    assert (evaluate.diversity(fitted(), 6), evaluate.diversity(fitted(), 18)) == (1, 1 / 3)


def test_frex_puts_an_exclusive_term_above_a_frequent_one_that_all_topics_share():
    fit = nommc.compile("lda").fit(
        [list("xxxxxxaaaab"), list("xxxxxxccccd"), list("xxxxxxeeeef")], K=3, sweeps=0
    )
    fit.assign(z=np.repeat(np.arange(3), 11))
    assert evaluate.frex_terms(fit, 1)["term"].tolist() == list("ace")
    assert evaluate.frex_terms(fit, 1, weight=0)["term"].tolist() == list("xxx")


def test_top_documents_are_about_their_topic():
    themes = dict(zip(papers()["id"], (theme_of(text[0]) for text in papers()["text"]), strict=True))
    top, terms = evaluate.top_documents(fitted(), 4), fitted().top_terms(1)["term"]
    assert [themes[name] for name in top["id"]] == [theme_of(terms[topic]) for topic in top["topic"]]


def test_phrases_are_whole_runs_within_a_document():
    fit = nommc.compile("lda").fit([list("abxab"), list("abycab"), list("cab")], K=3, sweeps=0)
    fit.assign(z=np.array([0, 0, 1, 0, 0, 0, 0, 2, 1, 1, 1, 1, 1, 1]))
    found = evaluate.top_phrases(fit)[["topic", "phrase", "count"]]
    assert found.values.tolist() == [[0, "a b", 3], [1, "c a b", 2]]


def test_what_needs_word_order_refuses_tokens_from_counts():
    fit = nommc.compile("lda").fit([sorted(text) for text in papers()["text"]], K=3, sweeps=0)
    with pytest.raises(nommc.DataError, match="word order"):
        evaluate.top_phrases(fit)
    with pytest.raises(nommc.DataError, match="word order"):
        evaluate.coherence(fit, window=10)


def test_the_key_names_the_one_term_from_another_theme():
    questions, key = evaluate.intrusion(fitted(), 4, seed=3)
    assert list(questions) == ["question", *"ABCDE"]
    assert sorted(key["topic"]) == [0, 1, 2]
    for (_, question), answer in zip(questions.iterrows(), key.itertuples(), strict=True):
        others = {theme_of(term) for term in question.drop(["question", answer.answer])}
        assert question[answer.answer] == answer.intruder
        assert len(others) == 1
        assert theme_of(answer.intruder) not in others
    assert questions.equals(evaluate.intrusion(fitted(), 4, seed=3)[0])
