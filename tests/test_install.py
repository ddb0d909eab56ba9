"""The package as users get it: built, installed and run outside the checkout."""

import os
import shutil
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir"]


def run(*command, cwd):
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONPATH" and not k.startswith("GIT_")}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    """A copy, because building writes into the tree."""
    copy = tmp_path / "source"
    for name in ("nommc", "grammars", "models", "templates"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    return copy


def wheel(source):
    run(*PIP, "wheel", *OFFLINE, "--wheel-dir", "dist", ".", cwd=source)
    return next(source.glob("dist/*.whl"))


def git_url(source):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], ["commit", "--no-verify", "-m", "Copy"]):
        run("git", *identity, *command, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_installed_copy_fits_a_model(tmp_path, source, package):
    home = tmp_path / "env"
    venv.create(home, symlinks=True)
    # Borrow the dependencies. A folder named in a .pth file does not have its own .pth files run, so the
    # editable install of the checkout stays out of reach.
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(home)}))
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    python = home / "bin" / "python"
    run(python, *PIP[1:], "install", *OFFLINE, "--ignore-installed", package(source), cwd=tmp_path)
    shutil.rmtree(source)

    where = run(python, "-c", "import nommc.models; print(nommc.models.__file__)", cwd=tmp_path)
    assert Path(where.strip()).is_relative_to(packages)
    (tmp_path / "pets.csv").write_text("text\nthe cat and the dog\na dog and a horse\n")
    words = "fit", "lda", "pets.csv", "K=2", "--sweeps", "5", "--seed", "1"
    topics = run(home / "bin" / "nommc", *words, cwd=tmp_path)
    assert set(topics.split()) == {"0", "1", "cat", "dog", "horse"}
