"""A fit saved as a folder: one file with all but the tokens and the state, which lie in shards beside it.

Each save writes new shards, then replaces the one file that names them, and only then removes the old ones.
"""

from __future__ import annotations

import os
import re
import secrets
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from nommc.data import Corpus
from nommc.errors import DataError
from nommc.network.model import Network, Variable
from nommc.runtime import archive
from nommc.runtime.atomic import WriteError
from nommc.runtime.chain import BYTES_A_VALUE
from nommc.runtime.columns import Columns
from nommc.runtime.memory import require
from nommc.runtime.pieces import Piece, assemble

OUTLINE = "outline.npz"
_SHARD = re.compile(r"shard-[0-9a-f]{8}-[0-9]{5}\.npz")
_PARTS = ("documents", "lengths", "values")


def in_shards(variable: Variable) -> bool:
    """Whether it is an integer below the documents. All else is in the outline."""
    return len(variable.sequence) > 1 and variable.range is not None


def is_sharded(path: str | os.PathLike[str]) -> bool:
    return os.path.isfile(os.path.join(os.path.expanduser(path), OUTLINE))


def make_folder(path: str | os.PathLike[str], own: re.Pattern[str] = _SHARD) -> Path:
    """A folder for shards. One that holds anything else is refused."""
    folder = Path(os.path.expanduser(path)).absolute()
    try:
        if folder.exists() and not folder.is_dir():
            raise OSError("shards need a folder, and this is a file")
        folder.mkdir(exist_ok=True)
        names = (file.name for file in folder.iterdir() if not file.name.startswith("."))
        if other := next(
            (n for n in names if not (own.fullmatch(n) or (own is _SHARD and n == OUTLINE))), None
        ):
            raise OSError(f"the folder holds other files, such as {other}")
    except OSError as error:
        raise WriteError(f"cannot write {path}: {error.strerror or error}") from error
    archive.check_writable(folder / OUTLINE)
    return folder


def check_target(path: str | os.PathLike[str], sharded: bool = False) -> None:
    """Raises now what a save would raise later. Any fit may take the place of one in shards."""
    path = os.path.expanduser(path)
    if is_sharded(path) or (sharded and os.path.exists(path)):
        make_folder(path)
    else:
        archive.check_writable(Path(path) if sharded else path)


def new_names(count: int) -> list[str]:
    mark = secrets.token_hex(4)
    return [f"shard-{mark}-{number:05}.npz" for number in range(count)]


def publish(folder: Path, header: dict[str, Any], arrays: Mapping[str, np.ndarray], names: list[str]) -> None:
    """Makes the shards that have just been written the folder's fit."""
    archive.write(folder / OUTLINE, header | {"shards": names}, arrays)
    remove(folder, but=names)


def names_in(header: Mapping[str, Any]) -> list[str]:
    names = header.get("shards")
    if not isinstance(names, list) or not all(_SHARD.fullmatch(str(name)) for name in names):
        raise DataError("it does not name its shards")
    return names


def remove(folder: Path, but: Collection[str] = (), own: re.Pattern[str] = _SHARD) -> None:
    discard(folder, [name for name in os.listdir(folder) if own.fullmatch(name) and name not in but])


def discard(folder: Path, names: Iterable[str]) -> None:
    """With any drafts of them that a killed worker has left."""
    for name in names:
        for file in (folder / name, *folder.glob(f".{name}.*.partial")):
            with suppress(OSError):
                file.unlink()


def remove_fit(path: str) -> None:
    """A saved fit of either kind."""
    if not os.path.isdir(path):
        Path(path).unlink(missing_ok=True)
        return
    Path(path, OUTLINE).unlink(missing_ok=True)
    remove(Path(path))
    with suppress(OSError):
        os.rmdir(path)


def write(path: Path, pieces: Iterable[Piece]) -> None:
    arrays = {f"{piece.variable}/{part}": getattr(piece, part) for piece in pieces for part in _PARTS}
    archive.write(path, {}, arrays)


def read(path: Path) -> list[Piece]:
    _, arrays = archive.read(path)
    pieces = []
    for variable in dict.fromkeys(name.partition("/")[0] for name in arrays):
        documents, lengths, values = (arrays.get(f"{variable}/{part}", np.zeros(())) for part in _PARTS)
        types = documents.dtype == lengths.dtype == np.int64 and values.dtype == np.int32
        flat = documents.ndim == values.ndim == 1 and documents.shape == lengths.shape
        if not (
            types
            and flat
            and ((lengths >= 0) & (lengths <= len(values))).all()
            and lengths.sum() == len(values)
        ):
            raise DataError(f"{path} is damaged: the arrays of {variable} do not fit together")
        pieces.append(Piece(variable, documents, lengths, values))
    return pieces


def whole(folder: Path, names: list[str], network: Network, outline: Corpus) -> dict[str, np.ndarray]:
    """The values of every variable below the documents."""
    columns = Columns(network, outline, {})
    lengths = {name: columns.lengths(v.sequence) for name, v in network.variables.items() if in_shards(v)}
    positions = sum(float(each.sum()) for each in lengths.values())
    require({"the tokens": BYTES_A_VALUE * positions}, "Open the fit on a cluster.")
    pieces, documents = (
        [piece for name in names for piece in read(folder / name)],
        np.arange(len(outline.ids)),
    )
    return {
        name: assemble(name, documents, each, (piece for piece in pieces if piece.variable == name))
        for name, each in lengths.items()
    }
