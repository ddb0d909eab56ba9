"""Which terms of raw text are removed, and why."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from nommc.data import ragged
from nommc.data.fields import Field
from nommc.data.lexicon import Lexicon
from nommc.data.options import ReadOptions
from nommc.data.text import TextRules, pattern

SMALL_CORPUS = 50_000
"""Below this many tokens, after stop words, rare terms stay unless the user says otherwise."""
DEFAULT_MIN_COUNT = 3

_UNSEGMENTED = r"[\p{Han}\p{Hiragana}]{4}|[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{16}"

Removals = dict[str, np.ndarray]
"""Marks over a lexicon's codes, by the reason, worded to follow a number of tokens."""


def filtered(lexicon: Lexicon, rules: TextRules) -> Removals:
    """The terms that go whatever their frequency."""
    stops, written = set(rules.stop_words), lexicon.text_mask()
    terms = [str(term) for term in lexicon.terms]
    found = {"stop words": [term.lower() in stops for term in terms]}
    if not rules.keep_numbers:
        found["numbers"] = [not term.isalpha() and not any(map(str.isalpha, term)) for term in terms]
    if rules.min_length > 1:
        found[f"shorter than {rules.min_length} characters"] = [
            len(term) < rules.min_length for term in terms
        ]
    return {reason: np.array(marks, dtype=bool) & written for reason, marks in found.items()}


def union(removals: Removals, size: int) -> np.ndarray:
    return np.logical_or.reduce([np.zeros(size, bool), *removals.values()])  # type: ignore[no-any-return]


def pruned(field: Field, counts: np.ndarray, gone: np.ndarray, options: ReadOptions) -> Removals:
    """The terms, of those not gone, that are too rare or too common."""
    open_to = field.lexicon.text_mask() & ~gone
    least = options.min_count or (DEFAULT_MIN_COUNT if counts[open_to].sum() >= SMALL_CORPUS else 1)
    found = {f"of terms seen fewer than {least} times (min_count)": open_to & (counts < least)}
    found |= {reason: marks & open_to for reason, marks in _by_documents(field, options)}
    if options.max_terms:
        left = np.flatnonzero(open_to & ~union(found, len(counts))).tolist()
        left.sort(key=lambda code: (-counts[code], field.lexicon.terms[code]))
        surplus = np.zeros(len(counts), bool)
        surplus[left[options.max_terms :]] = True
        found[f"beyond the {options.max_terms:,} most frequent terms (max_terms)"] = surplus
    return found


def _document_counts(field: Field, size: int) -> np.ndarray:
    frequency = np.zeros(size, np.int64)
    for group in ragged.runs(field.starts()):
        pairs = np.sort(ragged.owners(group) * size + field.values[group[0] : group[-1]])
        np.add.at(frequency, pairs[np.diff(pairs, prepend=-1) != 0] % size, 1)
    return frequency


def _by_documents(field: Field, options: ReadOptions) -> Iterator[tuple[str, np.ndarray]]:
    if options.min_df is None and options.max_df is None:
        return
    starts, frequency = field.starts(), field.summed(_document_counts)
    for name, word, beyond in (("min_df", "few", np.less), ("max_df", "many", np.greater)):
        if (bound := getattr(options, name)) is not None:
            measure = frequency if isinstance(bound, int) else frequency / (len(starts) - 1)
            yield f"of terms in too {word} documents ({name})", beyond(measure, bound)


def summary(removals: Removals, counts: np.ndarray) -> str:
    """How many tokens each reason removes, each counted once."""
    left, parts = counts.copy(), []
    for reason, marks in removals.items():
        if tokens := int(left[marks].sum()):
            parts.append(f"{tokens:,} {reason}")
        left[marks] = 0
    return ", ".join(parts)


def looks_unsegmented(lexicon: Lexicon, counts: np.ndarray) -> bool:
    """Whether a tenth of the tokens are long runs of a script that puts no spaces between words."""
    written = np.flatnonzero(lexicon.text_mask()).tolist()
    foreign = [(code, term) for code in written if not (term := str(lexicon.terms[code])).isascii()]
    long = [code for code, term in foreign if pattern(_UNSEGMENTED).search(term)]
    return bool(10 * counts[long].sum() > counts[written].sum())
