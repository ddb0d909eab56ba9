"""L-BFGS, for the parameters that are learned between sweeps."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

Stopped = Callable[[], bool]


class Abandoned(Exception):
    """The user asked to stop."""


def maximise(
    objective: Callable[[np.ndarray], tuple[float, np.ndarray]],
    start: np.ndarray,
    steps: int,
    stopped: Stopped,
) -> np.ndarray:
    """Climbs from the start, given the value and the gradient. A failed search keeps its best point."""
    from scipy.optimize import minimize

    def negated(flat: np.ndarray) -> tuple[float, np.ndarray]:
        if stopped():
            raise Abandoned
        value, gradient = objective(flat.reshape(start.shape))
        return -value, -gradient.ravel()

    result = minimize(negated, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": steps})
    return (
        np.asarray(result.x).reshape(start.shape)
        if np.isfinite(result.fun) and np.isfinite(result.x).all()
        else start
    )
