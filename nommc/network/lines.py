"""Each network line on its own: its kind of node, its row, its groups and its condition."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TypeVar, cast

from nommc.network.expr import DOCUMENT, DOCUMENTS, Expr, Selector, Sequence, Size, Var, leaves
from nommc.network.fold import Reader, guarded
from nommc.network.model import DESIGNED, REGRESSIONS, Edge, Family, Group, NodeKind
from nommc.network.priors import Declared
from nommc.network.scope import NODE, PRIOR, SET, RefusedError, Scope
from nommc.network.show import show
from nommc.syntax import limits, tree

_T = TypeVar("_T")
_R = TypeVar("_R")

_RESPONSES = {
    "linear": (("real",), 1, "a real variable on the sequence m"),
    "logistic": (("labels", "real"), 1, "a label, or a real that is 0 or 1, on the sequence m"),
    "relation": (("links",), 2, "links on a sequence such as 'm, j'"),
}
"""For each regression: the kinds of data it emits, the depth of their sequence, and both in words."""


@dataclass(frozen=True)
class Draw:
    """An edge, with what its line says about the node."""

    line: tree.NetworkLine
    output: tree.Name
    edge: Edge
    kind: NodeKind
    family: Family | None
    groups: tuple[Group, ...]
    within: str | None
    over: str | None

    @property
    def prior(self) -> str | None:
        return self.line.prior.name.text if self.line.prior else None

    def mention(self, name: str) -> tree.Span:
        """Where the line reads or emits a name. Failing that, its condition or its node."""
        line = self.line
        terms = [*line.inputs, *(line.node.indices if isinstance(line.node, tree.Indexed) else [line.node])]
        parts = [self.output, *terms, *(line.prior.indices if line.prior else ()), line.when]
        found = [token for part in parts for token in tree.names_in(part) if token.text == name]
        return (found[0] if found else line.when or line.node.name).span


def _each(function: Callable[[_T], _R], items: Iterable[_T]) -> tuple[_R, ...]:
    """Maps a function that may refuse, and goes on to the other items' mistakes when it does."""
    results, refused = [], False
    for item in items:
        try:
            results.append(function(item))
        except RefusedError:
            refused = True
    if refused:
        raise RefusedError
    return tuple(results)


def _text(line: tree.NetworkLine, when: Expr | None) -> str:
    node = tree.spelled(line.node) + (f" | {tree.spelled(line.prior)}" if line.prior else "")
    text = (
        f"{', '.join(map(tree.spelled, line.inputs))} >> {node} >> {', '.join(o.text for o in line.outputs)}"
    )
    return text + (f" in {line.within.text}" if line.within else "") + (f" when {show(when)}" if when else "")


class Lines:
    def __init__(self, scope: Scope, priors: Mapping[str, Declared]) -> None:
        self.scope = scope
        self.priors = priors
        self.sizes: list[tree.Name] = []
        self.draws: list[Draw] = []
        self._selectors: dict[tuple[str, Sequence], Selector | None] = {}
        self._empirical: dict[str, str] = {}
        outputs = [(line, output) for line in scope.script.network for output in line.outputs]
        if len(outputs) > limits.EDGES:
            scope.report.add(
                outputs[limits.EDGES][1], "too-many", limit=limits.EDGES, what="outputs of network lines"
            )
            scope.report.raise_mistakes()
        named = [self._declare(line) for line, _ in outputs]
        for (line, output), is_named in zip(outputs, named, strict=True):
            try:
                draw = self._draw(line, output)
                if not is_named:
                    raise RefusedError
                self.draws.append(draw)
            except RefusedError:
                scope.report.doubtful.add(output.text)

    def _declare(self, line: tree.NetworkLine) -> bool:
        name = line.node.name
        learned = isinstance(line.node, tree.Indexed) and self.scope.roles.get(name.text) != SET
        if name.text in self.scope.report.unparsed and name.text not in self.scope.roles:
            return False
        node = not learned or self.scope.declare(name, NODE)
        return (not line.prior or self.scope.declare(line.prior.name, PRIOR)) and node

    def _draw(self, line: tree.NetworkLine, output: tree.Name) -> Draw:
        scope = self.scope
        if output.text not in scope.sequences:
            self._check_names(line)
            raise scope.unknown(output, "a variable in 'sequences'", scope.sequences)
        reader = Reader(scope, output.text, self.sizes)
        kind, over = self._kind(line, output)
        try:
            row = () if kind in REGRESSIONS else self._row(line, reader)
        finally:  # a faulty row must not hide the condition's mistakes
            when = reader.condition(line.when) if line.when else None
        name = line.node.name.text
        if kind in ("given", "empirical"):
            self._check_fixed(line, kind, row, output)
        if kind == "empirical" and over:
            name = self._empirical[over] = self._empirical.get(over) or scope.fresh(NODE, f"empirical_{over}")
        family = self._family(line, kind)
        groups = self._groups(line, family, row, reader)
        within = self._within(line, kind, row, output)
        edge = Edge(name, tuple(guarded(index, when) for index in row), output.text, when, _text(line, when))
        return Draw(line, output, edge, kind, family, groups, within, over)

    def _check_names(self, line: tree.NetworkLine) -> None:
        """Without its output a line has no sequence, but its inputs can still be misspelt."""
        for name in (name for term in line.inputs for name in tree.names_in(term)):
            if name.text not in self.scope.roles:
                self.scope.report.unknown(name, "a variable or an index", self.scope.sequences)

    def _kind(self, line: tree.NetworkLine, output: tree.Name) -> tuple[NodeKind, str | None]:
        scope, first = self.scope, line.inputs[0]
        if isinstance(line.node, tree.Applied):
            return "empirical", self._over(line.node, "empirical")
        if scope.roles.get(line.node.name.text) == SET:
            return "given", None
        if isinstance(first, tree.Applied) and len(line.inputs) == 1:
            over = self._over(first, "mean")
            return self._regression(line, output), over
        return "normal" if scope.kind(output.text) == "real" else "multinomial", None

    def _over(self, term: tree.Applied, function: str) -> str:
        scope, name = self.scope, term.argument
        if term.name.text != function:
            raise scope.unknown(term.name, "a function that can stand here", [function])
        if name.text not in scope.sequences:
            raise scope.unknown(name, "a variable", scope.sequences)
        if name.text in scope.data or scope.sequences[name.text] == DOCUMENTS:
            raise scope.refuse(name, "over", what=f"{function}()")
        return name.text

    def _regression(self, line: tree.NetworkLine, output: tree.Name) -> NodeKind:
        scope, data = self.scope, self.scope.kind(output.text)
        if line.when or len(line.outputs) > 1 or (isinstance(line.node, tree.Indexed) and line.node.indices):
            raise scope.refuse(line.node.name, "regression-form")
        family = next((name for name, (kinds, _, _) in _RESPONSES.items() if data in kinds), "linear")
        declared = self.priors.get(line.prior.name.text) if line.prior else None
        if declared and declared.family in REGRESSIONS:
            family = declared.family
        kinds, depth, wanted = _RESPONSES[family]
        if output.text in scope.report.unparsed:
            raise RefusedError
        if data not in kinds or len(scope.sequences[output.text]) != depth:
            raise scope.refuse(output, "response", family=family, wanted=wanted)
        return cast(NodeKind, family)

    def _check_fixed(
        self, line: tree.NetworkLine, kind: NodeKind, row: tuple[Expr, ...], output: tree.Name
    ) -> None:
        what = f"the set '{line.node.name.text}'" if kind == "given" else "an empirical node"
        if row != (DOCUMENT,):
            raise self.scope.refuse(tree.head(line.inputs[0]), "row-m", what=what)
        if line.prior:
            raise self.scope.refuse(line.prior.name, "prior-none", what=what)
        if self.scope.kind(output.text) == "real":
            raise self.scope.refuse(output, "real-output")

    def _family(self, line: tree.NetworkLine, kind: NodeKind) -> Family | None:
        if kind in ("given", "empirical"):
            return None
        allowed = cast(tuple[Family, ...], ("dirichlet", *DESIGNED) if kind == "multinomial" else (kind,))
        if not line.prior or line.prior.name.text not in self.priors:
            return allowed[0]
        family = self.priors[line.prior.name.text].family
        if family not in allowed:
            if any(output.text in self.scope.report.unparsed for output in line.outputs):
                raise RefusedError
            raise self.scope.refuse(line.prior.name, "family", family=family, wanted=" or ".join(allowed))
        return family

    def _within(
        self,
        line: tree.NetworkLine,
        kind: NodeKind,
        row: tuple[Expr, ...],
        output: tree.Name,
    ) -> str | None:
        scope, name = self.scope, line.within
        if name:
            if scope.roles.get(name.text) != SET:
                raise scope.unknown(name, "a set, or links that no sequence lists", scope.named(SET))
            if kind != "multinomial":
                raise scope.refuse(name, "in-node")
            if DOCUMENT not in row:
                raise scope.refuse(name, "in-row")
        elif kind == "given":
            name = line.node.name
        if name and output.text in scope.data:
            raise scope.refuse(output, "hidden-only")
        return name.text if name else None

    def _indices(self, terms: tuple[tree.Term, ...], reader: Reader) -> tuple[Expr, ...]:
        if len(terms) > limits.ROW_INDICES:
            extra = tree.head(terms[limits.ROW_INDICES])
            raise self.scope.refuse(extra, "too-many", limit=limits.ROW_INDICES, what="indices in one list")
        if len(terms) == 1 and isinstance(terms[0], tree.Number) and terms[0].text == "1":
            return ()
        indices = _each(lambda term: self._index(term, reader), terms)
        for place, term in enumerate(terms):
            if indices[place] in indices[:place]:
                raise self.scope.refuse(tree.head(term), "twice", where="this list")
        return indices

    def _row(self, line: tree.NetworkLine, reader: Reader) -> tuple[Expr, ...]:
        bracket = line.node.indices if isinstance(line.node, tree.Indexed) else ()
        inputs, row = _each(lambda terms: self._indices(terms, reader), (line.inputs, bracket))
        for index, term in zip(row, bracket, strict=False):
            for leaf in leaves(index):
                if not isinstance(leaf, Size) and leaf not in inputs and index not in inputs:
                    raise self.scope.refuse(tree.head(term), "not-input", name=show(leaf))
        return row if bracket else inputs

    def _index(self, term: tree.Term, reader: Reader) -> Expr:
        if isinstance(term, tree.Number):
            raise self.scope.refuse(term, "input-number")
        if isinstance(term, tree.Applied):
            raise self.scope.refuse(term.name, "misplaced", name=tree.spelled(term))
        if isinstance(term, tree.Lagged):
            return self._lagged(term, reader)
        if term.text in self.scope.selectors:
            return self._selector(term.text, reader)
        return reader.value(term, "a variable, an index or a selector", list(self.scope.selectors))

    def _lagged(self, term: tree.Lagged, reader: Reader) -> Var:
        scope, name = self.scope, term.name
        reader.value(name, "a variable", [])
        if scope.sequences.get(name.text) != reader.sequence or reader.sequence == DOCUMENTS:
            raise scope.refuse(name, "lag-sequence")
        if term.index.text != reader.sequence[-1] or term.sign.text != "-":
            raise scope.refuse(name, "lag-form", index=reader.sequence[-1])
        return Var(name.text, scope.integer(term.distance, 1, limits.LAG))

    def _selector(self, name: str, reader: Reader) -> Selector:
        key = name, reader.sequence
        if key not in self._selectors:
            self._selectors[key] = None
            self._selectors[key] = reader.selector(self.scope.selectors[name])
        if (selector := self._selectors[key]) is None:
            raise RefusedError
        return selector

    def _groups(
        self, line: tree.NetworkLine, family: Family | None, row: tuple[Expr, ...], reader: Reader
    ) -> tuple[Group, ...]:
        if not line.prior:
            return ()
        if family in DESIGNED and DOCUMENT not in row:
            raise self.scope.refuse(line.prior.name, "dmr-row")
        if line.prior.indices and family != "dirichlet":
            raise self.scope.refuse(tree.head(line.prior.indices[0]), "no-groups", family=family)
        pairs = zip(self._indices(line.prior.indices, reader), line.prior.indices, strict=False)
        return _each(lambda pair: self._group(pair[0], pair[1], row), pairs)

    def _group(self, by: Expr, term: tree.Term, row: tuple[Expr, ...]) -> Group:
        if by in row:
            return Group(row.index(by))
        scope = self.scope
        if (
            isinstance(by, Var)
            and DOCUMENT in row
            and by.name in scope.data
            and scope.sequences[by.name] == DOCUMENTS
        ):
            return Group(row.index(DOCUMENT), by)
        needed = {leaf for leaf in leaves(by) if not isinstance(leaf, Size)}
        for axis, index in enumerate(row):
            if isinstance(index, Selector) and needed <= set(leaves(index)):
                return Group(axis, by)
        raise scope.refuse(tree.head(term), "group", name=tree.spelled(term))
