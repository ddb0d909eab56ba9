"""A compiled kernel, bound to a corpus and a state."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from nommc.derive.events import tally_of
from nommc.emit.fields import Field, role_type, state_type
from nommc.emit.kernel import emit
from nommc.network.expr import Leaf, Sequence
from nommc.plan.planner import Plan
from nommc.runtime.build import build, open_library
from nommc.runtime.columns import Columns
from nommc.runtime.geometry import Geometry
from nommc.runtime.logistic_normal import LogisticNormal
from nommc.runtime.memory import LINE, allocate, require
from nommc.runtime.regressed import Regressed
from nommc.runtime.sources import Sources

MOST_THREADS = 256
BYTES_A_VALUE = 24
"""For each position of each variable: its columns, the copy that an interrupted sweep goes back to, and
the room to sort them."""
INTERFACE = """
int64_t nomm_lane_bytes(void);
void nomm_recount(const Chain *);
void nomm_sweep(const Chain *, int);
"""


@lru_cache(maxsize=64)
def _load(library: Path, members: str) -> tuple[Any, Any]:
    return open_library(library, f"typedef struct {{ {members} }} Chain; {INTERFACE}")


def most_candidates(plan: Plan, columns: Columns) -> int:
    def count(name: str) -> int:
        variable = plan.network.variables[name]
        if variable.within:
            return int(np.diff(columns.corpus.sets[variable.within].offsets).max(initial=1))
        return columns.sizes[variable.range or ""]

    return max(prod(map(count, step.block.variables)) for step in plan.passes)


def check_memory(plan: Plan, columns: Columns, geometries: Mapping[str, Geometry]) -> None:
    shared = {name for step in plan.passes for name, how in step.sharing.access.items() if how == "shared"}
    positions = sum(columns.corpus.length(variable.sequence) for variable in plan.network.variables.values())
    needs = {
        "the tokens": float(BYTES_A_VALUE * positions),
        "a draw's candidates": 16.0 * most_candidates(plan, columns),
    }
    for name, geometry in geometries.items():
        table = geometry.table
        # One more byte an item finds the counts that are not zero.
        item = (
            40
            if table.kind == "normal"
            else np.dtype(role_type(table, "counts")).itemsize + 1 + 4 * (name in shared)
        )
        needs[f"the table {name}"] = float(item * geometry.items(table.counts))
    require(needs, "Use smaller sizes, or fewer terms or documents.")


class Chain:
    def __init__(self, plan: Plan, sources: Sources, seed: int, threads: int) -> None:
        self.plan, self.sources, self.columns = plan, sources, sources.columns
        kernel = emit(plan)
        members = " ".join(f"{'void *' if f.dtype else 'int64_t '}f{n};" for n, f in enumerate(kernel.fields))
        self._ffi, self._library = _load(build(kernel.files), members)
        self._struct = self._ffi.new("Chain *")
        self._fields = {(field.kind, field.args): (f"f{n}", field) for n, field in enumerate(kernel.fields)}
        self._arrays: dict[tuple[str, tuple[Any, ...]], np.ndarray] = {}
        for field in kernel.fields:
            if field.kind != "control":
                self._bind(field.kind, field.args, self._make(field))
        for dealing in sources.dealings.values():
            dealing.lighten()
        self.threads_allowed = threads
        self.threads = min(threads, MOST_THREADS, max(d.document_groups for d in sources.dealings.values()))
        each = -(-(self._library.nomm_lane_bytes() + 16 * most_candidates(plan, self.columns)) // LINE) * LINE
        self._bind("control", ("workspace",), allocate((self.threads * each // 8,), "float64"))
        self.control("workspace_bytes", each)
        self.control("seed", seed)
        self.seed, self.latest = seed, 0
        """With the number of the latest sweep, the seed fixes what is drawn after it."""
        for hyper in sources.hypers.values():
            if isinstance(hyper, Regressed):
                hyper.threads = threads
        self.stored = {v.name: self._arrays["state", (v.name,)] for v in plan.network.hidden}
        """The hidden variables as the kernel holds them."""

    def _make(self, field: Field) -> np.ndarray | int:
        args: tuple[Any, ...] = field.args
        if field.kind == "state":
            length = self.sources.positions(self.plan.network.variables[args[0]].sequence)
            return allocate((length,), state_type(self.plan, args[0]))
        if field.kind == "array":
            array = allocate(self.sources.shape(*args), field.dtype or "")
            self.sources.fill(array, *args)
            return array
        if field.kind == "column":
            array = allocate((self.sources.positions(args[0]),), field.dtype or "")
            self.sources.dealings[args[0]].store_in(array, self.columns.leaf(args[1], args[0]))
            return array
        value = getattr(self.sources, field.kind)(*args)
        if field.dtype is None:
            return int(value)
        array = allocate(value.shape, field.dtype)
        array[...] = value
        return array

    def _bind(self, kind: str, args: tuple[Any, ...], value: np.ndarray | int) -> None:
        if isinstance(value, np.ndarray):
            self._arrays[kind, args] = value
            value = self._ffi.cast("void *", value.ctypes.data)
        setattr(self._struct, self._fields[kind, args][0], value)

    def control(self, name: str, value: np.ndarray | int) -> None:
        self._bind("control", (name,), value)

    def on_phase(self, exchange: Callable[[int, int], None]) -> None:
        """A sweep then calls `exchange(pass, round)` after each round, and with -1 after each pass."""
        self._exchange = self._ffi.callback("void(int64_t, int64_t)", exchange)
        self.control("exchange", self._ffi.cast("void *", self._exchange))

    def array(self, table: str, role: str) -> np.ndarray:
        return self._arrays["array", (table, role, None)]

    def arrays(self, table: str, role: str) -> list[np.ndarray]:
        """The table's arrays of that role: none, one, or one for each sequence."""
        return [
            array
            for (kind, args), array in self._arrays.items()
            if kind == "array" and args[:2] == (table, role)
        ]

    def refresh_priors(self) -> None:
        for (kind, args), array in self._arrays.items():
            if kind == "array" and "prior" in args[1]:
                self.sources.fill(array, *args)
            elif kind == "normal":
                array[...] = self.sources.normal(*args)
            elif kind == "regression" and args[1] in ("coefficients", "precision"):
                array[...] = self.sources.regression(*args)

    def state(self, name: str) -> np.ndarray:
        variable = self.plan.network.variables[name]
        values = self.sources.dealings[variable.sequence].restore(self.stored[name], "int32")
        return self.columns.members_of(name, values) if variable.within else values

    def current(self) -> Columns:
        state = {variable.name: self.state(variable.name) for variable in self.plan.network.hidden}
        return Columns(self.plan.network, self.columns.corpus, self.columns.sizes, state)

    def assign(self, state: Mapping[str, np.ndarray]) -> None:
        """Takes a whole state that is known to be valid."""
        for variable in self.plan.network.hidden:
            values = state[variable.name]
            values = self.columns.slots_of(variable.name, values) if variable.within else values
            self.sources.dealings[variable.sequence].store_in(self.stored[variable.name], values)
        self.recount()

    def room_for_state(self) -> dict[str, np.ndarray]:
        """Arrays as narrow as can hold a copy of `stored`."""
        small = {
            v.name for v in self.plan.network.hidden if not v.within and self.plan.sizes[v.range or ""] <= 128
        }
        return {name: np.empty_like(a, np.int8 if name in small else None) for name, a in self.stored.items()}

    def go_back(self, stored: Mapping[str, np.ndarray]) -> None:
        """Takes a state in the kernel's own order, as copied from `stored`."""
        for name, values in self.stored.items():
            np.copyto(values, stored[name])
        self.recount()

    def recount(self) -> None:
        self._library.nomm_recount(self._struct)

    def sweep(self, number: int) -> None:
        """Sweep 0 is a climb's, and leaves the logits of logistic-normal nodes alone."""
        self.latest = number
        if number:
            self.redraw_logits(number)
        self.control("sweep", number)
        self._library.nomm_sweep(self._struct, self.threads)

    def explicit(self) -> Iterator[tuple[LogisticNormal, np.ndarray]]:
        """Each logistic-normal prior, with its node's counts."""
        for hyper in self.sources.hypers.values():
            if isinstance(hyper, LogisticNormal):
                yield hyper, hyper.counts_of(self.array(hyper.geometry.table.name, "counts"))

    def redraw_logits(self, sweep: int, steps: int = 1) -> None:
        for number, (prior, counts) in enumerate(self.explicit()):
            prior.redraw(counts, self.seed, sweep, number, steps)
            for array in self.arrays(prior.geometry.table.name, "prior"):
                prior.fill(array)

    def random(self, purpose: int) -> np.random.Generator:
        """For what Python draws after the latest sweep."""
        return np.random.default_rng([self.seed, self.latest, purpose])

    def shares(self, variable: str) -> np.ndarray:
        """Each document's shares of a variable that a regression or an empirical node reads."""
        geometry = self.sources.geometries[tally_of(variable)]
        counts = geometry.unpadded(self.array(geometry.table.name, "counts"), geometry.table.counts)
        return np.asarray(counts / np.maximum(counts.sum(1, keepdims=True), 1))

    def column(self, sequence: Sequence, leaf: Leaf) -> np.ndarray:
        """An observed value at each stored position."""
        bound = self._arrays.get(("column", (sequence, leaf)))
        return self.sources.column(sequence, leaf) if bound is None else bound
