"""What the examples of regression share: their arguments, and topics' names."""

import argparse
from pathlib import Path
from typing import Any

import pandas as pd

import nommc


def arguments(description: str | None, corpus: str | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    if corpus:
        parser.add_argument("data", type=Path, help=f"a folder with {corpus}")
    parser.add_argument("--output", type=Path, default=Path("build"), help="the folder for plots (build)")
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()
    args.output.mkdir(parents=True, exist_ok=True)
    return args


def topic_names(fit: nommc.Fit) -> dict[Any, str]:
    return dict(fit.top_terms(4).groupby("topic")["term"].agg(" ".join))


def show(title: str, table: pd.DataFrame, names: dict[Any, str] | None = None) -> None:
    named = table.assign(words=table["topic"].map(names)) if names else table
    print(f"\n{title}\n{named.to_string(index=False, float_format='{:.3f}'.format)}")


def both_ends(table: pd.DataFrame, count: int = 3) -> pd.DataFrame:
    ordered = table.sort_values("estimate", ascending=False)
    return pd.concat([ordered.head(count), ordered.tail(count)])
