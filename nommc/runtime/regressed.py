"""What the priors that regress on a design have in common."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from nommc.data.corpus import Design
from nommc.errors import ScriptError
from nommc.runtime.dirichlet import Dirichlet

if TYPE_CHECKING:
    from nommc.runtime.basis import Basis


class Regressed(Dirichlet):
    """`values` are what the kernel reads as the node's prior."""

    def __init__(self, design: Design, outcomes: int, sigma: float) -> None:
        self.design, self.outcomes, self.sigma, self.learning = design, outcomes, sigma, "vector"
        self.coefficients = np.zeros((len(design.terms), outcomes))
        """Terms by outcomes, on the user's scale."""
        self.precisions = self.basis.prior.start if design.fields else np.zeros(0)
        """Those of the design's structured terms."""
        self.threads = 1
        self.notices: list[str] = []

    @cached_property
    def basis(self) -> Basis:
        from nommc.runtime.basis import Basis

        return Basis(self.design, self.sigma)

    @property
    def prior_root(self) -> Any:
        if getattr(self, "_rooted", None) is not self.precisions:
            self._rooted, self._root = self.precisions, self.basis.prior.root(self.precisions)
        return self._root

    def parameters(self) -> dict[str, np.ndarray]:
        return {"coefficients": self.coefficients} | (
            {"precisions": self.precisions} if len(self.precisions) else {}
        )

    def restore(self, parameters: dict[str, np.ndarray]) -> None:
        precisions = parameters.get("precisions", self.precisions)
        if not (precisions > 0).all():
            raise ScriptError("the precisions of a regression must be above 0")
        self.coefficients, self.precisions = parameters["coefficients"], precisions

    def reported(self) -> np.ndarray:
        """The coefficients, with the mean level of each random walk moved into the intercept."""
        values = self.coefficients.copy()
        for field in self.design.fields:
            if field.positions:
                block = values[field.start : field.start + field.size]
                values[0] += block.mean(0)
                block -= block.mean(0)
        return values
