"""The `export` command."""

from __future__ import annotations

import argparse
import os
import shlex
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import nommc
from nommc.cli.arguments import Parser, UsageError, at_least, check_output, given
from nommc.cli.results import write
from nommc.cli.terminal import note, show
from nommc.data.files import plain_name
from nommc.data.writing import FORMATS
from nommc.evaluate.common import usage_of
from nommc.export import files, mallet, tidy, viewers
from nommc.fit import Fit

FLAGS = {
    "table": FORMATS,
    "cells": FORMATS,
    "list": FORMATS,
    "var": ("mallet", "pyldavis", "arviz"),
    "terms": ("mallet",),
    "samples": ("arviz",),
    "thin": ("arviz",),
}
"""The formats that each flag applies to."""


def declare_export(parser: Parser) -> None:
    add = parser.add_argument
    add("fits", nargs="+", metavar="FIT", help="a saved fit; for arviz, one for each chain")
    add("-o", "--output", metavar="PATH", help="a folder; a file for one table, pyldavis or arviz")
    add("--to", "--format", choices=(*FORMATS, "mallet", "pyldavis", "arviz"), help="default: csv")
    add("--table", action="append", metavar="NAME", help="only this table, node, variable or prior")
    add("--list", action="store_true", default=None, help="print the tables' names and sizes")
    add("--cells", choices=tidy.CELLS, help="of a node: all, or those with a count (default: by its size)")
    add("--var", metavar="NAME", help="the observed variable (default: the words)")
    add("-n", "--terms", type=at_least(1), metavar="N", help="terms a topic in MALLET's topic keys (20)")
    add("--samples", type=at_least(2), metavar="N", help=f"draws of each chain ({viewers.SAMPLES})")
    add("--thin", type=at_least(1), metavar="N", help=f"sweeps between draws ({viewers.THIN})")
    add("--overwrite", action="store_true", help="replace files that exist")


def export(args: argparse.Namespace) -> None:
    form = args.to or "csv"
    for flag, forms in FLAGS.items():
        if getattr(args, flag) is not None and form not in forms:
            raise UsageError(f"--{flag} is for --to {', '.join(forms)}, and not for {form}")
    if len(args.fits) > 1 and form != "arviz":
        raise UsageError("give one fit, and its output with -o. Only --to arviz takes several, as chains")
    if args.list:
        sizes = tidy.tables(nommc.load(args.fits[0]), **given(cells=args.cells))
        show("\n".join(f"{name:<{max(map(len, sizes))}}  {rows:>13,}" for name, rows in sizes.items()))
    elif form in ("pyldavis", "arviz"):
        _write_json(args)
    elif (
        form != "mallet"
        and len(args.table or ()) == 1
        and (args.output in (None, "-") or _is_table(args.output))
    ):
        _write_one(args)
    else:
        _write_folder(args, form)


def _is_table(path: str) -> bool:
    suffix = os.path.splitext(plain_name(path))[1].lower().lstrip(".")
    return suffix in (*FORMATS, "ndjson", "txt", "json", "xlsx") and not os.path.isdir(path)


def _check_file(args: argparse.Namespace) -> None:
    check_output(args.output, *args.fits)
    files.check_new([] if args.output in (None, "-") else [args.output], args.overwrite)


def _write_json(args: argparse.Namespace) -> None:
    if args.output not in (None, "-") and not plain_name(args.output).lower().endswith(".json"):
        raise UsageError(f"--to {args.to} writes one JSON file, so name one, as in -o {args.to}.json")
    _check_file(args)
    fits: list[Fit] = [nommc.load(path) for path in args.fits]
    if args.to == "arviz":
        found = viewers.traces(fits, **given(samples=args.samples, thin=args.thin, var=args.var))
    else:
        found = viewers.pyldavis(fits[0], args.var)
    files.write_to(args.output, partial(viewers.write_json, found))


def _write_one(args: argparse.Namespace) -> None:
    form, cells = files.format_of(args.output, args.to), args.cells or "auto"
    _check_file(args)
    fit = nommc.load(args.fits[0])
    if args.output in (None, "-") and sys.stdout.isatty():
        write(tidy.frame(fit, args.table[0], cells), None, form)
    else:
        (table,) = tidy.chosen(fit, args.table, cells).values()
        files.write_to(args.output, tidy.writer(table, form))


def _write_folder(args: argparse.Namespace, form: str) -> None:
    if args.output in (None, "-") or _is_table(args.output):
        one = "" if form == "mallet" else ", or choose one table with --table; --list names them"
        raise UsageError(f"this export is several files. Name their folder, as in -o results{one}")
    fit = nommc.load(args.fits[0])
    if form != "mallet":
        options = given(only=args.table, cells=args.cells)
        return _show_paths(tidy.write_tables(fit, args.output, form, overwrite=args.overwrite, **options))
    options = given(var=args.var, terms=args.terms)
    _show_paths(mallet.write_mallet(fit, args.output, overwrite=args.overwrite, **options))
    corpus, state = (shlex.quote(os.path.join(args.output, name)) for name in ("corpus.txt", "state.gz"))
    topics = len(usage_of(fit, args.var).names)
    note(
        f"To continue in MALLET:\n  {mallet.IMPORT} --input {corpus} --output corpus.mallet\n"
        f"  mallet train-topics --input corpus.mallet --input-state {state} --num-topics {topics}"
    )


def _show_paths(paths: Iterable[Path]) -> None:
    show("\n".join(map(str, paths)))
