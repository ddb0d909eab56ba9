"""The commands that read a saved fit: `topics` and `infer`."""

from __future__ import annotations

import argparse
import os
import sys
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np

import nommc
from nommc.analysis.naming import title
from nommc.analysis.topics import TopTerm, emitting_nodes
from nommc.cli.arguments import Parser, UsageError, at_least, check_output, given
from nommc.cli.reading import add_reading_flags, reading_options
from nommc.cli.scheduler import add_scheduler, connected
from nommc.cli.terminal import note, one_line, printable, show
from nommc.data import read_new
from nommc.export.files import write_table
from nommc.runtime import shards

if TYPE_CHECKING:
    from nommc.fit import Fit


def add_term_count(parser: Parser) -> None:
    parser.add_argument("-n", "--terms", type=at_least(1), default=10, metavar="N", help="terms a topic (10)")


def add_table_output(parser: Parser, default: str) -> None:
    add = parser.add_argument
    add("-o", "--output", metavar="FILE", help=f"its suffix sets the format (default: print {default})")
    add("--to", choices=("csv", "tsv", "jsonl", "parquet"), help="the format, whatever the suffix")


def table_format(args: argparse.Namespace, default: str) -> str | None:
    """None leaves the choice to the output's suffix."""
    return args.to or (None if os.path.splitext(args.output or "")[1] else default)


def write(table: Any, output: str | None, form: str | None) -> None:
    """Files and pipes get the text as it is, and a terminal gets it without control characters."""
    if output in (None, "-") and sys.stdout.isatty():
        if form == "parquet":
            raise UsageError("Parquet is not text: write it to a file with -o")
        columns = table if isinstance(table, dict) else table.reset_index(drop=not table.index.name)
        table = {_shown(name): [_shown(cell) for cell in cells] for name, cells in columns.items()}
    write_table(table, output, form)


def _shown(cell: Any) -> Any:
    if isinstance(cell, list):
        return [_shown(entry) for entry in cell]
    return printable(cell) if isinstance(cell, str) else cell


def declare_topics(parser: Parser) -> None:
    parser.add_argument("fit", metavar="FIT", help="a saved fit")
    parser.add_argument("--var", metavar="NAME", help="the observed variable (default: the words)")
    add_term_count(parser)
    add_table_output(parser, "a topic a line")
    add_scheduler(parser, "open a fit in shards on this Dask cluster")


def topics(args: argparse.Namespace) -> None:
    check_output(args.output, args.fit)
    with connected(args) as client:
        fit = nommc.load(args.fit, client=client)
    if args.output or args.to:
        write(fit.top_terms(args.terms, **given(var=args.var)), args.output, table_format(args, "csv"))
    else:
        show_topics(fit, args.terms, args.var)


def show_topics(fit: Fit, count: int, var: str | None = None) -> None:
    """A topic a line, under its node's name if several nodes emit the variable."""
    nodes = emitting_nodes(fit.model.network, var)
    if not nodes:
        note("No node emits that variable from topics, so there are none to print.")
    listed = any(node.kind == "multinomial" for node in nodes)
    terms = fit.top_terms(count, var, frame=False) if listed else []
    for node in nodes:
        if len(nodes) > 1:
            show(f"{node.name}:")
        names = {str(topic): name for topic, name in fit.names(node.name).items()}
        if node.kind == "normal":
            lines = _normal_topics(fit.estimate(node.name))
        else:
            lines = _listed_topics([row for row in terms if row.node == node.name])
        width = max(map(len, lines), default=0)
        lines = {" " * (width - len(topic)) + title(topic, names): line for topic, line in lines.items()}
        width = max(map(len, lines), default=0)
        show("\n".join(f"{topic:{width}}  {line}" for topic, line in lines.items()))


def _listed_topics(rows: list[TopTerm]) -> dict[str, str]:
    topics = {one_line(topic): list(top) for topic, top in groupby(rows, lambda row: row.topic)}
    return {
        topic: " ".join(one_line(row.term) for row in top) if any(row.count for row in top) else "(unused)"
        for topic, top in topics.items()
    }


def _normal_topics(estimate: np.ndarray) -> dict[str, str]:
    return {
        ",".join(map(str, row)) or "0": "mean {:.7g}, standard deviation {:.4g}".format(*estimate[row])
        for row in np.ndindex(estimate.shape[:-1])
    }


def declare_infer(parser: Parser) -> None:
    add = parser.add_argument
    add("fit", metavar="FIT", help="a saved fit")
    add("data", metavar="DATA", nargs="?", help="new documents (default: those of the fit)")
    add("--var", metavar="NAME", help="the hidden variable (default: the topic of the words)")
    add("--predict", action="store_true", help="predict the response or the links of new documents")
    add("-q", "--quiet", action="store_true", help="print no notices")
    add_table_output(parser, "CSV")
    add_scheduler(parser, "open a fit in shards on this Dask cluster")
    add_reading_flags(parser, new=True)


def infer(args: argparse.Namespace) -> None:
    if args.predict and (args.var or not args.data):
        raise UsageError("--predict needs new documents, and takes no --var")
    with connected(args) as client:
        if client and args.data is None and shards.is_sharded(args.fit):
            _infer_in_shards(args, client)
        else:
            check_output(args.output, args.fit, args.data, args.vocab_file)
            _infer(args, nommc.load(args.fit, client=client))


def _infer_in_shards(args: argparse.Namespace, client: Any) -> None:
    if args.output in (None, "-") or args.to not in (None, "parquet"):
        raise UsageError("the workers write their proportions as Parquet files: name a folder with -o")
    fit: Any = nommc.load(args.fit, client=client)
    fit.write_proportions(args.output, **given(var=args.var))


def _infer(args: argparse.Namespace, fit: Fit) -> None:
    if args.data is None:
        table = fit.proportions(**given(var=args.var))
    else:
        corpus = read_new(fit.model.network, fit.corpus, args.data, **reading_options(args))
        if corpus.notices and not args.quiet:
            note("\n".join(corpus.notices))
        table = fit.predict(corpus) if args.predict else fit.transform(corpus, **given(var=args.var))
    write(table, args.output, table_format(args, "csv"))
