"""nommc compiles topic models written in NoMM notation to exact Gibbs samplers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nommc.errors import BuildError, ClusterError, DataError, Error, ScriptError

if TYPE_CHECKING:
    from nommc import evaluate
    from nommc.analysis.effect_plots import plot_effects
    from nommc.evaluate.fit_plots import plot_convergence, plot_map, plot_terms
    from nommc.fit import Fit
    from nommc.model import Model, compile, load, shipped

__all__ = [
    "BuildError",
    "ClusterError",
    "DataError",
    "Error",
    "Fit",
    "Model",
    "ScriptError",
    "compile",
    "evaluate",
    "load",
    "plot_convergence",
    "plot_effects",
    "plot_map",
    "plot_terms",
    "shipped",
]

_HOMES = {
    "Fit": "fit",
    "plot_effects": "analysis.effect_plots",
    **dict.fromkeys(("Model", "compile", "load", "shipped"), "model"),
    **dict.fromkeys(("plot_convergence", "plot_map", "plot_terms"), "evaluate.fit_plots"),
}
"""The module of each name that is imported at its first use. Any other public name is a module."""


def __getattr__(name: str) -> Any:
    if name not in (*__all__, "export", "sklearn"):
        raise AttributeError(f"module 'nommc' has no attribute {name!r}")
    module = import_module(f"nommc.{_HOMES.get(name, name)}")
    return getattr(module, name) if name in _HOMES else module


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def load_ipython_extension(shell: Any) -> None:
    """What `%load_ext nommc` calls."""
    from nommc.magic import register

    register(shell)
