"""Each equivalent in the page for newcomers runs."""

import re
import shlex
from pathlib import Path

from nommc.cli import main
from nommc.export.mallet import IMPORT

DOCS = Path(__file__).parents[2] / "docs"


def test_every_call_in_the_tables_runs_in_order(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    page = (DOCS / "migrating.md").read_text("utf-8")
    names = {"map": lambda function, values: [function(value) for value in values]}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    calls = re.findall(r"\| `([^`]+)` \|$", page, re.MULTILINE)
    assert len(calls) == len(re.findall(r"^\| `", page, re.MULTILINE))
    for call in calls:
        if call.startswith("nommc "):
            assert main(shlex.split(call)[1:]) == 0, (call, capsys.readouterr().err)
        else:
            exec(call, names)


def test_the_manual_imports_into_mallet_as_the_tests_do():
    assert IMPORT in (DOCS / "export.md").read_text("utf-8")
