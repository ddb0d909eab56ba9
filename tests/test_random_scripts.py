"""The enumeration check on random scripts.

NOMMC_TEST_SCRIPTS=200 checks that many, and NOMMC_TEST_SEED=1 checks other ones.
"""

import os

import pytest
from enumeration import assert_exact, assert_log_joint
from hypothesis import HealthCheck, given, settings
from scripts import cases, numbered_case
from structures import STRUCTURES, structures

FIRST = 10_000 * int(os.environ.get("NOMMC_TEST_SEED", "0"))
NUMBERS = range(FIRST, FIRST + int(os.environ.get("NOMMC_TEST_SCRIPTS", "30")))


def test_the_chosen_scripts_cover_every_structure():
    found = set().union(*(structures(numbered_case(number).oracle.network) for number in NUMBERS))
    assert found == set(STRUCTURES)


@settings(max_examples=15, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(cases)
def test_a_random_script_is_valid_and_has_a_posterior(case):
    assert len(case.posterior.states) > 1
    assert case.posterior.probabilities.sum() == pytest.approx(1)


@pytest.mark.parametrize("number", NUMBERS)
def test_a_random_scripts_sampler_keeps_the_posterior(number):
    case = numbered_case(number)
    assert_log_joint(case)
    assert_exact(case, groups=1)
    assert_exact(case, groups=(2, 3, 8)[number % 3])
