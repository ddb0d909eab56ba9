"""Arrays that kernels can read a vector at a time, and the refusal of those that would not fit."""

from __future__ import annotations

import ctypes
import os
import resource
from contextlib import suppress
from math import prod
from pathlib import Path

import numpy as np

from nommc.errors import ScriptError

LINE = 64
SLACK = 256
"""Bytes past the end that a kernel may read, and ignores."""


def allocate(shape: tuple[int, ...], dtype: str) -> np.ndarray:
    size = prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + LINE + SLACK, np.uint8)
    start = -raw.ctypes.data % LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def release() -> None:
    """Hands back what a phase has freed. glibc would keep it, and large arrays cannot reuse it."""
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)


def available() -> int:
    """The machine's memory, or the limit on this process or its container if that is lower."""
    limits = [
        os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
        resource.getrlimit(resource.RLIMIT_AS)[0],
    ]
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limit for limit in limits if limit > 0)


def require(needs: dict[str, float], advice: str) -> None:
    """Refuses, before anything is allocated, needs in bytes that are beyond this machine."""
    total, limit = sum(needs.values()), available()
    if total > 0.9 * limit:
        largest = max(needs, key=needs.__getitem__)
        raise ScriptError(
            f"this needs about {total / 2**30:,.1f} GiB of memory, {needs[largest] / 2**30:,.1f} of them for "
            f"{largest}, and there are {limit / 2**30:,.1f} GiB. {advice}"
        )
