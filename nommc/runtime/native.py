"""C routines that are the same for every model. Each is a header with a struct `Job` and a `run_job`."""

from __future__ import annotations

from functools import cache
from importlib import resources
from typing import Any

import numpy as np

from nommc.emit.kernel import HEADERS
from nommc.runtime.build import build, open_library

ITEM_TYPES = {"float": "float32", "double": "float64"}
WORK_A_THREAD = 50_000
"""Fewer cells than this are done before a thread has started."""


@cache
def _routine(header: str) -> tuple[Any, Any]:
    folder = resources.files("nommc.templates")
    files = {name: folder.joinpath(name).read_text("utf-8") for name in (*HEADERS, header)}
    interface = files[header].partition("/* interface */")[2].partition("/* end */")[0]
    return open_library(build(files | {"routine.c": f'#include "{header}"\n'}), interface)


class Job:
    """A routine's arguments. Arrays are converted to the member's type, and kept alive."""

    def __init__(self, header: str, **members: Any) -> None:
        self._ffi, self._library = _routine(header)
        self._struct = self._ffi.new("Job *")
        self._arrays: dict[str, np.ndarray] = {}
        self.set(**members)

    def set(self, **members: Any) -> None:
        """A mapping fills a nested struct, and None leaves a pointer null."""
        self._fill(self._struct, "", members)

    def _fill(self, struct: Any, prefix: str, members: dict[str, Any]) -> None:
        for name, value in members.items():
            if isinstance(value, dict):
                self._fill(getattr(struct, name), f"{prefix}{name}.", value)
            elif isinstance(value, np.ndarray):
                item = self._ffi.typeof(getattr(struct, name)).item.cname
                array = np.ascontiguousarray(value, ITEM_TYPES.get(item, item.removesuffix("_t")))
                self._arrays[prefix + name] = array
                setattr(struct, name, self._ffi.from_buffer(item + "[]", array))
            elif value is not None:
                setattr(struct, name, value)

    def run(self, threads: int) -> None:
        self._library.run_job(self._struct, threads)


def useful_threads(allowed: int, work: int) -> int:
    return max(1, min(allowed, 256, work // WORK_A_THREAD))
