"""Generated kernels as C: clean under the compiler's warnings and sanitizers, and the same on every CPU."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from enumeration import SHIPPED
from test_primitives import LEVELS

import nommc
from nommc.runtime.build import compiler

SIZES = {"K": 19, "X": 7, "Y": 17, "G": 2}
SANITIZED = """
import os, sys
from test_kernels import run
from scripts import numbered_case

del os.environ["LD_PRELOAD"]  # The compiler would run under the sanitizer too.
for name in sys.argv[1:]:
    if name.isdigit():
        fit = numbered_case(int(name)).fit(groups=3, threads=2, sweeps=20)
    else:
        fit = run(name, threads=2)
    print(name, fit.sweeps)
"""


def sizes_of(model):
    return {name: size for name, size in SIZES.items() if name in model.network.ranges}


def run(name, threads=1, groups=5):
    model = nommc.compile(name)
    data = model.simulate(documents=60, length=25, seed=1, **sizes_of(model)).data
    return model.fit(data, sweeps=12, seed=1, groups=groups, threads=threads, learn=False, **sizes_of(model))


@pytest.mark.parametrize("name", SHIPPED)
def test_emitted_code_compiles_with_no_flags_and_no_warnings(name, tmp_path):
    model = nommc.compile(name)
    (source,) = (path for path in model.emit(tmp_path, **sizes_of(model)) if path.match("model_*.c"))
    result = subprocess.run(
        [*compiler(), "-Wall", "-Wextra", "-Werror", "-c", source],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr


def test_names_that_mean_something_in_c_stay_the_scripts_own():
    script = """
    model = main
    data:
      errno : words(text)
    sequences:
      errno, int, chain : m, pos
    ranges:
      int : NULL = 2
      chain : STEPS = 3
    network:
      m >> lane | for >> int
      m, int >> sweep | by[int] >> chain
      chain >> memset | vec >> errno
    """
    texts = [["a", "b", "a"], ["b", "c"]]
    fit = nommc.compile(script).fit(texts, sweeps=5, seed=1)
    plain = nommc.compile("pam4").fit(texts, X=2, Y=3, sweeps=5, seed=1)
    assert fit.log_joint() == pytest.approx(plain.log_joint())


@pytest.mark.skipif(len(LEVELS) < 2, reason="this CPU has one vector width")
@pytest.mark.parametrize("name", ["lda", "atm", "hpam2", "slda", "sentence_lda"])
@pytest.mark.parametrize("groups", [5, 9])
def test_every_vector_width_and_optimisation_level_gives_the_same_chain(name, groups, monkeypatch):
    """The first is built with the suite's quick flags, and the others with a user's."""
    states = []
    for level in (LEVELS[-1], *LEVELS):
        monkeypatch.setenv("NOMMC_SIMD", level)
        fit = run(name, groups=groups)
        states.append(np.concatenate([fit.state(variable.name) for variable in fit.model.network.hidden]))
        monkeypatch.delenv("NOMMC_CFLAGS", raising=False)
    assert all(np.array_equal(states[0], state) for state in states)


@pytest.mark.parametrize("part", range(2))
def test_kernels_are_clean_under_the_address_and_undefined_behaviour_sanitizers(part):
    runtime = subprocess.run(
        [*compiler(), "-print-file-name=libasan.so"], capture_output=True, text=True
    ).stdout.strip()
    if not os.path.isabs(runtime):
        pytest.skip("the compiler has no libasan.so to preload")
    names = [*SHIPPED, *map(str, range(6))][part::2]
    environment = os.environ | {
        "LD_PRELOAD": runtime,
        "ASAN_OPTIONS": "detect_leaks=0:malloc_context_size=0",
        "NOMMC_CFLAGS": "-O0 -fsanitize=address,undefined -fno-sanitize-recover=all",
        "PYTHONPATH": str(Path(__file__).parent),
    }
    result = subprocess.run(
        [sys.executable, "-c", SANITIZED, *names], env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr[:3000]
    assert result.stdout.split()[::2] == names
