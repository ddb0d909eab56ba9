"""Files on disk or in an archive, compressed or not, as bytes and as lines."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import IO

from nommc.data import limits
from nommc.data.messages import blaming
from nommc.errors import DataError

COMPRESSORS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
_ARCHIVES = (".zip", ".tar", ".tgz", ".txz", ".tbz2")

Opener = Callable[[], IO[bytes]]


def plain_name(name: str) -> str:
    """A file's name without the suffix of its compression."""
    stem, suffix = os.path.splitext(name)
    return stem if suffix.lower() in COMPRESSORS else name


def _drain(stream: IO[bytes], name: str, used: int = 0) -> bytes:
    buffer = io.BytesIO()
    while block := stream.read(1 << 22):
        buffer.write(block)
        limits.at_most(used + buffer.tell(), limits.FILE_BYTES, f"bytes in {name}")
    return buffer.getvalue()


@dataclass
class File:
    name: str
    open: Opener
    neighbours: Callable[[], Mapping[str, File]] = dict
    """The files of the same folder, by their names without compression."""
    encoding: str | None = None
    notices: list[str] = field(default_factory=list)
    _utf8: bytes | None = None

    @property
    def base(self) -> str:
        return plain_name(os.path.basename(self.name))

    @property
    def suffix(self) -> str:
        return os.path.splitext(self.base)[1].lower()

    def read(self) -> bytes:
        module = COMPRESSORS.get(os.path.splitext(self.name)[1].lower())
        with blaming(f"cannot read {self.name}"), self.open() as stream:
            return _drain(import_module(module).open(stream) if module else stream, self.name)

    def text(self) -> str:
        from bs4.dammit import UnicodeDammit

        raw = self.read()
        if self.encoding or not raw:
            with blaming(f"{self.name} is not in the encoding {self.encoding}"):
                return raw.decode(self.encoding or "utf-8").removeprefix("\ufeff")
        decoded = UnicodeDammit(raw, user_encodings=["utf-8", "windows-1252"])
        text = decoded.unicode_markup
        if text is None or decoded.contains_replacement_characters or text.count("\0", 0, 100) > 2:
            raise DataError(f"{self.name} is not text in UTF-8, UTF-16 or Windows-1252; give its encoding")
        if not str(decoded.original_encoding).startswith("utf"):
            self.notices.append(f"Text that is not UTF-8 was read as {decoded.original_encoding}.")
        return text

    def lines(self) -> Iterator[str]:
        """The lines with their ends, from the first, as often as asked. Only CR and LF end a line."""
        if self._utf8 is None:
            # StringIO would hold four bytes a character. Control-Z is the end mark of DOS.
            self._utf8 = self.text().removesuffix("\x1a").encode(errors="replace")
        return io.TextIOWrapper(io.BytesIO(self._utf8), "utf-8", newline="")

    def numbered(self) -> Iterator[tuple[int, str]]:
        """The lines that are not blank, stripped, with their numbers from 1."""
        stripped = enumerate(map(str.strip, self.lines()), 1)
        return ((number, line) for number, line in stripped if line)


def on_disk(path: str | os.PathLike[str], encoding: str | None = None) -> File:
    path = Path(os.path.expanduser(path))

    def neighbours() -> dict[str, File]:
        with blaming(f"cannot list {path.parent}"):
            return {
                plain_name(other.name): on_disk(other, encoding) for other in sorted(path.parent.iterdir())
            }

    return File(str(path), lambda: path.open("rb"), neighbours, encoding)


def members(file: File) -> dict[str, File] | None:
    """The files in a folder or an archive by their paths in it, sorted, without hidden ones. Else None."""
    with blaming(f"cannot read {file.name}"):
        if os.path.isdir(file.name):
            paths = (path for path in Path(file.name).rglob("*") if path.is_file())
            found = {path.relative_to(file.name).as_posix(): on_disk(path, file.encoding) for path in paths}
        elif file.suffix in _ARCHIVES:
            found = _unpacked(file)
        else:
            return None
    hidden = (".", "__MACOSX", "~$")
    return {
        name: found[name]
        for name in sorted(found)
        if not any(part.startswith(hidden) for part in PurePosixPath(name).parts)
    }


def _unpacked(archive: File) -> dict[str, File]:
    """An archive's files, in memory: nothing is written to disk, and links are not followed."""
    found: dict[str, File] = {}

    def neighbours(folder: PurePosixPath) -> dict[str, File]:
        return {file.base: file for name, file in found.items() if PurePosixPath(name).parent == folder}

    used = 0
    for name, stream in _entries(archive):
        content, path = _drain(stream, archive.name, used), PurePosixPath(name)
        used += len(content)
        found[str(path)] = File(
            f"{archive.name}/{path}",
            partial(io.BytesIO, content),
            partial(neighbours, path.parent),
            archive.encoding,
        )
    return found


def _entries(archive: File) -> Iterator[tuple[str, IO[bytes]]]:
    import tarfile
    import zipfile

    content = io.BytesIO(archive.read())
    if archive.suffix == ".zip":
        with zipfile.ZipFile(content) as zipped:
            yield from (
                (entry.filename, zipped.open(entry)) for entry in zipped.infolist() if not entry.is_dir()
            )
        return
    with tarfile.open(fileobj=content) as tarred:
        for member in tarred:
            if member.isfile() and (stream := tarred.extractfile(member)):
                yield member.name, stream
