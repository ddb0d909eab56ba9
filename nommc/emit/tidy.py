"""Indents and wraps generated C as a person would, so that templates need not count spaces."""

from __future__ import annotations

from collections.abc import Iterator

WIDTH = 116
INDENT = "  "
BREAKS = (" = ", " ? ", " : ", " && ", " || ", ", ", " + ", " - ", " * ", " / ")


def tidy(source: str) -> str:
    lines: list[str] = []
    depth = 0
    for line in map(str.strip, source.splitlines()):
        code = line.partition("//")[0].rstrip()
        depth -= code.startswith("}")
        if line.startswith("}") and lines and not lines[-1]:
            lines.pop()
        if line:
            lines += [INDENT * depth + line] if code != line or line[0] == "#" else _wrap(line, depth)
        elif lines and lines[-1] and not lines[-1].endswith("{"):
            lines.append("")
        depth += code.endswith("{")
    return "\n".join(lines).rstrip() + "\n"


def _wrap(line: str, depth: int) -> Iterator[str]:
    margin = INDENT * depth
    while len(margin) + len(line) > WIDTH and (cut := _best_cut(line, WIDTH - len(margin))):
        yield margin + line[:cut].rstrip()
        line, margin = line[cut:], INDENT * (depth + 2)
    yield margin + line


def _best_cut(line: str, room: int) -> int:
    """After the least nested operator that still fills a fair part of the line."""
    cuts, nesting = [], 0
    for at, character in enumerate(line[:room]):
        nesting += (character in "([") - (character in ")]")
        if at > room // 3 and character in " ," and line.count('"', 0, at) % 2 == 0:
            cuts += [(nesting, -at, at + len(mark)) for mark in BREAKS if line.startswith(mark, at)]
    return min(cuts)[2] if cuts else 0
