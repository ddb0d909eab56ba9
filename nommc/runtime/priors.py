"""Every prior's starting value, from the script and from `priors=`."""

from __future__ import annotations

from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np

from nommc.errors import DataError, ScriptError
from nommc.network.expr import Position, Var
from nommc.network.model import DOCUMENT_RANGE, Network, Node, Prior
from nommc.runtime.columns import Columns
from nommc.runtime.dirichlet import Dirichlet
from nommc.runtime.dmr import Dmr
from nommc.runtime.geometry import Geometry
from nommc.runtime.memory import require
from nommc.runtime.normal import Normal
from nommc.runtime.regression import FAMILIES, Regression
from nommc.syntax.diagnostics import hint

Hyper = Dirichlet | Normal | Regression
PRIOR_RANGE = (1e-12, 1e12)
POSITIVE = ("variance", "kappa", "shape", "scale")


def nodes_of(network: Network, prior: str) -> list[Node]:
    return [node for node in network.nodes.values() if node.prior == prior]


def shapes_given(network: Network, given: Mapping[str, Any]) -> tuple[frozenset[str], frozenset[str]]:
    """The Dirichlet priors that are given single components, and those that are given arrays."""
    for name in given:
        if name not in network.priors:
            raise ScriptError(f"the model has no prior {name!r}. {hint(str(name), network.priors)}")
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
            coefficients = np.zeros((len(design.terms), outcomes))
            own = prior.start if isinstance(start, Mapping) else start
            coefficients[0] = np.log(_components(name, own, (outcomes,), zero=False))
            hypers[name] = Dmr(design, coefficients, prior.options["sigma"])
        elif prior.family == "normal":
            hypers[name] = Normal(nodes, prior.options, columns)
        else:
            hypers[name] = FAMILIES[prior.family](nodes[0], columns)
        if isinstance(start, Mapping) or (name in given and prior.family != "dmr"):
            set_parameters(name, hypers[name], start)
    return hypers


def set_parameters(name: str, hyper: Hyper, given: Any) -> None:
    current = hyper.parameters()
    if not isinstance(given, Mapping) or not set(given) <= set(current):
        raise ScriptError(f"the prior {name} takes a mapping with any of: {', '.join(current)}")
    changed = {}
    for key, value in given.items():
        if key == "values":
            changed[key] = _components(name, value, current[key].shape)
            continue
        changed[key] = _shaped(f"{name}'s {key}", value, current[key].shape)
        if key in POSITIVE and changed[key] <= 0:
            raise ScriptError(f"{name}'s {key} must be above 0")
    hyper.restore(current | changed)


def _numbers(name: str, value: Any) -> np.ndarray:
    try:
        numbers = np.array(value, dtype=float)
    except (TypeError, ValueError):
        raise ScriptError(f"{name} must be a number or an array of numbers, not {value!r:.60}") from None
    if not np.isfinite(numbers).all():
        raise ScriptError(f"{name} must be finite")
    return numbers


def _shaped(name: str, value: Any, shape: tuple[int, ...]) -> np.ndarray:
    numbers = _numbers(name, value)
    try:
        return np.broadcast_to(numbers, shape).copy()
    except ValueError:
        raise ScriptError(f"{name} has the shape {shape} here, and was given {numbers.shape}") from None


def _components(name: str, value: Any, shape: tuple[int, ...], zero: bool = True) -> np.ndarray:
    values, (low, high) = _shaped(name, value, shape), PRIOR_RANGE
    if not (((values >= low) & (values <= high)) | ((values == 0) & zero)).all():
        raise ScriptError(
            f"the values of {name} must lie between {low:g} and {high:g}; 0 forbids a single outcome"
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
    values = _components(prior.name, prior.start if seeded else start, shape)
    if seeded:
        _seed(prior.name, geometry, values, start, notices)
    counts = uneven.get(geometry.network.variables[table.edges[0].output].range or "")
    if counts is not None:
        values[np.arange(outcomes) >= counts[:, None]] = 0
    values = _components(prior.name, values, shape)
    return Dirichlet(values, outcomes, "none" if seeded else prior.learn)


def _seed(
    name: str, geometry: Geometry, values: np.ndarray, rows: Mapping[Any, Any], notices: list[str]
) -> None:
    lookups = [_numbering(geometry, axis) for axis in range(len(geometry.extents))]
    for row, seeds in rows.items():
        keys = row if isinstance(row, tuple) else (row,) if len(lookups) > 1 else ()
        at = tuple(lookup.get(str(key)) for key, lookup in zip(keys, lookups, strict=False))
        if len(keys) != len(lookups) - 1 or None in at or not isinstance(seeds, Mapping):
            raise ScriptError(
                f"{name}: {row!r} must be a row of {geometry.table.name}, with a mapping of outcome to value"
            )
        unknown = [str(label) for label in seeds if str(label) not in lookups[-1]]
        wanted = [str(label) for label, value in seeds.items() if _numbers(name, value).any()]
        if wanted and set(wanted) <= set(unknown):
            raise DataError(f"{name}: none of the seeds of row {row!r} is in the corpus: {', '.join(wanted)}")
        if unknown:
            notices.append(f"{name}: these seeds of row {row!r} are not in the corpus: {', '.join(unknown)}")
        for label in seeds:
            if str(label) in lookups[-1]:
                values[(*at, lookups[-1][str(label)])] = _shaped(name, seeds[label], ())


def axis_labels(geometry: Geometry, axis: int) -> tuple[Any, ...] | range:
    """What the values of one of a table's axes stand for."""
    index, corpus = geometry.table.indices(axis)[0], geometry.columns.corpus
    name = geometry.network.variables[index.name].range if isinstance(index, Var) else None
    if name == DOCUMENT_RANGE or index == Position(("m",)):
        return corpus.ids
    return corpus.labels.get(name or "", range(geometry.extents[axis]))


def _numbering(geometry: Geometry, axis: int) -> dict[str, int]:
    """Labels are matched as text, since JSON has no other keys."""
    return {str(label): number for number, label in enumerate(axis_labels(geometry, axis))}
