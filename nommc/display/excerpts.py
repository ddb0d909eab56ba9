"""The documents that a report shows, with the topic of each word."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from typing import Any

import numpy as np

from nommc.analysis.heldout import has_order
from nommc.display.overview import Overview
from nommc.display.source import Source

ALL_TOKENS, MOST_TOKENS, CHARACTERS = 240_000, 300, 16
"""The tokens of all excerpts, those of one, and the characters of original text for each."""
REACH, FOUND = 1000, 0.8
"""A token is looked for this many characters ahead, and this share of them must be found."""
PLAIN = -1
Runs = list[tuple[str, int]]


class Excerpts:
    """Numbers the documents that the page mentions. Only some get their words."""

    def __init__(self, overview: Overview, source: Source) -> None:
        self.overview, self.source = overview, source
        self.numbers: dict[int, int] = {}
        self.quoted: set[int] = set()
        self.unmatched = 0
        self.starts = overview.chain.columns.starts(overview.words.sequence)
        self._patterns: dict[str, re.Pattern[str]] = {}

    def mention(self, document: int, quote: bool = False) -> int:
        if quote:
            self.quoted.add(int(document))
        return self.numbers.setdefault(int(document), len(self.numbers))

    def entries(self) -> list[dict[str, Any]]:
        corpus, length = self.overview.corpus, min(MOST_TOKENS, ALL_TOKENS // max(len(self.quoted), 1))
        ordered, found = has_order(corpus, self.overview.words), []
        for document in self.numbers:
            tokens = int(self.starts[document + 1] - self.starts[document])
            entry = {"id": str(corpus.ids[document]), "title": self.source.title(document), "tokens": tokens}
            found.append(entry | (self._quote(document, length, ordered) if document in self.quoted else {}))
        return found

    def _quote(self, document: int, length: int, ordered: bool) -> dict[str, Any]:
        overview, own = self.overview, slice(self.starts[document], self.starts[document + 1])
        values, topics = overview.corpus.values[overview.words.name][own], overview.assignments[own]
        if ordered:
            pairs = [
                (pair, 1) for pair in zip(values[:length].tolist(), topics[:length].tolist(), strict=True)
            ]
        else:
            pairs = Counter(zip(values.tolist(), topics.tolist(), strict=True)).most_common(length)
        spell = overview.usage.terms.__getitem__ if overview.has_terms else "{:.4g}".format
        runs = [(f"{spell(value)}{f' ×{n}' * (n > 1)}", topic) for (value, topic), n in pairs]
        form, cut = "tokens" if ordered else "counts", sum(n for _, n in pairs) < len(values)
        if ordered and (text := self.source.text(document)) is not None:
            if marked := self._marked(text, runs, CHARACTERS * length, cut):
                form, (runs, cut) = "text", marked
            else:
                self.unmatched += 1
        counts = np.bincount(topics)
        return {
            "form": form,
            "cut": cut,
            "words": [text for text, _ in runs],
            "assigned": [topic for _, topic in runs],
            "topics": [[int(k), int(counts[k])] for k in np.argsort(-counts, kind="stable")[:6] if counts[k]],
        }

    def _marked(self, text: str, tokens: Runs, room: int, cut: bool) -> tuple[Runs, bool] | None:
        """The text in runs, with each token's topic where the token is next found."""
        text, at, missed = unicodedata.normalize("NFC", text[: 2 * room]), 0, 0
        runs: Runs = []
        for term, topic in tokens:
            found = self._pattern(term).search(text, at, at + REACH)
            if not found:
                missed += 1
                continue
            if found.end() > room:
                cut = True
                break
            runs += [(text[at : found.start()], PLAIN), (found[0], topic)]
            at = found.end()
        if len(runs) // 2 < FOUND * (len(runs) // 2 + missed):
            return None
        return (runs, True) if cut else ([*runs, (text[at:room], PLAIN)], len(text) > room)

    def _pattern(self, term: str) -> re.Pattern[str]:
        if term not in self._patterns:
            body = re.escape(term).replace("_", r"[\W_]+").replace("'", "['’]")
            self._patterns[term] = re.compile(rf"(?<![^\W\d_]){body}(?![^\W\d_])", re.IGNORECASE)
        return self._patterns[term]
