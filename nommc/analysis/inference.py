"""What a fit says about new documents."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from nommc.analysis.topics import Shares
from nommc.data.corpus import Corpus
from nommc.errors import ScriptError
from nommc.runtime.chain import Chain
from nommc.runtime.driver import interruptibly
from nommc.runtime.folding import fold_in
from nommc.runtime.memory import require
from nommc.runtime.optimise import Stopped
from nommc.runtime.regression import Regression, Relation
from nommc.runtime.saving import Run

THIN = 3
"""Sweeps between the samples, which come from the second half of the run."""


def _sample(chain: Chain, sweeps: int, take: Callable[[], None]) -> None:
    taken = range(sweeps, sweeps // 2, -THIN)

    def work(stopped: Stopped) -> None:
        for number in range(1, sweeps + 1):
            chain.sweep(number)
            if stopped():
                return
            if number in taken:
                take()

    interruptibly(chain, work)


def infer(run: Run, corpus: Corpus, variable: str | None, sweeps: int) -> tuple[np.ndarray, list[Any]]:
    chain = fold_in(run.driver.chain, corpus, run.settings)
    shares = Shares(chain, variable)
    _sample(chain, sweeps, shares.add)
    values = shares.values()[len(shares.counts) - len(corpus.ids) :]
    # An unseen author is another value in each document, but has one column.
    columns = {name: column for column, name in enumerate(dict.fromkeys(shares.names))}
    pooled = np.zeros((len(values), len(columns)))
    np.add.at(pooled.T, [columns[name] for name in shares.names], values.T)
    return pooled, list(columns)


def predict(run: Run, corpus: Corpus, sweeps: int) -> tuple[np.ndarray, list[Any]]:
    trained = run.driver.chain
    regressions = [hyper for hyper in trained.sources.hypers.values() if isinstance(hyper, Regression)]
    if not regressions:
        raise ScriptError("the model has no regression, so there is nothing to predict; see transform()")
    names: list[Any] = []
    for each in regressions:
        names += trained.columns.corpus.ids if isinstance(each, Relation) else [each.node.edges[0].output]
    require({"the predictions": 24.0 * len(names) * len(corpus.ids)}, "Predict fewer documents at a time.")
    chain = fold_in(trained, corpus, run.settings)
    sums = {each.node.over or "": 0 * chain.shares(each.node.over or "") for each in regressions}

    def take() -> None:
        for name, total in sums.items():
            total += chain.shares(name)

    _sample(chain, sweeps, take)
    parts = []
    for each in regressions:
        over = each.node.over or ""
        total = sums[over][len(sums[over]) - len(corpus.ids) :]
        parts.append(
            each.predict(total / np.maximum(total.sum(1, keepdims=True), 1e-300), trained.shares(over))
        )
    return np.column_stack(parts), names
