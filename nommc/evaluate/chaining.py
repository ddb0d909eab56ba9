"""Several chains of one model, one after another or side by side on a cluster."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from nommc.data import Corpus, read_corpus
from nommc.errors import ScriptError
from nommc.evaluate.choosing import READING, compiled, seed_list
from nommc.evaluate.common import run_of
from nommc.fit import Fit
from nommc.model import Model
from nommc.runtime import saving


def chains(
    script: Any, data: Any, *, seeds: int | Iterable[int] = 4, client: Any = None, **options: Any
) -> list[Fit]:
    """A fit for each seed, as `rhat` and `distances` take them. `seeds` is a list, or how many; other options
    are those of `fit`. With a Dask client, each chain is a task."""
    model, seeds = compiled(script), seed_list(seeds)
    if clash := sorted({"seed", "checkpoint"} & set(options)):
        raise ScriptError(f"the chains cannot share one {clash[0]}; give seeds, and save each fit")
    reading = {name: value for name in READING if (value := options.pop(name, None)) is not None}
    corpus = read_corpus(model.network, data, **reading)
    if client is None:
        return [model.fit(corpus, seed=seed, **options) for seed in seeds]
    from nommc.cluster.tasks import results

    jobs = (
        (partial(_chain, model.script, {"threads": 1, **options, "seed": seed}), corpus) for seed in seeds
    )
    return [Fit(model, saving.rebuild(saving.Saved(*found), None, corpus)) for found in results(client, jobs)]


def _chain(
    script: str, options: Mapping[str, Any], corpus: Corpus
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The fit as it is saved, less the corpus, which the client has."""
    header, arrays = saving.contents(run_of(Model(script).fit(corpus, **{**options, "progress": False})))
    return header | {"corpus": None}, {
        name: a for name, a in arrays.items() if not name.startswith("corpus/")
    }
