"""Chooses the table whose rows a draw reads as lists of their counts that are not zero.

The root's weight is (count + prior) * other. A list gives the first part in time that follows its length,
and the prior's part is one more candidate, with the sum of `other` for its weight.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from nommc.derive.conditional import Conditional, Factor, Term, is_unconditional
from nommc.network.expr import Var
from nommc.network.model import Network
from nommc.plan.layout import Table, is_observed, stride
from nommc.plan.messages import Tree, is_local

FEWEST_VALUES = 288
"""With fewer, whole rows are as quick to weigh."""
LISTED_SHARE = 0.25
"""A row with more of its counts in use stays plain for the pass, as frequent words' rows do."""


@dataclass(frozen=True)
class Sparse:
    tree: Tree
    factor: Factor
    others: tuple[Term, ...]
    """The root's other terms that depend on it."""
    kept: bool
    """A token changes their product only at its own value, so it is kept through a document."""
    limit: int
    """The longest list at the start of a pass."""


def sparse_draw(
    network: Network,
    tables: Mapping[str, Table],
    conditional: Conditional,
    trees: tuple[Tree, ...],
    counted: Collection[str],
) -> Sparse | None:
    """`counted` are the tables whose every row is its counts plus the prior, and not a draw."""
    for tree in trees:
        root = tree.root or ""
        values = tree.case.box.get(root)
        if not values or values.start or len(values) < FEWEST_VALUES:
            continue
        moving = [term for term in tree.terms if root in conditional.block.within(term.exprs())]
        for factor in moving:
            if not isinstance(factor, Factor) or factor.role != "count":
                continue
            table, others = tables[factor.event.node], tuple(term for term in moving if term is not factor)
            alone = sum(event.node == table.name for event in conditional.events) == 1
            once = sum(_reads(term, table) for t in trees for term in t.case.terms) == 1
            if not (alone and once) or table.name not in counted:
                continue
            if _has_lists(network, table, factor, root, len(values)):
                kept = all(is_local(network, conditional, term, root) for term in others) and all(
                    message.bounded or not message.onto for message in tree.messages
                )
                # Otherwise the word's row can stay in the cache, which gains as much as a list would.
                if kept or any(message.bounded or message.cached for message in tree.every_message()):
                    return Sparse(tree, factor, others, kept, int(LISTED_SHARE * len(values)))
    return None


def _reads(term: Term, table: Table) -> bool:
    return isinstance(term, Factor) and term.role == "count" and term.event.node == table.name


def _has_lists(network: Network, table: Table, factor: Factor, root: str, size: int) -> bool:
    """Whether the data pick one row of the table, which runs along the root under a single prior."""
    *outer, inner = table.counts
    axes = factor.event.axes
    return (
        bool(outer)
        and table.count_type == "int32"
        and table.document_axis is None
        and is_unconditional(factor.event)
        and not factor.earlier
        and all(dim.width is None and all(is_observed(network, axes[a]) for a in dim.axes) for dim in outer)
        and [(axes[axis], table.extents[axis]) for axis in inner.axes] == [(Var(root), size)]
        and stride(table.prior, axes, root) == 0
    )
