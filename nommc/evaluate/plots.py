"""Figures of the comparisons. Each returns a matplotlib figure, and saves it if given a path."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import numpy as np

from nommc.analysis.effect_plots import check_plot_file, new_figure
from nommc.evaluate.comparing import scaling
from nommc.runtime.saving import PathLike

if TYPE_CHECKING:
    import pandas as pd


def plain(label: object) -> str:
    """Matplotlib reads text between dollar signs as a formula, and hides a legend's label after an
    underscore."""
    return re.sub("^_", " _", str(label).replace("$", r"\$"))


def saved(figure: Any, path: PathLike | None) -> Any:
    if path is not None:
        check_plot_file(str(path))
        figure.savefig(path, dpi=150)
    return figure


def plot_choice(scores: pd.DataFrame, path: PathLike | None = None) -> Any:
    """From `choose`: a point for each fit's held-out probability, coloured by fold, and a bar at the mean."""
    groups = sorted(scores.groupby(["model", "sizes"]), key=lambda group: group[1]["nats_per_token"].mean())
    figure = new_figure()
    figure.set_size_inches(7.5, min(1.2 + 0.3 * len(groups), 100))
    axes = figure.subplots()
    for row, (_, fits) in enumerate(groups):
        colours = [f"C{fold % 10}" for fold in fits["fold"]]
        axes.scatter(fits["nats_per_token"], [row] * len(fits), c=colours, alpha=0.7)
        axes.scatter(fits["nats_per_token"].mean(), row, c="black", marker="|", s=200)
    axes.set_yticks(range(len(groups)), [plain(" ".join(name).strip()) for name, _ in groups])
    axes.set_xlabel("held-out log probability, nats a token (higher is better)")
    axes.grid(axis="y", alpha=0.3)
    return saved(figure, path)


def plot_scaling(distances: pd.DataFrame, path: PathLike | None = None) -> Any:
    """From `distances`: the fits in a plane. Those whose names differ only in a last number share a
    colour."""
    figure, points = new_figure(), scaling(distances)
    axes = figure.subplots()
    kinds = [re.sub(r"(?<=\S)[\s_#-]+\d+$", "", str(name)) for name in points.index]
    for kind, own in points.groupby(np.array(kinds), sort=False):
        axes.scatter(own["x"], own["y"], label=plain(kind))
    axes.set(title="Variation of information between assignments, nats", aspect="equal", adjustable="datalim")
    figure.legend(loc="outside right upper")
    return saved(figure, path)


def plot_by_idf(sums: pd.DataFrame, path: PathLike | None = None) -> Any:
    """From `by_idf`: each model's log probability as ever rarer terms are added."""
    figure = new_figure()
    axes = figure.subplots()
    for name, values in sums.drop(columns="tokens").items():
        axes.step(sums.index, values, where="post", label=plain(name))
    axes.set(xlabel="IDF", ylabel="cumulative held-out log probability, nats")
    axes.legend()
    return saved(figure, path)
