"""Pictures of the tables that a `Posterior` gives. Topics keep their numbers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from io import BytesIO
from math import ceil, sqrt
from typing import TYPE_CHECKING, Any

from nommc.errors import Error, ScriptError

if TYPE_CHECKING:
    import pandas as pd

SUMMARY = ("topic", "name", "estimate", "low", "high")
MOST_PANELS, MOST_ROWS, MOST_LINES = 120, 500, 20


def new_figure() -> Any:
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise Error("plots need matplotlib: pip install 'nommc[plot]'") from None
    figure: Any = Figure(layout="constrained")
    # A notebook shows figures by itself only once pyplot has started.
    figure._repr_png_ = partial(_png, figure)
    return figure


def _png(figure: Any) -> bytes:
    figure.savefig(picture := BytesIO(), format="png")
    return picture.getvalue()


def check_plot_file(path: str) -> None:
    if path.rpartition(".")[2].lower() not in new_figure().canvas.get_supported_filetypes():
        raise Error(f"cannot draw to {path}: its name should end in .png, .svg or .pdf")


def plot_effects(
    table: pd.DataFrame, topics: Sequence[Any] | None = None, names: Mapping[Any, str] | None = None
) -> Any:
    """A matplotlib figure of a table with `estimate`, `low` and `high`. Where its first column is numbers or
    dates, each topic gets a panel of curves with bands; otherwise each row gets a point and an interval.
    `names` are added to the topics' numbers, in place of the table's own."""
    figure = new_figure()
    from matplotlib import rc_context

    if topics is not None and "topic" in table:
        table = table[table["topic"].astype(str).isin(list(map(str, topics)))]
    if table.empty:
        raise ScriptError("the table has nothing to plot")
    own = dict(zip(table["topic"], table["name"], strict=True)) if {"topic", "name"} <= set(table) else {}
    keys = [name for name in table if name not in SUMMARY]
    curved = (
        bool(keys)
        and keys[0] != "with"
        and table[keys[0]].dtype.kind in "iufM"
        and table[keys[0]].nunique() > 2
    )
    with rc_context({"text.parse_math": False}):  # a label with dollar signs is not a formula
        (_curves if curved else _intervals)(figure, table, keys, own | dict(names or {}))
    return figure


def _title(topic: Any, names: Mapping[Any, str]) -> str:
    return f"{topic} {names.get(topic, '')}".strip()


def _parts(table: pd.DataFrame, keys: list[str], most: int) -> list[tuple[str, pd.DataFrame]]:
    if not keys:
        return [("", table)]
    parts = list(table.groupby(table[keys].astype(str).agg(", ".join, axis=1), sort=False))
    if len(parts) > most:
        raise ScriptError(
            f"{len(parts):,} values of {', '.join(keys)} are too many to plot; choose up to {most}"
        )
    return parts


def _panels(figure: Any, count: int, width: float, height: float) -> list[Any]:
    columns = ceil(sqrt(count))
    figure.set_size_inches(width * columns, height * ceil(count / columns))
    return [figure.add_subplot(ceil(count / columns), columns, number + 1) for number in range(count)]


def _curves(figure: Any, table: pd.DataFrame, keys: list[str], names: Mapping[Any, str]) -> None:
    topics = _parts(table, ["topic"], MOST_PANELS)
    for axes, (_, own) in zip(_panels(figure, len(topics), 4.2, 2.6), topics, strict=True):
        for label, line in _parts(own.sort_values(keys[0], kind="stable"), keys[1:], MOST_LINES):
            axes.plot(line[keys[0]], line["estimate"], label=label)
            axes.fill_between(line[keys[0]], line["low"], line["high"], alpha=0.25, linewidth=0)
        axes.set_title(_title(own["topic"].iloc[0], names), fontsize="medium")
        axes.set_xlabel(keys[0])
    if keys[1:]:
        figure.axes[0].legend(title=", ".join(keys[1:]))


def _intervals(figure: Any, table: pd.DataFrame, keys: list[str], names: Mapping[Any, str]) -> None:
    if "topic" in table and table["topic"].nunique() > 1:
        panels = [
            (title, own, [_title(t, names) for t in own["topic"]])
            for title, own in _parts(table, keys, MOST_PANELS)
        ]
    else:
        title = _title(table["topic"].iloc[0], names) if "topic" in table else ""
        panels = [(title, table, [" ".join(map(str, row)) for row in table[keys].to_numpy()])]
    if (rows := max(len(own) for _, own, _ in panels)) > MOST_ROWS:
        raise ScriptError(f"{rows:,} intervals are too many for one panel; choose up to {MOST_ROWS}")
    for axes, (title, own, labels) in zip(
        _panels(figure, len(panels), 6, 1 + 0.22 * rows), panels, strict=True
    ):
        places = range(0, -len(own), -1)
        axes.axvline(0, color="0.7", linewidth=1)
        axes.hlines(places, own["low"], own["high"])
        axes.plot(own["estimate"], places, "o", markersize=4)
        axes.set_yticks(places, labels)
        axes.set_title(title, fontsize="medium")
