"""The values of --prior, as the `priors` argument of a fit."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from nommc.cli.arguments import Parser, UsageError

_NAMED = re.compile(r"(\w+)=(.*)", re.DOTALL)


def add_priors(parser: Parser) -> None:
    parser.add_argument(
        "--prior", action="append", default=[], metavar="NAME=VALUE", help="a number, JSON or a JSON file"
    )


def parse_priors(words: Iterable[str]) -> dict[str, Any]:
    """Each word is NAME=VALUE or a whole mapping of names to values, in JSON or in a JSON file."""
    priors: dict[str, Any] = {}
    for word in words:
        named = _NAMED.fullmatch(word)
        given = {named[1]: _value(named[2])} if named else _value(word)
        if not isinstance(given, dict):
            raise UsageError(f"--prior {word}: name the prior, as in --prior alpha=0.5")
        priors |= {name: _with_rows(value) for name, value in given.items()}
    return priors


def prior_files(words: Iterable[str]) -> list[str]:
    """What would be a file's name in each word."""
    return [named[2] if (named := _NAMED.fullmatch(word)) else word for word in words]


def _value(text: str) -> Any:
    try:
        return float(text)
    except ValueError:
        pass
    try:
        return json.loads(text if text.lstrip().startswith(("{", "[")) else Path(text).read_bytes())
    except FileNotFoundError:
        raise UsageError(f"--prior: {text!r} is not a number, JSON or the name of a file") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"--prior: {text[:80]} is not valid JSON: {error}") from None


def _with_rows(value: Any) -> Any:
    """JSON has only strings for keys, so a row is written "0", or "[0, 2]" if it has several indices."""
    if not isinstance(value, dict):
        return value
    return {_row(key) if isinstance(seeds, dict) else key: seeds for key, seeds in value.items()}


def _row(key: str) -> object:
    if re.fullmatch(r"\d{1,18}", key):
        return int(key)
    if not key.startswith("["):
        return key
    indices = _value(key)
    if not all(isinstance(index, int | str) for index in indices):
        raise UsageError(f"--prior: the row {key} must list numbers or labels")
    return tuple(indices)
