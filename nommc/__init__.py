"""nommc compiles topic models written in NoMM notation to exact Gibbs samplers."""

from importlib import import_module
from types import ModuleType

from nommc import evaluate
from nommc.analysis.effect_plots import plot_effects
from nommc.errors import BuildError, DataError, Error, ScriptError
from nommc.fit import Fit
from nommc.model import Model, compile, load, shipped

__all__ = [
    "BuildError",
    "DataError",
    "Error",
    "Fit",
    "Model",
    "ScriptError",
    "compile",
    "evaluate",
    "load",
    "plot_effects",
    "shipped",
]


def __getattr__(name: str) -> ModuleType:
    """These modules are imported when they are first used."""
    if name in ("export", "sklearn"):
        return import_module(f"nommc.{name}")
    raise AttributeError(f"module 'nommc' has no attribute {name!r}")
