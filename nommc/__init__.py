"""nommc compiles topic models written in NoMM notation to exact Gibbs samplers."""

from nommc.errors import BuildError, DataError, Error, ScriptError

__all__ = ["BuildError", "DataError", "Error", "ScriptError"]
