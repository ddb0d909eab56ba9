"""Log joint by sweep: does the tuned sampler need more sweeps than the textbook one?"""

from __future__ import annotations

import multiprocessing
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks import ours
from benchmarks.harness import Settings, print_table, verdict
from benchmarks.targets import nips_jobs

_MODELS = ("pam4", "hpam2", "ett1", "atm", "lda")
_MOST_RATIO = 1.5
Line = tuple[Sequence[float], Sequence[float]]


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
        found = {jobs[m].title: {s: runs[m, s].result() for s in lengths} for m in reversed(models)}
    picture = settings.output / "curves.png"
    by_sweep = {t: {s: (range(len(v)), v) for s, v in reversed(pair.items())} for t, pair in found.items()}
    plot(by_sweep, "sweep", picture)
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


def plot(found: Mapping[str, Mapping[str, Line]], unit: str, path: Path, columns: int = 5) -> None:
    """A panel for each title, with a line for each name."""
    from matplotlib.figure import Figure

    columns = min(columns, len(found))
    rows = -(-len(found) // columns)
    figure = Figure(figsize=(3 * columns, 3 * rows), layout="constrained")
    for place, (title, lines) in enumerate(found.items()):
        axes = figure.add_subplot(rows, columns, place + 1)
        for number, (name, line) in enumerate(lines.items()):
            axes.plot(*line, "--" if number else "-", label=name)
        axes.set(title=title.replace("`", ""), xlabel=unit)
    figure.axes[0].set_ylabel("log joint a word")
    figure.axes[0].legend()
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=100)
