"""Figures of one fit. Each returns a matplotlib figure, and saves it if given a path."""

from __future__ import annotations

from collections.abc import Iterable
from math import ceil
from textwrap import fill
from typing import Any

import numpy as np

from nommc.analysis.effect_plots import MOST_PANELS, new_figure
from nommc.analysis.topics import best
from nommc.display.overview import Overview
from nommc.display.topic_map import COLOURS
from nommc.errors import ScriptError
from nommc.evaluate.common import count_of, run_of
from nommc.evaluate.plots import plain, saved
from nommc.fit import Fit
from nommc.runtime.saving import PathLike
from nommc.runtime.setup import whole_number

PANELS = 20
"""The topics that are drawn if none are chosen."""
MOST_TERMS = 100


def _chosen(overview: Overview, topics: Iterable[Any] | None) -> list[int]:
    if topics is None:
        return sorted(best(overview.tokens[None], PANELS)[0].tolist())
    known = {text: at for texts in (overview.names, overview.labels) for at, text in enumerate(texts) if text}
    wanted = [str(topics)] if isinstance(topics, str | int) else list(map(str, topics))
    for topic in wanted:
        if topic not in known:
            raise ScriptError(f"there is no topic {topic!r:.60}; give its number or its name")
    if not 0 < len(wanted) <= MOST_PANELS:
        raise ScriptError(f"choose 1 to {MOST_PANELS} topics to plot, not {len(wanted):,}")
    return [known[topic] for topic in wanted]


def plot_terms(
    fit: Fit,
    path: PathLike | None = None,
    topics: Iterable[Any] | None = None,
    n: int = 8,
    var: str | None = None,
    columns: int = 4,
) -> Any:
    """A panel of each topic's most probable terms. `topics` are numbers or names; by default the largest."""
    figure, overview = new_figure(), Overview(run_of(fit), var)
    if not overview.has_terms:
        raise ScriptError("no Dirichlet node emits that variable, so there are no terms to plot")
    chosen, n = _chosen(overview, topics), whole_number("n", n, 1, MOST_TERMS)
    rows = {at: chances for at, (_, chances) in enumerate(overview.weights()) if at in chosen}
    columns = min(count_of("columns", columns), len(chosen))
    down = ceil(len(chosen) / columns)
    figure.set_size_inches(1.8 * columns, (0.55 + 0.14 * n) * down + 0.2)
    for number, topic in enumerate(chosen, 1):
        axes, top = figure.add_subplot(down, columns, number), best(rows[topic][None], n)[0]
        axes.barh(range(len(top)), rows[topic][top], 0.7, color=COLOURS[0])
        axes.set_yticks(range(len(top)), [plain(overview.usage.terms[term]) for term in top])
        axes.set_title(
            plain(fill(overview.titles[topic], 18)), fontsize=8.5, fontweight="bold", loc="left", x=-0.5
        )
        axes.tick_params(labelsize=7.5, left=False, pad=1)
        axes.locator_params("x", nbins=2)
        axes.invert_yaxis()
        axes.spines[["top", "right", "left"]].set_visible(False)
    figure.supxlabel("probability in the topic", fontsize=8.5)
    return saved(figure, path)


def plot_convergence(fit: Fit, path: PathLike | None = None) -> Any:
    """The log joint by sweep, with its second half enlarged."""
    figure, trace = new_figure(), np.array(run_of(fit).driver.trace)
    if len(trace) < 2:
        raise ScriptError("the trace has a point for every tenth sweep, and a plot needs two; sweep on")
    figure.set_size_inches(7.2, 2.6)
    parts = {"all sweeps": trace, "second half": trace[(len(trace) - 1) // 2 :]}
    for axes, (title, part) in zip(figure.subplots(1, 2), parts.items(), strict=True):
        axes.plot(*part.T, color=COLOURS[0])
        axes.set_xlabel("sweep")
        axes.set_title(title, fontsize="medium")
        axes.ticklabel_format(axis="y", useOffset=False)
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("log joint, nats")
    return saved(figure, path)


def plot_map(fit: Fit, path: PathLike | None = None, var: str | None = None, labels: int = 40) -> Any:
    """The report's map of topics. The largest are labelled with their names, or else their top terms."""
    figure, overview = new_figure(), Overview(run_of(fit), var)
    from matplotlib.patches import Circle

    placed, axes, terms = overview.map(), figure.subplots(), overview.summaries(2)
    figure.set_size_inches(7.2, 7.2)
    for point, radius, group in zip(placed.points, placed.radii, placed.groups, strict=True):
        axes.add_patch(Circle(point, radius, facecolor=(COLOURS[group], 0.25), edgecolor=COLOURS[group]))
    for topic in np.argsort(-overview.tokens, kind="stable")[: count_of("labels", labels, 0)]:
        words = fill(overview.names[topic], 11, break_long_words=False) or "\n".join(terms[topic])
        text, (x, y) = plain(f"{overview.labels[topic]}\n{words}"), placed.points[topic]
        axes.text(x, y, text, ha="center", va="center", fontsize=7, linespacing=1)
    axes.set(xlim=(-0.02, 1.02), ylim=(1.02, -0.02), aspect="equal")
    axes.set_axis_off()
    return saved(figure, path)
