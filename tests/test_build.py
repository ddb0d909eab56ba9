import fcntl
import os
import signal
import subprocess
import sys

import cffi
import numpy as np
import pytest
from processes import python, wait_until

from nommc.cache import cache_folder
from nommc.errors import BuildError
from nommc.runtime.build import build, simd_level

FILES = {"k.c": '#include "k.h"\nint answer(void) { return ANSWER; }\n', "k.h": "#define ANSWER 42\n"}
BUILD_AND_CALL = f"""
import ctypes
from nommc.runtime.build import build
print(ctypes.CDLL(str(build({FILES!r}))).answer())
"""
VECTOR_BITS = """
#if defined(__AVX512F__)
#define ANSWER 512
#elif defined(__AVX2__)
#define ANSWER 256
#else
#define ANSWER 0
#endif
"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NOMMC_CACHE", str(tmp_path / "cache"))
    for variable in ("CC", "NOMMC_SIMD", "NOMMC_CFLAGS"):
        monkeypatch.delenv(variable, raising=False)
    return tmp_path / "cache"


@pytest.fixture
def use_compiler(tmp_path, monkeypatch):
    def install(script):
        program = tmp_path / "my cc"
        program.write_text(script)
        program.chmod(0o700)
        monkeypatch.setenv("CC", f"'{program}'")

    return install


@pytest.fixture
def stuck_build(tmp_path, use_compiler):
    """A process in the middle of a build, whose compiler has a child that holds a lock while it lives."""
    use_compiler(
        f"#!{sys.executable}\nimport fcntl, os, time\n"
        "if os.fork(): os.wait()\n"
        f"lock = open({str(tmp_path / 'lock')!r}, 'w'); fcntl.flock(lock, fcntl.LOCK_EX)\n"
        "print(os.getpgrp(), file=lock, flush=True); time.sleep(600)\n"
    )
    lock = tmp_path / "lock"
    with python("-c", BUILD_AND_CALL) as process:
        wait_until(lambda: lock.exists() and lock.read_text())
        yield process, lock
        process.kill()
        if is_held(lock):
            os.killpg(int(lock.read_text()), signal.SIGKILL)


def is_held(lock):
    with lock.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def answer(library):
    ffi = cffi.FFI()
    ffi.cdef("int answer(void);")
    return ffi.dlopen(str(library)).answer()


def test_a_source_and_its_header_become_a_library(cache):
    library = build(FILES)
    assert answer(library) == 42
    assert list(cache.iterdir()) == [library]


def test_a_warm_cache_starts_no_process(monkeypatch):
    library = build(FILES)
    monkeypatch.delattr(subprocess, "Popen")
    assert build(FILES) == library


def test_a_changed_header_is_a_new_library():
    build(FILES)
    assert answer(build(FILES | {"k.h": "#define ANSWER 7\n"})) == 7


@pytest.mark.parametrize(("variable", "form"), [("CC", "cc -DANSWER={}"), ("NOMMC_CFLAGS", "-DANSWER={}")])
def test_arguments_from_the_environment_are_used_and_keyed(monkeypatch, variable, form):
    for value in (1, 2):
        monkeypatch.setenv(variable, form.format(value))
        assert answer(build(FILES | {"k.h": ""})) == value


def test_an_upgraded_compiler_builds_again(use_compiler):
    for value in (1, 20):
        use_compiler(f'#!/bin/sh\nexec cc -DANSWER={value} "$@"\n')
        assert answer(build(FILES | {"k.h": ""})) == value


@pytest.mark.parametrize("wanted", ["none", "avx2", "avx512"])
def test_the_simd_level_reaches_the_compiler(monkeypatch, wanted):
    monkeypatch.setenv("NOMMC_SIMD", wanted)
    bits = {"none": 0, "avx2": 256, "avx512": 512}
    assert answer(build(FILES | {"k.h": VECTOR_BITS})) == bits[simd_level()] <= bits[wanted]


@pytest.mark.parametrize(
    ("extensions", "level"),
    [
        ({"baseline": ["X86_V2"], "found": ["X86_V3", "X86_V4"]}, "avx512"),
        ({"baseline": ["X86_V3"], "not found": ["X86_V4"]}, "avx2"),
        ({"baseline": ["SSE2"], "found": ["FMA3", "AVX2", "AVX512F", "AVX512_SKX"]}, "avx512"),
        ({"baseline": ["SSE2"], "found": ["FMA3", "AVX2", "AVX512F", "AVX512_KNL"]}, "avx2"),
        ({"baseline": ["SSE2"], "found": ["AVX"]}, "none"),
        ({"baseline": ["NEON", "ASIMD"]}, "none"),
    ],
)
def test_the_level_never_exceeds_the_cpu(monkeypatch, extensions, level):
    monkeypatch.setattr(np, "show_config", lambda mode: {"SIMD Extensions": extensions})
    monkeypatch.setenv("NOMMC_SIMD", "avx512")
    assert simd_level() == level


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("NOMMC_SIMD", "sse9", "none, avx2, avx512"),
        ("NOMMC_CFLAGS", "'open", "NOMMC_CFLAGS cannot be split"),
        ("CC", "no-such-compiler", r"no-such-compiler.*nommc\[ziglang\]"),
        ("CC", "true", "wrote no library"),
    ],
)
def test_a_bad_setting_is_named(monkeypatch, variable, value, message):
    monkeypatch.setenv(variable, value)
    with pytest.raises(BuildError, match=message):
        build(FILES)


def test_without_any_compiler_the_error_names_the_extra(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setitem(sys.modules, "ziglang", None)
    with pytest.raises(BuildError, match=r"nommc\[ziglang\]"):
        build(FILES)


def test_zig_serves_a_machine_without_cc_and_obeys_the_simd_level(monkeypatch, tmp_path):
    pytest.importorskip("ziglang")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("NOMMC_SIMD", "none")
    assert answer(build(FILES | {"k.h": VECTOR_BITS})) == 0


def test_a_failed_build_shows_the_compilers_words_and_leaves_nothing(cache):
    with pytest.raises(BuildError, match="planted"):
        build({"k.c": "#error planted\n"})
    assert not list(cache.iterdir())


def test_a_file_name_cannot_leave_the_build_folder():
    with pytest.raises(BuildError, match="plain file name"):
        build({"../k.c": ""})


def test_the_cache_is_private_whatever_the_umask(cache):
    previous = os.umask(0)
    try:
        library = build(FILES)
    finally:
        os.umask(previous)
    assert cache.stat().st_mode & 0o777 == library.stat().st_mode & 0o777 == 0o700


def test_the_default_cache_is_in_the_users_home(monkeypatch, tmp_path):
    monkeypatch.delenv("NOMMC_CACHE")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert cache_folder().is_relative_to(tmp_path)


@pytest.mark.parametrize("mode", [0o770, 0o1777])
def test_a_cache_that_others_can_write_is_refused(cache, mode):
    build(FILES)
    cache.chmod(mode)
    with pytest.raises(BuildError, match="other users can write"):
        build(FILES)


def test_another_users_cache_is_refused(monkeypatch):
    build(FILES)
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    with pytest.raises(BuildError, match="another user"):
        build(FILES)


def test_a_cache_that_cannot_be_made_names_the_setting(cache):
    cache.write_text("a file")
    with pytest.raises(BuildError, match="NOMMC_CACHE"):
        build(FILES)


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[::-1]])
def test_a_damaged_entry_is_rebuilt(damage):
    library = build(FILES)
    library.write_bytes(damage(library.read_bytes()))
    assert answer(build(FILES)) == 42


def test_eight_processes_build_one_library_at_once(cache):
    processes = [python("-c", BUILD_AND_CALL) for _ in range(8)]
    assert [process.communicate() for process in processes] == [("42\n", "")] * 8
    assert {path.suffix for path in cache.iterdir()} == {".so"}


def test_ctrl_c_ends_the_compiler_and_its_children(cache, stuck_build):
    process, lock = stuck_build
    process.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in process.communicate(timeout=60)[1]
    wait_until(lambda: not is_held(lock))
    assert not list(cache.iterdir())


def test_a_killed_build_blocks_nothing_and_is_cleaned_up_later(cache, stuck_build, monkeypatch):
    stuck_build[0].kill()
    (leftover,) = cache.iterdir()
    monkeypatch.delenv("CC")
    assert answer(build(FILES)) == 42
    assert leftover.exists()  # It is too young to tell from a build in progress.
    os.utime(leftover, (0, 0))
    build(FILES | {"k.h": "#define ANSWER 7\n"})
    assert not leftover.exists()


def test_compiled_templates_are_kept_only_in_a_private_cache_and_may_be_damaged(tmp_path):
    def emitted():
        code = "import nommc, sys; nommc.compile('lda').emit(sys.argv[1])"
        subprocess.run([sys.executable, "-c", code, tmp_path / "out"], check=True)
        return (tmp_path / "out" / "model_lda.c").read_text()

    first, kept = emitted(), list(cache_folder().glob("*.template"))
    for path in kept:
        path.write_bytes(path.read_bytes()[:20])
    assert kept and emitted() == first
    for path in kept:
        path.unlink()
    cache_folder().chmod(0o777)
    assert emitted() == first and not list(cache_folder().glob("*.template"))
