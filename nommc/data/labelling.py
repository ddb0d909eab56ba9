"""From a field's provisional codes to the labels of its range, and what happens to unknown values."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nommc.data import limits, ragged, roles
from nommc.data.cells import Label, sort_labels, to_label
from nommc.data.corpus import Members
from nommc.data.fields import Field, drop, keep_positions
from nommc.data.messages import counted, show, some
from nommc.data.numeric import as_number, is_absent
from nommc.data.table import Table
from nommc.errors import DataError
from nommc.network.expr import DOCUMENTS
from nommc.network.model import DOCUMENT_RANGE, Network

UNKNOWN = -1


def _positions(labels: tuple[Any, ...]) -> dict[str, int]:
    """Labels are matched as they print, since a CSV file cannot tell 7 from "7"."""
    return {str(label): position for position, label in enumerate(labels)}


def _bare_number(text: str) -> str:
    digits = text.removesuffix(".0")
    return (digits.lstrip("0") or "0") if digits.isdecimal() else text


@dataclass
class Labeller:
    network: Network
    table: Table
    fields: list[Field]
    labels: dict[str, tuple[Any, ...]]
    """At first the ranges whose labels are fixed; the others are added."""
    new: bool
    fresh: dict[str, dict[tuple[int, str | None], tuple[int, Label | None]]] = field(default_factory=dict)
    """For each range, the number among the fresh ids and the label of each (document, unseen value)."""
    unknown: dict[str, int] = field(default_factory=dict)

    def codes(self, source: Field) -> np.ndarray:
        """The label's number for each of a field's codes."""
        known = _positions(self.labels[self._key(source)])
        return np.array([known.get(str(term), UNKNOWN) for term in source.lexicon.terms], np.int32)

    def _key(self, source: Field) -> str:
        return roles.label_key(self.network, source.item) or ""

    def _takes_fresh(self, source: Field) -> bool:
        return self.new and roles.takes_unseen(self.network, source.item, as_set=source.sequence is None)

    def _fresh_id(self, source: Field, row: int, label: Label | None) -> int:
        key = self._key(source)
        seen = self.fresh.setdefault(key, {})
        entry = seen.setdefault((row, None if label is None else str(label)), (len(seen), label))
        return len(self.labels[key]) + entry[0]

    def all_labels(self) -> dict[str, tuple[Any, ...]]:
        added = {key: tuple(label for _, label in seen.values()) for key, seen in self.fresh.items()}
        return {key: labels + added.get(key, ()) for key, labels in self.labels.items()}

    def drop_unknown(self, source: Field) -> None:
        """Drops, or refuses on m, the values that fixed labels lack, unless they get fresh ids."""
        if self._key(source) not in self.labels or self._takes_fresh(source):
            return
        counts = source.counts()
        unknown = (self.codes(source) == UNKNOWN) & (counts > 0)
        if not unknown.any():
            return
        links = source.item.range == DOCUMENT_RANGE
        if source.sequence == DOCUMENTS:
            position = int(unknown[source.values].argmax())
            value = show(source.lexicon.terms[source.values[position]])
            problem = f"{value} is not among the known values, {some(self.labels[self._key(source)])}"
            raise self.table.error(ragged.owner(source.levels[0], position), source.column, problem)
        self.unknown[source.item.name] = int(counts[unknown].sum())
        commonest = np.argsort(-counts * unknown, kind="stable")[: unknown.sum()]
        noun = "link" if links else "unknown word" if source.item.kind == "words" else "unknown label"
        where = f" to ids outside the {'training documents' if self.new else 'corpus'}" * links
        self.table.notices.append(
            f"{source.item.name}: dropped {counted(int(counts[unknown].sum()), noun)}{where} "
            f"({some(source.lexicon.terms[code] for code in commonest)})."
        )
        drop(self.fields, source, unknown)

    def prepare_links(self, source: Field) -> None:
        """Lets a link written as 007 or 7.0 name the id 7, and 7 name 007, where only one id can be meant."""
        known, terms = _positions(self.labels[DOCUMENT_RANGE]), source.lexicon.terms
        strays = [code for code, term in enumerate(terms) if str(term) not in known]
        spellings: defaultdict[str, list[str]] = defaultdict(list)
        for name in known if strays else ():
            spellings[_bare_number(name)].append(name)
        for code in strays:
            if len(names := spellings[_bare_number(str(terms[code]))]) == 1:
                terms[code] = names[0]

    def drop_self_links(self, source: Field) -> None:
        own = self.codes(source)[source.values] == ragged.owners(source.starts())
        if own.any():
            self.table.notices.append(f"{source.item.name}: dropped {counted(int(own.sum()), 'self-link')}.")
            keep_positions(self.fields, source, ~own)

    def learn_labels(self) -> None:
        """Gives each range that has no labels yet the sorted values that are left in its fields."""
        for key in dict.fromkeys(map(self._key, self.fields)):
            if key and key not in self.labels:
                sharing = [source for source in self.fields if self._key(source) == key]
                used = (
                    s.lexicon.terms[code] for s in sharing for code in np.flatnonzero(s.counts()).tolist()
                )
                words = any(source.item.kind == "words" for source in sharing)
                self.labels[key] = sort_labels(used, from_text=self.table.untyped and not words)

    def prepare_binary(self, source: Field) -> None:
        """Reads 1, "1.0" and true alike and "NA" as missing, and settles the response's two labels."""
        terms, key = source.lexicon.terms, self._key(source)
        drop(self.fields, source, np.array([is_absent(term) for term in terms], dtype=bool))
        for code, term in enumerate(terms):
            if (number := as_number(term)) is not None and math.isfinite(number):
                terms[code] = to_label(number)
        if key not in self.labels:
            found = sort_labels(terms[code] for code in np.flatnonzero(source.counts()))
            self.labels[key] = (0, 1) if set(found) <= {0, 1} else found
            if len(self.labels[key]) != 2:
                problem = f"a logistic response needs two values, and this has {len(found)}: {some(found)}"
                raise DataError(f"column {source.column!r}: {problem}")

    def numbers(self, source: Field) -> np.ndarray:
        """A field's values as numbers of labels, with fresh ids for those that are still unknown."""
        if not self._key(source):
            return source.values
        numbers = source.relabelled(self.codes(source))
        if not self._takes_fresh(source):
            return numbers
        unseen = np.flatnonzero(numbers == UNKNOWN)
        rows = np.searchsorted(source.starts(), unseen, side="right") - 1
        terms = [source.lexicon.terms[code] for code in source.values[unseen]]
        numbers[unseen] = [self._fresh_id(source, *pair) for pair in zip(rows.tolist(), terms, strict=True)]
        if terms:
            self.table.notices.append(
                f"{source.item.name}: {counted(len(set(terms)), 'value')} not seen in training "
                f"({some(dict.fromkeys(terms))}) started from the prior in each document."
            )
        return numbers

    def variable(self, source: Field) -> np.ndarray:
        numbers = self.numbers(source)
        if source.is_nested:
            return numbers
        present = np.diff(source.levels[0]) > 0
        absent = np.flatnonzero(~present).tolist()
        response = roles.is_response(self.network, source.item.name)
        values = np.full(len(present), np.nan) if response else np.zeros(len(present), numbers.dtype)
        values[present] = numbers
        if response and absent and not self.new:
            if len(absent) == len(present):
                raise DataError(f"column {source.column!r}: no document has a response")
            self.table.notices.append(
                f"{source.item.name}: no response for {counted(len(absent), 'document')}."
            )
        elif absent and not response:
            if not (self._key(source) and self._takes_fresh(source)):
                raise self.table.error(absent[0], source.column or source.item.column, "the value is missing")
            values[absent] = self._anonymous(source, absent)
        return values

    def _anonymous(self, source: Field, rows: list[int]) -> list[int]:
        self.table.notices.append(
            f"{source.item.name}: each of {counted(len(rows), 'document')} without a value got an unseen one."
        )
        return [self._fresh_id(source, row, None) for row in rows]

    def members(self, source: Field) -> Members:
        rows, values = ragged.owners(source.starts()), self.numbers(source)
        weights = np.ones(len(values)) if source.weights is None else source.weights
        empty = np.flatnonzero(np.diff(source.starts()) == 0)
        if self.new and len(empty):
            more_rows, more = self._stand_ins(source, empty)
            rows, values = np.concatenate((rows, more_rows)), np.concatenate((values, more))
            weights = np.concatenate((weights, np.ones(len(more))))
        return _packed_members(rows, values, weights, len(self.table))

    def _stand_ins(self, source: Field, empty: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The members of new documents that have none."""
        if self._takes_fresh(source):
            return empty, np.array(self._anonymous(source, empty.tolist()))
        optional = all(edge.when is not None for edge in roles.draws_from(self.network, source.item.name))
        if optional and source.item.range == DOCUMENT_RANGE:
            return empty[:0], empty[:0]
        size = len(self.labels[self._key(source)])
        limits.at_most(
            len(empty) * size, limits.TOKENS, f"members of {source.item.name} to stand in for none"
        )
        self.table.notices.append(
            f"{source.item.name}: {counted(len(empty), 'document')} without a known label may use them all."
        )
        return np.repeat(empty, size), np.tile(np.arange(size), len(empty))


def _packed_members(rows: np.ndarray, values: np.ndarray, weights: np.ndarray, documents: int) -> Members:
    """Each document's distinct members in the order of their labels, with weights that sum to one."""
    _, first = np.unique(rows << 32 | values, return_index=True)
    rows, values, weights = rows[first], values[first], weights[first]
    largest = np.zeros(documents)
    np.maximum.at(largest, rows, weights)
    weights = np.maximum(weights / largest[rows], 1e-300)  # so that no sum overflows and no share is zero
    shares = weights / np.bincount(rows, weights, documents)[rows]
    return Members(ragged.offsets_of(np.bincount(rows, minlength=documents)), values.astype(np.int32), shares)
