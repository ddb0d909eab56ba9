"""Runs sweeps: learning, the trace, progress, checkpoints, and stopping on Ctrl-C."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from nommc.runtime import busy
from nommc.runtime.chain import Chain
from nommc.runtime.evidence import Snapshot, draw_regressions
from nommc.runtime.optimise import Abandoned, Stopped

INTERVAL = 10
"""Sweeps between trace points, and between learning steps."""
FIRST_LEARNING = 20
"""Counts from a random start say nothing about the priors."""
POLL_SECONDS = 0.1
LOG_SECONDS = 10
"""Between updates of a progress bar that goes to a file."""


def interruptibly(
    chain: Chain, work: Callable[[Stopped], None], tick: Callable[[], None] = lambda: None
) -> None:
    """Runs the work on another thread, since Python handles a signal only between its own steps. Whatever
    ends the wait, the work is told to stop and is waited for."""
    stop, done, failures = threading.Event(), threading.Event(), list[BaseException]()

    def run() -> None:
        try:
            work(stop.is_set)
        except BaseException as failure:
            failures.append(failure)
        finally:
            done.set()

    worker = threading.Thread(target=run, name="nommc sweeps")
    try:
        worker.start()
        while not done.wait(POLL_SECONDS):
            tick()
    finally:
        stop.set()
        chain.control("stop", 1)
        while worker.ident and not done.is_set():
            try:
                done.wait()
            except KeyboardInterrupt:  # a second Ctrl-C must not leave the tables half restored
                continue
        chain.control("stop", 0)
    if failures:
        raise failures[0]


@dataclass
class Driver:
    chain: Chain
    learn: bool
    sweeps: int = 0
    trace: list[tuple[int, float]] = field(default_factory=list)

    def run(
        self,
        count: int,
        progress: bool | None,
        checkpoint: Callable[[], None] = lambda: None,
        seconds: float = 60,
    ) -> None:
        """`checkpoint` is called after a whole sweep, every so many seconds."""
        first, between = self.sweeps, Periodic(seconds, checkpoint)

        def work(stopped: Stopped) -> None:
            backup = self.chain.room_for_state()
            while self.sweeps < first + count and self._step(backup, stopped):
                between()

        with progress_bar(count, progress) as show:
            interruptibly(self.chain, work, lambda: show(self.sweeps - first, self.trace))
            show(count, self.trace)

    def idle(self, chosen: bool) -> tuple[str, ...]:
        return busy.notices(self.chain, chosen)

    def take_stock(self, number: int, snapshot: Snapshot, stopped: Stopped) -> None:
        if self.learn and number >= FIRST_LEARNING:
            snapshot.learn(stopped)
        self.trace.append((number, snapshot.log_joint()))

    def _step(self, backup: dict[str, np.ndarray], stopped: Stopped) -> bool:
        """One sweep with all that follows it, or none of it."""
        chain, number = self.chain, self.sweeps + 1
        for name, values in chain.stored.items():
            np.copyto(backup[name], values)
        parameters = {name: hyper.parameters() for name, hyper in chain.sources.hypers.items()}
        try:
            chain.sweep(number)
            if stopped():
                raise Abandoned
            if self.learn and number >= FIRST_LEARNING:
                draw_regressions(chain, stopped)
            if number % INTERVAL == 0:
                self.take_stock(number, Snapshot(chain), stopped)
        except BaseException as failure:
            for name, hyper in chain.sources.hypers.items():
                hyper.restore(parameters[name])
            chain.refresh_priors()
            chain.go_back(backup)
            if isinstance(failure, Abandoned):
                return False
            raise
        self.sweeps = number
        return True


@contextmanager
def progress_bar(total: int, wanted: bool | None) -> Iterator[Callable[[int, list[tuple[int, float]]], None]]:
    """By default there is a bar only for a person to see: on a terminal or in a notebook."""
    notebook = type(sys.stdout).__module__.startswith("ipykernel")
    watched = notebook or (sys.stderr is not None and sys.stderr.isatty())
    if not total or not (watched if wanted is None else wanted):
        yield lambda *_: None
        return
    from tqdm import tqdm

    pause = POLL_SECONDS if watched else LOG_SECONDS
    # A notebook shows stderr as a warning.
    file = sys.stdout if notebook else sys.stderr
    with tqdm(
        total=total, file=file, unit="sweep", dynamic_ncols=True, smoothing=0.1, mininterval=pause
    ) as bar:

        def show(done: int, trace: list[tuple[int, float]]) -> None:
            if trace:
                bar.set_postfix_str(f"log joint {trace[-1][1]:,.0f}", refresh=False)
            bar.update(done - bar.n)

        yield show


class Periodic:
    """Calls the action when at least so many seconds have passed since it last returned."""

    def __init__(self, seconds: float, action: Callable[[], None]) -> None:
        self.seconds, self.action, self.last = seconds, action, time.monotonic()

    def __call__(self) -> None:
        if time.monotonic() - self.last >= self.seconds:
            self.action()
            self.last = time.monotonic()
