"""Whole kernels, built for 64-bit Arm and run under emulation, give the chain that plain C gives here."""

import os
import shlex
import shutil
import subprocess

import numpy as np
import pytest
from test_kernels import sizes_of

import nommc
from nommc.emit.kernel import emit
from nommc.runtime.build import FLAGS

COMPILER = shlex.split(os.environ.get("NOMMC_TEST_ARM_CC", "aarch64-linux-gnu-gcc"))
SWEEPS = 6
pytestmark = pytest.mark.skipif(
    not (shutil.which(COMPILER[0]) and shutil.which("qemu-aarch64")),
    reason="needs aarch64-linux-gnu-gcc and qemu-aarch64",
)

# Every member of the struct is an integer or a pointer. Each comes as its size, or -1, and then its value.
PROGRAM = """
#include <stdio.h>
#include <stdlib.h>
#include "kernel.h"
#include "nomm_vector.h"
#ifndef WITH_NEON
#error the NEON primitives are not in use
#endif

int main(int count, char **arguments) {
  enum { MEMBERS = sizeof(Chain) / 8 };
  union { Chain chain; char *member[MEMBERS]; } it;
  int64_t size[MEMBERS];
  for (int at = 0; at < MEMBERS; at++) {
    fread(size + at, 1, 8, stdin);
    if (size[at] < 0) fread(it.member + at, 1, 8, stdin);
    else fread(it.member[at] = aligned_alloc(64, size[at] / 64 * 64 + 320), 1, size[at], stdin);
  }
  for (it.chain.sweep = 1; it.chain.sweep <= atoi(arguments[1]); it.chain.sweep++) nomm_sweep(&it.chain, 2);
  for (char **name = arguments + 2; *name; name++)
    fwrite(it.member[atoi(*name)], 1, size[atoi(*name)], stdout);
}
"""


def dump(chain, fields):
    for field in fields:
        key = field.kind, field.args
        if key in chain._arrays:
            yield np.int64(chain._arrays[key].nbytes).tobytes() + chain._arrays[key].tobytes()
        else:  # an integer, or a null pointer
            yield np.int64([-1, getattr(chain._struct, chain._fields[key][0]) or 0]).tobytes()


@pytest.mark.parametrize(
    ("name", "sizes"),
    [("lda", {}), ("lda", {"K": 200}), ("lda", {"K": 1000}), ("atm", {}), ("hpam2", {}), ("slda", {})],
)
def test_neon_gives_the_same_chain_as_plain_c(name, sizes, tmp_path, monkeypatch):
    monkeypatch.setenv("NOMMC_SIMD", "none")
    model = nommc.compile(name)
    data = model.simulate(documents=80, length=120, seed=1, **sizes_of(model)).data
    fit = model.fit(data, sweeps=0, seed=1, groups=5, threads=2, learn=False, **sizes_of(model) | sizes)
    chain, kernel = fit._chain, emit(fit._chain.plan)
    for file, text in (kernel.files | {"main.c": PROGRAM}).items():
        (tmp_path / file).write_text(text)
    flags = [flag for flag in FLAGS if flag not in ("-shared", "-fPIC")]
    subprocess.run([*COMPILER, *flags, "-static", "main.c", "kernel.c", "-lm"], cwd=tmp_path, check=True)

    states = {at: chain.stored[f.args[0]] for at, f in enumerate(kernel.fields) if f.kind == "state"}
    start = b"".join(state.tobytes() for state in states.values())
    emulated = subprocess.run(
        ["qemu-aarch64", tmp_path / "a.out", *map(str, [SWEEPS, *states])],
        input=b"".join(dump(chain, kernel.fields)),
        stdout=subprocess.PIPE,
        check=True,
    ).stdout
    fit.sweep(SWEEPS)
    assert emulated == b"".join(state.tobytes() for state in states.values()) != start
