"""Statements for the code that sets a chain up without Python, and the names that they share."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from nommc.emit.fields import local
from nommc.emit.walks import Walk, sequence_name
from nommc.network.expr import Expr, Leaf, Position, Sequence, Size, Var, leaves
from nommc.network.model import Network
from nommc.plan.layout import Dim, Table

EACH_DOCUMENT = "for (int64_t m = 0; m < corpus->M; m++)"


@dataclass(frozen=True)
class Nest:
    """Statements within loops or conditions, given by their heads. The head "" is a bare block."""

    loops: list[str]
    body: list[Step]


Step = str | Nest


def everywhere(walk: Walk, *body: Step) -> Nest:
    return Nest([EACH_DOCUMENT, *walk.loops], list(body))


def each_member(name: str, *body: Step) -> Nest:
    """`at` runs through the members of every document's set."""
    offsets = f"corpus->set_{name}.offsets"
    return Nest([EACH_DOCUMENT, f"for (int64_t at = {offsets}[m]; at < {offsets}[m + 1]; at++)"], list(body))


def member_count(name: str) -> str:
    return f"corpus->set_{name}.offsets[corpus->M]"


def along(sequence: Sequence) -> str:
    return f"fit->along_{sequence_name(sequence)}"


def leaf_extent(network: Network, leaf: Var | Position) -> str:
    if isinstance(leaf, Position):
        return f"{along(leaf.sequence)}->longest"
    return f"corpus->{local(network.variables[leaf.name].range or '')}" + " + 1" * (leaf.lag > 0)


@dataclass(frozen=True)
class Grid:
    """Loops over every combination of the values of some leaves, and a walk whose expressions read those."""

    walk: Walk
    extents: dict[str, str]

    @staticmethod
    def of(network: Network, free: Iterable[Leaf], sequence: Sequence = ("m",)) -> Grid:
        bound: dict[Leaf, str] = {}
        extents = {}
        for leaf in dict.fromkeys(free):
            if not isinstance(leaf, Size):
                name = "place_" + sequence_name(leaf.sequence) if isinstance(leaf, Position) else leaf.name
                bound[leaf] = f"{'each' if isinstance(leaf, Var) else 'every'}_{name}"
                extents[bound[leaf]] = leaf_extent(network, leaf)
        return Grid(Walk(network, sequence, bound), extents)

    @staticmethod
    def under(network: Network, *exprs: Expr) -> Grid:
        return Grid.of(network, (leaf for expr in exprs for leaf in leaves(expr)))

    @property
    def loops(self) -> list[str]:
        return [f"for (int64_t {n} = 0; {n} < nonzero({end}); {n}++)" for n, end in self.extents.items()]

    def steps(self, *body: Step) -> list[Step]:
        cases = " * ".join(f"(double)({end})" for end in self.extents.values())
        return [*([f"check_cases({cases});"] if cases else []), Nest(self.loops, list(body))]


def table_name(table: Table) -> str:
    return f"{'tally' if table.kind == 'tally' else 'table'}_{table.name.split()[0]}"


def table_number(table: Table) -> str:
    kind, _, name = table_name(table).partition("_")
    return f"{kind.upper()}_{name}"


def packed_dims(table: Table) -> list[Dim]:
    return [dim for dim in dict.fromkeys((*table.counts, *table.totals)) if dim.packing]


def pack_name(table: Table, dim: Dim) -> str:
    return f"pack{packed_dims(table).index(dim)}_{table_name(table)}"


def literal(text: str) -> str:
    """Text as a C string."""
    plain = (chr(b) if 32 <= b < 127 and chr(b) not in '"\\?/' else f"\\{b:03o}" for b in text.encode())
    return '"' + "".join(plain) + '"'


def array(ctype: str, items: Iterable[object]) -> str:
    return f"({ctype}[]){{{', '.join(map(str, items))}}}"
