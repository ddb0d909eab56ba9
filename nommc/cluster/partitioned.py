"""A chain whose tokens never reach the client: from partitioned files, or from a folder of shards."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from nommc.analysis.heldout import SAMPLE
from nommc.cluster import shard
from nommc.cluster.division import Whole, outline_of
from nommc.cluster.driver import Cluster, ClusterDriver
from nommc.cluster.reading import Files, Reader, nested
from nommc.cluster.roles import check_splits
from nommc.cluster.spread import Spread
from nommc.cluster.team import Team, check_client
from nommc.data import Corpus, read_corpus
from nommc.errors import DataError, ScriptError
from nommc.network.expr import DOCUMENTS, Sequence
from nommc.network.model import DOCUMENT_RANGE, Network
from nommc.plan.planner import Plan
from nommc.plan.ties import shared_tables
from nommc.runtime import archive, saving, shards
from nommc.runtime.atomic import WriteError
from nommc.runtime.cells import choose_groups, one_cell
from nommc.runtime.chain import Chain
from nommc.runtime.columns import Columns
from nommc.runtime.driver import Driver
from nommc.runtime.geometry import Geometry
from nommc.runtime.optimise import Stopped
from nommc.runtime.priors import start_priors
from nommc.runtime.saving import Run, Saved
from nommc.runtime.setup import Settings, group_count, plan_for, thread_count
from nommc.runtime.sources import Sources

T = TypeVar("T")


@dataclass(frozen=True)
class Job:
    """What `Model.fit` was asked for."""

    script: str
    plan: Plan
    """Made without the data."""
    data: Any
    options: Mapping[str, Any]
    settings: Settings
    priors: Mapping[str, Any]


@dataclass(frozen=True)
class Origin:
    """Where a new team gets the last checkpoint from."""

    load: Callable[[Team], object]
    fresh: bool = False
    possible: bool = False


def _frequencies(team: Team, network: Network, corpus: Corpus) -> dict[str, np.ndarray]:
    sizes = {item.name: len(corpus.labels[item.range or ""]) for item in nested(network)}
    parts = team.ask(shard.count_values, sizes)
    return {name: np.sum([part[name] for part in parts], 0) for name in sizes}


def _shards_in(
    folder: Path, names: list[str], team: Team, network: Network, corpus: Corpus
) -> dict[str, np.ndarray]:
    paths = [folder / name for name in names]
    team.ask_each(shard.read_shards, [(paths[rank :: team.size],) for rank in range(team.size)])
    return _frequencies(team, network, corpus)


def _whole(
    script: str,
    network: Network,
    corpus: Corpus,
    frequencies: Mapping[str, np.ndarray],
    settings: Settings,
    priors: Mapping[str, Any],
    notices: list[str],
    counts: Mapping[Sequence, int] | None = None,
) -> Whole:
    # In place of its tokens a variable has each label that occurs, which is what priors are checked against.
    occurring = {name: np.flatnonzero(each) for name, each in frequencies.items()}
    plan, columns, uneven = plan_for(
        network, replace(corpus, values={**corpus.values, **occurring}), settings, priors
    )
    check_splits(plan)
    geometries = {name: Geometry(table, columns) for name, table in plan.tables.items()}
    hypers, groups = start_priors(columns, geometries, priors, uneven, notices), {}
    columns = replace(columns, corpus=corpus)
    for sequence, key in plan.keys.items():
        for name, ties in shared_tables(plan, sequence).items():
            if ties and any(
                not isinstance(source, str) and source[1] != DOCUMENTS for source in ties.sources
            ):
                raise ScriptError(
                    f"{network.name} cannot be read in partitions: its documents are grouped by the rows of "
                    f"{name} that their tokens use. Give the corpus as one file or frame."
                )
        words = frequencies[key.name] if key else np.zeros(0, np.int64)
        groups[sequence] = choose_groups(
            plan, geometries, columns, sequence, words, group_count(settings, counts, sequence)
        )
    return Whole(script, settings, plan, columns, hypers, groups)


def _summary(spread: Spread) -> Chain:
    """A chain to hold the tables that belong to no document. Its documents are the first few, from which a
    held-out score tells whether the corpus is in reading order."""
    whole, network = spread.whole, spread.whole.plan.network
    count = min(SAMPLE, len(whole.columns.corpus.ids))
    corpus = outline_of(network, whole.columns.corpus, np.arange(count))
    tokens = {item.name: spread.fetch(item.name, count) for item in nested(network)}
    sizes = {**whole.columns.sizes, DOCUMENT_RANGE: count}
    columns = Columns(network, replace(corpus, values={**corpus.values, **tokens}), sizes)
    geometries = {name: Geometry(table, columns) for name, table in whole.plan.tables.items()}
    dealings = {sequence: one_cell(corpus.length(sequence)) for sequence in network.sequences}
    return Chain(
        whole.plan,
        Sources(columns, geometries, dealings, whole.hypers),
        whole.settings.seed,
        thread_count(None),
    )


class ShardedDriver(ClusterDriver):
    """The workers keep the tokens between calls, and a checkpoint is the shards that they write."""

    def __init__(self, local: Driver, cluster: Cluster, spread: Spread, origin: Origin) -> None:
        super().__init__(local, cluster, spread.whole)
        self.spread, self.origin = spread, origin
        self._filled: int | None = None
        self._keeping = False
        self.finish(spread)

    def open(self, stopped: Stopped) -> Spread:
        team = self.cluster.gather_team(stopped=stopped)
        self.origin.load(team)
        spread = Spread(team, self.whole)
        spread.start(self.origin.fresh, self.origin.possible)
        return spread

    def keep(self, spread: Spread, checkpoint: Callable[[], None]) -> None:
        self._keeping = True
        try:
            checkpoint()
        finally:
            self._keeping = False

    def finish(self, spread: Spread) -> None:
        spread.fill_tables(self.chain)
        self._filled = self.sweeps

    def summarise(self) -> None:
        if self._filled != self.sweeps:
            self.ask(self.finish)

    def ask(self, action: Callable[[Spread], T]) -> T:
        """The action, on workers that are at the fit's latest sweep, even if some must be replaced."""
        target = self.sweeps

        def act() -> T:
            spread = self.reach(target)
            spread.settle()
            return action(spread)

        if self._keeping:  # the sweeps that are running will see to a loss
            return act()
        check_client(self.cluster.client)
        try:
            return self.cluster.surviving(act, self.go_back)
        finally:
            if self.sweeps != target:  # it was cut short, and the workers may be some sweeps ahead
                self.go_back()

    def describe(self, run: Run) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        groups = {sequence: each.document_groups for sequence, each in self.whole.groups.items()}
        return saving.describe(run, self.whole.columns.corpus, groups)

    def save(self, run: Run, path: saving.PathLike) -> None:
        folder, network, corpus = shards.make_folder(path), self.whole.plan.network, self.whole.columns.corpus

        def write(spread: Spread) -> None:
            names = shards.new_names(spread.team.size)
            try:
                spread.write_shards([folder / name for name in names])
                check_shared(folder, names)
            except BaseException:
                shards.discard(folder, names)
                raise
            shards.publish(folder, *self.describe(run), names)
            self.origin = Origin(lambda team: _shards_in(folder, names, team, network, corpus))
            self.set_mark()

        self.ask(write)


def check_shared(folder: Path, names: list[str]) -> None:
    if not set(names) <= set(os.listdir(folder)):
        raise WriteError(f"cannot write {folder}: the workers and the client must all see that folder")


def start(job: Job, files: Files, cluster: Cluster) -> Run:
    script, network, folder, settings = job.script, job.plan.network, os.fspath(job.data), job.settings

    def read(team: Team) -> tuple[Corpus, dict[str, np.ndarray]]:
        corpus = read_corpus(network, Reader(team, folder, files), **job.options)
        below = {item.name for item in nested(network)}
        corpus = replace(corpus, values={name: v for name, v in corpus.values.items() if name not in below})
        return corpus, _frequencies(team, network, corpus)

    def attempt() -> Run:
        team = cluster.gather_team()
        corpus, frequencies = read(team)

        def read_again(team: Team) -> None:
            again, counted = read(team)
            pairs = [(again.offsets[s], each) for s, each in corpus.offsets.items()]
            pairs += [(counted[name], each) for name, each in frequencies.items()]
            if again.labels != corpus.labels or not all(np.array_equal(*pair) for pair in pairs):
                raise DataError(f"the files in {folder} have changed since the fit read them")

        notices = list(corpus.notices)
        spread = Spread(team, _whole(script, network, corpus, frequencies, settings, job.priors, notices))
        spread.start(fresh=True)
        driver = ShardedDriver(
            Driver(_summary(spread), settings.learn), cluster, spread, Origin(read_again, True)
        )
        return Run(script, settings, driver, notices=tuple(notices))

    return _opened(cluster, attempt)


def load(path: saving.PathLike, cluster: Cluster) -> Run:
    folder = Path(os.path.expanduser(path)).absolute()
    header, arrays = archive.read(folder / shards.OUTLINE)

    def attempt() -> Run:
        saved, names, team = Saved(header, arrays), shards.names_in(header), cluster.gather_team()
        network, corpus = saved.network, saved.outline()
        check_splits(plan_for(network, corpus, saved.settings, saved.shapes)[0])
        origin = Origin(
            lambda team: _shards_in(folder, names, team, network, corpus), possible=saved.possible
        )
        frequencies = _shards_in(folder, names, team, network, corpus)
        whole = _whole(
            saved.script, network, corpus, frequencies, saved.settings, saved.shapes, [], saved.groups
        )
        saved.restore_priors(whole.hypers)
        spread = Spread(team, whole)
        spread.start(False, saved.possible)
        run = saved.run(_summary(spread))
        return replace(run, driver=ShardedDriver(run.driver, cluster, spread, origin))

    with saving.blaming_file(path):
        return _opened(cluster, attempt)


def _opened(cluster: Cluster, attempt: Callable[[], Run]) -> Run:
    try:
        return cluster.surviving(attempt)
    except BaseException:
        cluster.dismiss()
        raise
