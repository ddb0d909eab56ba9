import numpy as np
import pytest
from data_support import decoded, infer, labels, members, read, said

from nommc.errors import DataError

TEXTS = ["cat dog", "dog fish", "bird"]
BINARY = """
model = Binary
data:
  r : {}(rating)
sequences:
  r : m
  w, z : m, n
priors:
  rho = logistic()
network:
  m >> theta >> z
  z >> phi >> w
  mean(z) >> eta | rho >> r
"""
SENTENCE_LABELS = """
model = SentenceLabels
data:
  w : words(text)
  c : labels(tags)
sequences:
  c, z : m, s
  w : m, s, n
network:
  m >> theta >> z
  z >> psi >> c
  z >> phi >> w
"""


def test_sets_take_strings_lists_and_weights():
    corpus = read("atm", {"text": TEXTS, "authors": [" B ;A; B;", ["A; C"], {"A": 3, "B": 1, "Z": 0}]})
    assert labels("atm", corpus, "a") == ("A", "A; C", "B")
    assert members("atm", corpus, "a") == [{"A": 0.5, "B": 0.5}, {"A; C": 1}, {"A": 0.75, "B": 0.25}]


@pytest.mark.parametrize(
    "cell",
    [
        "['a', 'b']",
        '["a","b"]',
        "['a' 'b']",
        "('a', 'b')",
        "{'b', 'a'}",
        "[np.str_('a'), np.str_('b')]",
        "a; b",
        np.array(["a", "b"]),
        {"b", "a"},
    ],
)
def test_a_list_is_a_list_however_it_was_written(cell):
    corpus = read("corr_lda", {"text": TEXTS[:2], "tags": [cell, "[]"]})
    assert decoded("corr_lda", corpus, "c") == [["a", "b"], []]


def test_brackets_alone_do_not_make_a_list():
    corpus = read(
        "atm", {"text": ["[deleted]", "(cat)"], "authors": ["[Anonymous]", "[\"O'Neil\", '\\xe9']"]}
    )
    assert decoded("atm", corpus) == [["deleted"], ["cat"]]
    assert labels("atm", corpus, "a") == ("O'Neil", "[Anonymous]", "é")


@pytest.mark.parametrize(
    ("model", "column", "cell", "message"),
    [
        ("atm", "authors", "", "set a is empty"),
        ("atm", "authors", {"A": -1}, "weight of 'A'"),
        ("atm", "authors", ["A", None], "missing"),
        ("corr_lda", "tags", [["A"]], "flat list"),
        ("corr_lda", "tags", {"A": 1}, "mapping"),
        ("slda", "rating", "good", "not a number"),
        ("slda", "rating", "(3.75)", "not a number"),
        ("slda", "rating", float("inf"), "infinite"),
        ("slda", "rating", [1, 2], "one value"),
        ("lda", "text", b"bytes", "expected a text"),
    ],
)
def test_a_bad_cell_is_named_by_row_document_and_column(model, column, cell, message):
    data = {"id": ["p", "q", "r"], "text": TEXTS, column: ["1", cell, "1"]}
    with pytest.raises(DataError, match=rf"row 1 \(document 'q'\), column '{column}': .*{message}"):
        read(model, data)


def test_an_empty_set_is_allowed_where_nothing_must_draw_from_it():
    assert members("atm", read("atm", {"text": ["cat", ""], "authors": ["A", None]}), "a") == [{"A": 1}, {}]
    corpus = read("citation_influence", {"text": TEXTS, "links": [[1, 1, 2], [], None]})
    assert members("citation_influence", corpus, "l") == [{1: 0.5, 2: 0.5}, {}, {}]


def test_labels_on_the_document_are_not_split_and_share_a_range():
    corpus = read("relational", {"sender": ["b; c", "a"], "receiver": ["a", "d"]})
    assert labels("relational", corpus, "i") == labels("relational", corpus, "j") == ("a", "b; c", "d")
    assert (corpus.values["i"].tolist(), corpus.values["j"].tolist()) == ([1, 0], [0, 2])
    with pytest.raises(DataError, match=r"row 1.*'sender'.*missing"):
        read("relational", {"sender": ["a", None], "receiver": ["a", "d"]})


def test_numbers_as_labels_sort_as_numbers():
    assert labels("lda", read("lda", [[10, 2.0], np.array([2, 1])]), "w") == (1, 2, 10)


def test_links_outside_the_corpus_are_dropped_and_self_links_only_for_a_relation():
    data = {"id": ["a", "b", "c"], "text": TEXTS, "links": ["b; zz; a", [], ["a"]]}
    assert decoded("link_lda", read("link_lda", data), "l") == [["b", "a"], [], ["a"]]
    corpus = read("rtm", data)
    assert decoded("rtm", corpus, "l") == [["b"], [], ["a"]]
    assert "1 link to ids outside" in said(corpus)
    assert "1 self-link" in said(corpus)


def test_links_match_numeric_ids_however_they_are_written():
    corpus = read("rtm", {"text": TEXTS, "links": ["1, 2", ["0002", 0.0], "1.0"]})
    assert decoded("rtm", corpus, "l") == [[1, 2], [2, 0], [1]]


def test_duplicate_and_missing_ids_are_errors():
    with pytest.raises(DataError, match=r"row 2.*duplicate id 'a', which row 0"):
        read("lda", {"id": ["a", "b", "a"], "text": TEXTS})
    with pytest.raises(DataError, match=r"row 1.*id is missing"):
        read("lda", {"id": ["a", None, "c"], "text": TEXTS})
    assert read("lda", {"id": [1, 1, 1], "text": TEXTS}, id_column="none").ids == (0, 1, 2)
    assert read("lda", {"DOI": list("xyz"), "text": TEXTS}, id_column="doi").ids == tuple("xyz")


def test_an_absent_text_column_is_guessed_only_when_there_is_one_choice():
    corpus = read("lda", {"body": TEXTS, "year": [1, 2, 3], "authors": ["A B"] * 3})
    assert "read from 'body'" in said(corpus)
    two = {"title": TEXTS, "abstract": ["x y"] * 3}
    with pytest.raises(DataError, match=r"'title', 'abstract'.*--column w="):
        read("lda", two)
    assert labels("lda", read("lda", two, columns={"w": "Abstract"}), "w") == ("x", "y")
    with pytest.raises(DataError, match="Did you mean 'body'"):
        read("lda", {"body": TEXTS}, columns={"w": "bodyy"})


def test_real_sequences_take_numbers_and_strings():
    corpus = read("gaussian_lda", [[1, 2.5], "3; 4e1", "[5.0, -6]", None, 7, np.arange(2)])
    assert decoded("gaussian_lda", corpus, "t") == [[1, 2.5], [3, 40], [5, -6], [], [7], [0, 1]]
    with pytest.raises(DataError, match=r"row 0.*missing"):
        read("gaussian_lda", [[1, float("nan")]])


def test_a_missing_response_is_nan():
    corpus = read("slda", {"text": TEXTS, "rating": ["NA", 2, None]})
    np.testing.assert_array_equal(corpus.values["r"], [np.nan, 2, np.nan])
    np.testing.assert_array_equal(infer("slda", corpus, ["cat"]).values["r"], [np.nan])


@pytest.mark.parametrize("kind", ["real", "labels"])
@pytest.mark.parametrize(
    ("cells", "two"),
    [(["yes", "NA", "no"], ("no", "yes")), ([True, None, "0.0"], (0, 1)), ([2, "", 1], (1, 2))],
)
def test_a_logistic_response_has_labels_for_its_two_values(kind, cells, two):
    model = BINARY.format(kind)
    corpus = read(model, {"text": TEXTS, "rating": cells})
    np.testing.assert_array_equal(corpus.values["r"], [1, np.nan, 0])
    assert (corpus.labels["r"] if kind == "real" else labels(model, corpus, "r")) == two
    assert infer(model, corpus, {"text": ["cat"], "rating": cells[:1]}).values["r"].tolist() == [1]
    with pytest.raises(DataError, match="two values"):
        read(model, {"text": TEXTS, "rating": ["a", "b", "c"]})


def test_variables_on_one_sequence_stay_aligned_when_words_go():
    corpus = read("word_label", {"text": ["the cat ran"], "tags": ["DT; NN; VB"]})
    assert decoded("word_label", corpus, "c") == [["NN", "VB"]]
    assert labels("word_label", corpus, "c") == ("NN", "VB")
    new = infer("word_label", corpus, {"text": [["cat", "zebra", "ran", "cat"]], "tags": ["XX; NN; VB; NN"]})
    assert (decoded("word_label", new), decoded("word_label", new, "c")) == ([["ran", "cat"]], [["VB", "NN"]])
    with pytest.raises(DataError, match=r"row 1.*has 2 values.*has 1"):
        read("word_label", {"text": ["cat", "cat dog"], "tags": ["A", "A"]})


def test_an_unknown_sentence_label_takes_its_sentence_with_it():
    corpus = read(SENTENCE_LABELS, {"text": ["Cat dog. Fish."], "tags": ["A; B"]})
    new = infer(SENTENCE_LABELS, corpus, {"text": ["Cat. Dog dog. Fish.", "Cat."], "tags": ["A; Z; B", "Z"]})
    assert decoded(SENTENCE_LABELS, new) == [[["cat"], ["fish"]], []]
    assert decoded(SENTENCE_LABELS, new, "c") == [["A", "B"], []]


def test_unknown_words_are_counted_and_the_vocabulary_stays():
    corpus = read("lda", TEXTS)
    new = infer("lda", corpus, {"id": ["x", "y"], "text": ["The CAT zebra", "zebra yak"]})
    assert (new.ids, decoded("lda", new)) == (("x", "y"), [["cat"], []])
    assert new.labels == corpus.labels
    assert "3 unknown words ('zebra', 'yak')" in said(new)
    assert decoded("lda", infer("lda", corpus, ["zebra"])) == [[]]


def test_new_documents_use_the_training_columns_or_none():
    corpus = read("lda", {"a": TEXTS, "b": TEXTS}, columns={"w": "b"})
    assert decoded("lda", infer("lda", corpus, {"a": ["dog"], "b": ["cat"]})) == [["cat"]]
    assert decoded("lda", infer("lda", corpus, {"text": ["cat"]})) == [["cat"]]
    with pytest.raises(DataError, match="cannot be given for new documents"):
        infer("lda", corpus, ["cat"], min_count=2)


def test_each_new_document_gets_its_own_unseen_or_anonymous_author():
    corpus = read("ett1", {"text": TEXTS, "authors": ["A", "B", "A"], "tags": ["t"] * 3})
    new = infer("ett1", corpus, {"text": TEXTS, "authors": ["N; A; N", "N", None]})
    assert labels("ett1", new, "a") == ("A", "B", "N", "N", None)
    assert new.sets["a"].values.tolist() == [0, 2, 3, 4]
    assert decoded("ett1", new, "c") == [[], [], []]
    assert infer("ett1", corpus, ["cat", "dog"]).sets["a"].values.tolist() == [2, 3]


def test_an_unseen_condition_gets_a_fresh_id_and_an_unseen_outcome_is_an_error():
    corpus = read("mmsb", {"sender": ["a"], "receiver": ["b"], "tie": [1]})
    new = infer("mmsb", corpus, {"sender": ["n", "n"], "receiver": ["n", "a"], "tie": ["1", 1]})
    assert (new.values["i"].tolist(), new.values["j"].tolist()) == ([2, 3], [2, 0])
    with pytest.raises(DataError, match=r"document 'q'.*'tie': 0 is not among"):
        infer("mmsb", corpus, {"id": ["q"], "sender": ["a"], "receiver": ["b"], "tie": [0]})


def test_a_restricting_set_drops_unseen_labels_and_falls_back_to_all():
    corpus = read("labeled_lda", {"text": TEXTS, "tags": ["x", "y", "x"]})
    new = infer("labeled_lda", corpus, {"text": TEXTS, "tags": ["y; z", "z", None]})
    assert members("labeled_lda", new, "t") == [{"y": 1}, {"x": 0.5, "y": 0.5}, {"x": 0.5, "y": 0.5}]


def test_new_links_index_the_training_documents():
    data = {"id": list("abc"), "text": TEXTS, "links": ["b", "c", ""]}
    fresh = {"id": ["x", "y"], "text": TEXTS[:2], "links": ["c; y", None]}
    new = infer("rtm", read("rtm", data), fresh)
    assert (new.ids, new.labels["M"], new.values["l"].tolist()) == (("x", "y"), tuple("abc"), [2])
    assert "1 link to ids outside the training documents" in said(new)
    new = infer("citation_influence", read("citation_influence", data), fresh)
    assert members("citation_influence", new, "l") == [{"c": 1}, {}]


def test_a_ready_corpus_is_new_data_only_with_the_same_labels():
    corpus = read("lda", TEXTS)
    assert infer("lda", corpus, read("lda", ["cat"], vocabulary=corpus)).values["w"].tolist() == [1]
    with pytest.raises(DataError, match="different labels"):
        infer("lda", corpus, read("lda", ["cat"]))
    with pytest.raises(DataError, match="has not seen"):
        infer("lda", corpus, read("lda", [*TEXTS, "zebra"]))


def test_new_documents_with_unseen_authors_can_be_passed_on_as_a_corpus():
    corpus = read("atm", {"text": TEXTS, "authors": list("ABA")})
    new = infer("atm", corpus, {"text": ["cat", "dog"], "authors": ["N", None]})
    assert members("atm", infer("atm", corpus, new), "a") == [{"N": 1}, {None: 1}]
