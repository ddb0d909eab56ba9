import os
import shlex
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from nommc.runtime import build

settings.register_profile(
    "repeatable", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")

# A shell starts a background job with Ctrl-C ignored, and the tests of interruption would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def learning_from_toys(monkeypatch):
    monkeypatch.setattr("nommc.runtime.dirichlet.FEWEST_DRAWS", 0)


@pytest.fixture
def optimised(monkeypatch):
    """For tests that sample for longer than they compile."""
    if "intrinsics.h" in os.environ.get("NOMMC_CFLAGS", ""):
        monkeypatch.delenv("NOMMC_CFLAGS")


def pytest_configure(config):
    """Keep kernels out of the user's cache. Workers and subprocesses inherit the folder."""
    if not os.environ.get("NOMMC_CACHE"):
        cache = tempfile.TemporaryDirectory(prefix="nommc-tests-", ignore_cleanup_errors=True)
        os.environ["NOMMC_CACHE"] = cache.name
        config.add_cleanup(cache.cleanup)
        build_quickly(Path(cache.name))


def build_quickly(folder):
    """Most of the suite's time is compiling. The chain is the same at -Og, as test_kernels.py shows, and half
    of a tiny kernel's build is reading immintrin.h. With other flags, gcc reads the header itself."""
    version = subprocess.run([*build.compiler(), "--version"], capture_output=True, text=True).stdout
    if "NOMMC_CFLAGS" in os.environ or "Free Software" not in version or build.simd_level() == "none":
        return
    header = folder / "intrinsics.h"
    header.write_text("#if defined(__AVX2__)\n#include <immintrin.h>\n#endif\n")
    flags = [flag for flag in (*build.FLAGS, *build.SIMD_FLAGS[build.simd_level()]) if flag != "-shared"]
    subprocess.run([*build.compiler(), *flags, "-Og", "-c", header], check=True)
    os.environ["NOMMC_CFLAGS"] = shlex.join(["-Og", "-include", str(header)])
