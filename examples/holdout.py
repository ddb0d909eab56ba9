"""What the held-out examples share: their arguments, the split, and the summary of a ranking."""

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd


def prepare(
    description: str | None, file: str, topics: int
) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, Any]]:
    """Four fifths of the documents to train on, the rest to test on, and the settings of each fit."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help=f"the folder that holds {file}")
    parser.add_argument("--topics", type=int, default=topics)
    parser.add_argument("--sweeps", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1, help="of the split and the chains")
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    if not (arguments.folder / file).exists():
        parser.error(f"{arguments.folder} has no {file}")
    documents = pd.read_json(arguments.folder / file, lines=True, dtype={"id": str})
    held = np.random.default_rng(arguments.seed).permutation(len(documents)) < len(documents) // 5
    settings = {name: getattr(arguments, name) for name in ("sweeps", "seed", "threads")}
    return documents[~held], documents[held], settings | {"K": arguments.topics}


def print_ranking(method: str, scores: pd.DataFrame, truths: Iterable[list[Any]]) -> None:
    """`scores` has a row for each test document, and each of its `truths` that is a column is ranked."""
    ranks = scores.rank(axis=1, ascending=False)
    found = pd.concat(ranks.iloc[row][ranks.columns.intersection(truth)] for row, truth in enumerate(truths))
    print(
        f"{method:22} mean rank {found.mean():6.1f}   median {found.median():5.0f}   "
        f"in the top ten {(found <= 10).mean():5.1%}   ({len(found):,} cases, {ranks.shape[1]:,} candidates)"
    )
