"""The commands that make something to look at: `draw`, `report` and `plot`."""

from __future__ import annotations

import argparse
import os
import sys

import nommc
from nommc.analysis.effect_plots import check_plot_file
from nommc.cli.arguments import MODEL_HELP, Parser, UsageError, at_least, check_output, given
from nommc.cli.reading import add_reading_flags, reading_options
from nommc.cli.terminal import note, show


def declare_draw(parser: Parser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help=MODEL_HELP)
    add("-o", "--output", metavar="FILE", help="its suffix, .svg or .dot, sets the format (default: print)")
    add("--to", choices=("svg", "dot"), help="the format, whatever the suffix (default: svg)")


def draw(args: argparse.Namespace) -> None:
    check_output(args.output, args.model)
    path = None if args.output == "-" else args.output
    text = nommc.compile(args.model).draw(path, args.to)
    if path is None:
        sys.stdout.buffer.write(text.encode())


def declare_report(parser: Parser) -> None:
    add = parser.add_argument
    add("fit", metavar="FIT", help="a saved fit")
    add("data", metavar="DATA", nargs="?", help="the fit's data, for original text, titles and --by")
    add("-o", "--output", metavar="FILE", help="default: the fit's name with .html")
    add("--heading", metavar="TEXT", help="of the page (default: the model's name)")
    add("--title", metavar="COLUMN", help="with DATA: the documents' titles (default: title)")
    add("--by", action="append", default=[], metavar="COLUMN", help="with DATA: show topics by this column")
    add("--documents", type=at_least(0), metavar="N", help="quoted for each topic (8); 0 leaves all out")
    add("--samples", type=at_least(0), metavar="N", help="of a regression's effects (400); 0 leaves them out")
    add("--threads", type=at_least(1), metavar="N", help="changes the speed, never the result")
    add("-q", "--quiet", action="store_true", help="print no notices and no progress")
    add_reading_flags(parser, new=True)


def report(args: argparse.Namespace) -> None:
    output = args.output or os.path.splitext(args.fit)[0] + ".html"
    if output == "-":
        raise UsageError("a report is written to a file: name one with -o")
    check_output(output, args.fit, args.data)
    fit = nommc.load(args.fit, threads=args.threads, progress=False if args.quiet else None)
    chosen = given(heading=args.heading, title=args.title, documents=args.documents, samples=args.samples)
    notices = fit.report(output, args.data, by=args.by, **chosen, **reading_options(args))
    if notices and not args.quiet:
        note("\n".join(notices))
    show(output)


def declare_plot(parser: Parser) -> None:
    add = parser.add_argument
    add("fit", metavar="FIT", help="a saved fit")
    add("what", nargs="?", choices=("terms", "map", "convergence"), default="terms", help="default: terms")
    add("-o", "--output", required=True, metavar="FILE", help="a .pdf, .svg or .png file")
    add("--topic", action="append", metavar="TOPIC", help="for terms: a number or a name; repeat it for more")
    add("-n", "--terms", type=at_least(1), metavar="N", help="for terms: how many a topic (8)")
    add("--var", metavar="NAME", help="the observed variable (default: the words)")


def plot(args: argparse.Namespace) -> None:
    options = given(topics=args.topic, n=args.terms, var=args.var)
    if options.keys() - {"terms": options.keys(), "map": {"var"}, "convergence": set()}[args.what]:
        raise UsageError("--topic and -n are for terms, and --var is for terms and map")
    check_output(args.output, args.fit)
    check_plot_file(args.output)
    getattr(nommc, f"plot_{args.what}")(nommc.load(args.fit), args.output, **options)
