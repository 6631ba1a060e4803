"""The one error that the command line reports without a traceback."""


class SetupError(Exception):
    """A bad table, an unknown name or a failed install: nothing could be compared."""
