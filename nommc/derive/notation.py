"""Q-products and conditionals, written as text or as LaTeX."""

from __future__ import annotations

import re
from dataclasses import dataclass

from nommc.derive.conditional import Conditional, Factor, Term, Tilt
from nommc.derive.events import TRUE, Event, event_of
from nommc.network.expr import DOCUMENT, Expr, Var
from nommc.network.model import REGRESSIONS, Edge, Network, Node
from nommc.network.show import show, show_with

GREEK = re.compile(
    "(alpha|beta|gamma|delta|epsilon|zeta|eta|theta|iota|kappa|lambda|mu|nu|xi|pi|rho|sigma|tau|upsilon|phi"
    "|chi|psi|omega)([a-z0-9]?)"
)


@dataclass(frozen=True)
class Notation:
    latex: bool

    def pick(self, text: str, latex: str) -> str:
        return latex if self.latex else text

    @property
    def given(self) -> str:
        return self.pick("|", "\\mid")

    @property
    def plus(self) -> str:
        return self.pick(" ⊕ ", " \\oplus ")

    def name(self, name: str) -> str:
        if not self.latex or len(name) == 1:
            return name
        if greek := GREEK.fullmatch(name):
            return "{\\" + greek[1] + (f"^{{{greek[2]}}}" if greek[2] else "") + "}"
        return "\\mathrm{" + name.replace("_", "\\_") + "}"

    def indexed(self, base: str, indices: list[str]) -> str:
        if not indices:
            return base
        return self.pick(f"{base}[{','.join(indices)}]", f"{base}_{{{','.join(indices)}}}")

    def ratio(self, above: str, below: str) -> str:
        above_text, below_text = (f"({side})" if " " in side else side for side in (above, below))
        return self.pick(f"{above_text} / {below_text}", f"\\frac{{{above}}}{{{below}}}")

    def group(self, inner: str) -> str:
        return self.pick(f"({inner})", f"\\left({inner}\\right)")

    def symbol(self, word: str) -> str:
        return self.pick(word, f"\\operatorname{{{word}}}")


TEXT, LATEX = Notation(False), Notation(True)
LATEX_OPERATORS = {"&&": "\\land", "||": "\\lor", "==": "=", "!=": "\\ne", "<=": "\\le", ">=": "\\ge"}
LATEX_OPERATORS |= {"%": "\\bmod", "*": "\\cdot", "!": "\\lnot "}


@dataclass(frozen=True)
class Writer:
    network: Network
    style: Notation
    depth: int = 0
    """How many indices the position that is drawn fixes."""

    def expr(self, expr: Expr) -> str:
        def atom(leaf: Expr) -> str:
            if isinstance(leaf, Var) and leaf.lag:
                index = self.style.name(self.network.variables[leaf.name].sequence[-1])
                return self.style.indexed(self.style.name(leaf.name), [f"{index}{-leaf.lag:+d}"])
            return self.style.name(show(leaf))

        text = show_with(expr, atom)
        if self.style.latex:
            return re.sub(r"&&|\|\||[=!<>]=|[%*!]", lambda found: LATEX_OPERATORS[found[0]], text)
        return text

    def exprs(self, exprs: tuple[Expr, ...]) -> list[str]:
        return [self.expr(expr) for expr in exprs]

    def when(self, text: str, condition: Expr) -> str:
        if condition == TRUE:
            return text
        test = self.expr(condition)
        return self.style.pick(f"{text}^[{test}]", f"{text}^{{[{test}]}}")

    def q(self, node: Node, edges: list[Edge]) -> str:
        """One factor of the q-product. Edges that read one row pool their outcomes."""
        style, event = self.style, event_of(edges[0])
        if node.kind == "given" or self.network.is_explicit(node.name):
            return self.when(style.indexed(style.name(node.name), self.exprs(event.axes)), event.when)
        outcomes = style.plus.join(style.name(edge.output) for edge in edges)
        if node.kind in REGRESSIONS:
            return f"p({outcomes} {style.given} {self.mean(node, 'm')}, {style.name(node.name)})"
        if node.kind == "empirical":
            return self.when(
                style.indexed(style.symbol("share"), [style.name(node.over or ""), "m", outcomes]), event.when
            )
        row = [self.pooled(indices) for indices in zip(*(event_of(edge).row for edge in edges), strict=True)]
        row_text = f"({','.join(row)})" if len(row) > 1 else row[0] if row else "1"
        return self.when(f"q({row_text}, {outcomes})", event.when)

    def pooled(self, indices: tuple[Expr, ...]) -> str:
        """One index of a shared node. As Heinrich writes it, the first of hidden twins stands for all."""
        if all(isinstance(index, Var) and index.name not in self.network.data for index in indices):
            indices = indices[:1]
        return self.style.plus.join(dict.fromkeys(self.exprs(indices)))

    def mean(self, node: Node, document: str) -> str:
        over = self.style.name(node.over or "")
        return self.style.indexed(self.style.pick(f"mean_{over}", f"\\bar{{{over}}}"), [document])

    def counts(self, table: str, indices: list[str]) -> str:
        name = self.style.name(table)
        return self.style.indexed(self.style.pick(f"n_{name}", f"n^{{{name}}}"), indices)

    def side(self, factor: Factor) -> str:
        """A ratio's numerator or denominator."""
        style, event = self.style, factor.event
        node = self.network.nodes[event.node]
        prior, output = self.network.priors[node.prior or ""], self.network.outcome(node)
        groups = self.exprs(
            (DOCUMENT,) if prior.design else tuple(g.by or event.row[g.axis] for g in node.groups)
        )
        scalar = output.observed and prior.learn != "vector"
        name = style.name(prior.name)
        if factor.role == "count":
            smoothing = style.indexed(name, groups if scalar else [*groups, self.expr(event.outcome)])
        elif scalar:
            smoothing = f"{style.name(output.range or '')} {style.indexed(name, groups)}"
        else:
            within = (
                style.pick(f" in {output.within}", f" \\in {style.name(output.within or '')}")
                if output.within
                else ""
            )
            smoothing = style.pick("Σ ", "\\sum ") + style.indexed(
                name, [*groups, style.pick("·", "\\cdot") + within]
            )
        parts = [self.counts(node.name, self.exprs(factor.indices(event))), smoothing]
        return " + ".join(parts + [self.hit(factor, earlier) for earlier in factor.earlier])

    def hit(self, factor: Factor, earlier: Event) -> str:
        pairs = zip(factor.indices(earlier), factor.indices(factor.event), strict=True)
        tests = [f"{self.expr(a)} = {self.expr(b)}" for a, b in pairs if a != b]
        tests += [self.expr(earlier.when)] * (earlier.when != TRUE)
        return f"[{', '.join(tests)}]" if tests else "1"

    def event(self, factors: list[Factor]) -> str:
        style, event = self.style, factors[0].event
        node, role = self.network.nodes[event.node], factors[0].role
        if role in ("given", "chance"):
            text = style.indexed(style.name(node.name), self.exprs(event.axes))
        elif role == "share":
            text = style.ratio(
                self.counts(node.over or "", self.exprs(event.axes)), self.counts(node.over or "", ["m"])
            )
        elif role == "density":
            row = style.indexed(style.name(node.name), self.exprs(event.row))
            text = f"{style.symbol('Student')}({self.expr(event.outcome)} {style.given} {row})"
        else:
            sides = {factor.role: self.side(factor) for factor in factors}
            above = sides.get("count", "1")
            text = style.ratio(above, sides["total"]) if "total" in sides else style.group(above)
        if event.when != TRUE:
            text = self.when(style.group(text) if len(factors) > 1 else text, event.when)
        if event.below:
            indices = ",".join(style.name(index) for index in event.below[self.depth :])
            text = style.pick(f"Π[{indices}] {text}", f"\\prod_{{{indices}}} {text}")
        return text

    def tilt(self, tilt: Tilt) -> str:
        style, node, value = self.style, self.network.nodes[tilt.node], self.expr(tilt.value)
        if node.kind == "empirical":
            held, draws = (
                self.counts(node.over or "", ["m", value]),
                self.counts(node.edges[0].output, ["m", value]),
            )
            return style.group(style.ratio(f"{held} + 1", held)) + style.pick(f"^{draws}", f"^{{{draws}}}")
        dot, output = style.pick(" · ", " \\cdot "), style.name(node.edges[0].output)
        linear = f"{style.name(node.name)}{dot}{self.mean(node, 'm')}"
        if node.kind == "relation":
            times = style.pick("∘", "\\circ")
            both = f"{self.mean(node, 'm')} {times} {self.mean(node, output)}"
            product = style.pick(f"Π[{output}] ", f"\\prod_{{{output}}} ")
            return product + style.symbol("exp") + style.group(f"{style.name(node.name)}{dot}({both})")
        law = style.symbol("Normal" if node.kind == "linear" else "Logistic")
        return f"{law}({output} {style.given} {linear})"

    def terms(self, terms: tuple[Term, ...]) -> list[str]:
        by_event: dict[Event, list[Factor]] = {}
        for term in terms:
            if isinstance(term, Factor):
                by_event.setdefault(term.event, []).append(term)
        return [*map(self.event, by_event.values()), *(self.tilt(t) for t in terms if isinstance(t, Tilt))]

    def head(self, variables: tuple[str, ...]) -> str:
        names = ", ".join(map(self.style.name, variables))
        return self.style.pick(f"p({names} | ·) ∝", f"p({names} \\mid \\cdot) &\\propto")


def q_product(network: Network, style: Notation) -> str:
    """The whole model in one line: a factor for each node, in the script's order."""
    writer, factors = Writer(network, style), []
    for node in (network.nodes[name] for name in dict.fromkeys(edge.node for edge in network.edges)):
        by_condition: dict[Expr | None, list[Edge]] = {}
        for edge in node.edges:
            by_condition.setdefault(edge.when, []).append(edge)
        pooled = [[edge] for edge in node.edges] if network.is_explicit(node.name) else by_condition.values()
        factors += [writer.q(node, edges) for edges in pooled]
    hidden = tuple(variable.name for variable in network.hidden)
    return f"{writer.head(hidden)} " + style.pick(" ", " \\, ").join(factors)


def conditional_lines(network: Network, conditional: Conditional, style: Notation) -> list[str]:
    """The expanded conditional, a factor a line."""
    writer = Writer(network, style, len(conditional.block.sequence))
    head = writer.head(conditional.block.variables)
    first, *rest = writer.terms(conditional.terms) or ["1"]
    times = style.pick("·".rjust(len(head)), "&\\quad \\times")
    return [f"{head} {first}", *(f"{times} {factor}" for factor in rest)]
