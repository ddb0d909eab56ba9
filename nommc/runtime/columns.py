"""The values of variables and expressions over a whole sequence, as arrays in the input's order."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from nommc.data.corpus import Corpus
from nommc.derive.events import event_of
from nommc.network.expr import DOCUMENTS, Expr, Leaf, Position, Sequence, Size, Var, evaluate
from nommc.network.model import Edge, Network
from nommc.runtime.native import routine


@dataclass(frozen=True)
class Columns:
    network: Network
    corpus: Corpus
    sizes: Mapping[str, int]
    state: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Hidden variables. One that comes from a set holds its label's number."""

    def of(self, expr: Expr, sequence: Sequence) -> np.ndarray:
        if isinstance(expr, Var | Position):
            return self.leaf(expr, sequence)
        values = evaluate(expr, lambda leaf: self.leaf(leaf, sequence))
        return np.broadcast_to(values, self.corpus.length(sequence))

    def leaf(self, leaf: Leaf, sequence: Sequence) -> np.ndarray:
        if isinstance(leaf, Size):
            return np.asarray(self.sizes[leaf.name])
        if leaf == Position(DOCUMENTS):
            return self.corpus.ancestors(sequence)
        if isinstance(leaf, Position):
            own, values = leaf.sequence, self.places(leaf.sequence, len(leaf.sequence) - 1)
        else:
            variable = self.network.variables[leaf.name]
            own, values = (
                variable.sequence,
                (self.corpus.values if variable.observed else self.state)[leaf.name],
            )
            if leaf.lag:
                near = self.neighbours(own, leaf.lag)
                absent = self.sizes[variable.range or ""] if leaf.lag > 0 else 0
                values = np.where(near < 0, absent, values[near])
        return values if own == sequence else values[self.corpus.ancestors(sequence, len(own))]

    def starts(self, sequence: Sequence, depth: int = 1) -> np.ndarray:
        """Where each position of the sequence at that depth starts on this one, with the end last."""
        starts = np.arange(self.corpus.length(sequence[:depth]) + 1)
        for level in range(depth + 1, len(sequence) + 1):
            starts = self.corpus.offsets[sequence[:level]][starts]
        return starts

    def lengths(self, sequence: Sequence) -> np.ndarray:
        """How many positions each document has."""
        return np.diff(self.starts(sequence))

    def places(self, sequence: Sequence, depth: int) -> np.ndarray:
        """Each position's number within its ancestor at that depth."""
        starts = self.starts(sequence, depth).astype(np.int32)
        places = np.arange(starts[-1], dtype=np.int32)
        places -= np.repeat(starts[:-1], np.diff(starts))
        return places

    def neighbours(self, sequence: Sequence, lag: int) -> np.ndarray:
        """The position `lag` before each, or after it if negative; -1 where the parent has none."""
        parents = self.corpus.ancestors(sequence, len(sequence) - 1)
        near = np.arange(len(parents), dtype=np.int32) - lag
        inside = (near >= 0) & (near < len(parents))
        return (
            np.where(inside & (parents.take(near, mode="clip") == parents), near, -1) if len(near) else near
        )

    def neighbourhoods(self, links: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Each document's links in either direction: where they start, and their other ends."""
        sources = [self.corpus.ancestors(self.network.variables[name].sequence) for name in links]
        targets = [self.corpus.values[name] for name in links]
        here, there = np.concatenate(sources + targets), np.concatenate(targets + sources)
        counts = np.bincount(here, minlength=len(self.corpus.ids))
        return np.concatenate([[0], np.cumsum(counts)]), there[np.argsort(here, kind="stable")]

    def active(self, edge: Edge) -> np.ndarray:
        return self.of(event_of(edge).when, self.network.sequence_of(edge)).astype(bool)

    def events(self, edge: Edge) -> list[np.ndarray]:
        """The row's indices and the outcome, wherever the edge draws."""
        sequence, keep = self.network.sequence_of(edge), self.active(edge) if edge.when else slice(None)
        return [self.of(index, sequence)[keep] for index in event_of(edge).axes]

    def members_of(self, variable: str, slots: np.ndarray) -> np.ndarray:
        """From places in the documents' sets to labels' numbers; -1 stays."""
        found = self.network.variables[variable]
        members = self.corpus.sets[found.within or ""]
        at = members.offsets[self.corpus.ancestors(found.sequence)] + slots
        return np.asarray(np.append(members.values, np.int32(-1))[np.where(slots < 0, -1, at)])

    def slots_of(self, variable: str, values: np.ndarray) -> np.ndarray:
        """The inverse of `members_of`, with -1 for a value that the document's set lacks."""
        found = self.network.variables[variable]
        members, starts = self.corpus.sets[found.within or ""], self.starts(found.sequence)
        values = np.ascontiguousarray(values, np.int32)
        scratch, slots = np.zeros(self.sizes[found.range or ""], np.int32), np.empty_like(values)
        parts = len(starts) - 1, starts, members.offsets, members.values, values, scratch, slots
        routine("nomm_store.h").call("find_slots", *parts)
        return slots


def owners(offsets: np.ndarray) -> np.ndarray:
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def find(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Where each wanted key stands among distinct keys, or -1."""
    order = np.append(np.argsort(keys, kind="stable"), -1)
    at = order[np.searchsorted(keys[order[:-1]], wanted)]
    return np.where(np.append(keys, -1)[at] == wanted, at, -1)
