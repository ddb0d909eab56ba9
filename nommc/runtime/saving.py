"""A fit as plain data, and back. Nothing in a file is trusted: the kernels check no bound."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from nommc.data import Corpus, pack, unpack
from nommc.data.packing import unpack_outline
from nommc.errors import DataError, ScriptError
from nommc.network.check import read_network
from nommc.network.expr import Sequence
from nommc.network.model import Variable
from nommc.runtime import archive, shards
from nommc.runtime.chain import Chain
from nommc.runtime.driver import Driver
from nommc.runtime.pieces import Piece
from nommc.runtime.priors import Hyper, set_parameters
from nommc.runtime.regressed import Regressed
from nommc.runtime.setup import Settings, open_chain, whole_number
from nommc.runtime.start import check_possible, checked_state

PathLike = str | os.PathLike[str]
Contents = tuple[dict[str, Any], dict[str, np.ndarray]]
MOST_SWEEPS = (1 << 62) - 1


@dataclass
class Run:
    """All that a fit is."""

    script: str
    settings: Settings
    driver: Driver
    target: int = 0
    """The sweeps asked for so far."""
    notices: tuple[str, ...] = ()
    names: dict[str, dict[str, str]] = field(default_factory=dict)
    """What people call the topics: by variable or node, and then by topic."""

    def all_notices(self) -> tuple[str, ...]:
        """With those that learning has added."""
        hypers = self.driver.chain.sources.hypers.values()
        later = [notice for hyper in hypers if isinstance(hyper, Regressed) for notice in hyper.notices]
        return (*self.notices, *(notice for notice in later if notice not in self.notices))


def assign(chain: Chain, given: Mapping[str, object], possible: bool = True) -> None:
    """Gives the chain a state from outside. With `possible`, it must have a positive probability too."""
    state = checked_state(chain.columns, given)
    if possible:
        check_possible(replace(chain.columns, state=state), chain.sources.geometries, chain.sources.hypers)
    chain.assign(state)


def checkpoint_path(path: PathLike | None, seconds: object, sharded: bool = False) -> str | None:
    """Raises now what the first checkpoint would raise later."""
    if path is None:
        return None
    if not (isinstance(seconds, Real) and float(seconds) >= 0):
        raise ScriptError(f"checkpoint_every must be a number of seconds, not {seconds!r:.40}")
    shards.check_target(path, sharded)
    return os.path.expanduser(path)


def describe(run: Run, corpus: Corpus, groups: Mapping[Sequence, int]) -> Contents:
    """All that is saved but the state."""
    chain = run.driver.chain
    corpus_header, corpus_arrays = pack(corpus)
    header = {
        "script": run.script,
        "settings": asdict(run.settings),
        "groups": {",".join(sequence): count for sequence, count in groups.items()},
        "seeded": sorted(chain.plan.facts.seeded),
        "vectors": sorted(chain.plan.facts.vectors),
        "sweeps": run.driver.sweeps,
        "target": run.target,
        "notices": list(run.all_notices()),
        "names": run.names,
        "corpus": corpus_header,
    }
    arrays = {f"corpus/{name}": array for name, array in corpus_arrays.items()}
    for name, hyper in chain.sources.hypers.items():
        arrays |= {f"priors/{name}/{key}": np.asarray(value) for key, value in hyper.parameters().items()}
    arrays["trace"] = np.array(run.driver.trace, float).reshape(-1, 2)
    return header, arrays


def contents(run: Run) -> Contents:
    chain = run.driver.chain
    groups = {sequence: dealing.document_groups for sequence, dealing in chain.sources.dealings.items()}
    header, arrays = describe(run, chain.columns.corpus, groups)
    return header, arrays | {f"state/{name}": chain.state(name) for name in chain.stored}


def save(run: Run, path: PathLike) -> None:
    header, arrays = contents(run)
    if not shards.is_sharded(path):
        archive.write(os.path.expanduser(path), header, arrays)
        return
    columns, folder, names = run.driver.chain.columns, shards.make_folder(path), shards.new_names(1)
    documents = np.arange(len(columns.corpus.ids))
    pieces = [
        Piece(name, documents, columns.lengths(v.sequence), arrays.pop(_key(v)))
        for name, v in columns.network.variables.items()
        if shards.in_shards(v)
    ]
    shards.write(folder / names[0], pieces)
    shards.publish(folder, header, arrays, names)


def _key(variable: Variable) -> str:
    return f"corpus/values.{variable.name}" if variable.observed else f"state/{variable.name}"


def load(path: PathLike, threads: int | None) -> Run:
    place, sharded = Path(os.path.expanduser(path)), shards.is_sharded(path)
    header, arrays = archive.read(place / shards.OUTLINE if sharded else os.path.expanduser(path))
    with blaming_file(path):
        saved = Saved(header, arrays)
        if sharded:
            saved.add_values(shards.whole(place, shards.names_in(header), saved.network, saved.outline()))
        return rebuild(saved, threads)


@contextmanager
def blaming_file(path: PathLike) -> Iterator[None]:
    try:
        yield
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError) as fault:
        raise DataError(f"{path} is damaged: {type(fault).__name__}: {fault}") from fault
    except (DataError, ScriptError) as fault:
        raise DataError(f"cannot open {path}: {fault}") from fault


class Saved:
    def __init__(self, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        self.header, self.arrays, self.script = header, arrays, header["script"]
        self.network, self.settings = read_network(self.script, "its script"), Settings(**header["settings"])
        self.shapes: dict[str, Any] = {n: {} for n in header["seeded"]} | {
            n: [1.0] for n in header["vectors"]
        }
        """These stand-ins give each prior its shape, which the saved values then fill."""
        self.groups = {tuple(sequence.split(",")): count for sequence, count in header["groups"].items()}
        self.trace = [(int(sweep), float(value)) for sweep, value in arrays["trace"]]
        self.possible = bool(self.trace and np.isfinite(self.trace[-1][1]))
        """A random start may break a prior's zeros, but a chain that has left it behind never does again."""

    def under(self, folder: str) -> dict[str, np.ndarray]:
        return {name.removeprefix(folder): a for name, a in self.arrays.items() if name.startswith(folder)}

    def outline(self) -> Corpus:
        return unpack_outline(self.network, self.header["corpus"], self.under("corpus/"))

    def add_values(self, values: Mapping[str, np.ndarray]) -> None:
        """Completes an outline."""
        for name, flat in values.items():
            self.arrays[_key(self.network.variables[name])] = flat

    def restore_priors(self, hypers: Mapping[str, Hyper]) -> None:
        for name, hyper in hypers.items():
            set_parameters(
                name, hyper, {key: self.arrays[f"priors/{name}/{key}"] for key in hyper.parameters()}
            )

    def run(self, chain: Chain) -> Run:
        sweeps, target = (
            whole_number(name, self.header[name], 0, MOST_SWEEPS) for name in ("sweeps", "target")
        )
        driver = Driver(chain, self.settings.learn, sweeps, self.trace)
        names = {of: {t: str(n) for t, n in own.items()} for of, own in self.header.get("names", {}).items()}
        return Run(self.script, self.settings, driver, target, tuple(map(str, self.header["notices"])), names)


def rebuild(saved: Saved, threads: int | None, corpus: Corpus | None = None) -> Run:
    corpus = corpus or unpack(saved.network, saved.header["corpus"], saved.under("corpus/"))
    chain = open_chain(saved.network, corpus, saved.settings, saved.shapes, threads, [], saved.groups)
    saved.restore_priors(chain.sources.hypers)
    chain.refresh_priors()
    assign(chain, saved.under("state/"), saved.possible)
    return saved.run(chain)
