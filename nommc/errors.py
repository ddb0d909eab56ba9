"""The errors that a user can cause."""


class Error(Exception):
    """A mistake whose message is meant for the user."""


class ScriptError(Error):
    """A mistake in a script, or in the sizes and priors given for it."""


class DataError(Error):
    """A mistake in the data or in a saved fit."""


class BuildError(Error):
    """A kernel could not be compiled or loaded."""


class ClusterError(Error):
    """A cluster could not be reached, or kept losing workers."""
