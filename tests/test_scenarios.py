"""Faults that users have met in other topic-model tools, each as a small case through the public API."""

import os
import signal
import unicodedata
import zipfile

import numpy as np
import pandas as pd
import pytest
from enumeration import network_of
from oracle import Oracle, log_dirichlet_multinomial
from processes import python, wait_until
from scipy import sparse

import nommc
from nommc.data import Corpus

TEXTS = ["cat dog cat", "dog bird fish", "fish cat", "bird bird dog", "cat fish fish", "dog dog"]
PAPERS = {"text": TEXTS, "authors": ["p;q", "q", "r", "p;r", "q;r", "p"]}
YEARS = [1990, 1992, 1994, 1996, 1998, 2000]


def fit(model="lda", data=TEXTS, **options):
    sizes = {"K": 3} if "K" in network_of(model).ranges else {}
    return nommc.compile(model).fit(data, **{"sweeps": 30, "seed": 1, "threads": 1} | sizes | options)


def output_of(code, *arguments, **environment):
    with python("-c", code, *arguments, env=os.environ | environment) as process:
        out, errors = process.communicate(timeout=300)
    assert process.returncode == 0, errors
    return out


def packed(lengths, words, terms):
    """A corpus for LDA that is too large to go through lists."""
    offsets = {("m", "n"): np.concatenate([[0], np.cumsum(lengths)])}
    return Corpus(
        tuple(range(len(lengths))), offsets, {"w": words.astype(np.int32)}, {"V": tuple(range(terms))}
    )


def test_01_fresh_processes_agree_at_any_thread_count():
    code = """
import hashlib, sys, nommc
model = nommc.compile("ett1")
data = model.simulate(documents=300, length=60, K=3, V=200, seed=1).data
fit = model.fit(data, K=3, sweeps=30, seed=1, threads=int(sys.argv[1]))
assert "on (m, n): 1\\n" not in fit.explain()
print(hashlib.sha256(b"".join(fit.state(name).tobytes() for name in "xzuy")).hexdigest(), fit.log_joint())
"""
    assert len({output_of(code, threads, PYTHONHASHSEED=str(threads)) for threads in (1, 2, 4)}) == 1


@pytest.mark.usefixtures("learning_from_toys")
def test_02_fifty_sweeps_saved_and_fifty_more_are_a_hundred(tmp_path):
    fit(sweeps=50).save(tmp_path / "half")
    resumed, whole = nommc.load(tmp_path / "half").sweep(50), fit(sweeps=100)
    assert resumed.hyper("beta") == whole.hyper("beta") != 0.01
    np.testing.assert_equal(resumed.state("z"), whole.state("z"))
    np.testing.assert_equal(resumed.hyper("alpha"), whole.hyper("alpha"))


def test_03_empty_documents_keep_their_rows_and_get_the_prior_mean():
    data = pd.DataFrame({"id": list("abcd"), "text": ["cat dog", "", "the", None]})
    found = fit(data=data, priors={"alpha": [1, 2, 5]}, learn=False)
    for shares in (found.proportions(), found.transform(data)):
        assert list(shares.index) == list("abcd")
        np.testing.assert_allclose(shares[1:], np.tile([1 / 8, 2 / 8, 5 / 8], (3, 1)))
    assert found.estimate("theta").shape == (4, 3)
    assert any("3" in notice and "empty" in notice for notice in found.notices)


def test_04_a_new_document_is_inferred_alike_alone_and_in_a_batch():
    found = fit()
    before = found.state("z"), found.estimate("phi")
    batch = found.transform(["zebra", "dog " * 70_000, "cat fish bird", ""])
    for _ in range(2):
        np.testing.assert_equal(found.transform(["cat fish bird"]).to_numpy()[0], batch.to_numpy()[2])
    np.testing.assert_equal((found.state("z"), found.estimate("phi")), before)


def test_05_unknown_words_are_skipped_and_counted():
    found = fit()
    shares = found.transform(["cat zebra", "zebra okapi"])
    assert found.labels("w") == ["bird", "cat", "dog", "fish"]
    assert any("3" in notice and "unknown" in notice for notice in shares.attrs["notices"])
    np.testing.assert_equal(shares.to_numpy(), found.transform(["cat", ""]).to_numpy())


def test_06_no_topics_or_no_words_are_errors_that_name_the_cause():
    with pytest.raises(nommc.ScriptError, match="K"):
        fit(K=0)
    with pytest.raises(nommc.DataError, match="no documents"):
        fit(data=[])
    with pytest.raises(nommc.DataError, match="words"):
        fit(data=["", "the"])


@pytest.mark.parametrize(("data", "size"), [(TEXTS, 1), (TEXTS, 300), (["cat cat", "cat"], 3), (["cat"], 3)])
@pytest.mark.usefixtures("learning_from_toys")
def test_06_degenerate_sizes_give_a_result(data, size):
    found = fit(data=data, K=size)
    assert np.isfinite(found.log_joint()) and found.top_terms()["topic"].nunique() == size
    np.testing.assert_allclose(found.proportions().sum(axis=1), np.ones(len(data)))
    np.testing.assert_allclose(found.transform(["cat"]).sum(axis=1), [1])


@pytest.mark.parametrize("hidden", [1e-10, 1e6])
@pytest.mark.parametrize("observed", [1e-10, 1e6])
@pytest.mark.parametrize(
    ("name", "sizes"),
    [("lda", {}), ("atm", {}), ("hpam2", {"X": 2, "Y": 3}), ("pam5", {"X": 2, "Y": 3}), ("mixture", {})],
)
def test_07_extreme_priors_give_valid_and_fitting_states(name, sizes, hidden, observed):
    network, random = network_of(name), np.random.default_rng(0)
    data = {"text": random.integers(20, size=(30, 15)).astype(str).tolist(), "authors": PAPERS["authors"] * 5}
    priors = dict.fromkeys(network.priors, hidden) | {"beta": observed}
    found = fit(name, data, priors=priors, learn=False, groups=8, sweeps=0, **sizes)
    start = found.log_joint()
    state = {variable.name: found.sweep(50).state(variable.name) for variable in network.hidden}
    found.assign(**state)
    oracle = Oracle(network, found.corpus, found.sizes, priors)
    assert found.log_joint() == pytest.approx(oracle.log_joint(state), abs=1e-3)
    last = state[network.hidden[-1].name]
    if hidden == observed == 1e6:
        assert np.bincount(last, minlength=3).min() > len(last) / 10
    elif name != "mixture" or observed < 1:
        assert found.log_joint() > start + 100


@pytest.mark.parametrize("tokens", [70_000, 2**24 + 2**20])
def test_08_large_counts_are_exact(tokens):
    # Nearly all tokens go to topic 0, so one cell of each table passes the limit.
    priors = {"alpha": [1e12, 1.0, 1.0]}
    found = fit(data=packed([tokens], np.zeros(tokens), 1), priors=priors, learn=False, sweeps=1)
    counts = np.bincount(found.state("z"), minlength=3)
    assert counts[0] > tokens * 0.999
    assert list(found.top_terms(1)["count"]) == list(counts)
    smoothed = counts + priors["alpha"]
    np.testing.assert_allclose(found.estimate("theta")[0], smoothed / smoothed.sum(), rtol=1e-12)


def test_08_topics_above_255_are_kept(tmp_path):
    data = packed([500] * 4, np.arange(2000) % 50, 50)
    found = fit(data=data, K=300, learn=False, sweeps=5, priors={"alpha": 10})
    found.save(tmp_path / "fit")
    state = nommc.load(tmp_path / "fit").state("z")
    assert (state > 255).mean() == pytest.approx(44 / 300, abs=0.08)
    assert found.log_joint() == pytest.approx(
        Oracle(found.model.network, data, {"K": 300}, {"alpha": 10}).log_joint({"z": state})
    )


@pytest.mark.skipif(
    not os.environ.get("NOMMC_TEST_HUGE"), reason="takes a minute and 11 GB; set NOMMC_TEST_HUGE=1"
)
def test_08_a_table_of_more_than_2_to_the_31_cells_is_indexed_right():
    terms, size = 2**21 + 2**16, 1024
    words = np.arange(terms - 40, terms).repeat(5)
    found = fit(data=packed([100, 100], words, terms), K=size, learn=False, sweeps=3)
    z = found.state("z")
    rows = [(z[part], 0.1, size) for part in (slice(100), slice(100, None))]
    rows += [(words[z == topic], 0.01, terms) for topic in np.unique(z)]
    expected = sum(
        log_dirichlet_multinomial(pd.Series(draws).value_counts().to_dict(), [prior] * outcomes)
        for draws, prior, outcomes in rows
    )
    assert found.log_joint() == pytest.approx(expected)


@pytest.mark.parametrize("value", [None, float("nan"), float("inf")])
def test_09_a_missing_covariate_names_its_document_and_column(value):
    data = {"id": list("abcdef"), "text": TEXTS, "year": [*YEARS[:4], value, 2000]}
    with pytest.raises(nommc.DataError, match=r"(?s)(?=.*'e')(?=.*year)"):
        fit("dmr", data, formula="~ year")


def test_10_awkward_covariates_give_coefficients_on_their_own_scale():
    effects = {"alpha": {"coefficients": [[-1.0] * 3, [1.0, -1.0, 0.0]]}}
    data = nommc.compile("dmr").simulate(K=3, V=60, documents=300, formula="~ x", priors=effects, seed=1).data
    data |= {"time": [1.7e9 + 1e7 * x for x in data["x"]], "same": [7.0] * 300, "venue": ["a"] * 299 + ["b"]}
    found = fit("dmr", data, formula="~ time + same + venue", sweeps=150)
    coefficients = found.coefficients()
    assert np.isfinite(coefficients).all(axis=None) and np.isfinite(found.log_joint())
    assert np.sort(coefficients.loc["time"]) * 1e7 == pytest.approx([-1, 0, 1], abs=0.4)
    first = [1, data["time"][0], 7, 0] @ coefficients.loc[
        [coefficients.index[0], "time", "same", "venue[T.b]"]
    ]
    np.testing.assert_allclose(np.exp(first), found.hyper("alpha")[0], rtol=1e-6)


def test_11_new_levels_and_years_fall_back_on_the_training_ones():
    found = fit(
        "dmr", {"text": TEXTS, "year": YEARS, "party": list("ababab")}, formula="~ party + bs(year, df=4)"
    )
    strange = found.transform({"text": ["cat"], "year": [2050], "party": ["z"]})
    pd.testing.assert_frame_equal(strange, found.transform({"text": ["cat"], "year": [2000], "party": ["a"]}))
    assert all(any(word in notice for notice in strange.attrs["notices"]) for word in ("year", "party"))


def test_12_a_missing_author_is_an_error_in_training_and_a_stranger_later():
    with pytest.raises(nommc.DataError, match="'b'"):
        fit("atm", {"id": ["a", "b"], "text": TEXTS[:2], "authors": ["p", ""]})
    shares = fit("atm", PAPERS).transform({"text": ["cat dog"] * 2, "authors": ["stranger", None]})
    np.testing.assert_allclose(shares.sum(axis=1), [1, 1])
    np.testing.assert_equal(*shares.to_numpy())


CAPPED = "import resource, nommc; resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))\n"


def test_13_a_hundred_thousand_authors_fit_in_little_memory():
    code = """
authors = [[f"p{(3 * m + i) % 100_000}" for i in range(3)] for m in range(40_000)]
data = {"text": [[f"w{m % 97}", f"w{m % 89}"] for m in range(40_000)], "authors": authors}
fit = nommc.compile("atm").fit(data, K=3, sweeps=20, seed=1, threads=1)
new = fit.transform({"text": data["text"][:20_000], "authors": authors[:20_000]}, sweeps=2)
print(fit.estimate("theta").shape, fit.proportions().shape, new.shape)
"""
    assert output_of(CAPPED + code, OPENBLAS_NUM_THREADS="1") == "(100000, 3) (40000, 3) (20000, 3)\n"


def test_14_tables_that_cannot_fit_are_refused_with_an_estimate():
    code = """
try:
    nommc.compile("lda").fit([[f"w{n}" for n in range(50_000)]], K=60_000)
except nommc.Error as error:
    print(error)
"""
    message = output_of(CAPPED + code, OPENBLAS_NUM_THREADS="1")
    assert "needs about" in message and "phi" in message and "there are 2.0 GiB" in message


def test_15_a_fit_opens_with_an_empty_cache_on_a_plainer_cpu(tmp_path, monkeypatch):
    found = fit(learn=False, groups=2)
    found.save(tmp_path / "fit")
    monkeypatch.setenv("NOMMC_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("NOMMC_SIMD", "none")
    np.testing.assert_equal(nommc.load(tmp_path / "fit").sweep(20).state("z"), found.sweep(20).state("z"))
    assert any((tmp_path / "cache").iterdir())
    assert all(name.endswith((".npy", ".json")) for name in zipfile.ZipFile(tmp_path / "fit").namelist())


def test_15_a_truncated_file_is_a_clear_error(tmp_path):
    fit().save(tmp_path / "fit")
    whole = (tmp_path / "fit").read_bytes()
    for length in (0, 10, len(whole) // 2, len(whole) - 1):
        (tmp_path / "fit").write_bytes(whole[:length])
        with pytest.raises(nommc.DataError, match="truncated"):
            nommc.load(tmp_path / "fit")


def test_18_words_stay_whole_in_any_script():
    texts = ["हिन्दी भाषा", "café " + unicodedata.normalize("NFD", "café"), "猫 狗"]
    assert set(fit(data=texts).labels("w")) == {"हिन्दी", "भाषा", "café", "猫", "狗"}
    assert any(
        "segment" in notice for notice in fit(data=["我们今天在北京的大学里学习自然语言处理。"] * 3).notices
    )


def test_19_a_sparse_matrix_must_hold_counts():
    def matrix(value):
        return sparse.coo_array(([value, 1.0], ([0, 49_999], [3, 99_999])), shape=(50_000, 100_000))

    assert len(fit(data=matrix(2.0), sweeps=1).state("z")) == 3
    for value in (0.37, -1):
        with pytest.raises(nommc.DataError, match="count"):
            fit(data=matrix(value))


def test_20_topic_numbers_are_the_same_everywhere():
    texts = [f"{word} " * 50 for word in ("cat", "dog", "fish")]
    found = fit(data=texts, sweeps=0, learn=False)
    found.assign(z=np.repeat([2, 0, 1], 50))
    assert list(found.top_terms(1)["term"]) == ["dog", "fish", "cat"]
    assert list(found.estimate("phi").argmax(0)) == [2, 0, 1]
    for shares in (found.proportions(), found.transform(texts), pd.DataFrame(found.estimate("theta"))):
        assert list(shares.idxmax(axis=1)) == [2, 0, 1]
        np.testing.assert_allclose(shares.sum(axis=1), 1)


def test_21_ctrl_c_abandons_a_long_sweep_and_the_fit_resumes(tmp_path):
    # The textbook kernel weighs four million candidates a token here, so this sweep would take an hour.
    code = """
import sys, threading, time, nommc
fit = nommc.compile("pam4").fit([["a", "b"] * 200_000], X=2000, Y=2000, sampler="plain", seed=1, sweeps=0)
before = fit.state("y"), fit.log_joint()
def announce():
    while threading.active_count() < 3:
        time.sleep(0.01)
    time.sleep(0.3)
    print("sweeping", flush=True)
threading.Thread(target=announce).start()
try:
    fit.sweep(1)
except KeyboardInterrupt:
    print("stopped", flush=True)
    fit.save(sys.argv[1])
    saved = nommc.load(sys.argv[1])
    print(saved.sweeps, saved.target, (saved.state("y") == before[0]).all(), fit.log_joint() == before[1])
"""
    with python("-c", code, tmp_path / "fit") as process:
        try:
            assert process.stdout.readline() == "sweeping\n", process.stderr.read()
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[0] == "stopped\n0 1 True True\n"
        finally:
            process.kill()


ENDLESS = f"""
import sys, nommc
try:
    nommc.compile("lda").fit(
        {TEXTS * 200}, K=3, seed=1, sweeps=10**9, checkpoint=sys.argv[1], checkpoint_every=0.01
    )
except KeyboardInterrupt as interrupt:
    print(interrupt.fit and interrupt.fit.sweeps)
"""


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_21_a_checkpoint_continues_bit_for_bit(tmp_path, ending):
    path = tmp_path / "fit"
    with python("-c", ENDLESS, path) as process:
        try:
            wait_until(lambda: path.exists() and nommc.load(path).sweeps > 25)
        finally:
            process.send_signal(ending)
        out = process.communicate(timeout=60)[0]
    resumed = nommc.load(path)
    assert resumed.target == 10**9 and out == (f"{resumed.sweeps}\n" if ending == signal.SIGINT else "")
    whole = fit(data=TEXTS * 200, sweeps=resumed.sweep(25).sweeps)
    np.testing.assert_equal(resumed.state("z"), whole.state("z"))
    pd.testing.assert_frame_equal(resumed.trace, whole.trace, check_exact=True)


def test_21_ctrl_c_ends_a_build(tmp_path):
    compiler = tmp_path / "slow-cc"
    compiler.write_text(f"#!/bin/sh\ntouch '{tmp_path}/started'\nexec sleep 600\n")
    compiler.chmod(0o700)
    environment = os.environ | {"CC": str(compiler), "NOMMC_CACHE": str(tmp_path / "cache")}
    with python("-c", ENDLESS, tmp_path / "fit", env=environment) as process:
        wait_until((tmp_path / "started").exists)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60) == ("None\n", "")
    assert not any((tmp_path / "cache").iterdir()) and not (tmp_path / "fit").exists()


def test_22_a_missing_seed_word_is_a_notice_unless_it_was_the_last():
    found = fit("seeded_lda", priors={"beta": {1: {"cat": 5, "zebra": 5}}})
    assert any("zebra" in notice for notice in found.notices)
    assert found.top_terms(1)["term"][1] == "cat"
    with pytest.raises(nommc.DataError, match="zebra"):
        fit("seeded_lda", priors={"beta": {1: {"zebra": 5}}})


def assert_same_fit(path, clean):
    found, expected = fit("atm", path), fit("atm", clean)
    assert found.labels("x") == expected.labels("x") and len(found.labels("x")) == 2
    np.testing.assert_equal([found.state(name) for name in "wxz"], [expected.state(name) for name in "wxz"])


def test_23_a_bibliographic_export_fits_like_a_clean_file(tmp_path):
    export = 'Authors,Text\r\n"Smith, J.; Lee, K.","cat dog\r\nfish"\r\n"Lee, K.","bird, ""cat"""\r\n'
    (tmp_path / "export.csv").write_bytes(export.encode("utf-8-sig"))
    clean = {"authors": [["Smith, J.", "Lee, K."], ["Lee, K."]], "text": ["cat dog fish", "bird cat"]}
    assert_same_fit(tmp_path / "export.csv", clean)


def test_24_lists_that_pandas_wrote_to_csv_are_lists(tmp_path):
    frame = pd.DataFrame({"authors": [["a", "b"], ["b"]], "text": TEXTS[:2]})
    frame.to_csv(tmp_path / "frame.csv")
    assert_same_fit(tmp_path / "frame.csv", frame)
