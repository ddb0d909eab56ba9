"""A chain's first state, and the check of a state that comes from outside."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from nommc.derive.events import emitted
from nommc.emit.fields import local
from nommc.emit.start import dirichlet_nodes, start_files
from nommc.emit.walks import corpus_members
from nommc.errors import DataError
from nommc.network.expr import DOCUMENT
from nommc.network.model import DOCUMENT_RANGE, Variable
from nommc.runtime.columns import Columns
from nommc.runtime.dirichlet import Dirichlet
from nommc.runtime.geometry import Geometry
from nommc.runtime.native import Struct, library, useful_threads
from nommc.runtime.priors import Hyper


class _Routines:
    """The model's `start.c`, which emitted programs use too, bound to a corpus, a state and the priors."""

    def __init__(
        self, columns: Columns, geometries: Mapping[str, Geometry], hypers: Mapping[str, Hyper]
    ) -> None:
        self.columns, network, corpus = columns, columns.network, columns.corpus
        files = start_files(network, {name: geometry.table for name, geometry in geometries.items()})
        self.library = library(files)
        parts: dict[str, Mapping[Any, Any]] = {
            "size": {**columns.sizes, DOCUMENT_RANGE: len(corpus.ids)},
            "offsets": corpus.offsets,
            "values": corpus.values,
            "set": {name: vars(members) for name, members in corpus.sets.items()},
        }
        members = {member.name: parts[member.kind].get(member.of) for member in corpus_members(network)}
        priors = {
            local(node): _prior(geometries[node], hypers[network.nodes[node].prior or ""])
            for node in dirichlet_nodes(network)
        }
        self.corpus = Struct(self.library, "Corpus", members)
        self.priors = Struct(self.library, "Priors", priors)
        self.state = Struct(self.library, "State", {local(name): v for name, v in columns.state.items()})

    def refuse_fault(self, priors: Struct | None, why: str) -> None:
        edge, network = np.zeros(1, np.int32), self.columns.network
        document = self.library.call("nomm_find_fault", self.corpus, priors, self.state, edge)
        if document >= 0:
            output = network.edges[edge[0]].output
            raise DataError(f"in document {self.columns.corpus.ids[document]!r}, {output} {why}")


def _prior(geometry: Geometry, hyper: Hyper) -> dict[str, Any]:
    assert isinstance(hyper, Dirichlet)
    by = [
        {"axis": group.axis, "extent": geometry.extents[group.axis], "count": count, "group": groups}
        for group, (groups, count) in geometry.groups.items()
    ]
    return {"groupings": len(by), "by": by, "width": hyper.values.shape[-1], "values": hyper.values}


def first_state(
    columns: Columns,
    geometries: Mapping[str, Geometry],
    hypers: Mapping[str, Hyper],
    seed: int,
    numbers: np.ndarray | None = None,
    threads: int = 1,
) -> dict[str, np.ndarray]:
    """A value depends on the seed, the variable, the place in the document and the document's number alone.
    So a part of a corpus, given its documents' `numbers` in the whole, starts as it would there."""
    state = {v.name: np.empty(columns.corpus.length(v.sequence), np.int32) for v in columns.network.hidden}
    start = _Routines(replace(columns, state=state), geometries, hypers)
    numbers = None if numbers is None else numbers.astype(np.uint32)
    threads = useful_threads(threads, sum(map(len, state.values())) // 16)
    start.library.run("nomm_start", start.corpus, start.priors, start.state, seed, numbers, threads)
    start.refuse_fault(None, "must come from an empty set")
    return state


def _is_on(columns: Columns, variable: Variable) -> np.ndarray:
    return np.asarray(columns.of(emitted(columns.network, variable.name), variable.sequence) != 0)


def checked_state(columns: Columns, given: Mapping[str, object]) -> dict[str, np.ndarray]:
    """The state as integer arrays, if every value lies in its range and is -1 just where it is unemitted."""
    state: dict[str, np.ndarray] = {}
    columns = replace(columns, state=state)
    for variable in columns.network.hidden:
        values, length = np.asarray(given.get(variable.name, ())), columns.corpus.length(variable.sequence)
        if values.shape != (length,) or (length and values.dtype.kind not in "iu"):
            raise DataError(f"the state of {variable.name} must be {length} integers")
        _refuse(
            columns,
            variable,
            (values < -1) | (values >= columns.sizes[variable.range or ""]),
            "is out of range",
        )
        state[variable.name] = values = values.astype(np.int32)
        present = columns.slots_of(variable.name, values) >= 0 if variable.within else values >= 0
        wrong = np.where(_is_on(columns, variable), ~present, values >= 0)
        _refuse(columns, variable, wrong, "has a value that the model cannot give it")
    return state


def check_possible(columns: Columns, geometries: Mapping[str, Geometry], hypers: Mapping[str, Hyper]) -> None:
    """Refuses a checked state whose probability is zero."""
    network, routines = columns.network, _Routines(columns, geometries, hypers)
    routines.refuse_fault(routines.priors, "or a value drawn with it is forbidden by a prior of 0")
    for edge in network.edges:
        if (node := network.nodes[edge.node]).kind == "empirical":
            output, over = network.variables[edge.output], network.variables[node.over or ""]
            size, drawn = columns.sizes[over.range or ""], columns.state[over.name]
            holders = columns.leaf(DOCUMENT, over.sequence)[drawn >= 0].astype(np.int64)
            documents = columns.leaf(DOCUMENT, output.sequence).astype(np.int64)
            held = np.isin(documents * size + columns.state[output.name], holders * size + drawn[drawn >= 0])
            wrong = columns.active(edge) & np.isin(documents, holders) & ~held
            _refuse(columns, output, wrong, f"has a value that no {over.name} of the document has")


def _refuse(columns: Columns, variable: Variable, wrong: np.ndarray, why: str) -> None:
    if wrong.any():
        document = columns.corpus.ids[columns.corpus.ancestors(variable.sequence)[wrong.argmax()]]
        raise DataError(f"in document {document!r}, {variable.name} {why}")
