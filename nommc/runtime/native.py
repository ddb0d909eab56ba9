"""Calls of C that lies outside the kernels. A header declares its interface between two marks."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from nommc.emit.fields import C_TYPES
from nommc.emit.kernel import HEADERS, shipped_files
from nommc.runtime.build import build, open_library

ITEM_TYPES = {"float": "float32", "double": "float64"}
WORK_A_THREAD = 50_000
"""Fewer cells than this are done before a thread has started."""


class Library:
    def __init__(self, path: Path, interface: str) -> None:
        self.ffi, self._functions = open_library(path, interface)

    def call(self, name: str, *arguments: Any) -> Any:
        """An array must have the parameter's type already, since the function may write to it."""
        return getattr(self._functions, name)(*map(self._argument, arguments))

    def run(self, name: str, *arguments: Any) -> None:
        """Calls a function that returns -1 if memory runs out."""
        if self.call(name, *arguments) < 0:
            raise MemoryError

    def _argument(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return self.ffi.from_buffer(C_TYPES[value.dtype.name] + "[]", value)
        return self.ffi.NULL if value is None else value.pointer if isinstance(value, Struct) else value


_opened = lru_cache(maxsize=64)(Library)


def library(files: Mapping[str, str]) -> Library:
    interfaces = (text.partition("/* interface */")[2].partition("/* end */")[0] for text in files.values())
    return _opened(build(files), "".join(interfaces))


@cache
def routine(header: str) -> Library:
    """The functions of a header that is the same for every model."""
    return library(shipped_files(*HEADERS, header) | {"routine.c": f'#include "{header}"\n'})


class Struct:
    """Arrays are converted to the member's type, and kept alive."""

    def __init__(self, owner: Library, name: str, members: Mapping[str, Any]) -> None:
        self._ffi, self.pointer = owner.ffi, owner.ffi.new(f"{name} *")
        self._kept: dict[str, Any] = {}
        self._fill(self.pointer, "", members)

    def set(self, **members: Any) -> None:
        """A mapping fills a nested struct, a list an array of them, and None leaves a pointer null."""
        self._fill(self.pointer, "", members)

    def _fill(self, struct: Any, prefix: str, members: Mapping[str, Any]) -> None:
        for name, value in members.items():
            path = prefix + name
            if isinstance(value, dict):
                self._fill(getattr(struct, name), f"{path}.", value)
            elif isinstance(value, list):
                if (kind := self._ffi.typeof(getattr(struct, name))).kind == "pointer":
                    self._kept[path] = self._ffi.new(f"{kind.item.cname}[]", len(value))
                    setattr(struct, name, self._kept[path])
                for number, each in enumerate(value):
                    self._fill(getattr(struct, name)[number], f"{path}.{number}.", each)
            elif isinstance(value, np.ndarray):
                item = self._ffi.typeof(getattr(struct, name)).item.cname
                self._kept[path] = np.ascontiguousarray(value, ITEM_TYPES.get(item, item.removesuffix("_t")))
                setattr(struct, name, self._ffi.from_buffer(item + "[]", self._kept[path]))
            elif value is not None:
                setattr(struct, name, value)


class Job(Struct):
    """The arguments of a header's `run_job`."""

    def __init__(self, header: str, **members: Any) -> None:
        self._routine = routine(header)
        super().__init__(self._routine, "Job", members)

    def run(self, threads: int) -> None:
        self._routine.call("run_job", self, threads)


def useful_threads(allowed: int, work: int) -> int:
    return max(1, min(allowed, 256, work // WORK_A_THREAD))
