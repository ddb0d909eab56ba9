"""The normal-inverse-gamma prior of a node with real outputs."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from nommc.network.model import Node
from nommc.runtime.columns import Columns

SETTINGS = ("mean", "kappa", "shape", "scale")
SCALE_SHARE = 0.1
"""Of the data's variance: the default scale."""


class Normal:
    """Tables hold sums of values less `origin`, so that time stamps keep their digits."""

    def __init__(self, nodes: list[Node], options: Mapping[str, float], columns: Columns) -> None:
        outputs = dict.fromkeys(edge.output for node in nodes for edge in node.edges)
        values = np.concatenate([columns.corpus.values[name] for name in outputs])
        self.origin = float(values.mean()) if len(values) else 0.0
        variance = (float(values.var()) if len(values) else 0.0) or 1.0
        defaults = {"mean": self.origin, "scale": SCALE_SHARE * variance}
        self.settings = {name: np.asarray(float({**defaults, **options}[name])) for name in SETTINGS}

    def parameters(self) -> dict[str, np.ndarray]:
        return self.settings

    def restore(self, parameters: dict[str, np.ndarray]) -> None:
        self.settings = self.settings | parameters

    def centred(self) -> np.ndarray:
        return np.array([self.settings[name] - self.origin * (name == "mean") for name in SETTINGS])

    def posterior(self, count: np.ndarray, total: np.ndarray, squares: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each row's mean (less the origin), kappa, shape and scale."""
        mean, kappa, shape, scale = self.centred()
        centre = (kappa * mean + total) / (kappa + count)
        spread = np.maximum(squares + kappa * mean**2 - (kappa + count) * centre**2, 0)
        return centre, kappa + count, shape + count / 2, scale + spread / 2

    def log_likelihood(self, count: np.ndarray, total: np.ndarray, squares: np.ndarray) -> float:
        from scipy.special import gammaln

        def log_normaliser(
            _: np.ndarray, kappa: np.ndarray, shape: np.ndarray, scale: np.ndarray
        ) -> np.ndarray:
            return np.asarray(gammaln(shape) - shape * np.log(scale) - np.log(kappa) / 2)

        used = count > 0
        gain = log_normaliser(*self.posterior(count[used], total[used], squares[used])) - log_normaliser(
            *self.centred()
        )
        return float(gain.sum() - count.sum() * np.log(2 * np.pi) / 2)
