"""Labels that the user fixes: a list of terms, a list for each variable, or another fit's."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Set
from numbers import Integral
from typing import Any

from nommc.data import binding
from nommc.data.cells import Label, to_label
from nommc.data.corpus import Corpus
from nommc.data.counts import read_terms
from nommc.data.files import on_disk
from nommc.data.messages import BadCell, show
from nommc.data.recipe import Recipe
from nommc.data.text import TextRules
from nommc.errors import DataError
from nommc.network.model import DOCUMENT_RANGE, Network


def fixed_labels(
    network: Network, vocabulary: Any
) -> tuple[dict[str, tuple[Label, ...]], dict[str, TextRules]]:
    """Labels by range, and by variable the text rules of the fit that they came from."""
    corpus = getattr(vocabulary, "corpus", vocabulary)
    if isinstance(corpus, Corpus):
        return _borrowed(network, corpus)
    if vocabulary is None:
        return {}, {}
    main = binding.primary(network).name
    if not isinstance(vocabulary, Mapping):
        vocabulary = {main: vocabulary}
    elif vocabulary and all(isinstance(number, Integral) for number in vocabulary.values()):
        vocabulary = {
            main: sorted(vocabulary, key=vocabulary.__getitem__)
        }  # term to column, as scikit-learn's
    fixed: dict[str, tuple[Label, ...]] = {}
    for name, terms in vocabulary.items():
        key = network.data[name].range if name in network.data else None
        if key is None or key == DOCUMENT_RANGE:
            raise DataError(f"vocabulary: the model has no words, labels or set named {show(name)}")
        if fixed.setdefault(key, labels := _terms(terms)) != labels:
            raise DataError(
                f"vocabulary: {name} shares its labels with another variable, and their lists differ"
            )
    return fixed, {}


def _terms(given: Any) -> tuple[Label, ...]:
    if isinstance(given, str | os.PathLike):
        given = read_terms(on_disk(given))
    if not isinstance(given, Iterable):
        raise DataError(f"vocabulary must be a list of terms, a file of them or a fit, and not {show(given)}")
    try:
        terms = tuple(map(to_label, sorted(given, key=str) if isinstance(given, Set) else given))
    except BadCell as problem:
        raise DataError(f"vocabulary: {problem}") from None
    if not terms:
        raise DataError("the vocabulary is empty")
    term, uses = Counter(map(str, terms)).most_common(1)[0]
    if uses > 1:
        raise DataError(f"the vocabulary has {show(term)} {uses} times")
    return terms


def _borrowed(network: Network, corpus: Corpus) -> tuple[dict[str, tuple[Label, ...]], dict[str, TextRules]]:
    """Words variables are matched by name, and the main one with the fit's main one otherwise."""
    recipe = Recipe.from_json(corpus.recipe)
    fixed, rules = {}, {}
    for item in binding.items(network):
        main = item is binding.primary(network)
        theirs = (
            next(iter(recipe.ranges), item.name) if main and item.name not in recipe.ranges else item.name
        )
        key = recipe.ranges.get(theirs, item.range or "")
        if item.kind == "words" and item.range and key in corpus.labels:
            fixed[item.range] = corpus.labels[key]
            rules[item.name] = recipe.text.get(theirs, TextRules())
    if not fixed:
        raise DataError("vocabulary: the fit and this model have no words in common")
    return fixed, rules
