"""A table to a corpus: the steps that training documents and new ones share."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nommc.data import binding, pruning, roles
from nommc.data.corpus import Corpus, Design
from nommc.data.fields import Encoder, Field, drop, shared_offsets
from nommc.data.labelling import UNKNOWN, Labeller
from nommc.data.messages import counted, some
from nommc.data.options import ReadOptions
from nommc.data.phrases import JOINED, find_phrases, join_phrases
from nommc.data.recipe import Recipe
from nommc.data.table import Table
from nommc.errors import DataError
from nommc.network.model import DOCUMENT_RANGE, Data, Network

_TEXT_ONLY = (
    "stop_words",
    "extra_stop_words",
    "min_count",
    "min_df",
    "max_df",
    "max_terms",
    "phrases",
    "tokenizer",
)


@dataclass
class Assembly:
    network: Network
    table: Table
    columns: Mapping[str, str | None]
    options: ReadOptions
    recipe: Recipe
    """Completed here, when training, with the phrases and the designs' levels and knots."""
    new: bool
    encoded: Mapping[str, Field]
    """The variables that were read elsewhere."""

    def corpus(self, ids: tuple[Any, ...], fixed: Mapping[str, tuple[Any, ...]]) -> Corpus:
        fields = [field for item in binding.items(self.network) for field in self._fields(item)]
        shared_offsets(fields, self.table)
        labeller = Labeller(self.network, self.table, fields, {DOCUMENT_RANGE: ids, **fixed}, self.new)
        before = len(self.table.notices)
        for field in fields:
            self._thin(field, labeller)
        labeller.learn_labels()
        removals = self.table.notices[before:]
        corpus = Corpus(
            ids=ids,
            offsets=shared_offsets(fields, self.table),
            values={f.item.name: labeller.variable(f) for f in fields if f.sequence is not None},
            sets={f.item.name: labeller.members(f) for f in fields if f.sequence is None},
            labels=labeller.all_labels(),
            designs={
                item.name: self._design(item) for item in self.network.data.values() if item.kind == "design"
            },
        )
        self._check(corpus, fields, removals)
        notices = (
            self._overview(corpus, fields),
            *self.table.notices,
            *self._empty_documents(corpus, fields),
        )
        return replace(corpus, recipe=self.recipe.to_json(), notices=notices, unknown=labeller.unknown)

    def _fields(self, item: Data) -> Iterator[Field]:
        encoder = Encoder(self.table, self.options.decimal, self.options.tokenizer)
        column, variable = self.columns[item.name], self.network.variables.get(item.name)
        if item.name in self.encoded:
            if self.encoded[item.name].column != column:
                raise DataError(f"the files differ in which column could be {item.name}; name it in columns")
            yield self.encoded[item.name]
        elif variable and roles.label_key(self.network, item) is None:
            yield encoder.encode_reals(item, column, variable.sequence)
        elif variable:
            yield encoder.encode(item, column, variable.sequence, self.recipe.text.get(item.name))
        if roles.is_set(self.network, item):
            yield encoder.encode(item, column, None, None)

    def _thin(self, field: Field, labeller: Labeller) -> None:
        emitters = roles.emitted_by(self.network, field.item.name)
        if "logistic" in emitters:
            labeller.prepare_binary(field)
        if field.item.range == DOCUMENT_RANGE:
            labeller.prepare_links(field)
        if any(field.lexicon.from_text):
            self._clean_text(field, labeller)
        elif field.item.name in self.recipe.text and not self.new and len(field.values):
            self._mention_unused_options(field)
        labeller.drop_unknown(field)
        if "relation" in emitters and not self.new:
            labeller.drop_self_links(field)

    def _mention_unused_options(self, field: Field) -> None:
        if unused := [
            name for name in _TEXT_ONLY if getattr(self.options, name) != getattr(ReadOptions, name)
        ]:
            self._say(field, f"tokens and counts are used as they are, without {', '.join(unused)}.")

    def _say(self, field: Field, notice: str) -> None:
        self.table.notices.append(f"{field.item.name}: {notice}")

    def _clean_text(self, field: Field, labeller: Labeller) -> None:
        self._join_phrases(field)
        rules, counts = self.recipe.text[field.item.name], field.counts()
        joined = np.array([term == JOINED for term in field.lexicon.terms]) & field.lexicon.text_mask()
        removals = {"joined into phrases": joined} | pruning.filtered(field.lexicon, rules)
        if field.item.range in labeller.labels:
            outside = labeller.codes(field) == UNKNOWN
            removals = {reason: marks & outside for reason, marks in removals.items()}
        else:
            removals |= pruning.pruned(field, counts, pruning.union(removals, len(counts)), self.options)
        if not rules.custom and pruning.looks_unsegmented(field.lexicon, counts):
            self._say(
                field,
                "the text looks unsegmented, with no spaces between its words, so whole clauses became "
                "terms. Segment it first, or pass a tokenizer.",
            )
        if summary := pruning.summary(removals, counts):
            self._say(field, f"of {counted(len(field.values), 'token')}, removed {summary}.")
        drop(labeller.fields, field, pruning.union(removals, len(counts)))

    def _join_phrases(self, field: Field) -> None:
        rules, most = self.recipe.text[field.item.name], self.options.phrases
        if isinstance(most, int) and most:
            gone = pruning.union(pruning.filtered(field.lexicon, rules), len(field.lexicon.terms))
            rules = replace(rules, phrases=find_phrases(field, field.lexicon.text_mask() & ~gone, most))
            self.recipe.text[field.item.name] = rules
            self._say(
                field, f"found {counted(len(rules.phrases), 'phrase')} ({some(rules.phrases) or 'none'})."
            )
        if rules.phrases:
            join_phrases(field, rules.phrases)

    def _design(self, item: Data) -> Design:
        from nommc.data.design import build_design

        return build_design(self.table, self.recipe.designs[item.name], self.options.decimal, new=self.new)

    def _check(self, corpus: Corpus, fields: list[Field], removals: list[str]) -> None:
        main = binding.primary(self.network)
        for field in fields if not self.new else ():
            key = roles.label_key(self.network, field.item)
            if not len(field.values) and (field.item is main or (key and not corpus.labels[key])):
                noun = "tokens" if field.item.kind == "words" else "values"
                causes = [
                    notice for notice in removals if notice.startswith(f"{field.item.name}:")
                ] or removals
                cause = " ".join(causes) or "Every cell is empty" + " or has no word." * (noun == "tokens")
                raise DataError(f"column {field.column!r} gives no {noun} for {field.item.name}. {cause}")
        for name in corpus.sets:
            if (row := roles.first_without_members(self.network, corpus, name)) is not None:
                problem = f"the set {name} is empty, and the model draws from it; give the document a member"
                raise self.table.error(row, self.columns[name], problem)

    def _overview(self, corpus: Corpus, fields: list[Field]) -> str:
        parts = []
        for field in fields:
            noun = {"words": "token", "links": "link", "set": "member"}.get(field.item.kind, "value")
            part = f"{field.item.name} has {counted(len(field.values), noun)}"
            if field.item.range not in (None, DOCUMENT_RANGE) and not self.new:
                kind = "term" if field.item.kind == "words" else "label"
                part += f" of {counted(len(corpus.labels[field.item.range or '']), kind)}"
            parts.append(part)
        source = f" from {self.table.source}" if self.table.source else ""
        return f"Read {counted(len(corpus.ids), 'document')}{source}: {'; '.join(parts)}."

    def _empty_documents(self, corpus: Corpus, fields: list[Field]) -> Iterator[str]:
        main = next(field for field in fields if field.item is binding.primary(self.network))
        empty = np.flatnonzero(np.diff(main.starts()) == 0)
        if main.is_nested and len(empty):
            yield (
                f"{main.item.name}: {counted(len(empty), 'empty document')} kept, with the prior's "
                f"topic shares ({some(corpus.ids[row] for row in empty)})."
            )
