"""A chain's first state, and the check of a state that comes from outside."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from nommc.derive.events import emitted
from nommc.errors import DataError
from nommc.network.expr import DOCUMENT, Sequence, Var
from nommc.network.model import Variable
from nommc.runtime.columns import Columns
from nommc.runtime.dirichlet import Dirichlet
from nommc.runtime.geometry import Geometry
from nommc.runtime.priors import Hyper

ATTEMPTS = 64
GOLDEN = np.uint32(0x9E3779B9)


def scramble(bits: np.ndarray) -> np.ndarray:
    """MurmurHash3's finaliser, in place. Integer arithmetic is the same on every machine."""
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        bits ^= bits >> np.uint32(shift)
        bits *= np.uint32(factor)
    return bits


def document_keys(seed: int, numbers: np.ndarray) -> np.ndarray:
    keys = scramble(numbers.astype(np.uint32) + GOLDEN)
    for word in (seed & 0xFFFFFFFF, seed >> 32):
        keys = scramble(keys ^ np.uint32(word)) + GOLDEN
    return keys


def noise(columns: Columns, sequence: Sequence, keys: np.ndarray) -> np.ndarray:
    """Random bits for each position, from its document's key and its place in the document alone."""
    bits = columns.places(sequence, 1).view(np.uint32)
    bits *= GOLDEN
    bits += np.repeat(keys, columns.lengths(sequence))
    return scramble(bits)


def first_state(
    columns: Columns, geometries: Mapping[str, Geometry], hypers: Mapping[str, Hyper], keys: np.ndarray
) -> dict[str, np.ndarray]:
    """Uniform values, but for seeded outcomes, drawn again wherever they are impossible. What a zero in a
    prior still forbids after some tries, the first sweep mends."""
    state: dict[str, np.ndarray] = {}
    drawn: dict[str, np.ndarray] = {}
    columns, again = replace(columns, state=state), dict[Sequence, np.ndarray]()
    for attempt in range(ATTEMPTS):
        for number, variable in enumerate(columns.network.hidden):
            if attempt == 0 or variable.sequence in again:
                bits = noise(columns, variable.sequence, document_keys(attempt << 32 | number, keys))
                bits = _seeded(columns, hypers, geometries, variable, bits)
                drawn[variable.name] = (
                    np.where(again[variable.sequence], bits, drawn[variable.name]) if attempt else bits
                )
            state[variable.name] = _values(columns, variable, drawn[variable.name])
        again = _impossible(columns, geometries, hypers)
        if not again:
            break
    for variable in columns.network.hidden:
        if variable.within:
            _refuse(
                columns,
                variable,
                _is_on(columns, variable) & (state[variable.name] < 0),
                "must come from an empty set",
            )
    return state


def _seeded(
    columns: Columns,
    hypers: Mapping[str, Hyper],
    geometries: Mapping[str, Geometry],
    variable: Variable,
    bits: np.ndarray,
) -> np.ndarray:
    """Starts a seed word in each topic in proportion to its prior there. From a uniform start, the counts
    of a real corpus would drown the seeds in the first sweep."""
    network = columns.network
    for edge in network.edges if not variable.within else ():
        prior, output = hypers.get(network.nodes[edge.node].prior or ""), network.variables[edge.output]
        if not (isinstance(prior, Dirichlet) and output.observed and output.sequence == variable.sequence):
            continue
        by = [group.by or edge.row[group.axis] for group in geometries[edge.node].groups]
        if by != [Var(variable.name)] or prior.values.shape[-1] == 1:
            continue
        uneven, outcomes = np.ptp(prior.values, axis=0) > 0, columns.corpus.values[output.name]
        sums, at = prior.values[:, uneven].cumsum(0), np.flatnonzero(uneven[outcomes])
        # The running sums of all seeded outcomes in one rising list: those of the n-th end at n + 1.
        steps = (sums / sums[-1] + np.arange(sums.shape[1])).T.ravel()
        numbers = (np.cumsum(uneven) - 1)[outcomes[at]]
        bits[at] = np.searchsorted(steps, numbers + bits[at] / 2**32, "right") % len(sums)
    return bits


def _is_on(columns: Columns, variable: Variable) -> np.ndarray:
    return np.asarray(columns.of(emitted(columns.network, variable.name), variable.sequence) != 0)


def _values(columns: Columns, variable: Variable, bits: np.ndarray) -> np.ndarray:
    network = columns.network
    if variable.within:
        counts = np.diff(columns.corpus.sets[variable.within].offsets)[
            columns.leaf(DOCUMENT, variable.sequence)
        ]
        values = columns.members_of(variable.name, np.where(counts > 0, bits % np.maximum(counts, 1), -1))
    else:
        values = (bits % np.uint32(columns.sizes[variable.range or ""])).view(np.int32)
    for edge in network.emitters(variable.name):
        if over := network.nodes[edge.node].over:
            starts, documents = (
                columns.starts(network.variables[over].sequence),
                columns.leaf(DOCUMENT, variable.sequence),
            )
            counts = np.diff(starts)[documents]
            copies = np.flatnonzero(columns.active(edge) & (counts > 0))
            values[copies] = columns.state[over][starts[documents[copies]] + bits[copies] % counts[copies]]
    conditional = all(edge.when for edge in network.emitters(variable.name))
    return np.where(_is_on(columns, variable), values, -1) if conditional else values


def _impossible(
    columns: Columns, geometries: Mapping[str, Geometry], hypers: Mapping[str, Hyper]
) -> dict[Sequence, np.ndarray]:
    network, found = columns.network, dict[Sequence, np.ndarray]()
    for edge in network.edges:
        output, prior = network.variables[edge.output], hypers.get(network.nodes[edge.node].prior or "")
        faults = []
        if output.within:
            faults.append(columns.active(edge) & (columns.state[output.name] < 0))
        if isinstance(prior, Dirichlet) and not prior.values.all():
            *row, outcome = columns.events(edge)
            faults.append(columns.active(edge))
            faults[-1][faults[-1]] = (
                prior.at(geometries[edge.node].prior_groups(dict(enumerate(row))), outcome) == 0
            )
        for fault in faults:
            if fault.any():
                found[output.sequence] = found.get(output.sequence, False) | fault
    return found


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
    network = columns.network
    for sequence, wrong in _impossible(columns, geometries, hypers).items():
        variable = next(v for v in network.variables.values() if v.sequence == sequence)
        _refuse(columns, variable, wrong, "or a value drawn with it is forbidden by a prior of 0")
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
