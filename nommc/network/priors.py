"""The priors that a script declares, and the defaults of those it does not."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, cast

from nommc.network.model import DESIGNED, Family, Prior
from nommc.network.scope import DESIGN, PRIOR, RefusedError, Scope
from nommc.syntax import limits, tree

_PARAMETERS: dict[str, dict[str, float | None]] = {
    "dirichlet": {"start": None, "learn": None},
    "dmr": {"design": None, "sigma": 1.0, "start": None},
    "logistic_normal": {"design": None, "kappa": 1.0, "sigma": 1.0, "covariance": None},
    "normal": {"mean": None, "kappa": 0.01, "shape": 1.0, "scale": None},
    "linear": {"sigma": 10.0},
    "logistic": {"sigma": 10.0},
    "relation": {"penalty": 1.0},
}
"""Each family's arguments in order, with the defaults that depend on neither the node nor the data."""
_COVARIANCES = ("fixed", "full")
_LEARN = ("vector", "scalar", "none")


@dataclass(frozen=True)
class Declared:
    """A prior as written, before the node that uses it settles the defaults."""

    family: Family
    settings: dict[str, Any] = field(default_factory=dict)

    def complete(self, name: str, observed: bool) -> Prior:
        options = {key: value for key, value in _PARAMETERS[self.family].items() if value is not None}
        options |= self.settings
        start = (
            options.pop("start", 0.01 if observed else 0.1) if self.family in ("dirichlet", "dmr") else None
        )
        usual = (
            "none"
            if self.family == "normal"
            else "scalar"
            if self.family == "dirichlet" and observed
            else "vector"
        )
        learn: Any = options.pop("learn", usual)
        design: Any = options.pop("design", None)
        return Prior(name, self.family, start, learn, design, options)


def _setting(scope: Scope, family: str, key: str, value: tree.Token) -> float | str:
    if key in ("learn", "design"):
        known = _LEARN if key == "learn" else scope.named(DESIGN)
        if value.text not in known:
            raise scope.unknown(value, "a way to learn" if key == "learn" else "a design in 'data'", known)
        return value.text
    if key == "covariance":
        if value.text not in _COVARIANCES:
            raise scope.unknown(value, "a kind of covariance", _COVARIANCES)
        return float(value.text == "full")
    low, high = -limits.LARGEST_SETTING if key == "mean" else limits.SMALLEST_SETTING, limits.LARGEST_SETTING
    if family == "logistic_normal":
        low, high = limits.LOGIT_SETTINGS
    if not isinstance(value, tree.Number) or not low <= float(value.text) <= high:
        raise scope.refuse(value, "setting", setting=key, low=low, high=high)
    return float(value.text)


def _keyword(scope: Scope, line: tree.PriorLine, place: int) -> str:
    names, argument = list(_PARAMETERS[line.family.text]), line.arguments[place]
    if argument.keyword:
        if argument.keyword.text not in names:
            raise scope.unknown(argument.keyword, f"an argument of {line.family.text}", names)
        return argument.keyword.text
    if place >= len(names):
        raise scope.refuse(argument.value, "arguments", family=line.family.text, names=", ".join(names))
    if any(earlier.keyword for earlier in line.arguments[:place]):
        raise scope.refuse(argument.value, "argument-order")
    return names[place]


def _declared(scope: Scope, line: tree.PriorLine) -> Declared:
    family = line.family.text
    if family not in _PARAMETERS:
        raise scope.unknown(line.family, "a family of priors", _PARAMETERS)
    settings, faulty = {}, False
    for place, argument in enumerate(line.arguments):
        try:
            key = _keyword(scope, line, place)
            if key in settings:
                raise scope.refuse(argument.keyword or argument.value, "twice", where="these arguments")
            settings[key] = _setting(scope, family, key, argument.value)
        except RefusedError:
            faulty = True
    if faulty:
        raise RefusedError
    if family in DESIGNED and "design" not in settings:
        raise scope.refuse(line.family, "design-missing")
    return Declared(cast(Family, family), settings)


def declared_priors(scope: Scope) -> dict[str, Declared]:
    priors = {}
    for line in scope.script.priors:
        try:
            if scope.roles.get(line.name.text) == PRIOR:
                scope.report.add(line.name, "twice", where="'priors'")
            elif scope.declare(line.name, PRIOR):
                priors[line.name.text] = _declared(scope, line)
        except RefusedError:
            scope.give_up(line.name.text)
            scope.report.doubtful.update(scope.named(DESIGN))
    return priors
