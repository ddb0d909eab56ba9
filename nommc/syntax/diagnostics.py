"""Collects a script's mistakes and prints each with its place, its line and a caret."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches

from nommc.errors import ScriptError
from nommc.syntax import limits
from nommc.syntax.messages import message
from nommc.syntax.tree import Span, Token

_CONTEXT = 100
_LISTED = 12


def nearest(name: str, known: Iterable[str]) -> str | None:
    """The known name that a misspelling most likely stands for."""
    folded = {word.lower(): word for word in sorted(known) if word != name}
    close = get_close_matches(name[: limits.NAME_LENGTH].lower(), folded, n=1)
    return folded[close[0]] if close else None


def hint(name: str, known: Iterable[str]) -> str:
    """A sentence with the nearest known name or, if none is near, with the choices."""
    choices = list(dict.fromkeys(known))
    if close := nearest(name, choices):
        return message("nearest", name=close)
    listed = ", ".join(choices[:_LISTED]) + (", ..." if len(choices) > _LISTED else "")
    return message("choices", names=listed) if choices else ""


def printable(text: str) -> str:
    """The text with nothing that a terminal would act on, one character for each."""
    return "".join(c if c.isprintable() else " " if c.isspace() else "?" for c in text)


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


class Report:
    """The mistakes found so far."""

    def __init__(self, text: str, filename: str) -> None:
        self.text = text
        self.filename = filename
        self.mistakes: dict[tuple[Span, str], None] = {}
        self.unparsed: set[str] = set()
        """Names that a faulty statement may have declared. To call them unknown would only mislead."""
        self.doubtful: set[str] = set()
        """Names that a faulty statement may have used or emitted."""

    def add(self, where: Span | Token, key: str, /, **fields: object) -> None:
        """Notes a message of the catalogue. A token's text is its `name` unless one is given."""
        if isinstance(where, Token):
            fields = {"name": where.text} | fields
            where = where.span
        self.note(where, message(key, **fields))

    def note(self, span: Span, text: str) -> None:
        self.mistakes[span, text] = None
        if len(self.mistakes) == limits.MISTAKES:
            self.raise_mistakes()

    def unknown(self, name: Token, what: str, known: Iterable[str]) -> None:
        """Notes a name that is not `what` it should be, with the nearest that is."""
        if name.text in self.unparsed:
            return
        choices = list(known)
        self.add(name, "unknown", what=what, hint=hint(name.text, choices))
        self.doubtful.add(nearest(name.text, choices) or name.text)

    def raise_mistakes(self) -> None:
        if not self.mistakes:
            return
        ordered = sorted(self.mistakes, key=lambda mistake: mistake[0])
        parts = [self._render(span, text) for span, text in ordered]
        if len(ordered) == limits.MISTAKES:
            parts.append(message("more"))
        raise ScriptError("\n".join(parts))

    def _render(self, span: Span, text: str) -> str:
        start = self.text.rfind("\n", 0, span.start) + 1
        number = self.text.count("\n", 0, start) + 1
        before = printable(self.text[max(start, span.start - _CONTEXT) : span.start])
        after = printable(self.text[span.start : span.start + _CONTEXT].partition("\n")[0])
        caret = " " * _width(before) + "^" * max(1, _width(after[: span.end - span.start]))
        place = f"{self.filename}:{number}:{span.start - start + 1}"
        return f"{place}: error: {printable(text)}\n    {(before + after).rstrip()}\n    {caret}"
