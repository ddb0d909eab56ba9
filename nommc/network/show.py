"""Expressions as text."""

from __future__ import annotations

from collections.abc import Callable

from nommc.network.expr import Const, Expr, Op, Position, Var
from nommc.network.model import Network
from nommc.syntax.tree import PRECEDENCE

_ATOM = max(PRECEDENCE.values()) + 1
_ARITHMETIC = ("+", "-", "*", "/", "%", "neg")


def show(expr: Expr, network: Network | None = None) -> str:
    """C syntax with the fewest parentheses. A selector shows as its name.

    An earlier value shows as `w[n-1]`, with the index of the variable's own sequence if a network is given.
    """

    def atom(leaf: Expr) -> str:
        match leaf:
            case Const(value):
                return str(value)
            case Position(sequence):
                return sequence[-1]
            case Var(name, lag) if lag:
                return f"{name}[{network.variables[name].sequence[-1] if network else 'n'}-{lag}]"
        assert not isinstance(leaf, Op)
        return leaf.name

    return show_with(expr, atom)


def show_with(expr: Expr, atom: Callable[[Expr], str], cautious: bool = False) -> str:
    """The operators in C syntax, around what `atom` makes of everything else.

    `cautious` adds the parentheses that C compilers ask for: all but those around arithmetic.
    """

    def operand(arg: Expr, level: int) -> str:
        own = PRECEDENCE[arg.op] if isinstance(arg, Op) else _ATOM
        bare = own >= level and not (cautious and isinstance(arg, Op) and arg.op not in _ARITHMETIC)
        text = show_with(arg, atom, cautious)
        return text if bare else f"({text})"

    match expr:
        case Op("?", (condition, then, otherwise)):
            return f"{operand(condition, 1)} ? {operand(then, 0)} : {operand(otherwise, 0)}"
        case Op("!", (arg,)):
            return "!" + operand(arg, PRECEDENCE["!"])
        case Op("neg", (arg,)):
            text = operand(arg, PRECEDENCE["neg"])
            return f"-({text})" if text.startswith("-") else f"-{text}"  # "--" is another operator
        case Op(op, args):
            return f"{operand(args[0], PRECEDENCE[op])} {op} {operand(args[1], PRECEDENCE[op] + 1)}"
    return atom(expr)
