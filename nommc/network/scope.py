"""What a script declares: its names, data, variables and sequences."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import cast, get_args

from nommc.network.expr import DOCUMENTS, Sequence
from nommc.network.model import DOCUMENT_RANGE, Data, DataKind
from nommc.syntax import limits, tree
from nommc.syntax.diagnostics import Report, hint, nearest

VARIABLE, INDEX, SIZE, SELECTOR = "a variable", "an index", "a size", "a selector"
NODE, PRIOR, SET, DESIGN = "a node", "a prior", "a set", "a design"

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
_WORDS_COLUMN = "text"


class RefusedError(Exception):
    """Abandons a statement whose mistake has been reported."""


class Scope:
    def __init__(self, script: tree.Script, report: Report) -> None:
        self.script = script
        self.report = report
        self.roles = {DOCUMENTS[0]: INDEX, DOCUMENT_RANGE: SIZE}
        self.declared: dict[str, tree.Name] = {}
        self.sequences: dict[str, Sequence] = {}
        self.data: dict[str, Data] = {}
        """Their ranges are filled in last."""
        self.selectors: dict[str, tree.SelectorBlock] = {}
        for sequence in script.sequences:
            self._sequence_line(sequence)
        for item in script.data:
            self._data_line(item)
        for selector in script.selector:
            if selector.name.text in self.selectors:
                report.add(selector.name, "twice", where="the selectors")
            elif self.declare(selector.name, SELECTOR):
                self.selectors[selector.name.text] = selector
        for line in script.ranges:
            if line.size.text[0].isupper():
                self.declare(line.size, SIZE)
        self._imply_words()

    def refuse(self, where: tree.Span | tree.Token, key: str, /, **fields: object) -> RefusedError:
        self.report.add(where, key, **fields)
        return RefusedError()

    def unknown(self, name: tree.Token, what: str, known: Iterable[str]) -> RefusedError:
        self.report.unknown(name, what, known)
        return RefusedError()

    def named(self, *roles: str) -> list[str]:
        return [name for name, role in self.roles.items() if role in roles]

    def check_spelling(self, name: tree.Name) -> None:
        if not _NAME.fullmatch(name.text):
            self.report.add(name, "name-form")
        elif len(name.text) > limits.NAME_LENGTH:
            self.report.add(name, "name-long")

    def declare(self, name: tree.Name, role: str) -> bool:
        """Gives a name its role, unless it has another."""
        if name.text not in self.roles:
            self.check_spelling(name)
            self.declared[name.text] = name
        first = self.roles.setdefault(name.text, role)
        if first != role:
            special = {DOCUMENTS[0]: "the document's index", DOCUMENT_RANGE: "the number of documents"}
            self.report.add(name, "name-taken", first=special.get(name.text, first), second=role)
            self.give_up(name.text)
        return first == role

    def give_up(self, *names: str) -> None:
        """Keeps quiet about these names from here on, because their declaration was faulty."""
        self.report.unparsed.update(names)
        self.report.doubtful.update(names)

    def fresh(self, role: str, *wishes: str) -> str:
        """Declares the first of these names that is free, or the last with a number."""
        numbered = (f"{wishes[-1]}{number}" for number in range(2, len(self.roles) + 3))
        name = next(name for names in (wishes, numbered) for name in names if name not in self.roles)
        self.roles[name] = role
        return name

    def integer(self, number: tree.Token, low: int, high: int) -> int:
        digits = number.text.removeprefix("+")
        if re.fullmatch(r"0[0-9]+", digits):
            raise self.refuse(number, "octal")
        if not re.fullmatch(r"[0-9]{1,10}", digits) or not low <= int(digits) <= high:
            raise self.refuse(number, "integer", low=low, high=high)
        return int(digits)

    def kind(self, name: str) -> DataKind | None:
        """None for a hidden variable."""
        return self.data[name].kind if name in self.data else None

    def _sequence_line(self, line: tree.SequenceLine) -> None:
        try:
            sequence = self._indices(line.indices)
        except RefusedError:
            self.give_up(*(name.text for name in (*line.variables, *line.indices)))
            return
        for name in line.variables:
            if name.text in self.sequences:
                self.report.add(name, "twice", where="'sequences'")
            elif len(self.sequences) == limits.VARIABLES:
                self.report.add(name, "too-many", limit=limits.VARIABLES, what="variables")
                self.report.raise_mistakes()
            elif self.declare(name, VARIABLE):
                self.sequences[name.text] = sequence

    def _indices(self, indices: tuple[tree.Name, ...]) -> Sequence:
        sequence = tuple(index.text for index in indices)
        if sequence[:1] != DOCUMENTS:
            raise self.refuse(indices[0], "first-index")
        if len(indices) > limits.INDICES:
            raise self.refuse(
                indices[limits.INDICES], "too-many", limit=limits.INDICES, what="indices a sequence"
            )
        for place, index in enumerate(indices):
            if index.text in sequence[:place]:
                raise self.refuse(index, "twice", where="this sequence")
            if not self.declare(index, INDEX):
                raise RefusedError
        return sequence

    def _data_line(self, line: tree.DataLine) -> None:
        name = line.name.text
        if name in self.data:
            self.report.add(line.name, "twice", where="'data'")
            return
        try:
            kind = self._data_kind(line)
        except RefusedError:
            self.give_up(name)
            return
        column = line.column.text if line.column else _WORDS_COLUMN if kind == "words" else name
        if kind == "design" and not (isinstance(line.column, tree.String) and column.strip()):
            self.report.add(line.column or line.kind, "formula-missing")
        elif line.column and not column:
            self.report.add(line.column, "column-empty")
        if kind == "words" and self.sequences[name] == DOCUMENTS:
            self.report.add(line.name, "words-on-m")
        if name in self.sequences or self.declare(line.name, DESIGN if kind == "design" else SET):
            self.data[name] = Data(name, kind, column, None)

    def _data_kind(self, line: tree.DataLine) -> DataKind:
        name, kind = line.name.text, line.kind.text
        if kind not in get_args(DataKind):
            raise self.refuse(
                line.kind, "unknown", what="a kind of data", hint=hint(kind, get_args(DataKind))
            )
        if name in self.sequences and kind in ("set", "design"):
            del self.sequences[name], self.roles[name]
            raise self.refuse(line.name, "listed", kind=kind)
        if name not in self.sequences and kind in ("words", "labels", "real"):
            if name in self.report.unparsed or not self.script.sequences:
                raise RefusedError
            close = nearest(name, self.sequences)
            self.report.doubtful.add(close or name)
            raise self.refuse(line.name, "not-listed", kind=kind, hint=hint(name, [close] if close else []))
        return cast(DataKind, kind)

    def _read_names(self) -> set[str]:
        parts: list[tree.Term | tree.Expression | tree.Statement | None] = [
            s.body for s in self.selectors.values()
        ]
        for line in self.script.network:
            parts += [*line.inputs, line.when, *(line.prior.indices if line.prior else ())]
            parts += line.node.indices if isinstance(line.node, tree.Indexed) else [line.node]
        return {name.text for part in parts for name in tree.names_in(part)}

    def _imply_words(self) -> None:
        """The one undeclared variable that nothing reads is the text, unless it cannot be."""
        read = self._read_names()
        unread = [name for name in self.sequences if name not in read and name not in self.data]
        if len(unread) != 1 or unread[0] in self.report.doubtful or self.sequences[unread[0]] == DOCUMENTS:
            return
        drawn = [line.variables for line in self.script.ranges if line.value] + [
            line.outputs
            for line in self.script.network
            if line.within or isinstance(line.node, tree.Applied) or line.node.name.text in self.data
        ]
        if not any(name.text == unread[0] for names in drawn for name in names):
            self.data = {unread[0]: Data(unread[0], "words", _WORDS_COLUMN, None)} | self.data
