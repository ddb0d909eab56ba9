"""The flags for reading data, derived from the fields of `ReadOptions`."""

from __future__ import annotations

import argparse
import zipfile
from dataclasses import Field, fields
from typing import Any

import nommc
from nommc.cli.arguments import Parser, binding, given
from nommc.data import ReadOptions


def _options() -> list[Field[Any]]:
    return [option for option in fields(ReadOptions) if option.metadata["cli"]]


def add_reading_flags(parser: Parser, new: bool = False) -> None:
    """With `new`, only those that apply to new documents for a fit."""
    add = parser.add_argument_group("reading the data").add_argument
    add("--column", action="append", type=binding, metavar="ITEM=COLUMN", help="such as w=abstract")
    for option in _options():
        if new and not option.metadata["new"]:
            continue
        flag, text = "--" + option.name.replace("_", "-"), option.metadata["help"].replace("%", "%%")
        if option.default is not None:
            text += f" (default: {option.default})"
        if isinstance(option.default, bool):
            add(flag, action=argparse.BooleanOptionalAction, help=text)
        else:
            add(flag, metavar="VALUE", help=text)


def reading_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments for the flags that were given."""
    values = {option.name: getattr(args, option.name, None) for option in _options()}
    values["columns"] = dict(args.column) if args.column else None
    return given(**values)


def vocabulary(path: str) -> object:
    """A saved fit, or else the path of a list of terms."""
    return nommc.load(path) if zipfile.is_zipfile(path) else path
