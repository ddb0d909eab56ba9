"""Raw text to tokens, sentences and paragraphs."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from nommc.data import limits
from nommc.data.files import on_disk
from nommc.data.lexicon import Lexicon, Memo
from nommc.data.messages import BadCell, nearest, show
from nommc.data.options import ReadOptions
from nommc.errors import DataError

_LETTER = r"[\p{L}\p{N}][\p{L}\p{N}\p{M}\u200c\u200d]*+"
_WORD = rf"(?:\p{{L}}\.){{2,12}}+(?![\p{{L}}\p{{N}}])|{_LETTER}(?:['_]{_LETTER})*+"
_PILED_ACCENTS = rf"(?<!\p{{M}})\p{{M}}{{{limits.ACCENTS + 1}}}"
_BLANK_LINE = r"(?:\r\n?+|\n)[^\S\r\n]*+[\r\n]|\u2029"
_ABBREVIATION = r"(?<![\w'’])(?i:\p{L}|mrs?|ms|dr|prof|st|jr|sr|vs|cf|al|fig|eq|gen|gov|sen|hon|messrs)"
_BREAKS = {
    "paragraphs": _BLANK_LINE,
    "lines": r"[\r\n]",
    "sentences": rf"""[.!?…؟](?<!{_ABBREVIATION}\.)["'”’»)\]]*+(?:\s|$)|[。！？।॥]|{_BLANK_LINE}""",
}
_PLAIN_FORMS = {
    **{
        code: unicodedata.normalize("NFKC", chr(code))
        for code in (*range(0xFB00, 0xFB07), *range(0xFF01, 0xFF5F))
    },
    **str.maketrans({"’": "'", "\u00ad": "", "\ufeff": "", "\u2060": ""}),
}
_ELIDING = ("french", "italian", "catalan")
_ELISION = re.compile(r"^(?:[cdjlmnst]|\w{0,5}qu|un|\w{1,3}ll|quest)'", re.IGNORECASE)
# The packaged English list leaves these function words in, and they would head most topics.
_MORE_ENGLISH = (
    "also although among can either however just may might must neither shall since therefore though thus "
    "unless upon us via whether whose will within without yet"
)
_WINDOW = 1 << 20
_MEMO_SIZE = 1 << 20
_SPACE = re.compile(r"\s")


@cache
def pattern(source: str) -> Any:
    """A compiled expression that may name Unicode properties, as those of `re` cannot."""
    import regex

    return regex.compile(source)


def split_text(text: str, unit: str) -> list[str]:
    return [piece for part in pattern(_BREAKS[unit]).split(text) if (piece := part.strip())]


@dataclass(frozen=True)
class TextRules:
    """How one variable's raw text becomes terms. It is saved with a fit."""

    lowercase: bool = True
    keep_numbers: bool = False
    min_length: int = 1
    elision: bool = False
    """Whether l'eau is eau."""
    custom: bool = False
    """Whether the user's own function cuts the tokens."""
    stop_words: tuple[str, ...] = ()
    phrases: tuple[str, ...] = ()
    """Each phrase's tokens, with spaces between them."""

    def normalise(self, text: str) -> str:
        if not text.isascii():
            # Normalising sorts a run of accents in quadratic time.
            if len(text) > limits.ACCENTS and pattern(_PILED_ACCENTS).search(text):
                raise BadCell(f"a letter has more than {limits.ACCENTS} combining marks")
            text = unicodedata.normalize("NFC", text.translate(_PLAIN_FORMS))
        return text.lower() if self.lowercase else text

    def tokens(self, text: str) -> list[str]:
        text = self.normalise(text)
        words: list[str] = pattern(_WORD).findall(text)
        if "'" not in text:
            return words
        return [(_ELISION.sub("", word) if self.elision else word).removesuffix("'s") for word in words]


class Tokenizer:
    """Codes texts. The rules run once for each distinct run of characters between spaces."""

    def __init__(
        self, rules: TextRules, lexicon: Lexicon, custom: Callable[[str], Iterable[str]] | None
    ) -> None:
        self.rules = rules
        self.written = lexicon.written
        self.custom = custom
        self.memo = Memo(self._custom_token if custom else self._run)

    def _run(self, run: str) -> bytes:
        if run.isascii() and (word := run.strip(".,;:!?")).isalpha():
            return self.written[word.lower() if self.rules.lowercase else word]
        return self.written.join(self.rules.tokens(run))

    def _trim(self) -> None:
        if len(self.memo) > _MEMO_SIZE:
            self.memo.clear()

    def runs(self, runs: Iterable[str]) -> list[bytes]:
        """The packed codes of each run of characters between spaces."""
        self._trim()
        return list(map(self.memo.__getitem__, runs))

    def _custom_token(self, token: Any) -> bytes:
        if not isinstance(token, str):
            raise BadCell(f"the tokenizer must give strings, and gave {show(token)}")
        return self.written[self.rules.normalise(token)] if token.strip() else b""

    def __call__(self, text: str) -> bytes:
        if self.custom:
            tokens = self.custom(text)
            if isinstance(tokens, str) or not isinstance(tokens, Iterable):
                raise BadCell(f"the tokenizer must give a list of strings, and gave {show(tokens)}")
            return self.memo.join(tokens)
        if self.rules.custom:
            raise DataError(
                "the fit's text was cut by a custom tokenizer, which a fit cannot keep: "
                "pass the same function again as tokenizer=, or give lists of tokens"
            )
        self._trim()
        if len(text) <= _WINDOW:
            return self.memo.join(text.split())
        return b"".join(self.memo.join(window.split()) for window in _windows(text))


def _windows(text: str) -> Iterator[str]:
    start = 0
    while space := _SPACE.search(text, start + _WINDOW):
        yield text[start : space.start()]
        start = space.start()
    yield text[start:]


def word_list(given: Any, option: str) -> list[str]:
    """The entries of a list, of a file with one a line, or of a string with commas between them."""
    if isinstance(given, os.PathLike) or (isinstance(given, str) and _names_file(given)):
        lines = (line for _, line in on_disk(given).numbered() if not line.startswith("#"))
        return word_list(",".join(lines) + ",", option)
    if isinstance(given, str):
        return [entry.strip() for entry in given.split(",") if entry.strip()]
    words = list(given) if isinstance(given, Iterable) else [given] * (given is not None)
    if not all(isinstance(word, str) for word in words):
        raise DataError(f"{option} must be a list of strings or a file, and not {show(given)}")
    return words


def _names_file(text: str) -> bool:
    return os.path.isfile(text) or ("," not in text and (os.sep in text or text.endswith(".txt")))


def _stop_list(given: Any) -> tuple[list[str], bool]:
    """The stop words that an option names, and whether one of its languages elides."""
    import stopwords

    if not isinstance(given, str) or os.path.isfile(given):
        return word_list(None if given is False else given, "stop_words"), False
    languages = {name: name for name in stopwords.languages()} | stopwords.LANGUAGE_MAPPING
    languages["ukrainian"] = languages["uk"]
    words: list[str] = []
    elision = False
    for name in filter(None, map(str.strip, given.split(","))):
        if language := languages.get(name.lower()):
            words += stopwords.get_stopwords(language) + _MORE_ENGLISH.split() * (language == "english")
            elision |= language in _ELIDING
        elif _names_file(name):
            words += word_list(name, "stop_words")
        elif name.lower() != "none":
            raise DataError(
                f"stop_words: {name!r} is neither a language nor a file.{nearest(name, languages)}"
            )
    return words, elision


def text_rules(options: ReadOptions, stop_words: Any) -> TextRules:
    words, elision = _stop_list(stop_words)
    words += word_list(options.extra_stop_words, "extra_stop_words")
    custom = options.tokenizer is not None
    stops = tuple(sorted(set(filter(None, map(TextRules().normalise, words)))))
    return TextRules(
        options.lowercase, options.keep_numbers or custom, options.min_length, elision, custom, stops
    )
