"""nommc compiles topic models written in NoMM notation to exact Gibbs samplers."""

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
