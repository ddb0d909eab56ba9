import datetime

import formulaic
import numpy as np
import pandas as pd
import pytest
from data_support import infer, read, said, saved

from nommc.errors import DataError

DATA = {
    "id": list("abcdefgh"),
    "text": ["cat dog"] * 8,
    "party": list("RDRDWRDW"),
    "region": list("nnssnsns"),
    "year": [1990, 1993, 1995, 2001, 2002, 2007, 2011, 2020],
    "size": [1.5, 2, 3, 4, 5, 6, 7, 9],
}


def dense(corpus):
    design = corpus.designs["f"]
    return pd.DataFrame(design.matrix.toarray()[design.pattern], columns=design.terms)


@pytest.mark.parametrize(
    "formula",
    [
        "~ 1",
        "~ party + year",
        "~ party * region",
        "~ party / size",
        "~ (party + region + size) ** 2 - region:size",
        "~ party * bs(year, df=4)",
        "~ bs(year, knots=[2000], degree=2) + cr(size, df=3) + cc(year, df=3)",
        "~ poly(year, 2) + scale(size) + center(log(size))",
        "~ C(year) + I(size ** 2 / 3 - 1):party",
    ],
)
def test_a_design_equals_formulaics_and_is_the_same_for_one_new_document(formula):
    corpus = read("dmr", DATA, formula=formula)
    expected = formulaic.model_matrix(formula, pd.DataFrame(DATA))
    assert sorted(corpus.designs["f"].terms) == sorted(expected.columns)
    np.testing.assert_allclose(dense(corpus)[expected.columns], np.asarray(expected, float), atol=1e-12)
    new = infer("dmr", corpus, {name: cells[3:4] for name, cells in DATA.items()})
    np.testing.assert_allclose(dense(new), dense(corpus)[3:4], atol=1e-12)


def test_the_intercept_is_always_first_and_equal_rows_are_stored_once():
    design = read("dmr", DATA, formula="0 + party").designs["f"]
    assert design.terms == ("Intercept", "party[T.R]", "party[T.W]")
    assert design.matrix.shape == (3, 3)


def test_names_may_be_keywords_quoted_or_in_another_case():
    data = {"text": ["cat"] * 2, "class": ["x", "y"], "Page count": [1, 2], "C": [3, 4]}
    frame = dense(
        read("dmr", data, formula="~ C(class, levels=['y', 'x']) + `page count` + C + I(class == 'y')")
    )
    assert frame.to_numpy().tolist() == [[1, 1, 1, 3, 0], [1, 0, 2, 4, 1]]
    assert list(frame)[2:4] == ["page count", "C"]


def test_a_csv_file_gives_the_same_design_as_the_frame(tmp_path):
    path = saved(tmp_path, "a.csv", pd.DataFrame(DATA).to_csv(sep=";", decimal=",", index=False))
    formula = "~ size + C(year) + party"
    pd.testing.assert_frame_equal(
        dense(read("dmr", path, formula=formula)), dense(read("dmr", DATA, formula=formula))
    )


@pytest.mark.parametrize("bad", [None, float("nan"), float("inf"), "", "NA", "12a", "15/01/2020"])
def test_a_bad_covariate_names_its_document_and_column(bad):
    with pytest.raises(DataError, match=r"document 'c'\), column 'year'"):
        read("dmr", DATA | {"year": [1, 2, bad, 4, 5, 6, 7, 8]}, formula="~ year")


def test_a_missing_level_or_an_infinite_term_names_its_document():
    with pytest.raises(DataError, match=r"document 'h'\), column 'party'.*missing"):
        read("dmr", DATA | {"party": [*"RDRDWRD", None]}, formula="~ party")
    with pytest.raises(DataError, match=r"document 'b'\), column 'size': log\(size - 2\)"):
        read("dmr", DATA | {"size": [3, 2, 3, 3, 3, 3, 3, 3]}, formula="~ log(size - 2)")


def test_timestamps_constants_and_lone_levels_stay_on_the_users_scale():
    data = {
        "text": ["cat"] * 3,
        "time": [1.7e9, 1.7e9 + 1, 1.8e9],
        "one": [5] * 3,
        "kind": list("aab"),
        "k": ["x"] * 3,
    }
    frame = dense(read("dmr", data, formula="~ time + one + scale(one) + kind + k"))
    assert frame.to_numpy().tolist() == [[1, 1.7e9, 5, 0, 0], [1, 1.7e9 + 1, 5, 0, 0], [1, 1.8e9, 5, 0, 1]]


def test_dates_are_days_since_1970_and_ambiguous_ones_are_refused():
    days = ["1970-01-02", datetime.date(1970, 1, 3), pd.Timestamp("1970-01-04 12:00")]
    assert dense(read("dmr", {"text": ["cat"] * 3, "day": days}, formula="~ day"))["day"].tolist() == [
        1,
        2,
        3.5,
    ]
    for day in ("01/02/2024", "15 Jan 2020", "January 15, 2020"):
        with pytest.raises(DataError, match="date as 2024-01-31"):
            read("dmr", {"text": ["cat"], "day": [day]}, formula="~ day")


def test_a_new_level_has_no_effect_and_a_late_year_takes_the_last():
    corpus = read("dmr", DATA, formula="~ party + bs(year, df=4)")
    new = infer("dmr", corpus, {"text": ["cat"] * 2, "party": ["Green", "D"], "year": [2100, 2020]})
    assert dense(new).iloc[0].tolist() == dense(new).iloc[1].tolist() == [1, 0, 0, 0, 0, 0, 1]
    assert "'Green'" in said(new)
    assert "outside the range 1990 to 2020" in said(new)
    with pytest.raises(DataError, match="needs a column 'party'"):
        infer("dmr", corpus, ["cat"])


@pytest.mark.parametrize(
    "formula",
    [
        "~ open('{}', 'w')",
        "~ I(open('{}', 'w'))",
        "~ I(__import__('pathlib').Path('{}').touch())",
        "~ np.save('{}', year)",
        "~ bs(year, df=open('{}', 'w'))",
        "~ C(party, levels=[open('{}', 'w')])",
        "~ {{open('{}', 'w')}}",
        "~ `open('{}', 'w')`",
        "~ I([open('{}', 'w') for x in year])",
        "~ I(year.__class__)",
        "~ bs(year, _state=1)",
        "~ I(9 ** 9 ** 9 ** 9)",
        "~ bs(year, df=1000000000)",
        "~ " + "*".join("abcdefghijklmnopqrstuvwxyz"),
        "~ " + "(" * 1000 + "year" + ")" * 1000,
        "rating ~ year",
        "~ year ^ 2",
        "~ year +",
    ],
    ids=lambda formula: formula[:30],
)
def test_a_formula_can_do_nothing_but_its_documented_terms(tmp_path, formula):
    with pytest.raises(DataError):
        read("dmr", DATA, formula=formula.format(tmp_path / "made"))
    assert not list(tmp_path.iterdir())
