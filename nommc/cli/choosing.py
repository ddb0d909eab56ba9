"""The `choose` command."""

from __future__ import annotations

import argparse
import itertools
from typing import Any

from nommc import evaluate
from nommc.cli.arguments import Parser, UsageError, at_least, given, is_size, parse_sizes
from nommc.cli.evaluating import add_effort, check_outputs, show_table
from nommc.cli.priors import add_priors, parse_priors, prior_files
from nommc.cli.reading import add_reading_flags, reading_options, vocabulary
from nommc.cli.results import table_format, write
from nommc.cli.scheduler import add_scheduler, connected
from nommc.cli.terminal import note


def declare_choose(parser: Parser) -> None:
    parser.usage = "%(prog)s MODEL [MODEL ...] DATA [SIZE=N,N,... ...] [options]"
    add = parser.add_argument
    add(
        "words",
        nargs="*",
        metavar="MODEL DATA SIZE=N,N",
        help="names or scripts; a file or folder; K=10,20,50",
    )
    add("--seeds", type=at_least(1), metavar="N", help="fit each with the seeds 1 to N (default 1)")
    splitting = parser.add_mutually_exclusive_group().add_argument
    splitting("--test", type=float, metavar="SHARE", help="of the documents to hold out (default 0.1)")
    splitting("--folds", type=at_least(2), metavar="N", help="cross-validate in place of one split")
    add("--split-seed", type=at_least(0), metavar="N", help="default: 0")
    add("--sweeps", type=at_least(0), metavar="N", help="of each fit (default 1000)")
    add_priors(parser)
    add("--no-learn", action="store_true", help="hold all hyperparameters still")
    add("--formula", help="the design, for the scripts that have one")
    add("--vocabulary", metavar="FILE", help="use the terms of a saved fit, or of a file with one a line")
    add_scheduler(parser, "spread the fits over this Dask cluster")
    add_effort(parser)
    add_reading_flags(parser)


def choose(args: argparse.Namespace) -> None:
    sources = [word for word in args.words if not is_size(word)]
    if len(sources) < 2:
        raise UsageError(
            "give one or more models and then the data, as in `nommc choose lda papers.csv K=10,20`"
        )
    sizes, reading = _size_lists(args.words), reading_options(args)
    files = [value for value in reading.values() if isinstance(value, str)]
    check_outputs(args, [], [*sources, *prior_files(args.prior), *files, args.vocabulary])
    flags = ("seeds", "test", "folds", "split_seed", "sweeps", "formula", "particles", "resample", "threads")
    options = given(
        priors=parse_priors(args.prior) or None,
        learn=False if args.no_learn else None,
        vocabulary=vocabulary(args.vocabulary) if args.vocabulary else None,
        report=None if args.quiet else _report,
        **{name: getattr(args, name) for name in flags},
    )
    with connected(args) as client:
        scores = evaluate.choose(
            sources[:-1], sources[-1], baselines=args.baselines, client=client, **options, **reading, **sizes
        )
    if args.output or args.to:
        write(scores, args.output, table_format(args, "csv"))
    if args.output not in (None, "-") or not (args.output or args.to):
        show_table(evaluate.summarise(scores))
    if args.plot:
        evaluate.plot_choice(scores, args.plot)


def _size_lists(words: list[str]) -> dict[str, Any]:
    sizes: dict[str, list[int]] = {}
    for name, _, values in (word.partition("=") for word in words if is_size(word)):
        parsed = (parse_sizes([f"{name}={value}"])[name] for value in values.split(","))
        sizes[name] = list(dict.fromkeys(itertools.chain(sizes.get(name, ()), parsed)))
    return sizes


def _report(row: dict[str, Any]) -> None:
    if "seconds" in row:
        note("{model} {sizes}, fold {fold}, seed {seed}: {nats_per_token:.4f} nats a token".format(**row))
