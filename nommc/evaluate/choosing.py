"""Several scripts, sizes and seeds, fitted and scored on the same splits."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import partial
from itertools import chain, product
from typing import TYPE_CHECKING, Any

import numpy as np

from nommc.analysis.heldout import words_of
from nommc.data import Corpus, ReadOptions, read_corpus, read_new
from nommc.derive.predictive import marginal
from nommc.errors import DataError, ScriptError
from nommc.evaluate import prediction
from nommc.evaluate.common import count_of, table
from nommc.evaluate.preparing import parts
from nommc.evaluate.quality import diversity, quality
from nommc.fit import Fit
from nommc.model import Model, compile
from nommc.network.sizes import resolve_sizes
from nommc.runtime.left_to_right import PARTICLES, RESAMPLE, Effort

if TYPE_CHECKING:
    import pandas as pd

READING = {"columns", "vocabulary", "formula", *(option.name for option in fields(ReadOptions))}
READING_NEW = {option.name for option in fields(ReadOptions) if option.metadata["new"]}
SCORES = ["nats_per_token", "perplexity", "coherence", "npmi", "exclusivity", "diversity", "seconds"]


@dataclass(frozen=True)
class Candidate:
    label: str
    model: Model
    options: Mapping[str, Any]
    grid: list[dict[str, int]]

    def given(self, names: Iterable[str]) -> dict[str, Any]:
        return {name: self.options[name] for name in names if name in self.options}


@dataclass(frozen=True)
class Corpora:
    train: Corpus
    test: Corpus


def choose(
    scripts: Any,
    data: Any,
    *,
    seeds: int | Iterable[int] = 1,
    test: float = 0.1,
    folds: int | None = None,
    split_seed: int = 0,
    particles: int = PARTICLES,
    resample: int = RESAMPLE,
    baselines: bool = False,
    report: Callable[[dict[str, Any]], None] | None = None,
    client: Any = None,
    **options: Any,
) -> pd.DataFrame:
    """Fits each script at each size with each seed, and gives a row of scores for each fit.

    `scripts` is one or a list of names, paths or models; or a mapping from a label to one, or to a mapping
    with "model" and arguments of its own. A size may be a list, as in `K=[10, 20]`. Sizes, `formula`,
    `columns` and `priors` go to the scripts that have a use for them; other options are those of `fit`. All
    fits of a split share one vocabulary. `seeds` is a list, or how many. `report` is called with each row as
    it is made. With a Dask client, each fit is a task.
    """
    effort, candidates = Effort(particles, resample), _candidates(scripts, options)
    seeds = seed_list(seeds)

    def jobs() -> Iterator[tuple[Callable[[Corpora], list[dict[str, Any]]], Corpora]]:
        for fold, (train, held) in enumerate(parts(data, test, folds, split_seed)):
            for candidate, corpora in _read(candidates, train, held):
                # Dask runs a task on each of a worker's threads.
                settings: dict[str, Any] = {"progress": False} | ({} if client is None else {"threads": 1})
                settings |= candidate.given(set(candidate.options) - READING)
                for sizes, seed in product(candidate.grid, seeds):
                    about = {"model": candidate.label, "sizes": _spelt(sizes), "fold": fold, "seed": seed}
                    own = settings | sizes | {"seed": seed}
                    yield partial(_scores, candidate.model, own, effort, about, baselines), corpora

    if client is None:
        scored: Iterator[list[dict[str, Any]]] = (score(corpora) for score, corpora in jobs())
    else:
        from nommc.cluster.tasks import results

        scored = results(client, jobs())
    rows = []
    for row in chain.from_iterable(scored):
        rows.append(row)
        if report:
            report(row)
    frame = table(rows).drop_duplicates(["model", "sizes", "fold", "seed"], ignore_index=True)
    return frame.astype({"seed": "Int64"})


def seed_list(seeds: int | Iterable[int]) -> list[int]:
    listed = list(seeds) if isinstance(seeds, Iterable) else list(range(1, count_of("seeds", seeds) + 1))
    if not listed:
        raise ScriptError("give at least one seed")
    return listed


def _scores(
    model: Model,
    options: Mapping[str, Any],
    effort: Effort,
    about: dict[str, Any],
    baselines: bool,
    corpora: Corpora,
) -> list[dict[str, Any]]:
    start = time.perf_counter()
    fit = model.fit(corpora.train, **options)
    return list(_rows(fit, corpora.test, effort, about, time.perf_counter() - start, baselines))


def _spelt(sizes: Mapping[str, int]) -> str:
    return " ".join(f"{name}={size}" for name, size in sizes.items())


def _candidates(scripts: Any, shared: Mapping[str, Any]) -> list[Candidate]:
    """All that can be refused without the data is, before the first fit."""
    if "seed" in shared:
        raise ScriptError("choose takes seeds for the fits and split_seed for the split, not seed")
    if not isinstance(scripts, Mapping):
        listed = list(scripts) if isinstance(scripts, list | tuple) else [scripts]
        models = [compiled(script) for script in listed]
        names = [model.name for model in models]
        scripts = {
            n + f" ({at + 1})" * (names.count(n) > 1): m
            for at, (n, m) in enumerate(zip(names, models, strict=True))
        }
    candidates, used = [], set[str]()
    for label, script in scripts.items():
        own = dict(script) if isinstance(script, Mapping) else {"model": script}
        model = compiled(own.pop("model", label))
        marginal(model.network, words_of(model.network, None).name)
        options = _usable(model, shared)
        used |= _names(options)
        options |= own
        sizes = {name: options.pop(name) for name in list(options) if name[0].isupper()}
        lists = [list(size) if isinstance(size, Iterable) else [size] for size in sizes.values()]
        grid = [resolve_sizes(model.network, dict(zip(sizes, each, strict=True))) for each in product(*lists)]
        candidates.append(Candidate(str(label), model, options, grid))
    if not candidates or not all(candidate.grid for candidate in candidates):
        raise ScriptError("give at least one script, and at least one value of each size")
    if unused := _names(shared) - used:
        raise ScriptError(f"none of the scripts has a use for {', '.join(sorted(unused))}")
    return candidates


def compiled(script: Any) -> Model:
    return script if isinstance(script, Model) else compile(script)


def _names(options: Mapping[str, Any]) -> set[str]:
    inner = (f"{name} {key}" for name in ("columns", "priors") for key in options.get(name) or ())
    return {*inner, *(name for name, value in options.items() if value is not None)}


def _usable(model: Model, options: Mapping[str, Any]) -> dict[str, Any]:
    network = model.network
    kept = {name: value for name, value in options.items() if not name[0].isupper() or name in network.ranges}
    if not any(item.kind == "design" for item in network.data.values()):
        kept.pop("formula", None)
    for name, known in (("columns", {*network.data, "id"}), ("priors", set(network.priors))):
        if kept.get(name):
            kept[name] = {key: value for key, value in kept[name].items() if key in known}
    return kept


def _read(candidates: list[Candidate], train: Any, held: Any) -> list[tuple[Candidate, Corpora]]:
    found: list[tuple[Candidate, Corpora]] = []
    tokens = set()
    for candidate in candidates:
        network, options = candidate.model.network, candidate.given(READING)
        words = words_of(network, None)
        if found and network.data[words.name].kind == "words" and options.get("vocabulary") is None:
            options["vocabulary"] = found[0][1].train
        corpus = read_corpus(network, train, **options)
        new = read_new(network, corpus, held, **candidate.given(READING_NEW))
        found.append((candidate, Corpora(corpus, new)))
        tokens.add(new.length(words.sequence))
    if len(tokens) > 1 or not all(tokens):
        raise DataError(f"the scripts must score the same test tokens, and some; they have {sorted(tokens)}")
    return found


def _rows(
    fit: Fit, new: Corpus, effort: Effort, about: dict[str, Any], seconds: float, baselines: bool
) -> Iterator[dict[str, Any]]:
    scores = fit.heldout(new, effort.particles, resample=effort.resample)

    def held_out(logs: Any) -> dict[str, Any]:
        rate = logs.sum() / scores.attrs["tokens"]
        return {"tokens": scores.attrs["tokens"], "nats_per_token": rate, "perplexity": np.exp(-rate)}

    topics = {}
    has_terms = words_of(fit.model.network, None).range is not None
    with suppress(DataError):  # a vocabulary of one term has no pairs
        if has_terms:
            topics = quality(fit)[["coherence", "npmi", "exclusivity"]].mean().to_dict() | {
                "diversity": diversity(fit)
            }
    yield about | held_out(scores) | topics | {"seconds": seconds}
    if baselines and has_terms:
        for name, logs in prediction.baselines(fit, new, effort.particles, resample=effort.resample).items():
            label = {
                "model": "unigram" if name == "unigram" else f"{about['model']}, {name.replace('_', ' ')}"
            }
            yield (
                about | label | ({} if name == "symmetric" else {"sizes": "", "seed": None}) | held_out(logs)
            )


def summarise(scores: pd.DataFrame) -> pd.DataFrame:
    """The table of `choose` with a row for each script and size, the best first: its mean scores, and the
    standard deviation of its held-out probability over the seeds and folds, less each fold's own mean."""
    rates = scores["nats_per_token"]
    means = rates.groupby([scores["model"], scores["sizes"], scores["fold"]]).mean().groupby("fold").mean()
    relative = rates - scores["fold"].map(means) if len(scores.groupby(["model", "sizes"])) > 1 else rates
    groups = scores.assign(sd=relative).groupby(["model", "sizes"], sort=False)
    summary = groups[[name for name in SCORES if name in scores]].mean()
    summary["perplexity"] = np.exp(-summary["nats_per_token"])
    summary.insert(0, "fits", groups.size())
    summary.insert(2, "sd", groups["sd"].std())
    return summary.sort_values("nats_per_token", ascending=False, kind="stable").reset_index()
