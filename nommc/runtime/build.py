"""Compile C text to a shared library, through a cache that is private to the user.

An entry is one file, `<key>-<checksum of its bytes>.so`, so a single rename publishes the library together
with the means to verify it, and builders need no lock.
"""

from __future__ import annotations

import hashlib
import importlib.util
import json
import os
import platform
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from cffi import FFI

from nommc.cache import cache_folder, make_private
from nommc.errors import BuildError

FLAGS = (
    *("-O2", "-std=gnu11", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"),
    *("-ftree-vectorize", "-fno-tree-slp-vectorize", "-fPIC", "-shared", "-pthread"),
)
_AVX2 = ("-mavx2", "-mfma", "-mbmi", "-mbmi2", "-mpopcnt")
_AVX512 = ("-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl", "-mprefer-vector-width=512")
SIMD_FLAGS = {"none": (), "avx2": _AVX2, "avx512": _AVX2 + _AVX512}
"""From the lowest level to the highest."""

_WORK_PREFIX = "building-"
_ABANDONED_AFTER_SECONDS = 3600
_COMPILER_ADVICE = "Install gcc or clang, set CC to a compiler, or run: pip install 'nommc[ziglang]'"
_found: dict[str, str] = {}
"""The entry that each key last had, to try before a large cache is searched."""


def build(files: Mapping[str, str]) -> Path:
    """The shared library of a C file and its headers, given as file name -> text."""
    command = [*compiler(), *FLAGS, *SIMD_FLAGS[simd_level()], *_words_of("NOMMC_CFLAGS")]
    texts = sorted((name, _text_digest(text)) for name, text in files.items())
    facts = [texts, command, _identity(command), sys.platform, platform.machine()]
    key = _digest(json.dumps(facts).encode())
    folder = cache_folder()
    try:
        make_private(folder)
        return _find(folder, key) or _publish(folder, key, files, command)
    except OSError as error:
        raise BuildError(
            f"cannot build in {folder}: {error.strerror or error}. Set NOMMC_CACHE to another folder."
        ) from error


def open_library(library: Path, declarations: str) -> tuple[Any, Any]:
    ffi = FFI()
    ffi.cdef(declarations)
    try:
        return ffi, ffi.dlopen(str(library))
    except OSError as error:
        raise BuildError(
            f"cannot load {library}: {error}. Set NOMMC_CACHE to a folder that allows it."
        ) from None


def simd_level() -> str:
    """The best level that this CPU has, or NOMMC_SIMD if that is lower."""
    levels = list(SIMD_FLAGS)
    wanted = os.environ.get("NOMMC_SIMD", "").lower() or levels[-1]
    if wanted not in levels:
        raise BuildError(f"NOMMC_SIMD is {wanted!r}, and must be one of {', '.join(levels)}")
    return min(wanted, _cpu_level(), key=levels.index)


def _cpu_level() -> str:
    extensions = np.show_config(mode="dicts").get("SIMD Extensions", {})
    features = {*extensions.get("baseline", ()), *extensions.get("found", ())}
    # NumPy names single extensions before 2.4, and the x86-64 levels since.
    if features & {"X86_V4", "AVX512_SKX"}:
        return "avx512"
    return "avx2" if "X86_V3" in features or {"AVX2", "FMA3"} <= features else "none"


def compiler() -> list[str]:
    """The command that compiles C: $CC, else cc, else the ziglang package."""
    chosen = _words_of("CC")
    name, *arguments = chosen or ["cc"]
    if program := shutil.which(name):
        return [os.path.abspath(program), *arguments]
    if chosen:
        raise BuildError(f"the C compiler {name!r}, which CC names, was not found. {_COMPILER_ADVICE}")
    if importlib.util.find_spec("ziglang"):
        # Zig would otherwise use all of this CPU's features, which the key does not record.
        return [sys.executable, "-m", "ziglang", "cc", "-mcpu=baseline"]
    raise BuildError(f"no C compiler was found. {_COMPILER_ADVICE}")


def _words_of(variable: str) -> list[str]:
    try:
        return shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise BuildError(f"{variable} cannot be split into arguments: {error}") from None


def _identity(command: list[str]) -> list[tuple[str, int, int]]:
    """What an upgrade changes, without running anything. `ccache gcc` names two programs."""
    programs = [shutil.which(word) for word in command if not word.startswith("-")]
    if "ziglang" in command and (spec := importlib.util.find_spec("ziglang")):
        programs.append(spec.origin)
    paths = [Path(program).resolve() for program in programs if program]
    return [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in paths]


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


@lru_cache(maxsize=64)
def _text_digest(text: str) -> str:
    return _digest(text.encode())


def _entry_name(key: str, library: Path) -> str:
    return f"{key}-{_digest(library.read_bytes())}.so"


def _find(folder: Path, key: str) -> Path | None:
    # A damaged entry is not removed: another process may just have replaced it and be about to load it.
    def entries() -> Iterator[Path]:
        if key in _found:
            yield folder / _found[key]
        yield from sorted(folder.glob(f"{key}-*.so"))

    for entry in entries():
        with suppress(OSError):
            if entry.name == _entry_name(key, entry):
                _found[key] = entry.name
                return entry
    return None


def _publish(folder: Path, key: str, files: Mapping[str, str], command: list[str]) -> Path:
    _remove_abandoned(folder)
    with tempfile.TemporaryDirectory(prefix=_WORK_PREFIX, dir=folder, ignore_cleanup_errors=True) as name:
        work = Path(name)
        for file, text in files.items():
            if Path(file).name != file:
                raise BuildError(f"{file!r} is not a plain file name")
            (work / file).write_text(text, encoding="utf-8")
        library = work / "kernel.so"
        sources = [f"./{file}" for file in files if file.endswith(".c")]
        _run([*command, "-o", library.name, *sources, "-lm"], work)
        if not library.exists():
            raise BuildError(f"the C compiler {command[0]} wrote no library. {_COMPILER_ADVICE}")
        library.chmod(0o700)
        return library.replace(folder / _entry_name(key, library))


def _remove_abandoned(folder: Path) -> None:
    for work in folder.glob(f"{_WORK_PREFIX}*"):
        with suppress(OSError):
            if time.time() - work.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                shutil.rmtree(work)


def _run(command: list[str], work: Path) -> None:
    """Run the compiler in a process group of its own, so that an interrupt ends its children too."""
    try:
        process = subprocess.Popen(
            command,
            cwd=work,
            env=os.environ | {"TMPDIR": str(work)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            process_group=0,
        )
    except OSError as error:
        raise BuildError(f"cannot run {command[0]}: {error.strerror}. {_COMPILER_ADVICE}") from error
    with process:
        try:
            output = process.communicate()[0].decode(errors="replace")
        except BaseException:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            raise
    if process.returncode:
        raise BuildError(
            f"the C compiler failed with status {process.returncode}:\n{shlex.join(command)}\n"
            f"{output[:4000].rstrip()}\nIf the compiler is at fault: {_COMPILER_ADVICE}"
        )
