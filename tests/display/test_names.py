"""Names for topics: kept with the fit, and shown in every output."""

import csv

import pytest
from cases import CASES

import nommc
from nommc import evaluate
from nommc.cli import main

DATA = {
    "text": [["cat", "dog", "cat", "dog"], ["tin", "zinc", "tin", "zinc"]] * 6,
    "year": list(range(12)),
}
QUICK = {"sweeps": 20, "seed": 1, "threads": 1}
FEW = {"samples": 4, "thin": 1, "warmup": 0}


@pytest.fixture
def fit():
    return nommc.compile("dmr").fit(DATA, K=2, formula="~ year", **QUICK).name_topics({1: " Base\n metals\0"})


def test_tables_of_topics_have_the_name_beside_the_number(fit):
    posterior = fit.posterior(**FEW)
    tables = [fit.top_terms(2), posterior.effects(), posterior.curve("year"), evaluate.align(fit, fit)]
    tables += [f(fit, n=2) for f in (evaluate.quality, evaluate.frex_terms, evaluate.top_documents)]
    tables += [evaluate.intrusion(fit, 2)[1], fit.regress(DATA, "~ year").effects(**FEW)]
    for table in tables:
        assert list(table).index("name") == list(table).index("topic") + 1
        assert set(zip(table["topic"], table["name"], strict=True)) == {(0, ""), (1, "Base metals")}
    assert set(posterior.top_features("Base metals")["topic"]) == {1}


def test_headings_and_plots_have_the_name_after_the_number(fit):
    for table in (fit.proportions(), fit.transform(DATA), fit.coefficients()):
        assert list(table) == [0, "1 Base metals"]
    figure = nommc.plot_effects(fit.posterior(**FEW).curve("year"))
    assert [axes.get_title() for axes in figure.axes] == ["0", "1 Base metals"]


@pytest.mark.parametrize(
    ("names", "message"),
    [({0: "a", 2: "b"}, "no topic 2"), (["a"], "list of 2 names"), ({0: "a" * 201}, "200 characters")],
)
def test_a_mistake_changes_no_name(fit, names, message):
    with pytest.raises(nommc.ScriptError, match=message):
        fit.name_topics(names)
    assert fit.names() == {1: "Base metals"}


def test_an_empty_name_removes_one_and_the_column_goes_with_the_last(fit):
    assert fit.name_topics(["", None]).names() == {}
    assert "name" not in fit.top_terms(1)


def test_variables_of_one_range_share_names_and_a_selector_has_its_own():
    tagged = nommc.compile("ett1").fit(CASES["ett1"].data, K=2, **QUICK).name_topics(["a", "b"])
    assert tagged.names("y") == tagged.names("psi") == {0: "a", 1: "b"} and tagged.names("x") == {}
    assert list(tagged.top_terms(1, "c")["name"]) == ["a", "b"]
    nested = nommc.compile("hpam2").fit(DATA, X=3, Y=2, **QUICK).name_topics({0: "root"})
    nested.name_topics({1: "super"}, "x")
    assert (nested.names("phi"), nested.names("x"), nested.names("y")) == ({0: "root"}, {1: "super"}, {})


def test_the_command_names_topics_in_place_and_its_sheet_reads_back(fit, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    fit.save("run.nommc")
    assert main(["name", "run.nommc", "0==1+1, é", "-o", "names.csv"]) == 0
    with open("names.csv", encoding="utf-8") as file:
        assert [row["name"] for row in csv.DictReader(file)] == ["'=1+1, é", "Base metals"]
    assert main(["name", "run.nommc", "0=", "1="]) == 0 and nommc.load("run.nommc").names() == {}
    assert main(["name", "run.nommc", "--from", "names.csv"]) == main(["topics", "run.nommc"]) == 0
    assert [line[:15] for line in capsys.readouterr().out.splitlines()] == [
        "0 =1+1, é      ",
        "1 Base metals  ",
    ]
    assert (nommc.load("run.nommc").state("z") == fit.state("z")).all()


@pytest.mark.parametrize(
    ("text", "message"),
    [("topic,label\n0,a\n", "needs the columns"), ("topic,name\n0,a\n0,b\n", "already has the name")],
)
def test_a_doubtful_file_of_names_is_refused(fit, tmp_path, text, message):
    (tmp_path / "names.csv").write_text(text)
    with pytest.raises(nommc.DataError, match=message):
        fit.name_topics(tmp_path / "names.csv")
