"""Draws a corpus, its hidden variables and its true parameters from any network."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from nommc.analysis.setting import Columns, Setting, nest, simulated_sizes, spell
from nommc.analysis.sources import Normal, Regression, Source, World
from nommc.analysis.tables import Empirical, Given, LogisticNormal, Multinomial
from nommc.data.frames import from_object
from nommc.network.expr import Leaf, Position, Sequence, Size, evaluate
from nommc.network.model import Edge, Network
from nommc.network.sizes import check_sizes
from nommc.runtime.priors import named_priors
from nommc.runtime.setup import MOST_POSITIONS, MOST_SEED, outcome_counts, whole_number

SOURCES: Mapping[str, type[Source]] = {
    "multinomial": Multinomial,
    "given": Given,
    "empirical": Empirical,
    "normal": Normal,
    "linear": Regression,
    "logistic": Regression,
    "relation": Regression,
}


class Parameters(Mapping[str, Any]):
    """Made when first looked up, since a whole table can be far larger than the rows that were used."""

    def __init__(self, makers: Mapping[str, Callable[[], Any]]) -> None:
        self._makers = {name: cache(make) for name, make in makers.items()}

    def __getitem__(self, name: str) -> Any:
        return self._makers[name]()

    def __contains__(self, name: object) -> bool:
        return name in self._makers

    def __iter__(self) -> Iterator[str]:
        return iter(self._makers)

    def __len__(self) -> int:
        return len(self._makers)


@dataclass(frozen=True, repr=False)
class Simulation:
    data: Columns
    """The model's columns and `id`, as `fit` takes them."""
    state: Mapping[str, np.ndarray]
    """Each hidden variable, flat, with -1 where it was not emitted."""
    parameters: Mapping[str, Any]
    """For each node an array with the outcome last, or a dict if it is normal or a regression. A prior with
    a design has a dict of its coefficients, terms by outcomes."""
    labels: Mapping[str, tuple[Any, ...]]
    """What the integers of each observed or set-valued variable stand for. A fit has those that occur."""
    sizes: Mapping[str, int]

    def __repr__(self) -> str:
        return f"<Simulation of {len(self.data['id']):,} documents, with the columns {', '.join(self.data)}>"


def _stages(network: Network) -> list[list[str]]:
    """The emitted variables in drawing order. Those that feed each other through lags share a stage."""
    needs = {name: {name} for name in network.variables}
    for edge in network.edges:
        over = network.nodes[edge.node].over
        needs[edge.output] |= {read.name for read in edge.reads()} | ({over} if over else set())
    for through in needs:
        for found in needs.values():
            if through in found:
                found |= needs[through]
    stages: dict[frozenset[str], list[str]] = {}
    for name in filter(network.emitters, network.variables):
        stages.setdefault(frozenset(needs[name]), []).append(name)
    return [stages[key] for key in sorted(stages, key=len)]


class _Drawing:
    """Runs the network forwards, with all positions at once wherever no lag forbids it."""

    def __init__(self, world: World, random: np.random.Generator) -> None:
        self.world, self.network = world, world.network
        # A stream for each node, so that looking up one's parameters does not change another's.
        self.streams = dict(zip(self.network.nodes, random.spawn(len(self.network.nodes)), strict=True))
        self.source = cache(self._source)
        self.ancestors = cache(world.corpus.ancestors)
        self.places = cache(self._places)

    def _source(self, name: str) -> Source:
        node = self.network.nodes[name]
        return (LogisticNormal if self.network.is_explicit(name) else SOURCES[node.kind])(
            self.world, node, self.streams[name]
        )

    def _places(self, sequence: Sequence) -> np.ndarray:
        corpus = self.world.corpus
        starts = (
            0 if len(sequence) == 1 else corpus.offsets[sequence][self.ancestors(sequence, len(sequence) - 1)]
        )
        return np.arange(corpus.length(sequence)) - starts

    def _leaf(self, sequence: Sequence, positions: np.ndarray, leaf: Leaf) -> Any:
        if isinstance(leaf, Size):
            return self.world.sizes[leaf.name]
        own = leaf.sequence if isinstance(leaf, Position) else self.network.variables[leaf.name].sequence
        if own != sequence:
            positions = self.ancestors(sequence, len(own))[positions]
        if isinstance(leaf, Position):
            return self.places(own)[positions]
        values = self.world.values[leaf.name].take(positions - leaf.lag, mode="clip")
        if not leaf.lag:
            return values
        return np.where(self.places(own)[positions] < leaf.lag, self.world.size(leaf.name), values)

    def _draw(self, edge: Edge, positions: np.ndarray) -> None:
        sequence, source = self.network.sequence_of(edge), self.source(edge.node)
        if edge.when is not None:
            holds = evaluate(edge.when, partial(self._leaf, sequence, positions))
            positions = positions[np.broadcast_to(holds != 0, positions.shape)]
        rows = np.zeros(len(positions), dtype=np.int64)
        for index, size in zip(edge.row, source.shape, strict=True):
            rows = rows * size + evaluate(index, partial(self._leaf, sequence, positions))
        self.world.values[edge.output][positions] = source.draw(rows, self.ancestors(sequence, 1)[positions])

    def run(self, stage: list[str]) -> None:
        world, edges = self.world, [edge for name in stage for edge in self.network.emitters(name)]
        sequence, source = self.network.sequence_of(edges[0]), self.source(edges[0].node)
        if isinstance(source, Regression) and source.node.kind == "relation":
            offsets, world.values[stage[0]] = source.links()
            world.corpus = replace(world.corpus, offsets={**world.corpus.offsets, sequence: offsets})
            return
        count = world.corpus.length(sequence)
        for name in stage:
            world.values[name] = np.full(count, -1, np.int32 if self.network.variables[name].range else float)
        batches = [np.arange(count)]
        if any(read.name in stage for edge in edges for read in edge.reads()):
            places = self.places(sequence)
            batches = np.split(np.argsort(places, kind="stable"), np.bincount(places).cumsum()[:-1])
        for positions in batches:
            for edge in edges:
                self._draw(edge, positions)


def _world(setting: Setting, priors: Mapping[str, Any]) -> World:
    network, corpus = setting.network, setting.corpus
    sizes, outcomes = {**setting.sizes, **corpus.sizes()}, {}
    for name, values in network.ranges.items():
        if values.per and name not in sizes:
            outcomes[name] = outcome_counts(network, corpus, *values.per)
            sizes[name] = int(outcomes[name].max())
    check_sizes(network, sizes)
    return World(network, corpus, sizes, priors, outcomes, dict(corpus.values))


def _emitted_columns(world: World) -> Columns:
    columns = {}
    for item in world.network.data.values():
        if world.network.emitters(item.name):
            values, sequence = world.values[item.name], world.network.variables[item.name].sequence
            flat = spell(values, world.corpus.labels[item.range]) if item.range else values.tolist()
            columns[item.column] = nest(flat, sequence, world.corpus.offsets)
    return columns


def simulate(
    network: Network,
    *,
    documents: int = 100,
    length: int | Mapping[str, int] = 100,
    seed: int | None = None,
    priors: Mapping[str, Any] | None = None,
    data: Any = None,
    formula: str | None = None,
    **sizes: int,
) -> Simulation:
    """Draws parameters from the priors, and then a corpus from them.

    `length` is a document's number of words; it gets a tenth as many labels or links, and five sentences. A
    mapping such as `{"s": 8, "n": 12}` gives each index's length within its parent instead.

    `sizes` may include those that a fit counts in the data, such as V. `priors` is written as for `fit`.

    What the model conditions on (sets, links, labels that no node emits, the covariates of `formula`) comes
    from the columns of `data`, a mapping or a data frame, whose rows are then the documents. What it lacks
    is drawn: one to three members a set, evenly used labels and standard normal covariates.
    """
    given: Columns = {}
    if data is not None:
        table = from_object(data)
        given, documents = {name: list(cells) for name, cells in table.columns.items()}, len(table)
    documents = whole_number("documents", documents, 1, MOST_POSITIONS)
    random = np.random.default_rng(None if seed is None else whole_number("seed", seed, 0, MOST_SEED))
    setting = Setting(network, simulated_sizes(network, sizes, documents), length, given, formula, random)
    world = _world(setting, named_priors(network, priors))
    drawing = _Drawing(world, random)
    for stage in _stages(network):
        drawing.run(stage)
    makers = {name: drawing.source(name).parameters for name in network.nodes}
    makers |= {name: partial(dict, coefficients=values) for name, values in world.coefficients.items()}
    ranges = {name: str(variable.range) for name, variable in network.variables.items()}
    return Simulation(
        data={"id": setting.columns["id"], **setting.columns, **_emitted_columns(world)},
        state={variable.name: world.values[variable.name] for variable in network.hidden},
        parameters=Parameters(makers),
        labels={name: world.corpus.labels[r] for name, r in ranges.items() if r in world.corpus.labels},
        sizes={name: world.sizes[name] for name in network.ranges},
    )
