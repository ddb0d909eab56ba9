"""Every prior's starting value, from the script and from `priors=`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from math import prod
from typing import Any

import numpy as np

from nommc.data.corpus import Corpus
from nommc.errors import DataError, ScriptError
from nommc.network.expr import Expr, Position, Var
from nommc.network.model import DOCUMENT_RANGE, Network, Node, Prior
from nommc.runtime.columns import Columns
from nommc.runtime.dirichlet import Dirichlet
from nommc.runtime.dmr import Dmr
from nommc.runtime.geometry import Geometry
from nommc.runtime.logistic_normal import LogisticNormal
from nommc.runtime.memory import require
from nommc.runtime.normal import Normal
from nommc.runtime.regression import FAMILIES, Regression
from nommc.syntax.diagnostics import hint

Hyper = Dirichlet | Normal | Regression
Labels = tuple[Any, ...] | range
PRIOR_RANGE = (1e-12, 1e12)
LARGEST_NUMBER = 1e150
"""Its square is finite."""
POSITIVE = ("variance", "kappa", "shape", "scale")


def nodes_of(network: Network, prior: str) -> list[Node]:
    return [node for node in network.nodes.values() if node.prior == prior]


def named_priors(network: Network, given: Mapping[str, Any] | None) -> Mapping[str, Any]:
    if not isinstance(given, Mapping | None):
        raise ScriptError(f"priors must map the names of priors to values, not be {given!r:.60}")
    for name in given or {}:
        if name not in network.priors:
            raise ScriptError(f"the model has no prior {name!r}. {hint(str(name), network.priors)}")
    return given or {}


def shapes_given(network: Network, given: Mapping[str, Any]) -> tuple[frozenset[str], frozenset[str]]:
    """The Dirichlet priors that are given single components, and those that are given arrays."""
    dirichlets = {name: value for name, value in given.items() if network.priors[name].family == "dirichlet"}
    seeded = frozenset(name for name, value in dirichlets.items() if isinstance(value, Mapping))
    return seeded, frozenset(
        name for name in dirichlets if name not in seeded and _numbers(name, given[name]).ndim
    )


def start_priors(
    columns: Columns,
    geometries: Mapping[str, Geometry],
    given: Mapping[str, Any],
    uneven: Mapping[str, np.ndarray],
    notices: list[str],
) -> dict[str, Hyper]:
    """`uneven` has, for a range like `G[x] = per(20)`, the number of outcomes of each x."""
    hypers: dict[str, Hyper] = {}
    for name, prior in columns.network.priors.items():
        nodes, start = nodes_of(columns.network, name), given.get(name, prior.start)
        if prior.family == "dirichlet":
            hypers[name] = _dirichlet(
                prior, [geometries[node.name] for node in nodes], start, uneven, notices
            )
            continue
        if prior.family == "dmr":
            design, outcomes = (
                columns.corpus.designs[prior.design or ""],
                geometries[nodes[0].name].extents[-1],
            )
            if len(design.terms) == 1:
                notices.append(f"{name}: the design has no covariates; name them in a formula.")
            coefficients = np.zeros((len(design.terms), outcomes))
            own = prior.start if isinstance(start, Mapping) else start
            coefficients[0] = np.log(components(name, own, (outcomes,), zero=False))
            hypers[name] = Dmr(design, coefficients, prior.options["sigma"])
        elif prior.family == "logistic_normal":
            design = columns.corpus.designs[prior.design or ""]
            hypers[name] = LogisticNormal(design, geometries[nodes[0].name], prior.options)
        elif prior.family == "normal":
            hypers[name] = Normal(nodes, prior.options, columns)
        else:
            hypers[name] = FAMILIES[prior.family](nodes[0], columns)
        if isinstance(start, Mapping) or (name in given and prior.family != "dmr"):
            set_parameters(name, hypers[name], start)
    return hypers


def set_parameters(name: str, hyper: Hyper, given: Any) -> None:
    hyper.restore(overridden(name, hyper.parameters(), given))


def overridden(name: str, current: dict[str, np.ndarray], given: Any) -> dict[str, np.ndarray]:
    """A prior's parameters, with those given in their places and shapes."""
    if not isinstance(given, Mapping) or not set(given) <= set(current):
        raise ScriptError(f"the prior {name} takes a mapping with any of: {', '.join(current)}")
    changed = {}
    for key, value in given.items():
        if key == "values":
            changed[key] = components(name, value, current[key].shape)
            continue
        changed[key] = shaped(f"{name}'s {key}", value, current[key].shape)
        if key in POSITIVE and changed[key] <= 0:
            raise ScriptError(f"{name}'s {key} must be above 0")
    return current | changed


def _numbers(name: str, value: Any) -> np.ndarray:
    try:
        numbers = np.array(value, dtype=float)
    except (TypeError, ValueError):
        raise ScriptError(f"{name} must be a number or an array of numbers, not {value!r:.60}") from None
    if not (np.abs(numbers) <= LARGEST_NUMBER).all():
        raise ScriptError(f"{name} must be finite, and no larger than {LARGEST_NUMBER:g}")
    return numbers


def shaped(name: str, value: Any, shape: tuple[int, ...]) -> np.ndarray:
    numbers = _numbers(name, value)
    try:
        return np.broadcast_to(numbers, shape).copy()
    except ValueError:
        raise ScriptError(f"{name} has the shape {shape} here, and was given {numbers.shape}") from None


def components(name: str, value: Any, shape: tuple[int, ...], zero: bool = True) -> np.ndarray:
    values, (low, high) = shaped(name, value, shape), PRIOR_RANGE
    if not (((values >= low) & (values <= high)) | ((values == 0) & zero)).all():
        raise ScriptError(
            f"the values of {name} must lie between {low:g} and {high:g}, never negative; 0 forbids one"
        )
    if shape and values.size and not values.any(-1).all():
        raise ScriptError(f"{name} forbids every outcome of a row")
    return values


def _dirichlet(
    prior: Prior, geometries: list[Geometry], start: Any, uneven: Mapping[str, np.ndarray], notices: list[str]
) -> Dirichlet:
    geometry = geometries[0]
    table, outcomes = geometry.table, geometry.extents[-1]
    by_outcome = any(dim.axes == (table.outcome,) for dim in table.prior)
    shapes = {
        (*(count for _, count in each.groups.values()), outcomes if by_outcome else 1) for each in geometries
    }
    shape = shapes.pop()
    if shapes:
        raise ScriptError(f"{prior.name} cannot be set row by row: its nodes have different rows")
    require({f"the prior {prior.name}": 24.0 * prod(shape)}, "Use smaller sizes.")
    seeded = isinstance(start, Mapping)
    values = components(prior.name, prior.start if seeded else start, shape)
    if seeded:
        axes = [axis_labels(geometry, axis) for axis in range(len(geometry.extents))]
        for cell, value in seeds(prior.name, axes, start, notices).items():
            values[cell] = value
    counts = uneven.get(geometry.network.variables[table.edges[0].output].range or "")
    if counts is not None:
        values[np.arange(outcomes) >= counts[:, None]] = 0
    values = components(prior.name, values, shape)
    _check_emitted(prior.name, geometry, values)
    return Dirichlet(values, outcomes, "none" if seeded else prior.learn)


def _check_emitted(name: str, geometry: Geometry, values: np.ndarray) -> None:
    """Refuses a prior that gives the data themselves probability zero."""
    allowed = np.asarray(values.reshape(-1, values.shape[-1]).any(0))
    for edge in geometry.table.edges if not allowed.all() else ():
        observed = geometry.columns.corpus.values.get(edge.output)
        if observed is not None and edge.when is None and not allowed[observed].all():
            label = axis_labels(geometry, geometry.table.outcome)[observed[allowed[observed].argmin()]]
            raise DataError(f"{name} forbids {label!r} in every row, and it is in the corpus")


def seeds(
    name: str, axes: list[Labels], rows: Mapping[Any, Any], notices: list[str]
) -> dict[tuple[int, ...], float]:
    """The cells that `{row: {outcome: value}}` sets, given the labels of each axis of the node's table."""
    *lookups, outcome_of = map(_numbering, axes)
    cells: dict[tuple[int, ...], float] = {}
    for row, given in rows.items():
        keys = row if isinstance(row, tuple) else (row,) if lookups else ()
        at = tuple(n for lookup, key in zip(lookups, keys, strict=False) if (n := lookup(key)) is not None)
        if not len(keys) == len(at) == len(lookups) or not isinstance(given, Mapping):
            raise ScriptError(
                f"{name}: {row!r} must be a row of its node, with a mapping of outcome to value"
            )
        values = {label: float(shaped(name, value, ())) for label, value in given.items()}
        known = {label: n for label in values if (n := outcome_of(label)) is not None}
        unknown = ", ".join(repr(label) for label in values if label not in known)
        if any(values.values()) and not any(values[label] for label in known):
            raise DataError(f"{name}: none of the seeds of row {row!r} is in the corpus: {unknown}")
        if unknown:
            notices.append(f"{name}: these seeds of row {row!r} are not in the corpus: {unknown}")
        cells |= {(*at, number): values[label] for label, number in known.items()}
    return cells


def axis_labels(geometry: Geometry, axis: int) -> Labels:
    """What the values of one of a table's axes stand for."""
    index, corpus = geometry.table.indices(axis)[0], geometry.columns.corpus
    return index_labels(geometry.network, corpus, index, geometry.extents[axis])


def index_labels(network: Network, corpus: Corpus, index: Expr, size: int) -> Labels:
    name = network.variables[index.name].range if isinstance(index, Var) else None
    if name == DOCUMENT_RANGE or index == Position(("m",)):
        return corpus.ids
    return corpus.labels.get(name or "", range(size))


def _numbering(labels: Labels) -> Callable[[Any], int | None]:
    """Labels are matched as text, since JSON has no other keys. An integer that is none is a position."""
    numbers = {str(label): number for number, label in enumerate(labels)}
    named = any(isinstance(label, str) for label in labels)

    def lookup(key: Any) -> int | None:
        is_position = named and isinstance(key, int | np.integer) and 0 <= key < len(labels)
        return numbers.get(str(key), int(key) if is_position else None)

    return lookup
