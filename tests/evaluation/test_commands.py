import io

import pandas as pd
import pytest
from planted import fitted, papers

from nommc.cli import main
from nommc.cli.evaluating import TABLES


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    fitted("ett1").save("one.nommc")
    fitted("ett1", seed=2).save("two.nommc")
    pd.DataFrame(papers(40, seed=1)).to_json("new.jsonl", orient="records", lines=True)

    def call(line, status=0):
        assert main(line.split()) == status
        return capsys.readouterr()

    return call


def test_the_summary_states_its_units_and_agrees_with_python(run):
    out = run("evaluate one.nommc new.jsonl --baselines --to csv").out
    summary = pd.read_csv(io.StringIO(out), index_col="measure")
    assert summary["value"]["heldout"] == pytest.approx(fitted("ett1").heldout("new.jsonl").sum())
    assert summary["unit"]["heldout"] == "nats"
    assert summary["value"]["unigram_per_token"] < summary["value"]["per_token"]
    assert "coherence" in run("evaluate one.nommc").out


EXAMPLES = {
    "summary": ("new.jsonl", "completion_perplexity"),
    "documents": ("new.jsonl", "p39"),
    "tokens": ("new.jsonl", "log_probability"),
    "idf": ("new.jsonl --against two.nommc --plot idf.svg", "two.nommc"),
    "topics": ("--reference new.jsonl --window 5", "npmi"),
    "frex": ("-n 2", "apple"),
    "top-documents": ("", "share"),
    "phrases": ("", "count"),
    "intrusion": ("--key key.csv", "question"),
    "distances": ("--against two.nommc --max-idf 2", "0.0000"),
    "alignment": ("--against two.nommc", "similarity"),
    "rhat": ("--against two.nommc", "log_joint"),
    "features": ("new.jsonl", "dan"),
    "feature-ranks": ("new.jsonl --noise dan", "noise_rank"),
    "similarity": ("--like ann -n 1", "dan"),
    "query": ("--query iron --query c=metal -n 1", "bob"),
    "tags": ("new.jsonl", "bird"),
    "tag-information": ("", "bits"),
}


@pytest.mark.parametrize("name", TABLES)
def test_each_table_prints(run, name):
    arguments, expected = EXAMPLES[name]
    assert expected in run(f"evaluate one.nommc {arguments} --show {name}").out


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("evaluate one.nommc --show documents", "needs new documents"),
        ("evaluate one.nommc new.jsonl --show frex", "no use for DATA"),
        ("evaluate one.nommc -o one.nommc", "would be destroyed"),
        ("choose new.jsonl K=3", "one or more models"),
        ("choose lda new.jsonl K=3,x", "whole number"),
    ],
)
def test_a_misuse_is_named(run, line, reason):
    assert reason in run(line, 2).err


def test_choose_prints_a_summary_and_writes_every_fit_and_a_plot(run, tmp_path):
    out = run("choose lda atm new.jsonl K=3 --seeds 2 --sweeps 30 --test 0.2 -o fits.csv --plot fits.svg").out
    assert [line.split()[0] for line in out.splitlines()] == ["model", "ATM", "LDA"]
    assert len(pd.read_csv(tmp_path / "fits.csv")) == 4
    assert "nats a token" in (tmp_path / "fits.svg").read_text()
