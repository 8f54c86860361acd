"""Failures that a user can act on. Each message is one line: the cause, then the remedy."""


class KgcError(Exception):
    """Base of every error that this package raises on purpose."""


class InputError(KgcError):
    """A setting, file, term or query is wrong."""


class StoreError(KgcError):
    """The store could not be opened, read completely or written."""


class LearningError(KgcError):
    """There is nothing to learn from, or training diverged."""


class StateError(KgcError):
    """A saved model or a job's state cannot be read or written."""


class BusyError(KgcError):
    """Another run of the same job is under way."""
