import subprocess
import sys
import unicodedata
from dataclasses import fields

import pytest
from data_support import decoded, infer, labels, members, read, said, saved, words

from nommc.data import ReadOptions, limits, pruning, ragged, text
from nommc.errors import DataError

PETS = ["cat dog cat", "dog bird", "cat dog fish"]


def test_empty_documents_keep_their_rows_and_ids():
    corpus = read("lda", {"id": list("abcd"), "text": ["cat dog", "", "the", None]})
    assert corpus.ids == tuple("abcd")
    assert decoded("lda", corpus) == [["cat", "dog"], [], [], []]
    assert "3 empty documents" in said(corpus)
    assert "removed 1 stop words" in said(corpus)


def test_tokens_lose_case_punctuation_numbers_and_possessives():
    assert words(["The Nation’s well-known U.S. ﬁeld,x_ray; 1,000 B52s don't (stop)."]) == [
        ["nation", "well", "known", "u.s.", "field", "x_ray", "b52s", "stop"]
    ]


def test_options_keep_case_and_numbers_and_drop_short_tokens():
    assert words(["The Cat 42 ox"], lowercase=False, keep_numbers=True) == [["Cat", "42", "ox"]]
    assert words(["cat ox"], min_length=3) == [["cat"]]


def test_hindi_words_and_single_chinese_characters_stay_whole():
    corpus = read("lda", ["हिन्दी भाषा, किताबें।", "猫 狗 鱼"])
    assert decoded("lda", corpus) == [["हिन्दी", "भाषा", "किताबें"], ["猫", "狗", "鱼"]]
    assert "unsegmented" not in said(corpus)


def test_both_spellings_of_an_accent_are_one_term():
    decomposed = unicodedata.normalize("NFD", "café")
    assert labels("lda", read("lda", ["café", decomposed, [decomposed]]), "w") == ("café",)


def test_unsegmented_text_gets_a_notice():
    assert "unsegmented" in said(read("lda", ["我们今天去公园散步。天气非常好。"]))


def test_lists_are_used_as_they_are_even_beside_pruned_text():
    assert words([["The", "the", "a b", "7"], "the cat cat dog"], min_count=2) == [
        ["The", "the", "a b", "7"],
        ["cat", "cat"],
    ]
    assert "without min_count" in said(read("lda", [["a", "b"]], min_count=2))


def test_stop_words_by_language_list_file_or_none(tmp_path):
    path = saved(tmp_path, "stop.txt", "# mine\r\nCat\r\n", "utf-8-sig")
    document = ["the cat und der dog"]
    assert words(document, stop_words="de") == [["the", "cat", "dog"]]
    assert words(document, stop_words=f"german,english,{path}") == [["dog"]]
    assert words(document, stop_words=["dog", "UND"]) == [["the", "cat", "der"]]
    assert words(document, stop_words=None) == words(document, stop_words="none") == [document[0].split()]
    assert words(document, extra_stop_words="und, der") == [["cat", "dog"]]


def test_the_english_list_keeps_content_words():
    content = ["world", "computer", "system", "state", "new", "research", "bill", "fire", "interest"]
    assert words([" ".join(content)]) == [content]


def test_each_words_variable_may_have_its_own_language():
    data = {"text": ["the water"], "translation": ["l'eau et le vin"]}
    corpus = read("polylingual", data, stop_words={"v": "french"})
    assert decoded("polylingual", corpus) == [["water"]]
    assert decoded("polylingual", corpus, "v") == [["eau", "vin"]]


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({}, ("bird", "cat", "dog", "fish")),
        ({"min_count": 2}, ("cat", "dog")),
        ({"min_df": 3}, ("dog",)),
        ({"min_df": "0.5"}, ("cat", "dog")),
        ({"max_df": 0.7}, ("bird", "cat", "fish")),
        ({"max_df": 1}, ("bird", "fish")),
        ({"max_df": 1.0}, ("bird", "cat", "dog", "fish")),
        ({"max_terms": 3}, ("bird", "cat", "dog")),
    ],
)
def test_pruning_by_frequency(options, kept):
    assert labels("lda", read("lda", PETS, **options), "w") == kept


def test_only_a_large_corpus_loses_rare_terms_by_default():
    assert labels("lda", read("lda", ["cat " * pruning.SMALL_CORPUS, "rare"]), "w") == ("cat",)


def test_a_corpus_with_no_tokens_names_the_cause():
    with pytest.raises(DataError, match=r"no tokens.*2 stop words"):
        read("lda", ["the", "and"])
    with pytest.raises(DataError, match=r"no tokens.*min_count"):
        read("lda", PETS, min_count=9)
    with pytest.raises(DataError, match=r"no tokens.*empty"):
        read("lda", ["", None])


def test_a_vocabulary_is_used_in_its_order_and_not_pruned():
    corpus = read("lda", [*PETS, "the"], vocabulary=["the", "unused", "dog", "cat"])
    assert labels("lda", corpus, "w") == ("the", "unused", "dog", "cat")
    assert corpus.values["w"].tolist() == [3, 2, 3, 2, 3, 2, 0]
    assert "2 unknown words" in said(corpus)
    assert (
        words(PETS, vocabulary={"w": ["fish"]}) == words(PETS, vocabulary={"fish": 0}) == [[], [], ["fish"]]
    )


def test_a_fit_lends_its_terms_and_phrases():
    class Fit:
        corpus = read("lda", ["New York cat"], phrases=["new york"])

    corpus = read("atm", {"text": ["dog new york"], "authors": ["A"]}, vocabulary=Fit)
    assert labels("atm", corpus, "w") == ("cat", "new_york")
    assert decoded("atm", corpus) == [["new_york"]]


def test_frequent_phrases_become_terms_and_apply_to_new_documents():
    texts = [f"item{i} New York of thing{i} extra{i}" for i in range(6)] + ["york new", "york"]
    corpus = read("lda", texts, phrases=10)
    assert decoded("lda", corpus)[0] == ["item0", "new_york", "thing0", "extra0"]
    assert decoded("lda", corpus)[-2:] == [["york", "new"], ["york"]]
    assert decoded("lda", infer("lda", corpus, ["new york york"])) == [["new_york", "york"]]


def test_the_longest_listed_phrase_wins_and_may_hold_stop_words():
    phrases = "United States, united states of america, states army"
    assert words(["United States of America united states army"], phrases=phrases) == [
        ["united_states_of_america", "united_states", "army"]
    ]


def test_a_custom_tokenizer_must_be_passed_again_for_new_text():
    def cut(raw):
        return raw.split("|")

    corpus = read("lda", ["C++|the|New York|42"], tokenizer=cut)
    assert decoded("lda", corpus) == [["c++", "new york", "42"]]
    assert decoded("lda", infer("lda", corpus, ["c++|x"], tokenizer=cut)) == [["c++"]]
    assert decoded("lda", infer("lda", corpus, [["c++"]])) == [["c++"]]
    with pytest.raises(DataError, match="tokenizer="):
        infer("lda", corpus, ["c++"])


@pytest.mark.parametrize(
    ("split", "parts"),
    [
        ("paragraphs", [["cat", "dog", "fish"], ["bird"]]),
        ("lines", [["cat", "dog"], ["fish"], ["bird"]]),
        ("sentences", [["cat"], ["dog", "fish"], ["bird"]]),
        (2, [["cat", "dog"], ["fish", "bird"]]),
    ],
)
def test_parts_of_documents_keep_their_metadata(split, parts):
    data = {"id": ["a", "b"], "text": ["Cat. Dog\r\nfish!\r\n \r\nBird", ""], "authors": ["X", "Y"]}
    corpus = read("atm", data, split=split)
    assert decoded("atm", corpus) == [*parts, []]
    assert corpus.ids == (*(f"a#{n + 1}" for n in range(len(parts))), "b#1")
    assert members("atm", corpus, "a") == [{"X": 1}] * len(parts) + [{"Y": 1}]
    assert infer("atm", corpus, data).ids == corpus.ids
    assert infer("atm", corpus, data, split="none").ids == ("a", "b")


def test_splitting_is_refused_where_other_data_cannot_follow():
    with pytest.raises(DataError, match="which part"):
        read("rtm", {"text": ["cat"], "links": [[]]}, split="sentences")


def test_a_nested_sequence_gets_sentences_from_text_or_lists():
    corpus = read("sentence_lda", ['Mr. J. Cat said "go." Dogs ran! ', [["a"], ["b", "c"]], None])
    assert decoded("sentence_lda", corpus) == [
        [["mr", "j", "cat", "said", "go"], ["dogs", "ran"]],
        [["a"], ["b", "c"]],
        [],
    ]
    with pytest.raises(DataError, match=r"row 0.*list of lists"):
        read("sentence_lda", [["a", "b"]])


def test_block_sizes_do_not_change_the_result(monkeypatch):
    texts = [f"the cat {'dog fish ' * (i % 4)} of item{i % 3}" * (i % 5) for i in range(30)]
    options = {"phrases": 3, "min_df": 7, "max_df": 23}
    expected = words(texts, **options)
    monkeypatch.setattr(ragged, "BLOCK", 7)
    monkeypatch.setattr(text, "_WINDOW", 5)
    monkeypatch.setattr(text, "_MEMO_SIZE", 2)
    assert words(texts, **options) == expected


def test_an_overlong_token_is_refused():
    with pytest.raises(DataError, match="combining marks"):
        read("lda", ["a" + "\u0301\u0316" * 100_000])
    with pytest.raises(DataError, match=r"row 1.*limit"):
        read("lda", ["cat", "x" * (limits.TOKEN_LENGTH + 1)])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stopwords": "en"}, "Did you mean 'stop_words'"),
        ({"stop_words": "englsh"}, "Did you mean 'english'"),
        ({"min_count": 0}, "min_count is 0"),
        ({"max_df": 1.5}, "share"),
        ({"split": "words"}, "paragraphs"),
        ({"encoding": "nope"}, "unknown encoding"),
        ({"columns": {"q": "text"}}, "no data item 'q'"),
        ({"formula": "~ 1"}, "no design"),
        ({"vocabulary": ["a", "a"]}, "2 times"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(DataError, match=message):
        read("lda", PETS, **options)


def test_every_option_has_help():
    assert all(option.metadata["help"] for option in fields(ReadOptions))


def test_reading_a_list_of_texts_imports_no_heavy_library():
    code = (
        "import sys, data_support; data_support.read('lda', ['cat, dog-house']);"
        "print(sorted({'pandas', 'scipy', 'formulaic', 'pyarrow', 'bs4'} & set(sys.modules)))"
    )
    folder = __file__.rpartition("/")[0]
    result = subprocess.run(
        [sys.executable, "-c", code], cwd=folder, capture_output=True, text=True, check=True
    )
    assert result.stdout.strip() == "[]"
