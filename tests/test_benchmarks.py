import numpy as np
import pytest

import nommc
from benchmarks import library, ours
from benchmarks.harness import ALPHA, Job


def test_the_formula_that_scores_the_peers_is_our_log_joint():
    data = nommc.compile("lda").simulate(K=3, V=30, documents=20, length=15, seed=1).data
    fit = ours.start(Job("lda", data, {"K": 3}), sweeps=3)
    assert ours.score(fit, np.full(3, ALPHA)) * 20 * 15 == pytest.approx(fit.log_joint())


def test_every_shipped_model_is_timed():
    assert sorted(library.ENTRIES) == nommc.shipped()
