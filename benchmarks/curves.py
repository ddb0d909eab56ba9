"""Log joint by sweep: does the tuned sampler need more sweeps than the textbook one?"""

from __future__ import annotations

import multiprocessing
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks import ours
from benchmarks.harness import Settings, print_table, verdict
from benchmarks.targets import describe, nips_jobs

_MODELS = ("pam4", "hpam2", "ett1", "atm", "lda")
_MOST_RATIO = 1.5


def curves(settings: Settings) -> None:
    jobs, sweeps = nips_jobs(settings), settings.sweeps(settings.curve_sweeps)
    models = settings.among(_MODELS)
    if not models:
        return
    lengths = {"plain": sweeps, "auto": 2 * sweeps}
    # Nothing is timed here, so the runs share the machine.
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        runs = {
            (model, sampler): pool.submit(ours.curve, jobs[model], sampler, length)
            for sampler, length in lengths.items()
            for model in models
        }
        found = {describe(jobs[m]): {s: runs[m, s].result() for s in lengths} for m in reversed(models)}
    picture = settings.output / "curves.png"
    _plot(found, picture)
    print_table(
        "Sweeps to converge, NIPS",
        f"The sweeps that `auto` needs for the log joint that `plain` reaches in {sweeps}, with fixed priors "
        f"and one seed. The curves are in `{picture}`.",
        ["Model", "Log joint a word", "`auto` sweeps", "Ratio", "Target", ""],
        (_row(name, pair["plain"], pair["auto"]) for name, pair in found.items()),
    )


def _row(name: str, plain: list[float], auto: list[float]) -> list[object]:
    needed = next((sweep for sweep, value in enumerate(auto) if value >= plain[-1]), None)
    ratio = (len(auto) - 1 if needed is None else needed) / (len(plain) - 1)
    reached = [needed, f"{ratio:.2f}x"] if needed is not None else ["not reached", f"over {ratio:.2f}x"]
    return [name, f"{plain[-1]:.4f}", *reached, f"at most {_MOST_RATIO}x", verdict(ratio <= _MOST_RATIO)]


def _plot(found: Mapping[str, Mapping[str, list[float]]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(3 * len(found), 3), layout="constrained")
    for axes, (name, pair) in zip(
        figure.subplots(1, len(found), squeeze=False)[0], found.items(), strict=True
    ):
        axes.plot(pair["auto"], label="auto")
        axes.plot(pair["plain"], "--", label="plain")
        axes.set(title=name.replace("`", ""), xlabel="sweep")
    figure.axes[0].set_ylabel("log joint a word")
    figure.axes[0].legend()
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=100)
