"""Side trips of a chain: averages over further samples, and the climb to a mode."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from nommc.plan.planner import make_plan
from nommc.runtime.chain import Chain, check_memory
from nommc.runtime.driver import Driver, interruptibly
from nommc.runtime.optimise import Stopped


def average(driver: Driver, statistic: Callable[[], np.ndarray], samples: int, thin: int) -> np.ndarray:
    """The statistic's mean over the current state and later ones, at the current hyperparameters. The chain
    is then put back."""
    chain, total = driver.chain, statistic()
    if samples == 1:
        return total

    def work(stopped: Stopped) -> None:
        for step in range(1, (samples - 1) * thin + 1):
            chain.sweep(driver.sweeps + step)
            if stopped():
                return
            if step % thin == 0:
                np.add(total, statistic(), out=total)

    with side_trip(chain):
        interruptibly(chain, work)
    return np.asarray(total / samples)


@contextmanager
def side_trip(chain: Chain) -> Iterator[None]:
    """Whatever happens to the chain and its priors is undone."""
    backup = {name: values.copy() for name, values in chain.stored.items()}
    parameters = [(hyper, hyper.parameters()) for hyper in chain.sources.hypers.values()]
    try:
        yield
    finally:
        for hyper, saved in parameters:
            hyper.restore(saved)
        chain.refresh_priors()
        chain.go_back(backup)


def climb(chain: Chain, seed: int, passes: int) -> int:
    """A mode needs every table collapsed, so a textbook kernel climbs, over the same blocks."""
    plan = make_plan(
        chain.plan.network, chain.plan.sizes, "plain", chain.plan.facts, [s.block for s in chain.plan.passes]
    )
    check_memory(plan, chain.columns, chain.sources.geometries)
    climber, done = Chain(plan, chain.sources, seed, 1), 0
    climber.go_back(chain.stored)
    climber.control("greedy", 1)

    def work(stopped: Stopped) -> None:
        nonlocal done
        while done < passes and not stopped():
            before = {name: values.copy() for name, values in climber.stored.items()}
            climber.sweep(0)
            done += 1
            if all(np.array_equal(values, climber.stored[name]) for name, values in before.items()):
                return

    interruptibly(climber, work)
    chain.go_back(climber.stored)
    return done
