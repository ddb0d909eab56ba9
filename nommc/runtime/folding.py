"""A chain over new documents, with all that they share with the training corpus held at its estimate.

Each document is a cell whose random stream follows from its own content, so its result does not depend on
the batch it comes in.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from nommc.data.corpus import Corpus, Members
from nommc.emit.fields import NORMAL_SUMS
from nommc.emit.memo import remembered
from nommc.network.expr import DOCUMENT, DOCUMENTS, Var
from nommc.network.model import DOCUMENT_RANGE, Network
from nommc.network.sizes import check_sizes
from nommc.plan.planner import make_plan
from nommc.plan.sharing import frozen_access, is_still
from nommc.runtime.cells import cell_a_document
from nommc.runtime.chain import Chain, check_memory
from nommc.runtime.columns import Columns
from nommc.runtime.dirichlet import Dirichlet
from nommc.runtime.dmr import Dmr
from nommc.runtime.geometry import Cells, Geometry
from nommc.runtime.logistic_normal import LogisticNormal
from nommc.runtime.priors import Hyper, nodes_of
from nommc.runtime.setup import Settings
from nommc.runtime.sources import Sources
from nommc.runtime.start import first_state

_planned = remembered(make_plan)
"""A plan does not follow the sizes that the data set, so one serves every batch."""


def fold_in(trained: Chain, corpus: Corpus, settings: Settings, part: Network | None = None) -> Chain:
    """The new documents are the chain's last. Given a part of the network, the kernel reads them from left
    to right under that part alone."""
    network = part or trained.plan.network
    if any(item.kind == "links" for item in network.data.values()):
        corpus = _after_empty(network, corpus, trained.columns.corpus)
    sizes = dict(trained.columns.sizes) | corpus.sizes()
    check_sizes(network, sizes)
    columns = Columns(network, corpus, sizes)
    facts = replace(
        trained.plan.facts, longest_document=None, narrow=frozenset(), frozen=True, reading=part is not None
    )
    fixed = {name: size for name, size in sizes.items() if _is_fixed(network, name)}
    plan = replace(_planned(network, fixed, settings.sampler, facts), sizes=sizes)
    geometries = {name: Geometry(table, columns) for name, table in plan.tables.items()}
    check_memory(plan, columns, geometries)
    hypers = {
        name: _carried(
            hyper, geometries.get(nodes_of(network, name)[0].name), corpus, network.priors[name].design
        )
        for name, hyper in trained.sources.hypers.items()
        if name in network.priors
    }
    keys = _fingerprints(columns, trained.columns)
    for hyper in hypers.values():
        if isinstance(hyper, LogisticNormal):
            hyper.key(keys)
    dealings = {
        sequence: cell_a_document(columns, sequence, keys.astype(np.uint64)) for sequence in network.sequences
    }
    chain = Chain(
        plan, Sources(columns, geometries, dealings, hypers), settings.seed, trained.threads_allowed
    )
    for name, table in plan.tables.items():
        if frozen_access(table) == "shared":
            _freeze(chain, trained, name)
    chain.assign(first_state(columns, geometries, hypers, settings.seed, keys))
    return chain


def _is_fixed(network: Network, name: str) -> bool:
    return name in network.ranges and not (network.ranges[name].from_data or network.ranges[name].per)


def _after_empty(network: Network, corpus: Corpus, trained: Corpus) -> Corpus:
    """Links number the training documents, so an empty stand-in for each goes first."""
    count = len(trained.ids)

    def shifted(offsets: np.ndarray) -> np.ndarray:
        return np.concatenate([np.zeros(count, np.int64), offsets])

    def led(values: np.ndarray) -> np.ndarray:
        return np.concatenate([np.zeros(count, values.dtype), values])

    sets = {name: replace(members, offsets=shifted(members.offsets)) for name, members in corpus.sets.items()}
    for name in {v.within for v in network.hidden if v.within and v.sequence == DOCUMENTS}:
        # A variable of the document itself is drawn even in an empty one, and needs a member to draw.
        own = corpus.sets[name]
        offsets = np.concatenate([np.arange(count), own.offsets + count])
        sets[name] = Members(offsets, led(own.values), np.concatenate([np.ones(count), own.weights]))
    return replace(
        corpus,
        ids=trained.ids + corpus.ids,
        offsets={
            sequence: shifted(at) if len(sequence) == 2 else at for sequence, at in corpus.offsets.items()
        },
        values={
            name: led(v) if network.variables[name].sequence == DOCUMENTS else v
            for name, v in corpus.values.items()
        },
        sets=sets,
        designs={
            name: replace(design, pattern=led(design.pattern)) for name, design in corpus.designs.items()
        },
    )


def scramble(bits: np.ndarray) -> np.ndarray:
    """MurmurHash3's finaliser, in place. Integer arithmetic is the same on every machine."""
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        bits ^= bits >> np.uint32(shift)
        bits *= np.uint32(factor)
    return bits


def _fingerprints(columns: Columns, trained: Columns) -> np.ndarray:
    """A hash of each document's known labels. The numbers of unseen ones depend on the batch."""
    count = len(columns.corpus.ids)
    prints = np.zeros(count, np.uint32)
    for name, values in columns.corpus.values.items():
        variable = columns.network.variables[name]
        if variable.range and values.dtype.kind == "i":
            bits = scramble(columns.places(variable.sequence, 1).view(np.uint32) + np.uint32(1))
            bits += np.minimum(values, trained.sizes[variable.range]).astype(np.uint32)
            sums = np.concatenate([np.zeros(1, np.uint32), np.cumsum(scramble(bits), dtype=np.uint32)])
            prints = scramble(prints + np.diff(sums[columns.starts(variable.sequence)]))
    return prints


def _carried(hyper: Hyper, geometry: Geometry | None, corpus: Corpus, design: str | None) -> Hyper:
    """The trained prior for the new rows. A group that training never saw gets the mean of the others."""
    if isinstance(hyper, LogisticNormal) and geometry:
        return hyper.carried(corpus.designs[design or ""], geometry)
    if isinstance(hyper, Dmr):
        return Dmr(replace(corpus.designs[design or ""], fields=()), hyper.coefficients, hyper.sigma)
    if not isinstance(hyper, Dirichlet) or geometry is None:
        return hyper
    values = hyper.values
    for axis, (group, (_, count)) in enumerate(geometry.groups.items()):
        known = (
            0
            if group.axis == geometry.table.document_axis and not group.by
            else min(count, values.shape[axis])
        )
        mean = np.repeat(values.mean(axis, keepdims=True), count - known, axis)
        values = np.concatenate([values.take(np.arange(known), axis), mean], axis)
    if values.shape[-1] > 1:
        values = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, geometry.extents[-1] - values.shape[-1])])
    return replace(hyper, values=values)


def _freeze(chain: Chain, trained: Chain, name: str) -> None:
    new, old = chain.sources.geometries[name], trained.sources.geometries[name]
    table = new.table
    packed = any(dim.packing for dim in (*table.counts, *table.totals))
    alike = not packed and (table.counts, new.extents) == (old.table.counts, old.extents)

    def add_trained(array: np.ndarray, role: str) -> None:
        layout = table.totals if role == "totals" else table.counts
        if alike:
            np.add(array, trained.array(name, role), out=array, dtype=array.dtype)
            return
        cells, values = old.nonzero(
            trained.array(name, role), old.table.totals if role == "totals" else old.table.counts
        )
        for axis, index in cells.items():
            if getattr(table.indices(axis)[0], "lag", 0):  # the start row comes after the labels
                cells[axis] = np.where(index == old.extents[axis] - 1, new.extents[axis] - 1, index)
        new.scatter(array, layout, cells, values)

    if table.kind == "normal":
        for role in NORMAL_SUMS:
            add_trained(chain.array(name, role), role)
        return
    prior = chain.sources.dirichlet(name)
    live, items = new.grid(chain.array(name, "live"), table.counts)
    live[...] = prior.at(new.prior_groups(items), items[table.outcome])
    add_trained(chain.array(name, "live"), "counts")
    if any(step.sparse and step.sparse.factor.event.node == name for step in chain.plan.passes):
        add_trained(chain.array(name, "counts"), "counts")
    totals = np.zeros(new.shape(table.totals))
    add_trained(totals, "totals")
    scale, cells = new.grid(chain.array(name, "scale"), table.totals)
    scale[...] = 1 / (
        new.unpadded(totals, table.totals) + prior.row_sums(new, new.prior_groups(cells), cells)
    )
    if is_still(table):
        live *= scale[tuple(items[dim.axes[0]] for dim in table.totals)]
    for owned in chain.arrays(name, "owned"):
        new.unpadded(owned, table.totals)[...] = _is_fresh(new, trained.columns, cells)


def _is_fresh(geometry: Geometry, trained: Columns, cells: Cells) -> np.ndarray:
    """Rows of an unseen author, or of a new document itself. One document has each, so it stays collapsed."""
    fresh = np.zeros((), bool)
    for axis, index in cells.items():
        expr = geometry.table.indices(axis)[0]
        name = geometry.network.variables[expr.name].range if isinstance(expr, Var) else None
        if name := DOCUMENT_RANGE if expr == DOCUMENT else name:
            fresh = fresh | ((index >= trained.sizes[name]) & (index < geometry.columns.sizes[name]))
    return fresh
