"""Writes an emitted folder, and a corpus in the text format that its program reads."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from nommc.data.corpus import Corpus, Members
from nommc.emit.fitting import counted_ranges
from nommc.emit.folder import MARK, folder_files, set_lines
from nommc.network.model import Network
from nommc.plan.planner import Plan
from nommc.runtime.atomic import replacing
from nommc.runtime.build import FLAGS

_CONTROL = re.compile(r"[\x00-\x1f]")


def write_folder(plan: Plan, known: Mapping[str, int], folder: Path) -> list[Path]:
    files = folder_files(plan, known, [flag for flag in FLAGS if flag not in ("-O2", "-fPIC", "-shared")])
    for path in (folder / name for name in files if not name.startswith("nomm_")):
        if path.exists() and MARK.encode() not in path.read_bytes()[:1000].lower():
            raise FileExistsError(0, "nommc did not write this file, and will not replace it", str(path))
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text, "utf-8")
    return [folder / name for name in files]


def write_corpus(network: Network, corpus: Corpus, path: str | os.PathLike[str]) -> None:
    with replacing(path) as file:
        file.writelines(f"{line}\n".encode(errors="replace") for line in _lines(network, corpus))


def _lines(network: Network, corpus: Corpus) -> Iterator[str]:
    yield "nommc corpus 1"
    for name in counted_ranges(network)[1:]:
        yield f"labels {name} {len(corpus.labels[name])}"
        yield from map(_label, corpus.labels[name])
    yield f"documents {len(corpus.ids)}"
    sets, levels = set_lines(network), {}
    for name in corpus.values:
        sequence = network.variables[name].sequence
        levels[name] = [corpus.offsets[sequence[:depth]] for depth in range(2, len(sequence) + 1)]
    for m, label in enumerate(corpus.ids):
        yield f"document: {_label(label)}"
        yield from (f"{name} {_values(corpus.values[name], offsets, m)}" for name, offsets in levels.items())
        yield from (f"{line} {_members(corpus.sets[name], m)}" for name, line in sets.items())


def _label(label: object) -> str:
    return _CONTROL.sub(" ", str(label))


def _values(values: np.ndarray, levels: list[np.ndarray], at: int) -> str:
    if not levels:
        return str(values[at])
    first, end = levels[0][at : at + 2]
    if len(levels) == 1:
        return " ".join(map(str, values[first:end].tolist()))
    return " ".join(f"[{_values(values, levels[1:], child)}]" for child in range(first, end))


def _members(members: Members, m: int) -> str:
    own = slice(*members.offsets[m : m + 2])
    values, weights = members.values[own].tolist(), members.weights[own].tolist()
    if all(weight == 1 / len(weights) for weight in weights):
        return " ".join(map(str, values))
    return " ".join(f"{value}:{weight!r}" for value, weight in zip(values, weights, strict=True))
