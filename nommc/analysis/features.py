"""A document's features: the members of a set, the indicators of a design, or a given label."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from nommc.data.corpus import Corpus, Members
from nommc.errors import ScriptError
from nommc.network.expr import DOCUMENTS
from nommc.network.model import DOCUMENT_RANGE, Network
from nommc.syntax.diagnostics import hint


class Features:
    def __init__(self, network: Network, trained: Corpus, name: str) -> None:
        self.name = name
        self.labels: tuple[Any, ...] = trained.labels[network.data[name].range or ""]

    def _members(self, corpus: Corpus) -> Members:
        count = len(corpus.ids)
        return corpus.sets.get(self.name) or _one_each(corpus.values[self.name][:count])

    def of(self, corpus: Corpus) -> Any:
        """A sparse array of documents by features, 1 where a document has one that training saw."""
        from scipy.sparse import csr_array

        members = self._members(corpus)
        shape = len(corpus.ids), max(len(self.labels), int(members.values.max(initial=0)) + 1)
        return csr_array((np.ones(len(members.values)), members.values, members.offsets), shape)[
            :, : len(self.labels)
        ]

    def only(self, corpus: Corpus, features: np.ndarray) -> Corpus:
        """The corpus in which each document has just the one feature."""
        if self.name in corpus.sets:
            return replace(corpus, sets={**corpus.sets, self.name: _one_each(features)})
        return replace(corpus, values={**corpus.values, self.name: features.astype(np.int32)})


def _one_each(values: np.ndarray) -> Members:
    return Members(np.arange(len(values) + 1), values.astype(np.int32), np.ones(len(values)))


class Indicators(Features):
    """The terms of a design that are 0 or 1. The others, such as a year, stay at the document's own values.
    The intercept stands for the reference level, if some training document has no indicator."""

    def __init__(self, network: Network, trained: Corpus, name: str) -> None:
        design = trained.designs[name]
        entries = design.matrix.tocoo()
        self.name = name
        self.varying = (
            np.bincount(entries.col, (entries.data != 0) & (entries.data != 1), len(design.terms)) > 0
        )
        self.terms = np.flatnonzero(~self.varying)[1:]
        if len(self.terms) and not design.matrix[:, self.terms].sum(1).all():
            self.terms = np.append(0, self.terms)
        self.labels = tuple(design.terms[term] for term in self.terms)

    def of(self, corpus: Corpus) -> Any:
        from scipy import sparse

        design = corpus.designs[self.name]
        found = sparse.csr_array(design.matrix[:, self.terms[self.terms > 0]])
        if 0 in self.terms:
            found = sparse.hstack([sparse.csr_array((found.sum(1) == 0)[:, None] * 1.0), found], "csr")
        return sparse.csr_array(found)[design.pattern]

    def only(self, corpus: Corpus, features: np.ndarray) -> Corpus:
        from scipy import sparse

        design, terms, rows = corpus.designs[self.name], self.terms[features], np.arange(len(features))
        kept = sparse.diags_array((self.varying | (np.arange(len(self.varying)) == 0)) * 1.0)
        on = sparse.csr_array(((terms > 0) * 1.0, (rows, terms)), (len(rows), len(self.varying)))
        matrix = sparse.csr_array(design.matrix[design.pattern] @ kept + on)
        design = replace(design, pattern=rows.astype(np.int32), matrix=matrix, fields=())
        return replace(corpus, designs={**corpus.designs, self.name: design})


def all_features(network: Network, trained: Corpus) -> dict[str, Features]:
    found: list[Features] = []
    for name, item in network.data.items():
        variable = network.variables.get(name)
        if item.kind == "design":
            found.append(Indicators(network, trained, name))
        elif item.range not in (None, DOCUMENT_RANGE) and (
            variable is None or (variable.sequence == DOCUMENTS and not network.emitters(name))
        ):
            found.append(Features(network, trained, name))
    return {features.name: features for features in found if features.labels}


def features_named(network: Network, trained: Corpus, name: str | None) -> Features:
    known = all_features(network, trained)
    if not known:
        raise ScriptError(
            f"{network.name} has no features here: no set, no design with indicators, and no document label "
            "that it conditions on"
        )
    if name is not None and name not in known:
        raise ScriptError(f"the model has no features named {name!r}. {hint(str(name), known)}")
    return known[name or next(iter(known))]
