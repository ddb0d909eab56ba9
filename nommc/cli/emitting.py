"""The commands `emit` and `pack`."""

from __future__ import annotations

import argparse
import shlex

import nommc
from nommc.cli.arguments import (
    MODEL_HELP,
    Parser,
    UsageError,
    add_model_and_sizes,
    add_sampler,
    check_output,
    given,
    model_and_sizes,
)
from nommc.cli.reading import add_reading_flags, reading_options, vocabulary
from nommc.cli.terminal import note, show


def declare_emit(parser: Parser) -> None:
    add_model_and_sizes(parser)
    add_sampler(parser)
    add = parser.add_argument
    add("--vector", action="append", default=[], metavar="PRIOR", help="let it take a value for each outcome")
    add("--seeded", action="append", default=[], metavar="PRIOR", help="let it take seeds")
    add("-o", "--output", default="build", metavar="FOLDER", help="default: build")


def emit(args: argparse.Namespace) -> None:
    from nommc.emit.folder import beyond_program

    name, sizes = model_and_sizes(args.words)
    model, options = nommc.compile(name), given(sampler=args.sampler, vector=args.vector, seeded=args.seeded)
    for path in model.emit(args.output, **options, **sizes):
        show(str(path))
    if others := beyond_program(model.network):
        note(f"The folder has the kernel and no program, since {others[0]}. See its README.md.")
    else:
        note(f"Build the program `fit` with: make -C {shlex.quote(args.output)}")


def declare_pack(parser: Parser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help=MODEL_HELP)
    add("data", metavar="DATA", help="a file or folder")
    add("-o", "--output", required=True, metavar="FILE", help="the corpus file to write")
    add("--vocabulary", metavar="FILE", help="use the terms of a saved fit, or of a file with one a line")
    add_reading_flags(parser)


def pack(args: argparse.Namespace) -> None:
    if args.output == "-":
        raise UsageError("the corpus is written to a file, and cannot go to standard output")
    options = reading_options(args)
    files = (value for value in options.values() if isinstance(value, str))
    check_output(args.output, args.model, args.data, args.vocabulary, *files)
    terms = given(vocabulary=vocabulary(args.vocabulary) if args.vocabulary else None)
    note("\n".join(nommc.compile(args.model).pack(args.data, args.output, **options, **terms).notices))
