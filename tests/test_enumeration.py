"""The enumeration check must pass a right sampler and fail one that is a little wrong."""

from dataclasses import replace

import numpy as np
import pytest
from cases import CASES
from enumeration import THRESHOLD, chi_square, convergence, invariance
from scipy import stats

CASE = CASES["lda"]


class TableSampler:
    """Gibbs sampling by look-up in the enumerated posterior, raised to a power."""

    def __init__(self, case, power=1.0, slots=None):
        self.posterior, self.random = case.posterior, np.random.default_rng(1)
        self.weights = self.posterior.probabilities**power
        states = self.posterior.states
        self.moves = [
            np.unique(np.delete(states, slot, axis=1), axis=0, return_inverse=True)[1].ravel()
            for slot in (range(states.shape[1]) if slots is None else slots)
        ]

    def assign(self, **state):
        self.values = state
        self.number = self.posterior.number(self)

    def state(self, name):
        return self.values[name]

    def sweep(self, sweeps):
        for rest in self.moves * sweeps:
            choices = np.flatnonzero(rest == rest[self.number])
            sums = self.weights[choices].cumsum()
            self.number = choices[sums.searchsorted(self.random.random() * sums[-1])]
        self.values = self.posterior.state(self.number)


def test_a_right_sampler_passes():
    assert invariance(CASE, TableSampler(CASE))[0] > 0.01


@pytest.mark.parametrize("power", [0.8, 1.2])
def test_a_sampler_with_slightly_wrong_weights_fails(power):
    assert invariance(CASE, TableSampler(CASE, power))[0] < THRESHOLD


def test_a_sampler_that_never_moves_fails():
    assert invariance(CASE, TableSampler(CASE, slots=[])) == (0, "z, which never changed")


def test_a_sampler_that_skips_a_token_does_not_converge():
    case = replace(CASE, spread=(0.8, 1.5))
    assert convergence(case, TableSampler(case), sweeps=10)[0] > 0.01
    assert convergence(case, TableSampler(case, slots=range(5)), sweeps=10)[0] < THRESHOLD


def test_an_impossible_state_fails_at_once():
    assert CASE.posterior.compare(np.append(CASE.posterior.sample(100), -1))[0] == 0


def test_rare_classes_are_pooled():
    found = chi_square(np.array([50, 30, 0, 9, 11]), np.array([55.0, 30.0, 5.0, 5.0, 5.0]))
    assert found == pytest.approx(stats.chisquare([50, 30, 20], [55, 30, 15]).pvalue)
