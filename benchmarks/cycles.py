"""Cycles a token, beside the least that the loads and multiplies of an LDA draw could take."""

from __future__ import annotations

import numpy as np

from benchmarks import corpora, ours
from benchmarks.harness import Job, Rows, Settings, fresh, print_table, seconds
from nommc.runtime.build import build, open_library, simd_level

_WARM_UP, _TIMED = 20, 9
"""No point of the trace falls among the timed sweeps."""
_ADDITIONS = 1 << 27
_LANES = {"avx512": 16, "avx2": 8, "none": 4}
_A_CYCLE = 2
"""Vector loads, and also multiplies, on current x86 and Arm cores."""
_CHAIN = """
long chain(long count, long step) {
  long sum = 0;
  for (long done = 0; done < count; done += 16) {
    _Pragma("GCC unroll 16") for (int at = 0; at < 16; at++) {
      sum += step;
      __asm__ volatile("" : "+r"(sum));
    }
  }
  return sum;
}
"""


def clock() -> float:
    """Cycles a second: each addition waits one cycle for the last."""
    _, library = open_library(build({"chain.c": _CHAIN}), "long chain(long, long);")
    return _ADDITIONS / min(seconds(library.chain, _ADDITIONS, 3) for _ in range(5))


def _measure(job: Job, warm_up: int) -> tuple[float, float, float]:
    """The clock, the seconds a token, and the mean number of topics that a token's word has."""
    fit = ours.start(job, sweeps=warm_up)
    spent = seconds(fit.sweep, _TIMED, progress=False) / _TIMED / job.tokens
    words, size = fit.corpus.values["w"].astype(np.int64), job.sizes["K"]
    topics = np.bincount(np.unique(words * size + fit.state("z")) // size)
    return clock(), spent, float(topics[words].mean())


def cycles(settings: Settings) -> None:
    lanes, texts = _LANES[simd_level()], corpora.pick(corpora.nips(settings), "text")

    def rows() -> Rows:
        for size in filter(settings.wants, (20, 100, 200, 1000, 5000)):
            hertz, spent, topics = fresh(_measure, Job("lda", texts, {"K": size}), settings.sweeps(_WARM_UP))
            vectors = -(-size // lanes)
            dense, sparse = (3 * vectors, 2 * vectors), (topics + topics / lanes, topics / lanes)
            least = min(max(needs) for needs in (dense, sparse)) / _A_CYCLE
            yield [
                *(f"{size:,}", f"{hertz / 1e9:.2f} GHz", f"{spent * 1e9:.1f}", f"{spent * hertz:.0f}"),
                *(f"{dense[0]}, {dense[1]}", f"{topics:.0f}", f"{sparse[0]:.0f}, {sparse[1]:.0f}"),
                *(f"{least:.0f}", f"{spent * hertz / least:.1f}x"),
            ]

    print_table(
        "The distance from the limit, NIPS",
        f"LDA on one thread, sweeps {_WARM_UP + 1} to {_WARM_UP + _TIMED}, with vectors of {lanes} floats. A "
        "dense draw loads the word's counts, the document's and the topics' scales, and multiplies them. A "
        "sparse one loads the list of the word's topics, and one weight for each. The limit is the cheaper "
        f"at {_A_CYCLE} loads and {_A_CYCLE} multiplies a cycle, with no cache miss, and with nothing for "
        "the random number, the search or the counts' updates. The clock is timed on dependent additions.",
        [
            *("K", "Clock", "ns a token", "Cycles a token", "Dense: loads, multiplies", "Topics a word"),
            *("Sparse: loads, multiplies", "Limit, cycles", "Ratio"),
        ],
        rows(),
    )
