"""The command line: arguments to calls of the public API."""

from nommc.cli.dispatch import main

__all__ = ["main"]
