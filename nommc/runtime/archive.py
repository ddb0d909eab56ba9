"""The container of a saved fit: a zip of `header.json` and one `.npy` member for each array.

`header.json` holds `application` ("nommc"), `format`, `arrays` (each array's dtype in memory, by name) and
`fit` (the caller's header). Integers are stored in the narrowest type that holds them.
"""

from __future__ import annotations

import json
import math
import os
import zipfile
import zlib
from collections.abc import Mapping
from tokenize import TokenError
from typing import Any

import numpy as np

from nommc.errors import DataError
from nommc.runtime.atomic import check_writable, replacing

__all__ = ["FORMAT", "check_writable", "read", "write"]

FORMAT = 1

_APPLICATION = "nommc"
_HEADER = "header.json"
_NUMERIC = "biuf"
_NARROW = (np.uint8, np.int8, np.uint16, np.int16, np.uint32, np.int32)
# Members are written uncompressed. A copy that someone has deflated is read if it is not suspiciously small.
_MOST_EXPANSION = 20
_ALWAYS_ALLOWED_BYTES = 1 << 24
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(ValueError, TypeError, KeyError, OverflowError, SyntaxError, TokenError),
)


def write(path: str | os.PathLike[str], header: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    """Replace the file at `path` in one step. If that fails, the old file is left whole."""
    for name, array in arrays.items():
        if array.dtype.kind not in _NUMERIC:
            raise TypeError(f"the array {name!r} holds {array.dtype}, and only numbers can be saved")
    dtypes = {name: array.dtype.name for name, array in arrays.items()}
    envelope = {"application": _APPLICATION, "format": FORMAT, "arrays": dtypes, "fit": header}
    text = json.dumps(envelope, default=_plain)
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), text)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, _narrowed(array), version=(1, 0), allow_pickle=False)


def read(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header and the arrays, which are writable and in C order."""
    try:
        with open(path, "rb") as file:
            try:
                with zipfile.ZipFile(file) as archive:
                    _check_members(archive, os.fstat(file.fileno()).st_size)
                    header, dtypes = _read_header(archive, path)
                    return header, {name: _read_array(archive, name, dtypes[name]) for name in dtypes}
            except _DAMAGE as error:
                raise DataError(
                    f"{path} is not a saved nommc fit, or is truncated or damaged ({error})"
                ) from error
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}") from error


def _plain(value: object) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"a {type(value).__name__} cannot be saved in a fit's header")


def _narrowed(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind not in "iu" or not array.size:
        return array
    low, high = int(array.min()), int(array.max())
    fitting = (kind for kind in _NARROW if np.iinfo(kind).min <= low and high <= np.iinfo(kind).max)
    return array.astype(next(fitting, array.dtype), copy=False)


def _check_members(archive: zipfile.ZipFile, file_size: int) -> None:
    """Bound what reading can allocate by the size of the file."""
    members = archive.infolist()
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise ValueError("its compression is not supported")
    total = sum(member.file_size for member in members)
    if total > max(_ALWAYS_ALLOWED_BYTES, _MOST_EXPANSION * file_size):
        raise ValueError(f"its {file_size:,} bytes claim to expand to {total:,}")


def _read_header(archive: zipfile.ZipFile, path: object) -> tuple[dict[str, Any], dict[str, str]]:
    if _HEADER not in archive.namelist():
        raise ValueError(f"it has no {_HEADER}")
    with archive.open(_HEADER) as member:
        # Without a size, zipfile inflates the whole stream before it compares with the declared length.
        envelope = json.loads(member.read(archive.getinfo(_HEADER).file_size))
    if not isinstance(envelope, dict) or envelope.get("application") != _APPLICATION:
        raise ValueError("its header is another program's")
    version = envelope.get("format")
    if isinstance(version, int) and version > FORMAT:
        raise DataError(
            f"{path} has format {version}, from a newer nommc; this one reads {FORMAT}. Upgrade nommc."
        )
    if version != FORMAT or not all(isinstance(envelope.get(key), dict) for key in ("fit", "arrays")):
        raise ValueError("its header is incomplete")
    return envelope["fit"], envelope["arrays"]


def _read_array(archive: zipfile.ZipFile, name: str, dtype_name: str) -> np.ndarray:
    info = archive.getinfo(f"{name}.npy")
    with archive.open(info) as member:
        if np.lib.format.read_magic(member) != (1, 0):
            raise ValueError(f"the array {name!r} is not in version 1.0 of the npy format")
        shape, _, stored = np.lib.format.read_array_header_1_0(member)
        dtype = np.dtype(str(dtype_name))
        if stored.kind not in _NUMERIC or dtype.kind not in _NUMERIC:
            raise ValueError(f"the array {name!r} does not hold numbers")
        if min(shape, default=0) < 0 or math.prod(shape) * stored.itemsize != info.file_size - member.tell():
            raise ValueError(f"the shape of the array {name!r} does not match its length")
        member.seek(0)
        array: np.ndarray = np.lib.format.read_array(member, allow_pickle=False)
    return array.astype(dtype, order="C", copy=False)
