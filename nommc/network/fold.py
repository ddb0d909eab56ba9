"""Conditions and selectors as expressions over variables, positions and sizes."""

from __future__ import annotations

from dataclasses import dataclass

from nommc.network.expr import Const, Expr, Op, Position, Selector, Sequence, Size, Var, leaves
from nommc.network.scope import INDEX, SIZE, VARIABLE, RefusedError, Scope
from nommc.syntax import limits, tree

_FUNCTIONS = {"min": 2, "max": 2, "abs": 1}


@dataclass(frozen=True)
class _Value:
    """An expression with its measures as a tree. Temporaries share parts, so these can grow very fast."""

    expr: Expr
    terms: int = 1
    depth: int = 0


_ZERO = _Value(Const(0))
_Locals = dict[str, _Value | None]
"""None marks a temporary that has no value on some path."""


def _may_fail(expr: Expr) -> bool:
    return isinstance(expr, Op) and (expr.op in ("-", "neg", "/", "%") or any(map(_may_fail, expr.args)))


def guarded(index: Expr, when: Expr | None) -> Expr:
    """A row index that is valid in every case. `k = c - 1` on a line `when c > 0` is 0 where c is."""
    if when and isinstance(index, Selector) and _may_fail(index.body) and {*leaves(index)} & {*leaves(when)}:
        return Selector(index.name, Op("?", (when, index.body, Const(0))))
    return index


class Reader:
    """Resolves what is read on behalf of one output, whose sequence gives the indices their meaning."""

    def __init__(self, scope: Scope, output: str, sizes: list[tree.Name]) -> None:
        self.scope = scope
        self.output = output
        self.sequence: Sequence = scope.sequences[output]
        self.sizes = sizes
        """Collects the names taken for sizes, which are only known once all ranges are."""

    def value(self, name: tree.Name, what: str, known: list[str]) -> Var | Position:
        """A variable or an index."""
        scope = self.scope
        if name.text in self.sequence:
            return Position(self.sequence[: self.sequence.index(name.text) + 1])
        own = scope.sequences.get(name.text)
        if scope.roles.get(name.text) == INDEX:
            own = next(
                (s[: s.index(name.text) + 1] for s in scope.sequences.values() if name.text in s), None
            )
        if own is None:
            raise scope.unknown(name, what, [*scope.named(VARIABLE, INDEX), *known])
        if scope.kind(name.text) == "real":
            raise scope.refuse(name, "real-read")
        if own != self.sequence[: len(own)]:
            sequence = ", ".join(self.sequence)
            raise scope.refuse(name, "not-above", own=", ".join(own), output=self.output, sequence=sequence)
        return Var(name.text)

    def condition(self, expression: tree.Expression) -> Expr:
        return self._expression(expression, {}).expr

    def selector(self, block: tree.SelectorBlock) -> Selector:
        values: _Locals = {block.name.text: None}
        self._run(block.body, values)
        if (result := values[block.name.text]) is None:
            raise self.scope.refuse(block.name, "selector-unassigned")
        return Selector(block.name.text, result.expr)

    def _run(self, statement: tree.Statement | None, values: _Locals) -> None:
        match statement:
            case tree.Block(statements):
                for inner in statements:
                    self._run(inner, values)
            case tree.Assignment(target, expression):
                if target.text not in values:
                    self._check_local(target, len(values))
                    values[target.text] = None
                values[target.text] = self._expression(expression, values) if expression else None
            case tree.Branch(expression, then, otherwise):
                condition, taken = self._expression(expression, values), dict(values)
                self._run(then, taken)
                self._run(otherwise, values)
                for name in taken | values:
                    a, b = taken.get(name), values.get(name)
                    if a is not b or a is None:
                        values[name] = a and b and self._apply("?", expression.span, condition, a, b)

    def _check_local(self, target: tree.Name, count: int) -> None:
        role = self.scope.roles.get(target.text)
        if role in (VARIABLE, INDEX, SIZE):
            raise self.scope.refuse(target, "assign", what=role)
        if count > limits.LOCALS:
            raise self.scope.refuse(target, "too-many", limit=limits.LOCALS, what="temporaries a selector")

    def _apply(self, op: str, span: tree.Span, *args: _Value) -> _Value:
        terms, depth = 1 + sum(arg.terms for arg in args), 1 + max(arg.depth for arg in args)
        if terms > limits.TERMS or depth > limits.NESTING:
            raise self.scope.refuse(span, "expression-large")
        return _Value(Op(op, tuple(arg.expr for arg in args)), terms, depth)

    def _expression(self, expression: tree.Expression, values: _Locals) -> _Value:
        if isinstance(expression, tree.Number):
            return _Value(Const(self.scope.integer(expression, 0, limits.INTEGER - 1)))
        if isinstance(expression, tree.Name):
            return self._name(expression, values)
        args = []
        for arg in expression.args:
            try:
                args.append(self._expression(arg, values))
            except RefusedError:
                continue  # the other operands may hold mistakes too
        if len(args) < len(expression.args):
            raise RefusedError
        if expression.is_call:
            return self._call(expression, args)
        return self._apply(expression.op, expression.span, *args)

    def _name(self, name: tree.Name, values: _Locals) -> _Value:
        if name.text in values:
            if (value := values[name.text]) is None:
                raise self.scope.refuse(name, "unassigned")
            return value
        if name.text[0].isupper() and self.scope.roles.get(name.text, SIZE) == SIZE:
            self.sizes.append(name)
            return _Value(Size(name.text))
        return _Value(self.value(name, "a variable, an index or a size", [*values, *self.scope.named(SIZE)]))

    def _call(self, call: tree.Operation, args: list[_Value]) -> _Value:
        span = call.span
        name = tree.Name(call.op, tree.Span(span.start, span.start + len(call.op)))
        if call.op not in _FUNCTIONS:
            raise self.scope.unknown(name, "a function", _FUNCTIONS)
        if len(args) != _FUNCTIONS[call.op]:
            raise self.scope.refuse(
                name, "call", count="one argument" if call.op == "abs" else "two arguments"
            )
        if call.op == "abs":
            negative = self._apply("<", span, args[0], _ZERO)
            return self._apply("?", span, negative, self._apply("neg", span, args[0]), args[0])
        return self._apply("?", span, self._apply("<" if call.op == "min" else ">", span, *args), *args)
