"""All that a fit holds, as tables with a row for each observation."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from nommc.analysis.naming import Naming
from nommc.analysis.topics import Shares, Topics, best, emitting_nodes, term_weights
from nommc.data import roles
from nommc.data.writing import Part, arrow_table, encode, parts_of, stretches
from nommc.errors import ScriptError
from nommc.evaluate.common import run_of, table, with_topic_names
from nommc.export.axes import Axis, Tidy, array_table, index_axis, part
from nommc.export.files import format_of, write_folder
from nommc.export.nodes import node_table, prior_tables
from nommc.fit import Fit
from nommc.network.expr import DOCUMENT, Position, Sequence, Var
from nommc.network.model import Node, Variable
from nommc.runtime.memory import require
from nommc.runtime.priors import axis_labels
from nommc.runtime.saving import PathLike
from nommc.syntax.diagnostics import hint

if TYPE_CHECKING:
    import pandas as pd

CELLS = ("auto", "all", "counted")
TERMS = 20
"""Of each topic, in the table `topics`."""


def catalogue(fit: Fit, cells: str = "auto") -> dict[str, Tidy]:
    if cells not in CELLS:
        raise ScriptError(f"cells must be one of {', '.join(CELLS)}, not {cells!r:.40}")
    naming, network = Naming(run_of(fit)), fit.model.network
    found = {"topics": _topics(fit)} if _term_nodes(fit) else {}
    found |= {"proportions": _proportions(fit, naming)} if network.hidden else {}
    found |= {f"node.{name}": node_table(naming, node, cells) for name, node in network.nodes.items()}
    for sequence in dict.fromkeys(variable.sequence for variable in network.variables.values()):
        found[_state_name(sequence)] = _state(fit, naming, sequence)
    for name in network.priors:
        found |= prior_tables(naming, name)
    return found | {"trace": Tidy(len(naming.run.driver.trace), lambda: parts_of(fit.trace))}


def chosen(fit: Fit, names: Iterable[str] | str | None, cells: str) -> dict[str, Tidy]:
    """A node, a variable or a prior may be asked for by its own name."""
    known, variables = catalogue(fit, cells), fit.model.network.variables
    short = {name.partition(".")[2]: name for name in reversed(known) if name.startswith(("node.", "prior."))}
    short |= {name: _state_name(variable.sequence) for name, variable in variables.items()}
    short |= {name: name for name in known}
    asked = list(known) if names is None else [names] if isinstance(names, str) else list(names)
    for name in asked:
        if name not in short:
            raise ScriptError(f"the fit has no table {name!r:.60}. {hint(str(name), known)}")
    found = {short[name]: known[short[name]] for name in asked}
    for each in found.values():
        if each.notice:
            warnings.warn(each.notice, stacklevel=3)
    return found


def tables(fit: Fit, cells: str = "auto") -> dict[str, int]:
    """The name of each of the fit's tables, and how many rows it has."""
    return {name: each.rows for name, each in catalogue(fit, cells).items()}


def frame(fit: Fit, name: str, cells: str = "auto") -> pd.DataFrame:
    """One table, with the columns and types that its Parquet file has."""
    import pyarrow

    (found,) = chosen(fit, name, cells).values()
    require({f"the table {name}": 100.0 * found.rows}, "write_tables() needs no such room.")
    return pyarrow.concat_tables(map(arrow_table, found.parts())).to_pandas()


def writer(found: Tidy, format: str) -> Callable[[IO[bytes]], None]:
    return lambda stream: encode(found.parts(), format, stream)


def write_tables(
    fit: Fit,
    folder: PathLike,
    format: str = "csv",
    *,
    only: Iterable[str] | str | None = None,
    cells: str = "auto",
    overwrite: bool = False,
) -> list[Path]:
    """Writes a file for each table, as csv, tsv, jsonl or parquet, and returns their paths."""
    format = format_of(folder, format)
    writers = {f"{name}.{format}": writer(each, format) for name, each in chosen(fit, only, cells).items()}
    return write_folder(folder, writers, overwrite)


def _term_nodes(fit: Fit) -> list[Node]:
    network = fit.model.network
    observed = [name for name, variable in network.variables.items() if variable.observed]
    nodes = (node for name in (None, *observed) for node in emitting_nodes(network, name))
    return list({node.name: node for node in nodes if node.kind == "multinomial"}.values())


def _topics(fit: Fit) -> Tidy:
    chain = run_of(fit).driver.chain
    geometries = chain.sources.geometries

    def rows() -> Iterator[tuple[Any, ...]]:
        for node in _term_nodes(fit):
            terms = axis_labels(geometries[node.name], geometries[node.name].table.outcome)
            for topic, counts, weights in term_weights(chain, node):
                top = best(weights[None], TERMS)[0]
                yield node.name, topic, int(counts.sum()), [terms[term] for term in top if counts[term]]

    def parts() -> Iterator[Part]:
        found = table(rows(), columns=["node", "topic", "count", "terms"])
        found["terms"] = ["; ".join(map(str, terms)) for terms in found["terms"]]
        return parts_of(with_topic_names(fit, found))

    return Tidy(sum(Topics(geometries[node.name]).count for node in _term_nodes(fit)), parts)


def _proportions(fit: Fit, naming: Naming) -> Tidy:
    topics = Axis("topic", Shares(naming.run.driver.chain, None).names, fit.names())
    return array_table(
        [index_axis(naming, DOCUMENT), topics], lambda: {"proportion": fit.proportions().to_numpy()}
    )


def _state_name(sequence: Sequence) -> str:
    return ".".join(("state", *sequence))


def _state(fit: Fit, naming: Naming, sequence: Sequence) -> Tidy:
    """A row for each position of the sequence, with every variable on it."""
    chain, corpus = naming.run.driver.chain, fit.corpus
    variables = [
        variable for variable in fit.model.network.variables.values() if variable.sequence == sequence
    ]

    def parts() -> Iterator[Part]:
        documents, ids = corpus.ancestors(sequence), index_axis(naming, DOCUMENT)
        levels = [sequence[:depth] for depth in range(2, len(sequence) + 1)]
        places = {level[-1]: chain.columns.leaf(Position(level), sequence) for level in levels}
        readers = [
            _reader(fit, naming, variable) for variable in sorted(variables, key=lambda v: not v.observed)
        ]
        for rows in stretches(len(documents)):
            columns = [(index, values[rows]) for index, values in places.items()]
            yield part([ids], [documents[rows]], columns + [pair for read in readers for pair in read(rows)])

    return Tidy(corpus.length(sequence), parts)


def _reader(fit: Fit, naming: Naming, variable: Variable) -> Callable[[slice], list[tuple[str, Any]]]:
    network, values = fit.model.network, fit.state(variable.name)
    if not variable.observed:
        return partial(_coded, index_axis(naming, Var(variable.name)), values)
    if key := roles.label_key(network, network.data[variable.name]):
        codes = np.nan_to_num(values, nan=-1).astype(np.int32, copy=False)  # a missing response is NaN
        return partial(_coded, Axis(variable.name, fit.corpus.labels[key]), codes)
    return lambda rows: [(variable.name, values[rows])]


def _coded(axis: Axis, codes: np.ndarray, rows: slice) -> list[tuple[str, Any]]:
    return axis.columns(codes[rows])
