"""What every fit promises, checked on every shipped model through the public interface."""

import math
from collections import Counter, defaultdict
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from cases import variant
from enumeration import SHIPPED, logits_of
from oracle import Oracle, log_dirichlet_multinomial
from scipy import special, stats

import nommc
from nommc.data import read_new
from nommc.network.expr import DOCUMENT

SCRIPTS = {name: name for name in SHIPPED} | {"binary slda": variant("slda", "linear(", "logistic(")}
SIZES = {"K": 3, "X": 2, "Y": 3, "C": 2}
DOCUMENTS = 40
SWEEPS = 45
"""Past three learning steps."""
pytestmark = pytest.mark.usefixtures("learning_from_toys")
every_model = pytest.mark.parametrize("name", SCRIPTS)


@cache
def model_of(name):
    return nommc.compile(SCRIPTS[name])


def settings_of(name):
    network = model_of(name).network
    sizes = {n: SIZES[n] for n, declared in network.ranges.items() if n in SIZES and not declared.from_data}
    return sizes | ({"formula": "~ year"} if name in ("dmr", "logistic_normal") else {})


@cache
def data_of(name):
    network = model_of(name).network
    priors = {prior.name: 0.3 for prior in network.priors.values() if prior.family == "dirichlet"}
    terms = {item.range: 20 for item in network.data.values() if item.kind == "words"}
    arguments = {"documents": DOCUMENTS, "length": 15, "seed": 1, "priors": priors}
    return model_of(name).simulate(**arguments, **terms, **settings_of(name)).data


def fresh(name, sweeps=SWEEPS, threads=1):
    return model_of(name).fit(
        data_of(name), sweeps=sweeps, seed=7, groups=8, threads=threads, **settings_of(name)
    )


fitted = cache(fresh)
"""For the tests that must not change the fit."""


def state_of(fit):
    return {variable.name: fit.state(variable.name) for variable in fit.model.network.hidden}


def everything(fit):
    hypers = {name: fit.hyper(name) for name in fit.model.network.priors}
    return state_of(fit), hypers, fit.log_joint(), fit.trace.to_numpy(), fit.sweeps, fit.sizes


def estimates(fit):
    return {node: fit.estimate(node) for node in fit.model.network.nodes}


def oracle_of(fit, corpus=None, kind=Oracle):
    network = fit.model.network
    fixed = {name for name, p in network.priors.items() if (p.family, p.learn) == ("dirichlet", "none")}
    priors = {name: fit.hyper(name) for name in network.priors.keys() - fixed}
    priors |= {
        name: {"coefficients": fit.coefficients(name).to_numpy()}
        for name, prior in network.priors.items()
        if prior.family == "dmr"
    }
    sizes = {size: n for size, n in fit.sizes.items() if size == "M" or not network.ranges[size].per}
    return kind(network, corpus or fit.corpus, sizes, priors)


def rows(name, numbers):
    """Some training documents, as new ones."""
    batch = {column: [cells[number] for number in numbers] for column, cells in data_of(name).items()}
    return batch | {"id": [f"new {number}" for number in numbers]}


@every_model
class TestChains:
    def test_threads_do_not_change_the_result(self, name):
        for threads in (2, 4):
            np.testing.assert_equal(everything(fresh(name, threads=threads)), everything(fitted(name)))

    def test_a_saved_fit_continues_as_if_unbroken(self, name, tmp_path):
        fresh(name, sweeps=24).save(tmp_path / "fit")
        resumed = nommc.load(tmp_path / "fit", threads=1).sweep(SWEEPS - 24)
        np.testing.assert_equal(everything(resumed), everything(fitted(name)))
        pd.testing.assert_frame_equal(resumed.proportions(), fitted(name).proportions())
        assert resumed.notices == fitted(name).notices

    def test_the_tables_are_a_recount_of_the_state(self, name):
        fit = fresh(name)
        swept, log_joint = estimates(fit), fit.log_joint()
        assert log_joint == pytest.approx(oracle_of(fit).log_joint(state_of(fit), logits_of(fit)), rel=1e-9)
        fit.assign(**state_of(fit))
        for node, values in estimates(fit).items():
            np.testing.assert_allclose(values, swept[node], rtol=1e-12)

    def test_averaging_leaves_the_chain_as_it_was(self, name):
        fit = fresh(name, sweeps=24)
        for node in fit.model.network.nodes:
            assert fit.estimate(node, samples=3, thin=2).shape == fit.estimate(node).shape
        assert not fit.proportions(samples=5, thin=2).equals(fit.proportions())
        np.testing.assert_equal(everything(fit.sweep(SWEEPS - 24)), everything(fitted(name)))

    def test_icm_climbs_to_a_local_mode(self, name):
        fit = fresh(name)
        fit.assign(**state_of(fresh(name, sweeps=0)))
        heights = [fit.log_joint()]
        for _ in range(3):
            fit.icm(passes=1)
            heights.append(fit.log_joint())
        assert fit.icm(passes=200) < 200
        top, mode, random = fit.log_joint(), state_of(fit), np.random.default_rng(0)
        assert np.diff([*heights, top]).min() > -1e-9 and top > heights[0]
        tried = 0
        if logits := logits_of(fit):  # `assign` would draw them again
            oracle, z = oracle_of(fit), mode["z"]
            others = (np.where(np.arange(len(z)) == 30 * n, (z + 1) % SIZES["K"], z) for n in range(10))
            assert max(oracle.log_joint({"z": other}, logits) for other in others) < top
            return
        for variable in list(mode) * 25:
            moved = mode[variable].copy()
            moved[random.integers(len(moved))] = random.choice(moved)
            try:
                fit.assign(**mode | {variable: moved})
            except nommc.DataError:  # outside the document's set, or against a switch
                continue
            tried += 1
            assert fit.log_joint() < top + 1e-6
        assert tried


@every_model
class TestResults:
    def test_an_estimate_is_the_smoothed_count_of_each_row(self, name):
        fit = fitted(name)
        oracle = oracle_of(fit)
        values = oracle.observed | state_of(fit)
        for node in fit.model.network.nodes.values():
            table = fit.estimate(node.name)
            assert np.isfinite(table).all()
            if node.kind not in ("multinomial", "given", "empirical"):
                assert len(table) == SIZES["K"]
                continue
            assert table.shape[len(node.edges[0].row) :] == (oracle.size_of(node.edges[0].output),)
            np.testing.assert_allclose(table.sum(-1), 1)
            if fit.model.network.is_explicit(node.name):
                draws = fit.state("z").reshape(DOCUMENTS, -1).tolist()
                means = [oracle.mean_row(node, (m,), outcomes) for m, outcomes in enumerate(draws)]
                np.testing.assert_allclose(table, means, atol=0.05)
                continue
            weights = {}
            for path, row, outcome in oracle.events(node, values) if node.kind == "multinomial" else ():
                if row not in weights:
                    weights[row] = np.array(oracle._row_prior(node, row, path, values))
                weights[row][outcome] += 1
            for row, expected in weights.items():
                np.testing.assert_allclose(table[row], expected / expected.sum())

    def test_top_terms_are_the_most_probable_in_order(self, name):
        fit = fitted(name)
        if name == "gaussian_lda":
            with pytest.raises(nommc.ScriptError, match="estimate"):
                fit.top_terms()
            return
        for (node, topic), top in fit.top_terms(4).groupby(["node", "topic"], sort=False):
            assert list(top["rank"]) == [1, 2, 3, 4] and top["probability"].is_monotonic_decreasing
            table, terms = fit.estimate(node), fit.labels(fit.model.network.nodes[node].edges[0].output)
            if table.ndim <= 2:
                row = np.atleast_2d(table)[fit.labels("z").index(topic) if name == "labeled_lda" else topic]
                np.testing.assert_allclose(top["probability"], np.sort(row)[::-1][:4])
                np.testing.assert_allclose(top["probability"], row[[terms.index(t) for t in top["term"]]])

    def test_proportions_have_a_row_for_each_document(self, name):
        fit = fitted(name)
        for variable in (None, *state_of(fit)):
            shares = fit.proportions(variable)
            assert list(shares.index) == data_of(name)["id"] and (shares >= 0).all(axis=None)
            np.testing.assert_allclose(shares.sum(axis=1), 1)

    def test_explain_has_a_conditional_for_each_hidden_variable(self, name):
        model = model_of(name)
        for text in (model.explain(), fitted(name).explain()):
            conditionals = text.split("Full conditionals")[1].splitlines()
            heads = [line.split("(")[1].split(" |")[0] for line in conditionals if "∝" in line]
            assert sorted(", ".join(heads).split(", ")) == sorted(v.name for v in model.network.hidden)
        for latex in (model.explain(latex=True), fitted(name).explain(latex=True)):
            assert latex.isascii() and latex.count("{") == latex.count("}")
            assert latex.endswith("\\end{itemize}")


class Frozen(Oracle):
    """A new document's joint. Its own rows are integrated out, and the others are the fit's estimates."""

    def _multinomial(self, node, values):
        if self.network.is_explicit(node.name):
            return self._logistic_normal(node, values)
        table, total, counts, priors = self.tables[node.name], 0.0, defaultdict(Counter), {}
        for edge in node.edges:
            for path, row, outcome in self.events(replace(node, edges=(edge,)), values):
                if DOCUMENT in edge.row or any(np.greater_equal(row, table.shape[:-1])):
                    counts[row][outcome] += 1
                    priors[row] = self._row_prior(node, row, path, values)
                else:
                    total += math.log(table[row][outcome])
        return total + sum(log_dirichlet_multinomial(counts[row], priors[row]) for row in counts)

    def _normal(self, node, values):
        # With hundreds of points a row, Student's t is a normal.
        return sum(
            stats.norm.logpdf(x, *self.tables[node.name][row]) for _, row, x in self.events(node, values)
        )

    def _linear(self, node, values):
        return 0.0

    _logistic = _relation = _linear


def assert_transform_is_exact(fit, document):
    network = fit.model.network
    oracle = oracle_of(fit, read_new(network, fit.corpus, document), Frozen)
    oracle.tables = estimates(fit)
    states, log_joints = oracle.posterior()
    for variable in network.hidden:
        values = states[:, [name == variable.name for name, _ in oracle.slots]]
        found = fit.transform(document, variable.name, sweeps=5000).to_numpy()[0]
        expected = special.softmax(log_joints) @ (values[..., None] == np.arange(len(found))).sum(1)
        node = network.nodes[network.emitters(variable.name)[0].node]
        if network.is_explicit(node.name):
            expected = special.softmax(log_joints) @ [oracle.mean_row(node, (0,), z) for z in values.tolist()]
        elif node.kind == "multinomial" and all(edge.row == (DOCUMENT,) for edge in node.edges):
            expected = expected + oracle._row_prior(node, (0,), ((0, 0),), oracle.observed)
        np.testing.assert_allclose(found, expected / expected.sum(), atol=0.08, err_msg=variable.name)


def shortened(cell):
    if not isinstance(cell, list):
        return cell
    return [part[:1] if isinstance(part, list) else part for part in cell[:2]]


@every_model
class TestNewDocuments:
    def test_a_document_gets_the_same_alone_and_in_any_batch(self, name):
        fit = fresh(name, sweeps=24, threads=2)
        batch = rows(name, range(12))
        for cells in batch.values():
            cells[3] = shortened(cells[3])
        together = fit.transform(batch)
        assert list(together.index) == batch["id"]
        np.testing.assert_allclose(together.sum(axis=1), 1)
        for numbers in ([3], [11], [7, 3, 0, 11, 5]):
            part = {column: [cells[number] for number in numbers] for column, cells in batch.items()}
            pd.testing.assert_frame_equal(fit.transform(part), together.iloc[numbers], check_exact=True)
        np.testing.assert_equal(everything(fit.sweep(SWEEPS - 24)), everything(fitted(name)))

    def test_the_mean_is_that_of_enumeration(self, name):
        document = {column: [shortened(cells[0])] for column, cells in rows(name, [5]).items()}
        assert_transform_is_exact(fitted(name), document)

    def test_empty_documents_and_unseen_labels_get_a_row(self, name):
        fit, batch = fitted(name), rows(name, range(4))
        for item in fit.model.network.data.values():
            if item.kind != "design" and isinstance(batch[item.column][0], list):
                batch[item.column][0] = []
            if item.kind == "set" or (item.kind == "labels" and not fit.model.network.emitters(item.name)):
                batch[item.column][1:3] = ["stranger", "stranger"]
        together = fit.transform(batch)
        np.testing.assert_allclose(together.sum(axis=1), np.ones(4))
        for number in range(3):
            alone = fit.transform({column: [cells[number]] for column, cells in batch.items()})
            pd.testing.assert_frame_equal(alone, together.iloc[[number]], check_exact=True)


def test_an_unseen_author_starts_from_the_prior():
    document = rows("atm", [2])
    document |= {"text": [document["text"][0][:3]], "authors": [[document["authors"][0][0], "stranger"]]}
    assert_transform_is_exact(fitted("atm"), document)


@pytest.mark.parametrize(("name", "link"), [("slda", lambda x: x), ("binary slda", special.expit)])
def test_a_prediction_follows_the_text_and_never_the_response(name, link):
    fit, batch = fitted(name), rows(name, range(DOCUMENTS))
    predicted = fit.predict({"id": batch["id"], "text": batch["text"]})
    pd.testing.assert_frame_equal(predicted, fit.predict(batch))
    alpha = fit.hyper("alpha")
    shares = (fit.transform(batch) * (15 + SIZES["K"] * alpha) - alpha) / 15
    np.testing.assert_allclose(predicted["r"], link(shares @ fit.hyper("rho")["coefficients"]))
    assert np.corrcoef(predicted["r"], np.array(batch["rating"], float))[0, 1] > 0.3


def test_a_relation_scores_each_training_document():
    scores = fitted("rtm").predict({"text": rows("rtm", [1, 2])["text"]})
    assert list(scores.columns) == data_of("rtm")["id"] and len(scores) == 2 and (scores > 0).all(axis=None)


def test_a_model_without_a_regression_has_nothing_to_predict():
    with pytest.raises(nommc.ScriptError, match="transform"):
        fitted("lda").predict(rows("lda", [0]))


def test_an_unseen_author_has_one_column():
    batch = rows("atm", range(2)) | {"authors": ["stranger", "stranger"]}
    shares = fitted("atm").transform(batch, var="x")
    assert list(shares.columns) == [*fitted("atm").labels("x"), "stranger"]
    assert list(shares["stranger"]) == [1, 1]


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ({"k": 3}, "K="),
        ({"alpha": 0.5}, "priors="),
        ({"sweep": 5}, "'sweeps'"),
        ({"n_iter": 5}, "K, sweeps"),
        ({"priors": 0.5}, "must map"),
        ({"priors": {"alpa": 1}}, "'alpha'"),
        ({"threads": 0}, "threads"),
        ({"checkpoint": "run.nommc", "checkpoint_every": "often"}, "seconds"),
    ],
)
def test_a_wrong_argument_is_named_before_the_data_is_read(arguments, advice):
    with pytest.raises(nommc.ScriptError, match=advice):
        model_of("lda").fit("no such file.csv", **arguments)
