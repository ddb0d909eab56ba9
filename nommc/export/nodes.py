"""The tidy table of a node, and those of a prior."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache
from math import prod

import numpy as np

from nommc.analysis.estimates import estimate
from nommc.analysis.naming import Naming
from nommc.analysis.topics import Topics
from nommc.data.writing import Part, stretches
from nommc.export.axes import Axis, Tidy, array_table, grid, index_axis, part, table_axes
from nommc.network.expr import DOCUMENT, Var
from nommc.network.model import REGRESSIONS, Node
from nommc.runtime.chain import Chain
from nommc.runtime.columns import owners
from nommc.runtime.dirichlet import Dirichlet, allowed, restriction
from nommc.runtime.dmr import Dmr
from nommc.runtime.geometry import Geometry
from nommc.runtime.logistic_normal import LogisticNormal
from nommc.runtime.priors import nodes_of
from nommc.runtime.regressed import Regressed

MOST_CELLS = 20_000_000
"""By default, a node with more has a row only for each cell with a count."""

Indices = tuple[np.ndarray, ...]


def node_table(naming: Naming, node: Node, cells: str) -> Tidy:
    chain = naming.run.driver.chain
    if node.kind == "multinomial":
        return _multinomial(naming, node, cells)
    if node.kind == "given":
        members = chain.columns.corpus.sets[node.name]
        axes = [index_axis(naming, DOCUMENT), index_axis(naming, Var(node.edges[0].output))]

        def parts() -> Iterator[Part]:
            documents = owners(members.offsets)
            for rows in stretches(len(documents)):
                yield part(axes, (documents[rows], members.values[rows]), [("weight", members.weights[rows])])

        return Tidy(len(members.values), parts)
    if node.kind == "normal":
        return array_table(
            table_axes(naming, chain.sources.geometries[node.name]),
            lambda: dict(zip(("mean", "deviation"), np.moveaxis(estimate(chain, node), -1, 0), strict=True)),
        )
    axes = [index_axis(naming, DOCUMENT)] * (node.kind not in REGRESSIONS)
    axes.append(index_axis(naming, Var(node.over or "")))
    return array_table(axes, lambda: {"estimate": estimate(chain, node)})


def _multinomial(naming: Naming, node: Node, cells: str) -> Tidy:
    chain = naming.run.driver.chain
    geometry = chain.sources.geometries[node.name]
    axes, (total, every) = table_axes(naming, geometry), _every_cell(geometry)
    whole = cells == "all" or (cells == "auto" and total <= MOST_CELLS)
    counted = cache(lambda: _Counts(chain, geometry))
    # Rows picked by several variables have names that belong to no one column.
    topics = Topics(geometry)
    joint = naming.of(node.name) if len(topics.axes) > 1 else {}
    named = Axis("topic", topics.names(), joint) if joint else None

    def parts() -> Iterator[Part]:
        counts = counted()
        means = _means(chain, node, counts)
        for at in every() if whole else counts.cells():
            found = counts.at(at)
            names = named.columns(topics.numbers(dict(enumerate(at)), len(found)))[1:] if named else []
            yield part(axes, at, [*names, ("count", found), ("estimate", means(at, found))])

    if whole:
        return Tidy(total, parts)
    notice = (
        f"{node.name} has {total:,} cells, so only those with a count are written, and its rows sum to less "
        "than one. --cells all or cells='all' writes every one."
    )
    return Tidy(len(counted().keys), parts, notice * (cells == "auto"))


def _every_cell(geometry: Geometry) -> tuple[int, Callable[[], Iterator[Indices]]]:
    """How many cells the node can draw, and their indices in order, a part at a time."""
    shape, total = geometry.extents, prod(geometry.extents)
    if not (within := restriction(geometry)):
        return total, lambda: (grid(shape, rows) for rows in stretches(total))
    members, axis = geometry.columns.corpus.sets[within], geometry.table.document_axis or 0

    def restricted() -> Iterator[Indices]:
        for rows in stretches(prod(shape[:-1]), 8 * len(members.values) // shape[axis]):
            row = grid(shape[:-1], rows)
            which, outcomes = allowed(geometry, row[axis])
            yield (*(index[which] for index in row), outcomes)

    return prod(shape[:-1]) // shape[axis] * len(members.values), restricted


class _Counts:
    """A table's counts in memory that follows the data, however many cells it has."""

    def __init__(self, chain: Chain, geometry: Geometry) -> None:
        cells, values = geometry.nonzero(chain.array(geometry.table.name, "counts"), geometry.table.counts)
        self.shape = tuple(max(extent, 1) for extent in geometry.extents)
        keys = np.ravel_multi_index([cells[axis] for axis in range(len(self.shape))], self.shape)
        order = np.argsort(keys, kind="stable")
        self.keys = keys[order]
        self.sums = np.concatenate([[0], np.cumsum(values[order].astype(np.int64))])

    def cells(self) -> Iterator[Indices]:
        return (np.unravel_index(self.keys[rows], self.shape) for rows in stretches(len(self.keys)))

    def at(self, cells: Indices) -> np.ndarray:
        return self._from(np.ravel_multi_index(cells, self.shape), 1)

    def totals(self, cells: Indices) -> np.ndarray:
        """Of each cell's row."""
        return self._from(np.ravel_multi_index(cells, self.shape) - cells[-1], self.shape[-1])

    def _from(self, keys: np.ndarray, width: int) -> np.ndarray:
        return np.asarray(
            self.sums[self.keys.searchsorted(keys + width)] - self.sums[self.keys.searchsorted(keys)]
        )


def _means(chain: Chain, node: Node, counts: _Counts) -> Callable[[Indices, np.ndarray], np.ndarray]:
    """`estimate` at some cells, given their counts, without the dense array."""
    geometry, prior = chain.sources.geometries[node.name], chain.sources.dirichlet(node.name)
    if isinstance(prior, LogisticNormal):
        whole = estimate(chain, node)
        return lambda at, _: np.asarray(whole[at])

    def means(at: Indices, found: np.ndarray) -> np.ndarray:
        # A restricted row's prior is summed over its set, so that is done once for each row.
        rows = np.ravel_multi_index(at, counts.shape) - at[-1]
        _, first, own = np.unique(rows, return_index=True, return_inverse=True)
        heads = dict(enumerate(index[first] for index in at))
        sums = counts.totals(tuple(heads.values())) + prior.row_sums(
            geometry, geometry.prior_groups(heads), heads
        )
        weights = found + prior.at(geometry.prior_groups(dict(enumerate(at))), at[-1])
        return np.asarray(weights / sums[own])

    return means


def prior_tables(naming: Naming, name: str) -> dict[str, Tidy]:
    """`prior.NAME` has a Dirichlet's values or another family's single numbers, and `prior.NAME.KEY` each of
    its arrays."""
    chain = naming.run.driver.chain
    hyper, node = chain.sources.hypers[name], nodes_of(chain.plan.network, name)[0]

    def table(axes: list[Axis], values: Callable[[], np.ndarray]) -> Tidy:
        return array_table(axes, lambda: {"value": values()})

    if not isinstance(hyper, Dirichlet):
        numbers = {key: value for key, value in hyper.parameters().items() if not np.ndim(value)}
        tables = {
            f"prior.{name}": table([Axis("parameter", [*numbers])], lambda: np.array([*numbers.values()]))
        }
        return tables if numbers else {}
    geometry = chain.sources.geometries[node.name]
    *row, outcome = table_axes(naming, geometry)
    if not isinstance(hyper, Regressed):
        groups = [
            row[group.axis] if group.by is None else index_axis(naming, group.by, count)
            for group, (_, count) in geometry.groups.items()
        ]
        alike, values = hyper.copies > 1, hyper.values
        return {
            f"prior.{name}": table(
                groups + [outcome] * (not alike), lambda: values[..., 0] if alike else values
            )
        }
    tables = {"coefficients": table([Axis("term", hyper.design.terms), outcome], hyper.reported)}
    if len(hyper.precisions):
        tables["precisions"] = _precisions(hyper)
    if isinstance(hyper, LogisticNormal):
        tables["logits"] = table([*row, outcome], lambda: hyper.parameters()["logits"])
        if hyper.covariance is not None:
            other = Axis("with", outcome.labels, outcome.names)
            tables["covariance"] = table([outcome, other], lambda: hyper.parameters()["covariance"])
    own = {}
    if isinstance(hyper, Dmr):
        documents = index_axis(naming, DOCUMENT)
        own[f"prior.{name}"] = table([documents, outcome], lambda: hyper.values[hyper.design.pattern])
    return own | {f"prior.{name}.{key}": each for key, each in tables.items()}


def _precisions(prior: Regressed) -> Tidy:
    terms, edges = zip(*prior.basis.prior.names, strict=True)
    axes, rows = [Axis("term", terms), Axis("edge", edges)], np.arange(len(terms))
    return Tidy(len(rows), lambda: iter([part(axes, (rows, rows), [("value", prior.precisions)])]))
