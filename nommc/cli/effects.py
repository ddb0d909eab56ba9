"""The command `effects`: what covariates do to topics, with intervals."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

import nommc
from nommc.analysis.effect_plots import check_plot_file, plot_effects
from nommc.analysis.effects import Posterior, check_level
from nommc.cli.arguments import Parser, UsageError, at_least, check_output, given
from nommc.cli.reading import add_reading_flags, reading_options
from nommc.cli.results import add_table_output, table_format, write
from nommc.cli.terminal import note

if TYPE_CHECKING:
    import pandas as pd


def _setting(text: str) -> tuple[str, str]:
    column, equals, value = text.partition("=")
    if not equals or not column:
        raise argparse.ArgumentTypeError(f"{text!r} should look like party=Labour")
    return column, value


def declare_effects(parser: Parser) -> None:
    add, one = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    add("fit", metavar="FIT", help="a saved fit")
    add("data", metavar="DATA", nargs="?", help="covariates of its documents, for a regression after the fit")
    add("--formula", help="with DATA: the design, such as '~ party + bs(year, df=5)'")
    add("--var", metavar="NAME", help="with DATA: the hidden variable (default: the topic of the words)")
    add("--sigma", type=float, help="with DATA: the prior's standard deviation (1)")
    add("--prior", metavar="NAME", help="which regression, if the model has several")
    pairs: dict[str, Any] = {"type": _setting, "action": "append", "default": [], "metavar": "COLUMN=VALUE"}
    add("--at", **pairs, help="predict proportions here; repeat it for more columns or values")
    one("--versus", **pairs, help="subtract the proportions with these in place of --at's")
    one("--curve", metavar="COLUMN", help="predict proportions along this column")
    add("--average", action="append", default=[], metavar="TERM", help="hold a term at its mean")
    one("--term", help="list the topics that this term moves most")
    one("--topic", help="list the terms that move this topic most")
    one("--precisions", action="store_true", help="list the precisions of structured terms")
    one("--correlations", action="store_true", help="list the correlations between topics")
    add("-n", type=at_least(1), default=5, help="rows from each end, for --term and --topic (5)")
    add("--level", type=float, default=0.95, help="of the intervals (0.95)")
    add("--samples", type=at_least(2), metavar="N", help="of the coefficients (400)")
    add("--thin", type=at_least(1), metavar="N", help="sweeps between samples (2)")
    add("--warmup", type=at_least(0), metavar="N", help="samples to drop first (60)")
    add("--threads", type=at_least(1), metavar="N", help="changes the speed, never the result")
    add("--plot", metavar="FILE", help="also draw the table, as PNG, SVG or PDF")
    add("-q", "--quiet", action="store_true", help="print no notices and no progress")
    add_table_output(parser, "CSV")
    add_reading_flags(parser, new=True)


def _chosen(pairs: list[tuple[str, str]]) -> dict[str, list[str]]:
    return {column: [value for name, value in pairs if name == column] for column, _ in pairs}


def _table(posterior: Posterior, args: argparse.Namespace) -> pd.DataFrame:
    at, settings = _chosen(args.at), {"level": args.level, "average": args.average}
    if args.term is not None:
        return posterior.top_topics(args.term, args.n, args.level)
    if args.topic is not None:
        return posterior.top_features(args.topic, args.n, args.level)
    if args.precisions or args.correlations:
        return (posterior.precisions if args.precisions else posterior.correlations)(args.level)
    if args.curve:
        return posterior.curve(args.curve, at, **settings)
    if args.versus:
        return posterior.contrast(at, at | _chosen(args.versus), **settings)
    return posterior.predict(at, **settings) if at or args.average else posterior.effects(args.level)


def effects(args: argparse.Namespace) -> None:
    after = given(formula=args.formula, var=args.var, sigma=args.sigma)
    if bool(args.data) != bool(args.formula) or (after and not args.data) or (args.data and args.prior):
        raise UsageError("a regression after the fit needs both DATA and --formula, and takes no --prior")
    if (args.at or args.average) and (args.term or args.topic or args.precisions or args.correlations):
        raise UsageError("--at and --average go with --curve or --versus, or alone")
    check_level(args.level)
    check_output(args.output, args.fit, args.data)
    if args.plot:
        check_output(args.plot, args.fit, args.data)
        check_plot_file(args.plot)
    fit = nommc.load(args.fit, threads=args.threads, progress=False if args.quiet else None)
    source: Any = fit.regress(args.data, **after, **reading_options(args)) if args.data else fit
    schedule = given(samples=args.samples, thin=args.thin, warmup=args.warmup, prior=args.prior)
    # A mistaken name should not cost the whole run, so the table is first made from two samples.
    _table(source.posterior(**schedule | {"samples": 2, "thin": 1, "warmup": 0}, progress=False), args)
    posterior = source.posterior(**schedule, progress=fit.progress)
    table = _table(posterior, args)
    if (notices := table.attrs.get("notices", posterior.notices)) and not args.quiet:
        note("\n".join(dict.fromkeys(notices)))
    write(table, args.output, table_format(args, "csv"))
    if args.plot:
        plot_effects(table).savefig(args.plot)
