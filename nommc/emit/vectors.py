"""The vector draw: messages summed towards each case's root, one draw over all roots, and the walk back."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import ceil

from nommc.derive.conditional import Factor, Term
from nommc.emit.counts import Loop
from nommc.emit.fields import Fields, local
from nommc.emit.lanes import Lane
from nommc.emit.scope import Scope, variable_name
from nommc.emit.weights import ONE, Value, Weigher, multiply
from nommc.plan.cases import Box
from nommc.plan.layout import LANES, padded
from nommc.plan.messages import Message, Tree
from nommc.plan.planner import Pass
from nommc.plan.sparse import Sparse


@dataclass(frozen=True)
class Axis:
    """The values that vectors run along. With no variable, one lane does."""

    variable: str | None
    values: range

    @staticmethod
    def of(variable: str | None, box: Box) -> Axis:
        return Axis(variable, (box[variable] if variable else None) or range(1))

    @property
    def name(self) -> str:
        return local(self.variable) if self.variable else "only"

    @property
    def offset(self) -> str:
        return f"{self.name} - {self.values.start}" if self.values.start else self.name

    @property
    def width(self) -> int:
        return padded(len(self.values))

    def weigher(self, scalar: Weigher) -> Weigher:
        return replace(scalar, along=(self.variable, self.values.stop)) if self.variable else scalar


class VectorDraw:
    def __init__(self, fields: Fields, step: Pass, lane: Lane) -> None:
        self.fields, self.step = fields, step
        block = step.block
        self.forward, self.backward, self.keeping = (
            Weigher(Scope(fields, block.sequence, block.variables, lane=lane), step.sharing.access)
            for _ in range(3)
        )
        self.bounded: list[dict[str, object]] = []
        self.mended: list[dict[str, object]] = []
        self.columns: list[dict[str, object]] = []
        self.arrays: list[str] = []
        self.vectors = 0
        self.common = ONE
        """A factor of every weight, which only their sum needs."""
        self.chooses = step.arrival or len(step.trees) > 1 or step.trees[0].root is not None

    def context(self) -> dict[str, object]:
        # A list's length varies, so its case comes last.
        trees = sorted(self.step.trees, key=lambda tree: self._sparse(tree) is not None)
        cases = [self._case(tree) for tree in trees]
        scopes = {name: getattr(self, name).scope for name in ("forward", "backward", "keeping")}
        kept = bool(self.step.sparse and self.step.sparse.kept)
        return {
            "cases": cases,
            "vectors": self.vectors,
            "arrays": self.arrays,
            "chooses": self.chooses,
            "common": self.common.text,
            "bounded": self.bounded,
            "mended": self.mended,
            "columns": self.columns,
            "rejects": bool(self.bounded or self.mended),
            "sparse": cases[-1]["sparse"],
            "keeps_others": kept,
            "keeps": bool(self.bounded or self.mended or self.columns or kept),
            **scopes,
        }

    def _case(self, tree: Tree) -> dict[str, object]:
        box, messages = tree.case.box, list[dict[str, object]]()
        root = Axis.of(tree.root, box)
        incoming = [self._message(message, box, messages) for message in tree.messages]
        column = tree.column if self.step.keeps and not self._sparse(tree) else ()
        terms = [term for term in tree.terms if self.chooses and term not in column]
        kept = [self._column(column, root)] if column else []
        scalar, *vectors = root.weigher(self.forward).factors(terms, _read(incoming + kept, vector=True))
        if self.step.arrival and len(self.step.trees) == 1 and not self.step.sparse:
            self.common, scalar = scalar, ONE
        last = vectors.pop() if vectors else ONE
        first, self.vectors = self.vectors, self.vectors + root.width // LANES
        fixed = {
            name: str(values.start) for name, values in box.items() if values and name not in tree.case.free
        }
        return {
            "title": ", ".join(_describe(box)),
            "root": root,
            "first": first,
            "end": self.vectors,
            "weights": (multiply([scalar, *vectors]).splat(), last.splat()),
            "messages": messages,
            "sparse": (sparse := self._sparse(tree)) and self._listed(sparse, root, incoming),
            "results": [
                (self.fields.state(name), fixed.get(name, variable_name(self.fields, name))) for name in box
            ],
        }

    def _column(self, terms: tuple[Term, ...], root: Axis) -> tuple[str, Axis]:
        name = self.fields.unique(f"column_{root.variable}")
        self.arrays.append(f"{name}[{root.width}]")
        self.columns.append(
            {
                "name": name,
                "root": root,
                "state": self.fields.state(root.variable or ""),
                "vector": multiply(root.weigher(self.keeping).factors(terms)).splat(),
                "scalar": self.keeping.factors(terms)[0].text,
            }
        )
        return name, root

    def _sparse(self, tree: Tree) -> Sparse | None:
        return self.step.sparse if self.step.sparse and self.step.sparse.tree is tree else None

    def _listed(self, sparse: Sparse, root: Axis, incoming: list[tuple[str, Axis]]) -> dict[str, object]:
        """Splits the root's weight into scalar * (count + prior) * other."""
        moving = [(name, axis) for name, axis in incoming if axis.variable]
        still = [
            term for term in sparse.tree.terms if term is not sparse.factor and term not in sparse.others
        ]
        numbers = _read([message for message in incoming if message not in moving], vector=False)
        weigher = self.keeping if sparse.kept else self.forward
        table = self.fields.plan.tables[sparse.factor.event.node]
        self.arrays.append(f"other[{root.width + LANES}]")

        def others(by: Weigher, vector: bool) -> list[Value]:
            # A table that is held still has its totals inside its probabilities, which lists do not read.
            scale = [by.load(table, "scale", sparse.factor.event)] if self.fields.plan.facts.frozen else []
            return by.factors(sparse.others, _read(moving, vector) + scale)

        return {
            "root": root,
            "scalar": self.forward.factors(still, numbers)[0].text,
            "prior": root.weigher(self.forward).load(table, "prior", sparse.factor.event).text,
            "others": multiply(others(root.weigher(weigher), vector=True)).splat(),
            "other": others(weigher, vector=False)[0].text,
        }

    def _bounded(self, message: Message, name: str, box: Box) -> None:
        (member,), onto = message.variables, Axis.of(message.onto, box)
        self.arrays.append(f"{name}_bounds[MOST_BOUNDED]")
        self.bounded.append(
            {
                "name": name,
                "onto": onto,
                "loop": self._loops(message, box, self.keeping.scope)[0],
                "members": self.fields.state(member),
                "drawn": self.fields.state(message.onto or ""),
                "own": self.keeping.factors(message.own)[0].text,
                "joints": multiply(onto.weigher(self.keeping).factors(message.joint)).splat(),
                "joint": self.keeping.factors(message.joint)[0].text,
                "learns": self._learns(message),
            }
        )

    def _learns(self, message: Message) -> str:
        """Whether a token of the member changes the joint terms. It does not where their rows are drawn."""
        nodes = {term.event.node for term in message.joint if isinstance(term, Factor)}
        events = [event for event in self.step.conditional.events if event.node in nodes]
        if not all(
            self.step.sharing.access[event.node] == "shared"
            and not event.ahead
            and self.step.block.within(event.row) <= set(message.variables)
            for event in events
        ):
            return "1"
        tables = self.fields.plan.tables
        return " || ".join(f"{self.keeping.scope.cell(tables[e.node], 'owned', e)} != 0" for e in events)

    def _message(self, message: Message, box: Box, done: list[dict[str, object]]) -> tuple[str, Axis]:
        """Adds the message to `done`, after its children, and returns where its sums are."""
        children = [self._message(child, box, done) for child in message.children]
        first, onto = Axis.of(message.variables[0], box), Axis.of(message.onto, box)
        name = self.fields.unique("message_" + "_".join(message.variables))
        slabs = ceil(len(first.values) / message.slab) if message.slab else 1
        self.arrays += [f"{name}_slabs[{slabs}][{onto.width}]"] * (slabs > 1) + [f"{name}[{onto.width}]"]
        if message.bounded:
            self._bounded(message, name, box)
        forward = self.keeping if message.mended else self.forward
        own, own_vector, terms = _read(children, vector=False), None, message.own + message.joint
        if message.slab and (message.own or children):
            own_vector = multiply(first.weigher(forward).factors(message.own, _read(children, vector=True)))
            self.arrays.append(f"{name}_own[{first.width}]")
            own, terms = [Value(f"lane->{name}_own[{first.offset}]")], message.joint
        summed = [Value(f"lane->{name}_bounds[{first.offset}]")] if message.mended else own
        scalar, *vectors = onto.weigher(forward).factors(terms, summed)
        done.append(
            {
                "name": name,
                "message": message,
                "first": first,
                "onto": onto,
                "slabs": slabs,
                "own": own_vector and own_vector.splat(),
                "state": self.fields.state(message.variables[0]),
                "loops": self._loops(message, box, forward.scope),
                "scalar": scalar.text,
                "vector": multiply(vectors).splat(),
                "back_loops": self._loops(message, box, self.backward.scope),
                "back_weight": self.backward.factors(terms, own)[0].text,
            }
        )
        if message.mended:
            self.arrays.append(f"{name}_bounds[{first.width}]")
            at_one = {"own_term": forward.factors(message.own), "term": forward.factors(terms, summed)}
            texts = {key: values[0].text for key, values in at_one.items()}
            self.mended.append(done[-1] | texts | {"drawn": self.fields.state(message.onto or "")})
        return name, onto

    def _loops(self, message: Message, box: Box, scope: Scope) -> list[Loop]:
        loops = []
        for name in message.variables:
            values = box[name]
            ends = (str(values.start), str(values.stop)) if values else ("0", scope.count(name))
            loops.append(Loop(variable_name(self.fields, name), *ends))
        if message.slab:
            loops[0] = Loop(loops[0].name, "slab_start", "slab_end")
        return loops


def _read(incoming: list[tuple[str, Axis]], vector: bool) -> list[Value]:
    values = []
    for name, axis in incoming:
        item = f"lane->{name}[{axis.offset if axis.variable else 0}]"
        values.append(Value(f"vload(&{item})", True) if vector and axis.variable else Value(item))
    return values


def _describe(box: Box) -> Iterator[str]:
    for name, values in box.items():
        if values is None:
            yield f"any {name}"
        else:
            yield f"{name} = {values.start}" + (f" to {values.stop - 1}" if len(values) > 1 else "")
