"""Chooses the blocks, how each is drawn and how its tables are shared. No choice rests on a timing."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from math import prod

from nommc.derive.blocks import is_gated, joint_blocks, split
from nommc.derive.conditional import Conditional, Tilt, derive
from nommc.derive.events import Block, tally_of
from nommc.derive.predictive import arrivals
from nommc.errors import ScriptError
from nommc.network.expr import Sequence, Var
from nommc.network.model import REGRESSIONS, Network
from nommc.plan.cases import Box, Irregular, cases_of, whole_box
from nommc.plan.layout import Facts, Table, lay_out
from nommc.plan.messages import DRAW_COST, TYPICAL_SET, Eliminator, Tree
from nommc.plan.sharing import Sharing, frozen_access, is_still, serial, share, touched, word_key
from nommc.plan.sparse import Sparse, sparse_draw

SAMPLERS = ("auto", "plain", "independent")
WIDEST_VECTOR = 1 << 16
"""Vectors of weights live on the stack."""
MOST_CANDIDATES = 1 << 24
AFFORDABLE = 2000
"""A joint draw that costs less is never split, since it mixes better."""
DEARER = 8
"""How many times the cost of single draws the blocks may have."""


@dataclass(frozen=True)
class Pass:
    """One visit of every position of a sequence, drawing one block at each."""

    conditional: Conditional
    box: Box
    trees: tuple[Tree, ...]
    """Empty if the candidates are enumerated one by one."""
    enumerated: str | None
    """Why they are."""
    cost: int
    sharing: Sharing
    was_split: bool = False
    arrival: bool = False
    """It draws a position that is new, and keeps the sum of the weights: the position's probability."""
    sparse: Sparse | None = None

    @property
    def block(self) -> Block:
        return self.conditional.block

    @property
    def keeps(self) -> bool:
        """Whether a draw uses what the last one in its document left."""
        messages = (message for tree in self.trees for message in tree.every_message())
        return self.sparse is not None or any(message.cached or message.bounded for message in messages)


@dataclass(frozen=True)
class Plan:
    network: Network
    sizes: Mapping[str, int]
    facts: Facts
    tables: Mapping[str, Table]
    passes: tuple[Pass, ...]
    keys: Mapping[Sequence, Var | None]
    """The sequences that are dealt into cells, each with the value that picks a token's word group."""
    gated: frozenset[str]
    """Variables that may be unemitted."""

    def linked(self, sequence: Sequence) -> list[str]:
        """The links through which a draw on the sequence reads other documents' counts. Linked documents get
        different colours, and colours take turns."""
        tilts = (
            t
            for s in self.passes
            if s.block.sequence == sequence
            for t in s.conditional.terms
            if isinstance(t, Tilt)
        )
        nodes = (self.network.nodes[tilt.node] for tilt in tilts)
        return [node.edges[0].output for node in nodes if node.kind == "relation"]

    def by_word(self, sequence: Sequence) -> bool:
        """Whether a cell is walked word by word. Each word's row is then fetched once, and the documents'
        rows, which are narrower, come from the cache. It is walked document by document where a draw keeps
        something through a document, loops over its set or reads a neighbour."""
        steps = [step for step in self.passes if step.block.sequence == sequence]
        lagged = any(
            read.lag
            for step in steps
            for e in step.conditional.events
            for read in e.edge.reads()
            if not self.network.variables[read.name].observed
        )
        simple = all(s.trees and all(s.box.values()) and not s.keeps and not s.sharing.serial for s in steps)
        return self.keys.get(sequence) is not None and simple and not lagged and not self.linked(sequence)


def check_sampler(sampler: str) -> str:
    if sampler not in SAMPLERS:
        raise ScriptError(f"unknown sampler {sampler!r}; choose one of {', '.join(SAMPLERS)}")
    return sampler


def make_plan(
    network: Network,
    sizes: Mapping[str, int],
    sampler: str = "auto",
    facts: Facts | None = None,
    blocks: list[Block] | None = None,
) -> Plan:
    check_sampler(sampler)
    facts = facts or Facts()
    # The greatest of a `per` range follows from the data, so a kernel takes it at run time too.
    ranges = {name: replace(r, from_data=True) if r.per else r for name, r in network.ranges.items()}
    network = replace(network, ranges=ranges)
    gated = frozenset(v.name for v in network.hidden if is_gated(network, v.name, sizes))
    plan = Plan(network, sizes, facts, lay_out(network, sizes, facts), (), {}, gated)
    for node in network.nodes.values():
        if (
            node.kind == "relation"
            and not 0 < (plan.tables[tally_of(node.over or "")].extents[-1] or 0) <= WIDEST_VECTOR
        ):
            raise ScriptError(
                f"{node.name} needs {node.over} to have a size of its own, of at most {WIDEST_VECTOR:,}"
            )
    passes = [
        step for block in blocks or joint_blocks(network, sizes) for step in _passes(plan, block, sampler)
    ]
    if facts.reading:
        passes += [replace(_pass(plan, c.block, sampler, c), arrival=True) for c in arrivals(network)]
    if facts.frozen:
        passes = [_frozen(plan, step) for step in passes]
        return replace(plan, passes=tuple(passes), keys={step.block.sequence: None for step in passes})
    if sampler == "plain":
        return replace(plan, passes=tuple(passes))
    keys = {}
    for index, step in enumerate(passes):
        sequence = step.block.sequence
        key = word_key(network, [s.conditional for s in passes if s.block.sequence == sequence], plan.tables)
        sharing = share(network, step.conditional, plan.tables, key)
        collapsed = [name for name, how in sharing.access.items() if how != "shared"]
        sparse = sparse_draw(network, plan.tables, step.conditional, step.trees, collapsed)
        passes[index] = replace(step, sharing=sharing, sparse=sparse)
        if not sharing.serial:
            keys[sequence] = key
    return replace(plan, passes=tuple(passes), keys=keys)


def candidates(box: Box) -> int:
    return prod(len(values) if values else TYPICAL_SET for values in box.values())


def _passes(plan: Plan, block: Block, sampler: str) -> list[Pass]:
    if sampler == "independent":
        return [_pass(plan, part, sampler) for part in split(plan.network, block, plan.sizes)]
    joint = _pass(plan, block, sampler)
    if sampler == "plain" or _fits([joint], AFFORDABLE):
        return [joint]
    parts = [_pass(plan, part, sampler) for part in split(plan.network, block, plan.sizes)]
    budget = max(AFFORDABLE, DEARER * sum(part.cost for part in parts))
    if len(parts) == 1 or _fits([joint], budget):
        return [joint]
    while merged := _merged(plan, joint.conditional, parts, budget):
        parts = merged
    return [replace(part, was_split=True) for part in parts]


def _fits(passes: list[Pass], budget: int) -> bool:
    small = all(candidates(step.box) <= MOST_CANDIDATES for step in passes)
    return small and sum(step.cost for step in passes) <= budget


def _merged(plan: Plan, whole: Conditional, parts: list[Pass], budget: int) -> list[Pass] | None:
    """The parts with two of them joined. Variables that meet in a count hold each other in place when they
    are drawn apart, so the pair is the one that meets in the most counts for what it adds to the cost."""
    best, scopes = None, [whole.block.within(event.axes) for event in whole.events]
    for first, second in combinations(parts, 2):
        one, other = first.block.variables, second.block.variables
        if meetings := sum(not s.isdisjoint(one) and not s.isdisjoint(other) for s in scopes):
            names = tuple(name for name in whole.block.variables if name in one + other)
            pair = _pass(plan, replace(whole.block, variables=names), "auto")
            passes = [pair if part is first else part for part in parts if part is not second]
            gain = meetings / max(pair.cost - first.cost - second.cost, 1)
            if _fits(passes, budget) and (best is None or gain > best[0]):
                best = gain, passes
    return best[1] if best else None


def _pass(plan: Plan, block: Block, sampler: str, conditional: Conditional | None = None) -> Pass:
    network = plan.network
    conditional = conditional or derive(network, block)
    if plan.facts.frozen:
        # A new document's response is what is to be predicted, so it has no say in the topics.
        kept = [
            t
            for t in conditional.terms
            if not (isinstance(t, Tilt) and network.nodes[t.node].kind in REGRESSIONS)
        ]
        conditional = replace(conditional, terms=tuple(kept))
    box = whole_box(network, conditional, plan.sizes)
    sharing = serial(conditional, plan.tables, "the plain sampler is the textbook's")
    try:
        trees = _trees(plan, conditional, box, sampler)
    except Irregular as reason:
        return Pass(
            conditional, box, (), str(reason), candidates(box) * (2 + 3 * len(conditional.terms)), sharing
        )
    return Pass(conditional, box, trees, None, DRAW_COST + sum(tree.cost for tree in trees), sharing)


def _trees(plan: Plan, conditional: Conditional, box: Box, sampler: str) -> tuple[Tree, ...]:
    if sampler == "plain":
        raise Irregular("the plain sampler is the textbook's")
    if conditional.sequential:
        raise Irregular("each event must be counted before the next is scored")
    if any(values and len(values) > WIDEST_VECTOR for values in box.values()):
        raise Irregular(f"a size is above {WIDEST_VECTOR}")
    cases = cases_of(plan.network, conditional, plan.sizes)
    bounds = not plan.facts.frozen
    return tuple(Eliminator(plan.network, plan.tables, conditional, case, bounds).best() for case in cases)


def _frozen(plan: Plan, step: Pass) -> Pass:
    access = {name: frozen_access(plan.tables[name]) for name in touched(step.conditional, plan.tables)}
    still = [name for name in access if is_still(plan.tables[name])]
    sparse = sparse_draw(plan.network, plan.tables, step.conditional, step.trees, still)
    return replace(step, sharing=Sharing(access), sparse=sparse)
