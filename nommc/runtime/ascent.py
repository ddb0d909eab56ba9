"""Climbing and sampling a smooth log density, given a matrix that is close to its curvature."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

Density = Callable[[np.ndarray], tuple[float, np.ndarray]]
"""The logarithm and its gradient."""
Solve = Callable[[np.ndarray], np.ndarray]

MEMORY, HALVINGS, LONGEST_MOVE, ENOUGH = 8, 12, 3.0, 0.01
ACCEPTANCE, PATH_LENGTH, MOST_LEAPS = 0.8, 1.5, 48


class NoAscent(Exception):
    """The density is not finite here, or rises nowhere along its gradient."""


def dot(a: np.ndarray, b: np.ndarray) -> float:
    """BLAS would sum in an order that depends on its threads."""
    return float(np.einsum("ij,ij->", a, b))


def ascend(density: Density, solve: Solve, point: np.ndarray, steps: int) -> np.ndarray:
    """L-BFGS, with `solve` as the first guess at the inverse Hessian, which SciPy's does not take. Every
    step gains, and the search ends early when less than a hundredth of a nat is left."""
    value, gradient = density(point)
    if not (np.isfinite(value) and np.isfinite(gradient).all()):
        raise NoAscent("the objective is not finite")
    history: deque[tuple[np.ndarray, np.ndarray, float]] = deque(maxlen=MEMORY)
    for step in range(steps):
        direction = _direction(gradient, history, solve)
        if (promise := dot(direction, gradient)) < ENOUGH:
            break
        length = min(1.0, LONGEST_MOVE / np.abs(direction).max())
        for _ in range(HALVINGS):
            reached, slope = density(trial := point + length * direction)
            if reached >= value + 1e-4 * length * promise and np.isfinite(slope).all():
                break
            length /= 3
        else:
            if step == 0:
                raise NoAscent("no step along the gradient improves the objective")
            break
        move, change = trial - point, gradient - slope
        if (curvature := dot(move, change)) > 0:
            history.append((move, change, curvature))
        point, value, gradient = trial, reached, slope
    return point


def _direction(
    gradient: np.ndarray, history: deque[tuple[np.ndarray, np.ndarray, float]], solve: Solve
) -> np.ndarray:
    rest, shares = gradient.copy(), []
    for move, change, curvature in reversed(history):
        shares.append(dot(move, rest) / curvature)
        rest -= shares[-1] * change
    direction = solve(rest)
    for move, change, curvature in history:
        direction += (shares.pop() - dot(change, direction) / curvature) * move
    return direction


@dataclass
class Hamiltonian:
    """Hamiltonian Monte Carlo. The mass is about the curvature, so a quarter of a period is known."""

    stride: float = 0.5
    tuned: int = 0
    slowest: float = 1.0
    """The least frequency that the mass leaves, which sets the length of a path."""

    def move(
        self,
        density: Density,
        solve: Solve,
        point: np.ndarray,
        momentum: np.ndarray,
        random: np.random.Generator,
        tune: bool,
    ) -> np.ndarray:
        """A tuning move changes the stride, and so need not keep the distribution."""
        stride = self.stride * random.uniform(0.8, 1.2)
        leaps = int(
            min(np.ceil(PATH_LENGTH / self.slowest * random.uniform(0.5, 1.3) / self.stride), MOST_LEAPS)
        )
        (value, gradient), trial = density(point), point
        energy = dot(momentum, solve(momentum)) / 2 - value
        for leap in range(leaps):
            momentum = momentum + stride * (1 if leap else 0.5) * gradient
            trial = trial + stride * solve(momentum)
            value, gradient = density(trial)
        momentum = momentum + stride / 2 * gradient
        gain = energy - dot(momentum, solve(momentum)) / 2 + value
        chance = float(np.exp(min(gain, 0))) if np.isfinite(gain) else 0.0
        if tune:
            self.tuned += 1
            self.stride = min(1 / self.slowest, self.stride * np.exp((chance - ACCEPTANCE) / self.tuned**0.6))
        return trial if random.random() < chance else point
