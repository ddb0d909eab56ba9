import json

import pandas as pd
import pytest

import nommc
from nommc.data import read_corpus
from nommc.errors import DataError

LDA, DMR = nommc.compile("lda").network, nommc.compile("dmr").network
FRAME = pd.DataFrame(
    {
        "id": [f"d{n}" for n in range(12)],
        "text": [f"cats chase mice{n % 3}" for n in range(12)],
        "year": [2001] * 6 + [2002] * 6,
    }
)


def test_parts_are_read_in_their_numbers_order_and_a_writers_notes_are_not(tmp_path):
    for number in range(12):
        FRAME[number : number + 1].to_parquet(tmp_path / f"part.{number}.parquet")
    FRAME[:0].to_parquet(tmp_path / "part.12.parquet")
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / ".part.0.parquet.crc").write_bytes(b"\0\1")
    parts, whole = read_corpus(LDA, tmp_path), read_corpus(LDA, FRAME)
    assert (parts.ids, parts.labels, list(parts.values["w"])) == (
        whole.ids,
        whole.labels,
        list(whole.values["w"]),
    )
    assert any("13 files" in notice for notice in parts.notices)


def test_one_part_beside_a_marker_is_the_corpus(tmp_path):
    FRAME.to_json(tmp_path / "part-00000.json", orient="records", lines=True)
    (tmp_path / "_SUCCESS").touch()
    assert read_corpus(LDA, tmp_path).ids == tuple(FRAME["id"])


def test_a_folder_named_for_a_value_is_a_column(tmp_path):
    FRAME.to_parquet(tmp_path, partition_cols=["year"])
    parts, whole = (read_corpus(DMR, data, formula="~ year").designs["f"] for data in (tmp_path, FRAME))
    assert (parts.matrix[parts.pattern] != whole.matrix[whole.pattern]).nnz == 0


def test_a_fault_names_its_file_and_line(tmp_path):
    for name, ids in (("a", [1, 2]), ("b", [3, 1])):
        (tmp_path / f"{name}.jsonl").write_text("\n".join(json.dumps({"id": n, "text": "cats"}) for n in ids))
    with pytest.raises(DataError, match=r"line 2 of b\.jsonl.*duplicate id 1, which line 1 of a\.jsonl"):
        read_corpus(LDA, tmp_path)


def test_files_of_two_formats_are_not_parts_of_one_table(tmp_path):
    FRAME.to_parquet(tmp_path / "a.parquet")
    FRAME.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    with pytest.raises(DataError, match="one corpus"):
        read_corpus(LDA, tmp_path)
