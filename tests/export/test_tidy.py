import csv
import gzip
import io
import json
import os
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cases import CASES
from hypothesis import given, settings
from hypothesis import strategies as st
from themes import documents

import nommc
from nommc import export
from nommc.cli import main
from nommc.data import writing
from nommc.export import nodes, tidy

# Between them: every kind of node, prior, index and sequence. NOMMC_TEST_ALL=1 takes every case.
VARIED = [
    "apt",
    "bigram",
    "corr_lda",
    "ctm",
    "dmr",
    "gaussian_lda",
    "hpam2",
    "labeled_lda",
    "multigrain",
    "slda",
]
EVIL = '=HYPERLINK("x")'


@cache
def lda():
    data = {"id": [EVIL, *(f"d{n}" for n in range(1, 40))], "text": [["+cmd"] * 99, *documents(39)]}
    return nommc.compile("lda").fit(data, K=3, sweeps=30, seed=1).name_topics({1: "@Pets"})


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lda().save("run.nommc")


@pytest.mark.parametrize("name", CASES if os.environ.get("NOMMC_TEST_ALL") else VARIED)
def test_the_tables_of_any_script_hold_what_the_fit_returns(name, monkeypatch):
    monkeypatch.setattr(writing, "PART", 5)
    fit = CASES[name].fit(sweeps=2)
    network, sizes = fit.model.network, export.tables(fit)
    frames = {table: export.frame(fit, table) for table in sizes}
    assert {table: len(frame) for table, frame in frames.items()} == sizes
    for node in network.nodes:
        values = frames[f"node.{node}"].filter(["estimate", "weight", "mean", "deviation"]).to_numpy().ravel()
        expected = fit.estimate(node).ravel()
        np.testing.assert_allclose(values[values != 0], expected[expected != 0], rtol=1e-12)
    for variable in network.variables.values():
        state, found = fit.state(variable.name), export.frame(fit, variable.name)[variable.name]
        labels = fit.corpus.labels.get(variable.range or variable.name)
        absent = np.isnan(state) | ((state < 0) & (not variable.observed))
        assert list(found.isna()) == list(absent)
        assert list(found[~absent]) == [labels[int(v)] if labels else v for v in state[~absent]]
    for prior in network.priors:
        hyper = fit.hyper(prior)
        values = [
            frame["value"] for table, frame in frames.items() if table.split(".")[:2] == ["prior", prior]
        ]
        if not isinstance(hyper, dict):
            np.testing.assert_array_equal(values[0], np.ravel(hyper) if np.ndim(hyper) else hyper)
            continue
        values += [frames[f"node.{node.name}"].get("estimate", []) for node in network.nodes.values()]
        assert all(
            np.isin(each, np.concatenate(values)).all()
            for key, each in hyper.items()
            if key != "coefficients"
        )
    np.testing.assert_array_equal(frames["proportions"]["proportion"], fit.proportions().to_numpy().ravel())


def test_a_node_has_the_counts_of_the_state_under_the_scripts_names():
    phi, state = export.frame(lda(), "phi"), export.frame(lda(), "z")
    assert list(phi) == ["z", "z_name", "w", "count", "estimate"]
    assert list(state) == ["id", "n", "w", "z", "z_name"]
    counted = phi[phi["count"] > 0]
    assert counted.set_index(["z", "w"])["count"].to_dict() == state.groupby(["z", "w"]).size().to_dict()
    np.testing.assert_allclose(phi.groupby("z")["estimate"].sum(), 1)
    pd.testing.assert_frame_equal(export.frame(lda(), "phi", "counted"), counted.reset_index(drop=True))


def test_an_earlier_word_is_labelled_and_the_first_reads_the_start():
    phi = export.frame(CASES["bigram"].fit(), "phi")
    assert phi.groupby("w[n-1]")["count"].sum().to_dict() == {"(start)": 3, "a": 5, "b": 1}


def test_the_rows_of_a_selector_have_their_names():
    phi = export.frame(CASES["hpam2"].fit().name_topics({0: "Root"}), "phi")
    assert list(phi["k_name"].dropna()) == ["Root"] * 2 and set(phi.dropna()["k"]) == {0}


def test_a_node_too_large_to_list_has_its_counted_cells_and_a_warning(monkeypatch):
    monkeypatch.setattr(nodes, "MOST_CELLS", 20)
    with pytest.warns(UserWarning, match="only those with a count"):
        assert export.frame(lda(), "phi")["count"].all()
    assert len(export.frame(lda(), "phi", "all")) == 33


@pytest.mark.parametrize("form", writing.FORMATS)
def test_each_format_holds_the_same_table(form, tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "PART", 7)
    (path,) = export.write_tables(lda(), tmp_path, form, only="theta")
    read = {
        "csv": lambda: pd.read_csv(path),
        "tsv": lambda: pd.read_csv(path, sep="\t"),
        "jsonl": lambda: pd.DataFrame(map(json.loads, path.read_text().splitlines())),
        "parquet": lambda: pd.read_parquet(path),
    }
    found = read[form]().map(lambda cell: writing.unguarded(cell) if isinstance(cell, str) else cell)
    pd.testing.assert_frame_equal(found, export.frame(lda(), "theta"), rtol=1e-14, check_dtype=False)


def test_no_cell_of_any_file_is_a_formula_and_topics_have_their_names_in_each(tmp_path):
    paths = export.write_tables(lda(), tmp_path / "tables") + export.write_mallet(lda(), tmp_path / "mallet")
    cells = {}
    for path in (path for path in paths if path.name not in ("state.gz", "corpus.txt")):
        rows = csv.reader(path.read_text().splitlines(), delimiter="," if path.suffix == ".csv" else "\t")
        cells[path.name] = {cell for row in rows for cell in row}
    everything = set().union(*cells.values())
    assert {f"'{EVIL}", "'+cmd"} <= everything and not [
        c for c in everything if c.startswith(("=", "+", "@"))
    ]
    unnamed = {name for name, own in cells.items() if "'@Pets" not in own}
    assert unnamed == {"prior.beta.csv", "trace.csv", "doc-topics.txt", "topic-keys.txt"}


@settings(max_examples=60)
@given(
    st.lists(st.tuples(st.text('a,"\r\n\t=é ', max_size=4), st.floats()), max_size=5), st.sampled_from(",\t")
)
def test_any_text_and_number_come_back_from_a_delimited_file(rows, mark):
    table, stream = {"a": [text for text, _ in rows], "b": np.array([x for _, x in rows])}, io.BytesIO()
    writing.encode(writing.parts_of(table), "csv" if mark == "," else "tsv", stream)
    _, *found = csv.reader(io.StringIO(stream.getvalue().decode(), newline=""), delimiter=mark)
    assert [writing.unguarded(text) for text, _ in found] == table["a"]
    np.testing.assert_array_equal([float(number or "nan") for _, number in found], table["b"])


def test_a_failed_export_leaves_every_earlier_file_as_it_was(tmp_path, monkeypatch):
    for name in export.tables(lda()):
        (tmp_path / f"{name}.csv").write_text("old")

    def fill_the_disk(parts, form, stream):
        writing.encode(parts, form, stream)
        if "trace" in str(stream.name):
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(tidy, "encode", fill_the_disk)
    with pytest.raises(nommc.DataError, match=r"^cannot write \S*trace.csv: No space"):
        export.write_tables(lda(), tmp_path, overwrite=True)
    assert {path.read_text() for path in tmp_path.iterdir()} == {"old"}


def test_the_command_lists_prints_and_writes_tables(saved, capsys):
    assert main(["export", "run.nommc", "--list"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == list(export.tables(lda()))
    assert main(["export", "run.nommc", "--table", "beta"]) == 0
    assert capsys.readouterr().out == f"value\n{lda().hyper('beta')}\n"
    assert main(["export", "run.nommc", "-o", "out"]) == 0
    assert sorted(capsys.readouterr().out.split()) == sorted(map(str, Path("out").iterdir()))
    assert main(["export", "run.nommc", "--table", "phi", "-o", "phi.csv.gz"]) == 0
    assert gzip.decompress(Path("phi.csv.gz").read_bytes()) == Path("out/node.phi.csv").read_bytes()


def test_a_file_of_the_users_is_replaced_only_when_asked(saved, capsys):
    Path("topics.csv").write_text("mine")
    for more in (["-o", "."], ["-o", ".", "--to", "mallet"], ["--table", "phi", "-o", "topics.csv"]):
        assert main(["export", "run.nommc", *more]) == 1
        assert "topics.csv exists" in capsys.readouterr().err
    assert sorted(os.listdir()) == ["run.nommc", "topics.csv"] and Path("topics.csv").read_text() == "mine"
    assert main(["export", "run.nommc", "-o", ".", "--overwrite"]) == 0
    assert Path("topics.csv").read_text().startswith("node,topic,name,count,terms\n")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "Name their folder"),
        ("-o all.csv", "choose one table"),
        ("-o run.nommc --overwrite", "it is a file"),
        ("--table phy", "no table 'phy'"),
        ("--to mallet --table phi -o out", "--table is for"),
        ("--to arviz -o traces.nc", "JSON"),
        ("run.nommc -o out", "give one fit"),
    ],
)
def test_a_mistaken_command_says_why_and_writes_nothing(line, message, saved, capsys):
    assert main(["export", "run.nommc", *line.split()]) > 0
    assert message in capsys.readouterr().err
    assert os.listdir() == ["run.nommc"] and nommc.load("run.nommc").sweeps == 30
