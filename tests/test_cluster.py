"""Fits on a cluster of two worker processes, which all these tests share."""

import json
import os
import shutil
import signal
import threading
from contextlib import contextmanager
from functools import cache

import dask
import distributed  # noqa: F401  (its defaults must be there before one is overridden)
import numpy as np
import pandas as pd
import pytest
from processes import wait_until

import nommc
from benchmarks.cluster import local_cluster, predicted_bytes, word_counts
from nommc import evaluate
from nommc.cli import main
from nommc.cluster import driver, exchange, sparse, team
from nommc.cluster.fit import ShardedFit
from nommc.emit.kernel import emit
from nommc.runtime import archive
from nommc.runtime.dirichlet import Histogram

SETTINGS = {"seed": 3, "groups": 4, "threads": 1}
LDA = nommc.compile("lda")
SIZES = {"hpam2": {"X": 3, "Y": 4}}


def corpus(documents=120):
    random = np.random.default_rng(0)

    def lists(name, longest, kinds, shortest=0):
        lengths = random.integers(shortest, longest, documents)
        return [[f"{name}{n}" for n in random.zipf(1.3, length) % kinds] for length in lengths]

    return pd.DataFrame(
        {
            "id": [f"d{n}" for n in range(documents)],
            "text": [" the ".join(words).replace("w1 the w2", "new york") for words in lists("w", 80, 200)],
            "translation": lists("v", 30, 50),
            "authors": lists("a", 4, 30, 1),
            "tags": lists("t", 5, 12, 1),
            "year": random.integers(1990, 2030, documents),
        }
    )


FRAME = corpus()


@pytest.fixture(scope="module")
def client():
    # A busy machine may restart a killed worker later than Dask waits by default.
    with dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}), local_cluster(2) as client:
        yield client


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    for kind in ("parquet", "jsonl"):
        (folder / kind).mkdir()
        for number, (first, end) in enumerate([(0, 0), (0, 70), (70, 71), (71, 100), (100, 120)]):
            part, path = FRAME[first:end], folder / kind / f"part-{number}.{kind}"
            part.to_parquet(path) if kind == "parquet" else part.to_json(path, orient="records", lines=True)
    return folder


def options(name):
    return SETTINGS | SIZES.get(name, {"K": 5}) | ({"formula": "~ year"} if name == "dmr" else {})


@cache
def here(name, sweeps=35):
    return nommc.compile(name).fit(FRAME, sweeps=sweeps, **options(name))


def assert_same(fit, local):
    fit = fit.gather() if isinstance(fit, ShardedFit) else fit
    for name in local.model.network.variables:
        assert np.array_equal(fit.state(name), local.state(name)), name
    for name in local.model.network.priors:
        assert np.array_equal(fit.hyper(name), local.hyper(name)), name
    assert fit.trace.equals(local.trace) and fit.corpus.labels == local.corpus.labels


# The last two have a document's row counted from two workers, and rows restricted to a set.
@pytest.mark.parametrize("name", ["lda", "atm", "ett1", "dmr", "hpam2", "polylingual", "labeled_lda"])
def test_two_workers_give_the_local_fit_bit_for_bit_with_priors_learned(name, client, parts):
    model, own = nommc.compile(name), options(name)
    own = {key: value for key, value in own.items() if key != "K" or name != "labeled_lda"}
    local = model.fit(FRAME, sweeps=35, **own)
    assert not np.array_equal(local.hyper("alpha"), model.fit(FRAME, sweeps=0, **own).hyper("alpha"))
    assert_same(model.fit(FRAME, sweeps=35, client=client, **own), local)
    sharded = model.fit(parts / "parquet", sweeps=35, client=client, **own)
    assert sharded.proportions().equals(local.proportions()) and sharded.log_joint() == local.log_joint()
    assert_same(sharded, local)


@pytest.mark.parametrize("more", [{"groups": 1}, {"groups": 5, "threads": 2}])
def test_uneven_shares_idle_workers_and_threads_change_nothing(more, client, parts):
    model, own = nommc.compile("ett1"), options("ett1") | more | {"sweeps": 11}
    assert_same(model.fit(parts / "jsonl", client=client, **own), model.fit(FRAME, **own))


def test_word_rows_move_while_the_kernel_holds_them_as_lists(client):
    own = SETTINGS | {"K": 1000, "sweeps": 11}
    fit = LDA.fit(FRAME, client=client, **own)
    assert "list_row" in emit(fit._chain.plan).files["kernel.c"]
    assert_same(fit, LDA.fit(FRAME, **own))


def test_workers_without_a_group_are_mentioned(client):
    assert (
        "1 of the cluster's 2 threads" in LDA.fit(FRAME, client=client, K=5, groups=1, sweeps=0).notices[-1]
    )


@pytest.mark.parametrize(
    "reading",
    [
        {"min_df": 3, "max_df": 0.5, "max_terms": 60, "phrases": True},
        {"split": 20, "min_count": 4, "id_column": "none"},
        {"vocabulary": ["w1", "w3", "never"]},
        {"columns": {"w": "translation"}},
    ],
    ids=lambda reading: next(iter(reading)),
)
def test_workers_read_partitions_as_one_machine_does_and_keep_the_tokens(reading, client, parts):
    own = options("lda") | reading | {"sweeps": 2}
    sharded, local = (LDA.fit(parts / "jsonl", client=each, **own) for each in (client, None))
    assert "w" not in sharded.corpus.values
    assert (sharded.notices, sharded.corpus.recipe) == (local.notices, local.corpus.recipe)
    assert sharded.corpus.ids == local.corpus.ids
    assert_same(sharded, local)


def test_a_fault_on_a_worker_names_its_file_and_line(client, parts, tmp_path):
    shutil.copytree(parts / "jsonl", tmp_path / "broken")
    (tmp_path / "broken" / "part-9.jsonl").write_text('{"text": "fine"}\n{"text": \n')
    with pytest.raises(nommc.DataError, match=r"part-9\.jsonl, line 2: not valid JSON"):
        LDA.fit(tmp_path / "broken", client=client, K=5)


def test_a_sharded_fit_answers_as_the_local_one_or_says_that_it_needs_the_tokens(client, parts, tmp_path):
    fit, local = LDA.fit(parts / "parquet", sweeps=30, client=client, **options("lda")), here("lda", 30)
    assert fit.sizes == local.sizes and fit.explain() == local.explain() and repr(fit) == repr(local)
    assert fit.top_terms().equals(local.top_terms())
    assert np.array_equal(fit.estimate("phi"), local.estimate("phi"))
    assert fit.transform(FRAME[:3]).equals(local.transform(FRAME[:3]))
    assert fit.proportions(samples=3, thin=2).equals(local.proportions(samples=3, thin=2))
    assert len(fit.write_proportions(tmp_path / "shares")) == 2
    written = pd.read_parquet(tmp_path / "shares").set_index("id").loc[FRAME["id"]]
    assert np.array_equal(written, local.proportions())
    for refused in (lambda: fit.state("z"), lambda: fit.estimate("theta"), lambda: evaluate.quality(fit)):
        with pytest.raises(nommc.ScriptError, match="gather"):
            refused()
    with pytest.raises(nommc.DataError, match="holds other files"):
        fit.save(parts / "parquet")
    fit.close()
    assert_same(fit.sweep(5), here("lda"))


@pytest.fixture(scope="module")
def saved(client, parts, tmp_path_factory):
    path = tmp_path_factory.mktemp("fits") / "run"
    nommc.compile("dmr").fit(
        parts / "parquet", sweeps=22, client=client, checkpoint=path, checkpoint_every=0, **options("dmr")
    )
    return path


def test_shards_continue_exactly_with_a_cluster_or_without(saved, client):
    assert sorted(name[:5] for name in os.listdir(saved)) == ["outli", "shard", "shard"]
    for each in (client, None):
        assert_same(nommc.load(saved, client=each).sweep(13), here("dmr"))


def changed(array, value):
    array[len(array) // 2] = value


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("shard", lambda header, arrays: changed(arrays["w/values"], 10**6), "out of range|must lie in"),
        ("shard", lambda header, arrays: changed(arrays["z/values"], 5), "z is out of range"),
        ("shard", lambda header, arrays: changed(arrays["z/documents"], -1), "do not match"),
        ("outline", lambda header, arrays: header["shards"].pop(), "each document once"),
        ("outline", lambda header, arrays: header.update(shards=["../other.npz"]), "name its shards"),
    ],
)
def test_damaged_shards_are_refused_before_a_kernel_sees_them(file, damage, message, saved, client, tmp_path):
    path = min(shutil.copytree(saved, tmp_path / "run").glob(f"{file}*"))
    header, arrays = archive.read(path)
    damage(header, arrays)
    archive.write(path, header, arrays)
    for each in (client, None):
        with pytest.raises(nommc.DataError, match=message):
            nommc.load(tmp_path / "run", client=each)


@contextmanager
def a_worker_dies(client, sweep):
    """Between two rounds of that sweep, once."""

    def doom():
        real = exchange.Exchange.__call__

        def call(self, number, round):
            if (self.chain.latest, round) == (sweep, 1):
                os.kill(os.getpid(), signal.SIGKILL)
            real(self, number, round)

        exchange.Exchange.__call__ = call

    client.run(doom, workers=[min(client.nthreads())])
    with pytest.warns(RuntimeWarning, match="goes back") as caught:
        yield caught
    client.wait_for_workers(2, timeout=120)


@pytest.mark.parametrize("partitioned", [False, True])
def test_a_worker_killed_in_mid_sweep_costs_only_the_work_since_the_checkpoint(
    partitioned, client, parts, tmp_path, monkeypatch
):
    monkeypatch.setattr(team, "REPLACEMENT_SECONDS", 60 * partitioned)  # with a new worker, or with one fewer
    monkeypatch.setattr(driver, "SECONDS_A_CALL", 1000)
    data, saving = (
        parts / "parquet" if partitioned else FRAME,
        {"checkpoint": tmp_path / "run", "checkpoint_every": 0},
    )
    with a_worker_dies(client, 25) as caught:
        fit = nommc.compile("atm").fit(data, sweeps=35, client=client, **saving, **options("atm"))
    assert str(caught.pop(RuntimeWarning).message).endswith("goes back to sweep 20")
    assert_same(fit, here("atm"))
    assert_same(nommc.load(tmp_path / "run"), here("atm"))


@pytest.mark.parametrize("partitioned", [False, True])
def test_ctrl_c_leaves_a_whole_sweep(partitioned, client, parts):
    fit = LDA.fit(parts / "parquet" if partitioned else FRAME, sweeps=0, client=client, **options("lda"))
    previous, main_thread = signal.signal(signal.SIGINT, signal.default_int_handler), threading.get_ident()

    def interrupt():
        wait_until(lambda: fit.sweeps > 20)
        signal.pthread_kill(main_thread, signal.SIGINT)

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        fit.sweep(10**6)
    signal.signal(signal.SIGINT, previous)
    assert fit.sweeps > 20
    assert_same(fit, here("lda", fit.sweeps))


def test_workers_free_a_fit_that_is_dropped(client, parts):
    def held():
        return set(team._members)

    before = set().union(*client.run(held).values())
    fit = LDA.fit(parts / "parquet", sweeps=1, client=client, K=5, groups=2)
    own = set().union(*client.run(held).values()) - before
    assert len(own) == 2
    del fit
    wait_until(lambda: not any(own & each for each in client.run(held).values()), 30)


@pytest.mark.parametrize("topics", [5, 1000])
def test_the_bytes_of_a_sweep_follow_the_cost_model(topics, client):
    data = LDA.simulate(K=5, V=2000, documents=300, length=100, seed=1).data
    fit = LDA.fit(data, sweeps=11, client=client, K=topics, **SETTINGS)
    assert fit._run.driver.bytes_a_sweep == pytest.approx(predicted_bytes(2, 4, word_counts(fit)), rel=0.05)


@pytest.mark.parametrize(
    ("name", "more", "reason"),
    [
        ("mixture", {}, "z must be drawn serially, since a draw with many events"),
        ("lda", {"sampler": "plain"}, "the plain sampler"),
        ("rtm", {}, "l refers to other documents"),
        ("slda", {}, "eta reads each document's shares"),
        ("ctm", {}, "logistic_normal prior"),
        ("bigram", {}, "the rows of phi belong to words"),
    ],
)
def test_a_model_that_cannot_be_split_is_refused_with_the_reason_before_reading(name, more, reason, client):
    with pytest.raises(nommc.ScriptError, match=f"cannot be split over a cluster: .*{reason}"):
        nommc.compile(name).fit("no such file", client=client, **more)


def test_an_address_is_not_a_client():
    with pytest.raises(nommc.ScriptError, match=r"must be a dask\.distributed\.Client"):
        LDA.fit(FRAME, client="tcp://127.0.0.1:8786")


def test_chains_and_the_search_give_the_local_results(client):
    own = {"K": 5, "sweeps": 25, "seeds": 2}
    for there, local in zip(
        *(evaluate.chains("lda", FRAME, client=each, **own) for each in (client, None)), strict=True
    ):
        assert_same(there, local)
    tables = [
        evaluate.choose("lda", FRAME, folds=2, particles=2, client=each, **own) for each in (client, None)
    ]
    assert len(tables[0]) == 4 and tables[0].drop(columns="seconds").equals(tables[1].drop(columns="seconds"))


def test_the_commands_fit_resume_and_infer_in_shards(client, parts, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scheduler.json").write_text(json.dumps({"address": client.scheduler.address}))
    for line in (
        f"fit lda {parts / 'jsonl'} K=5 --sweeps 1 -o run --scheduler scheduler.json --workers 2",
        f"fit lda {parts / 'jsonl'} K=5 --seed 3 --groups 4 --sweeps 12 -o run --scheduler scheduler.json",
        f"fit --resume run --sweeps 35 --scheduler {client.scheduler.address}",
        "infer run -o shares --scheduler scheduler.json",
        "topics run",
    ):
        assert main(line.split()) == 0, capsys.readouterr().err
    assert sorted(os.listdir()) == ["run", "scheduler.json", "shares"]
    assert_same(nommc.load("run"), here("lda"))
    assert np.array_equal(pd.read_parquet("shares").drop(columns="id"), here("lda").proportions())
    assert main(["fit", "--resume", "run", "--sweeps", "40"]) == main(["name", "run", "0=First"]) == 0
    again = nommc.load("run", client=client)
    assert again.names() == {0: "First"} and again.proportions().columns[0] == "0 First"
    assert_same(again, here("lda", 40))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--scheduler", "127.0.0.1"], "missing port"),
        (["--scheduler", ""], "is empty"),
        (["--workers", "2"], "needs --scheduler"),
    ],
)
def test_a_mistaken_scheduler_is_named(flags, message, capsys):
    assert main(["fit", "lda", "corpus", *flags]) and message in capsys.readouterr().err


def test_any_fit_may_replace_one_in_shards(saved, tmp_path):
    path = shutil.copytree(saved, tmp_path / "run")
    fit = nommc.compile("gaussian_lda").fit({"values": [[0.5, 1.5], [2.0]]}, K=2, sweeps=1, checkpoint=path)
    assert np.array_equal(nommc.load(path).state("z"), fit.state("z")) and len(os.listdir(path)) == 2


@pytest.mark.parametrize("dtype", ["uint16", "int32"])
@pytest.mark.parametrize("width", [1, 7, 64, 65, 200])
def test_packed_rows_keep_every_bit(dtype, width):
    random, limits = np.random.default_rng(width), np.iinfo(dtype)
    table = random.integers(limits.min, limits.max, (9, width), dtype, endpoint=True) >> random.integers(
        0, 32, (9, width)
    )
    table, rows = (table * (random.random((9, width)) < 0.5)).astype(dtype), np.array([7, 0, 3, 8, 2, 4])
    left, moved = table.copy(), np.zeros_like(table)
    sparse.add(moved, rows, sparse.pack(left, rows, clear=True))
    assert not left[rows].any() and np.array_equal(left + moved, table)


def test_a_sum_that_overflows_a_count_is_refused():
    table, rows = np.array([[2**30 + 1]], np.int32), np.array([0])
    with pytest.raises(nommc.DataError, match="more than 2,147,483,647 events"):
        sparse.add(table, rows, sparse.pack(table, rows))


@pytest.mark.parametrize("size", [3, 1 << 18, 1 << 22])
def test_histograms_of_parts_merge_to_that_of_the_whole(size):
    random = np.random.default_rng(size)
    index, count = random.integers(0, 3, 500), random.zipf(1.5, 500) % 10**6 + 1
    whole = Histogram.of(index, count, size)
    merged = Histogram.merged(
        Histogram.of(index[at], count[at], size) for at in np.split(random.permutation(500), [0, 90])
    )
    assert all(np.array_equal(getattr(whole, part), getattr(merged, part)) for part in vars(whole))
