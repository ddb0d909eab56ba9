"""What the network does with a data item, as far as reading must know."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from nommc.data.corpus import Corpus
from nommc.network.model import DOCUMENT_RANGE, Data, Edge, Network


def emitted_by(network: Network, name: str) -> set[str]:
    """The kinds of the nodes that emit a variable. It is conditioned on if there are none."""
    return {network.nodes[edge.node].kind for edge in network.emitters(name)}


def is_response(network: Network, name: str) -> bool:
    return bool(emitted_by(network, name) & {"linear", "logistic"})


def label_key(network: Network, item: Data) -> str | None:
    """The key of an item's labels. A binary response declared as real has them under its own name."""
    return item.range or (item.name if "logistic" in emitted_by(network, item.name) else None)


def draws_from(network: Network, name: str) -> Iterator[Edge]:
    """The edges whose outcomes are the members of a set or of links."""
    for edge in network.edges:
        if network.variables[edge.output].within == name and network.nodes[edge.node].kind != "empirical":
            yield edge


def is_set(network: Network, item: Data) -> bool:
    return item.kind != "design" and (
        item.name not in network.variables or any(draws_from(network, item.name))
    )


def restricts(network: Network, name: str) -> bool:
    """Whether a learned node is restricted to the set, by `in`."""
    return any(network.nodes[edge.node].kind != "given" for edge in draws_from(network, name))


def takes_unseen(network: Network, item: Data, *, as_set: bool) -> bool:
    """Whether new documents may bring values of their own, as they may where no learned node emits them."""
    learned = restricts(network, item.name) if as_set else bool(emitted_by(network, item.name))
    return not learned and item.range != DOCUMENT_RANGE


def first_without_members(network: Network, corpus: Corpus, name: str) -> int | None:
    """The first document that must draw from a set and has none."""
    empty = np.diff(corpus.sets[name].offsets) == 0
    for edge in draws_from(network, name):
        stuck = empty & (lengths(corpus.offsets, network.sequence_of(edge), len(empty)) > 0)
        if edge.when is None and stuck.any():
            return int(stuck.argmax())
    return None


def lengths(
    offsets: Mapping[tuple[str, ...], np.ndarray], sequence: tuple[str, ...], documents: int
) -> np.ndarray:
    """How many positions of a sequence each document has."""
    starts = np.arange(documents + 1)
    for depth in range(2, len(sequence) + 1):
        starts = offsets[sequence[:depth]][starts]
    return np.diff(starts)
