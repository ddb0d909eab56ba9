"""The left-to-right estimate against sums over every hidden state."""

import math
import os
import signal
import threading
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pytest
from cases import CASES, sentences, tokens
from enumeration import Case
from oracle import Oracle, log, log_dirichlet_multinomial
from scipy import special

import nommc
from nommc.data import read_new
from nommc.network.expr import DOCUMENT

PARTICLES = 40_000
TOLERANCE = 0.02


class Frozen(Oracle):
    """One new document. Its own rows are integrated out, and those of the fit are held at their estimate."""

    def __init__(self, case, fit, document, words):
        self.fit, self.words, self.scored = fit, words, True
        network = fit.model.network
        corpus = read_new(network, fit.corpus, {name: [cell] for name, cell in document.items()})
        sizes = {name: size for name, size in fit.sizes.items() if name == "M" or name not in corpus.labels}
        super().__init__(network, corpus, sizes, case.oracle.priors)
        self.estimates = {name: fit.estimate(name) for name in network.nodes}

    def _multinomial(self, node, values):
        if self.network.is_explicit(node.name):
            return self._logistic_normal(node, values)
        total, counts, priors = 0, defaultdict(Counter), {}
        for edge in node.edges:
            if self.network.variables[edge.output].observed and not (
                self.scored and edge.output == self.words
            ):
                continue
            for path, row, outcome in self.events(replace(node, edges=(edge,)), values):
                if DOCUMENT in edge.row or any(np.greater_equal(row, self.estimates[node.name].shape[:-1])):
                    counts[row][outcome] += 1
                    priors[row] = self._row_prior(node, row, path, values)
                else:
                    total += log(self.estimates[node.name][(*row, outcome)])
        return total + sum(log_dirichlet_multinomial(n, priors[row]) for row, n in counts.items())

    def exact(self):
        joint = special.logsumexp(self.posterior()[1])
        self.scored = False
        return joint - special.logsumexp(self.posterior()[1])


def text(word, **metadata):
    return {"text": list(word), **metadata}


THREE_LEVELS = """
model = Levels
sequences:
  c : m
  t : m, s
  w, z : m, s, n
network:
  1 >> pi >> c
  c, t[s-1] >> tau >> t
  m, t >> theta >> z
  z, c >> phi >> w
"""
SENTENCES_IN_CLASSES = """
model = Classes
sequences:
  c : m
  t : m, s
  w : m, s, n
network:
  1 >> pi >> c
  m, c >> tau >> t
  t, c >> phi >> w when n > 0
  m >> own >> w when n == 0
"""
NESTED = {"text": sentences("aab b", "bc cca", "a")}
LOGITS_BELOW = """
model = Below
data:
  f : design("~ 1")
sequences:
  w, x, y : m, n
priors:
  gamma = logistic_normal(f, kappa = 0.3)
network:
  m >> theta >> x
  x, m >> thetax | gamma >> y
  y >> phi >> w
"""
OWN_CASES = {
    "several rows of logits": Case(LOGITS_BELOW, {"text": tokens("aab", "bb")}, {"X": 2, "Y": 2}),
    "three levels": Case(THREE_LEVELS, NESTED, {"C": 2, "T": 2, "Z": 2}),
    "sentences in classes": Case(SENTENCES_IN_CLASSES, NESTED, {"C": 2, "T": 2}),
}
NEW = {
    "lda": [text("abcab"), text("c")],
    "dmr": [text("abdab", year=1.5), text("abdab", year=-2.0)],
    "atm": [text("abca", authors={"p": 1, "r": 3}), text("abca", authors=["q", "unseen"])],
    "hpam2": [text("aba")],
    "logistic_normal": [text("abcab", year=1.5), text("cca", year=-2.0)],
    "ctm": [text("abca")],
    "several rows of logits": [text("aba"), text("bb")],
    "apt": [text("abab", authors=["p", "q"])],
    "background_lda": [text("abca")],
    "bigram": [text("abbab")],
    "citation_influence": [text("aba", links=["d0", "d2"]), text("aba", links=[])],
    "hmm_lda": [text("abaab")],
    "labeled_lda": [text("abab", tags=["t", "v"])],
    "mixture": [text("abcab")],
    "multigrain": [{"text": tokens("a", "b")}],
    "sentence_lda": [{"text": tokens("ab", "", "cca", "b")}],
    "slda": [text("abcd")],
    "word_label": [text("abc", tags=list("tut"))],
    "three levels": [{"text": tokens("ab", "c", "ba")}],
    "sentences in classes": [{"text": tokens("ab", "ac", "ba")}],
}


def columns(documents):
    return {name: [document[name] for document in documents] for name in documents[0]}


@pytest.mark.parametrize("name", NEW)
def test_the_estimate_agrees_with_enumeration(name):
    case = (CASES | OWN_CASES)[name]
    fit = case.fit(sweeps=5)
    exact = [Frozen(case, fit, document, "w").exact() for document in NEW[name]]
    assert fit.heldout(columns(NEW[name]), particles=PARTICLES).tolist() == pytest.approx(
        exact, abs=TOLERANCE
    )


def sharp_lda():
    """Priors so small that the earlier words matter a great deal."""
    case = Case("lda", {"text": tokens("aaaab", "bbbcc", "ccddd")}, {"K": 3}, {"alpha": 0.1, "beta": 0.3})
    fit = case.fit()
    fit.assign(z=np.repeat(np.arange(3), 5))
    return case, fit


def test_a_short_window_converges_too_and_no_resampling_does_not():
    case, fit = sharp_lda()
    document = text("bdcadb")
    exact = Frozen(case, fit, document, "w").exact()
    errors = [fit.heldout([document["text"]], 400_000, resample=n).item() - exact for n in (256, 2, 0)]
    assert errors[:2] == pytest.approx([0, 0], abs=TOLERANCE)
    assert abs(errors[2]) > 2 * TOLERANCE


def test_completion_is_the_ratio_of_the_whole_to_its_first_half():
    case, fit = sharp_lda()
    whole, half = (Frozen(case, fit, text(word), "w").exact() for word in ("bdbcab", "bdb"))
    found = nommc.evaluate.completion(fit, [list("bdbcab")], particles=400_000)
    assert found.item() == pytest.approx(whole - half, abs=TOLERANCE)
    assert found.attrs["perplexity"] == pytest.approx(math.exp(-found.item() / 3))


def test_completion_shuffles_tokens_that_were_expanded_from_counts():
    _, fit = sharp_lda()
    sorted_, mixed = nommc.evaluate.completion(fit, [list("a" * 100 + "d" * 100), list("ad" * 100)])
    assert sorted_ == pytest.approx(mixed, rel=0.1)


def test_another_variable_can_be_scored_with_the_words_summed_out():
    case = CASES["ett1"]
    fit = case.fit(sweeps=5)
    document = {"text": ["a"], "tags": list("tuu"), "authors": ["p", "unseen"]}
    found = fit.heldout(columns([document]), PARTICLES, var="c").item()
    assert found == pytest.approx(Frozen(case, fit, document, "c").exact(), abs=TOLERANCE)


def test_real_values_get_their_density():
    fit = CASES["gaussian_lda"].fit(sweeps=5)
    grid = np.sinh(np.linspace(-7, 7, 1501))
    density = np.exp(fit.heldout({"values": grid[:, None].tolist()}, particles=1))
    assert np.trapezoid(density, grid) == pytest.approx(1, abs=2e-3)


def test_a_document_does_not_depend_on_its_batch_or_on_threads(tmp_path):
    _, fit = sharp_lda()
    fit.save(tmp_path / "fit")
    random = np.random.default_rng(0)
    documents = [random.choice(list("abcd"), length).tolist() for length in random.integers(0, 40, 30)]
    together, before = fit.heldout(documents, resample=16), fit.state("z")
    threaded = nommc.load(tmp_path / "fit", threads=3).heldout(documents[::-1], resample=16)
    assert together.tolist() == threaded.tolist()[::-1]
    assert together[7] == fit.heldout(documents[7:8], resample=16).item()
    assert np.array_equal(fit.state("z"), before)


def test_unknown_words_are_skipped_and_counted():
    _, fit = sharp_lda()
    found = fit.heldout({"id": list("pqrs"), "text": tokens("axb", "ab", "xy", "")})
    assert list(found.index) == list("pqrs")
    assert found["p"] == found["q"] < 0 == found["r"] == found["s"]
    assert (found.attrs["tokens"], found.attrs["unknown"], found.attrs["unit"]) == (4, 3, "nats")


def test_a_word_that_every_topic_forbids_has_no_probability():
    fit = nommc.compile("lda").fit(
        tokens("ab"), K=2, sweeps=1, vocabulary=list("abc"), priors={"beta": {0: {"c": 0}, 1: {"c": 0}}}
    )
    found = fit.heldout(tokens("acb", "ab"))
    assert found[0] == -math.inf < found[1]
    assert "no probability to 1 document" in found.attrs["notices"][-1]


@pytest.mark.parametrize(
    ("name", "var", "reason"),
    [
        ("corr_lda", "c", "reads all of a document's z"),
        ("art", "s", "conditions on it"),
        ("lda", "q", "no observed"),
    ],
)
def test_what_cannot_be_predicted_is_refused_with_the_reason(name, var, reason):
    with pytest.raises(nommc.ScriptError, match=reason):
        CASES[name].fit().heldout(CASES[name].data, var=var)


def test_ctrl_c_stops_an_estimate_that_would_take_hours():
    _, fit = sharp_lda()
    fit.heldout(tokens("ab"))
    timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        fit.heldout([list("abcd" * 100)], particles=1 << 30)
    assert np.isfinite(fit.heldout(tokens("ab")).item())


def test_vectors_and_messages_sum_to_what_the_plain_kernel_does():
    """Sizes that fill several vectors and slabs, with padding."""
    data, sizes = {"text": tokens("aab", "bcc", "dda")}, {"X": 18, "Y": 35}
    model, new = nommc.compile("hpam2"), tokens("abca", "d")
    quick, plain = (model.fit(data, sweeps=0, seed=1, sampler=s, **sizes) for s in ("auto", "plain"))
    found, expected = (fit.heldout(new, particles=4000) for fit in (quick, plain))
    assert found[1] == pytest.approx(expected[1], rel=1e-5)
    assert found[0] == pytest.approx(expected[0], abs=0.1)
