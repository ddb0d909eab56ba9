"""A corpus as plain data and back, and the checks of everything that the kernels trust."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from nommc.data import limits, ragged, roles
from nommc.data.corpus import Corpus, Design, Field, Members
from nommc.data.messages import blaming, show
from nommc.data.recipe import Recipe
from nommc.errors import DataError
from nommc.network.model import DOCUMENT_RANGE, Data, Network

_DAMAGED = "the corpus is damaged"
_SET_PARTS = ("offsets", "values", "weights")
_MATRIX_PARTS = ("data", "indices", "indptr")


def pack(corpus: Corpus) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """A header that JSON can hold, and arrays of numbers by name."""
    header = {
        "ids": list(corpus.ids),
        "labels": {k: list(v) for k, v in corpus.labels.items() if k != DOCUMENT_RANGE or v != corpus.ids},
        "terms": {name: list(design.terms) for name, design in corpus.designs.items()},
        "fields": {name: [vars(field) for field in design.fields] for name, design in corpus.designs.items()},
        "recipe": dict(corpus.recipe),
        "notices": list(corpus.notices),
    }
    arrays = {f"offsets.{'.'.join(sequence)}": offsets for sequence, offsets in corpus.offsets.items()}
    arrays |= {f"values.{name}": values for name, values in corpus.values.items()}
    for name, members in corpus.sets.items():
        arrays |= {f"set.{name}.{part}": getattr(members, part) for part in _SET_PARTS}
    for name, design in corpus.designs.items():
        arrays[f"design.{name}.pattern"] = design.pattern
        arrays |= {f"design.{name}.{part}": getattr(design.matrix, part) for part in _MATRIX_PARTS}
    return header, arrays


def unpack(network: Network, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Corpus:
    """The corpus that `pack` was given. Anything else raises DataError."""

    def array(*name: str) -> np.ndarray:
        key = ".".join(name)
        _require(key in arrays, f"the array {key} is missing")
        return np.require(arrays[key], requirements=["C", "A"])

    with blaming(_DAMAGED):
        ids = _listed(header["ids"])
        items = network.data.values()
        corpus = Corpus(
            ids=ids,
            offsets={
                sequence: array("offsets", *sequence) for sequence in network.sequences if len(sequence) > 1
            },
            values={name: array("values", name) for name, v in network.variables.items() if v.observed},
            labels={DOCUMENT_RANGE: ids} | {key: _listed(labels) for key, labels in header["labels"].items()},
            sets={
                item.name: Members(*(array("set", item.name, part) for part in _SET_PARTS))
                for item in items
                if roles.is_set(network, item)
            },
            designs={
                item.name: _design(
                    _listed(header["terms"][item.name]),
                    tuple(Field(**field) for field in header.get("fields", {}).get(item.name, ())),
                    *(array("design", item.name, part) for part in ("pattern", *_MATRIX_PARTS)),
                )
                for item in items
                if item.kind == "design"
            },
            recipe=header["recipe"],
            notices=tuple(map(str, _listed(header["notices"]))),
        )
    validate(network, corpus)
    return corpus


def unpack_outline(network: Network, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Corpus:
    """The same for a corpus that was packed without the values below its documents, however many they are."""
    keys = {sequence: f"offsets.{'.'.join(sequence)}" for sequence in network.sequences if len(sequence) > 1}
    below = [name for name, v in network.variables.items() if v.observed and len(v.sequence) > 1]
    with blaming(_DAMAGED):
        hollow = {key: np.zeros(len(header["ids"]) * (len(s) == 2) + 1, np.int64) for s, key in keys.items()}
        hollow |= {
            f"values.{name}": np.zeros(0, np.int32 if network.variables[name].range else float)
            for name in below
        }
        corpus = unpack(network, header, {**arrays, **hollow})
        values = {name: column for name, column in corpus.values.items() if name not in below}
        corpus = replace(
            corpus, offsets={sequence: arrays[key] for sequence, key in keys.items()}, values=values
        )
        _check_sequences(corpus, np.iinfo(np.int64).max)
    return corpus


def _listed(values: Any) -> tuple[Any, ...]:
    _require(isinstance(values, list), f"expected a list, and found {show(values)}")
    return tuple(values)


def _design(
    terms: tuple[str, ...], fields: tuple[Field, ...], pattern: np.ndarray, *parts: np.ndarray
) -> Design:
    from scipy.sparse import csr_array

    _check_rows("a design", len(terms), *parts)  # SciPy's own routines trust these arrays too
    return Design(pattern, csr_array(parts, shape=(len(parts[-1]) - 1, len(terms))), terms, fields)


def validate(network: Network, corpus: Corpus, *, new: bool = False) -> None:
    """Raises DataError unless the kernels can read the corpus safely.

    With `new`, the corpus is of new documents, whose links index the training documents.
    """
    with blaming(_DAMAGED):
        _check_labels(network, corpus, new)
        _require(
            set(corpus.offsets) == set(network.sequences) - {("m",)}, "its sequences are not the model's"
        )
        _check_sequences(corpus)
        for item in network.data.values():
            if item.name in network.variables:
                _check_variable(network, corpus, item)
            if roles.is_set(network, item):
                _check_set(network, corpus, item)
            if item.kind == "design":
                _check_design(corpus, item.name)
        Recipe.from_json(corpus.recipe)


def _require(condition: Any, problem: str) -> None:
    if not condition:
        raise DataError(f"{_DAMAGED}: {problem}")


def _check_labels(network: Network, corpus: Corpus, new: bool) -> None:
    ids = corpus.ids
    _require(0 < len(ids) <= limits.DOCUMENTS, "it has no documents, or too many")
    _require(all(isinstance(name, str | int) for name in ids), "an id is not a string or an integer")
    _require(len(set(ids)) == len(ids), "two documents have one id")
    _require(
        new or corpus.labels.get(DOCUMENT_RANGE, ids) == ids, "the labels of M are not the documents' ids"
    )
    # Labels set sizes, so a range that is not the data's must have none.
    keys = {roles.label_key(network, item) for item in network.data.values()}
    for key, labels in corpus.labels.items():
        expected = (
            key in keys or key == DOCUMENT_RANGE or (key in network.ranges and network.ranges[key].from_data)
        )
        _require(expected, f"the model has no labels for {show(key)}")
        kinds = set(map(type, labels)) - ({type(None)} if new else set())
        plain = all(issubclass(kind, str | int | float) for kind in kinds)
        _require(labels and plain, f"the labels of {key} are not a list of words or numbers")
        _require(new or len(set(labels)) == len(labels), f"the labels of {key} repeat")


def _size(corpus: Corpus, key: str | None) -> int:
    labels = {DOCUMENT_RANGE: corpus.ids, **corpus.labels}
    _require(key in labels, f"the labels of {key} are missing")
    return len(labels[key or ""])


def _check_array(name: str, array: Any, types: tuple[type, ...], length: int | None = None) -> None:
    _require(isinstance(array, np.ndarray) and array.ndim == 1, f"{name} must be a flat array")
    _require(array.dtype in types, f"{name} must be of type {types[0].__name__}, not {array.dtype}")
    _require(array.flags.c_contiguous and array.flags.aligned, f"{name} must be contiguous")
    _require(length in (None, len(array)), f"{name} must have {length} entries, not {len(array)}")


def _check_sequences(corpus: Corpus, most: int | None = None) -> None:
    for sequence in sorted(corpus.offsets, key=len):
        name = f"the offsets of {', '.join(sequence)}"
        _check_offsets(name, corpus.offsets[sequence], (np.int64,), corpus.length(sequence[:-1]), most)


def _check_offsets(
    name: str, offsets: np.ndarray, types: tuple[type, ...], parents: int, most: int | None = None
) -> None:
    _check_array(name, offsets, types, parents + 1)
    _require(offsets[0] == 0 and (offsets[:-1] <= offsets[1:]).all(), f"{name} must rise from 0")
    _require(offsets[-1] <= (most or limits.TOKENS), f"{name} pass the limit of {limits.TOKENS:,}")


def _check_indices(name: str, indices: np.ndarray, size: int) -> None:
    _require(
        not len(indices) or (indices.min() >= 0 and indices.max() < size),
        f"{name} must lie in 0 to {size - 1}",
    )


def _check_distinct(name: str, offsets: np.ndarray, indices: np.ndarray) -> None:
    keys = np.sort(ragged.owners(offsets) << 32 | indices)
    _require((keys[1:] != keys[:-1]).all(), f"{name} must be distinct within a row")


def _check_variable(network: Network, corpus: Corpus, item: Data) -> None:
    name, kinds = f"the values of {item.name}", roles.emitted_by(network, item.name)
    _require(item.name in corpus.values, f"{name} are missing")
    values, response = corpus.values[item.name], roles.is_response(network, item.name)
    real = response or item.range is None
    length = corpus.length(network.variables[item.name].sequence)
    _check_array(name, values, (np.float64 if real else np.int32,), length)
    if not real:
        _check_indices(name, values, _size(corpus, item.range))
        return
    given = values[~np.isnan(values)] if response else values
    _require(np.isfinite(given).all(), f"{name} must be finite")
    if "logistic" in kinds:
        _require(np.isin(given, (0, 1)).all(), f"{name} must be 0 or 1")
        _require(
            len(corpus.labels.get(item.range or item.name, (0, 1))) == 2, f"{item.name} must have two labels"
        )


def _check_set(network: Network, corpus: Corpus, item: Data) -> None:
    name = f"the members of {item.name}"
    _require(item.name in corpus.sets, f"{name} are missing")
    members = corpus.sets[item.name]
    _check_offsets(f"the offsets of {item.name}", members.offsets, (np.int64,), len(corpus.ids))
    _check_array(name, members.values, (np.int32,), int(members.offsets[-1]))
    _check_array(f"the weights of {item.name}", members.weights, (np.float64,), len(members.values))
    _check_indices(name, members.values, _size(corpus, item.range))
    _check_distinct(name, members.offsets, members.values)
    rows = ragged.owners(members.offsets)
    positive = (members.weights > 0).all()
    _require(
        positive and np.allclose(np.bincount(rows, members.weights)[rows], 1),
        f"the weights of {item.name} must be positive and sum to one",
    )
    row = roles.first_without_members(network, corpus, item.name)
    _require(row is None, f"document {show(corpus.ids[row or 0])} draws from {item.name}, which is empty")


def _check_rows(name: str, width: int, data: np.ndarray, indices: np.ndarray, indptr: np.ndarray) -> None:
    _check_offsets(f"the rows of {name}", indptr, (np.int32, np.int64), max(np.size(indptr) - 1, 1))
    _check_array(f"the columns of {name}", indices, (np.int32, np.int64), int(indptr[-1]))
    _check_array(f"the entries of {name}", data, (np.float64,), len(indices))
    _check_indices(f"the columns of {name}", indices, width)
    _check_distinct(f"the columns of {name}", indptr, indices)
    _require(np.isfinite(data).all(), f"the entries of {name} must be finite")


def _check_design(corpus: Corpus, name: str) -> None:
    _require(name in corpus.designs, f"the design {name} is missing")
    design = corpus.designs[name]
    matrix, width = design.matrix, len(design.terms)
    _require(all(isinstance(term, str) for term in design.terms), f"the terms of {name} must be strings")
    shape = (len(matrix.indptr) - 1, width)
    _require(
        matrix.format == "csr" and matrix.shape == shape, f"{name} must be CSR, with a column for each term"
    )
    _check_rows(name, width, *(getattr(matrix, part) for part in _MATRIX_PARTS))
    _check_array(f"the patterns of {name}", design.pattern, (np.int32,), len(corpus.ids))
    _check_indices(f"the patterns of {name}", design.pattern, shape[0])
    intercept = matrix.data[matrix.indices == 0]
    _require(len(intercept) == shape[0] and (intercept == 1).all(), f"{name} must start with an intercept")
    end = 1
    for field in design.fields:
        _require(_is_sound(field) and end <= field.start <= width - field.size, f"{name} has a faulty field")
        end = field.start + field.size


def _is_sound(field: Field) -> bool:
    edges, gaps = np.array(field.edges, float).reshape(-1, 3), np.diff(np.array(field.positions, float))
    positive = np.concatenate([edges[:, 2], gaps, [field.size, field.shrink, field.precision or 1]])
    return bool(
        type(field.start) is type(field.size) is int
        and isinstance(field.name, str)
        and field.kind in ("rw1", "rw2", "group", "graph")
        and field.learn in ("scalar", "none", "vector" if field.positions else "none")
        and len(field.positions) == field.size * field.kind.startswith("rw")
        and ((positive > 0) & np.isfinite(positive)).all()
        and ((edges[:, :2] >= 0) & (edges[:, :2] < field.size)).all()
    )
