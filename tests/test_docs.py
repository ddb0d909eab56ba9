"""The manual's examples run, its links lead somewhere, and its generated page is current."""

import re
import runpy
from pathlib import Path

import pandas as pd
import pytest

import nommc

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def text_of(page):
    return page.read_text("utf-8")


@pytest.mark.parametrize("page", [p for p in PAGES if EXAMPLE.search(text_of(p))], ids=lambda page: page.name)
def test_the_examples_of_a_page_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = text_of(page), {}
    for example in EXAMPLE.finditer(text):
        # The padding makes a traceback show the page's own line.
        exec(compile("\n" * text.count("\n", 0, example.start(1)) + example[1], page, "exec"), names)
    assert names["nommc"] is nommc


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_page_and_a_heading(page):
    for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", EXAMPLE.sub("", text_of(page))):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_gallery_is_current():
    page = runpy.run_path(str(ROOT / "docs/gallery.py"))["page"]()
    assert text_of(ROOT / "docs/gallery.md") == page, "run python docs/gallery.py"


def test_the_reference_names_every_public_member():
    reference = text_of(ROOT / "docs/python.md")
    members = [name for kind in (nommc.Model, nommc.Fit) for name in vars(kind) if not name.startswith("_")]
    assert [name for name in [*members, *nommc.__all__] if not re.search(rf"[`.]{name}\b", reference)] == []


@pytest.mark.parametrize(
    ("script", "model", "file", "result"),
    [
        ("movie_ratings", "slda", "movie-scale", "held-out R²"),
        ("cora_links", "rtm", "cora", "mean rank"),
        ("nips_authors", "atm", "nips", "mean rank"),
    ],
)
def test_a_held_out_example_runs_on_a_simulated_corpus(
    script, model, file, result, tmp_path, monkeypatch, capsys
):
    data = nommc.compile(model).simulate(documents=60, length=20, K=3, V=30, seed=1).data
    pd.DataFrame(data).assign(tokens=data["text"]).to_json(
        tmp_path / f"{file}.jsonl.gz", orient="records", lines=True
    )
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.setattr("sys.argv", [script, str(tmp_path), "--topics", "3", "--sweeps", "30"])
    runpy.run_path(str(ROOT / "examples" / f"{script}.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert printed.count(result) >= 2 and "nan" not in printed
