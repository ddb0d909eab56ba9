"""A fit whose tokens stay on a cluster's workers."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from nommc.analysis.estimates import zeros
from nommc.analysis.naming import titles
from nommc.analysis.topics import Shares
from nommc.cluster import shard
from nommc.cluster.partitioned import ShardedDriver, check_shared
from nommc.cluster.spread import Spread
from nommc.data import Corpus
from nommc.errors import ScriptError
from nommc.fit import Fit, by_document
from nommc.network.expr import DOCUMENTS
from nommc.plan.report import explain
from nommc.runtime import saving, shards
from nommc.runtime.evidence import Snapshot
from nommc.runtime.saving import MOST_SWEEPS, PathLike, Run, Saved
from nommc.runtime.setup import thread_count, whole_number

if TYPE_CHECKING:
    import pandas as pd

_PROPORTIONS = re.compile(r"proportions-[0-9]{5}\.parquet")


def _needs_tokens(*_: object) -> NoReturn:
    raise ScriptError(
        "this needs every token in one process, and the fit's are on the cluster. "
        "If they fit here, use fit.gather(), or open the saved fit without a client."
    )


def _from_summary(name: str, tables: bool = False) -> Any:
    def get(fit: ShardedFit) -> Any:
        if tables:
            fit._driver.summarise()
        return getattr(fit._summary, name)

    return property(get, doc=getattr(Fit, name).__doc__)


class _Summary(Fit):
    """A fit of a few documents, with the tables and priors of them all."""

    def save(self, path: PathLike) -> None:
        assert isinstance(self._run.driver, ShardedDriver)
        self._run.driver.save(self._run, path)

    def _check_checkpoint(self, path: PathLike) -> None:
        shards.make_folder(path)


class ShardedFit(Fit):
    """Made by `Model.fit` from a partitioned corpus, and by `nommc.load` from a folder, given a client.
    Whatever needs all the tokens in one process is refused; `gather` gives a fit that can do it."""

    _run: Any = property(_needs_tokens)
    _chain: Any = property(_needs_tokens)
    _repr_html_: Any = None

    sweeps, target, seed, trace = map(_from_summary, ("sweeps", "target", "seed", "trace"))
    notices, names, hyper, coefficients = map(_from_summary, ("notices", "names", "hyper", "coefficients"))
    top_terms, transform, heldout = (_from_summary(n, True) for n in ("top_terms", "transform", "heldout"))

    def __init__(
        self,
        model: Any,
        run: Run,
        progress: bool | None,
        checkpoint: PathLike | None,
        checkpoint_every: float,
    ) -> None:
        assert isinstance(run.driver, ShardedDriver)
        self.model, self.progress = model, progress
        self.checkpoint, self.checkpoint_every = checkpoint, checkpoint_every
        self._summary, self._driver, self._network = _Summary(model, run), run.driver, model.network
        self._whole = run.driver.whole

    @property
    def corpus(self) -> Corpus:
        """All but the values below the documents."""
        return self._whole.columns.corpus

    @property
    def sizes(self) -> dict[str, int]:
        return self._summary.sizes | {"M": len(self.corpus.ids)}

    @property
    def groups(self) -> int:
        return self._whole.groups[max(self._whole.groups, key=self.corpus.length)].document_groups

    def name_topics(self, names: Any, of: str | None = None) -> Fit:
        self._summary.name_topics(names, of)
        return self

    def explain(self, latex: bool = False) -> str:
        groups = {sequence: each.document_groups for sequence, each in self._whole.groups.items()}
        return explain(self._whole.plan, latex, groups=groups)

    def sweep(self, n: int = 1, progress: bool | None = None) -> Fit:
        self._summary.checkpoint, self._summary.checkpoint_every = self.checkpoint, self.checkpoint_every
        self._summary.sweep(n, self.progress if progress is None else progress)
        return self

    def save(self, path: PathLike) -> None:
        """Writes a folder, with a shard from each worker, from which the chain continues exactly."""
        self._summary.save(path)

    def close(self) -> None:
        """Frees the workers' memory. Topics and new documents need no workers, and all else reads the last
        checkpoint again."""
        self._driver.spread = None
        self._driver.cluster.dismiss()

    def gather(self, threads: int | None = None) -> Fit:
        """The same fit in this process, with every method."""
        names = [name for name, variable in self._network.variables.items() if variable.sequence != DOCUMENTS]
        values = self._driver.ask(lambda spread: {name: spread.fetch(name) for name in names})
        saved = Saved(*self._driver.describe(self._summary._run))
        saved.add_values(values)
        return Fit(self.model, saving.rebuild(saved, thread_count(threads)), self.progress)

    def log_joint(self) -> float:
        found = self._driver.ask(lambda spread: spread.sweep(range(0), measured=True))
        assert found
        return Snapshot(self._driver.chain, found.evidence, found.choices).log_joint()

    def estimate(self, node: str, samples: int = 1, thin: int = 10) -> np.ndarray:
        """Of a node whose rows are not the documents' own, from the current state."""
        table = self._whole.plan.tables.get(node)
        if node in self._network.nodes and (table is None or table.document_axis is not None or samples != 1):
            _needs_tokens()
        self._driver.summarise()
        return self._summary.estimate(node, samples, thin)

    def proportions(self, var: str | None = None, samples: int = 1, thin: int = 10) -> pd.DataFrame:
        """As one frame, here. `write_proportions` leaves them with the workers."""
        names, arguments = self._asking(var, samples, thin)
        values = zeros("the proportions", (len(self.corpus.ids), len(names)))

        def fill(spread: Spread) -> None:
            each = arguments(spread)
            parts = spread.team.ask_each(shard.proportions, each)
            for documents, (*_, kept), part in zip(spread.division.documents, each, parts, strict=True):
                values[documents[kept]] = part

        self._driver.ask(fill)
        return by_document(values, self.corpus, names)

    def write_proportions(
        self, folder: PathLike, var: str | None = None, samples: int = 1, thin: int = 10
    ) -> list[Path]:
        """Has each worker write its documents' proportions as a Parquet file, with their ids."""
        names, arguments = self._asking(var, samples, thin)
        place = shards.make_folder(folder, _PROPORTIONS)
        as_text = not all(isinstance(name, int) and abs(name) < 1 << 63 for name in self.corpus.ids)

        def write(spread: Spread) -> list[Path]:
            files = [f"proportions-{rank:05}.parquet" for rank in range(spread.team.size)]
            more = [(place / file, list(map(str, names)), as_text) for file in files]
            spread.team.ask_each(
                shard.write_proportions, [a + b for a, b in zip(arguments(spread), more, strict=True)]
            )
            check_shared(place, files)
            shards.remove(place, files, _PROPORTIONS)
            return [place / file for file in files]

        return self._driver.ask(write)

    def _asking(
        self, var: str | None, samples: int, thin: int
    ) -> tuple[list[Any], Callable[[Spread], list[tuple[Any, ...]]]]:
        """The proportions' names, and what each worker is asked for them."""
        samples, thin = (
            whole_number("samples", samples, 1, MOST_SWEEPS),
            whole_number("thin", thin, 1, MOST_SWEEPS),
        )
        shares, numbers = (
            Shares(self._driver.chain, var),
            range(self.sweeps, self.sweeps + samples * thin, thin),
        )
        edges = shares.topics.geometry.table.edges if shares.topics else ()
        counted = {self._network.sequence_of(edge) for edge in edges} or {
            (shares.variable or self._network.hidden[-1]).sequence
        }
        if len({sequence[:2] for sequence in counted}) > 1:
            _needs_tokens()
        return titles(shares.names, self.names(var)), lambda spread: [
            (var, numbers, spread.division.holds(rank, min(counted))) for rank in range(spread.team.size)
        ]
