"""Cuts a script into statements: removes comments, follows the sections and finds each selector's end."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

from nommc.syntax.diagnostics import Report, hint, nearest, printable
from nommc.syntax.messages import FORMS
from nommc.syntax.tree import Name, Span

SECTIONS = ("description", "data", "sequences", "ranges", "priors", "network")

_HEADER = re.compile(r"\s*(\w+)\s*:\s*")
_MODEL = re.compile(r"\s*model\s*(=[^(]*|:\s*\w+\s*)$")
_SELECTOR = re.compile(r"\s*\w+\s*:\s*\{")
_COMMENT = re.compile(r"""("[^"\n]*"|'[^'\n]*')|\#.*|//.*|/\*""")
_LOST = "?"
"""The section after a header that resembles none: its lines cannot be judged."""


@dataclass(frozen=True)
class Piece:
    """The text of one statement, with blanks for its comments, and the rule that should parse it."""

    rule: str
    text: str
    offset: int


class Layout:
    def __init__(self, report: Report, parses: Callable[[str, str], bool]) -> None:
        self.report = report
        self.parses = parses
        self.pieces: list[Piece] = []
        self.headers: dict[str, Span] = {}
        self.description: list[str] = []
        self.section: str | None = None
        self.comment: Span | None = None
        self.selector: list[Piece] = []
        self.braces = 0
        self.spelled = set(re.findall(r"(?m)^[^\S\n]*(\w+)[^\S\n]*:[^\S\n]*(?:#.*)?$", report.text))

    def read(self) -> None:
        offset = 0
        for line in self.report.text.split("\n"):
            if self.section == "description" and self._is_prose(prose := line.partition("#")[0]):
                self.description += printable(prose).split()
            else:
                self._line(self._uncommented(line, offset), offset)
            offset += len(line) + 1
        self._close_selector()
        if self.comment:
            self.report.add(self.comment, "comment-open")

    def _uncommented(self, line: str, offset: int) -> str:
        kept, at = [], 0
        while at < len(line):
            if self.comment:
                close = line.find("*/", at)
                end = len(line) if close < 0 else close + 2
                self.comment = self.comment if close < 0 else None
                kept.append(" " * (end - at))
            elif found := _COMMENT.search(line, at):
                end = found.end()
                kept.append(line[at : found.start()] + (found[1] or " " * len(found[0])))
                if found[0] == "/*":
                    self.comment = Span(offset + found.start(), offset + end)
            else:
                end = len(line)
                kept.append(line[at:])
            at = end
        return "".join(kept)

    def _is_prose(self, line: str) -> bool:
        """Whether a line continues the description. Prose may hold colons and words like 'data'."""
        code = line.partition("//")[0]
        if _MODEL.match(code):
            return not self.parses("model", code)
        if not (header := _HEADER.match(code)):
            return True
        if header.end() < len(code):
            return not self._opens(header[1], code, header.end())
        return header[1] not in SECTIONS and nearest(header[1], SECTIONS) in (
            None,
            "description",
            *self.spelled,
        )

    def _opens(self, word: str, line: str, rest: int) -> bool:
        """Whether `word: more` is a header with its first line, and not about a variable of that name."""
        if word not in SECTIONS or word == self.section or _SELECTOR.match(line):
            return False
        if self.section == "sequences" and re.match(r"m\b", line[rest:]) and self.parses("sequences", line):
            return False
        if self.section in ("data", "ranges") and "(" in line and self.parses(self.section, line):
            return False
        if self.section == "ranges" and "=" in line and self.parses("ranges", line):
            return False
        return word == "description" or self.parses(word, line[rest:])

    def _line(self, line: str, offset: int) -> None:
        header = _HEADER.match(line)
        bare = header is not None and header.end() == len(line)
        if self.selector and self._continues(line, bare):
            self._extend_selector(line, offset)
            return
        self._close_selector()
        if header and bare and self.section == "network" and not self._is_section(header[1]):
            self._extend_selector(line, offset)
        elif header and (bare or self._opens(header[1], line, header.end())):
            self._header(header, offset)
        elif _SELECTOR.match(line):
            self._extend_selector(line, offset)
        elif _MODEL.match(line) and not (":" in line and self.section in ("sequences", "ranges")):
            self.pieces.append(Piece("model", line, offset))
        elif line.strip():
            self._entry(line, offset)

    def _is_section(self, word: str) -> bool:
        return word in SECTIONS or nearest(word, SECTIONS) not in (None, *self.spelled)

    def _entry(self, line: str, offset: int) -> None:
        if self.section in FORMS:
            self.pieces.append(Piece(self.section, line, offset))
            return
        self.report.unparsed.update(re.findall(r"\w+", line))
        if self.section != _LOST:
            self.report.add(
                Span(offset + len(line) - len(line.lstrip()), offset + len(line.rstrip())), "no-section"
            )

    def _header(self, header: re.Match[str], offset: int) -> None:
        name = Name(header[1], Span(offset + header.start(1), offset + header.end(1)))
        self.section = name.text
        if name.text not in SECTIONS:
            self.report.add(name, "unknown", what="a section", hint=hint(name.text, SECTIONS))
            self.section = nearest(name.text, SECTIONS) or _LOST
        elif name.text in self.headers:
            self.report.add(name, "section-twice")
        self.headers.setdefault(self.section, name.span)
        start = offset + header.end()
        if self.section == "description":
            self.comment = None
            start = offset + header.string.index(":") + 1
            raw = self.report.text[start : offset + len(header.string)]
            self.description += printable(raw.partition("#")[0]).split()
        elif header.end() < len(header.string):
            self._entry(header.string[header.end() :], start)

    def _continues(self, line: str, bare: bool) -> bool:
        """Whether a line belongs to the open selector. One that is never closed must not swallow the rest."""
        if self.braces == 0:
            return not line.strip() or line.lstrip().startswith("{")
        is_header = bare and line.strip(" \t:") in SECTIONS
        return not (is_header or line.count(">>") > 1 or _SELECTOR.match(line))

    def _extend_selector(self, line: str, offset: int) -> None:
        self.selector.append(Piece("selector", line, offset))
        self.braces += line.count("{") - line.count("}")
        if "}" in line and (self.braces <= 0 or line.rstrip().endswith("}.")):
            self._close_selector()

    def _close_selector(self) -> None:
        if self.selector:
            text = "\n".join(piece.text for piece in self.selector)
            self.pieces.append(Piece("selector", text, self.selector[0].offset))
        self.selector, self.braces = [], 0
