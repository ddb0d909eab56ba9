"""A saved fit opens whole, and a forged one is refused before a kernel reads it."""

import errno
import os
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from cases import CASES

import nommc
from nommc.runtime import archive

FIXTURE = Path(__file__).parent / "fixtures" / "format1.nommc"
"""Written once, by the first version. Never write it again: later versions must open this very file."""


def test_a_file_of_format_1_opens_whole():
    fit = nommc.load(FIXTURE, threads=1)
    header, arrays = archive.read(FIXTURE)
    assert (fit.model.name, fit.sweeps, fit.target, fit.seed) == ("Fixture", 30, 30, 1)
    assert fit.sizes == {"K": 3, "V": 5, "A": 2, "M": 4}
    assert fit.corpus.ids == ("a", "b", "c", "d") and fit.labels("x") == ["Lee", "Roy"]
    assert fit.labels("w") == ["bird", "café", "cat", "dog", "new_york"]
    assert list(fit.notices) == header["notices"] and any("zebra" in notice for notice in fit.notices)
    for name in "xz":
        np.testing.assert_equal(fit.state(name), arrays[f"state/{name}"])
    np.testing.assert_equal(fit.coefficients().to_numpy(), arrays["priors/alpha/coefficients"])
    assert fit.hyper("beta")[0, 2] == 2 and fit.hyper("rho")["variance"] == arrays["priors/rho/variance"]
    assert fit.log_joint() == pytest.approx(arrays["trace"][-1, 1], rel=1e-12)
    new = fit.transform({"body": ["New York cat"], "authors": ["Roy"], "year": [1995]})
    assert not any("unknown" in notice for notice in new.attrs["notices"])
    assert list(fit.sweep(10).trace["sweep"]) == [10, 20, 30, 40]


@cache
def tiny(name):
    return CASES[name].fit(sweeps=10, groups=2)


def filled(value):
    return lambda array: np.full(array.shape, value)


ARRAYS = [
    ("lda", "state/z", filled(3)),
    ("lda", "state/z", filled(-1)),
    ("lda", "state/z", filled(2**32)),
    ("lda", "state/z", filled(0.5)),
    ("lda", "state/z", lambda array: array[1:]),
    ("lda", "state/z", None),
    ("atm", "state/x", filled(0)),
    ("background_lda", "state/s", lambda array: 1 - array),
    ("apt, unequal personas", "state/g", filled(1)),
    ("seeded_lda", "state/z", filled(0)),
    ("corr_lda", "state/y", lambda array: 1 - array),
    ("lda", "priors/alpha/values", filled(-1.0)),
    ("lda", "priors/alpha/values", filled(0.0)),
    ("lda", "priors/alpha/values", filled(np.nan)),
    ("lda", "priors/beta/values", filled(1e300)),
    ("lda", "priors/alpha/values", lambda array: np.ones(7)),
    ("lda", "priors/beta/values", None),
    ("dmr", "priors/alpha/coefficients", filled(np.inf)),
    ("slda", "priors/rho/variance", filled(0.0)),
    ("slda", "priors/rho/coefficients", filled(1e300)),
    ("gaussian_lda", "priors/nu/kappa", filled(-1.0)),
    ("lda", "corpus/values.w", filled(3)),
    ("lda", "trace", lambda array: np.full((1, 2), np.inf)),
    ("lda", "trace", np.ravel),
]


def assert_refused(path, header, arrays):
    archive.write(path, header, arrays)
    with pytest.raises(nommc.DataError, match=path.name):
        nommc.load(path)


@pytest.mark.parametrize(("name", "key", "change"), ARRAYS)
def test_a_forged_array_is_refused(name, key, change, tmp_path):
    fit = tiny(name)
    if name == "corr_lda":
        fit.assign(z=0 * fit.state("z"), y=0 * fit.state("y"))
    fit.save(tmp_path / "forged")
    header, arrays = archive.read(tmp_path / "forged")
    original = arrays.pop(key)
    assert_refused(tmp_path / "forged", header, arrays | ({key: change(original)} if change else {}))


SETTINGS = [
    {"seed": -1},
    {"seed": "1"},
    {"sizes": {"K": 1}},
    {"sizes": {"K": 10**9}},
    {"sizes": {"K": 3, "V": 1}},
    {"sizes": [3]},
    {"sampler": "other"},
    {"groups": 0},
    {"learn": "no"},
    {"other": 1},
]
HEADERS = [
    {"script": "model = ;"},
    {"script": None},
    {"settings": None},
    {"groups": {"m,n": 0}},
    {"groups": {"m,n": 10**9}},
    {"seeded": ["other"]},
    {"vectors": 5},
    {"sweeps": -1},
    {"target": 1.5},
    {"notices": None},
    {"corpus": {}},
]


@pytest.mark.parametrize("change", SETTINGS + HEADERS, ids=str)
def test_a_forged_header_is_refused(change, tmp_path):
    tiny("lda").save(tmp_path / "forged")
    header, arrays = archive.read(tmp_path / "forged")
    (header["settings"] if change in SETTINGS else header).update(change)
    assert_refused(tmp_path / "forged", header, arrays)


def test_numpy_integers_as_arguments_can_be_saved(tmp_path):
    three = np.int64(3)
    nommc.compile("lda").fit(["cat dog"], K=three, seed=three, sweeps=three, groups=three).save(
        tmp_path / "fit"
    )
    assert nommc.load(tmp_path / "fit").seed == 3


@pytest.mark.parametrize(
    ("name", "prior", "values"),
    [
        ("slda", "rho", {"coefficients": [1e150, -1e150]}),
        ("slda", "rho", {"variance": 1e-300}),
        ("slda, binary", "rho", {"coefficients": [1e150, -1e150]}),
        ("rtm", "rho", {"coefficients": [1e150, -1e150]}),
        ("gaussian_lda", "nu", {"mean": 1e150, "scale": 1e-300}),
        ("dmr", "alpha", {"coefficients": 1e150}),
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_absurd_parameters_that_are_accepted_leave_the_state_in_range(name, prior, values):
    case = CASES[name]
    state = case.fit(priors=case.oracle.priors | {prior: values}, groups=2, sweeps=9).state("z")
    assert set(state) <= {0, 1}


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    CASES["lda"].fit(checkpoint="~/fit", sweeps=3)
    assert (tmp_path / "fit").exists() and nommc.load("~/fit").sweeps == 3


def test_a_full_disk_costs_neither_the_run_nor_the_earlier_file(tmp_path, monkeypatch):
    model, texts, path = nommc.compile("lda"), [["a", "b"], ["b", "c"]], tmp_path / "run.nommc"
    model.fit(texts, K=2, sweeps=1, seed=1, checkpoint=path)

    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with (
        pytest.warns(UserWarning, match="checkpoint failed"),
        pytest.raises(OSError, match="No space") as caught,
    ):
        model.fit(texts, K=2, sweeps=5, seed=1, checkpoint=path, checkpoint_every=0)
    assert (caught.value.fit.sweeps, nommc.load(path).sweeps) == (5, 1)
