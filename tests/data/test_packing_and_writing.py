import copy
import csv
import json

import numpy as np
import pandas as pd
import pytest
from data_support import network, read, reloaded
from hypothesis import given, settings
from hypothesis import strategies as st

from nommc.data import pack, read_new, unpack, validate
from nommc.errors import DataError
from nommc.export.files import write_table

DATA = {
    "id": ["a", 7, "c"],
    "text": ["Cat dog. Fish.", "dog", "bird cat"],
    "authors": ["A; B", "B", "C"],
    "tags": ["x", "x; y", "y"],
    "links": ["7", "c", ""],
    "rating": [1, None, 3.5],
    "values": [[1.5], [], [2, 3]],
}
MODELS = ["ett1", "dmr", "slda", "rtm", "sentence_lda", "citation_influence", "gaussian_lda"]


def sample(model):
    extra = {"x": [1, 2, 4]}
    return read(
        model, DATA | extra, **{"formula": "~ poly(x, 2) + tags + scale(x)"} if model == "dmr" else {}
    )


@pytest.mark.parametrize("model", MODELS)
def test_a_corpus_survives_packing(model):
    corpus = sample(model)
    again = reloaded(model, corpus)
    assert (again.ids, again.labels, again.recipe, again.notices) == (
        corpus.ids,
        corpus.labels,
        corpus.recipe,
        corpus.notices,
    )
    np.testing.assert_equal(pack(again)[1], pack(corpus)[1])


def _with(position, value):
    def change(array):
        array[position] = value
        return array

    return change


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    "damage",
    [
        lambda array: array[:-1],
        lambda array: array.astype(np.float32),
        lambda array: array.astype(array.dtype.newbyteorder()),
        lambda array: array[:, None],
        lambda array: _with(-1, np.inf if array.dtype.kind == "f" else 1000)(array),
        lambda array: _with(0, -np.inf if array.dtype.kind == "f" else -1)(array),
    ],
)
def test_damage_to_any_array_is_caught(model, damage):
    header, arrays = pack(sample(model))
    for name, array in arrays.items():
        with pytest.raises(DataError, match="damaged"):
            unpack(network(model), header, arrays | {name: damage(array.copy())})
        with pytest.raises(DataError, match="missing"):
            unpack(network(model), header, {key: value for key, value in arrays.items() if key != name})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"set.a.values": [0, 0, 1, 2]}, "distinct"),
        ({"set.a.weights": [0, 1, 1, 1]}, "positive"),
        ({"set.a.weights": [1, 1, 1, 1]}, "sum to one"),
        ({"set.a.offsets": [0, 2, 2, 4], "set.a.weights": [0.5] * 4}, "document 7 draws"),
        ({"offsets.m.n": [0, 4, 3, 6]}, "rise"),
    ],
)
def test_what_the_kernels_assume_is_checked(changes, message):
    header, arrays = pack(sample("ett1"))
    forged = {name: np.array(values, arrays[name].dtype) for name, values in changes.items()}
    with pytest.raises(DataError, match=message):
        unpack(network("ett1"), header, arrays | forged)


@pytest.mark.parametrize("labels", [{"K": [1, 2]}, {"M": list("abcde")}])
def test_forged_labels_cannot_set_a_size(labels):
    header, arrays = pack(sample("rtm"))
    with pytest.raises(DataError, match="labels"):
        unpack(network("rtm"), header | {"labels": header["labels"] | labels}, arrays)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=4,
)


def _slots(value):
    keys = (
        list(value)
        if isinstance(value, dict)
        else range(min(len(value), 2))
        if isinstance(value, list)
        else ()
    )
    for key in keys:
        yield value, key
        yield from _slots(value[key])


@settings(max_examples=400)
@given(st.sampled_from(["dmr", "ett1"]), st.integers(0, 10_000), JSON)
def test_a_forged_header_loads_safely_or_raises_a_data_error(model, slot, value):
    header, arrays = pack(sample(model))
    slots = list(_slots(header := copy.deepcopy(header)))
    parent, key = slots[slot % len(slots)]
    parent[key] = value
    try:
        new = read_new(network(model), unpack(network(model), header, arrays), DATA | {"x": [1, 2, 3]})
    except DataError:
        return
    validate(network(model), new, new=True)


TABLE = {"id": ["=1+1", "a\rb", "-5"], "@share": [0.25, float("nan"), -1], "n": np.arange(3)}


def test_csv_keeps_formulas_as_text_and_numbers_as_numbers(tmp_path):
    write_table(TABLE, path := tmp_path / "a.csv")
    with path.open(newline="") as file:
        rows = list(csv.reader(file))
    assert rows == [["id", "'@share", "n"], ["'=1+1", "0.25", "0"], ["a\rb", "", "1"], ["-5", "-1", "2"]]


def test_json_lines_and_parquet_keep_text_as_it_is(tmp_path):
    write_table(TABLE, tmp_path / "a.jsonl")
    write_table(TABLE, tmp_path / "a.parquet")
    records = [json.loads(line) for line in (tmp_path / "a.jsonl").read_text().splitlines()]
    assert records[:2] == [{"id": "=1+1", "@share": 0.25, "n": 0}, {"id": "a\rb", "@share": None, "n": 1}]
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "a.parquet"), pd.DataFrame(TABLE))


def test_a_frame_is_written_with_its_named_index(capsys):
    write_table(pd.DataFrame({0: [0.5]}, index=pd.Index(["é"], name="id")), None)
    assert capsys.readouterr().out == "id,0\né,0.5\n"


def test_a_table_that_cannot_be_written_says_why(tmp_path):
    with pytest.raises(DataError, match="format must be one of"):
        write_table(TABLE, tmp_path / "a.doc")
    with pytest.raises(DataError, match="folder does not exist"):
        write_table(TABLE, tmp_path / "absent" / "a.csv")
