"""The names that people give to topics, and how tables show them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from nommc.analysis.topics import Topics, default_topics
from nommc.data.cells import is_missing
from nommc.data.names import read_names
from nommc.errors import ScriptError
from nommc.network.expr import Var
from nommc.runtime.priors import index_labels
from nommc.runtime.saving import Run
from nommc.syntax.diagnostics import hint

if TYPE_CHECKING:
    import pandas as pd

LONGEST = 200
"""Characters in a name."""
_CONTROL = re.compile(r"\x1b\[[\d;]*m|[\x00-\x1f\x7f-\x9f]")
"""Colour codes and control characters, which SVG and workbooks cannot hold."""
Names = Mapping[Any, str]


def title(topic: Any, names: Names) -> Any:
    """A topic as a heading: its number, and then its name if it has one."""
    return f"{topic} {names[topic]}" if topic in names else topic


def titles(topics: Iterable[Any], names: Names) -> list[Any]:
    return [title(topic, names) for topic in topics]


def beside(frame: pd.DataFrame, names: Sequence[str], after: str = "topic") -> pd.DataFrame:
    """Puts the names next to their topics, unless all are empty."""
    if any(names):
        heading = after.replace("topic", "name") if "topic" in after else f"{after}_name"
        frame.insert(frame.columns.get_loc(after) + 1, heading, names)
    return frame


def with_names(frame: pd.DataFrame, names: Names, after: str = "topic") -> pd.DataFrame:
    return beside(frame, [names.get(topic, "") for topic in frame[after]], after) if names else frame


@dataclass(frozen=True)
class Naming:
    """Variables of one range share their names, as do the nodes whose rows they pick. A node whose rows are
    picked in another way, as by a selector, has names of its own."""

    run: Run

    def owners(self) -> list[str]:
        """All that can be asked for: the hidden variables, and the nodes with hidden rows."""
        chain = self.run.driver.chain
        nodes = [name for name, geometry in chain.sources.geometries.items() if Topics(geometry).axes]
        return [*(variable.name for variable in chain.plan.network.hidden), *nodes]

    def owner(self, of: str | None) -> str:
        """The variable or node under which these topics' names are kept."""
        chain = self.run.driver.chain
        network, geometries = chain.plan.network, chain.sources.geometries
        if of is None:
            topics, variable = default_topics(chain)
            of = variable or next(name for name, g in geometries.items() if topics and g is topics.geometry)
        if of in geometries and of not in network.variables:
            table = geometries[of].table
            indices = {index for axis in Topics(geometries[of]).axes for index in table.indices(axis)}
            ranges = {network.variables[i.name].range if isinstance(i, Var) else None for i in indices}
            if len(Topics(geometries[of]).axes) != 1 or len(ranges) != 1 or None in ranges:
                return of
            wanted = ranges.pop()
        elif of in self.owners():
            wanted = network.variables[of].range
        else:
            raise ScriptError(f"the model has no topics of {of!r:.60}. {hint(str(of), self.owners())}")
        return next(variable.name for variable in network.hidden if variable.range == wanted)

    def topics(self, of: str | None) -> list[Any]:
        chain, owner = self.run.driver.chain, self.owner(of)
        network, columns = chain.plan.network, chain.columns
        if owner not in network.variables:
            return Topics(chain.sources.geometries[owner]).names()
        size = columns.sizes[network.variables[owner].range or ""]
        return list(index_labels(network, columns.corpus, Var(owner), size))

    def of(self, of: str | None) -> dict[Any, str]:
        variable = self.run.driver.chain.plan.network.variables.get(of or "")
        given = None if variable and variable.observed else self.run.names.get(self.owner(of))
        return {t: given[str(t)] for t in self.topics(of) if str(t) in given} if given else {}

    def by_node(self, frame: pd.DataFrame, prefix: str = "") -> pd.DataFrame:
        """Adds the names to a table with the columns node and topic."""
        if not self.run.names:
            return frame
        nodes, topics = frame[prefix + "node"], frame[prefix + "topic"]
        names = {node: self.of(node) for node in set(nodes)}
        found = [names[node].get(topic, "") for node, topic in zip(nodes, topics, strict=True)]
        return beside(frame, found, prefix + "topic")

    def give(self, names: Any, of: str | None) -> None:
        """Changes all of the names or, after a mistake, none."""
        if isinstance(names, str | os.PathLike):
            rows = [(owner or of, topic, name) for owner, topic, name in read_names(names)]
        elif hasattr(names, "items"):
            rows = [(of, topic, name) for topic, name in names.items()]
        elif isinstance(names, Iterable) and len(names := list(names)) == len(self.topics(of)):
            rows = [(of, topic, name) for topic, name in zip(self.topics(of), names, strict=True)]
        else:
            raise ScriptError(
                f"names must be a mapping from topics, a list of {len(self.topics(of)):,} names, or a file"
            )
        kept = {owner: dict(own) for owner, own in self.run.names.items()}
        for asked in dict.fromkeys(row[0] for row in rows):
            owner, known = self.owner(asked), set(map(str, self.topics(asked)))
            for _, topic, name in (row for row in rows if row[0] == asked):
                # A column of floats is written as 3.0.
                key = str(topic) if str(topic) in known else str(topic).removesuffix(".0")
                if key not in known:
                    raise ScriptError(f"{owner} has no topic {topic!r:.60}. {_choices(self.topics(asked))}")
                kept.setdefault(owner, {})[key] = _tidied(name)
        named = {owner: {topic: name for topic, name in own.items() if name} for owner, own in kept.items()}
        self.run.names = {owner: own for owner, own in named.items() if own}


def _choices(topics: list[Any]) -> str:
    return f"Its topics go from {topics[0]!r:.60} to {topics[-1]!r:.60}."


def _tidied(name: Any) -> str:
    text = "" if is_missing(name) else " ".join(_CONTROL.sub(" ", str(name)).split())
    if len(text) > LONGEST:
        raise ScriptError(f"a name may have {LONGEST} characters, and {text[:30]!r}... has {len(text):,}")
    return text
