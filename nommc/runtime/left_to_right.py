"""Drives the left-to-right kernel over new documents."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from nommc.data.corpus import Corpus
from nommc.data.ragged import owners
from nommc.emit.kernel import LOCKSTEP
from nommc.emit.reading import LOGITS
from nommc.network.expr import Sequence
from nommc.network.model import DOCUMENT_RANGE, Network
from nommc.runtime.chain import Chain
from nommc.runtime.driver import interruptibly
from nommc.runtime.folding import fold_in
from nommc.runtime.logistic_normal import LogisticNormal
from nommc.runtime.saving import Run
from nommc.runtime.setup import whole_number

PARTICLES = 20
RESAMPLE = 256
"""Up to this length a document is resampled whole; beyond it, the time is linear in the length."""


@dataclass(frozen=True)
class Effort:
    particles: int = PARTICLES
    resample: int = RESAMPLE
    """Earlier positions to draw again for each particle, in rotation. With 0, each particle reads the
    document once by itself."""

    def __post_init__(self) -> None:
        whole_number("particles", self.particles, 1, 1 << 31)
        whole_number("resample", self.resample, 0, 1 << 62)


@dataclass(frozen=True)
class Steps:
    """The log probability of each new position, given those before it in its document."""

    documents: np.ndarray
    """Each document's sum."""
    lowest: np.ndarray
    """Those of the lowest sequence that has hidden variables."""
    sequence: Sequence
    keys: np.ndarray
    """What seeded each document. With the same keys, a document's beginning gets the same estimates."""


def left_to_right(
    run: Run, part: Network, corpus: Corpus, effort: Effort, keys: np.ndarray | None = None
) -> Steps:
    trained = run.driver.chain
    chain = fold_in(trained, corpus, run.settings, part)
    levels = [step.block.sequence for step in chain.plan.passes if step.arrival]
    starts, step_levels = _steps(chain, levels)
    keys = chain.sources.dealings[levels[0]].streams if keys is None else keys
    # A page of np.zeros would fault twice: when it is read, and when it is written.
    sums, scales = np.full((2, len(step_levels)), 0.0)
    arrays = {"step_starts": starts, "step_levels": step_levels, "step_sums": sums, "step_scales": scales}
    for name, array in (arrays | {"document_keys": keys}).items():
        chain.control(name, array)
    for prior, _ in chain.explicit():
        _bind_logits(chain, prior)
    learns = _learning(chain, trained, levels)
    _run(chain, starts, learns, effort)
    _run(chain, starts, ~learns, Effort(1, 0))
    lengths, totals = np.diff(starts), np.zeros(len(learns))
    sums /= np.repeat(np.where(learns, effort.particles, 1.0), lengths)
    with np.errstate(divide="ignore"):
        logs = np.add(np.log(sums, out=sums), scales, out=sums)
    totals[lengths > 0] = np.add.reduceat(logs, starts[:-1][lengths > 0])
    totals = totals[len(learns) - len(corpus.ids) :]
    return Steps(totals, logs[step_levels == len(levels) - 1], levels[-1], keys)


def _steps(chain: Chain, levels: list[Sequence]) -> tuple[np.ndarray, np.ndarray]:
    """The order of arrival, in which a position comes just before those below it."""
    columns = chain.columns
    starts = np.asarray(sum(columns.starts(level) for level in levels), np.int64)
    step_levels = np.full(starts[-1], len(levels) - 1, np.int16)
    for number, level in enumerate(levels[:-1]):
        before = [columns.corpus.ancestors(level, len(upper)) + 1 for upper in levels[:number]]
        before += [columns.starts(lower, len(level))[:-1] for lower in levels[number:]]
        step_levels[np.sum(before, 0)] = number
    return starts, step_levels


def _bind_logits(chain: Chain, prior: LogisticNormal) -> None:
    geometry, name = prior.geometry, prior.geometry.table.name
    each, outcomes = len(prior.documents) // len(chain.columns.corpus.ids), prior.outcomes

    def cells(role: str) -> np.ndarray:
        array, found = chain.array(name, role), np.full(prior.shape, -1)
        items, at = geometry.grid(np.arange(array.size).reshape(array.shape), getattr(geometry.table, role))
        found[tuple(at[axis] for axis in range(found.ndim))] = items
        return found

    slots = chain.threads * LOCKSTEP * each
    parts = {
        part: getattr(prior, part)
        for part in ("outcomes", "pattern", "means", "kappa", "precision", "allowed", "logits")
    }
    parts |= {"each": each, "rows": np.argsort(prior.documents, kind="stable")}
    parts |= {"count_cells": cells("counts"), "prior_cells": cells("prior")}
    parts |= {
        "scratch": np.zeros((4 * slots + 6 * 16 * chain.threads) * outcomes),
        "slot_allowed": np.zeros(slots * outcomes),
    }
    parts |= dict.fromkeys(("slot_keys", "slot_pattern"), np.zeros(slots))
    for part, (dtype, _) in LOGITS.items():
        if parts[part] is not None:
            chain.control(
                f"{part} of {name}", np.array(parts[part], dtype, order="C") if dtype else parts[part]
            )


def _learning(chain: Chain, trained: Chain, levels: list[Sequence]) -> np.ndarray:
    """The documents in which earlier positions say something about later ones. In the others, such as those
    of known authors whose topics are fixed, one prediction of each position is exact."""
    network, corpus, known = chain.plan.network, chain.columns.corpus, trained.columns.sizes
    lagged = any(r.lag and not network.variables[r.name].observed for e in network.edges for r in e.reads())
    owned = any(table.document_axis is not None for table in chain.plan.tables.values())
    linked = any(variable.range == DOCUMENT_RANGE for variable in network.hidden)
    learns = np.full(len(corpus.ids), lagged or owned or linked or len(levels) > 1)
    for name, members in corpus.sets.items():
        learns[owners(members.offsets)[members.values >= known[network.data[name].range or ""]]] = True
    for name, values in corpus.values.items():
        variable = network.variables[name]
        if variable.range:
            learns[corpus.ancestors(variable.sequence)[values >= known[variable.range]]] = True
    return learns


def _run(chain: Chain, starts: np.ndarray, chosen: np.ndarray, effort: Effort) -> None:
    lengths = np.diff(starts) * chosen
    queue = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)].astype(np.int64)
    if not len(queue):
        return
    readings, particles = (1, effort.particles) if effort.resample else (effort.particles, 1)
    counts = {"readings": readings, "particles": particles, "resample": effort.resample, "queued": len(queue)}
    for name, count in counts.items():
        chain.control(name, int(count))
    chain.control("queue", queue)
    chain.control("taken", np.zeros(1, np.int64))
    interruptibly(chain, lambda _: chain.sweep(0))
