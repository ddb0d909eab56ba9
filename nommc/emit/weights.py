"""The terms of a conditional as C: scalars, or vectors along one variable."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Literal

from nommc.derive.conditional import Factor, Guard, Term, Tilt
from nommc.derive.events import FALSE, Event
from nommc.emit.fields import local, role_layout, role_type
from nommc.emit.scope import Scope, document_event
from nommc.network.expr import DOCUMENT, Const, Expr, Var, leaves
from nommc.plan.layout import Dim, Table, stride
from nommc.plan.sharing import Access, is_still

Use = Literal["times", "over", "log"]
VECTOR_OPS = {"+": "vadd", "-": "vsub", "*": "vmul", "/": "vdiv"}


@dataclass(frozen=True)
class Value:
    """C text that is safe as an operand."""

    text: str
    vector: bool = False

    def splat(self) -> str:
        return self.text if self.vector else f"vsplat({self.text})"

    def _with(self, op: str, other: Value) -> Value:
        if self.vector or other.vector:
            return Value(f"{VECTOR_OPS[op]}({self.splat()}, {other.splat()})", True)
        return Value(f"({self.text} {op} {other.text})")

    def __add__(self, other: Value) -> Value:
        return self._with("+", other)

    def __sub__(self, other: Value) -> Value:
        return self._with("-", other)

    def __mul__(self, other: Value) -> Value:
        return other if self == ONE else self if other == ONE else self._with("*", other)

    def __truediv__(self, other: Value) -> Value:
        return self._with("/", other)


ONE, ZERO = Value("1.0f"), Value("0.0f")


def multiply(values: Iterable[Value]) -> Value:
    return reduce(Value.__mul__, values, ONE)


@dataclass(frozen=True)
class Weigher:
    scope: Scope
    access: Mapping[str, Access]
    real: str = "float"
    along: tuple[str, int] | None = None
    """The variable that vectors run along, and where it ends."""

    def factors(self, terms: Iterable[Term], extra: Iterable[Value] = ()) -> list[Value]:
        """Values whose product is that of the terms: the scalars as one, then the vectors."""
        times, over = list(extra), list[Value]()
        for use, value in map(self.term, terms):
            (over if use == "over" else times).append(self._call("exp", value) if use == "log" else value)
        scalar = reduce(
            Value.__truediv__, (v for v in over if not v.vector), multiply(v for v in times if not v.vector)
        )
        vectors = [value for value in times if value.vector]
        for value in (value for value in over if value.vector):
            vectors.append((vectors.pop() if vectors else ONE) / value)
        return [scalar, *vectors]

    def apart(self, terms: Iterable[Term]) -> tuple[str | None, str | None]:
        """The product of the plain terms, and the sum of those that come as logarithms."""
        uses = [(term, *self.term(term)) for term in terms]
        plain = [term for term, use, _ in uses if use != "log"]
        logs = " + ".join(value.text for _, use, value in uses if use == "log")
        return self.factors(plain)[0].text if plain else None, logs or None

    def term(self, term: Term) -> tuple[Use, Value]:
        if isinstance(term, Guard):
            return "times", self._number(self.scope.operand(term.condition))
        if isinstance(term, Tilt):
            return self._tilt(term)
        if self._moves([term.event.when]):
            use, value = replace(self, along=None).term(term)
            return use, self._each(value.text)
        use, value = self._factor(term)
        if guard := self.scope.guard(term.event):
            idle = ZERO if use == "log" else ONE
            value = Value(
                f"({' && '.join(guard)} ? {value.text} : {idle.splat() if value.vector else idle.text})",
                value.vector,
            )
        return use, value

    def _moves(self, exprs: Iterable[Expr]) -> bool:
        return self.along is not None and any(Var(self.along[0]) in leaves(expr) for expr in exprs)

    def _each(self, text: str) -> Value:
        assert self.along
        return Value(f"VEACH({local(self.along[0])}, {self.along[1]}, {text})", True)

    def _number(self, text: str) -> Value:
        return Value(f"({self.real}){text}")

    def _call(self, function: str, value: Value) -> Value:
        if value.vector:
            return Value(f"v{function}({value.text})", True)
        return self._number(f"exact_{function}({value.text})")

    def _read(self, text: str, dtype: str, step: int | None) -> Value:
        if step == 0:
            return Value(text) if (dtype, self.real) == ("float32", "float") else self._number(text)
        if step is None:
            return self._each(text)
        return Value(f"vload{'' if dtype == 'float32' else '_' + dtype}(&{text})", True)

    def load(self, table: Table, role: str, event: Event) -> Value:
        step = stride(role_layout(table, role), event.axes, self.along[0]) if self.along else 0
        return self._read(self.scope.cell(table, role, event), role_type(table, role), step)

    def _item(self, array: str, index: Expr) -> Value:
        step = stride((Dim((0,), None),), (index,), self.along[0]) if self.along else 0
        return self._read(f"{array}[{self.scope.text(index)}]", "float32", step)

    def _factor(self, factor: Factor) -> tuple[Use, Value]:
        event, fields = factor.event, self.scope.fields
        if factor.role == "given":
            assert isinstance(event.outcome, Var)
            return "times", self._number(
                f"{fields.members(event.node, 'weights')}[{self.scope.slot(event.outcome)}]"
            )
        table = fields.plan.tables[event.node]
        if factor.role == "chance":
            return "times", self.load(table, "prior", event)
        if factor.role == "share":
            over = self.scope.network.nodes[event.node].over or ""
            length, tally = self._length(over), fields.tally(over)
            count = self.load(tally, "counts", document_event(tally, event.outcome)) + self._number(
                f"!{length}"
            )
            return "times", count * (ONE / self._number(f"({length} ? {length} : {self.scope.count(over)})"))
        if factor.role == "density":
            value = self._number(f"({self.scope.text(event.outcome)} - {normal_prior(self.scope, table)}[4])")
            centre, rate, power, base = (
                self.load(table, r, event) for r in ("centre", "rate", "power", "base")
            )
            return "log", base - power * self._call("log1p", rate * (value - centre) * (value - centre))
        return self._ratio(factor, table)

    def _ratio(self, factor: Factor, table: Table) -> tuple[Use, Value]:
        def load(role: str) -> Value:
            return self.load(table, role, factor.event)

        access, hits = self.access[table.name], self._hits(factor)
        if self.scope.fields.plan.facts.frozen and is_still(table):
            return "times", load("live") if factor.role == "count" else ONE
        if access == "shared":
            # A drawn row does not learn from the events of one token, as a collapsed row does.
            if factor.role == "count":
                return "times", load("live") + hits * load("owned") if hits else load("live")
            return "times", load("scale") / (ONE + load("scale") * hits * load("owned")) if hits else load(
                "scale"
            )
        if factor.role == "total" and access == "split":
            return "times", load("group_scale")
        value = (
            load("counts") + load("prior") if factor.role == "count" else load("totals") + load("prior_sums")
        )
        return "times" if factor.role == "count" else "over", value + hits if hits else value

    def _hits(self, factor: Factor) -> Value | None:
        """How many of the block's earlier events fall on the factor's own indices."""
        tests, read = [], []
        for event in factor.earlier:
            pairs = [
                p
                for p in zip(factor.indices(event), factor.indices(factor.event), strict=True)
                if p[0] != p[1]
            ]
            if event.when != FALSE and not any(
                isinstance(a, Const) and isinstance(b, Const) for a, b in pairs
            ):
                equal = [f"{self.scope.operand(a)} == {self.scope.operand(b)}" for a, b in pairs]
                tests.append(f"({' && '.join(self.scope.guard(event) + equal) or 1})")
                read += [event.when, *(side for pair in pairs for side in pair)]
        if not tests:
            return None
        text = tests[0] if len(tests) == 1 else f"({' + '.join(tests)})"
        return self._each(text) if self._moves(read) else self._number(text)

    def _length(self, over: str) -> str:
        return f"{lengths(self.scope, over)}[{self.scope.text(DOCUMENT)}]"

    def _tilt(self, tilt: Tilt) -> tuple[Use, Value]:
        fields, node = self.scope.fields, self.scope.network.nodes[tilt.node]
        over = node.over or ""
        tally = fields.tally(over)
        if node.kind == "empirical":
            # ((n + 1) / n) ^ draws. Where n is 0, the draws pin the variable to this value.
            table = fields.plan.tables[node.name]
            held = self.load(tally, "counts", document_event(tally, tilt.value)) + Value("1e-30f")
            draws = self.load(table, "counts", document_event(table, tilt.value))
            return "log", draws * self._call("log1p", ONE / held)
        if node.kind == "relation":
            if self.real == "float":
                return "times", self._item(f"lane->exppull_{node.name}", tilt.value)
            return "log", self._item(f"lane->pull_{node.name}", tilt.value)
        coefficients = regression(self.scope, node.name, "coefficients")
        row = f"&{self.scope.cell(tally, 'counts', document_event(tally, Const(0)))}"
        dot = f"VDOT(vload_{tally.count_type}, {row}, {coefficients}, {self.scope.count(over)})"
        others = self._number(self.scope.declare(f"{local(node.name)}_dot", dot, "float"))
        mean = (others + self._item(coefficients, tilt.value)) * (ONE / self._number(self._length(over)))
        response = self._item(regression(self.scope, node.name, "response"), DOCUMENT)
        if node.kind == "logistic":
            return "over", ONE + self._call("exp", (ZERO - response) * mean)
        precision = self._item(regression(self.scope, node.name, "precision"), DOCUMENT)
        return "log", Value("-0.5f") * precision * (response - mean) * (response - mean)


REGRESSION_PARTS = {
    "coefficients": ("float32", "coefficients"),
    "response": ("float32", "each document's response; -1 or 1 if binary, 0 if missing"),
    "precision": ("float32", "each response's precision; 0 if missing"),
    "offsets": ("int64", "where each document's neighbours start"),
    "neighbours": ("int32", "documents linked in either direction"),
    "weights": ("float32", "for each neighbour, 1 over the product of the two documents' lengths"),
}


def regression(scope: Scope, node: str, part: str) -> str:
    dtype, meaning = REGRESSION_PARTS[part]
    return scope.fields.get(f"{part}_{node}", "regression", (node, part), dtype, f"{node}: {meaning}")


def lengths(scope: Scope, variable: str) -> str:
    sequence = scope.network.variables[variable].sequence
    return scope.fields.get(
        f"length_{sequence[-1]}", "lengths", (sequence,), "int32", "each document's length"
    )


def normal_prior(scope: Scope, table: Table) -> str:
    note = f"{table.name}: prior mean, kappa, shape and scale; then the origin of the values"
    return scope.fields.get(f"prior_{table.name}", "normal", (table.name,), "float64", note)
