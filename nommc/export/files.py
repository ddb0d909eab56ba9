"""Where results go. A file appears whole or not at all."""

from __future__ import annotations

import gzip
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import IO, Any, cast

from nommc.data.files import COMPRESSORS, plain_name
from nommc.data.writing import FORMATS, encode, parts_of
from nommc.errors import DataError
from nommc.runtime.atomic import WriteError, check_writable, replacing
from nommc.runtime.saving import PathLike

Writer = Callable[[IO[bytes]], object]


@contextmanager
def _compressing(file: IO[bytes], path: PathLike) -> Iterator[IO[bytes]]:
    module = COMPRESSORS.get(os.path.splitext(path)[1].lower())
    if module is None:
        yield file
    elif module == "gzip":
        # With no name and no time in it, the same table is the same file.
        with gzip.GzipFile("", "wb", 1, file, 0) as zipped:
            yield cast(IO[bytes], zipped)
    else:
        with import_module(module).open(file, "wb") as stream:
            yield stream


def write_to(path: PathLike | None, write: Writer) -> None:
    """The path None or "-" is standard output. A suffix such as .gz compresses."""
    if path in (None, "-"):
        sys.stdout.flush()
        write(sys.stdout.buffer)
        return
    with replacing(os.path.expanduser(path or "")) as file, _compressing(file, path or "") as stream:
        write(stream)


def format_of(path: PathLike | None, format: str | None) -> str:
    """By default, the path's suffix."""
    name = "-" if path is None else os.fspath(path)
    suffix = os.path.splitext(plain_name(name))[1].lower().lstrip(".")
    format = format or {"": "csv", "ndjson": "jsonl"}.get(suffix, suffix)
    if format not in FORMATS:
        raise DataError(f"cannot write {name}: the format must be one of {', '.join(FORMATS)}")
    return format


def write_table(table: Any, path: PathLike | None, format: str | None = None) -> None:
    """Writes a mapping of names to lists, or a pandas frame with its index if that has a name."""
    chosen = format_of(path, format)
    write_to(path, lambda stream: encode(parts_of(table), chosen, stream))


def check_new(paths: Iterable[PathLike], overwrite: bool) -> None:
    """An export chooses its files' names, so one that exists may well be the user's own."""
    taken = [os.fspath(path) for path in paths if os.path.lexists(path)]
    if taken and not overwrite:
        others = f", as do {len(taken) - 1} more of the files" * (len(taken) > 1)
        raise WriteError(f"{taken[0]} exists{others}. To replace it, give --overwrite or overwrite=True")
    for path in taken:
        check_writable(path)


def write_folder(folder: PathLike, writers: Mapping[str, Writer], overwrite: bool) -> list[Path]:
    """No file takes its place until all are written, so a failure leaves no mixture of two exports."""
    home = Path(os.path.expanduser(folder))
    paths = [home / name for name in writers]
    check_new(paths, overwrite)
    try:
        home.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        reason = "it is a file" if home.is_file() else error.strerror
        raise WriteError(f"cannot make the folder {folder}: {reason}") from error
    with ExitStack() as drafts:
        for path, write in zip(paths, writers.values(), strict=True):
            file = drafts.enter_context(replacing(path))
            with _compressing(file, path) as stream:
                write(stream)
            file.flush()
    return paths
