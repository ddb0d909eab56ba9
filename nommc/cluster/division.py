"""Which worker samples which documents, and all that it must be told of them."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from nommc.cluster.roles import counted_from, dealt_with, role_of
from nommc.data import Corpus, Design, ragged
from nommc.data.selection import spans, take
from nommc.emit.kernel import emit
from nommc.errors import ScriptError
from nommc.network.expr import DOCUMENTS, Sequence
from nommc.network.model import Network
from nommc.plan.layout import Facts
from nommc.plan.planner import Plan
from nommc.runtime.cells import Groups
from nommc.runtime.columns import Columns
from nommc.runtime.dirichlet import Dirichlet
from nommc.runtime.priors import Hyper, nodes_of
from nommc.runtime.setup import MOST_POSITIONS, Settings


@dataclass(frozen=True)
class Whole:
    """A fit as its client knows it. The corpus may lack the values below the documents."""

    script: str
    settings: Settings
    plan: Plan
    columns: Columns
    hypers: Mapping[str, Hyper]
    groups: Mapping[Sequence, Groups]


@dataclass(frozen=True)
class Border:
    """Documents whose sequences lie on different workers, and count in one table."""

    count: int
    places: np.ndarray
    """Where this worker's stand among them all."""
    rows: np.ndarray
    """Their numbers on this worker."""
    foreign: np.ndarray
    """The rows that another worker reports."""


@dataclass(frozen=True)
class Assignment:
    script: str
    settings: Settings
    sizes: Mapping[str, int]
    facts: Facts
    kernel: str
    """A digest of the C, which another version of nommc would not match."""
    documents: np.ndarray
    corpus: Corpus
    """Of those documents, without labels and the values below them."""
    groups: Mapping[Sequence, Groups]
    holders: Mapping[Sequence, np.ndarray]
    """The worker of every document of the whole corpus."""
    borders: Mapping[str, Border]
    priors: Mapping[str, Dirichlet]


def digest(plan: Plan) -> str:
    return hashlib.sha256(repr(sorted(emit(plan).files.items())).encode()).hexdigest()


def bounds(groups: int, workers: int) -> np.ndarray:
    """The first document group of each worker, with the end last."""
    return np.arange(workers + 1) * groups // workers


def holder_of(group: np.ndarray | int, groups: int, workers: int) -> np.ndarray:
    return np.asarray(np.searchsorted(bounds(groups, workers), group, "right") - 1, np.int16)


class Division:
    def __init__(self, whole: Whole, workers: int) -> None:
        self.whole, self.plan, self.corpus = whole, whole.plan, whole.columns.corpus
        self.holders = {
            sequence: holder_of(groups.document_group, groups.document_groups, workers)
            for sequence, groups in whole.groups.items()
        }
        for sequence, holder in self.holders.items():
            if np.bincount(holder, whole.columns.lengths(sequence)).max() > MOST_POSITIONS:
                raise ScriptError(
                    f"a worker would hold more than {MOST_POSITIONS:,} tokens; use more workers and groups"
                )
        self.documents = [self._documents(rank) for rank in range(workers)]
        self.rows = [{name: self._prior_rows(name, own) for name in whole.hypers} for own in self.documents]
        """For each worker and prior: along the axes that the documents index, the rows that it has."""

    def _documents(self, rank: int) -> np.ndarray:
        """A kernel needs a document, so an idle worker has the first, without its positions."""
        own = np.flatnonzero(np.any([holder == rank for holder in self.holders.values()], 0))
        return own if len(own) else np.zeros(1, np.int64)

    def _prior_rows(self, name: str, documents: np.ndarray) -> dict[int, np.ndarray]:
        network = self.plan.network
        table, design = self.plan.tables[nodes_of(network, name)[0].name], network.priors[name].design
        rows = np.unique(self.corpus.designs[design].pattern[documents]) if design else documents
        own = (
            at for at, g in enumerate(table.groups) if g.axis == table.document_axis and (design or not g.by)
        )
        return dict.fromkeys(own, rows)

    def priors(self, rank: int) -> dict[str, Dirichlet]:
        """A regression's values are found once, here, so they do not depend on the workers' CPUs."""
        found = {}
        for name, hyper in self.whole.hypers.items():
            assert isinstance(hyper, Dirichlet)
            values = hyper.values
            for axis, rows in self.rows[rank][name].items():
                values = values.take(rows, axis)
            found[name] = Dirichlet(values, hyper.outcomes, "none")
        return found

    def holds(self, rank: int, sequence: Sequence) -> np.ndarray:
        """Whether each of the worker's documents has its positions of the sequence there."""
        return np.asarray(self.holders[dealt_with(self.plan, sequence)][self.documents[rank]] == rank)

    def assignments(self) -> list[Assignment]:
        whole, plan, kernel = self.whole, self.plan, digest(self.plan)
        common = whole.script, whole.settings, plan.sizes, plan.facts, kernel
        return [
            Assignment(
                *common,
                own,
                self._corpus(rank),
                {
                    sequence: replace(g, document_group=g.document_group[own], colour=g.colour[own])
                    for sequence, g in whole.groups.items()
                },
                self.holders,
                self._borders(rank),
                self.priors(rank),
            )
            for rank, own in enumerate(self.documents)
        ]

    def _corpus(self, rank: int) -> Corpus:
        own = self.documents[rank]
        held = {sequence: self.holds(rank, sequence) for sequence in self.corpus.offsets}
        part = outline_of(self.plan.network, self.corpus, own, held)
        designs = {}
        for name, design in part.designs.items():
            used, pattern = np.unique(design.pattern, return_inverse=True)
            designs[name] = Design(pattern.astype(np.int32), design.matrix[used][:, :1], design.terms[:1])
        return replace(part, designs=designs, labels={}, recipe={}, notices=())

    def _borders(self, rank: int) -> dict[str, Border]:
        found = {}
        for name, table in self.plan.tables.items():
            holders = np.array(
                [self.holders[sequence] for sequence in sorted(counted_from(self.plan, table))]
            )
            if role_of(self.plan, table) == "staying" and len(
                split := np.flatnonzero(np.ptp(holders, axis=0))
            ):
                places = np.flatnonzero((holders[:, split] == rank).any(0))
                rows = np.searchsorted(self.documents[rank], split[places])
                found[name] = Border(len(split), places, rows, rows[holders[0, split[places]] != rank])
        return found


def outline_of(
    network: Network, corpus: Corpus, documents: np.ndarray, held: Mapping[Sequence, np.ndarray] | None = None
) -> Corpus:
    """Some documents, without the values below them. Where `held` does not mark one, it has no positions."""
    values = {name: v for name, v in corpus.values.items() if network.variables[name].sequence == DOCUMENTS}
    part = take(network, replace(corpus, offsets={}, values=values), DOCUMENTS, documents)
    offsets, taken = {}, {DOCUMENTS: documents}
    for sequence in sorted(corpus.offsets, key=len):
        starts, parents = corpus.offsets[sequence], taken[sequence[:-1]]
        lengths = starts[parents + 1] - starts[parents]
        lengths *= held[sequence] if held and len(sequence) == 2 else 1
        offsets[sequence] = ragged.offsets_of(lengths)
        if any(lower[:-1] == sequence for lower in corpus.offsets):
            taken[sequence] = spans(starts[parents], lengths)
    return replace(part, ids=tuple(map(corpus.ids.__getitem__, documents.tolist())), offsets=offsets)
