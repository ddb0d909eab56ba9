import io
import json
import os
import tracemalloc
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays_of
from processes import python

from nommc.errors import DataError
from nommc.runtime import archive

HEADER = {"script": "model = LDA", "terms": ["café", "猫", "\ud800"], "seed": 2**64 - 1, "beta": 0.1 + 0.2}
ARRAYS = {"state/z": np.arange(300, dtype=np.int32), "alpha": np.array([[0.1, np.nan]])}
WRITE = """
import os, resource, signal, sys
import numpy as np
from nommc.runtime import archive
{fault}
archive.write(sys.argv[1], dict(new=True), dict(z=np.arange(100_000)))
"""


@pytest.fixture
def saved(tmp_path):
    archive.write(tmp_path / "run.nommc", HEADER, ARRAYS)
    return tmp_path / "run.nommc"


def rewrite(path, replacements, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as old:
        members = {name: old.read(name) for name in old.namelist()} | replacements
    with zipfile.ZipFile(path, "w", compression) as new:
        for name, content in members.items():
            new.writestr(name, content)


def header_with(**changes):
    envelope = {"application": "nommc", "format": archive.FORMAT, "arrays": {}, "fit": {}}
    return {"header.json": json.dumps(envelope | changes)}


def array_claiming(shape, descr="<f8"):
    content = io.BytesIO()
    np.lib.format.write_array_header_1_0(content, {"descr": descr, "fortran_order": False, "shape": shape})
    return {"alpha.npy": content.getvalue() + bytes(16)}


def assert_refused_cheaply(path, message):
    tracemalloc.start()
    try:
        with pytest.raises(DataError, match=message):
            archive.read(path)
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()


def assert_is_the_original(path):
    header, arrays = archive.read(path)
    assert header == HEADER
    np.testing.assert_equal(arrays, ARRAYS)


def test_a_fit_reads_back_as_it_was_written(saved):
    assert_is_the_original(saved)
    assert list(saved.parent.iterdir()) == [saved]


@given(
    arrays_of.arrays(
        st.sampled_from(["bool", "int8", "uint16", "int32", "int64", "uint64", "float32", "float64"]),
        arrays_of.array_shapes(min_dims=0, min_side=0),
    )
)
def test_any_numeric_array_keeps_its_dtype_shape_and_bits(tmp_path_factory, array):
    path = tmp_path_factory.getbasetemp() / "array.nommc"
    archive.write(path, {}, {"a": array.T})
    back = archive.read(path)[1]["a"]
    assert (back.dtype, back.shape, back.tobytes()) == (array.dtype, array.T.shape, array.T.tobytes())
    assert back.flags.writeable and back.flags.c_contiguous


def test_small_integers_take_a_byte_each(saved):
    archive.write(saved, {}, {"z": np.arange(100_000) % 100 - 1})
    assert saved.stat().st_size < 101_000


def test_numpy_scalars_in_the_header_become_plain_numbers(saved):
    archive.write(saved, {"K": np.int64(3)}, {})
    assert archive.read(saved) == ({"K": 3}, {})


def test_objects_are_never_pickled(saved):
    with pytest.raises(TypeError, match="only numbers"):
        archive.write(saved, {}, {"a": np.array([{}])})
    assert_is_the_original(saved)


def test_a_link_is_followed_and_the_mode_is_kept(saved):
    saved.chmod(0o660)
    link = saved.with_name("latest")
    link.symlink_to(saved.name)
    archive.write(link, {"new": True}, {})
    assert link.is_symlink()
    assert archive.read(saved)[0] == {"new": True}
    assert saved.stat().st_mode & 0o777 == 0o660


def test_a_full_disk_leaves_the_old_file_whole_and_nothing_else(saved):
    fault = "resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))"
    errors = python("-c", WRITE.format(fault=fault), saved).communicate()[1]
    assert f"cannot write {saved}" in errors
    assert_is_the_original(saved)
    assert list(saved.parent.iterdir()) == [saved]


def test_killed_writers_leave_the_old_file_whole_and_their_drafts_do_not_pile_up(saved):
    fault = "os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)"
    for _ in range(2):
        python("-c", WRITE.format(fault=fault), saved).communicate()
        assert_is_the_original(saved)
        assert len(list(saved.parent.iterdir())) == 2
    archive.write(saved, HEADER, ARRAYS)
    assert list(saved.parent.iterdir()) == [saved]


def test_a_live_writers_draft_is_left_alone(saved):
    fault = "os.fsync = lambda _: (print(flush=True), sys.stdin.read())"
    with python("-c", WRITE.format(fault=fault), saved, stdin=-1) as writer:
        writer.stdout.readline()
        archive.write(saved, HEADER, ARRAYS)
        assert writer.communicate()[1] == ""
    assert archive.read(saved)[0] == {"new": True}


def test_checking_a_path_changes_nothing(saved):
    archive.check_writable(saved)
    archive.check_writable(saved.with_name("n" * 255))
    assert list(saved.parent.iterdir()) == [saved]
    assert_is_the_original(saved)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent/run", "folder does not exist"),
        (".", "a folder"),
        ("new/", "a folder"),
        ("n" * 300, "too long"),
    ],
)
def test_a_path_that_cannot_be_written_is_refused(tmp_path, name, message):
    with pytest.raises(DataError, match=message):
        archive.check_writable(f"{tmp_path}/{name}")


def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(DataError, match="not a regular file"):
        archive.write(tmp_path / "pipe", {}, {})


def test_a_missing_file_is_named(tmp_path):
    assert_refused_cheaply(tmp_path / "absent", "cannot read .*absent: No such file")


def test_a_file_cut_anywhere_is_refused(saved):
    whole = saved.read_bytes()
    for length in range(0, len(whole), 7):
        saved.write_bytes(whole[:length])
        assert_refused_cheaply(saved, "truncated")


def test_a_changed_byte_is_refused_or_harmless(saved):
    whole = saved.read_bytes()
    for place in range(len(whole)):
        saved.write_bytes(whole[:place] + bytes([whole[place] ^ 0x81]) + whole[place + 1 :])
        try:
            assert_is_the_original(saved)
        except DataError as error:
            assert str(saved) in str(error)


def test_another_programs_zip_is_refused(tmp_path):
    np.savez(tmp_path / "other.npz", a=np.arange(3))
    assert_refused_cheaply(tmp_path / "other.npz", "not a saved nommc fit")


@pytest.mark.parametrize(
    ("replacements", "message"),
    [
        (header_with(format=archive.FORMAT + 1), "newer nommc"),
        (header_with(format="1"), "incomplete"),
        (header_with(fit=[]), "incomplete"),
        (header_with(application="other"), "another program"),
        (header_with(arrays={"absent": "int32"}), "absent"),
        (header_with(arrays={"alpha": "U100000000"}), "does not hold numbers"),
        ({"header.json": "[" * 100_000}, "damaged"),
        (array_claiming((10**12,)), "does not match"),
        (array_claiming((-1, -2)), "does not match"),
        (array_claiming((2,), "|O"), "does not hold numbers"),
    ],
)
def test_a_forged_file_is_refused_without_a_large_allocation(saved, replacements, message):
    rewrite(saved, replacements)
    assert_refused_cheaply(saved, message)


def test_a_zip_bomb_is_refused_without_inflating_it(saved):
    rewrite(saved, {"header.json": bytes(30_000_000)}, zipfile.ZIP_DEFLATED)
    assert_refused_cheaply(saved, "claim to expand")


def test_a_deflated_copy_still_reads(saved):
    rewrite(saved, {}, zipfile.ZIP_DEFLATED)
    assert_is_the_original(saved)
