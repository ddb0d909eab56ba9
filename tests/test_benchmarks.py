import numpy as np
import pytest

import nommc
from benchmarks import library, ours
from benchmarks.harness import ALPHA, Job, Settings
from benchmarks.race import Point, Rule, arrival


def test_the_formula_that_scores_the_peers_is_our_log_joint():
    data = nommc.compile("lda").simulate(K=3, V=30, documents=20, length=15, seed=1).data
    fit = ours.start(Job("lda", data, {"K": 3}), sweeps=3)
    assert ours.score(fit, np.full(3, ALPHA)) * 20 * 15 == pytest.approx(fit.log_joint())


def test_every_shipped_model_is_timed():
    assert sorted(library.ENTRIES) == nommc.shipped()


BEST = [Point(0, 0, -12), Point(10, 10, -10), Point(50, 50, -8)]


def test_a_level_is_reached_between_two_scores():
    assert arrival(BEST, -9) == (30, 30, -9)
    assert arrival(BEST, -7.9) is None


@pytest.mark.parametrize(
    ("seconds", "level", "ends"),
    [(9, -12, False), (14, -10, False), (16, -10, True), (49, -8.1, False), (51, -8.1, True), (1, -8, True)],
)
def test_a_peer_runs_until_it_has_the_level_or_has_lost(seconds, level, ends):
    assert Rule(-12, level=-8, best=BEST).ends(Point(5, seconds, level)) == ends


def test_rows_are_picked_part_by_part(tmp_path):
    settings = Settings(tmp_path, tmp_path, 1, False, rows=("nips", "", "1,2"))
    picked = [settings.wants(*row) for row in [("NIPS", 20, 2), ("NIPS", 20, 3), ("IMDB", 20, 2)]]
    assert picked == [True, False, False]
