"""From a model, a corpus and settings to a chain."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np

from nommc.data.corpus import Corpus
from nommc.errors import DataError, ScriptError
from nommc.network.expr import Sequence
from nommc.network.model import Network
from nommc.network.sizes import check_sizes, resolve_sizes
from nommc.plan.layout import Facts
from nommc.plan.planner import Plan, make_plan
from nommc.runtime.cells import MOST_GROUPS, deal, one_cell
from nommc.runtime.chain import Chain, check_memory
from nommc.runtime.columns import Columns
from nommc.runtime.geometry import Geometry
from nommc.runtime.priors import shapes_given, start_priors
from nommc.runtime.sources import Sources
from nommc.runtime.start import first_state

MOST_POSITIONS = (1 << 31) - 1
"""Counts are 32-bit."""
MOST_SEED = (1 << 63) - 1


def whole_number(name: str, value: object, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        bounds = f"from {low} to {high:,}" if high < 1 << 32 else f"from {low}, below 2^{high.bit_length()}"
        raise ScriptError(f"{name} must be a whole number {bounds}, not {value!r:.40}")
    return int(value)


@dataclass(frozen=True)
class Settings:
    """With the script, the corpus and the priors' starting values, these fix the chain."""

    seed: int
    sizes: Mapping[str, int] = field(default_factory=dict)
    sampler: str = "auto"
    groups: int | None = None
    learn: bool = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "seed", whole_number("seed", self.seed, 0, MOST_SEED))
        if not isinstance(self.learn, bool | np.bool_):
            raise ScriptError(f"learn must be True or False, not {self.learn!r:.40}")
        if self.groups is not None:
            object.__setattr__(self, "groups", whole_number("groups", self.groups, 1, MOST_GROUPS))


def thread_count(threads: int | None) -> int:
    if threads is not None:
        return whole_number("threads", threads, 1, 1 << 16)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def open_chain(
    network: Network,
    corpus: Corpus,
    settings: Settings,
    priors: Mapping[str, Any],
    threads: int | None,
    notices: list[str],
    groups: Mapping[Sequence, int] | None = None,
) -> Chain:
    """The chain has no state yet. `groups` are a saved fit's, which outlast any change in the defaults."""
    for node in network.nodes.values():
        if sum(corpus.length(network.sequence_of(edge)) for edge in node.edges) > MOST_POSITIONS:
            raise DataError(f"{node.name} would count more than {MOST_POSITIONS:,} events")
    plan, columns, uneven = plan_for(network, corpus, settings, priors)
    geometries = {name: Geometry(table, columns) for name, table in plan.tables.items()}
    check_memory(plan, columns, geometries)
    hypers = start_priors(columns, geometries, priors, uneven, notices)
    dealings = {sequence: one_cell(corpus.length(sequence)) for sequence in network.sequences}
    for sequence in plan.keys:
        count = group_count(settings, groups, sequence)
        dealings[sequence] = deal(plan, geometries, columns, sequence, count, thread_count(threads))
    return Chain(plan, Sources(columns, geometries, dealings, hypers), settings.seed, thread_count(threads))


def start_chain(chain: Chain, numbers: np.ndarray | None = None) -> None:
    """Gives it its first state. For a part of a corpus, `numbers` are its documents' in the whole."""
    sources, threads = chain.sources, chain.threads_allowed
    state = first_state(chain.columns, sources.geometries, sources.hypers, chain.seed, numbers, threads)
    chain.assign({name: state.pop(name).astype(stored.dtype) for name, stored in chain.stored.items()})


def plan_for(
    network: Network, corpus: Corpus, settings: Settings, priors: Mapping[str, Any]
) -> tuple[Plan, Columns, dict[str, np.ndarray]]:
    """With the corpus at its sizes, and the outcomes of each row for a range like `G[x] = per(20)`."""
    sizes = resolve_sizes(network, settings.sizes) | corpus.sizes()
    uneven = {
        name: outcome_counts(network, corpus, *r.per)
        for name, r in network.ranges.items()
        if r.per and name not in sizes
    }
    sizes |= {name: int(counts.max(initial=1)) for name, counts in uneven.items()}
    check_sizes(network, sizes)
    columns = Columns(network, corpus, sizes)
    longest = int(np.sum([columns.lengths(sequence) for sequence in network.sequences], 0).max(initial=0))
    narrow = frozenset(name for name in corpus.labels if sizes[name] < 1 << 16)
    facts = Facts(longest, *shapes_given(network, priors), narrow=narrow)
    plan = make_plan(network, sizes, settings.sampler, facts)
    return plan, columns, uneven


def group_count(settings: Settings, saved: Mapping[Sequence, int] | None, sequence: Sequence) -> int | None:
    return whole_number("groups", saved[sequence], 1, MOST_GROUPS) if saved else settings.groups


def outcome_counts(network: Network, corpus: Corpus, owner: str, per: int) -> np.ndarray:
    variable = network.variables[owner]
    documents = np.bincount(
        corpus.sets[variable.within or ""].values, minlength=len(corpus.labels[variable.range or ""])
    )
    return np.maximum(-(-documents // per), 1)
