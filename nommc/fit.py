"""A model fitted to a corpus: the public face of a running chain."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from nommc.analysis import topics
from nommc.analysis.effects import Posterior, check_level, coefficient_table
from nommc.analysis.estimates import estimate
from nommc.analysis.heldout import Scorer, as_series
from nommc.analysis.inference import infer, predict
from nommc.analysis.naming import Naming, titles
from nommc.analysis.sampled import Schedule, sample
from nommc.data import Corpus, read_new
from nommc.errors import ScriptError
from nommc.plan.report import explain
from nommc.runtime import busy, saving, shards
from nommc.runtime.atomic import check_writable, write_text
from nommc.runtime.dirichlet import Dirichlet
from nommc.runtime.dmr import Dmr
from nommc.runtime.evidence import Snapshot
from nommc.runtime.left_to_right import PARTICLES, RESAMPLE, Effort
from nommc.runtime.logistic_normal import SETTLING, LogisticNormal
from nommc.runtime.priors import axis_labels, nodes_of
from nommc.runtime.regressed import Regressed
from nommc.runtime.sampling import average, climb
from nommc.runtime.saving import MOST_SWEEPS, PathLike, Run
from nommc.runtime.setup import whole_number
from nommc.syntax.diagnostics import hint

if TYPE_CHECKING:
    import pandas as pd

    from nommc.analysis.posthoc import PostHoc


class Fit:
    """Made by `Model.fit` and `nommc.load`."""

    def __init__(
        self,
        model: Any,
        run: Run,
        progress: bool | None = None,
        checkpoint: PathLike | None = None,
        checkpoint_every: float = 60,
    ) -> None:
        self.model, self.progress = model, progress
        self.checkpoint, self.checkpoint_every = checkpoint, checkpoint_every
        self._run, self._chain = run, run.driver.chain
        self._network = self._chain.plan.network

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name}={size}" for name, size in self.sizes.items())
        return f"<Fit of {self._network.name}: {sizes}, {self.sweeps} sweeps, seed {self.seed}>"

    def _repr_html_(self) -> str:
        from nommc.display.markup import fit_html

        return fit_html(self._run, repr(self)[1:-1])

    @property
    def corpus(self) -> Corpus:
        return self._chain.columns.corpus

    @property
    def sizes(self) -> dict[str, int]:
        """The script's sizes and the data's; M counts the documents."""
        return {name: self._chain.columns.sizes[name] for name in (*self._network.ranges, "M")}

    @property
    def sweeps(self) -> int:
        return self._run.driver.sweeps

    @property
    def target(self) -> int:
        """The sweeps asked for so far, which is more than `sweeps` after an interruption."""
        return self._run.target

    @property
    def seed(self) -> int:
        return self._run.settings.seed

    @property
    def groups(self) -> int:
        """The document groups of the longest sequence. No more threads than this can work on it."""
        return busy.groups(self._chain)

    @property
    def notices(self) -> tuple[str, ...]:
        """What was read, removed or not found, and whether threads are left idle here."""
        return self._run.all_notices() + self._run.driver.idle(self._run.settings.groups is not None)

    @property
    def trace(self) -> pd.DataFrame:
        """The log joint after every tenth sweep."""
        import pandas as pd

        return pd.DataFrame(self._run.driver.trace, columns=["sweep", "log_joint"])

    def explain(self, latex: bool = False) -> str:
        """The derivation and the plan, with the groups that this corpus was dealt into."""
        dealings = self._chain.sources.dealings
        groups = {sequence: dealings[sequence].document_groups for sequence in self._chain.plan.keys}
        return explain(self._chain.plan, latex, groups=groups)

    def sweep(self, n: int = 1, progress: bool | None = None) -> Fit:
        """Continues the chain. After Ctrl-C, the fit is at its last whole sweep."""
        self._run.target = self.sweeps + whole_number("sweeps", n, 0, MOST_SWEEPS)
        shown, path = self.progress if progress is None else progress, self.checkpoint
        if path is None:
            self._run.driver.run(n, shown)
            return self
        self._check_checkpoint(path)

        def try_to_save() -> None:
            # Hours of sampling are worth more than one checkpoint, and the disk may have room by the next.
            try:
                self.save(path)
            except OSError as error:
                warnings.warn(f"a checkpoint failed, and sampling goes on: {error}", stacklevel=1)

        try:
            self._run.driver.run(n, shown, try_to_save, self.checkpoint_every)
        except KeyboardInterrupt:
            self.save(path)
            raise
        self.save(path)
        return self

    def _check_checkpoint(self, path: PathLike) -> None:
        shards.check_target(path)

    def icm(self, passes: int = 50) -> int:
        """Iterated conditional modes: sets each block to its most probable value, until a pass changes
        nothing. Returns the passes made."""
        return climb(self._chain, self._run.settings.seed, whole_number("passes", passes, 0, MOST_SWEEPS))

    def state(self, var: str) -> np.ndarray:
        """The variable's values, flat and in the input's order; -1 where a hidden one is unemitted."""
        if var in self.corpus.values:
            return self.corpus.values[var].copy()
        return self._chain.state(topics.variable_named(self._network, var, observed=False).name)

    def assign(self, **state: Any) -> None:
        """Sets hidden variables, as `state` returns them. Logistic-normal logits are drawn to suit."""
        for name in state:
            topics.variable_named(self._network, name, observed=False)
        kept = {name: self._chain.state(name) for name in self._chain.stored if name not in state}
        saving.assign(self._chain, kept | state)
        self._chain.redraw_logits(-1 - self.sweeps, SETTLING)

    def labels(self, var: str) -> list[Any]:
        """What the integers of an observed or set-valued variable stand for."""
        ranges = {name: item.range or name for name, item in self._network.data.items()}
        ranges |= {name: variable.range or name for name, variable in self._network.variables.items()}
        known = {name: key for name, key in ranges.items() if key in self.corpus.labels}
        return list(self.corpus.labels[_named(known, var, "labelled variable")])

    def names(self, of: str | None = None) -> dict[Any, str]:
        """The names of the topics that have one. `of` is a hidden variable, or a node for its rows; by
        default, the topics of `proportions`."""
        return Naming(self._run).of(of)

    def name_topics(self, names: Any, of: str | None = None) -> Fit:
        """Names topics, from a mapping, a list of all the names, or a file. An empty name removes one."""
        Naming(self._run).give(names, of)
        return self

    def estimate(self, node: str, samples: int = 1, thin: int = 10) -> np.ndarray:
        """The node's posterior mean, with an axis for each row index and the outcome last. Further samples
        come, `thin` sweeps apart, from a copy of the chain."""
        found = _named(self._network.nodes, node, "node")
        samples, thin = (
            whole_number("samples", samples, 1, MOST_SWEEPS),
            whole_number("thin", thin, 1, MOST_SWEEPS),
        )
        return average(self._run.driver, lambda: estimate(self._chain, found), samples, thin)

    def hyper(self, prior: str) -> Any:
        """A Dirichlet prior's values: a number, or an array by group and outcome; for `dmr`, by document and
        outcome. For other families, a dict."""
        hyper = _named(self._chain.sources.hypers, prior, "prior")
        if isinstance(hyper, Dmr):
            return hyper.values[hyper.design.pattern]
        if isinstance(hyper, LogisticNormal) or not isinstance(hyper, Dirichlet):
            return {
                name: value.copy() if value.ndim else float(value)
                for name, value in hyper.parameters().items()
            }
        alike = hyper.copies > 1 or (hyper.learning == "scalar" and not np.ptp(hyper.values, axis=-1).any())
        values = hyper.values[..., 0] if alike else hyper.values
        return values.copy() if values.ndim else float(values)

    def _regression(self, name: str | None) -> tuple[str, Regressed, list[Any], str]:
        """A prior with a design, what its outcomes stand for, and their variable."""
        sources = self._chain.sources
        found = {key: hyper for key, hyper in sources.hypers.items() if isinstance(hyper, Regressed)}
        if not found:
            raise ScriptError(
                "the model has no dmr prior or logistic_normal prior. regress() fits one after the fact, "
                "and hyper() has the coefficients of a response"
            )
        hyper = _named(found, name := name or next(iter(found)), "dmr or logistic_normal prior")
        node = nodes_of(self._network, name)[0]
        geometry = sources.geometries[node.name]
        return name, hyper, list(axis_labels(geometry, geometry.table.outcome)), node.edges[0].output

    def coefficients(self, prior: str | None = None) -> pd.DataFrame:
        """A regression's current coefficients by term and topic, on the covariates' scale: for `dmr` an
        optimum, in log alpha, and for `logistic_normal` one draw, in centred logits."""
        _, hyper, outcomes, output = self._regression(prior)
        return coefficient_table(hyper, titles(outcomes, self.names(output)))

    def posterior(self, prior: str | None = None, progress: bool | None = None, **schedule: int) -> Posterior:
        """Samples a regression's coefficients along with the topic assignments, on a copy of the chain, for
        effects, predictions, contrasts and curves. The schedule is `samples`, `thin` and `warmup`."""
        name, hyper, outcomes, output = self._regression(prior)
        shown = self.progress if progress is None else progress
        draws = sample(self._run.driver, hyper, Schedule.of(schedule), shown)
        state = self.corpus.recipe.get("designs", {}).get(
            self._network.priors[name].design, {"formula": "~ 1"}
        )
        return Posterior(hyper, draws, state, outcomes, lambda: self.names(output))

    def effects(self, level: float = 0.95, **settings: Any) -> pd.DataFrame:
        """Each term's effect on each topic, with an interval: `posterior(**settings).effects(level)`."""
        check_level(level)
        return self.posterior(**settings).effects(level)

    def regress(
        self, data: Any, formula: str, var: str | None = None, sigma: float = 1, **options: Any
    ) -> PostHoc:
        """Regresses this fit's topics on covariates of its documents, which are matched by id or else by
        position. The fit does not change."""
        from nommc.analysis.posthoc import PostHoc

        return PostHoc(self._run.driver, data, formula, var, sigma, options, lambda: self.names(var))

    def log_joint(self) -> float:
        """log p(hidden, observed | hyperparameters), with Dirichlet and normal nodes integrated out."""
        return Snapshot(self._chain).log_joint()

    @overload
    def top_terms(self, n: int = 10, var: str | None = None) -> pd.DataFrame: ...
    @overload
    def top_terms(
        self, n: int = 10, var: str | None = None, *, frame: Literal[False]
    ) -> list[topics.TopTerm]: ...
    def top_terms(self, n: int = 10, var: str | None = None, *, frame: bool = True) -> Any:
        """The most probable values of the words, or of another observed variable, in each topic. With
        `frame=False`, a list of the rows, which spares the time and memory of importing pandas."""
        rows = topics.top_terms(self._chain, whole_number("n", n, 1, MOST_SWEEPS), var)
        if not frame:
            return rows
        import pandas as pd

        table = pd.DataFrame(map(vars, rows), columns=list(topics.TopTerm.__annotations__))
        return Naming(self._run).by_node(table)

    def proportions(self, var: str | None = None, samples: int = 1, thin: int = 10) -> pd.DataFrame:
        """Each document's shares of a hidden variable; by default, of the topics that emit the words."""

        def once() -> np.ndarray:
            shares = topics.Shares(self._chain, var)
            shares.add()
            return shares.values()

        samples, thin = (
            whole_number("samples", samples, 1, MOST_SWEEPS),
            whole_number("thin", thin, 1, MOST_SWEEPS),
        )
        names = titles(topics.Shares(self._chain, var).names, self.names(var))
        return by_document(average(self._run.driver, once, samples, thin), self.corpus, names)

    def transform(self, data: Any, var: str | None = None, sweeps: int = 60, **options: Any) -> pd.DataFrame:
        """`proportions` for new documents. The fit does not change, and no document depends on the others.
        What was not recognised is in the frame's `attrs["notices"]`."""
        corpus = read_new(self._network, self.corpus, data, **options)
        values, names = infer(self._run, corpus, var, whole_number("sweeps", sweeps, 1, MOST_SWEEPS))
        return by_document(values, corpus, titles(names, self.names(var)))

    def predict(self, data: Any, sweeps: int = 60, **options: Any) -> pd.DataFrame:
        """A regression's response for new documents, from their text alone: its mean, the probability of its
        second value, or the rate of a link to each training document."""
        corpus = read_new(self._network, self.corpus, data, **options)
        values, names = predict(self._run, corpus, whole_number("sweeps", sweeps, 1, MOST_SWEEPS))
        return by_document(values, corpus, names)

    def heldout(
        self,
        data: Any,
        particles: int = PARTICLES,
        var: str | None = None,
        resample: int = RESAMPLE,
        **options: Any,
    ) -> pd.Series:
        """log p(words | metadata) of each new document in nats, from left to right, with the topics fixed at
        their estimate. `attrs` counts the `tokens` that were scored and the `unknown` ones that were
        skipped."""
        effort = Effort(particles, resample)
        scorer = Scorer(self._run, read_new(self._network, self.corpus, data, **options), var, effort)
        return as_series(scorer, *scorer.whole())

    def report(
        self,
        path: PathLike,
        data: Any = None,
        *,
        heading: str | None = None,
        by: str | Sequence[str] = (),
        documents: int = 8,
        samples: int = Schedule.samples,
        **options: Any,
    ) -> list[str]:
        """Writes one offline HTML page, and returns its notices. The fit's `data` adds the documents' own
        text, their `title` column, and the topics' shares `by` further columns."""
        from nommc.display.report import page

        check_writable(os.path.expanduser(path))
        sample = (lambda prior: self.posterior(prior, samples=samples)) if samples != 0 else None
        documents = whole_number("documents", documents, 0, MOST_SWEEPS)
        by = [by] if isinstance(by, str) else list(by)
        html, notices = page(self._run, heading, by, documents, sample, data=data, **options)
        write_text(path, html)
        return notices

    def save(self, path: PathLike) -> None:
        """Writes one file, atomically, from which the chain continues exactly."""
        saving.save(self._run, path)


def _named(known: Any, name: str, what: str) -> Any:
    if name not in known:
        raise ScriptError(f"the model has no {what} {name!r}. {hint(str(name), known)}")
    return known[name]


def by_document(values: np.ndarray, corpus: Corpus, names: list[Any]) -> pd.DataFrame:
    import pandas as pd

    frame = pd.DataFrame(values, pd.Index(corpus.ids, name="id"), names, copy=False)
    frame.attrs["notices"] = corpus.notices
    return frame
