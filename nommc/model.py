"""A compiled script: the start of everything a user does."""

from __future__ import annotations

import os
import secrets
from collections.abc import Iterable, Mapping
from dataclasses import fields
from difflib import get_close_matches
from importlib import resources
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nommc.analysis.resuming import Start
from nommc.data import Corpus, read_corpus, validate
from nommc.data.options import ReadOptions
from nommc.errors import ScriptError
from nommc.fit import Fit
from nommc.network.check import read_network
from nommc.network.model import position_range
from nommc.network.sizes import check_sizes, resolve_sizes
from nommc.plan.layout import Facts
from nommc.plan.planner import check_sampler, make_plan
from nommc.plan.report import explain
from nommc.runtime import saving
from nommc.runtime.atomic import write_text
from nommc.runtime.driver import Driver
from nommc.runtime.memory import release
from nommc.runtime.priors import named_priors
from nommc.runtime.saving import MOST_SWEEPS, PathLike, Run
from nommc.runtime.setup import Settings, open_chain, start_chain, thread_count, whole_number
from nommc.syntax import limits
from nommc.syntax.diagnostics import hint, printable

if TYPE_CHECKING:
    from nommc.analysis.simulate import Simulation

READING = ("columns", "vocabulary", "formula", *(option.name for option in fields(ReadOptions)))
SUFFIX = ".nomm"
STAND_IN = 48
"""The size at which a plan is made when none is given."""


def shipped() -> list[str]:
    """The names of the models that come with nommc."""
    files = resources.files("nommc.models").iterdir()
    return sorted(file.name.removesuffix(SUFFIX) for file in files if file.name.endswith(SUFFIX))


def compile(source: PathLike) -> Model:
    """Checks a script, given as a shipped model's name, a path, or its text."""
    if isinstance(source, str) and ("\n" in source or ("=" in source and not os.path.exists(source))):
        return Model(source)
    if isinstance(source, str) and source.lower() in shipped():
        name = source.lower() + SUFFIX
        return Model(resources.files("nommc.models").joinpath(name).read_text("utf-8"), name)
    try:
        with open(os.path.expanduser(source), encoding="utf-8") as file:
            return Model(file.read(limits.SCRIPT_LENGTH + 1), os.fspath(source))
    except FileNotFoundError:
        name = os.fspath(source)
        raise ScriptError(
            f"there is no file or shipped model '{printable(name)}'. {hint(name, shipped())}"
        ) from None
    except (OSError, ValueError) as error:
        raise ScriptError(f"cannot read {source} as a UTF-8 script: {error}") from None


def load(
    path: PathLike,
    *,
    threads: int | None = None,
    progress: bool | None = None,
    checkpoint: PathLike | None = None,
    checkpoint_every: float = 60,
    client: Any = None,
) -> Fit:
    """Opens a saved fit, compiling its kernel if this machine has not yet. With a Dask client, its further
    sweeps run on the cluster."""
    if client is not None:
        from nommc.cluster import entry

        return entry.load(
            Model, path, entry.Cluster(client, threads), (progress, checkpoint, checkpoint_every)
        )
    checkpoint = saving.checkpoint_path(checkpoint, checkpoint_every)
    run = saving.load(path, thread_count(threads))
    return Fit(Model(run.script), run, progress, checkpoint, checkpoint_every)


class Model:
    def __init__(self, script: str, filename: str = "<script>") -> None:
        self.script = script
        self.network = read_network(script, filename)
        self.name, self.description = self.network.name, self.network.description

    def __repr__(self) -> str:
        return f"<Model {self.name}>"

    def _repr_html_(self) -> str:
        from nommc.display.markup import model_html

        return model_html(
            make_plan(self.network, self._stand_ins() | resolve_sizes(self.network, {}, STAND_IN), "auto")
        )

    def draw(self, path: PathLike | None = None, format: str | None = None) -> str:
        """The network's diagram as "svg" or "dot", by default as the path's suffix says, and else SVG."""
        from nommc.display.drawing import draw

        suffix = Path(path or "").suffix[1:].lower()
        text = draw(self.network, format or {"": "svg", "gv": "dot"}.get(suffix, suffix))
        if path is not None:
            write_text(path, text)
        return text

    def explain(self, latex: bool = False, sampler: str = "auto", **sizes: int) -> str:
        """The q-product, the full conditionals and the plan. A size with no value stays a symbol."""
        ranges = self.network.ranges
        symbolic = {
            name for name, r in ranges.items() if not r.from_data and not r.default and name not in sizes
        }
        known = resolve_sizes(self.network, sizes, STAND_IN)
        check_sizes(self.network, {name: size for name, size in known.items() if name not in symbolic})
        return explain(make_plan(self.network, self._stand_ins() | known, sampler), latex, symbolic)

    def emit(
        self,
        folder: PathLike,
        sampler: str = "auto",
        vector: Iterable[str] = (),
        seeded: Iterable[str] = (),
        **sizes: int,
    ) -> list[Path]:
        """Writes the sampler as C that builds without Python, and takes the data's sizes at run time.

        The priors named in `vector` can then have a value for each outcome, and those in `seeded` seeds.
        """
        from nommc.runtime.emitting import write_folder

        known = resolve_sizes(self.network, sizes)
        check_sizes(self.network, known)
        facts = Facts(None, self._dirichlets(seeded), self._dirichlets(vector))
        return write_folder(
            make_plan(self.network, self._stand_ins() | known, sampler, facts), known, Path(folder)
        )

    def pack(self, data: Any, path: PathLike, **options: Any) -> Corpus:
        """Reads the data as `fit` does, and writes them as a file that the emitted program reads."""
        from nommc.emit.folder import beyond_program
        from nommc.runtime.emitting import write_corpus

        if others := beyond_program(self.network):
            raise ScriptError(f"{self.name} has no emitted program to read the file, since {others[0]}")
        corpus = self._corpus(data, options)
        write_corpus(self.network, corpus, path)
        return corpus

    def _dirichlets(self, names: Iterable[str]) -> frozenset[str]:
        named = named_priors(self.network, dict.fromkeys([names] if isinstance(names, str) else names))
        for name in named:
            if self.network.priors[name].family != "dirichlet":
                raise ScriptError(f"{name} is not a Dirichlet prior")
        return frozenset(named)

    def _stand_ins(self) -> dict[str, int]:
        return dict.fromkeys([*self.network.ranges, *map(position_range, self.network.sequences)], STAND_IN)

    def simulate(self, **arguments: Any) -> Simulation:
        """Draws a corpus, with its true state and parameters, from the model."""
        from nommc.analysis.simulate import simulate

        return simulate(self.network, **arguments)

    def fit(
        self,
        data: Any = None,
        *,
        sweeps: int = 1000,
        seed: int | None = None,
        progress: bool | None = None,
        priors: Mapping[str, Any] | None = None,
        start: PathLike | None = None,
        learn: bool = True,
        threads: int | None = None,
        groups: int | None = None,
        sampler: str = "auto",
        checkpoint: PathLike | None = None,
        checkpoint_every: float = 60,
        client: Any = None,
        **options: Any,
    ) -> Fit:
        """Reads the data and runs the sampler. Capitalised keywords are sizes, like `K=50`; the others, like
        `columns`, `vocabulary` and `formula`, say how to read the data. `start` is a MALLET state, which
        gives the words, their topics and the priors. With a Dask client, the sweeps run on its cluster.

        A KeyboardInterrupt or a failed save has the fit so far as its attribute `fit`, or None.
        """
        # All that can be refused without the data is, before a large file is read.
        sizes = {name: options.pop(name) for name in list(options) if name[:1].isupper()}
        self._check_options(options)
        origin = None if start is None else Start.read(self.network, start, data, options.get("encoding"))
        if origin:
            data, sizes = origin.data, origin.sizes(sizes)
            priors = origin.priors(named_priors(self.network, priors))
        resolved = resolve_sizes(self.network, sizes)
        settings = Settings(
            secrets.randbits(32) if seed is None else seed, resolved, check_sampler(sampler), groups, learn
        )
        whole_number("sweeps", sweeps, 0, MOST_SWEEPS)
        named, count = named_priors(self.network, priors), thread_count(threads)

        def here() -> Fit:
            path = saving.checkpoint_path(checkpoint, checkpoint_every)
            run = self._start(self._corpus(data, options), settings, named, count)
            return Fit(self, run, progress, path, checkpoint_every)

        def on_cluster() -> Fit:
            from nommc.cluster import entry

            plan = make_plan(self.network, self._stand_ins() | resolved, sampler)
            job = entry.Job(self.script, plan, data, options, settings, named)
            return entry.start(
                self, job, entry.Cluster(client, threads), (progress, checkpoint, checkpoint_every), here
            )

        fit = None
        try:
            fit = here() if client is None else on_cluster()
            if origin:
                fit.assign(**origin.values(fit.corpus))
            return fit.sweep(sweeps)
        except (KeyboardInterrupt, OSError) as reason:
            reason.fit = fit  # type: ignore[union-attr]
            raise

    def _check_options(self, options: Mapping[str, Any]) -> None:
        for name in options:
            if name.upper() in self.network.ranges:
                raise ScriptError(f"a size is upper-case: write {name.upper()}=, not {name}=")
            if name in self.network.priors:
                raise ScriptError(f"{name} is a prior: write priors={{{name!r}: ...}}")
            if name not in READING:
                own = [key for key in signature(self.fit).parameters if key != "options"]
                known = ", ".join([*(n for n, r in self.network.ranges.items() if not r.from_data), *own[1:]])
                near = get_close_matches(name, [*own, *READING], 1)
                advice = f"Did you mean {near[0]!r}?" if near else f"It takes {known}, and reading options."
                raise ScriptError(f"fit has no argument {name!r}. {advice}")

    def _start(self, corpus: Corpus, settings: Settings, priors: Mapping[str, Any], threads: int) -> Run:
        release()
        notices = list(corpus.notices)
        chain = open_chain(self.network, corpus, settings, priors, threads, notices)
        release()
        start_chain(chain)
        return Run(self.script, settings, Driver(chain, settings.learn), notices=tuple(notices))

    def _corpus(self, data: Any, options: dict[str, Any]) -> Corpus:
        if not isinstance(data, Corpus):
            return read_corpus(self.network, data, **options)
        if any(value is not None for value in options.values()):
            raise ScriptError(f"a corpus is already read, so {', '.join(options)} cannot apply")
        validate(self.network, data)
        return data
