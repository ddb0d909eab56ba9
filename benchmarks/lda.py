"""LDA: the time to the log joint that the best peer reaches."""

from __future__ import annotations

import itertools
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from benchmarks import corpora, ours, race
from benchmarks.curves import Line, plot
from benchmarks.harness import Job, Rows, Settings, at_least, duration, fresh, print_table, verdict
from benchmarks.race import Curve, Point, Rule, arrival
from nommc.runtime.build import simd_level
from nommc.runtime.setup import thread_count

_SMALL = (10, 20, 100, 200)
_GRID = [*itertools.product(_SMALL, (1, 2)), (300, 1), (1000, 1), (1000, 2), (5000, 1)]
_ROWS = [
    *((corpus, *cell) for corpus in ("NIPS", "SOTU") for cell in _GRID),
    *(("IMDB", size, 1) for size in (100, 1000)),
]
_LEVEL_SWEEPS = {"NIPS": 50, "SOTU": 50, "IMDB": 30}
_PEERS = ("tomotopy", "MALLET", "topica sparse", "topica warp")
_AVX2 = {"NOMMC_SIMD": "avx2", "TOMOTOPY_ISA": "avx2"}
_PLOTTED = (20, 100, 1000, 5000)
_MOST_SWEEPS = 5
"""Ours gives up at this many times the sweeps that set the level."""


@cache
def _scratch(corpus: str) -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory()


class Race:
    """The likeliest peer sets the level. Each of the others runs until it has the level or has lost."""

    def __init__(self, settings: Settings, corpus: str, size: int, threads: int, **environment: str) -> None:
        self.settings, self.corpus, self.environment = settings, corpus, environment
        self.job = Job("lda", corpora.pick(corpora.NAMED[corpus](settings), "text"), {"K": size}, threads)
        self.sweeps = race.STRIDE if settings.quick else settings.level_sweeps or _LEVEL_SWEEPS[corpus]
        self.curves: dict[str, Curve] = {}
        self.level = 0.0

    def run(self, peers: Sequence[str]) -> Race:
        key = f"lda {self.corpus} K={self.job.sizes['K']}"
        rule = Rule(self.settings.kept(key, partial(race.origin, self.job)), self.sweeps)
        key += f", {self.job.threads} threads, {self.sweeps} sweeps"
        for name in peers:
            # Where a run stops depends on those before it. Only tomotopy has a build for each CPU.
            key += f", {name} {self.environment.get('TOMOTOPY_ISA', '') * (name == 'tomotopy')}".rstrip()
            points = self.settings.kept(key, partial(self._follow, name, rule))
            self.curves[name] = [Point(*point) for point in points]
            self.level = self.curves[peers[0]][-1].level
            rule = Rule(rule.origin, level=self.level, best=self.curves[self.best()])
        self.curves["nommc"] = self._follow(
            "nommc", replace(rule, sweeps=_MOST_SWEEPS * self.sweeps, best=None)
        )
        return self

    def _follow(self, name: str, rule: Rule) -> Curve:
        folder, job = Path(_scratch(self.corpus).name), self.job
        return fresh(race.follow, name, job, rule, folder, threads=job.threads, **self.environment)

    def seconds(self, name: str) -> float:
        point = arrival(self.curves[name], self.level)
        return point.seconds if point else float("inf")

    def best(self) -> str:
        return min((name for name in self.curves if name != "nommc"), key=self.seconds)

    def cells(self, peers: Iterable[str], target: int) -> list[object]:
        best, own = self.best(), arrival(self.curves["nommc"], self.level)
        times = [
            f"**{duration(self.seconds(name))}**"
            if name == best
            else duration(self.seconds(name))
            if arrival(self.curves[name], self.level)
            else f"lost at {duration(self.curves[name][-1].seconds)}"
            for name in peers
        ]
        if own is None:
            return [f"{self.level:.3f}", *times, "not reached", "", "", f"{target}x", verdict(False)]
        ratio = at_least(self.seconds(best) / own.seconds, target)
        return [f"{self.level:.3f}", *times, duration(own.seconds), f"{own.sweeps:.0f}", *ratio]

    def lines(self) -> dict[str, Line]:
        curves = {name: self.curves[name] for name in ("nommc", *_PEERS)}
        return {n: ([p.seconds for p in curve], [p.level for p in curve]) for n, curve in curves.items()}


def _likeliest_first(size: int) -> tuple[str, ...]:
    """A sparse sampler speeds up as it goes, so where it may win, it must not be judged on its start."""
    return _PEERS if size < 100 else (*_PEERS[1:], _PEERS[0])


def _header(*first: str, peers: Iterable[str] = _PEERS) -> list[str]:
    return [*first, "Level", *peers, "nommc", "Our sweeps", "Ratio", "Target", ""]


def lda(settings: Settings) -> None:
    sample = Job("lda", corpora.pick(corpora.tiny(settings), "text"), {"K": 20})
    difference = settings.kept("scores", partial(fresh, race.check_scores, sample))
    sweeps = settings.level_sweeps or "{NIPS} (on IMDB, {IMDB})".format_map(_LEVEL_SWEEPS)
    picture, plotted = settings.output / "lda.png", {}

    def rows() -> Rows:
        for corpus, size, threads in (row for row in _ROWS if settings.wants(*row)):
            found = Race(settings, corpus, size, threads).run(_likeliest_first(size))
            target = 4 if size in _SMALL and simd_level() != "avx2" else 3
            yield [corpus, f"{size:,}", threads, *found.cells(_PEERS, target)]
            if threads == 1 and size in _PLOTTED:
                plotted[f"{corpus}, K = {size:,}"] = found.lines()
                plot(plotted, "seconds", picture, len(_PLOTTED))

    print_table(
        "LDA",
        f"Sampling time to a level of the log joint a token, with fixed priors. The level is where {sweeps} "
        "sweeps take tomotopy if K is under 100, and MALLET otherwise. The best peer is in bold. Another has "
        f"lost, and is stopped, once it has used more time than the best so far; or a fifth of that and "
        f"{race.LAG} times what the best needed to get as far. Times are interpolated between scores. "
        f"Ours and topica's include scoring every {race.STRIDE} sweeps (for warp, {2 * race.STRIDE}). "
        f"MALLET's and topica's own scores are used, which on a sample are within {difference:.0e} of our "
        f"formula. topica's warp sampler does not use a second thread. The curves are in `{picture}`.",
        _header("Corpus", "K", "Threads"),
        rows(),
    )


def avx2(settings: Settings) -> None:
    def rows() -> Rows:
        for size in filter(settings.wants, _SMALL):
            found = Race(settings, "NIPS", size, 1, **_AVX2).run(_likeliest_first(size))
            yield [size, *found.cells(_PEERS, 3)]

    print_table(
        "LDA with AVX2",
        "As for LDA, on NIPS with one thread, with `NOMMC_SIMD=avx2` and `TOMOTOPY_ISA=avx2`.",
        _header("K"),
        rows(),
    )


def cores(settings: Settings) -> None:
    threads = thread_count(None)

    def rows() -> Rows:
        for corpus, size in itertools.product(("NIPS", "IMDB"), (20, 100)):
            for groups in (None, 4 * threads) if settings.wants(corpus, size) else ():
                found = Race(settings, corpus, size, threads)
                found.job = replace(found.job, options={"groups": groups})
                label = groups or f"{fresh(ours.groups, found.job)}, the default"
                yield [corpus, size, label, *found.run(_PEERS[:1]).cells(_PEERS[:1], 3)]

    if threads > 2:  # The case for LDA has two threads already.
        header = _header("Corpus", "K", "Groups", peers=_PEERS[:1])
        print_table(f"LDA on {threads} cores", "As for LDA, against tomotopy with all cores.", header, rows())
