"""Any input gives a valid corpus or a DataError, and nothing else."""

import contextlib
import datetime
import json
import random

import numpy as np
import pytest
from data_support import decoded, infer, network, read, reloaded, saved
from hypothesis import given, settings
from hypothesis import strategies as st

from nommc.data import bulk, read_corpus, read_new, validate
from nommc.errors import DataError

SAMPLES = {
    "a.csv": "id,text,authors,rating\n1,\"cat, dog\nfish\",\"['A', 'B']\",1.5\n2,bird,A; C,2\n",
    "a.tsv": "id\ttext\tauthors\trating\n1\tcat dog\t{'A': 2}\t1,5\n2\tbird\tA\t2\n",
    "a.jsonl": '{"id": 1, "text": ["a", "b", "c", "d"], "authors": {"A": 1}, "rating": 1}\n'
    '{"id": 2, "text": "cat", "authors": ["A"], "rating": null}\n',
    "a.json": '{"text": ["cat", ["a"]], "authors": ["A", "B"], "rating": [1, 2]}',
    "a.txt": "d1\tx\tcat dog\nd2\ty\tbird\n",
    "a.ldac": "2 0:1 2:3\n1 1:2\n",
    "docword.a.txt": "2\n3\n3\n1 1 2\n1 3 1\n2 2 1\n",
    "a.vocab": "cat = 0\ndog = 1\nfish = 2\n",
    "a.corpus": "2 0:1 2:3\n1 1:2\n",
    "a.authors": "0 1\n1\n",
    "a.authors.key": "A\nB\n",
}
PIECES = [
    *(bytes([byte]) for byte in b"\"',;:\t\r\n []{}()\\-.019e\0\xff\xc3"),
    b"9" * 30,
    b"null",
    b"\\ud800",
    b"",
]


def attempt(model, data, trained=None, **options):
    """The corpus, or None if the data is refused. A corpus that is accepted must be valid."""
    try:
        if trained:
            corpus = read_new(network(model), trained, data)
        else:
            corpus = read_corpus(network(model), data, **options)
    except DataError:
        return None
    validate(network(model), corpus if trained else reloaded(model, corpus), new=bool(trained))
    return corpus


@pytest.mark.parametrize("name", SAMPLES)
def test_damaged_files(tmp_path, name):
    for other, content in SAMPLES.items():
        saved(tmp_path, other, content)
    path = tmp_path / ("a.corpus" if "vocab" in name or "authors" in name else name)
    generator, accepted = random.Random(name), 0
    for _ in range(150):
        content = bytearray(SAMPLES[name].encode())
        for _ in range(generator.randint(1, 3)):
            at = generator.randrange(len(content) + 1)
            content[at : at + generator.choice([0, 1, 1, 8])] = generator.choice(PIECES)
        saved(tmp_path, name, bytes(content))
        accepted += sum(attempt(model, path) is not None for model in ("lda", "atm", "slda"))
    assert accepted


ATOMS = st.one_of(
    st.sampled_from(["cat dog", "a; b", "1", "1,5", "", "['a', 1]", "NA", None, 0, 1, 2.5, True, 10**400]),
    st.sampled_from([b"x", datetime.date(2020, 1, 1), np.float32(2), np.array(1), np.arange(2), 1j, {1}]),
    st.floats(),
    st.text("ab1 .,;'[]{}:é", max_size=6),
)
CELLS = st.recursive(
    ATOMS,
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=6,
)
CLEAN = {
    "id": [0, 1],
    "text": ["cat dog", "bird"],
    "authors": ["a", "b"],
    "tags": ["a; b", "a"],
    "links": [[1], []],
    "rating": [1, 2],
    "values": [[1], [2]],
    "sender": ["a", "b"],
    "recipients": ["a", "b"],
}
READS = {
    "ett1": ["id", "text", "authors", "tags"],
    "art": ["sender", "recipients"],
    "sentence_lda": ["text"],
    "word_label": ["tags"],
    "labeled_lda": ["tags"],
    "rtm": ["links", "id"],
    "citation_influence": ["links"],
    "slda": ["rating"],
    "gaussian_lda": ["values"],
    "dmr": ["rating", "sender"],
}


@settings(max_examples=500)
@given(st.sampled_from([(m, c) for m, columns in READS.items() for c in columns]), CELLS, st.booleans())
def test_any_cell_in_any_kind_of_column(target, cell, streamed):
    model, column = target
    options = {"formula": "~ rating * sender"} if model == "dmr" else {}
    data = CLEAN | {column: [CLEAN[column][0], cell]}
    if streamed:
        data = [dict(zip(data, row, strict=True)) for row in zip(*data.values(), strict=True)]
    for corpus in (attempt(model, data, **options), attempt(model, data, read(model, CLEAN, **options))):
        assert corpus is None or len(corpus.ids) == 2


@pytest.mark.parametrize("lowercase", [True, False])
@pytest.mark.parametrize("slot_bits", [3, 19])
def test_texts_coded_in_bulk_equal_those_coded_one_by_one(monkeypatch, lowercase, slot_bits):
    pieces = [*map(chr, range(128)), *" " * 60, *"Σéİ’—\u0301\u00a0\u00ad\ud800", "U.S.", "'s", "abcdefgh"]
    pieces += ["cat", "Dog", "abcdefghijklmnop"] * 15
    generator = random.Random(slot_bits)
    texts = ["".join(generator.choices(pieces, k=generator.randrange(60))) or None for _ in range(1500)]
    texts[700] = ["a", "list"]
    options = {"lowercase": lowercase, "keep_numbers": True, "stop_words": None, "min_count": 1}
    monkeypatch.setattr(bulk, "_SLOT_BITS", slot_bits)
    monkeypatch.setattr(bulk, "BATCH", 2 * bulk.SMALLEST)
    together = decoded("lda", read("lda", texts, **options))
    monkeypatch.setattr(bulk, "BATCH", 1)
    assert together == decoded("lda", read("lda", texts, **options))


def test_random_formulas():
    pieces = [
        *"+-*:/^(),=~`'.0123 ",
        "**",
        "rating",
        "sender",
        "C(",
        "bs(",
        "I(",
        "poly(",
        "df=",
        "[1]",
        "==",
        "é",
    ]
    generator = random.Random(0)
    formulas = ("".join(generator.choices(pieces, k=generator.randint(1, 7))) for _ in range(2000))
    corpora = [corpus for formula in formulas if (corpus := attempt("dmr", CLEAN, formula=formula))]
    assert {corpus.designs["f"].terms[0] for corpus in corpora} == {"Intercept"}


@given(st.lists(st.text(min_size=1), min_size=1), st.sampled_from([repr, json.dumps]))
def test_a_printed_list_reads_like_the_list(tokens, printed):
    assert decoded("lda", read("lda", [printed(tokens)])) == decoded("lda", read("lda", [tokens]))


@given(st.lists(st.text(), min_size=1))
def test_training_text_read_again_as_new_is_the_same(texts):
    with contextlib.suppress(DataError):
        corpus = read("sentence_lda", texts)
        assert decoded("sentence_lda", infer("sentence_lda", corpus, texts)) == decoded(
            "sentence_lda", corpus
        )
