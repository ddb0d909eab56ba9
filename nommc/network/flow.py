"""How values flow through the whole network: what is emitted, what is read, and in which order."""

from __future__ import annotations

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter

from nommc.network.expr import Var
from nommc.network.lines import Draw
from nommc.network.model import REGRESSIONS, Network
from nommc.network.scope import Scope
from nommc.syntax import tree


def sets_of(scope: Scope, draws: list[Draw]) -> dict[str, str]:
    """The set that each set-valued variable is drawn from."""
    within: dict[str, str] = {}
    for draw in draws:
        if draw.within:
            within.setdefault(draw.edge.output, draw.within)
    for draw in draws:
        if within.get(draw.edge.output) != draw.within:
            scope.report.add(draw.output, "sets-differ", set=within[draw.edge.output])
    return within


def _parents(scope: Scope, draws: list[Draw], lagged: bool) -> dict[str, list[str]]:
    parents: dict[str, list[str]] = {name: [] for name in scope.sequences}
    for draw in draws:
        read = [leaf.name for leaf in draw.edge.reads() if lagged or not leaf.lag]
        parents[draw.edge.output] += dict.fromkeys(read + ([draw.over] if draw.over else []))
    return parents


def _ancestors(name: str, parents: Mapping[str, list[str]]) -> set[str]:
    found, waiting = set[str](), [name]
    while waiting:
        new = set(parents[waiting.pop()]) - found
        found |= new
        waiting += new
    return found


def order(scope: Scope, draws: list[Draw]) -> list[str]:
    """The variables, each after those it depends on, and otherwise in the order they are emitted."""
    parents = _parents(scope, draws, lagged=False)
    try:
        TopologicalSorter(parents).prepare()
    except CycleError as error:
        cycle = error.args[1]
        draw = next(draw for draw in draws if draw.edge.output == cycle[0])
        scope.report.add(draw.output, "cycle", path=" >> ".join(cycle))
        return list(parents)
    # An empirical node reads the whole document, so even an earlier value of its output closes a loop.
    through_time = _parents(scope, draws, lagged=True)
    for draw in draws:
        if draw.over and draw.edge.output in _ancestors(draw.over, through_time):
            scope.report.add(draw.output, "cycle", path=f"'{draw.over}' depends on its earlier values")
    emitted = list(dict.fromkeys(draw.edge.output for draw in draws))
    waiting, ordered = [name for name in parents if name not in emitted] + emitted, list[str]()
    while waiting:
        ordered.append(next(name for name in waiting if set(parents[name]) <= set(ordered)))
        waiting.remove(ordered[-1])
    return ordered


def _check_reads(scope: Scope, draws: list[Draw], network: Network) -> None:
    responses = {draw.edge.output for draw in draws if draw.kind in REGRESSIONS}
    for draw in draws:
        for leaf in (*draw.edge.reads(), *(group.by for group in draw.groups if isinstance(group.by, Var))):
            if leaf.name in responses:
                scope.report.add(draw.mention(leaf.name), "response-read", name=leaf.name)
            elif leaf.lag and network.variables[leaf.name].within:
                scope.report.add(draw.mention(leaf.name), "lag-set", name=leaf.name)
        if draw.over and network.variables[draw.over].within:
            what = "empirical()" if draw.kind == "empirical" else "mean()"
            scope.report.add(draw.mention(draw.over), "over", name=draw.over, what=what)


def _check_variables(scope: Scope, network: Network) -> None:
    report = scope.report
    for variable in network.variables.values():
        if variable.name in report.doubtful or network.emitters(variable.name):
            continue
        if not variable.observed or variable.range is None:
            report.add(
                scope.declared[variable.name], "real-not-emitted" if variable.observed else "not-emitted"
            )
    for sequence in dict.fromkeys(s for s in scope.sequences.values() if len(s) > 1):
        below = [name for name, own in scope.sequences.items() if own[: len(sequence)] == sequence]
        if not any(name in scope.data or name in report.doubtful for name in below) and not report.unparsed:
            first = next(name for name in below if scope.sequences[name] == sequence)
            report.add(scope.declared[first], "no-length", sequence=", ".join(sequence))
    if not network.hidden and not report.mistakes:
        report.add(scope.script.headers["sequences"], "no-hidden")


def _check_per(scope: Scope, line: tree.RangeLine, by: tree.Name, network: Network) -> None:
    within = network.variables[by.text].within
    if not within:
        if by.text not in scope.report.doubtful:
            scope.report.add(by, "per-index")
        return
    edges = [edge for edge in network.edges if network.variables[edge.output].range == line.size.text]
    rows = [(Var(v.name),) for v in network.hidden if v.within == within]
    if len({edge.node for edge in edges}) > 1 or any(edge.row not in rows for edge in edges):
        scope.report.add(line.size, "per-node", size=line.size.text, by=by.text)


def check_flow(scope: Scope, draws: list[Draw], network: Network) -> None:
    _check_reads(scope, draws, network)
    _check_variables(scope, network)
    for line in scope.script.ranges:
        declared = network.ranges.get(line.size.text)
        if line.by and declared and declared.per and declared.per[0] == line.by.text:
            _check_per(scope, line, line.by, network)
