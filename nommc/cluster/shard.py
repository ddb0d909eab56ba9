"""A worker's share of a chain. The functions that take a `Member` are what the client asks of it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nommc.analysis.topics import Shares
from nommc.cluster import sparse
from nommc.cluster.division import Assignment, bounds, digest
from nommc.cluster.exchange import Exchange
from nommc.cluster.mesh import Mesh
from nommc.cluster.roles import dealt_with, role_of
from nommc.cluster.statistics import Statistics, measure
from nommc.cluster.team import Member
from nommc.data import ragged
from nommc.errors import ClusterError, DataError
from nommc.network.check import read_network
from nommc.network.expr import DOCUMENTS, Sequence
from nommc.network.model import DOCUMENT_RANGE
from nommc.plan.planner import Plan, make_plan
from nommc.runtime import saving, shards
from nommc.runtime.atomic import replacing
from nommc.runtime.cells import one_cell, sort_cells, words_of
from nommc.runtime.chain import Chain, check_memory
from nommc.runtime.columns import Columns
from nommc.runtime.dirichlet import Dirichlet
from nommc.runtime.geometry import Geometry
from nommc.runtime.memory import release
from nommc.runtime.pieces import Piece, assemble
from nommc.runtime.setup import start_chain
from nommc.runtime.sources import Sources


@dataclass(frozen=True)
class _Held(Sources):
    rank: int
    workers: int

    def first_group(self, sequence: Sequence, dealt: bool) -> int:
        return int(bounds(self.document_groups(sequence, dealt), self.workers)[self.rank])

    def held_groups(self, sequence: Sequence, dealt: bool) -> int:
        return int(np.diff(bounds(self.document_groups(sequence, dealt), self.workers))[self.rank])

    def drawn(self, table: str, sequence: Sequence) -> int:
        """Always, so that a pass ends with this worker's own counts, which are then added up."""
        return 1


@dataclass(frozen=True)
class Shard:
    chain: Chain
    exchange: Exchange
    documents: np.ndarray

    def sweep(self, number: int) -> None:
        self.chain.sweep(number)
        if self.exchange.failure:
            raise self.exchange.failure

    def piece(self, name: str) -> Piece:
        columns = self.chain.columns
        variable = columns.network.variables[name]
        values = columns.corpus.values[name] if variable.observed else self.chain.state(name)
        return Piece(name, self.documents, columns.lengths(variable.sequence), values)


def hold(member: Member, pieces: list[Piece]) -> None:
    member.pieces += pieces


def read_shards(member: Member, paths: list[Path]) -> None:
    member.pieces += [piece for path in paths for piece in shards.read(path)]


def count_values(member: Member, sizes: Mapping[str, int]) -> dict[str, np.ndarray]:
    """How often each label occurs in the pieces. This is also where a saved one is checked."""
    counts = {name: np.zeros(size, np.int64) for name, size in sizes.items()}
    for piece in member.pieces:
        if piece.variable in sizes and len(piece.values):
            if piece.values.min() < 0 or piece.values.max() >= sizes[piece.variable]:
                raise DataError(f"the values of {piece.variable} are out of range")
            counts[piece.variable] += ragged.tally(piece.values, sizes[piece.variable])
    return counts


def _shuffled(member: Member, name: str, holder: np.ndarray) -> Iterator[Piece]:
    """Sends each document's values to its worker, and gives those of this one."""
    mesh, own = member.mesh, [piece for piece in member.pieces if piece.variable == name]
    member.pieces = [piece for piece in member.pieces if piece.variable != name]
    while own:
        for block in own.pop().blocks():
            if not 0 <= block.documents.min() <= block.documents.max() < len(holder):
                raise DataError(f"the shards of {name} do not match the documents")
            ranks = holder[block.documents]
            for rank in np.unique(ranks[block.lengths > 0]).tolist():
                part = block.only(ranks == rank)
                if rank == mesh.rank:
                    yield part
                else:
                    mesh.send(rank, part.documents.tobytes(), part.lengths.tobytes(), part.values.tobytes())
    for peer in mesh.peers:
        mesh.send(peer)
    for peer in mesh.peers:
        while parts := mesh.receive(peer):
            yield Piece(
                name, *(np.frombuffer(*each) for each in zip(parts, ("int64", "int64", "int32"), strict=True))
            )


def start(member: Member, given: Assignment, fresh: bool, possible: bool) -> None:
    """Builds the kernel for this CPU, and gives it the pieces' state or, if `fresh`, the first one."""
    with member.mesh.together():
        network = read_network(given.script, "the script")
        plan = make_plan(network, given.sizes, given.settings.sampler, given.facts)
        if digest(plan) != given.kernel:
            raise ClusterError("a worker has another version of nommc than the client")
        outline = Columns(network, given.corpus, {**given.sizes, DOCUMENT_RANGE: len(given.documents)})

        def values(name: str) -> np.ndarray:
            sequence = network.variables[name].sequence
            pieces = _shuffled(member, name, given.holders[dealt_with(plan, sequence)])
            return assemble(name, given.documents, outline.lengths(sequence), pieces)

        below = (name for name, v in network.variables.items() if v.observed and v.sequence != DOCUMENTS)
        corpus = replace(
            given.corpus, values={**given.corpus.values, **{name: values(name) for name in below}}
        )
        release()
        chain = _chain(plan, replace(outline, corpus=corpus), given, member.mesh, member.threads)
        release()
        if fresh:
            start_chain(chain, given.documents)
        else:
            saving.assign(
                chain, {variable.name: values(variable.name) for variable in network.hidden}, possible
            )
        exchange = Exchange(chain, member.mesh, given.borders)
        exchange.start()
        chain.on_phase(exchange)
        member.shard, member.pieces = Shard(chain, exchange, given.documents), []


def _chain(plan: Plan, columns: Columns, given: Assignment, mesh: Mesh, threads: int) -> Chain:
    geometries = {name: Geometry(table, columns) for name, table in plan.tables.items()}
    check_memory(plan, columns, geometries)
    dealings = {sequence: one_cell(columns.corpus.length(sequence)) for sequence in plan.network.sequences}
    for sequence, groups in given.groups.items():
        dealings[sequence] = sort_cells(
            groups, columns.lengths(sequence), words_of(plan, columns, sequence), threads
        )
    sources = _Held(columns, geometries, dealings, dict(given.priors), mesh.rank, mesh.size)
    return Chain(plan, sources, given.settings.seed, threads)


def sweep(
    member: Member, numbers: range, priors: Mapping[str, Dirichlet], measured: bool
) -> tuple[int, Statistics | None]:
    """Takes any new priors, and gives the bytes that it sent to other workers."""
    shard, sent = member.shard, member.mesh.sent
    with member.mesh.together():
        for name, prior in priors.items():
            shard.chain.sources.hypers[name].restore(prior.parameters())
        if priors:
            shard.chain.refresh_priors()
        for number in numbers:
            shard.sweep(number)
    return member.mesh.sent - sent, measure(shard.chain, shard.exchange) if measured else None


def piece_of(member: Member, name: str, below: int) -> Piece:
    """Of the documents whose numbers are below that."""
    piece: Piece = member.shard.piece(name)
    return piece.only(piece.documents < below)


def tables(member: Member) -> dict[tuple[str, str], tuple[np.ndarray, bytes]]:
    """This worker's part of the arrays that belong to no document: its rows, and their counts packed."""
    chain, exchange, found = member.shard.chain, member.shard.exchange, {}
    for name, table in chain.plan.tables.items():
        for role in ("counts", "totals") if role_of(chain.plan, table) != "staying" else ():
            array = np.atleast_1d(chain.array(name, role))
            rows = np.arange(len(array) * (member.mesh.rank == 0))
            if role == "counts" and name in exchange.rings:
                rows = exchange.rings[name].words_at_home[member.mesh.rank]
            found[name, role] = rows, sparse.pack(array, rows)
    return found


def write_shard(member: Member, path: Path) -> None:
    variables = member.shard.chain.plan.network.variables
    shards.write(path, (member.shard.piece(name) for name, v in variables.items() if v.sequence != DOCUMENTS))


def proportions(member: Member, variable: str | None, samples: range, kept: np.ndarray) -> np.ndarray:
    """The mean over the states after those sweeps, the first of which is done. The chain is put back."""
    shard, total = member.shard, np.zeros(())
    backup = {name: values.copy() for name, values in shard.chain.stored.items() if len(samples) > 1}
    with member.mesh.together():
        for number in range(samples[0], samples[-1] + 1):
            if number > samples[0]:
                shard.sweep(number)
            if number in samples:
                shares = Shares(shard.chain, variable)
                shares.add()
                total = total + shares.values()[kept]
        if backup:
            shard.chain.go_back(backup)
            shard.exchange.start()
    return np.asarray(total / len(samples))


def write_proportions(
    member: Member,
    variable: str | None,
    samples: range,
    kept: np.ndarray,
    path: Path,
    names: list[str],
    as_text: bool,
) -> None:
    import pyarrow
    import pyarrow.parquet

    values, ids = proportions(member, variable, samples, kept), member.shard.chain.columns.corpus.ids
    own = [str(ids[row]) if as_text else ids[row] for row in np.flatnonzero(kept)]
    columns = [pyarrow.array(own, "string" if as_text else "int64"), *values.T]
    with replacing(path) as file:
        pyarrow.parquet.write_table(pyarrow.table(columns, ["id", *names]), file)
