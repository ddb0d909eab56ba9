import json
from functools import cache

import numpy as np
import pytest
from cases import CASES
from themes import documents

import nommc
from nommc import export
from nommc.cli import main


@cache
def chains(model="lda"):
    """Two chains that have the same topics under swapped numbers."""
    data = {"text": [[], *documents()], "kind": ["a", "b"] * 20 + ["a"]}
    options = {"formula": "~ kind"} if model == "dmr" else {}
    one, other = (nommc.compile(model).fit(data, K=2, sweeps=0, seed=seed, **options) for seed in (1, 2))
    metals = np.isin(
        one.state("w"), [one.labels("w").index(term) for term in documents()[1] + documents()[3]]
    )
    one.assign(z=metals.astype(int))
    other.assign(z=1 - metals)
    return one.sweep(30).name_topics({1: "Metals"}), other.sweep(30)


def test_pyldavis_gets_the_fits_own_topics_in_their_order():
    fit = chains()[0]
    found = export.pyldavis(fit)
    np.testing.assert_allclose(found["topic_term_dists"], fit.estimate("phi"))
    np.testing.assert_allclose(found["doc_topic_dists"], fit.estimate("theta"))
    assert list(found["doc_lengths"]) == [0, *map(len, documents())] and found["vocab"] == fit.labels("w")
    assert found["term_frequency"][found["vocab"].index("cat")] == sum(d.count("cat") for d in documents())
    assert found["sort_topics"] is False


def test_the_topics_of_several_nodes_are_numbered_through():
    found = export.pyldavis(CASES["multigrain"].fit(sweeps=2))
    assert found["topic_term_dists"].shape == (4, 2) and found["doc_topic_dists"].shape == (2, 4)
    for name in ("topic_term_dists", "doc_topic_dists"):
        np.testing.assert_allclose(found[name].sum(1), 1)


def test_traces_align_the_chains_and_leave_them_as_they_were():
    before = [fit.state("z") for fit in chains()]
    found = export.traces(chains(), samples=6, thin=2)
    draws, coords = found["posterior"], found["coords"]
    assert coords["topic"] == ["0", "1 Metals"] and draws["log_joint"][1, 0] == chains()[1].log_joint()
    for name, values in draws.items():
        assert values.shape == (2, 6, *(len(coords[axis]) for axis in found["dims"].get(name, ())))
    assert draws["probability"][..., coords["topic_term"].index("1 Metals: iron")].min() > 0.1
    np.testing.assert_array_equal([fit.state("z") for fit in chains()], before)


def test_the_coefficients_of_a_regression_are_aligned_too():
    found = export.traces(chains("dmr"), samples=4, thin=1)
    assert found["dims"]["alpha_coefficients"] == ["alpha_term", "topic"]
    slopes = found["posterior"]["alpha_coefficients"][:, :, 1]
    assert (slopes[..., 0] > slopes[..., 1]).all()


def test_real_values_have_a_trace_of_the_log_joint_and_no_terms():
    fit = CASES["gaussian_lda"].fit(sweeps=2)
    assert export.traces(fit, samples=3)["posterior"]["log_joint"][0, 0] == fit.log_joint()
    with pytest.raises(nommc.ScriptError, match="is real"):
        export.pyldavis(fit)


def test_the_command_writes_the_same_as_json(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, fit in zip("ab", chains(), strict=True):
        fit.save(name)
    assert main(["export", "a", "--to", "pyldavis", "-o", "vis.json"]) == 0
    assert main(["export", "a", "b", "--to", "arviz", "--samples", "3", "-o", "traces.json"]) == 0
    for name, expected in (("vis", export.pyldavis(chains()[0])), ("traces", export.traces(chains(), 3))):
        as_lists = json.loads(json.dumps(expected, default=np.ndarray.tolist))
        assert json.loads((tmp_path / f"{name}.json").read_text()) == as_lists


def test_pyldavis_prepares_the_arguments():
    library = pytest.importorskip("pyLDAvis", reason="pyLDAvis is too heavy for the test extra")
    prepared = library.prepare(**export.pyldavis(chains()[0]), n_jobs=1)
    assert prepared.topic_order == [0, 1]


def test_arviz_summarises_the_traces():
    arviz = pytest.importorskip("arviz", reason="ArviZ is too heavy for the test extra")
    summary = arviz.summary(export.to_arviz(chains(), samples=20))
    assert 0.4 < float(summary["mean"]["share[1 Metals]"]) < 0.6
