"""The two ways in: training documents, and new documents for a fit."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from nommc.data import binding, limits, roles
from nommc.data.assembly import Assembly
from nommc.data.corpus import Corpus
from nommc.data.counts import Terms, read_matrix
from nommc.data.files import on_disk
from nommc.data.formats import read_path
from nommc.data.formula import parse_formula
from nommc.data.frames import comes_from, from_object
from nommc.data.mallet import Reworded
from nommc.data.messages import blaming, show
from nommc.data.options import ReadOptions, read_options
from nommc.data.packing import validate
from nommc.data.partitions import Request, Scattered
from nommc.data.recipe import Recipe
from nommc.data.selection import Part
from nommc.data.splitting import check_splittable, repeat_rows, split_documents
from nommc.data.table import MAIN, Table, fold
from nommc.data.text import TextRules, text_rules, word_list
from nommc.data.vocabulary import fixed_labels
from nommc.errors import DataError
from nommc.network.model import DOCUMENT_RANGE, Network


def read_corpus(
    network: Network,
    data: Any,
    *,
    columns: Mapping[str, str] | None = None,
    vocabulary: Any = None,
    formula: str | Mapping[str, str] | None = None,
    **options: Any,
) -> Corpus:
    """Reads training documents for a model. The options are the fields of `ReadOptions`."""
    settings = read_options(options)
    if isinstance(data, Corpus):
        if columns or formula or options or vocabulary is not None:
            raise DataError("the data is a corpus that has been read already, so it takes no reading options")
        validate(network, data)
        return data
    fixed, borrowed = fixed_labels(network, vocabulary)
    main = binding.primary(network)
    words = sorted(
        (item for item in binding.items(network) if item.kind == "words"), key=lambda i: i is not main
    )
    recipe = Recipe(
        split=settings.split,
        ranges={item.name: item.range for item in words if item.range},
        given=[] if borrowed else list(fixed),
        text=_text_rules(network, settings, borrowed),
        designs={name: {"formula": text} for name, text in _formulas(network, formula).items()},
    )
    with _within_memory():
        return _Reading(network, settings, recipe, fixed, new=False).read(data, columns)


def read_new(
    network: Network, trained: Corpus, data: Any, *, columns: Mapping[str, str] | None = None, **options: Any
) -> Corpus:
    """Reads new documents as the training documents were read, with the same labels."""
    settings = read_options(options, new=True)
    fixed = {DOCUMENT_RANGE: trained.ids, **trained.labels}
    if isinstance(data, Corpus):
        return _ready(network, trained, data, fixed)
    recipe = Recipe.from_json(trained.recipe)
    recipe.split = settings.split or recipe.split
    recipe.text = {name: recipe.text.get(name, TextRules()) for name in _texts(network)}
    for name, design in trained.designs.items():
        recipe.designs.setdefault(name, {"formula": "~ 1"} if len(design.terms) == 1 else None)
    with _within_memory():
        corpus = _Reading(network, settings, recipe, fixed, new=True).read(data, columns)
    _check_designs(trained, corpus)
    return corpus


def _ready(network: Network, trained: Corpus, corpus: Corpus, fixed: Mapping[str, tuple[Any, ...]]) -> Corpus:
    linked = any(item.range == DOCUMENT_RANGE for item in network.data.values())
    theirs = {DOCUMENT_RANGE: corpus.ids, **corpus.labels}
    for key, labels in fixed.items():
        if (linked or key != DOCUMENT_RANGE) and theirs.get(key, ())[: len(labels)] != labels:
            raise DataError(
                f"the corpus and the fit have different labels for {key}; pass the documents themselves"
            )
    corpus = replace(corpus, labels={**corpus.labels, DOCUMENT_RANGE: fixed[DOCUMENT_RANGE]})
    validate(network, corpus, new=True)
    for item in binding.items(network):
        as_set = item.name not in corpus.values
        values = corpus.sets[item.name].values if as_set else corpus.values[item.name]
        unseen = item.range in fixed and (values >= len(fixed[item.range or ""])).any()
        if unseen and not roles.takes_unseen(network, item, as_set=as_set):
            raise DataError(f"the corpus has values of {item.name} that the fit has not seen")
    _check_designs(trained, corpus)
    return corpus


def _check_designs(trained: Corpus, corpus: Corpus) -> None:
    for name, design in trained.designs.items():
        if corpus.designs[name].terms != design.terms:
            raise DataError(f"the design {name} of the new documents has other terms than the fit's")


@contextmanager
def _within_memory() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise DataError("there is not enough memory to read the data") from None


def _texts(network: Network) -> list[str]:
    """The variables whose string cells are raw text."""
    variables = (network.variables[item.name] for item in network.data.values() if item.kind == "words")
    return [variable.name for variable in variables if len(variable.sequence) > 1]


def _text_rules(
    network: Network, options: ReadOptions, borrowed: Mapping[str, TextRules]
) -> dict[str, TextRules]:
    names, stops = _texts(network), options.stop_words
    by_name = stops if isinstance(stops, Mapping) else dict.fromkeys(names, stops)
    if unknown := [name for name in by_name if name not in names]:
        raise DataError(f"stop_words: the model has no words named {show(unknown[0])}")
    found = {}
    for name in names:
        rules = text_rules(options, by_name.get(name, ReadOptions.stop_words))
        if options.phrases is None and name in borrowed:
            rules = replace(rules, phrases=borrowed[name].phrases)
        elif not isinstance(options.phrases, int):
            cut = options.tokenizer or rules.tokens
            listed = (
                rules.normalise(" ".join(cut(phrase))) for phrase in word_list(options.phrases, "phrases")
            )
            rules = replace(rules, phrases=tuple(listed))
        found[name] = rules
    return found


def _formulas(network: Network, formula: str | Mapping[str, str] | None) -> dict[str, str]:
    formulas = {item.name: item.column for item in network.data.values() if item.kind == "design"}
    if formula is None:
        return formulas
    if not formulas:
        raise DataError("a formula was given, but the model has no design; dmr is a model that has one")
    given = formula if isinstance(formula, Mapping) else dict.fromkeys(formulas, formula)
    if not set(given) <= set(formulas) or (len(formulas) > 1 and given is not formula):
        raise DataError(
            f"formula must map the names of the model's designs to formulas: {', '.join(formulas)}"
        )
    return formulas | dict(given)


@dataclass(frozen=True)
class _Reading:
    network: Network
    options: ReadOptions
    recipe: Recipe
    fixed: Mapping[str, tuple[Any, ...]]
    new: bool

    def read(self, data: Any, columns: Mapping[str, str] | None) -> Corpus:
        given = binding.checked_columns(self.network, columns)
        id_column = given.pop(binding.ID) if binding.ID in given.keys() - self.network.data else None
        id_column = id_column or self.options.id_column
        named, main = {*given.values(), id_column or binding.ID}, binding.primary(self.network)
        if isinstance(data, Reworded):
            others = None if data.data is None else self._table(data.data, named)
            table = data.of(others, given.get(main.name, main.column))
        elif isinstance(data, Scattered):
            table = data.table(
                Request(self.network, self.options, self.recipe, given, id_column or binding.ID)
            )
        else:
            table = self._table(data, named)
        if not len(table):
            raise DataError(f"{table.source or 'the data'} has no documents")
        limits.at_most(len(table), limits.DOCUMENTS, "documents")
        bound = binding.bind(self.network, table, given, self.recipe.columns, new=self.new)
        ids, id_column = binding.read_ids(table, id_column, self.recipe.id_column)
        table.ids = ids
        if not self.new:
            self.recipe.columns = {name: column for name, column in bound.items() if column}
            self.recipe.id_column = id_column
        table, encoded = self._split(table, bound, data), data.fields if isinstance(data, Scattered) else {}
        assembly = Assembly(self.network, table, bound, self.options, self.recipe, self.new, encoded)
        return assembly.corpus(tuple(table.ids or ()), self.fixed)

    def _table(self, data: Any, named: set[str]) -> Table:
        if isinstance(data, Part):
            return data.of(self._table(data.data, named))
        named |= {item.column for item in binding.items(self.network)} | {binding.TOKENS}
        named |= {*self.recipe.columns.values(), self.recipe.id_column or binding.ID}
        for name, design in self.recipe.designs.items():
            with blaming(f"the fit does not say how its design {name} was made"):
                named |= parse_formula(design["formula"]).columns()
        options, key = self.options, binding.primary(self.network).range
        file = on_disk(options.vocab_file, options.encoding) if options.vocab_file else None
        labels = self.fixed.get(key or "", ())
        names = labels if any(isinstance(label, str) for label in labels) else None
        if comes_from(data, "scipy.sparse"):
            return read_matrix(data, Terms(file, names))
        if not isinstance(data, str | os.PathLike):
            return from_object(data)
        if not os.path.exists(os.path.expanduser(data)):
            hint = "; texts must be given in a list" * (str(data).count(" ") > 2)
            raise DataError(f"there is no file {os.fspath(data)[:300]!r}{hint}")
        # A fit's terms are sorted, so they name a count file's numbers only if the user gave their order.
        terms = Terms(file, names if key in self.recipe.given else None, required=names is not None)
        return read_path(on_disk(data, options.encoding), set(map(fold, named)), options, terms)

    def _split(self, table: Table, bound: Mapping[str, str | None], data: Any) -> Table:
        unit, main = self.recipe.split, binding.primary(self.network)
        if unit is None or unit == "none":
            return table
        check_splittable(self.network, main, unit)
        if isinstance(data, Scattered):
            return repeat_rows(table, data.pieces(), unit)
        rules = self.recipe.text.get(main.name, TextRules())
        return split_documents(table, bound[main.name] or MAIN, unit, rules, self.options.tokenizer)
