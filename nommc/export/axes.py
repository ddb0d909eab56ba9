"""From the indices of an array to labelled columns of a tidy table."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from nommc.analysis.naming import Naming
from nommc.analysis.topics import Topics
from nommc.data.writing import Column, Labelled, Labels, Part, stretches
from nommc.network.expr import DOCUMENT, Expr, Var
from nommc.network.show import show
from nommc.runtime.geometry import Geometry
from nommc.runtime.priors import index_labels

START = "(start)"
"""What the first position reads in place of an earlier value."""

Named = list[tuple[str, Column]]


@dataclass(frozen=True)
class Tidy:
    """A table that is made only as it is read."""

    rows: int
    parts: Callable[[], Iterator[Part]]
    notice: str = ""


@dataclass(frozen=True)
class Axis:
    heading: str
    labels: Sequence[Any]
    names: Mapping[Any, str] = field(default_factory=dict)
    """Those of its topics that have one."""

    @cached_property
    def _cells(self) -> dict[str, Labels]:
        cells = {self.heading: Labels(self.labels)}
        if self.names:
            heading = "name" if self.heading == "topic" else f"{self.heading}_name"
            cells[heading] = Labels([self.names.get(label) for label in self.labels])
        return cells

    def columns(self, codes: np.ndarray) -> Named:
        return [(heading, Labelled(codes, labels)) for heading, labels in self._cells.items()]


def part(axes: Iterable[Axis], indices: Iterable[np.ndarray], more: Iterable[tuple[str, Column]]) -> Part:
    """A script may call a variable `count` or `id`, and the later of two equal headings gets a mark."""
    named = [pair for axis, codes in zip(axes, indices, strict=True) for pair in axis.columns(codes)]
    columns: dict[str, Column] = {}
    for heading, column in (*named, *more):
        while heading in columns:
            heading += "_"
        columns[heading] = column
    return columns


def grid(shape: tuple[int, ...], rows: slice) -> tuple[np.ndarray, ...]:
    """The indices of a stretch of an array's cells, with the last running fastest."""
    return np.unravel_index(np.arange(rows.start, rows.stop), [max(n, 1) for n in shape]) if shape else ()


def array_table(axes: Sequence[Axis], arrays: Callable[[], Mapping[str, np.ndarray]]) -> Tidy:
    """A row for each cell of arrays that have these axes."""
    shape = tuple(len(axis.labels) for axis in axes)

    def parts() -> Iterator[Part]:
        flat = {heading: np.broadcast_to(array, shape).ravel() for heading, array in arrays().items()}
        for rows in stretches(prod(shape)):
            yield part(axes, grid(shape, rows), ((heading, cells[rows]) for heading, cells in flat.items()))

    return Tidy(prod(shape), parts)


def index_axis(naming: Naming, index: Expr, size: int | None = None) -> Axis:
    """Headed as the script spells the index, but for the document, whose heading is `id`."""
    columns = naming.run.driver.chain.columns
    network = columns.network
    if size is None:
        size = columns.sizes[(network.variables[index.name].range or "") if isinstance(index, Var) else "M"]
    labels: Sequence[Any] = index_labels(network, columns.corpus, index, size)
    if isinstance(index, Var) and index.lag:
        labels = [*labels[: size - 1], START]
    names = naming.of(index.name) if isinstance(index, Var) else {}
    return Axis("id" if index == DOCUMENT else show(index, network), labels, names)


def table_axes(naming: Naming, geometry: Geometry) -> list[Axis]:
    """A node's row and then its outcome, as its first line spells them."""
    table, hidden = geometry.table, Topics(geometry).axes
    axes = [index_axis(naming, table.indices(axis)[0], size) for axis, size in enumerate(geometry.extents)]
    if len(hidden) == 1 and not axes[hidden[0]].names:  # a selector's rows are named on the node
        axes[hidden[0]] = Axis(axes[hidden[0]].heading, axes[hidden[0]].labels, naming.of(table.name))
    return axes
