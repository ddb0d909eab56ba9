"""Proves that the cells of a round share no count, or says why a block must run serially."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from nommc.derive.conditional import Conditional
from nommc.derive.events import Event
from nommc.network.expr import DOCUMENT, Var
from nommc.network.model import Network
from nommc.plan.layout import Table

Access = Literal["owned", "split", "shared"]
"""owned: no other running cell touches the rows. split: a word group owns its outcomes, given the drawn
mass of each group. shared: a row is drawn for the pass, unless one document group alone uses it."""


@dataclass(frozen=True)
class Sharing:
    access: Mapping[str, Access]
    serial: str | None = None
    """Why the block runs as one cell."""


def touched(conditional: Conditional, tables: Mapping[str, Table]) -> dict[str, list[Event]]:
    events: dict[str, list[Event]] = {}
    for event in conditional.events:
        if event.node in tables:
            events.setdefault(event.node, []).append(event)
    return events


def word_key(network: Network, conditionals: list[Conditional], tables: Mapping[str, Table]) -> Var | None:
    """The observed value by which a sequence's tokens are dealt: the one that owns the most tables."""
    votes: Counter[Var] = Counter()
    for conditional in conditionals:
        for name, events in touched(conditional, tables).items():
            for index in events[0].axes:
                if not isinstance(index, Var) or index.name not in network.data or conditional.sequential:
                    continue
                sequence = network.variables[index.name].sequence
                usable = sequence == conditional.block.sequence and len(sequence) > 1 and index.lag >= 0
                if usable and _access(tables[name], events, index) != _access(tables[name], events, None):
                    votes[index] += 1000 if network.data[index.name].kind == "words" else 1
    return votes.most_common(1)[0][0] if votes else None


def share(
    network: Network, conditional: Conditional, tables: Mapping[str, Table], key: Var | None
) -> Sharing:
    access = {
        name: _access(tables[name], events, key) for name, events in touched(conditional, tables).items()
    }
    for name in (name for name, how in access.items() if how != "owned"):
        if conditional.sequential:
            return serial(
                conditional, tables, f"a draw with many events would mix badly against a drawn {name}"
            )
        if tables[name].kind == "normal":
            return serial(
                conditional, tables, f"documents share the normal node {name}, which stays collapsed"
            )
        if _packs_outcome(tables[name]):
            return serial(conditional, tables, f"{name} has sparse rows that no group owns")
    return Sharing(access)


def serial(conditional: Conditional, tables: Mapping[str, Table], reason: str) -> Sharing:
    return Sharing(dict.fromkeys(touched(conditional, tables), "owned"), reason)


def frozen_access(table: Table) -> Access:
    """When new documents are folded in, each is a cell, and all that is not theirs is held still."""
    return "shared" if table.document_axis is None else "owned"


def is_still(table: Table) -> bool:
    """Whether no row can be a new document's own, as one that the data number can: an unseen author's, say.
    When documents are folded in, such a table holds plain probabilities, and counts nothing."""
    return None not in table.extents[:-1]


def _access(table: Table, events: list[Event], key: Var | None) -> Access:
    if any({event.row[axis] for event in events} in ({DOCUMENT}, {key}) for axis in range(table.outcome)):
        return "owned"
    outcomes = {(event.outcome, event.ahead) for event in events}
    if table.kind == "multinomial" and outcomes == {(key, 0)} and not table.counts[0].packing:
        return "split"
    return "shared"


def _packs_outcome(table: Table) -> bool:
    return any(dim.packing and table.outcome in dim.axes for dim in table.counts)
