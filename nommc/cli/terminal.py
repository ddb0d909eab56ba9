"""Printing. Scripts, terms and file names are other people's text, and must not drive the terminal."""

from __future__ import annotations

import re
import sys

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """The text with control characters spelt out, but for newlines and tabs."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(value: object) -> str:
    return " ".join(str(value).split())


def show(text: str) -> None:
    """Print a result."""
    print(printable(text).rstrip("\n"))


def note(text: str) -> None:
    """Print a notice or an error."""
    print(printable(text), file=sys.stderr)
