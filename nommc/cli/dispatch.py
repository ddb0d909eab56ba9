"""Choose a command, run it, and turn whatever ends it into a message and an exit status."""

from __future__ import annotations

import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from nommc.cli.arguments import Parser, UsageError
from nommc.cli.terminal import note
from nommc.errors import Error

COMMANDS = {
    "models": ("List the shipped models, or print one's script.", "scripts"),
    "check": ("Report the mistakes in scripts.", "scripts"),
    "explain": ("Print a model's full conditionals and plan.", "scripts"),
    "draw": ("Draw a model's network as SVG or DOT.", "showing"),
    "emit": ("Write a model's sampler as a C program.", "emitting"),
    "pack": ("Write a corpus as a file for that program.", "emitting"),
    "simulate": ("Draw a corpus from a model.", "scripts"),
    "fit": ("Fit a model to data, or resume a saved fit.", "fitting"),
    "topics": ("Print the top terms of a saved fit.", "results"),
    "name": ("Name the topics of a saved fit.", "naming"),
    "infer": ("Give documents' proportions or predictions.", "results"),
    "effects": ("Give the effects of covariates, with intervals.", "effects"),
    "evaluate": ("Score, compare or query saved fits.", "evaluating"),
    "export": ("Write a fit's results for other programs.", "exporting"),
    "choose": ("Fit several scripts and sizes, and compare them.", "choosing"),
    "report": ("Write a saved fit as one offline web page.", "showing"),
    "plot": ("Draw a saved fit's terms, map or convergence.", "showing"),
}
"""Each command's summary, and its module, which has `declare_NAME` and `NAME`. Only the chosen one is
imported, so that help comes at once."""

FAILED, MISUSED, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(f"warning: {message}")
            _run(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        return PIPE_CLOSED
    except Error as error:
        note(str(error) if ": error: " in str(error).partition("\n")[0] else f"error: {error}")
        return MISUSED if isinstance(error, UsageError) else FAILED
    except OSError as error:
        note(f"error: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}")
        _discard_output()
        return FAILED
    except MemoryError:
        note("error: out of memory. Try smaller sizes or a smaller corpus.")
        return FAILED
    return 0


def _run(argv: list[str]) -> None:
    name = _overview().parse_args(argv[:1] or ["--help"]).command
    summary, home = COMMANDS[name]
    module = import_module(f"nommc.cli.{home}")
    # A parser of its own, because subparsers cannot take positional arguments from among the flags.
    parser = Parser(prog=f"nommc {name}", description=summary, allow_abbrev=False)
    getattr(module, f"declare_{name}")(parser)
    getattr(module, name)(parser.parse_intermixed_args(argv[1:]))


def _overview() -> Parser:
    parser = Parser(
        prog="nommc",
        description="Compile topic models from NoMM scripts to exact Gibbs samplers, and fit them.",
        epilog="Example: nommc fit lda papers.csv K=50 --column w=abstract -o run.nommc",
    )
    parser.add_argument("--version", action="version", version=f"nommc {_version()}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, (summary, _) in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser


def _version() -> str:
    from importlib.metadata import PackageNotFoundError, version

    try:
        return version("nommc")
    except PackageNotFoundError:
        return "(not installed)"


def _discard_output() -> None:
    """Python flushes stdout as it exits, and would report the same failure again."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
