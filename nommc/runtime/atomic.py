"""Replace a file in one step, so that a crash or a full disk leaves the old one whole."""

from __future__ import annotations

import errno
import fcntl
import glob
import os
import secrets
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from nommc.errors import DataError


class WriteError(DataError, OSError):
    """A file could not be written."""


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise now the error that saving to `path` would raise later, as far as that can be known."""
    with _draft(path):
        pass


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with replacing(os.path.expanduser(path)) as file:
        file.write(text.encode(errors="replace"))


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path`, or of its link's target, when the block ends well."""
    with _draft(path) as (file, target):
        yield file
        file.flush()
        os.fsync(file.fileno())
        os.replace(file.name, target)
        _sync_folder(target.parent)


@contextmanager
def _draft(path: str | os.PathLike[str]) -> Iterator[tuple[BinaryIO, Path]]:
    target = Path(os.path.realpath(path))
    prefix = f".{target.name[:50]}."
    draft = target.parent / f"{prefix}{secrets.token_hex(8)}.partial"
    try:
        mode = _mode_to_keep(target, path)
        _remove_abandoned(target.parent, prefix)
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode or 0o666)) as file:
            # Some network and FAT file systems have no locks or no modes.
            with suppress(OSError):
                fcntl.flock(file, fcntl.LOCK_EX)
            with suppress(OSError):
                if mode:
                    os.fchmod(file.fileno(), mode)
            yield file, target
    except WriteError:  # another file's, while this one was open
        raise
    except OSError as error:
        reason = "its folder does not exist" if error.errno == errno.ENOENT else error.strerror or error
        raise WriteError(f"cannot write {path}: {reason}") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def _mode_to_keep(target: Path, path: str | os.PathLike[str]) -> int | None:
    if os.fspath(path).endswith(os.sep) or target.is_dir():
        raise OSError("it names a folder")
    try:
        mode = target.stat().st_mode
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(mode):
        raise OSError("it is not a regular file")
    if not os.access(target, os.W_OK):
        raise OSError("it is read-only")
    return stat.S_IMODE(mode)


def _remove_abandoned(folder: Path, prefix: str) -> None:
    """A live writer locks its draft before the first byte, and the lock dies with the process."""
    for draft in folder.glob(f"{glob.escape(prefix)}{'?' * 16}.partial"):
        with suppress(OSError):
            if draft.is_file() and draft.stat().st_size:
                with draft.open("r+b") as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    draft.unlink()
            elif draft.stat().st_mtime < time.time() - 60:
                draft.unlink()


def _sync_folder(folder: Path) -> None:
    """Make the rename outlast a power cut, where the file system can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
