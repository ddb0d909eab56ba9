"""Remembers a function's latest results, for arguments that can be compared but not hashed."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
KEPT = 8


def remembered(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    latest: deque[tuple[object, Result]] = deque(maxlen=KEPT)

    @wraps(function)
    def recall(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        for given, result in latest.copy():
            if given == (args, kwargs):
                return result
        result = function(*args, **kwargs)
        latest.appendleft(((args, kwargs), result))
        return result

    return recall
