"""The commands that need only a script: `models`, `check`, `explain` and `simulate`."""

from __future__ import annotations

import argparse
import re
import secrets
from typing import TYPE_CHECKING, Any

import numpy as np

import nommc
from nommc.cli.arguments import (
    MODEL_HELP,
    Parser,
    UsageError,
    add_model_and_sizes,
    add_sampler,
    at_least,
    check_output,
    given,
    is_size,
    model_and_sizes,
    parse_sizes,
)
from nommc.cli.priors import add_priors, parse_priors, prior_files
from nommc.cli.results import add_table_output, table_format, write
from nommc.cli.terminal import note, one_line, show
from nommc.errors import ScriptError
from nommc.runtime.atomic import replacing

if TYPE_CHECKING:
    from nommc.analysis.simulate import Simulation


def declare_models(parser: Parser) -> None:
    parser.add_argument("name", nargs="?", help="print this model's script")


def models(args: argparse.Namespace) -> None:
    if args.name:
        show(nommc.compile(args.name).script)
        return
    names = nommc.shipped()
    for name in names:
        show(f"{name:{max(map(len, names))}}  {one_line(nommc.compile(name).description)}")


def declare_check(parser: Parser) -> None:
    parser.add_argument(
        "words", nargs="+", metavar="MODEL [SIZE=N]", help=f"{MODEL_HELP}; sizes to check too"
    )


def check(args: argparse.Namespace) -> None:
    names, sizes = (
        [word for word in args.words if not is_size(word)],
        parse_sizes(filter(is_size, args.words)),
    )
    if not names:
        raise UsageError(f"name a model: {MODEL_HELP}")
    mistakes = []
    for name in names:
        try:
            model = nommc.compile(name)
            model.explain(**sizes)  # A script can be well formed and still have no sampler.
            show(f"{name}: {model.name} is valid")
        except ScriptError as error:
            mistakes.append(str(error))
    if mistakes:
        raise ScriptError("\n\n".join(mistakes))


def declare_explain(parser: Parser) -> None:
    add_model_and_sizes(parser)
    add_sampler(parser)
    parser.add_argument("--latex", action="store_true", help="print LaTeX")


def explain(args: argparse.Namespace) -> None:
    name, sizes = model_and_sizes(args.words)
    show(nommc.compile(name).explain(latex=args.latex, **given(sampler=args.sampler), **sizes))


def _length(text: str) -> int | dict[str, int]:
    if not re.fullmatch(r"\w+=\w+(,\w+=\w+)*", text):
        return at_least(0)(text)
    return {index: at_least(0)(length) for index, length in (part.split("=") for part in text.split(","))}


def declare_simulate(parser: Parser) -> None:
    add_model_and_sizes(parser)
    add = parser.add_argument
    add("--documents", type=at_least(1), metavar="N", help="default: 100")
    add("--length", type=_length, metavar="N", help="words a document (default: 100), or by index: s=8,n=12")
    add("--seed", type=at_least(0), metavar="N", help="drawn and printed if omitted")
    add("--formula", help="the design; its columns are drawn too")
    add("--truth", metavar="FILE", help="write the true parameters and hidden values, as a NumPy .npz file")
    add_priors(parser)
    add_table_output(parser, "JSON Lines")


def simulate(args: argparse.Namespace) -> None:
    name, sizes = model_and_sizes(args.words)
    for path in (args.output, args.truth):
        check_output(path, name, *prior_files(args.prior))
    model, form = nommc.compile(name), table_format(args, "jsonl")
    flat = {"csv", "tsv"} & {form, *(() if form else args.output.lower().split(".")[1:])}
    if flat and any(len(sequence) > 2 for sequence in model.network.sequences):
        raise UsageError(
            f"{model.name} has nested sequences, which a flat table cannot hold. Write JSON Lines."
        )
    seed = secrets.randbits(32) if args.seed is None else args.seed
    options = given(documents=args.documents, length=args.length, formula=args.formula)
    simulation = model.simulate(seed=seed, priors=parse_priors(args.prior), **options, **sizes)
    if args.seed is None:
        note(f"The seed is {seed}.")
    write(simulation.data, args.output, form)
    if args.truth:
        _write_truth(simulation, args.truth)


def _write_truth(simulation: Simulation, path: str) -> None:
    arrays: dict[str, Any] = {f"state.{name}": values for name, values in simulation.state.items()}
    arrays |= {f"labels.{name}": np.array(labels, dtype=str) for name, labels in simulation.labels.items()}
    for node, values in simulation.parameters.items():
        parts = values if isinstance(values, dict) else {}
        arrays |= {f"{node}.{part}": value for part, value in parts.items()} or {node: values}
    with replacing(path) as file:
        np.savez(file, **arrays)
