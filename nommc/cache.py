"""The folder for compiled code. What lies there runs in the user's process, so it is private."""

from __future__ import annotations

import os
from pathlib import Path

import platformdirs

from nommc.errors import BuildError


def cache_folder() -> Path:
    chosen = os.environ.get("NOMMC_CACHE") or platformdirs.user_cache_dir("nommc")
    return Path(os.path.expanduser(chosen)).absolute()


def make_private(folder: Path) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = folder.stat()
    if status.st_uid != os.geteuid():
        raise BuildError(f"the cache {folder} belongs to another user. Set NOMMC_CACHE to your own folder.")
    if status.st_mode & 0o022:
        raise BuildError(
            f"other users can write to the cache {folder}. Set NOMMC_CACHE to a private folder, "
            "or make this one private with chmod 700."
        )
