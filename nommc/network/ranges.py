"""Which variables and sets share a range, and what each range is called."""

from __future__ import annotations

from dataclasses import dataclass

from nommc.network.expr import DOCUMENTS
from nommc.network.model import DOCUMENT_RANGE, Range
from nommc.network.scope import SIZE, RefusedError, Scope
from nommc.syntax import limits, tree


@dataclass(eq=False)
class _Class:
    """Items known to have one range."""

    members: list[str]
    name: str | None = None
    from_data: bool = False
    default: int | None = None
    per: tuple[str, int] | None = None


def _clash(a: _Class, b: _Class) -> str | None:
    """Why two ranges cannot be one, if they cannot."""
    if DOCUMENT_RANGE in (a.name, b.name):
        return "only one of them ranges over the documents"
    if a.name and b.name:
        return f"their sizes are {a.name} and {b.name}. List them on one line of 'ranges'"
    for counted, chosen in ((a, b), (b, a)):
        if counted.from_data and (chosen.default or chosen.per):
            return f"one counts labels in the data and the other has the size {chosen.name}"
    return None


class Ranges:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        documents = _Class([DOCUMENTS[0]], DOCUMENT_RANGE, from_data=True)
        self._classes = {DOCUMENTS[0]: documents}
        self._named = {DOCUMENT_RANGE: documents}
        for name in (*scope.data, *scope.sequences):
            if name in self._classes or scope.kind(name) in ("real", "design"):
                continue
            self._classes[name] = (
                documents if scope.kind(name) == "links" else _Class([], from_data=name in scope.data)
            )
            self._classes[name].members.append(name)

    def name_of(self, item: str) -> str | None:
        return self._classes[item].name if item in self._classes else None

    def same(self, first: str, second: str) -> bool:
        return self._classes.get(first) is self._classes.get(second)

    def join_set(self, variable: str, members: str) -> None:
        """Gives a variable its set's range. This comes first, when nothing can clash."""
        self._merge(self._classes[members], self._classes[variable])

    def tie(self, first: str, second: str, where: tree.Span | tree.Token, why: str) -> None:
        if self.same(first, second) or not {first, second} <= self._classes.keys():
            return
        a, b = self._classes[first], self._classes[second]
        if not (clash := _clash(a, b)):
            self._merge(a, b)
        elif not {first, second} & self.scope.report.doubtful:
            self.scope.report.add(
                where, "range-clash", first=f"'{first}'", second=f"'{second}'", why=why, clash=clash
            )

    def _merge(self, a: _Class, b: _Class) -> None:
        a.members += b.members
        a.name, a.default, a.per = a.name or b.name, a.default or b.default, a.per or b.per
        a.from_data |= b.from_data
        self._classes.update(dict.fromkeys(b.members, a))
        if a.name:
            self._named[a.name] = a

    def declare(self) -> None:
        """Applies the 'ranges' section."""
        seen: set[str] = set()
        for line in self.scope.script.ranges:
            items = []
            for name in line.variables:
                if self._is_new_item(name, seen):
                    items.append(name)
                seen.add(name.text)
            try:
                self._line(line, items)
            except RefusedError:
                self.scope.give_up(line.size.text)

    def _is_new_item(self, name: tree.Name, seen: set[str]) -> bool:
        report, known = self.scope.report, [item for item in self._classes if item != DOCUMENTS[0]]
        if name.text in seen:
            report.add(name, "twice", where="'ranges'")
        elif name.text in known:
            return True
        elif name.text in self.scope.data:
            report.add(name, "no-range", kind=self.scope.kind(name.text))
        else:
            report.unknown(name, "a variable or a set", known)
        return False

    def _line(self, line: tree.RangeLine, items: list[tree.Name]) -> None:
        scope, size = self.scope, line.size
        if not size.text[0].isupper():
            raise scope.refuse(size, "size-case", upper=size.text.upper())
        if size.text == DOCUMENT_RANGE and any(self.name_of(item.text) != DOCUMENT_RANGE for item in items):
            raise scope.refuse(size, "size-documents")
        default, per = self._value(line)
        if not items or scope.roles.get(size.text, SIZE) != SIZE:
            raise RefusedError
        if size.text not in self._named:
            first = self._classes[items[0].text]
            if first.name:
                raise scope.refuse(size, "size-twice", item=items[0].text, size=first.name)
            first.name, self._named[size.text] = size.text, first
        for item in items:
            self.tie(self._named[size.text].members[0], item.text, item, f"both have the size {size.text}")
        group = self._named[size.text]
        if line.value:
            if group.from_data:
                raise scope.refuse(size, "size-from-data")
            if (group.default, group.per) not in ((None, None), (default, per)):
                raise scope.refuse(size, "size-defaults")
            group.default, group.per = default, per

    def _value(self, line: tree.RangeLine) -> tuple[int | None, tuple[str, int] | None]:
        scope, value = self.scope, line.value
        if isinstance(value, tree.Applied) and value.name.text == "per" and line.by:
            if line.by.text not in scope.sequences:
                raise scope.unknown(line.by, "a variable", scope.sequences)
            return None, (line.by.text, scope.integer(value.argument, 1, limits.SIZE))
        if line.by or isinstance(value, tree.Applied):
            raise scope.refuse(line.size, "per-form")
        return scope.integer(value, 1, limits.SIZE) if value else None, None

    def finish(self) -> dict[str, Range]:
        """Names the ranges that no line did. Hidden variables choose first, since users type their sizes."""
        for name in self.scope.sequences:
            group = self._classes.get(name)
            if group and not group.name and not group.from_data:
                self._name_after(name, group)
        first_words = next((name for name, item in self.scope.data.items() if item.kind == "words"), None)
        for name in sorted(self.scope.data, key=lambda name: name != first_words):
            if (group := self._classes.get(name)) and not group.name:
                group.name = self.scope.fresh(SIZE, *(["V"] if name == first_words else []), name.upper())
                self._named[group.name] = group
        used = {name: g for name, g in self._named.items() if g.members != [DOCUMENTS[0]]}
        return {name: Range(name, g.default, g.from_data, g.per) for name, g in used.items()}

    def _name_after(self, variable: str, group: _Class) -> None:
        scope, size = self.scope, variable.upper()
        if (role := scope.roles.setdefault(size, SIZE)) != SIZE:
            if variable not in scope.report.doubtful:
                scope.report.add(scope.declared[variable], "size-clash", size=size, first=role)
            size = scope.fresh(SIZE, size)
        group.name = size
        if self._named.setdefault(size, group) is not group:
            self._merge(self._named[size], group)
