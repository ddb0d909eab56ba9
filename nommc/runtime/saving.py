"""A fit as plain data, and back. Nothing in a file is trusted: the kernels check no bound."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np

from nommc.data import pack, unpack
from nommc.errors import DataError, ScriptError
from nommc.network.check import read_network
from nommc.runtime import archive
from nommc.runtime.chain import Chain
from nommc.runtime.driver import Driver
from nommc.runtime.priors import set_parameters
from nommc.runtime.regressed import Regressed
from nommc.runtime.setup import Settings, open_chain, whole_number
from nommc.runtime.start import check_possible, checked_state

PathLike = str | os.PathLike[str]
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


def checkpoint_path(path: PathLike | None, seconds: object) -> str | None:
    """Raises now what the first checkpoint would raise later."""
    if path is None:
        return None
    if not (isinstance(seconds, Real) and float(seconds) >= 0):
        raise ScriptError(f"checkpoint_every must be a number of seconds, not {seconds!r:.40}")
    archive.check_writable(os.path.expanduser(path))
    return os.path.expanduser(path)


def save(run: Run, path: PathLike) -> None:
    chain = run.driver.chain
    corpus_header, corpus_arrays = pack(chain.columns.corpus)
    header = {
        "script": run.script,
        "settings": asdict(run.settings),
        "groups": {",".join(sequence): d.document_groups for sequence, d in chain.sources.dealings.items()},
        "seeded": sorted(chain.plan.facts.seeded),
        "vectors": sorted(chain.plan.facts.vectors),
        "sweeps": run.driver.sweeps,
        "target": run.target,
        "notices": list(run.all_notices()),
        "names": run.names,
        "corpus": corpus_header,
    }
    arrays = {f"corpus/{name}": array for name, array in corpus_arrays.items()}
    arrays |= {f"state/{name}": chain.state(name) for name in chain.stored}
    for name, hyper in chain.sources.hypers.items():
        arrays |= {f"priors/{name}/{key}": np.asarray(value) for key, value in hyper.parameters().items()}
    arrays["trace"] = np.array(run.driver.trace, float).reshape(-1, 2)
    archive.write(os.path.expanduser(path), header, arrays)


def load(path: PathLike, threads: int | None) -> Run:
    header, arrays = archive.read(os.path.expanduser(path))
    try:
        return _rebuild(header, arrays, threads)
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError) as fault:
        raise DataError(f"{path} is damaged: {type(fault).__name__}: {fault}") from fault
    except (DataError, ScriptError) as fault:
        raise DataError(f"cannot open {path}: {fault}") from fault


def _rebuild(header: dict[str, Any], arrays: dict[str, np.ndarray], threads: int | None) -> Run:
    def under(folder: str) -> dict[str, np.ndarray]:
        return {name.removeprefix(folder): array for name, array in arrays.items() if name.startswith(folder)}

    network, settings = read_network(header["script"], "its script"), Settings(**header["settings"])
    corpus = unpack(network, header["corpus"], under("corpus/"))
    # These stand-ins give each prior its shape, which the saved values then fill.
    shapes: dict[str, Any] = {name: {} for name in header["seeded"]} | {
        name: [1.0] for name in header["vectors"]
    }
    groups = {tuple(sequence.split(",")): count for sequence, count in header["groups"].items()}
    chain = open_chain(network, corpus, settings, shapes, threads, [], groups)
    for name, hyper in chain.sources.hypers.items():
        set_parameters(name, hyper, {key: arrays[f"priors/{name}/{key}"] for key in hyper.parameters()})
    chain.refresh_priors()
    sweeps, target = (whole_number(name, header[name], 0, MOST_SWEEPS) for name in ("sweeps", "target"))
    trace = [(int(sweep), float(value)) for sweep, value in arrays["trace"]]
    # A random start may break a prior's zeros, but a chain that has left it behind never does again.
    assign(chain, under("state/"), possible=bool(trace and np.isfinite(trace[-1][1])))
    notices = tuple(map(str, header["notices"]))
    names = {of: {t: str(name) for t, name in own.items()} for of, own in header.get("names", {}).items()}
    driver = Driver(chain, settings.learn, sweeps, trace)
    return Run(header["script"], settings, driver, target, notices, names)
