import bz2
import gzip
import json
import lzma
import shutil

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from data_support import decoded, infer, labels, members, read, said, saved, words
from scipy import sparse

from nommc.data import limits
from nommc.errors import DataError

RECORDS = [
    {"id": "p", "text": 'Café "cat",\ndog', "authors": ["Smith, J.", "Lee, K."]},
    {"id": "007", "text": "fish", "authors": ["Müller, A."]},
]
CSV = 'id,text,authors\np,"Café ""cat"",\ndog","Smith, J.; Lee, K."\n007,fish,"Müller, A."\n'
SEMICOLONS = 'id;text;authors\np;"Café ""cat"",\ndog";"Smith, J.; Lee, K."\n007;fish;Müller, A.\n'
TABS = 'id\ttext\tauthors\np\t"Café" cat, dog\tSmith, J.; Lee, K.\n007\tfish\tMüller, A.\n'
JSONL = "".join(json.dumps(record) + "\n" for record in RECORDS)
LDAC = "2 2:1 0:2\n0\n\n1 1:1\n"
BAGS = [["ant", "cat", "cat"], [], ["bee"]]


def assert_is_the_sample(data, **options):
    corpus = read("atm", data, **options)
    assert corpus.ids == ("p", "007")
    assert decoded("atm", corpus) == [["café", "cat", "dog"], ["fish"]]
    assert members("atm", corpus, "a") == [{"Lee, K.": 0.5, "Smith, J.": 0.5}, {"Müller, A.": 1}]


@pytest.mark.parametrize(
    ("name", "content"),
    {
        "clean": ("a.csv", CSV),
        "bom and crlf": ("a.csv", "\ufeff" + CSV.replace("\n", "\r\n")),
        "cr": ("a.csv", CSV.replace("\n", "\r")),
        "utf-16": ("a.csv", CSV.encode("utf-16")),
        "windows-1252": ("a.csv", CSV.encode("cp1252")),
        "semicolons": ("a.csv", SEMICOLONS),
        "sep line": ("a.csv", "sep=;\n" + SEMICOLONS),
        "comma in a name": ("a.csv", SEMICOLONS.replace("authors\n", "authors;a, b, c, d\n")),
        "title": ("a.csv", "Papers, as exported,\n\n" + CSV),
        "blank lines": ("a.csv", "\n" + CSV.replace("\n007", "\n\n  \n,,\n007") + "\n"),
        "other case": ("a.CSV", CSV.replace("id,text,authors", '"ID", Text ,AUTHORS')),
        "repeated header": ("a.csv", CSV.replace("\n007", "\nid,text,authors\n007")),
        "unquoted tabs": ("a.tsv", TABS),
        "unicode text": ("a.txt", TABS.encode("utf-16")),
        "json lines": ("a.jsonl", "\ufeff" + JSONL.replace("\n", "\r\n\r\n")),
        "json lines as json": ("a.json", JSONL),
        "json array": ("a.json", json.dumps(RECORDS, indent=1)),
        "json array as lines": ("a.jsonl", json.dumps(RECORDS)),
        "json columns": ("a.json", pd.DataFrame(RECORDS).to_json()),
        "gzip": ("a.csv.gz", gzip.compress(CSV.encode(), mtime=0)),
        "bzip2": ("a.jsonl.bz2", bz2.compress(JSONL.encode())),
        "xz": ("a.tsv.xz", lzma.compress(TABS.encode())),
    }.values(),
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, name, content):
    assert_is_the_sample(saved(tmp_path, name, content))


def test_another_encoding_is_mentioned_and_can_be_given(tmp_path):
    path = saved(tmp_path, "a.csv", "text\nкот\n", "cp1251")
    assert "read as windows-1252" in said(read("lda", path))
    assert words(path, encoding="cp1251") == [["кот"]]


@pytest.mark.parametrize(
    "convert",
    [
        pd.DataFrame,
        lambda records: pd.DataFrame(records).set_index("id"),
        lambda records: pd.DataFrame(records).set_index("id").rename_axis(None),
        lambda records: pa.Table.from_pylist(records).to_pandas(types_mapper=pd.ArrowDtype),
        pl.DataFrame,
        pl.LazyFrame,
        pa.Table.from_pylist,
        iter,
        list,
        lambda records: pd.DataFrame(records).to_dict(),
    ],
)
def test_frames_and_streams_of_records(convert):
    assert_is_the_sample(convert(RECORDS))


@pytest.mark.parametrize(
    "convert", [iter, tuple, np.array, pd.Series, pl.Series, lambda texts: {"text": iter(texts)}]
)
def test_any_series_of_texts(convert):
    assert words(convert(["cat dog", "fish"])) == [["cat", "dog"], ["fish"]]


def test_a_stream_of_long_or_nested_token_lists():
    documents = [list("hello"), [], list("world")]
    assert words(iter(documents)) == documents
    assert decoded("sentence_lda", read("sentence_lda", iter([documents]))) == [documents]
    assert words(iter(documents), split=3) == [list("hel"), list("lo"), [], list("wor"), list("ld")]


@pytest.mark.parametrize(
    ("name", "method"), [("a.csv", "to_csv"), ("a.xlsx", "to_excel"), ("a.parquet", "to_parquet")]
)
def test_a_frame_of_lists_saved_by_pandas(tmp_path, name, method):
    getattr(pd.DataFrame(RECORDS), method)(tmp_path / name)
    assert_is_the_sample(tmp_path / name)


def test_a_workbook_is_searched_for_its_table(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the export"])
    sheet = book.create_sheet("Papers")
    for row in (["My papers"], [], [None, "ID", "Text"], [None, 7.0, "cat_x000D_dog"], [], [None, 8, "fish"]):
        sheet.append(row)
    book.save(path := tmp_path / "a.xlsx")
    assert read("lda", path).ids == (7, 8)
    assert words(path, sheet="2") == words(path, sheet="papers") == [["cat", "dog"], ["fish"]]
    with pytest.raises(DataError, match=r"no sheet 'x'.*'Papers'"):
        read("lda", path, sheet="x")


def test_one_column_keeps_its_commas_and_its_quoted_empty_documents(tmp_path):
    path = saved(tmp_path, "a.csv", 'text\ncat, dog\n""\n  \n\nfish\n')
    assert words(path) == [["cat", "dog"], [], ["fish"]]


def test_a_value_that_looks_like_a_column_name_is_not_the_header(tmp_path):
    assert words(saved(tmp_path, "a.csv", "body,kind\ncat dog,text\nfish bird,id\n")) == [
        ["cat", "dog"],
        ["fish", "bird"],
    ]


@pytest.mark.parametrize(
    ("cells", "options", "numbers"),
    [
        ("1,5|1.234,5|2", {}, [1.5, 1234.5, 2]),
        ("1,234|0,125", {}, [1.234, 0.125]),
        ("1,234.5|−2", {}, [1234.5, -2]),
        ("1,234|2", {"decimal": "."}, [1234, 2]),
    ],
)
def test_decimal_commas(tmp_path, cells, options, numbers):
    path = saved(tmp_path, "a.csv", "text;rating\n" + "".join(f"cat;{cell}\n" for cell in cells.split("|")))
    assert read("slda", path, **options).values["r"].tolist() == numbers


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "text;rating\ncat;1,234\n", "line 2.*decimal="),
        ("a.csv", "text,rating\ncat,1\ncat, dog,2\n", "line 3: 3 cells"),
        ("a.csv", 'text,rating\ncat,1\n"dog,2\nfish,3\n', "line 3.*double quote"),
        ("a.csv", "text,Text ,text\ncat,dog,fish\n", "several columns named 'text'"),
        ("a.csv", "text,rating\n", "no documents"),
        ("a.csv", "", "no documents"),
        ("a.csv", "text\ncat\n".encode("utf-16-le"), "give its encoding"),
        ("a.jsonl", '{"text": "cat"}\n{"text": \n', "line 2: not valid JSON"),
        ("a.jsonl", '{"text": "cat"}\n"dog"\n', "line 2: records"),
        ("a.jsonl", "[" * 100_000, "line 1"),
        ("a.csv.gz", gzip.compress(CSV.encode(), mtime=0)[:-9], "cannot read"),
        ("a.parquet", "PAR1", "as Parquet"),
        ("a.xlsx", "text", "as a workbook"),
        ("a.pdf", "%PDF", "save .pdf files as"),
        ("a.ldac", "1 0:1\n2 0:1\n", "line 2: it announces 2"),
        ("a.ldac", "2 0:1 1:0.5\n", "line 1.*1:0.5"),
        ("a.ldac", "1 0:999999999999\n", "too many tokens"),
        ("a.ldac", "1 0:2000000000\n" * 2, "too many tokens"),
        ("docword.a.txt", "1\n2\n2\n1 1 1\n", "announces 2 entries"),
        ("docword.a.txt", "1\n2\n1\n1 3 1\n", "line 4.*term from 1 to 2"),
        ("docword.a.txt", "1\n2\n2\n1 1 x\n1 2 1\n", "line 4.*whole numbers"),
        ("docword.a.txt", "999999999999\n2\n1\n1 1 1\n", "too many documents"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_gets_a_message_that_names_the_cause(tmp_path, name, content, message):
    with pytest.raises(DataError, match=message):
        read("slda", saved(tmp_path, name, content))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("no-such.csv", "no file 'no-such.csv'"),
        (7, "must be a path"),
        ([], "no documents"),
        (np.ones((2, 2)), "scipy.sparse"),
        ({"text": "cat"}, "must be a list"),
        ({"text": ["cat"], "id": [1, 2]}, "'text' has 1, 'id' has 2"),
    ],
)
def test_bad_python_data_gets_a_message(data, message):
    with pytest.raises(DataError, match=message):
        read("lda", data)


def test_a_file_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 1000)
    with pytest.raises(DataError, match="too many bytes"):
        read("lda", saved(tmp_path, "a.txt.gz", gzip.compress(b"cat " * 1000)))


def test_one_document_a_line(tmp_path):
    assert words(saved(tmp_path, "a.txt", '"cat, dog\u2028fish\r\n\r\nbird')) == [
        ["cat", "dog", "fish"],
        ["bird"],
    ]


def test_mallet_lines(tmp_path):
    tabs = saved(tmp_path, "a.txt", "d1\tpets\tcat dog\nd2\twild\tfox\n")
    spaces = saved(tmp_path, "b.txt", "d1 pets cat dog\nd2, wild, fox\n")
    for corpus in (read("labeled_lda", tabs), read("labeled_lda", spaces, format="mallet")):
        assert (corpus.ids, decoded("labeled_lda", corpus)) == (("d1", "d2"), [["cat", "dog"], ["fox"]])
        assert labels("labeled_lda", corpus, "t") == ("pets", "wild")


@pytest.mark.parametrize("archive", [None, "zip", "gztar"])
def test_a_folder_or_archive_of_text_files(tmp_path, archive):
    for name, content in {
        "b/2.txt": "dog",
        "a.txt": "cat",
        "c.txt": "",
        ".x.txt": "no",
        "d.png": "no",
    }.items():
        saved(tmp_path / "texts", name, content)
    path = (
        shutil.make_archive(tmp_path / "all", archive, tmp_path / "texts") if archive else tmp_path / "texts"
    )
    corpus = read("lda", path)
    assert (corpus.ids, decoded("lda", corpus)) == (("a.txt", "b/2.txt", "c.txt"), [["cat"], ["dog"], []])
    assert "Skipped 1 file" in said(corpus)


def test_lda_c_finds_its_vocabulary_or_is_given_one(tmp_path):
    path = saved(tmp_path, "a.dat.gz", gzip.compress(LDAC.encode()))
    assert words(path) == [[2, 0, 0], [], [1]]
    assert words(path, vocabulary=["cat", "bee", "ant"]) == BAGS
    assert words(path, vocab_file=saved(tmp_path, "other", "cat\nbee\nant\n")) == BAGS
    saved(tmp_path, "a.vocab", "cat\r\nbee\r\nant\r\nunused\r\n\r\n")
    assert (words(path), labels("lda", read("lda", path), "w")) == (BAGS, ("ant", "bee", "cat"))
    with pytest.raises(DataError, match=r"line 1.*past the vocabulary's 2 terms"):
        read("lda", path, vocab_file=saved(tmp_path, "short", "cat\nbee\n"))


def test_new_counts_are_never_named_by_a_fits_sorted_terms(tmp_path):
    with pytest.raises(DataError, match="vocab_file"):
        infer("lda", read("lda", BAGS), saved(tmp_path, "new.ldac", LDAC))


def test_uci_bag_of_words(tmp_path):
    saved(tmp_path, "vocab.a.txt", "cat\nbee\nant\n")
    assert words(saved(tmp_path, "docword.a.txt", "4\n3\n3\n3 2 1\n1 3 1\n1 1 2\n")) == [*BAGS, []]


@pytest.mark.parametrize("given", ["folder", "file", "archive"])
def test_heinrichs_files_with_authors_labels_and_citations(tmp_path, given):
    parts = {
        "corpus": "2 2:1 0:2\n0\n1 1:1\n\n",
        "vocab": "cat = 0 = 2 1 \r\nbee = 1 = 1 1 \r\nant = 2 = 1 1 \r\n",
        "authors": "0 1\n1\n0\n",
        "authors.key": "Zoë_A \nBell_B \n".encode("latin-1"),
        "labels": "0\r\n\r\n0\r\n",
        "labels.key": "Insects and more\r\n",
        "cite": "\n\n0000 0001\n",
    }
    for suffix, content in parts.items():
        saved(tmp_path / "c", f"x.{suffix}", content)
    paths = {"folder": tmp_path / "c", "file": tmp_path / "c/x.corpus"}
    path = paths.get(given) or shutil.make_archive(tmp_path / "x", "xztar", tmp_path, "c")
    corpus = read("ett1", path)
    assert decoded("ett1", corpus) == BAGS
    assert decoded("ett1", corpus, "c") == [["Insects and more"], [], ["Insects and more"]]
    assert members("ett1", corpus, "a") == [{"Bell_B": 0.5, "Zoë_A": 0.5}, {"Bell_B": 1}, {"Zoë_A": 1}]
    assert decoded("rtm", read("rtm", path), "l") == [[], [], [0, 1]]


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.coo_matrix, sparse.csc_array, sparse.lil_array])
def test_a_sparse_matrix_of_whole_floats(kind):
    matrix = kind(np.array([[1.0, 0, 2.0], [0, 0, 0], [0, 1, 0]]))
    corpus = read("lda", matrix, vocabulary=["ant", "bee", "cat"])
    assert decoded("lda", corpus) == decoded("lda", infer("lda", corpus, matrix)) == BAGS
    with pytest.raises(DataError, match="3 columns, and the vocabulary 1 term"):
        read("lda", matrix, vocabulary=["ant"])


def test_a_huge_sparse_matrix_is_not_made_dense():
    matrix = sparse.coo_array(([2.0], ([9_999], [10**9])), shape=(10_000, 10**9 + 1))
    assert words(matrix)[-1] == [10**9, 10**9]


@pytest.mark.parametrize("value", [0.37, -1, np.nan, np.inf])
def test_a_sparse_matrix_of_other_numbers_is_refused(value):
    with pytest.raises(DataError, match=r"row 1, column 2: .*not a count"):
        read("lda", sparse.csr_array([[1, 0, 0], [0, 0, value]]))
