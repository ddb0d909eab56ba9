"""Formula terms with a column for each level: features, walks, seasons, groups and graphs."""

import datetime

import numpy as np
import pandas as pd
import pytest
from data_support import infer, read

import nommc
from nommc.data import pack, unpack
from nommc.runtime.gmrf import Gmrf

DATA = {
    "id": list("abcde"),
    "text": ["cat"] * 5,
    "authors": [["Lee", "Smith, J."], ["Lee"], [], ["Wu", "Lee"], ["Wu"]],
    "year": [2000, 2001, 2002, 2004, 2004],
    "date": ["2020-01-31", "2020-02-01", "2021-01-04", "2021-03-07", "1969-12-31"],
    "speech": list("xxyxy"),
    "links": [["b"], ["a", "c"], {"d": 2.0}, ["elsewhere"], []],
}


def frame(corpus):
    design = corpus.designs["f"]
    return pd.DataFrame(design.matrix.toarray()[design.pattern], columns=design.terms).iloc[:, 1:]


def precision(formula):
    """The prior's precision matrix, without the intercept."""
    prior = Gmrf(read("dmr", DATA, formula=formula).designs["f"], 1.0)
    root = prior.root(prior.start).toarray()
    return (root.T @ root)[1:, 1:]


def test_a_column_of_lists_has_a_term_for_each_value_however_it_was_saved(tmp_path):
    found = frame(read("dmr", DATA, formula="~ authors"))
    assert found.to_dict("list") == {
        "authors[Lee]": [1, 1, 0, 1, 0],
        "authors[Smith, J.]": [1, 0, 0, 0, 0],
        "authors[Wu]": [0, 0, 0, 1, 1],
    }
    for cells in (DATA["authors"], ["; ".join(names) for names in DATA["authors"]]):
        pd.DataFrame(DATA | {"authors": cells}).to_csv(tmp_path / "data.csv", index=False)
        pd.testing.assert_frame_equal(frame(read("dmr", tmp_path / "data.csv", formula="~ authors")), found)
    assert frame(read("dmr", DATA, formula="~ multi(authors, least=2)")).shape == (5, 2)


def test_a_mapping_gives_its_features_values_and_equal_rows_are_kept_once():
    corpus = read("dmr", {"text": ["cat"] * 3, "x": [{"p": 2.5}, {"q": -1}, {"p": 2.5}]}, formula="~ x")
    assert frame(corpus).to_numpy().tolist() == [[2.5, 0], [0, -1], [2.5, 0]]
    assert corpus.designs["f"].matrix.shape[0] == 2


def test_dates_give_years_months_and_weekdays():
    found = frame(read("dmr", DATA, formula="~ year(date) + month(date) + weekday(date)"))
    days = map(datetime.date.fromisoformat, DATA["date"])
    assert found.to_numpy().tolist() == [[day.year, day.month, day.isoweekday()] for day in days]
    assert frame(read("dmr", DATA, formula="~ rw1(date)")).columns[0] == "rw1(date)[1969-12-31]"


def test_the_first_season_is_fixed_at_zero():
    assert frame(read("dmr", DATA, formula="~ seasonal(month(date))")).sum(axis=1).tolist() == [0, 1, 0, 1, 1]
    assert frame(read("dmr", DATA, formula="~ seasonal(year, period=2)")).T.to_numpy().tolist() == [
        [0, 1, 0, 0, 0]
    ]


def test_walks_penalise_steps_and_bends_by_their_gaps():
    anchor, x = np.diag([1.0, 0, 0, 0]), np.array([0.0, 1.0, 3.0, 2.0])
    assert x @ (precision("~ rw1(year, precision=3)") - anchor) @ x == pytest.approx(3 * (1 + 4 + 1 / 2))
    bends = precision("~ rw2(year, precision=3)") - precision("~ rw2(year, precision=2)")
    assert x @ bends @ x == pytest.approx(1 + 2.5**2 / 1.5)
    np.testing.assert_allclose(bends @ [5, 6, 7, 9], 0, atol=1e-12)


def test_graphs_tie_neighbours():
    linked = precision("~ graph(id, links, precision=1, shrink=0.5)")
    assert np.diag(linked) == pytest.approx([1.5, 2.5, 3.5, 2.5, 0.5]) and linked[2, 3] == pytest.approx(-2)
    assert "elsewhere" in " ".join(read("dmr", DATA, formula="~ graph(id, links)").notices)
    assert np.argwhere(np.triu(precision("~ chain(speech)"), 1)).tolist() == [[0, 1], [1, 3], [2, 4]]


@pytest.mark.parametrize(
    ("formula", "new", "row", "notice"),
    [
        ("~ rw1(year)", {"year": [2003]}, [0, 0, 0.5, 0.5], ""),
        ("~ rw2(year)", {"year": [2050]}, [0, 0, 0, 1], "nearer end"),
        ("~ group(speech)", {"speech": ["z"]}, [0, 0], "no effect"),
        ("~ authors", {"authors": ["Wu; Novak"]}, [0, 0, 1], "Novak"),
        (
            "~ graph(id, links, shrink=2)",
            {"id": ["n"], "links": ["a; e"]},
            [0.25, 0, 0, 0, 0.25],
            "neighbours",
        ),
        ("~ chain(speech)", {}, [0] * 5, ""),
    ],
)
def test_new_documents_reuse_the_training_levels(formula, new, row, notice):
    corpus = infer("dmr", read("dmr", DATA, formula=formula), {"text": ["cat"], **new})
    assert frame(corpus).to_numpy().tolist() == [row] and notice in " ".join(corpus.notices)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("~ rw1(year):speech", "interaction"),
        ("~ rw1(speech)", "not a number"),
        ("~ rw1(year, learn=all)", "scalar, vector or none"),
        ("~ rw1(year, precision=0)", "precision must be"),
        ("~ group(speech, learn=vector)", "only rw1 and rw2"),
        ("~ graph(id)", "neighbours"),
        ("~ log(rw1(year))", "several columns"),
        ("~ multi(authors, least=9)", "enough documents"),
    ],
)
def test_mistakes_are_named(formula, message):
    with pytest.raises(nommc.DataError, match=message):
        read("dmr", DATA, formula=formula)


@pytest.mark.parametrize("change", [{"size": 99}, {"edges": [[0, 7, 1]]}, {"kind": "rw1"}, {"shrink": 0}])
def test_a_damaged_field_is_refused(change):
    header, arrays = pack(read("dmr", DATA, formula="~ graph(id, links)"))
    header["fields"]["f"] = [header["fields"]["f"][0] | change]
    with pytest.raises(nommc.DataError, match="faulty field"):
        unpack(nommc.compile("dmr").network, header, arrays)
