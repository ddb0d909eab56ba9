"""The intermediate form of a model. Everything after the checker reads this and nothing earlier."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from nommc.network.expr import Expr, Sequence, Var, leaves

DataKind = Literal["words", "labels", "set", "real", "links", "design"]
Family = Literal["dirichlet", "dmr", "logistic_normal", "normal", "linear", "logistic", "relation"]
NodeKind = Literal["multinomial", "given", "empirical", "normal", "linear", "logistic", "relation"]

DOCUMENT_RANGE = "M"
DESIGNED = ("dmr", "logistic_normal")
"""The families that regress a node's rows on a design."""
REGRESSIONS = ("linear", "logistic", "relation")


def position_range(sequence: Sequence) -> str:
    """The key, among sizes, of a sequence's greatest length within one parent."""
    return DOCUMENT_RANGE if len(sequence) == 1 else "#" + ",".join(sequence)


@dataclass(frozen=True)
class Data:
    """Something observed. It is a variable too if a sequence lists it, and otherwise a set or a design."""

    name: str
    kind: DataKind
    column: str
    """The default column, or the formula of a design."""
    range: str | None
    """None for real values and designs. Items of one range share their labels; links have "M"."""


@dataclass(frozen=True)
class Range:
    """The values that a group of variables can take."""

    name: str
    default: int | None = None
    from_data: bool = False
    """The size is a count of labels, or of documents, and cannot be given."""
    per: tuple[str, int] | None = None
    """`G[x] = per(20)`: each value of x has one outcome for every 20 documents whose set holds it."""


@dataclass(frozen=True)
class Variable:
    name: str
    sequence: Sequence
    range: str | None
    """None for real values."""
    observed: bool
    within: str | None = None
    """The set or links that a hidden variable's values come from, by `m >> a >> x` or `x in a`."""


@dataclass(frozen=True)
class Prior:
    name: str
    family: Family
    start: float | None = None
    """Dirichlet and DMR: the value of each component at the start."""
    learn: Literal["vector", "scalar", "none"] = "none"
    design: str | None = None
    options: Mapping[str, float] = field(default_factory=dict)
    """Named arguments, with those defaults filled in that do not depend on the data."""


@dataclass(frozen=True)
class Group:
    """One index of a grouped prior, `alpha[x]`: a function of one of the row's indices."""

    axis: int
    by: Expr | None = None
    """None if the group is that index itself. Otherwise an observed variable of the document where the
    index is m, or an expression that the index, a selector, determines."""


@dataclass(frozen=True)
class Edge:
    """One draw from a node at each position of the output's sequence. `>> x, y` makes two edges."""

    node: str
    row: tuple[Expr, ...]
    """Each a Var, Position or Selector on the output's sequence or above it. Empty for `1 >>`."""
    output: str
    when: Expr | None
    text: str
    """The network line, rebuilt from its tree."""

    def reads(self) -> Iterator[Var]:
        """The variables that the row and the condition depend on."""
        for expr in self.row if self.when is None else (*self.row, self.when):
            yield from (leaf for leaf in leaves(expr) if isinstance(leaf, Var))


@dataclass(frozen=True)
class Node:
    """A table of parameters with every edge drawn from it.

    A "given" node is named after its set and has the row (m,). An "empirical" node has the row (m,) too.
    A regression has an empty row.
    """

    name: str
    kind: NodeKind
    edges: tuple[Edge, ...]
    prior: str | None = None
    groups: tuple[Group, ...] = ()
    over: str | None = None
    """The hidden variable whose values in a document an empirical node or a regression reads."""


@dataclass(frozen=True)
class Network:
    name: str
    description: str
    data: Mapping[str, Data]
    ranges: Mapping[str, Range]
    variables: Mapping[str, Variable]
    """Ordered so that each follows those that its edges read at the same position, and their `over`."""
    priors: Mapping[str, Prior]
    nodes: Mapping[str, Node]
    edges: tuple[Edge, ...]
    """In the script's order."""

    @property
    def hidden(self) -> tuple[Variable, ...]:
        return tuple(variable for variable in self.variables.values() if not variable.observed)

    @property
    def sequences(self) -> tuple[Sequence, ...]:
        """Every sequence that has variables on or below it, parents first."""
        found = [
            v.sequence[:depth] for v in self.variables.values() for depth in range(1, len(v.sequence) + 1)
        ]
        return tuple(sorted(dict.fromkeys(found), key=len))

    def emitters(self, variable: str) -> tuple[Edge, ...]:
        return tuple(edge for edge in self.edges if edge.output == variable)

    def is_explicit(self, node: str) -> bool:
        """Whether the node's rows are part of the state, and not integrated out."""
        prior = self.priors.get(self.nodes[node].prior or "") if node in self.nodes else None
        return prior is not None and prior.family == "logistic_normal"

    def sequence_of(self, edge: Edge) -> Sequence:
        return self.variables[edge.output].sequence

    def outcome(self, node: Node) -> Variable:
        """The node's first output, which stands for the range and the set of them all."""
        return self.variables[node.edges[0].output]
