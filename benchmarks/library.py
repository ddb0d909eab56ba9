"""Every shipped model: its time a sweep beside our LDA, and beside the peers that have it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import nommc
from benchmarks import corpora, ours, peers
from benchmarks.corpora import pick
from benchmarks.harness import TIMED_SWEEPS, Columns, Job, Settings, duration, fresh, print_table, verdict

K = 50
_TOPICS = {"K": K}
_LEVELS = {"X": 10, "Y": K}
_BOTH = ("tomotopy", "topica")
_SEEDS = {"priors": {"beta": {0: {"comedy": 1.0, "funny": 1.0}, 1: {"action": 1.0}}}}
_LEARNED = {"learn": True}
_CORPORA = {
    "NIPS": corpora.nips,
    "Cora": corpora.cora,
    "Cora pairs": corpora.cora_pairs,
    "Movies": corpora.movies,
}


@dataclass(frozen=True)
class Entry:
    corpus: str
    columns: str
    """Those that the model reads, with `new=old` for one that goes by another name."""
    peers: tuple[str, ...] = ()
    sizes: dict[str, int] = field(default_factory=_TOPICS.copy)
    options: dict[str, Any] = field(default_factory=dict)
    held: tuple[str, ...] = ()

    def data(self, settings: Settings) -> Columns:
        names = {word.split("=")[0]: word.split("=")[-1] for word in self.columns.split()}
        return pick(_CORPORA[self.corpus](settings), **names)


ENTRIES = {
    "apt": Entry("NIPS", "text authors"),
    "art": Entry("NIPS", "text sender recipients", ("topica",)),
    "atm": Entry("NIPS", "text authors", ("topica",)),
    "background_lda": Entry("Movies", "text"),
    "bigram": Entry("Movies", "text"),
    "citation_influence": Entry("Cora", "id text links"),
    "corr_lda": Entry("NIPS", "text tags=subjects"),
    "ctm": Entry("Movies", "text", ("tomotopy",), options=_LEARNED),
    "dmr": Entry("NIPS", "text year", _BOTH, options={"formula": "~ C(year)"}),
    "dynamic": Entry("NIPS", "text year"),
    "ett1": Entry("NIPS", "text authors tags"),
    "gaussian_lda": Entry("Movies", "values"),
    "hmm_lda": Entry("Movies", "text"),
    "hpam1": Entry("Movies", "text", ("tomotopy",), _LEVELS),
    "hpam2": Entry("Movies", "text", ("tomotopy",), _LEVELS),
    "labeled_lda": Entry("NIPS", "text tags=subjects", _BOTH, {}),
    "lda": Entry("Movies", "text", _BOTH),
    "link_lda": Entry("Cora", "id text links"),
    "logistic_normal": Entry("NIPS", "text year", options={"formula": "~ C(year)"}),
    "mixture": Entry("Movies", "text", ("topica",)),
    "mmsb": Entry("Cora pairs", "sender receiver tie", sizes={"K": 10}),
    "multigrain": Entry("Movies", "text=sentences", ("topica",), {"K": K, "L": 10}),
    "pam4": Entry("Movies", "text", _BOTH, _LEVELS),
    "pam5": Entry("Movies", "text", sizes={"X": 5, "Y": 10, "K": K}),
    "polylingual": Entry("Movies", "text translation", ("topica",)),
    "relational": Entry("Cora pairs", "sender receiver"),
    "rtm": Entry("Cora", "id text links", ("topica",), options=_LEARNED, held=("alpha", "beta")),
    "seeded_lda": Entry("Movies", "text", _BOTH, options=_SEEDS),
    "sentence_lda": Entry("Movies", "text=sentences"),
    "slda": Entry("Movies", "text rating", _BOTH, options=_LEARNED, held=("alpha", "beta")),
    "word_label": Entry("Movies", "text tags"),
}


def library(settings: Settings) -> None:
    sweeps = settings.sweeps(TIMED_SWEEPS)
    print_table(
        "Every shipped model",
        f"One thread; the mean of {sweeps} sweeps after the first, or of fewer for a slow peer. Priors are "
        "fixed, except that `slda`, `rtm` and `ctm` learn their regression. They are timed once that "
        "has begun; tomotopy always runs with `optim_interval = 0`. "
        f"Our LDA has K = {K} on the same words; `polylingual` samples half as many words again. "
        "tomotopy's HPA is another variant of hierarchical PAM. Its MGLDAModel is left out, because in "
        "0.14.0 it has one global and one local topic whatever is asked for.",
        ["Model", "Corpus", "A sweep", "Times LDA", "At most 3x", *_BOTH, "At least 2x"],
        _rows(settings, sweeps),
    )


def _rows(settings: Settings, sweeps: int) -> Iterator[list[object]]:
    lda = {
        name: fresh(ours.time_a_sweep, Job("lda", pick(corpus(settings), "text"), _TOPICS), sweeps)
        for name, corpus in _CORPORA.items()
        if "text" in corpus(settings)
    }
    for model in settings.among(nommc.shipped()):
        entry = ENTRIES[model]
        job = Job(model, entry.data(settings), entry.sizes, options=entry.options)
        own = ours.holding(job, *entry.held) if entry.held else job
        spent = lda[entry.corpus] if model == "lda" else fresh(ours.time_a_sweep, own, sweeps)
        cost = spent / lda[entry.corpus] if entry.corpus in lda else None
        theirs = {peer: fresh(peers.SWEEP_TIMERS[peer], job, sweeps) for peer in entry.peers}
        yield [
            *(job.title, entry.corpus, duration(spent)),
            *((f"{cost:.1f}x", verdict(cost <= 3)) if cost else ("", "")),
            *(
                f"{duration(theirs[peer])}, {theirs[peer] / spent:.1f}x" if peer in theirs else ""
                for peer in _BOTH
            ),
            verdict(min(theirs.values()) >= 2 * spent) if theirs else "",
        ]
