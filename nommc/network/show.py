"""Expressions as text."""

from __future__ import annotations

from nommc.network.expr import Const, Expr, Op, Position, Var
from nommc.network.model import Network
from nommc.syntax.tree import PRECEDENCE

_ATOM = max(PRECEDENCE.values()) + 1


def show(expr: Expr, network: Network | None = None) -> str:
    """C syntax with the fewest parentheses. A selector shows as its name.

    An earlier value shows as `w[n-1]`, with the index of the variable's own sequence if a network is given.
    """

    def operand(arg: Expr, level: int) -> str:
        own = PRECEDENCE[arg.op] if isinstance(arg, Op) else _ATOM
        return show(arg, network) if own >= level else f"({show(arg, network)})"

    match expr:
        case Const(value):
            return str(value)
        case Position(sequence):
            return sequence[-1]
        case Var(name, lag) if lag:
            return f"{name}[{network.variables[name].sequence[-1] if network else 'n'}-{lag}]"
        case Op("?", (condition, then, otherwise)):
            return f"{operand(condition, 1)} ? {operand(then, 0)} : {operand(otherwise, 0)}"
        case Op("!", (arg,)):
            return "!" + operand(arg, PRECEDENCE["!"])
        case Op("neg", (arg,)):
            text = operand(arg, PRECEDENCE["neg"])
            return f"-({text})" if text.startswith("-") else f"-{text}"  # "--" is another operator
        case Op(op, args):
            return f"{operand(args[0], PRECEDENCE[op])} {op} {operand(args[1], PRECEDENCE[op] + 1)}"
    return expr.name
