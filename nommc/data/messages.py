"""Pieces of the errors and notices that users read."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import islice

from nommc.errors import DataError


class BadCell(DataError):
    """What is wrong with a cell. Whoever walks the column adds where it is."""


def show(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 60 else text[:57] + "..."


def some(values: Iterable[object], most: int = 5) -> str:
    first = [show(value) for value in islice(values, most + 1)]
    return ", ".join(first[:most] + ["..."] * (len(first) > most))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def nearest(name: str, known: Iterable[str]) -> str:
    """A sentence to append that names the closest known name, or nothing."""
    spellings = {option.casefold(): option for option in known}
    match = get_close_matches(name[:200].casefold(), spellings, n=1)
    return f" Did you mean {spellings[match[0]]!r}?" if match else ""


@contextmanager
def blaming(context: str) -> Iterator[None]:
    """Reports a library's failure as the input's: on damaged input they raise errors of every type."""
    try:
        yield
    except (DataError, MemoryError):
        raise
    except Exception as error:
        raise DataError(f"{context}: {getattr(error, 'strerror', None) or error}") from error
