"""What the measures need from a fit."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from nommc.analysis.heldout import Scorer
from nommc.analysis.naming import Naming
from nommc.analysis.usage import Usage
from nommc.data import read_new
from nommc.errors import ScriptError
from nommc.fit import Fit
from nommc.runtime.chain import Chain
from nommc.runtime.left_to_right import Effort
from nommc.runtime.saving import Run
from nommc.runtime.setup import whole_number

if TYPE_CHECKING:
    import pandas as pd


def run_of(fit: Fit) -> Run:
    if not isinstance(fit, Fit):
        raise ScriptError(f"expected a fit, as Model.fit and nommc.load return, not {fit!r:.60}")
    return fit._run


def chain_of(fit: Fit) -> Chain:
    return run_of(fit).driver.chain


def usage_of(fit: Fit, var: str | None) -> Usage:
    return Usage(chain_of(fit), var)


def scorer_of(fit: Fit, data: Any, var: str | None, effort: Effort, options: Mapping[str, Any]) -> Scorer:
    return Scorer(run_of(fit), read_new(fit.model.network, fit.corpus, data, **options), var, effort)


def count_of(name: str, value: int, least: int = 1) -> int:
    return whole_number(name, value, least, 1 << 31)


def table(*arguments: Any, **options: Any) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(*arguments, **options)


def with_topic_names(fit: Fit, frame: pd.DataFrame, prefix: str = "") -> pd.DataFrame:
    return Naming(run_of(fit)).by_node(frame, prefix)


def by_topic(fit: Fit, usage: Usage, **columns: Any) -> pd.DataFrame:
    """A row for each topic, named as `top_terms` names it."""
    return with_topic_names(fit, table(usage.names, columns=["node", "topic"])).assign(**columns)


def matrix(values: np.ndarray, rows: Any, columns: Any, name: str) -> pd.DataFrame:
    return table(values, list(rows), list(columns), copy=False).rename_axis(name)
