"""A script as it was written. Every part knows where it stands in the text."""

from __future__ import annotations

from dataclasses import dataclass, field

_LEVELS = (
    ("?",),
    ("||",),
    ("&&",),
    ("==", "!="),
    ("<", "<=", ">", ">="),
    ("+", "-"),
    ("*", "/", "%"),
    ("!", "neg"),
)
PRECEDENCE = {op: level for level, ops in enumerate(_LEVELS) for op in ops}


@dataclass(frozen=True, order=True)
class Span:
    """Offsets into the script's text."""

    start: int
    end: int


@dataclass(frozen=True)
class Token:
    text: str
    span: Span


class Name(Token):
    """An identifier."""


class Number(Token):
    """A number as spelled, with its sign."""


class String(Token):
    """The text between quotes."""


@dataclass(frozen=True)
class Operation:
    """An operator by its spelling ("neg" is the unary minus, "?" the conditional), or a function by name."""

    op: str
    args: tuple[Expression, ...]
    span: Span
    depth: int
    is_call: bool = False


Expression = Name | Number | Operation


@dataclass(frozen=True)
class Assignment:
    target: Name
    value: Expression | None
    """None for a declaration without a value."""


@dataclass(frozen=True)
class Block:
    statements: tuple[Statement, ...]
    depth: int


@dataclass(frozen=True)
class Branch:
    condition: Expression
    then: Statement
    otherwise: Statement | None
    depth: int


Statement = Assignment | Block | Branch


@dataclass(frozen=True)
class Lagged:
    """`w[n-1]`."""

    name: Name
    index: Name
    sign: Token
    distance: Number


@dataclass(frozen=True)
class Applied:
    """`mean(z)`, `empirical(z)` or `per(20)`."""

    name: Name
    argument: Name | Number


Term = Name | Number | Lagged | Applied


@dataclass(frozen=True)
class Indexed:
    """A node or a prior, with what its bracket holds."""

    name: Name
    indices: tuple[Term, ...]


@dataclass(frozen=True)
class Argument:
    keyword: Name | None
    value: Name | Number


@dataclass(frozen=True)
class ModelLine:
    name: Name


@dataclass(frozen=True)
class DataLine:
    name: Name
    kind: Name
    column: Name | String | None


@dataclass(frozen=True)
class SequenceLine:
    variables: tuple[Name, ...]
    indices: tuple[Name, ...]


@dataclass(frozen=True)
class RangeLine:
    variables: tuple[Name, ...]
    size: Name
    by: Name | None
    value: Number | Applied | None


@dataclass(frozen=True)
class PriorLine:
    name: Name
    family: Name
    arguments: tuple[Argument, ...]


@dataclass(frozen=True)
class NetworkLine:
    inputs: tuple[Term, ...]
    node: Indexed | Applied
    prior: Indexed | None
    outputs: tuple[Name, ...]
    within: Name | None
    when: Expression | None


@dataclass(frozen=True)
class SelectorBlock:
    name: Name
    body: Block


@dataclass
class Script:
    """The statements that could be parsed. Each list is named after its rule in the grammar."""

    description: str = ""
    headers: dict[str, Span] = field(default_factory=dict)
    model: list[ModelLine] = field(default_factory=list)
    data: list[DataLine] = field(default_factory=list)
    sequences: list[SequenceLine] = field(default_factory=list)
    ranges: list[RangeLine] = field(default_factory=list)
    priors: list[PriorLine] = field(default_factory=list)
    network: list[NetworkLine] = field(default_factory=list)
    selector: list[SelectorBlock] = field(default_factory=list)


def head(term: Term) -> Token:
    """The token that a term starts with."""
    return term if isinstance(term, Token) else term.name


def spelled(term: Term | Indexed) -> str:
    """A term's text in the standard layout."""
    match term:
        case Lagged(name, index, sign, distance):
            return f"{name.text}[{index.text}{sign.text}{distance.text}]"
        case Applied(name, argument):
            return f"{name.text}({argument.text})"
        case Indexed(name, indices):
            return f"{name.text}[{', '.join(map(spelled, indices))}]" if indices else name.text
    return term.text


def names_in(part: Expression | Statement | Term | None) -> list[Name]:
    """Every name that a part reads, in order."""
    match part:
        case Name():
            return [part]
        case Lagged(name=name):
            return [name]
        case Applied(argument=inner) | Assignment(value=inner):
            return names_in(inner)
        case Operation(args=parts) | Block(statements=parts):
            return [name for inner in parts for name in names_in(inner)]
        case Branch(condition, then, otherwise):
            return names_in(condition) + names_in(then) + names_in(otherwise)
    return []
