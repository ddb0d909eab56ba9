import csv
import inspect
import io
import json
import os
import pty
import random
import re
import signal
import subprocess
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
from processes import python, wait_until

import nommc
from nommc.cli import main
from nommc.cli.dispatch import COMMANDS
from nommc.data import ReadOptions

THEMES = [["cat", "dog", "horse", "sheep", "goat"], ["iron", "copper", "zinc", "nickel", "cobalt"]]
FIT = "fit lda papers.csv K=2 --seed 1"
ENDLESS = "--sweeps 100000000 --checkpoint-every 0"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    draw = random.Random(0)
    with open("papers.csv", "w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["id", "text", "title", "rating", "year"])
        for row in range(40):
            text = " ".join(draw.choices(THEMES[row % 2], k=30))
            table.writerow([f"p{row}", text, "The Heading", row % 2 + draw.random() / 10, 2000 + row % 4])
    return tmp_path


@pytest.fixture
def run(capsys):
    def command(line, *more, status=0):
        found = main([*line.split(), *more])
        printed = capsys.readouterr()
        assert found == status, printed.err
        return printed

    return command


def start(line, **options):
    return python("-m", "nommc", *line.split(), **options)


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def assert_same_chain(path, other):
    one, two = nommc.load(path), nommc.load(other)
    assert one.sweeps == two.sweeps
    for read in (lambda f: f.state("z"), lambda f: f.hyper("alpha"), lambda f: f.hyper("beta")):
        np.testing.assert_array_equal(read(one), read(two))


def has_sweeps(path):
    return os.path.exists(path) and nommc.load(path).sweeps > 0


def test_help_lists_the_commands_without_importing_heavy_libraries():
    out, imports = python("-X", "importtime", "-m", "nommc", "--help").communicate()
    assert all(name in out for name in COMMANDS)
    assert not re.search(r"\| +(pandas|scipy|formulaic)$", imports, re.MULTILINE)


def test_every_argument_of_fit_has_a_flag(capsys):
    with pytest.raises(SystemExit):
        main(["fit", "--help"])
    flags = set(re.findall(r"--[a-z-]+", capsys.readouterr().out))
    parameters = inspect.signature(nommc.compile("lda").fit).parameters.values()
    names = {p.name for p in parameters if p.kind is not p.VAR_KEYWORD} | {
        f.name for f in fields(ReadOptions)
    }
    renamed = {
        "client": "scheduler",
        "columns": "column",
        "priors": "prior",
        "learn": "no-learn",
        "progress": "quiet",
    }
    assert {"--" + renamed.get(n, n).replace("_", "-") for n in names - {"data", "tokenizer"}} <= flags


def test_the_manual_names_every_command_and_its_own_flags(capsys):
    manual = (Path(__file__).parents[1] / "docs" / "cli.md").read_text()
    for name in COMMANDS:
        with pytest.raises(SystemExit):
            main([name, "--help"])
        own = capsys.readouterr().out.split("reading the data:")[0].split("options:")[1]
        assert f"## {name}" in manual
        assert [flag for flag in re.findall(r"--[a-z-]+", own) if flag not in manual] == []


def test_models_lists_the_library_and_prints_a_script_that_checks(run):
    assert [line.split()[0] for line in run("models").out.splitlines()] == nommc.shipped()
    Path("mine.nomm").write_text(run("models ett1").out)
    assert "ETT1 is valid" in run("check mine.nomm").out


def test_check_reports_the_mistakes_of_every_script(run):
    for name in ("one.nomm", "two.nomm"):
        Path(name).write_text(nommc.compile("lda").script.replace("z >> phi", "zz >> phi"))
    printed = run("check one.nomm lda two.nomm", status=1)
    assert all(part in printed.err for part in ("one.nomm:", "two.nomm:", "^"))
    assert printed.out == "lda: LDA is valid\n"


def test_explain_prints_what_the_api_returns(run):
    expected = nommc.compile("pam4").explain(latex=True, sampler="plain", X=3, Y=7)
    assert run("explain X=3 pam4 --latex Y=7 --sampler plain").out.strip() == expected.strip()


def test_emit_writes_c_that_compiles_with_no_flags(run):
    sources = [name for name in run("emit hpam2 X=3 -o out/c Y=4").out.split() if name.endswith(".c")]
    assert Path(sources[0]).parent == Path("out/c")
    assert subprocess.run(["cc", "-c", *sources]).returncode == 0


def test_fit_prints_topics_on_stdout_and_notices_on_stderr(run):
    printed = run(f"{FIT} --sweeps 50 -n 5 -o run.nommc")
    assert {frozenset(line.split()[1:]) for line in printed.out.splitlines()} == set(map(frozenset, THEMES))
    assert "40 documents" in printed.err
    assert run("topics run.nommc -n 5").out == printed.out
    assert sorted(os.listdir()) == ["papers.csv", "run.nommc"]


def test_flags_and_sizes_in_any_order_give_the_apis_chain(run):
    flags = "--no-learn --prior alpha=0.5 --groups 2 --threads 2 --sampler plain --max-terms 8"
    assert run(f"fit --seed 7 lda {flags} K=3 papers.csv -q --sweeps 9 -o cli.nommc").err == ""
    options = {"learn": False, "priors": {"alpha": 0.5}, "groups": 2, "sampler": "plain", "max_terms": 8}
    nommc.compile("lda").fit("papers.csv", K=3, seed=7, sweeps=9, **options).save("api.nommc")
    assert_same_chain("cli.nommc", "api.nommc")


def test_reading_flags_reach_the_reader(run):
    out = run(f"{FIT} --sweeps 1 --column w=title --no-lowercase --stop-words none").out
    assert set(out.split()) == {"0", "1", "The", "Heading"}


def test_a_formula_reaches_the_design(run):
    run("fit dmr papers.csv K=2 --sweeps 1 -o run.nommc", "--formula", "~ year")
    assert "year" in nommc.load("run.nommc").corpus.designs["f"].terms


@pytest.mark.parametrize("form", ["beta={seeds}", "beta=seeds.json", "all.json"])
def test_seed_words_come_from_json_or_a_file(run, form):
    seeds = {"0": {"zinc": 5, "cat": 0}, "1": {"cat": 5, "zinc": 0}}
    Path("seeds.json").write_text(json.dumps(seeds), encoding="utf-8-sig")
    Path("all.json").write_text(json.dumps({"beta": seeds}))
    out = run(f"{FIT} --sweeps 50 -n 5 --prior", form.format(seeds=json.dumps(seeds))).out
    assert [set(line.split()[1:]) for line in out.splitlines()] == [set(THEMES[1]), set(THEMES[0])]


def test_a_vocabulary_comes_from_a_file_or_a_fit(run):
    Path("terms.txt").write_text("zinc\ncat\n")
    run(f"{FIT} --sweeps 1 --vocabulary terms.txt -o one.nommc")
    run(f"{FIT} --sweeps 1 --vocabulary one.nommc -o two.nommc")
    assert list(nommc.load("two.nommc").labels("w")) == ["zinc", "cat"]


def test_icm_finishes_with_a_better_state(run):
    run(f"{FIT} --sweeps 1 --no-learn -o rough.nommc")
    run(f"{FIT} --sweeps 1 --no-learn --icm -o finished.nommc")
    assert nommc.load("finished.nommc").log_joint() > nommc.load("rough.nommc").log_joint()


@pytest.mark.parametrize("model", nommc.shipped())
def test_every_shipped_model_fits_its_own_simulation(run, model):
    run(f"simulate {model} --documents 12 --length 10 --seed 1 -o corpus.jsonl")
    assert run(f"fit {model} corpus.jsonl --sweeps 2 --seed 1").out.strip()


def test_simulate_is_repeatable_and_writes_the_truth(run):
    line = "simulate lda K=3 V=7 --documents 4 --length 5 --seed 2"
    out = run(f"{line} --truth truth.npz").out
    assert [len(json.loads(row)["text"]) for row in out.splitlines()] == [5] * 4
    assert run(line).out == out
    with np.load("truth.npz") as truth:
        assert (truth["phi"].shape, truth["state.z"].shape) == ((3, 7), (20,))


def test_topics_writes_a_table(run):
    run(f"{FIT} --sweeps 5 -o run.nommc")
    run("topics run.nommc -n 3 -o topics.csv")
    table = rows(Path("topics.csv").read_text())
    assert [row["topic"] for row in table] == list("000111")
    assert rows(run("topics run.nommc -n 3 --to csv").out) == table


def test_infer_keeps_ids_and_reports_unknown_words(run):
    run(f"{FIT} --sweeps 50 -o run.nommc")
    Path("new.csv").write_text("id,body\nb,cat dog unicorn\na,zinc iron\n")
    printed = run("infer run.nommc new.csv --column w=body")
    table = rows(printed.out)
    assert [row.pop("id") for row in table] == ["b", "a"]
    shares = np.array([list(row.values()) for row in table], dtype=float)
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert sorted(shares.argmax(axis=1)) == [0, 1]
    assert "1 " in printed.err
    assert len(rows(run("infer run.nommc").out)) == 40


def test_infer_predicts_a_response(run):
    run("fit slda papers.csv K=2 --seed 1 --sweeps 200 -o run.nommc")
    Path("new.csv").write_text("text\ncat dog goat\nzinc iron copper\n")
    low, high = (float(list(row.values())[-1]) for row in rows(run("infer run.nommc new.csv --predict").out))
    assert low < 0.3 < 0.7 < high


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("frobnicate", 2, "invalid choice"),
        ("fit", 2, "give a model and data"),
        ("fit lda", 2, "one file or folder"),
        ("fit lda papers.csv k=2", 2, "upper-case"),
        ("fit lda papers.csv K=two", 2, "whole number"),
        ("fit lda papers.csv K=2 K=3", 2, "twice"),
        ("fit lda papers.csv K=0", 1, "K"),
        ("fit lda papers.csv Q=3", 1, "Q"),
        ("fit lad papers.csv", 1, "lda"),
        ("fit lda absent.csv", 1, "absent.csv"),
        (f"{FIT} --sweeps -1", 2, "at least 0"),
        (f"{FIT} --column w", 2, "NAME=VALUE"),
        (f"{FIT} --column w=abstract", 1, "abstract"),
        (f"{FIT} --prior 0.5", 2, "name the prior"),
        (f"{FIT} --prior alpha=half", 2, "not a number"),
        (f"{FIT} --prior beta={{0:1}}", 2, "not valid JSON"),
        (f"{FIT} --prior beta=.", 1, "directory"),
        (f"{FIT} {ENDLESS} -o absent/run.nommc", 1, "folder does not exist"),
        (f"{FIT} {ENDLESS} -o ./papers.csv", 2, "also an input"),
        (f"{FIT} {ENDLESS} --checkpoint papers.csv", 2, "also an input"),
        (f"{FIT} --resume", 2, "needs a saved fit"),
        ("fit --resume absent.nommc", 1, "absent.nommc"),
        ("topics papers.csv", 1, "not a saved nommc fit"),
        ("infer run.nommc --predict", 2, "needs new documents"),
        ("explain", 2, "name a model"),
        ("emit lda -o papers.csv", 1, "papers.csv"),
        ("simulate sentence_lda -o corpus.csv", 2, "nested"),
    ],
)
def test_a_mistake_is_a_message_on_stderr_and_changes_no_file(run, line, status, message):
    before = Path("papers.csv").read_bytes()
    printed = run(line, status=status)
    assert message in printed.err
    assert printed.out == ""
    assert (os.listdir(), Path("papers.csv").read_bytes()) == (["papers.csv"], before)


def test_running_out_of_memory_is_a_message(run, monkeypatch):
    monkeypatch.setattr(nommc, "compile", lambda name: bytearray(2**62))
    assert "out of memory" in run("explain lda", status=1).err


def test_a_closed_pipe_ends_quietly():
    with start("simulate lda --documents 2000 --seed 1") as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 141)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_stdout_is_a_message():
    with open("/dev/full", "w") as full:
        process = start("models lda", stdout=full)
    assert (process.communicate()[1], process.returncode) == ("error: No space left on device\n", 1)


def test_control_characters_never_reach_the_terminal(run):
    record = {"id": "d\x1b[2J", "text": ["\x1b]0;title\x07", "a\rb\nc", "\x9b1m"]}
    Path("odd.jsonl").write_text(json.dumps(record))
    printed = run("fit lda odd.jsonl K=2 --sweeps 1 -o run.nommc")
    failed = run("fit lda odd.jsonl --column w=\x1b[2J", status=1)
    reader, writer = pty.openpty()
    start("infer run.nommc", stdout=writer).communicate()
    table = os.read(reader, 10_000).decode().replace("\r\n", "\n")
    os.close(reader), os.close(writer)
    assert len(printed.out.splitlines()) == 2
    assert r"d\x1b[2J" in table
    assert not re.search("[\x1b\x07\r\x9b]", printed.out + failed.err + table)


@pytest.mark.parametrize(
    "line",
    [
        "fit --resume run.nommc --sweeps 80",
        "fit run.nommc --sweeps 80 --resume",
        f"{FIT} --sweeps 80 -o run.nommc --resume",
        f"{FIT} --sweeps 80 --resume run.nommc",
        "fit --resume lda papers.csv K=2 --sweeps 80 -o run.nommc",
        "fit lda --resume papers.csv --sweeps 80 -o run.nommc",
        "fit lda papers.csv --resume K=2 --sweeps 80 --checkpoint run.nommc",
    ],
)
def test_resuming_counts_sweeps_in_total(run, line):
    run(f"{FIT} --sweeps 80 -o whole.nommc")
    run(f"{FIT} --sweeps 33 -o run.nommc")
    assert "Resuming" in run(line).err
    assert_same_chain("run.nommc", "whole.nommc")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit --resume run.nommc K=3", "changed: K"),
        ("fit --resume run.nommc --seed 2 --no-learn", "changed: seed, learn"),
        ("fit pam4 papers.csv -o run.nommc --resume", "changed: model"),
        ("fit --resume run.nommc --sweeps 2", "done 5 already"),
    ],
)
def test_resuming_refuses_other_settings(run, line, message):
    run(f"{FIT} --sweeps 5 -o run.nommc")
    assert message in run(line, status=2).err


def test_resuming_before_anything_was_saved_starts_afresh(run):
    assert "afresh" in run(f"{FIT} --sweeps 5 -o run.nommc --resume").err
    assert nommc.load("run.nommc").sweeps == 5


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_fit_resumes_bit_for_bit(run, ending):
    with start(f"{FIT} {ENDLESS} -q -o run.nommc") as process:
        try:
            wait_until(lambda: has_sweeps("run.nommc"))
        finally:
            process.send_signal(ending)
        errors = process.communicate(timeout=60)[1]
    if ending == signal.SIGINT:
        assert (process.returncode, errors.split(": ")[-1]) == (130, "nommc fit --resume run.nommc\n")
    stopped = nommc.load("run.nommc")
    assert stopped.target == 100_000_000
    run(f"fit --resume run.nommc --sweeps {stopped.sweeps + 70}")
    run(f"{FIT} --sweeps {stopped.sweeps + 70} -o whole.nommc")
    assert_same_chain("run.nommc", "whole.nommc")


def test_an_earlier_fit_survives_until_the_new_one_is_finished(run):
    run(f"{FIT} --sweeps 5 -o run.nommc")
    earlier = Path("run.nommc").read_bytes()
    line = "fit lda papers.csv K=2 --seed 2 -q -o run.nommc"
    with start(f"{line} {ENDLESS}") as process:
        try:
            wait_until(lambda: has_sweeps("run.unfinished.nommc"))
        finally:
            process.send_signal(signal.SIGINT)
        assert "--resume run.unfinished.nommc -o run.nommc" in process.communicate(timeout=60)[1]
    assert Path("run.nommc").read_bytes() == earlier
    run(f"{line} --resume --sweeps {nommc.load('run.unfinished.nommc').sweeps + 1}")
    assert nommc.load("run.nommc").seed == 2
    assert sorted(os.listdir()) == ["papers.csv", "run.nommc"]


def test_ctrl_c_without_an_output_saves_to_a_new_file(run):
    Path("interrupted.nommc").write_text("taken")
    with start(f"{FIT} {ENDLESS}") as process:
        try:
            next(line for line in process.stderr if "/100000000" in line)  # the progress bar
        finally:
            process.send_signal(signal.SIGINT)
        assert "--resume interrupted-2.nommc" in process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert Path("interrupted.nommc").read_text() == "taken"
    assert nommc.load("interrupted-2.nommc").target == 100_000_000
