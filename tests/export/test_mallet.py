import gzip
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from cases import CASES
from themes import documents, texts

import nommc
from nommc import export
from nommc.cli import main
from nommc.export.mallet import IMPORT

LDA = nommc.compile("lda")
STATE = """\
#doc source pos typeindex type topic
#alpha : 0.5 1.25 2.0E-4\x20
#beta : 0.02
0 NA 0 0 zinc 1
0 NA 1 1 café 0
0 NA 2 0 zinc 1
2 NA 0 2 the 0
2 NA 1 1 café 0
"""
needs_mallet = pytest.mark.skipif(not shutil.which("mallet"), reason="MALLET is not on PATH")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def started(text=STATE, name="state.txt", model=LDA, **options):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return model.fit(start=name, **{"sweeps": 0, "seed": 1} | options)


def words(fit):
    return [fit.labels("w")[term] for term in fit.state("w")]


def unzipped(path):
    return gzip.decompress(Path(path).read_bytes()).decode()


def mallet(line):
    environment = os.environ | {"JAVA_TOOL_OPTIONS": "-Dfile.encoding=UTF-8", "LC_ALL": "C.UTF-8"}
    done = subprocess.run(shlex.split(line), capture_output=True, text=True, env=environment)
    assert done.returncode == 0 and "Exception" not in done.stderr, done.stderr


def assert_same_results(ours):
    """MALLET gives a document of under two tokens two random topics, so its row is not compared."""
    assert Path(ours, "topic-keys.txt").read_text() == Path("keys.txt").read_text()
    paths = (Path(ours, "doc-topics.txt"), Path("shares.txt"), Path(ours, "corpus.txt"))
    for *pair, tokens in zip(*(path.read_text().splitlines() for path in paths), strict=True):
        one, other = (line.split("\t") for line in pair)
        assert one[:2] == other[:2]
        if " " in tokens.split("\t")[2]:
            np.testing.assert_allclose(np.array(one[2:], float), np.array(other[2:], float), rtol=1e-12)


OUTPUTS = "--output-state after.gz --output-doc-topics shares.txt --output-topic-keys keys.txt"


@needs_mallet
def test_mallet_continues_from_our_state_and_reports_what_we_do():
    awkward = [["New York", "New_York", ",", "हिन्दी", "#1"], [], ["cat"]]
    data = {"id": [f"doc {n}" for n in range(43)], "text": awkward + documents()}
    export.write_mallet(LDA.fit(data, K=3, sweeps=30, seed=1), "out")
    mallet(f"{IMPORT} --input out/corpus.txt --output corpus.mallet")
    mallet(
        "mallet train-topics --input corpus.mallet --input-state out/state.gz --num-topics 3 "
        f"--num-iterations 0 {OUTPUTS}"
    )
    ours, theirs = (unzipped(path).splitlines() for path in ("out/state.gz", "after.gz"))
    assert ours[3:] == theirs[3:]
    for one, other in zip(ours[1:3], theirs[1:3], strict=True):
        assert list(map(float, one.split()[2:])) == list(map(float, other.split()[2:]))
    assert_same_results("out")


@needs_mallet
def test_a_fit_from_mallets_state_has_its_counts_and_priors():
    Path("in.txt").write_text(
        "".join(f"d{n}\tX\t{text}\n" for n, text in enumerate(["", *texts(), "café au lait"]))
    )
    mallet("mallet import-file --keep-sequence --input in.txt --output corpus.mallet")
    mallet(
        "mallet train-topics --input corpus.mallet --num-topics 3 --num-iterations 60 --optimize-interval 10 "
        f"--optimize-burn-in 20 --random-seed 1 --topic-word-weights-file weights.txt {OUTPUTS}"
    )
    fit = LDA.fit("in.txt", start="after.gz", sweeps=0)
    assert list(fit.hyper("alpha")) == list(map(float, unzipped("after.gz").splitlines()[1].split()[2:]))
    theirs = {
        (int(k), w): float(x) for k, w, x in map(str.split, Path("weights.txt").read_text().splitlines())
    }
    ours = export.frame(fit, "phi").set_index(["z", "w"])["count"] + fit.hyper("beta")
    assert ours.to_dict() == pytest.approx(theirs, rel=1e-12)
    export.write_mallet(fit, "out")
    assert_same_results("out")


def test_a_state_gives_tokens_topics_and_priors():
    fit = started()
    assert fit.sizes == {"K": 3, "V": 3, "M": 3} and words(fit) == ["zinc", "café", "zinc", "the", "café"]
    assert list(fit.state("z")) == [1, 0, 1, 0, 0]
    assert list(fit.hyper("alpha")) == [0.5, 1.25, 2e-4] and fit.hyper("beta") == 0.02


def test_the_files_are_written_in_mallets_formats():
    export.write_mallet(started(STATE.replace("2.0E-4", "0.25")), "out")
    assert unzipped("out/state.gz") == STATE.replace("2.0E-4", "0.25")
    assert Path("out/topic-keys.txt").read_text() == "0\t0.5\tcafé the \n1\t1.25\tzinc \n2\t0.25\t\n"
    shares = "0\t0\t0.3\t0.65\t0.05\n1\t1\t0.25\t0.625\t0.125\n2\t2\t0.625\t0.3125\t0.0625\n"
    assert Path("out/doc-topics.txt").read_text() == shares
    assert Path("out/corpus.txt").read_text() == "0\tNA\tzinc café zinc\n1\tNA\t\n2\tNA\tthe café\n"


def test_a_chain_that_goes_out_and_comes_back_has_the_same_log_joint():
    fit = LDA.fit([["a b", "a_b", "a\tb"], *documents()], K=3, sweeps=30, seed=1)
    export.write_mallet(fit, "out")
    assert LDA.fit(start="out/state.gz", sweeps=0).log_joint() == pytest.approx(fit.log_joint(), rel=1e-12)


@pytest.mark.parametrize(
    "saved",
    [
        gzip.compress(STATE.encode()),
        STATE.replace("\n", "\r\n").encode("utf-8-sig"),
        STATE.encode("cp1252"),
        STATE.replace("\n", " \n\n").rstrip(),
    ],
    ids=["compressed under any name", "Windows", "Latin", "spaces and blank lines"],
)
def test_a_state_reads_the_same_however_it_was_saved(saved):
    assert words(started(saved)) == words(started()) and started(saved).log_joint() == started().log_joint()


def test_sources_are_ids_and_they_and_terms_may_hold_spaces():
    fit = started(
        "0 My Files/a 1.txt 0 0 new york 1\n0 My Files/a 1.txt 1 1 route 66 0\n1 b 0 0 new york 2\n"
    )
    assert fit.corpus.ids == ("My Files/a 1.txt", "b") and words(fit) == ["new york", "route 66", "new york"]
    assert fit.sizes["K"] == 3


def test_data_gives_the_other_columns_and_another_script_takes_the_topics():
    data = {"id": list("abc"), "text": ["Zinc, café: zinc", "", "The café"], "authors": ["p", "p", "q; r"]}
    fit = started(model=nommc.compile("atm"), data=data, priors={"beta": 0.5})
    assert fit.corpus.ids == ("a", "b", "c") and words(fit) == words(started())
    assert list(fit.state("z")) == [1, 0, 1, 0, 0] and fit.hyper("beta") == 0.5
    assert fit.transform({"text": ["The zinc"], "authors": ["p"]}).shape == (1, 3)


def test_data_that_is_not_what_mallet_read_is_noticed():
    with pytest.warns(UserWarning, match="may not be what MALLET read"):
        started(data=["the café", "", "zinc café zinc"])
    with pytest.warns(UserWarning, match="no tokens for the last 1 row"):
        assert started(data=["zinc café", "", "the café", "the"]).sizes["M"] == 4
    with pytest.raises(nommc.DataError, match="has 3 documents, and the data 2"):
        started(data=["zinc café", "the café"])


@pytest.mark.parametrize(
    ("old", "new", "options", "message"),
    [
        ("0 NA 1 1 café 0\n", "", {}, "line 5: expected position 1 of document 0"),
        ("2 NA 0 2", "0 NA 0 2", {}, "line 7: expected position 3"),
        ("1 1 café 0\n0", "1 1 café 3\n0", {}, "line 5: the topic is 3, and alpha is for 3"),
        ("2 the", "2 zinc", {}, "both spelt 'zinc'"),
        ("2 the", "1 the", {}, "term 1 is 'the' here"),
        ("2 NA 1 1 café 0\n", "2 NA 1 1 ca", {}, "line 8: expected a term's number"),
        ("0.02", "NaN", {}, "line 3: beta must be one number"),
        ("1.25", "1,25", {}, "line 2: alpha must be numbers"),
        ("2 NA 0", "99999999999 NA 0", {}, "too many documents"),
        (STATE, "0\td1\t0.5\t0.5\n", {}, "expected a line of a MALLET state"),
        (STATE, "", {}, "has no tokens"),
        ("", "", {"K": 4}, "has 3 topics, so K cannot be 4"),
        ("", "", {"vocabulary": ["zinc", "café"]}, "lacks the terms of 1"),
        ("", "", {"model": nommc.compile("mixture")}, "no such variable"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_state_that_cannot_be_used_is_refused_with_the_cause(old, new, options, message):
    with pytest.raises(nommc.Error, match=message):
        started(STATE.replace(old, new), **options)


def test_the_topics_of_another_script_are_exported_with_a_warning():
    fit = CASES["hpam2"].fit(sweeps=2)
    with pytest.warns(UserWarning, match="plain LDA"):
        export.write_mallet(fit, "out")
    back = LDA.fit(start="out/state.gz", sweeps=0)
    np.testing.assert_allclose(back.estimate("phi"), fit.estimate("phi"))


def test_the_commands_start_from_a_state_resume_and_export(capsys):
    expected = started(sweeps=5)
    assert main(["fit", "lda", "state.txt"]) == 1 and "--start" in capsys.readouterr().err
    assert main(["fit", "lda", "--start", "state.txt", "-o", "state.txt"]) == 2
    for sweeps in "35":
        assert (
            main(f"fit lda --start state.txt --seed 1 --sweeps {sweeps} -o run.nommc --resume".split()) == 0
        )
    assert main(["export", "run.nommc", "--to", "mallet", "-o", "out"]) == 0
    assert [int(line[-1]) for line in unzipped("out/state.gz").splitlines()[3:]] == list(expected.state("z"))
