"""The command `name`: names for a saved fit's topics."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

import nommc
from nommc.analysis.naming import Naming
from nommc.analysis.topics import emitting_nodes
from nommc.cli.arguments import Parser, UsageError, check_output
from nommc.cli.results import add_table_output, add_term_count, table_format, write
from nommc.evaluate.common import run_of

if TYPE_CHECKING:
    from nommc.fit import Fit


def declare_name(parser: Parser) -> None:
    add = parser.add_argument
    add("fit", metavar="FIT", help="a saved fit, which is changed in place")
    add("names", nargs="*", metavar="TOPIC=NAME", help="such as 3=Economy; 3= removes the name")
    add("--from", dest="file", metavar="FILE", help="a table with the columns topic and name")
    add("--of", metavar="NAME", help="a hidden variable or a node (default: the topics of the words)")
    add_term_count(parser)
    add_table_output(parser, "CSV")


def name(args: argparse.Namespace) -> None:
    pairs = [word.partition("=") for word in args.names]
    for topic, equals, _ in pairs:
        if not equals:
            raise UsageError(
                f"expected TOPIC=NAME, not {topic!r}. Quote a name with spaces; a file follows --from."
            )
    check_output(args.output, args.fit, args.file)
    fit, changes = nommc.load(args.fit), bool(args.file or pairs)
    if args.file:
        fit.name_topics(args.file, args.of)
    fit.name_topics({topic: text for topic, _, text in pairs}, args.of)
    if changes:
        fit.save(args.fit)
    if args.output or args.to or not changes:
        write(_sheet(fit, args.of, args.terms), args.output, table_format(args, "csv"))


def _sheet(fit: Fit, of: str | None, count: int) -> dict[str, list[Any]]:
    """A row for each topic, to be filled in and read back."""
    naming, terms = Naming(run_of(fit)), dict[tuple[str, Any], list[str]]()
    nodes = emitting_nodes(fit.model.network, None)
    if any(node.kind == "multinomial" for node in nodes):
        top = fit.top_terms(count)
        owners = {node: naming.owner(node) for node in set(top["node"])}
        for node, topic, term in zip(top["node"], top["topic"], top["term"], strict=True):
            terms.setdefault((owners[node], topic), []).append(str(term))
    asked = [of] if of or not nodes else [*(node.name for node in nodes), *naming.run.names]
    names = {owner: naming.of(owner) for owner in map(naming.owner, asked)}
    rows = [(owner, topic) for owner in names for topic in naming.topics(owner)]
    return {
        "of": [owner for owner, _ in rows],
        "topic": [topic for _, topic in rows],
        "name": [names[owner].get(topic, "") for owner, topic in rows],
        "terms": [" ".join(terms.get(row, ())) for row in rows],
    }
