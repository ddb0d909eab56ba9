"""The options of reading, declared once for Python and for the command line."""

# ruff: noqa: RUF009  (_option makes a dataclass field)
from __future__ import annotations

import codecs
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any

from nommc.data.messages import nearest, show
from nommc.errors import DataError

FORMATS = ("csv", "tsv", "jsonl", "json", "parquet", "xlsx", "lines", "mallet", "ldac", "uci", "heinrich")
UNITS = ("paragraphs", "lines", "sentences", "none")
DEFAULT_PHRASES = 1000

Words = str | os.PathLike[str] | Collection[str] | None


def _among(*choices: str) -> Callable[[Any], str]:
    def check(value: Any) -> str:
        if value not in choices:
            raise ValueError(f"it must be one of {', '.join(map(repr, choices))}")
        return str(value)

    return check


def _whole(value: Any) -> int:
    if isinstance(value, bool) or not str(value).isdecimal() or int(value) < 1:
        raise ValueError("it must be a whole number, 1 or more")
    return int(value)


def _frequency(value: Any) -> float:
    if str(value).isdecimal():
        return int(value)
    if not isinstance(value, str | Real) or not 0 <= float(value) <= 1:
        raise ValueError("it must be a whole number of documents, or a share from 0.0 to 1.0")
    return float(value)


def _split(value: Any) -> str | int:
    if value not in UNITS and not str(value).isdecimal():
        raise ValueError(f"it must be a number of tokens or one of {', '.join(UNITS)}")
    return str(value) if value in UNITS else _whole(value)


def _phrases(value: Any) -> Any:
    if isinstance(value, bool):
        return DEFAULT_PHRASES * value
    return int(value) if str(value).isdecimal() else value


def _character(value: Any) -> str:
    mark = "\t" if value in ("tab", "\\t") else value
    if not isinstance(mark, str) or len(mark) != 1 or mark in '"\r\n':
        raise ValueError("it must be one character, or 'tab'")
    return mark


def _encoding(value: Any) -> str:
    return codecs.lookup(value).name


def _switch(value: Any) -> bool:
    if value not in (True, False):
        raise ValueError("it must be True or False")
    return bool(value)


def _function(value: Any) -> Any:
    if not callable(value):
        raise ValueError("it must be a function from a text to its tokens")
    return value


def _option(default: Any, help: str, check: Callable[[Any], Any] | None = None, **marks: bool) -> Any:
    return field(default=default, metadata={"help": help, "check": check, "new": False, "cli": True} | marks)


@dataclass(frozen=True)
class ReadOptions:
    """How to read a corpus. Any value but a switch may be given as the string typed on a command line.

    A field's metadata has "help"; "cli", false if only Python can give it; and "new", true if it may also
    be given when reading new documents for a fit.
    """

    format: str | None = _option(
        None, f"the file's format, if its name does not say: {', '.join(FORMATS)}", _among(*FORMATS), new=True
    )
    encoding: str | None = _option(
        None, "the file's encoding, if not UTF-8, UTF-16 or Windows-1252", _encoding, new=True
    )
    delimiter: str | None = _option(
        None, "the character between the cells of a CSV file", _character, new=True
    )
    decimal: str | None = _option(None, "the decimal mark, '.' or ','", _among(".", ","), new=True)
    sheet: str | None = _option(None, "a workbook's sheet, by name or by number from 1", str, new=True)
    vocab_file: str | None = _option(
        None, "the terms of a count file or matrix, one a line", os.fspath, new=True
    )
    id_column: str | None = _option(
        None, "the column of document ids (default: id), or 'none' for row numbers", str, new=True
    )
    split: str | int | None = _option(
        None, "make a document of each of: paragraphs, lines, sentences, or N tokens", _split, new=True
    )
    lowercase: bool = _option(True, "lower-case the text", _switch)
    keep_numbers: bool = _option(False, "keep tokens that have no letter", _switch)
    min_length: int = _option(1, "remove tokens of fewer characters", _whole)
    stop_words: Words | Mapping[str, Words] = _option(
        "english", "languages or files of stop words, separated by commas, or 'none'"
    )
    extra_stop_words: Words = _option(None, "more stop words: a file, or words separated by commas")
    min_count: int | None = _option(
        None, "remove terms seen fewer times (default: 3, or 1 in a small corpus)", _whole
    )
    min_df: float | None = _option(
        None, "remove terms in fewer documents: a number, or a share such as 0.01", _frequency
    )
    max_df: float | None = _option(
        None, "remove terms in more documents: a number, or a share such as 0.5", _frequency
    )
    max_terms: int | None = _option(None, "keep only this many of the most frequent terms", _whole)
    phrases: int | Words = _option(
        None, "join phrases into terms: how many to find, a file, or phrases separated by commas", _phrases
    )
    tokenizer: Callable[[str], Iterable[str]] | None = _option(
        None, "a function from a text to its tokens", _function, new=True, cli=False
    )

    def __post_init__(self) -> None:
        for option in fields(self):
            value, check = getattr(self, option.name), option.metadata["check"]
            if check is None:
                continue
            try:
                object.__setattr__(self, option.name, option.default if value is None else check(value))
            except (ValueError, TypeError, LookupError) as error:
                raise DataError(f"{option.name} is {show(value)}: {error}") from None


def read_options(given: Mapping[str, Any], *, new: bool = False) -> ReadOptions:
    known = {option.name: option for option in fields(ReadOptions)}
    for name in given:
        if name not in known:
            raise DataError(f"unknown option {name!r}.{nearest(name, known)}")
        if new and not known[name].metadata["new"]:
            raise DataError(f"{name} cannot be given for new documents: they are read as the fit's own were")
    return ReadOptions(**given)
