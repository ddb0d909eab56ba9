"""Sums a case's variables out into messages, so that a joint draw costs a sum of sizes, not a product.

One variable, the root, is drawn first from vectors of weights. The others are then drawn given it,
walking back down the tree of messages.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import ceil, prod, sqrt

from nommc.derive.blocks import components
from nommc.derive.conditional import Conditional, Factor, Term, Tilt
from nommc.network.expr import Var, leaves
from nommc.network.model import Network
from nommc.plan.cases import Case
from nommc.plan.layout import LANES, SWITCH_SIZE, Table, is_per_document, stride

TYPICAL_SET = 3
"""The size that costs assume for a set."""
DRAW_COST = 30
FEWEST_MENDED = 300
"""A message that sums fewer terms is as quick to make again from its slabs."""


@dataclass(frozen=True)
class Message:
    """The sum over `variables` of their terms, for each value of `onto`, or as one number.

    The first variable's values are summed in slabs, which the draw given `onto` then searches.
    """

    variables: tuple[str, ...]
    onto: str | None
    own: tuple[Term, ...]
    """Terms of the first variable alone."""
    joint: tuple[Term, ...]
    children: tuple[Message, ...]
    slab: int | None
    """Values a slab; None for a single slab."""
    cached: bool
    """A token changes only the slab of its own value, so the others are kept through a document.
    Slabs are always summed afresh, never corrected by subtraction, so no rounding builds up."""
    bounded: bool = False
    """It sums over a set, and is kept through a document: a token changes it at its own value of `onto`, and
    the members' own terms only a little. Those enter as upper bounds, and the draw of a member rejects the
    excess."""
    mended: bool = False
    """It is cached, and with the own terms as such bounds, a token changes it at one value of `onto` only. A
    slab is summed again whole when an own term leaves its bounds."""


@dataclass(frozen=True)
class Tree:
    case: Case
    root: str | None
    terms: tuple[Term, ...]
    messages: tuple[Message, ...]
    cost: int
    """About how many machine operations a token takes."""
    column: tuple[Term, ...] = ()
    """Terms of the root that a token changes only at its own value, and of which some do not lie side by
    side. A pass that goes document by document keeps their product."""

    def every_message(self) -> Iterator[Message]:
        pending = list(self.messages)
        while pending:
            yield (message := pending.pop(0))
            pending[:0] = message.children


def is_local(network: Network, conditional: Conditional, term: Term, variable: str) -> bool:
    """Whether, within a document, the term changes only at a token's own value of the variable."""
    block = conditional.block
    if (
        not isinstance(term, Factor)
        or term.role not in ("count", "total", "chance")
        or len(block.sequence) == 1
    ):
        return False
    steady = all(
        is_per_document(network, leaf) or block.within([leaf])
        for expr in term.exprs()
        for leaf in leaves(expr)
    )
    events = [event for event in conditional.events if event.node == term.event.node]
    axes = range(len(term.indices(term.event)))
    return steady and any(
        all(event.axes[axis] == Var(variable) for event in (term.event, *events)) for axis in axes
    )


@dataclass(frozen=True)
class Eliminator:
    network: Network
    tables: Mapping[str, Table]
    conditional: Conditional
    case: Case
    bounds: bool
    """Whether a message may be an upper bound."""

    def best(self) -> Tree:
        roots: list[str | None] = [name for name in reversed(self.case.free) if self.case.box[name]]
        return min(map(self._tree, roots or [None]), key=lambda tree: tree.cost)

    def scope(self, term: Term) -> frozenset[str]:
        return self.conditional.block.within(term.exprs())

    def count(self, name: str | None) -> int:
        return len(self.case.box[name] or range(TYPICAL_SET)) if name else 1

    def _tree(self, root: str | None) -> Tree:
        terms = tuple(term for term in self.case.terms if self.scope(term) <= {root})
        others = [name for name in self.case.free if name != root]
        messages = self._messages(root, others, [t for t in self.case.terms if t not in terms], root=True)
        cost = self._vector_cost(terms, root) + sum(map(self._cost, messages))
        local = tuple(t for t in terms if root and self.bounds and self._are_local((t,), root))
        strided = not all(self.is_contiguous(term, root or "") for term in local)
        return Tree(self.case, root, terms, messages, cost, local if strided else ())

    def _messages(
        self, onto: str | None, names: list[str], terms: list[Term], root: bool = False
    ) -> tuple[Message, ...]:
        parts = components(names, map(self.scope, terms))
        return tuple(
            self._message(onto, part, [t for t in terms if self.scope(t) & set(part)], root) for part in parts
        )

    def _message(self, onto: str | None, names: tuple[str, ...], terms: list[Term], root: bool) -> Message:
        linked = {name for term in terms if onto in self.scope(term) for name in self.scope(term)} - {onto}
        first = next(iter(linked)) if len(linked) == 1 else names[0] if linked else names[-1]
        chain = len(linked) <= 1 and self.case.box[first] is not None
        variables = (first,) if chain else names
        own = tuple(term for term in terms if self.scope(term) == {variables[0]})
        joint = tuple(term for term in terms if term not in own and self.scope(term) <= {onto, *variables})
        rest = [term for term in terms if term not in own + joint]
        children = self._messages(first, [name for name in names if name not in variables], rest)
        values = self.case.box[variables[0]]
        slabbed = values is not None and len(values) > SWITCH_SIZE
        cached = slabbed and not children and self._are_local(own + joint, variables[0])
        slow = tuple(term for term in own if getattr(term, "role", "") != "given")
        bounded = (
            self.bounds
            and root
            and bool(linked)
            and names == (first,)
            and self.network.variables[first].within is not None
            and all(getattr(term, "role", "") == "total" for term in slow)
            and self._are_local(slow, first)
            and self._are_local(joint, onto or "")
        )
        mended = (
            self.bounds
            and root
            and cached
            and chain
            and bool(linked and own)
            and self.count(first) * self.count(onto) >= FEWEST_MENDED
            and self._are_local(joint, onto or "")
        )
        slab = None
        if slabbed:
            # Two slabs are summed again for each token, and all slabs are added up and searched.
            weight = prod(map(self.count, variables[1:])) * (2.5 if mended else 5 if cached else 1)
            slab = ceil(sqrt(self.count(variables[0]) / weight))
        return Message(
            variables, onto if linked else None, own, joint, children, slab, cached, bounded, mended
        )

    def _are_local(self, terms: tuple[Term, ...], variable: str) -> bool:
        return all(is_local(self.network, self.conditional, term, variable) for term in terms)

    def is_contiguous(self, term: Term, name: str) -> bool:
        """Whether the term can be read a vector at a time along the variable."""
        if name not in self.scope(term) or isinstance(term, Tilt):
            return True
        if not isinstance(term, Factor) or term.earlier or self.conditional.block.within([term.event.when]):
            return False
        table = self.tables.get(term.event.node)
        if table is None:
            return False
        return (
            stride(table.totals if term.role == "total" else table.counts, term.event.axes, name) is not None
        )

    def _vector_cost(self, terms: tuple[Term, ...], name: str | None) -> int:
        count = self.count(name)
        vectors = ceil(count / LANES)
        moving = [term for term in terms if name and name in self.scope(term)]
        slow = sum(not self.is_contiguous(term, name or "") for term in moving)
        curved = sum(isinstance(term, Tilt) or getattr(term, "role", "") == "density" for term in moving)
        return (
            vectors * (1 + 3 * (len(moving) - slow) + 25 * curved)
            + 4 * count * slow
            + 3 * (len(terms) - len(moving))
        )

    def _cost(self, message: Message) -> int:
        first, inner = self.count(message.variables[0]), prod(map(self.count, message.variables[1:]))
        slab = message.slab or first
        summed = min(first, 2 * slab) if message.cached else first
        vectors = ceil(self.count(message.onto) / LANES)
        search = ceil(first / slab) * (vectors + 3) + slab * inner * (3 + 3 * len(message.joint))
        own = self._vector_cost(message.own, message.variables[0])
        below = sum(map(self._cost, message.children))
        return summed * inner * self._vector_cost(message.joint, message.onto) + search + own + below
