"""Compares a sampler with the exact posterior of a tiny corpus.

Chains start from independent exact draws, so the states they end in are independent exact draws too if the
sampler leaves the posterior invariant. Successive states of one chain would be correlated.
"""

import itertools
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import pytest
from oracle import Oracle
from scipy import special, stats

import nommc
from nommc.data import read_corpus
from nommc.network.check import read_network
from nommc.network.sizes import extent

MODELS = Path(__file__).parent.parent / "models"
SHIPPED = sorted(path.stem for path in MODELS.glob("*.nomm"))

DRAWS = int(os.environ.get("NOMMC_TEST_DRAWS", "2000"))
THRESHOLD = 1e-3 / 500
"""Right samplers fail a suite of 500 checks once in a thousand."""
LEAST_EXPECTED = 12
BANDS = 6
STRAYS = 0.01
"""The share of draws that may leave a support, outside which the priors are small but not zero."""


def script_text(script):
    return script if "\n" in script else (MODELS / f"{script}.nomm").read_text(encoding="utf-8")


@cache
def network_of(script):
    return read_network(script_text(script))


@dataclass(frozen=True)
class Case:
    """A shipped name or a script's text, with tiny data. Priors that it does not set get uneven values."""

    script: str
    data: Mapping
    sizes: Mapping = field(default_factory=dict)
    priors: Mapping = field(default_factory=dict)
    reading: Mapping = field(default_factory=dict)
    """Arguments of `fit` that say how to read the data."""
    spread: tuple[float, float] = (0.15, 1.2)
    """The bounds of the uneven values. The smaller a prior, the more a wrong count shows."""
    vectors: bool = False
    """Gives a vector even to the priors that are normally one number."""
    support: Mapping | None = None
    """For some variables, the only values to enumerate."""

    @cached_property
    def oracle(self):
        network = network_of(self.script)
        corpus = read_corpus(network, self.data, **self.reading)
        priors = uneven_priors(Oracle(network, corpus, self.sizes), self.spread, self.vectors)
        return Oracle(network, corpus, self.sizes, priors | dict(self.priors))

    @cached_property
    def posterior(self):
        return Posterior(self.oracle, *self.oracle.posterior(self.support))

    def fit(self, **options):
        settings = {"learn": False, "threads": 1, "progress": False, "sweeps": 0, "seed": 1}
        arguments = {**settings, "priors": self.oracle.priors, **self.sizes, **self.reading, **options}
        return nommc.compile(script_text(self.script)).fit(self.data, **arguments)


def prior_shape(oracle, node):
    """An axis for each index of the prior's group, and the outcomes last."""
    indices = [node.edges[0].row[group.axis] if group.by is None else group.by for group in node.groups]
    groups = [extent(oracle.network, index, oracle.sizes) for index in indices]
    return (*groups, oracle.size_of(node.edges[0].output))


def uneven_priors(oracle, spread, vectors):
    """Values without symmetry, so that a swapped index or a dropped factor changes the posterior."""
    random, priors = np.random.default_rng(0), {}
    for node in oracle.network.nodes.values():
        prior = oracle.network.priors.get(node.prior)
        if node.kind in ("linear", "logistic", "relation"):
            rest = {"linear": {"variance": 0.8}, "logistic": {}, "relation": {"intercept": -2.5}}[node.kind]
            priors[prior.name] = {"coefficients": np.linspace(1.2, -1.5, oracle.size_of(node.over)), **rest}
        elif prior and prior.design:
            shape = (len(oracle.corpus.designs[prior.design].terms), prior_shape(oracle, node)[-1])
            priors[prior.name] = {"coefficients": random.uniform(*np.log(spread), shape) / 2 + 0.1}
            if prior.options.get("covariance"):
                root = random.normal(size=(shape[1], shape[1]))
                priors[prior.name]["covariance"] = root @ root.T + 0.2 * np.eye(shape[1])
        elif node.kind == "multinomial":
            values = np.exp(random.uniform(*np.log(spread), prior_shape(oracle, node)))
            priors[prior.name] = values if vectors or prior.learn == "vector" else float(values.flat[0])
    return priors


def chi_square(observed, expected):
    """Pearson's p-value, with the rarest classes pooled until each expects enough."""
    pools = [np.zeros(2)]
    for index in np.argsort(expected, kind="stable"):
        if pools[-1][1] >= LEAST_EXPECTED:
            pools.append(np.zeros(2))
        pools[-1] += observed[index], expected[index]
    if len(pools) > 1 and pools[-1][1] < LEAST_EXPECTED:
        last = pools.pop()
        pools[-1] += last
    statistic = sum((seen - due) ** 2 / due for seen, due in pools)
    return float(stats.chi2.sf(statistic, len(pools) - 1)) if len(pools) > 1 else 1.0


class Posterior:
    def __init__(self, oracle, states, log_joints):
        self.oracle, self.states, self.log_joints = oracle, states, log_joints
        self.probabilities = special.softmax(log_joints)
        self.numbers = {state.tobytes(): number for number, state in enumerate(states)}
        self.columns = {
            variable.name: [column for column, (name, _) in enumerate(oracle.slots) if name == variable.name]
            for variable in oracle.network.hidden
        }

    def state(self, number):
        return {name: self.states[number, columns] for name, columns in self.columns.items()}

    def number(self, fit):
        """Which state a fit is in, or -1 for one of probability zero."""
        flat = np.empty_like(self.states[0])
        for name, columns in self.columns.items():
            flat[columns] = fit.state(name)
        return self.numbers.get(flat.tobytes(), -1)

    def sample(self, draws):
        return np.random.default_rng(0).choice(len(self.states), draws, p=self.probabilities)

    @cached_property
    def views(self):
        """Ways to class the states. Coarse ones find a small bias that the whole table would drown."""
        order = np.argsort(self.log_joints, kind="stable")
        bands = np.empty(len(order), dtype=int)
        bands[order] = (np.cumsum(self.probabilities[order]) - self.probabilities[order]) * BANDS
        views = {"whole state": np.arange(len(order)), "log joint": bands}
        slots = {f"{name}[{at}]": self.states[:, i] for i, (name, at) in enumerate(self.oracle.slots)}
        for (first, a), (second, b) in itertools.combinations(slots.items(), 2):
            views[f"{first} == {second}"] = (a == b).astype(int)
        return views | {name: values + 1 for name, values in slots.items()}

    def compare(self, numbers):
        """The p-value of independent states, by Bonferroni over the views, and the view that fits worst."""
        if np.any(numbers < 0):
            return 0.0, "a state of probability zero"
        counts = np.bincount(numbers, minlength=len(self.states))
        expected = self.probabilities * len(numbers)
        p, view = min(
            (chi_square(np.bincount(classes, counts), np.bincount(classes, expected)), view)
            for view, classes in self.views.items()
        )
        return min(1.0, p * len(self.views)), view

    def frozen(self, starts, ends):
        """The variables that differ widely among the starts, but that no chain changed."""
        before, after = self.states[starts], self.states[ends]
        return [
            name
            for name, columns in self.columns.items()
            if (before[1:, columns] != before[:-1, columns]).any(axis=1).mean() > 0.2
            and np.array_equal(before[:, columns], after[:, columns])
        ]


def run_chains(posterior, fit, starts, sweeps):
    """The state that each chain ends in. The fit's count of sweeps gives each chain new random numbers."""
    chain = getattr(fit, "_chain", None)
    direct = chain is not None and not any(chain.explicit())
    stored, numbers, ends = {}, {}, []
    for start in starts:
        # A state goes through the public calls the first time. They take far longer than a tiny sweep.
        if direct and start in stored:
            chain.go_back(stored[start])
            for _ in range(sweeps):
                fit._run.driver.sweeps += 1
                chain.sweep(fit.sweeps)
        else:
            fit.assign(**posterior.state(start))
            if direct:
                stored[start] = {name: values.copy() for name, values in chain.stored.items()}
            fit.sweep(sweeps)
        key = b"".join(values.tobytes() for values in chain.stored.values()) if direct else len(ends)
        if key not in numbers:
            numbers[key] = posterior.number(fit)
        ends.append(numbers[key])
    return np.array(ends)


def invariance(case, fit, draws=DRAWS, sweeps=2):
    """The p-value of the claim that a fit's sweeps move and keep the posterior, and what fits worst."""
    starts = case.posterior.sample(draws)
    ends = run_chains(case.posterior, fit, starts, sweeps)
    if case.support and np.mean(ends < 0) < STRAYS:
        starts, ends = starts[ends >= 0], ends[ends >= 0]
    if frozen := case.posterior.frozen(starts, ends):
        return 0.0, f"{', '.join(frozen)}, which never changed"
    return case.posterior.compare(ends)


def convergence(case, fit, draws=DRAWS // 5, sweeps=40):
    """The same for the claim that chains reach the posterior from its least likely state."""
    starts = np.full(draws, np.argmin(case.posterior.log_joints))
    return case.posterior.compare(run_chains(case.posterior, fit, starts, sweeps))


def p_value(script, data, *, draws=DRAWS, priors=None, **options):
    """The invariance check in one call. `options` are arguments of `fit`, sizes included."""
    sizes = {name: options.pop(name) for name in list(options) if name[0].isupper()}
    reading = {name: options.pop(name) for name in ("formula", "columns") if name in options}
    case = Case(script, data, sizes, priors or {}, reading)
    return invariance(case, case.fit(**options), draws)[0]


def assert_exact(case, check=invariance, **options):
    p, view = check(case, case.fit(**options))
    assert p > THRESHOLD, f"p = {p:.2g} for {view}, with {options}\n{case.script}\n{case.data}"


def logits_of(fit):
    priors = fit.model.network.priors
    return {name: fit.hyper(name)["logits"] for name in priors if priors[name].family == "logistic_normal"}


def assert_log_joint(case, **options):
    """A fit's log joint is the oracle's: at the start, in assigned states, and after sweeps from them."""
    fit = case.fit(**options)

    def check():
        expected = case.oracle.log_joint(
            {name: fit.state(name) for name in case.posterior.columns}, logits_of(fit)
        )
        assert math.isfinite(expected), f"a state of probability zero\n{case.script}\n{case.data}"
        assert fit.log_joint() == pytest.approx(expected, abs=1e-6), f"{case.script}\n{case.data}"

    check()
    for number in case.posterior.sample(10):
        fit.assign(**case.posterior.state(number))
        assert case.posterior.number(fit) == number
        check()
        fit.sweep(1)
        check()
