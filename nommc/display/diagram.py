"""A network in NoMM notation: nodes hold parameters, and edges carry variables."""

from __future__ import annotations

import unicodedata
from dataclasses import dataclass, field
from typing import Literal

from nommc.derive.notation import GREEK, TEXT, Writer
from nommc.network.expr import Expr, Position, Selector, Var, leaves
from nommc.network.model import DOCUMENT_RANGE, Edge, Network, Node, Variable
from nommc.network.show import show

Level = Literal["", "sub", "sup", "note"]
Line = tuple[tuple[str, Level], ...]
"""Runs of text: on the line, below it, above it, or as a small upright note."""
Shape = Literal["node", "given", "observed", "hidden", "index"]
Stroke = Literal["draw", "switch", "lag"]


@dataclass(frozen=True)
class Mark:
    """A node, or a dot at which edges start, meet or end."""

    shape: Shape
    lines: tuple[Line, ...] = ()


@dataclass(frozen=True)
class Arrow:
    tail: int
    head: int
    lines: tuple[Line, ...]
    stroke: Stroke = "draw"


@dataclass
class Diagram:
    name: str
    marks: list[Mark] = field(default_factory=list)
    arrows: list[Arrow] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, mark: Mark) -> int:
        self.marks.append(mark)
        return len(self.marks) - 1


def _symbol(name: str, indices: str = "") -> Line:
    base, raised = name, ""
    if greek := GREEK.fullmatch(name):
        base = unicodedata.lookup("GREEK SMALL LETTER " + greek[1].upper().replace("LAMBDA", "LAMDA"))
        raised = greek[2]
    runs: Line = ((base, ""), (raised, "sup"), (indices, "sub"))
    return tuple(run for run in runs if run[0])


def _note(text: str) -> Line:
    return ((text, "note"),)


def _node(network: Network, node: Node) -> Mark:
    writer, rows = Writer(network, TEXT), zip(*(edge.row for edge in node.edges), strict=True)
    line = _symbol(node.name, ",".join(map(writer.pooled, rows)))
    if node.kind == "empirical":
        line = _symbol(node.over or "", "m")
    notes: list[str] = [node.kind] if node.kind not in ("multinomial", "given") else []
    if node.prior:
        prior = network.priors[node.prior]
        groups = ",".join(writer.expr(group.by or node.edges[0].row[group.axis]) for group in node.groups)
        line += ((" | ", ""), *_symbol(prior.name, "m" if prior.design else groups))
        notes = [] if prior.family == "dirichlet" else [prior.family.replace("_", " ")]
    return Mark("given" if node.kind == "given" else "node", (line, *map(_note, notes)))


def _carried(network: Network, variable: Variable, when: Expr | None = None) -> tuple[Line, ...]:
    """A variable with its indices, over its range and its condition."""
    from_set = any(network.nodes[edge.node].kind == "given" for edge in network.emitters(variable.name))
    size = f"[{variable.range}]" if variable.range else "real"
    lines = [
        _symbol(variable.name, ",".join(variable.sequence)),
        _note(f"in {variable.within}" if variable.within and not from_set else size),
    ]
    return (*lines, _note(f"if {show(when, network)}")) if when else tuple(lines)


def _inputs(network: Network, node: Node) -> dict[Var, Stroke]:
    found: dict[Var, Stroke] = {}
    for edge in node.edges:
        found |= {leaf: "switch" for leaf in edge.reads() if leaf not in found}
        for leaf in (leaf for index in edge.row for leaf in leaves(index) if isinstance(leaf, Var)):
            found[leaf] = "lag" if leaf.lag else "draw"
    return found | ({Var(node.over): "draw"} if node.over else {})


def _positions(network: Network, node: Node) -> list[str]:
    exprs = (expr for edge in node.edges for expr in (*edge.row, *filter(None, [edge.when])))
    found = (leaf for expr in exprs for leaf in leaves(expr) if isinstance(leaf, Position))
    return [] if node.over else list(dict.fromkeys(leaf.sequence[-1] for leaf in found))


def diagram_of(network: Network) -> Diagram:
    diagram = Diagram(network.name)
    nodes = [network.nodes[name] for name in dict.fromkeys(edge.node for edge in network.edges)]
    places = {node.name: diagram.add(_node(network, node)) for node in nodes}
    for node in nodes:
        if indices := _positions(network, node):
            lines = (_symbol(",".join(indices)), *[_note(f"[{DOCUMENT_RANGE}]")] * (indices == ["m"]))
            diagram.arrows.append(Arrow(diagram.add(Mark("index")), places[node.name], lines))
        if node.prior and (design := network.priors[node.prior].design):
            lines = (_symbol(design, "m"), _note("design"))
            diagram.arrows.append(Arrow(diagram.add(Mark("observed")), places[node.name], lines))
    inputs = [(places[node.name], *read) for node in nodes for read in _inputs(network, node).items()]
    for variable in network.variables.values():
        emitters = [(places[edge.node], edge) for edge in network.emitters(variable.name)]
        _connect(diagram, network, variable, emitters, [i for i in inputs if i[1].name == variable.name])
    selectors = dict.fromkeys(i for edge in network.edges for i in edge.row if isinstance(i, Selector))
    diagram.notes = [f"{selector.name} = {show(selector.body, network)}" for selector in selectors]
    return diagram


def _connect(
    diagram: Diagram,
    network: Network,
    variable: Variable,
    emitters: list[tuple[int, Edge]],
    readers: list[tuple[int, Var, Stroke]],
) -> None:
    """One arrow where a hidden variable goes from one node to one other, and otherwise a dot between."""
    if not variable.observed and len(emitters) == len(readers) == 1 and not readers[0][1].lag:
        (tail, edge), (head, _, stroke) = emitters[0], readers[0]
        diagram.arrows.append(Arrow(tail, head, _carried(network, variable, edge.when), stroke))
        return
    if not emitters and not readers:
        return
    dot = diagram.add(Mark("observed" if variable.observed else "hidden"))
    diagram.arrows += [Arrow(tail, dot, _carried(network, variable, edge.when)) for tail, edge in emitters]
    for head, read, stroke in readers:
        lines = () if emitters else _carried(network, variable)
        if read.lag:
            lines = (_symbol(variable.name, f"{','.join(variable.sequence)}−{read.lag}"),)
        diagram.arrows.append(Arrow(dot, head, lines, stroke))
