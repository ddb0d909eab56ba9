"""A diagram as DOT and as SVG.

For SVG, Graphviz places empty boxes and the text is set here, so that the picture does not depend on the
fonts of the machine that draws it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from html import escape
from math import hypot
from textwrap import wrap
from typing import Any

from nommc.display.diagram import Arrow, Diagram, Line, Mark, diagram_of
from nommc.errors import ScriptError
from nommc.network.model import Network

FORMATS = ("svg", "dot")
SIZES = {"": 17.0, "sub": 12.0, "sup": 12.0, "note": 12.0}
SHIFTS = {"": 0.0, "sub": 4.0, "sup": -7.0, "note": 0.0}
DOT_RADIUS, MARGIN, NOTE_HEIGHT, NOTE_WIDTH = 4.5, 8, 16, 90
FONT = "'STIX Two Text', 'Times New Roman', Times, 'Liberation Serif', serif"
Point = tuple[float, float]


def draw(network: Network, format: str = "svg") -> str:
    if format not in FORMATS:
        raise ScriptError(f"a diagram's format must be {' or '.join(FORMATS)}, not {format!r:.40}")
    diagram = diagram_of(network)
    return _svg(diagram) if format == "svg" else _dot(diagram, _lettered, _noted(diagram))


def _width(line: Line) -> float:
    return sum(SIZES[level] * (0.3 if c in " ,|[]ijl" else 0.56) for text, level in line for c in text)


def _height(line: Line) -> float:
    return 14 if line[0][1] == "note" else 21


def _extent(lines: tuple[Line, ...]) -> Point:
    return max(map(_width, lines)), sum(map(_height, lines))


def _lettered(lines: tuple[Line, ...]) -> str:
    tags = {"": "<I>{}</I>", "note": '<FONT POINT-SIZE="10">{}</FONT>'}
    tags |= {level: f'<FONT POINT-SIZE="10"><{level}>{{}}</{level}></FONT>' for level in ("sub", "sup")}
    return _table("".join(tags[level].format(escape(text)) for text, level in line) for line in lines)


def _table(cells: Iterable[str], look: str = 'CELLPADDING="2"') -> str:
    rows = "".join(f"<TR><TD {look}>{cell}</TD></TR>" for cell in cells)
    return f'<TABLE BORDER="0" CELLSPACING="0" CELLPADDING="0">{rows}</TABLE>'


def _blank(lines: tuple[Line, ...]) -> str:
    width, height = _extent(lines)
    size = f'FIXEDSIZE="TRUE" WIDTH="{width + 8:.0f}" HEIGHT="{height + 4:.0f}"'
    return _table([""], size)


def _noted(diagram: Diagram) -> str:
    return f", label=<{'<BR/>'.join(map(escape, diagram.notes))}>" if diagram.notes else ""


def _dot(diagram: Diagram, label: Callable[[tuple[Line, ...]], str], caption: str = "") -> str:
    lines = [f'digraph "{diagram.name}" {{', f"  graph [rankdir=LR, nodesep=0.3, ranksep=0.3{caption}];"]
    lines.append("  edge [arrowsize=0.7];")
    for number, mark in enumerate(diagram.marks):
        if mark.lines:
            look = f"shape=ellipse, margin=0.02, height=0.7, label=<{label(mark.lines)}>"
            look += ", peripheries=2" * (mark.shape == "given")
        else:
            fill = "black" if mark.shape == "observed" else "white"
            look = f'shape=circle, width={DOT_RADIUS / 36}, style=filled, fillcolor={fill}, label=""'
        lines.append(f"  n{number} [{look}];")
    for number, arrow in enumerate(diagram.arrows):
        parts = [f"id=e{number}", *([f"label=<{label(arrow.lines)}>"] if arrow.lines else [])]
        parts += {"draw": ["weight=4"], "switch": ["style=dashed"], "lag": []}[arrow.stroke]
        parts += ["arrowhead=none"] * (not diagram.marks[arrow.head].lines)
        lines.append(f"  n{arrow.tail} -> n{arrow.head} [{', '.join(parts)}];")
    return "\n".join([*lines, "}\n"])


def _point(text: str) -> Point:
    """Graphviz's y points up."""
    x, y = text.split(",")[-2:]
    return float(x), -float(y)


def _text(lines: tuple[Line, ...], centre: Point) -> Iterator[str]:
    y = centre[1] - _extent(lines)[1] / 2
    for line in lines:
        spans, shift = [], 0.0
        for text, level in line:
            style = "normal" if level == "note" or text == " | " else "italic"
            look = f'dy="{SHIFTS[level] - shift:g}" font-size="{SIZES[level]:g}" font-style="{style}"'
            spans.append(f"<tspan {look}>{escape(text)}</tspan>")
            shift = SHIFTS[level]
        faint = ' opacity="0.7"' * (line[0][1] == "note")
        place = f'x="{centre[0]:.1f}" y="{y + 0.72 * _height(line):.1f}"'
        yield f'<text {place} text-anchor="middle" stroke="none"{faint}>{"".join(spans)}</text>'
        y += _height(line)


def _mark(mark: Mark, placed: Any) -> Iterator[str]:
    x, y = centre = _point(placed["pos"])
    across, down = (36 * float(placed[side]) for side in ("width", "height"))
    fill = {"observed": "", "node": ' fill="#4878b0" fill-opacity="0.12"'}.get(mark.shape, ' fill="none"')
    for inset in (0, 4) if mark.shape == "given" else (0,):
        yield f'<ellipse cx="{x:.1f}" cy="{y:.1f}" rx="{across - inset:.1f}" ry="{down - inset:.1f}"{fill}/>'
    if mark.lines:
        yield from _text(mark.lines, centre)


def _arrow(arrow: Arrow, placed: Any) -> Iterator[str]:
    """A spline is its control points, after the tip of its arrowhead, written `e,x,y`."""
    words = placed["pos"].split()
    first, *rest = [_point(word) for word in words if not word.startswith("e")]
    curve = " ".join(f"{x:.1f},{y:.1f}" for x, y in rest)
    dashes = ' stroke-dasharray="4 3"' * (arrow.stroke == "switch")
    yield f'<path d="M{first[0]:.1f},{first[1]:.1f} C{curve}" fill="none"{dashes}/>'
    if words[0].startswith("e"):
        (x, y), tip = rest[-1], _point(words[0])
        scale = 2.6 / (hypot(tip[0] - x, tip[1] - y) or 1)
        dx, dy = scale * (y - tip[1]), scale * (tip[0] - x)
        corners = " ".join(f"{a:.1f},{b:.1f}" for a, b in (tip, (x + dx, y + dy), (x - dx, y - dy)))
        yield f'<polygon points="{corners}"/>'
    if arrow.lines:
        yield from _text(arrow.lines, _point(placed["lp"]))


def _svg(diagram: Diagram) -> str:
    from pygraphviz import AGraph

    graph = AGraph(string=_dot(diagram, _blank))
    graph.layout("dot")
    body = [
        part for n, mark in enumerate(diagram.marks) for part in _mark(mark, graph.get_node(f"n{n}").attr)
    ]
    edges = {edge.attr["id"]: edge.attr for edge in graph.edges(keys=False)}
    body += [part for n, arrow in enumerate(diagram.arrows) for part in _arrow(arrow, edges[f"e{n}"])]
    width, top = _point(graph.graph_attr["bb"])
    notes: list[Line] = [((line, "note"),) for note in diagram.notes for line in wrap(note, NOTE_WIDTH)]
    for number, note in enumerate(notes):
        body += _text((note,), (max(width, _width(note)) / 2, NOTE_HEIGHT * (number + 1)))
    width = max([width, *map(_width, notes)]) + 2 * MARGIN
    height = NOTE_HEIGHT * (len(notes) + 0.5 * bool(notes)) - top + 2 * MARGIN
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" width="{width:.0f}" height="{height:.0f}" '
        f'viewBox="{-MARGIN} {top - MARGIN:.0f} {width:.0f} {height:.0f}" font-family="{FONT}" '
        'fill="currentColor" stroke="currentColor" stroke-width="1.1">'
    )
    return "\n".join([head, f"<title>{escape(diagram.name)}</title>", *body, "</svg>\n"])
