"""Kinds of argument that several commands take."""

from __future__ import annotations

import argparse
import os
import re
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

from nommc.errors import Error

MODEL_HELP = "a shipped model's name, or a script's path"

_SIZE = re.compile(r"([A-Za-z_]\w*)=([^/\s]*)")


class UsageError(Error):
    """A mistake on the command line itself."""


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}\nSee: {self.prog} --help")


def at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not re.fullmatch(r"\d{1,30}", text) or int(text) < least:
            raise argparse.ArgumentTypeError(f"expected a whole number of at least {least}, not {text!r}")
        return int(text)

    return whole_number


def binding(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not name or not value:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    return name, value


def is_size(word: str) -> bool:
    return bool(_SIZE.fullmatch(word)) and not os.path.isfile(word)


def parse_sizes(words: Iterable[str]) -> dict[str, Any]:
    """Sizes from words like K=50. Their ranges are for the model to check."""
    sizes: dict[str, int] = {}
    for word in words:
        name, _, value = word.partition("=")
        if not is_size(word):
            raise UsageError(f"expected a size such as K=50, not {word!r}")
        if not name[0].isupper():
            raise UsageError(f"{word}: a size is upper-case, as in K=50, and an option starts with --")
        if not re.fullmatch(r"-?\d{1,30}", value):
            raise UsageError(f"{word}: the size {name} must be a whole number")
        if sizes.setdefault(name, int(value)) != int(value):
            raise UsageError(f"the size {name} is given twice")
    return sizes


def given(**values: Any) -> dict[str, Any]:
    """Flags that were left out are not passed on, so that each default is stated once, in the API."""
    return {name: value for name, value in values.items() if value is not None}


def add_sampler(parser: Parser) -> None:
    parser.add_argument("--sampler", choices=("auto", "plain", "independent"), help="default: auto")


def add_model_and_sizes(parser: Parser) -> None:
    parser.add_argument(
        "words", nargs="*", metavar="MODEL [SIZE=N]", help=f"{MODEL_HELP}; sizes such as K=50"
    )


def model_and_sizes(words: list[str]) -> tuple[str, dict[str, Any]]:
    name = next((word for word in words if not is_size(word)), None)
    if name is None:
        raise UsageError(f"name a model: {MODEL_HELP}")
    place = words.index(name)
    return name, parse_sizes(words[:place] + words[place + 1 :])


def same_file(one: str, other: str) -> bool:
    return os.path.exists(one) and os.path.exists(other) and os.path.samefile(one, other)


def check_output(output: str | None, *inputs: str | None, sharded: bool = False) -> None:
    """Refuse, before any work is done, an output that cannot be written or that would destroy an input."""
    if output is None or output == "-":
        return
    for source in filter(None, inputs):
        if same_file(source, output):
            raise UsageError(f"the output {output} is also an input, and would be destroyed")
    from nommc.runtime.shards import check_target  # not needed for help, which must come at once

    check_target(output, sharded)
