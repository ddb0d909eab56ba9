"""Runs sweeps on a cluster, many a call, and goes back to the last checkpoint when a worker is lost."""

from __future__ import annotations

import time
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from nommc.cluster.division import Whole
from nommc.cluster.mesh import Lost
from nommc.cluster.roles import check_splits
from nommc.cluster.spread import Spread
from nommc.cluster.team import Team, check_client, is_open, workers_of
from nommc.errors import ClusterError
from nommc.network.expr import DOCUMENTS
from nommc.runtime.busy import GROUPS_A_THREAD
from nommc.runtime.cells import MOST_GROUPS, choose_groups, frequencies_of
from nommc.runtime.driver import INTERVAL, Driver, Periodic, interruptibly, progress_bar
from nommc.runtime.evidence import Snapshot
from nommc.runtime.optimise import Abandoned, Stopped
from nommc.runtime.saving import Run
from nommc.runtime.setup import thread_count

T = TypeVar("T")

SECONDS_A_CALL = 1.0
"""Ctrl-C and the progress bar wait for a call to end."""
MOST_LOSSES = 5
"""Between two checkpoints. Workers that die so often will not stop doing so."""


def never() -> bool:
    return False


class Cluster:
    """Finds teams among a client's workers, and counts those that are lost."""

    def __init__(self, client: Any, threads: int | None) -> None:
        check_client(client)
        self.client, self.threads = client, None if threads is None else thread_count(threads)
        self.team: Team | None = None
        self.losses, self._hoped = 0, 1

    def gather_team(self, most: int | None = None, stopped: Stopped = never) -> Team:
        self.dismiss()
        addresses = workers_of(self.client, self._hoped, stopped)[:most]
        self.team = Team(self.client, addresses, self.threads)
        self._hoped = len(addresses)
        return self.team

    def dismiss(self) -> None:
        team, self.team = self.team, None
        if team:
            team.close()

    def surviving(self, action: Callable[[], T], undo: Callable[[], str] = lambda: "the start") -> T:
        """Tries again whenever a worker is lost. `undo` says what it went back to."""
        while True:
            try:
                return action()
            except Lost as loss:
                self.dismiss()
                point, self.losses = undo(), self.losses + 1
                if self.losses >= MOST_LOSSES:
                    self.losses = 0
                    raise ClusterError(
                        f"workers were lost {MOST_LOSSES} times since {point}, last as {loss}. "
                        "They may be running out of memory; see their logs."
                    ) from None
                warnings.warn(f"{loss}, so the fit goes back to {point}", RuntimeWarning, stacklevel=1)


@dataclass(frozen=True)
class Mark:
    """What the client knew at a checkpoint."""

    sweeps: int
    trace: int
    parameters: dict[str, dict[str, np.ndarray]]


class ClusterDriver(Driver, ABC):
    """Priors are learned here, on the client, from the workers' statistics."""

    def __init__(self, local: Driver, cluster: Cluster, whole: Whole) -> None:
        super().__init__(local.chain, local.learn, local.sweeps, local.trace)
        self.cluster, self.whole = cluster, whole
        self._threads = sum(cluster.threads or own for own in cluster.client.nthreads().values())
        self.spread: Spread | None = None
        self.bytes_a_sweep = 0.0
        """From worker to worker, in the latest call."""
        self._seconds_a_sweep = SECONDS_A_CALL
        self.set_mark()

    @abstractmethod
    def open(self, stopped: Stopped) -> Spread:
        """Puts the last checkpoint on a new team."""

    @abstractmethod
    def keep(self, spread: Spread, checkpoint: Callable[[], None]) -> None:
        """Makes a checkpoint."""

    @abstractmethod
    def finish(self, spread: Spread) -> None:
        """Brings home what the fit's methods read."""

    def idle(self, chosen: bool) -> tuple[str, ...]:
        groups = max(each.document_groups for each in self.whole.groups.values())
        if self._threads <= groups:
            return ()
        better = min(GROUPS_A_THREAD * self._threads, MOST_GROUPS)
        return (
            f"With {groups} group{'s' * (groups > 1)}, at most {groups} of the cluster's {self._threads} "
            f"threads can work at once. A new fit with groups={better} may be faster; it is another chain "
            "with the same posterior.",
        )

    def set_mark(self) -> None:
        parameters = {name: hyper.parameters() for name, hyper in self.chain.sources.hypers.items()}
        self.mark, self.cluster.losses = Mark(self.sweeps, len(self.trace), parameters), 0

    def go_back(self) -> str:
        self.cluster.dismiss()
        self.spread, self.sweeps = None, self.mark.sweeps
        del self.trace[self.mark.trace :]
        for name, hyper in self.chain.sources.hypers.items():
            hyper.restore(self.mark.parameters[name])
        self.chain.refresh_priors()
        return f"sweep {self.sweeps:,}"

    def run(
        self,
        count: int,
        progress: bool | None,
        checkpoint: Callable[[], None] = lambda: None,
        seconds: float = 60,
    ) -> None:
        check_client(self.cluster.client)
        first = self.sweeps

        def work(stopped: Stopped) -> None:
            between = Periodic(seconds, lambda: self.keep(self.reach(self.sweeps), checkpoint))
            try:
                self.cluster.surviving(
                    lambda: self.finish(self.reach(first + count, stopped, between)), self.go_back
                )
            except BaseException as failure:
                self.go_back()
                if not isinstance(failure, Abandoned):
                    raise

        with progress_bar(count, progress) as show:
            interruptibly(self.chain, work, lambda: show(max(self.sweeps - first, 0), self.trace))
            show(count, self.trace)

    def reach(
        self, target: int, stopped: Stopped = never, between: Callable[[], None] = lambda: None
    ) -> Spread:
        """The workers, once they have done that many sweeps in all or have been stopped."""
        if self.spread is None:
            self.go_back()
            if stopped():
                raise Abandoned
            self.spread = self.open(stopped)
        spread = self.spread
        while self.sweeps < target and not stopped():
            affordable = max(int(SECONDS_A_CALL / self._seconds_a_sweep), 1)
            last = min(target, self.sweeps + affordable, (self.sweeps // INTERVAL + 1) * INTERVAL)
            start, sent, numbers = time.monotonic(), spread.sent, range(self.sweeps + 1, last + 1)
            statistics = spread.sweep(numbers, last % INTERVAL == 0)
            self._seconds_a_sweep = (time.monotonic() - start) / len(numbers)
            self.bytes_a_sweep, self.chain.latest = (spread.sent - sent) / len(numbers), last
            if statistics:
                self.take_stock(last, Snapshot(self.chain, statistics.evidence, statistics.choices), never)
            self.sweeps = last
            if last < target:
                between()
        return spread


class GatheringDriver(ClusterDriver):
    """For a corpus that the client holds. Its own chain is the checkpoint, and the workers keep nothing once
    the sweeps are done."""

    def __init__(self, run: Run, cluster: Cluster) -> None:
        plan, sources = run.driver.chain.plan, run.driver.chain.sources
        check_splits(plan)
        groups = {
            sequence: choose_groups(
                plan,
                sources.geometries,
                sources.columns,
                sequence,
                frequencies_of(plan, sources.columns, sequence),
                sources.dealings[sequence].document_groups,
            )
            for sequence in plan.keys
        }
        whole = Whole(run.script, run.settings, plan, sources.columns, sources.hypers, groups)
        super().__init__(run.driver, cluster, whole)

    def run(
        self,
        count: int,
        progress: bool | None,
        checkpoint: Callable[[], None] = lambda: None,
        seconds: float = 60,
    ) -> None:
        """Once the client is closed the chain goes on here, where it is the same."""
        self.set_mark()
        if count and is_open(self.cluster.client):
            super().run(count, progress, checkpoint, seconds)
        else:
            Driver.run(self, count, progress, checkpoint, seconds)

    def open(self, stopped: Stopped) -> Spread:
        chain, most = self.chain, max(groups.document_groups for groups in self.whole.groups.values())
        spread = Spread(self.cluster.gather_team(most, stopped), self.whole)
        variables, observed = chain.plan.network.variables, chain.columns.corpus.values
        spread.send(
            {name: values for name, values in observed.items() if variables[name].sequence != DOCUMENTS}
        )
        spread.send({name: chain.state(name) for name in chain.stored})
        spread.start(fresh=False)
        return spread

    def keep(self, spread: Spread, checkpoint: Callable[[], None]) -> None:
        self.chain.assign({name: spread.fetch(name) for name in self.chain.stored})
        self.set_mark()
        checkpoint()

    def finish(self, spread: Spread) -> None:
        self.keep(spread, lambda: None)
        self.spread = None
        self.cluster.dismiss()
