"""Reads a partitioned corpus on the workers.

Each tokenises a run of the files and keeps the tokens. The client runs the ordinary reader on stand-ins for
them, which ask the workers for counts and tell them what to drop.
"""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import Any, TypeVar

import numpy as np

from nommc.cluster.team import Member, Team
from nommc.data import binding, ragged, roles
from nommc.data.cells import is_missing
from nommc.data.fields import Encoder, Field, shared_offsets
from nommc.data.files import members, on_disk
from nommc.data.formats import partitions_among, read_partition
from nommc.data.formula import parse_formula
from nommc.data.lexicon import Coded, Lexicon
from nommc.data.partitions import Request, Scattered, joined
from nommc.data.splitting import check_splittable, cut_documents
from nommc.data.table import Table, fold
from nommc.data.text import TextRules
from nommc.errors import DataError
from nommc.network.expr import DOCUMENTS
from nommc.network.model import Data, Network
from nommc.runtime.pieces import Piece

T = TypeVar("T")

SAMPLE = 100
"""Cells of each column, from which the reader tells which one holds the text."""
Files = Mapping[str, str]
"""Paths, by their names within the folder."""


def partitions(data: Any, format: str | None) -> dict[str, str]:
    """The files of a partitioned corpus, or none for any other data."""
    if not isinstance(data, str | os.PathLike) or not os.path.isdir(os.path.expanduser(data)):
        return {}
    found = partitions_among(members(on_disk(data)) or {}, format)
    return {name: os.path.abspath(file.name) for name, file in found.items()}


def nested(network: Network) -> list[Data]:
    """The observed variables below the documents."""
    variables = network.variables
    return [
        item
        for name, item in network.data.items()
        if name in variables and variables[name].sequence != DOCUMENTS
    ]


@dataclass(frozen=True)
class _Haul:
    """What the client hears of one worker's files."""

    tables: dict[str, Table]
    pieces: list[int]
    terms: dict[str, tuple[list[Any], bytearray]]
    levels: dict[str, list[np.ndarray]]


def _table(request: Request, name: str, path: str) -> Table:
    if not os.path.isfile(path):
        raise DataError(f"a worker cannot see {path}; the corpus must lie where every worker can read it")
    return read_partition(name, on_disk(path, request.options.encoding), request.options)


def _peek(member: Member, request: Request, files: Files) -> dict[str, str]:
    """The column of each data item, going by the first file that has documents."""
    table = next(filter(len, (_table(request, *file) for file in files.items())), None)
    bound = binding.bind(request.network, table, {}, request.columns, new=True) if table else {}
    return {item.name: bound.get(item.name) or item.column for item in binding.items(request.network)}


def _wanted(request: Request, columns: Mapping[str, str]) -> set[str]:
    """The columns whose cells the client reads."""
    network, below = request.network, nested(request.network)
    names = {columns[i.name] for i in binding.items(network) if i not in below or roles.is_set(network, i)}
    for design in request.recipe.designs.values():
        names |= parse_formula(design["formula"]).columns()
    return set(map(fold, (*names, request.id_column, binding.ID)))


def _encode(request: Request, table: Table, columns: Mapping[str, str]) -> tuple[list[Field], list[int]]:
    network, options, unit = request.network, request.options, request.recipe.split
    found = {item.name: table.find(columns[item.name]) for item in nested(network)}
    main, pieces = binding.primary(network).name, [1] * len(table)
    if unit not in (None, "none") and (column := found[main]):
        rules = request.recipe.text.get(main, TextRules())
        parts, pieces = cut_documents(table, column, unit or "", rules, options.tokenizer)
        places = np.repeat(table.places or range(len(table)), pieces).tolist()
        table = replace(table, columns={column: parts}, places=places)
    encoder, variables = Encoder(table, options.decimal, options.tokenizer), network.variables
    fields = [
        encoder.encode(
            item, found[item.name], variables[item.name].sequence, request.recipe.text.get(item.name)
        )
        for item in nested(network)
    ]
    shared_offsets(fields, table)
    return fields, pieces


def _sample(cells: Collection[Any]) -> list[Any]:
    some = (cell for cell in cells if not is_missing(cell))
    return [
        c[:200] if isinstance(c, str) else list(c[:5]) if isinstance(c, Coded) else c
        for c in islice(some, SAMPLE)
    ]


def _read(member: Member, request: Request, files: Files, columns: Mapping[str, str]) -> _Haul:
    items, wanted = nested(request.network), _wanted(request, columns)
    lexicons, data = {i.name: Lexicon() for i in items}, {i.name: bytearray() for i in items}
    levels: dict[str, list[list[np.ndarray]]] = {item.name: [] for item in items}
    tables, pieces, sampled = {}, list[int](), set[str]()
    for name, path in files.items():
        table = _table(request, name, path)
        fields, more = _encode(request, table, columns)
        pieces += more
        for field in fields:
            codes = lexicons[field.item.name].codes_of(field.lexicon.terms, field.lexicon.from_text)
            data[field.item.name] += field.relabelled(codes).data
            levels[field.item.name].append(field.levels)
        kept: dict[str, Any] = {}
        for column, cells in table.columns.items():
            known = list(cells) if fold(column) in wanted else [] if column in sampled else _sample(cells)
            kept[column] = known + [None] * (len(table) - len(known))
        sampled |= set(table.columns)
        tables[name] = replace(table, columns=kept)
        del table, fields
    for item in items:
        sequence = request.network.variables[item.name].sequence
        values = np.frombuffer(data[item.name], np.int32)
        member.fields[item.name] = Field(
            item, None, sequence, _chained(levels[item.name], len(sequence) - 1), values
        )
    terms = {name: (lexicon.terms, lexicon.from_text) for name, lexicon in lexicons.items()}
    return _Haul(tables, pieces, terms, _levels(member))


def _chained(parts: list[list[np.ndarray]], depth: int) -> list[np.ndarray]:
    """The offsets of each level, for parts that follow one another."""
    lengths = ([np.zeros(0, np.int64), *(np.diff(part[level]) for part in parts)] for level in range(depth))
    return [ragged.offsets_of(np.concatenate(each)) for each in lengths]


def _levels(member: Member) -> dict[str, list[np.ndarray]]:
    return {name: field.levels for name, field in member.fields.items()}


def _recode(member: Member, name: str, codes: np.ndarray) -> None:
    values = member.fields[name].values
    for block in ragged.blocks(len(values)):
        values[block] = codes[values[block]]


def _answer(member: Member, name: str, question: Callable[..., T], arguments: tuple[Any, ...]) -> T:
    return question(member.fields[name], *arguments)


def _drop(member: Member, name: str, unwanted: np.ndarray) -> dict[str, list[np.ndarray]]:
    member.fields[name].drop(member.fields.values(), unwanted)
    return _levels(member)


def _finish(member: Member, name: str, numbers: np.ndarray, first: int) -> None:
    _recode(member, name, numbers)
    field = member.fields.pop(name)
    lengths = np.diff(field.starts())
    member.pieces.append(Piece(name, first + np.arange(len(lengths)), lengths, field.values))


class _Remote(Field):
    """A field whose values lie on the workers. Here they have only a length."""

    reader: Reader
    """A weak proxy: a cycle would keep the team, and so the workers' memory, until a collection."""

    def ask(self, question: Callable[..., T], *arguments: Any) -> list[T]:
        return self.reader.team.ask(_answer, self.item.name, question, arguments)

    def drop(self, fields: Collection[Field], unwanted: np.ndarray) -> None:
        self.reader.measure(self.reader.team.ask(_drop, self.item.name, unwanted))

    def relabelled(self, numbers: np.ndarray) -> np.ndarray:
        self.reader.team.ask_each(_finish, [(self.item.name, numbers, first) for first in self.reader.firsts])
        return np.zeros(0, np.int32)


class Reader(Scattered):
    """Given to `read_corpus` as the data. The corpus then lacks the values below the documents, which the
    workers hold as pieces."""

    def __init__(self, team: Team, folder: str, files: Files) -> None:
        self.team, self.folder, self.files = team, folder, files
        self.fields, self.firsts, self._pieces = {}, list[int](), list[int]()

    def table(self, request: Request) -> Table:
        network = request.network
        if request.recipe.split not in (None, "none"):
            check_splittable(network, binding.primary(network), request.recipe.split or "")
        peeks = [(request, {} if rank else self.files) for rank in range(self.team.size)]
        columns = self.team.ask_each(_peek, peeks)[0] | dict(request.columns)
        hauls = self.team.ask_each(_read, [(request, files, columns) for files in self._runs()])
        self._pieces = [count for haul in hauls for count in haul.pieces]
        self.firsts = ragged.offsets_of(np.array([sum(haul.pieces) for haul in hauls]))[:-1].tolist()
        table = joined(self.folder, {name: table for haul in hauls for name, table in haul.tables.items()})
        for item in nested(network):
            self._adopt(network, item, table.find(columns[item.name]), hauls)
        self.measure([haul.levels for haul in hauls])
        return table

    def pieces(self) -> list[int]:
        return self._pieces

    def measure(self, levels: list[dict[str, list[np.ndarray]]]) -> None:
        for name, field in self.fields.items():
            field.levels = _chained([each[name] for each in levels], len(field.sequence or ()) - 1)
            field.values = np.broadcast_to(np.int32(0), int(field.levels[-1][-1]))

    def _runs(self) -> list[Files]:
        """A run of the files for each worker, with about equal bytes."""
        sizes = np.array([os.path.getsize(path) for path in self.files.values()]) + 1
        ranks = (sizes.cumsum() - sizes / 2) * self.team.size // sizes.sum()
        bounds, files = np.searchsorted(ranks, np.arange(self.team.size + 1)), list(self.files.items())
        return [dict(files[first:end]) for first, end in pairwise(bounds)]

    def _adopt(self, network: Network, item: Data, column: str | None, hauls: list[_Haul]) -> None:
        """Gives the workers' terms one set of codes."""
        lexicon = Lexicon()
        codes = [lexicon.codes_of(*haul.terms[item.name]) for haul in hauls]
        self.team.ask_each(_recode, [(item.name, each) for each in codes])
        field = _Remote(item, column, network.variables[item.name].sequence, [], np.zeros(0), lexicon)
        field.reader, self.fields[item.name] = weakref.proxy(self), field
