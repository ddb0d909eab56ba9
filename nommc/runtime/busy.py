"""How many threads a chain's groups keep busy."""

from __future__ import annotations

from nommc.network.expr import DOCUMENTS, Sequence
from nommc.runtime.cells import MOST_GROUPS
from nommc.runtime.chain import Chain
from nommc.runtime.native import useful_threads

LEAST_BUSY = 0.75
GROUPS_A_THREAD = 4
"""Enough for a thread to advance several cells in lockstep."""


def _longest(chain: Chain) -> Sequence:
    sequences = (variable.sequence for variable in chain.plan.network.hidden)
    return max(sequences, key=chain.sources.positions, default=DOCUMENTS)


def groups(chain: Chain) -> int:
    dealing = chain.sources.dealings.get(_longest(chain))
    return dealing.document_groups if dealing else 1


def notices(chain: Chain, chosen: bool) -> tuple[str, ...]:
    """They depend on the machine, so they are not saved. `chosen` says that the user gave the groups."""
    sequence, count, threads = _longest(chain), groups(chain), chain.threads_allowed
    if sequence not in chain.plan.keys:  # No number of groups would help.
        return ()
    useful = threads if chosen else useful_threads(threads, chain.sources.positions(sequence))
    # A round lasts as long as the thread that has most groups.
    busy = count / -(-count // threads)
    if busy > LEAST_BUSY * useful:
        return ()
    return (
        f"With {count} group{'s' * (count > 1)}, about {busy:.0f} of {threads} threads can work at once. "
        f"A new fit with groups={min(GROUPS_A_THREAD * useful, MOST_GROUPS)} may be faster; "
        "it is another chain with the same posterior.",
    )
