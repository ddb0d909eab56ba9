"""From a script's text to a checked network."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from nommc.network.expr import Position
from nommc.network.flow import check_flow, order, sets_of
from nommc.network.lines import Draw, Lines
from nommc.network.model import DOCUMENT_RANGE, Network, Variable
from nommc.network.nodes import build_nodes, gather
from nommc.network.priors import Declared, declared_priors
from nommc.network.ranges import Ranges
from nommc.network.scope import DESIGN, Scope
from nommc.network.sizes import broken_rules
from nommc.syntax import tree
from nommc.syntax.diagnostics import hint, nearest
from nommc.syntax.parse import parse


def read_network(text: str, filename: str = "<script>") -> Network:
    """Parses and checks a script. Raises one ScriptError that lists all of its mistakes."""
    script, report = parse(text, filename)
    scope = Scope(script, report)
    for line in script.model:
        scope.check_spelling(line.name)
    declared = declared_priors(scope)
    if not script.sequences or not script.network:
        report.raise_mistakes()
    lines = Lines(scope, declared)
    network, draws = _assemble(scope, lines.draws, declared)
    for name in lines.sizes:
        if name.text not in (*network.ranges, DOCUMENT_RANGE):
            report.unknown(name, "a size", network.ranges)
            report.doubtful.add(name.text)
    _check_unused(scope, declared)
    check_flow(scope, draws, network)
    _check_cases(scope, draws, network)
    report.raise_mistakes()
    return network


def _assemble(
    scope: Scope, draws: list[Draw], declared: Mapping[str, Declared]
) -> tuple[Network, list[Draw]]:
    """The network of the lines that are sound, and those lines in the order of its edges."""
    ranges = Ranges(scope)
    within = sets_of(scope, draws)
    for variable, members in within.items():
        ranges.join_set(variable, members)
    ranges.declare()
    gathered = gather(scope, draws, ranges)
    draws = [draw for draw in draws if any(draw is kept for kept in gathered[draw.edge.node])]
    sizes = ranges.finish()
    nodes, priors = build_nodes(scope, gathered, declared, ranges)
    variables = {
        name: Variable(
            name, scope.sequences[name], ranges.name_of(name), name in scope.data, within.get(name)
        )
        for name in order(scope, draws)
    }
    data = {name: replace(item, range=ranges.name_of(name)) for name, item in scope.data.items()}
    script, edges = scope.script, tuple(draw.edge for draw in draws)
    title = script.model[0].name.text if script.model else ""
    return Network(title, script.description, data, sizes, variables, priors, nodes, edges), draws


def _check_unused(scope: Scope, declared: Mapping[str, Declared]) -> None:
    """A prior, selector or design that nothing uses is a slip that would change the model in silence."""
    lines = scope.script.network
    priors = {line.prior.name.text for line in lines if line.prior}
    brackets = [part for line in lines for part in (line.node, line.prior) if isinstance(part, tree.Indexed)]
    terms = [term for part in brackets for term in part.indices] + [
        term for line in lines for term in line.inputs
    ]
    designs = {prior.settings.get("design", "") for prior in declared.values()}
    for what, user, names, used in (
        ("prior", "node", list(declared), priors),
        ("selector", "line", list(scope.selectors), {tree.head(term).text for term in terms}),
        ("design", "prior", scope.named(DESIGN), designs),
    ):
        strays = used - set(names)
        for name in names:
            if name not in used and name not in scope.report.doubtful:
                close = nearest(name, strays) if what == "prior" else None
                scope.report.add(
                    scope.declared[name],
                    "unused",
                    what=what,
                    user=user,
                    hint=hint(name, [close] if close else []),
                )


def _check_cases(scope: Scope, draws: list[Draw], network: Network) -> None:
    report = scope.report
    defaults = {name: declared.default for name, declared in network.ranges.items() if declared.default}
    for rule, fault in broken_rules(network, defaults, guess=True):
        names = {rule.subject, *(leaf.name for leaf in rule.leaves() if not isinstance(leaf, Position))}
        if not (report.mistakes and names & report.doubtful):
            report.note(draws[rule.edge].mention(rule.subject), fault)
