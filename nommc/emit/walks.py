"""C that reads a corpus in the input's order: its struct, the loops over a document, and expressions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from nommc.emit.fields import local
from nommc.network.expr import Const, Expr, Leaf, Op, Position, Selector, Sequence, Size, Var
from nommc.network.model import DOCUMENT_RANGE, Network
from nommc.network.show import show_with


@dataclass(frozen=True)
class Member:
    """Of the struct `Corpus`."""

    name: str
    kind: str
    """size, offsets, values or set."""
    of: str | Sequence
    note: str

    @property
    def declaration(self) -> str:
        types = {"size": "int64_t ", "offsets": "const int64_t *", "values": "const int32_t *"}
        return types.get(self.kind, "Members ") + self.name


def sequence_name(sequence: Sequence) -> str:
    return "_".join(map(local, sequence[1:] or sequence))


def sets_of(network: Network) -> list[str]:
    return [name for name in network.data if any(v.within == name for v in network.hidden)]


def corpus_members(network: Network) -> Iterator[Member]:
    """All that the indices of a network read. Real values and designs are no part of that."""
    for name in dict.fromkeys([DOCUMENT_RANGE, *network.ranges]):
        yield Member(local(name), "size", name, "documents" if name == DOCUMENT_RANGE else f"the size {name}")
    for sequence in network.sequences[1:]:
        note = (
            f"where each position of {', '.join(sequence[:-1])} starts on {sequence[-1]}, with the end last"
        )
        yield Member(f"offsets_{sequence_name(sequence)}", "offsets", sequence, note)
    read = {v.name for edge in network.edges for v in edge.reads()}
    read |= {edge.output for edge in network.edges if network.nodes[edge.node].kind == "multinomial"}
    read |= {g.by.name for node in network.nodes.values() for g in node.groups if isinstance(g.by, Var)}
    for name, variable in network.variables.items():
        if variable.observed and name in read:
            yield Member(local(name), "values", name, f"at each position of {', '.join(variable.sequence)}")
    for name in sets_of(network):
        yield Member(f"set_{name}", "set", name, f"each document's {name}")


@dataclass(frozen=True)
class Walk:
    """A position of a sequence in document `m`. Its C reads `corpus` and `state`, or the names in `bound`."""

    network: Network
    sequence: Sequence
    bound: Mapping[Leaf, str] = field(default_factory=dict)

    @property
    def loops(self) -> list[str]:
        """The heads of the loops that reach each position of the document."""
        heads = []
        for depth in range(2, len(self.sequence) + 1):
            at, (first, end) = self.at(depth), self.span(self.sequence[:depth], depth - 1)
            heads.append(f"for (int64_t {at} = {first}; {at} < {end}; {at}++)")
        return heads

    def at(self, depth: int | None = None) -> str:
        """The position, or the one above it at that depth, among all of the corpus."""
        sequence = self.sequence[:depth]
        return "m" if len(sequence) == 1 else f"at_{sequence[-1]}"

    def span(self, lower: Sequence, depth: int) -> tuple[str, str]:
        """Where the position at that depth starts and ends on a sequence below it."""
        return _below(self.at(depth), lower, depth), _below(f"{self.at(depth)} + 1", lower, depth)

    def place(self, depth: int) -> str:
        """The position's number within its ancestor at that depth."""
        if depth == len(self.sequence):
            return "0"
        return f"{self.at()} - {self.span(self.sequence, depth)[0]}"

    def length(self) -> str:
        """Of the whole sequence."""
        return _below(f"corpus->{DOCUMENT_RANGE}", self.sequence, 1)

    def lacks(self, lag: int, depth: int | None = None) -> tuple[str, str]:
        """Whether the parent has no position `lag` back, or ahead if negative; and that position."""
        sequence = self.sequence[:depth]
        first, end = self.span(sequence, len(sequence) - 1)
        near = f"{self.at(depth)} {'-' if lag > 0 else '+'} {abs(lag)}"
        return f"{near} < {first}" if lag > 0 else f"{near} >= {end}", near

    def size(self, name: str | None) -> str:
        return f"corpus->{local(name or '')}"

    def text(self, expr: Expr) -> str:
        """The expression is safe wherever it is evaluated, even under a condition that is false."""
        return show_with(_total(expr), self._atom, cautious=True)

    def operand(self, expr: Expr) -> str:
        return f"({self.text(expr)})" if isinstance(expr, Op | Selector) else self.text(expr)

    def truth(self, expr: Expr) -> str:
        """The expression as an operand that compilers take for a truth value without a warning."""
        return self.operand(_truth(expr))

    def condition(self, *exprs: Expr) -> str:
        """Whether all of them hold."""
        return " && ".join(map(self.truth, exprs)) if exprs[1:] else self.text(_truth(exprs[0]))

    def _atom(self, expr: Expr) -> str:
        if isinstance(expr, Var | Position) and expr in self.bound:
            return self.bound[expr]
        match expr:
            case Const(value):
                return str(value) if value >= 0 else f"({value})"
            case Size(name):
                return self.size(name)
            case Selector(call, body):
                return f"{call}({show_with(body, self._atom, cautious=True)})"
            case Position(own):
                return "m" if len(own) == 1 else f"({Walk(self.network, own).place(len(own) - 1)})"
        assert isinstance(expr, Var)
        variable = self.network.variables[expr.name]
        array = f"{'corpus' if variable.observed else 'state'}->{local(expr.name)}"
        if not expr.lag:
            return f"{array}[{self.at(len(variable.sequence))}]"
        lacks, near = self.lacks(expr.lag, len(variable.sequence))
        return f"({lacks} ? {self.size(variable.range) if expr.lag > 0 else 0} : {array}[{near}])"


def _below(at: str, lower: Sequence, depth: int) -> str:
    for level in range(depth + 1, len(lower) + 1):
        at = f"corpus->offsets_{sequence_name(lower[:level])}[{at}]"
    return at


def _truth(expr: Expr) -> Expr:
    if isinstance(expr, Selector):
        return _truth(expr.body)
    arithmetic = isinstance(expr, Op) and expr.op in ("+", "-", "*", "/", "%", "neg", "?")
    return Op("!=", (expr, Const(0))) if arithmetic else expr


def _total(expr: Expr) -> Expr:
    """Writes selectors out, widens products and takes a zero divisor for one. A selector in the result stands
    for a cast or a call."""
    match expr:
        case Selector(_, body):
            return _total(body)
        case Op("*", (left, right)):
            return Op("*", (Selector("(int64_t)", _total(left)), _total(right)))
        case Op("/" | "%" as op, (left, right)) if not isinstance(right, Const) or not right.value:
            return Op(op, (_total(left), Selector("nonzero", _total(right))))
        case Op(op, args):
            return Op(op, tuple(map(_total, args)))
    return expr
