"""Errors that a user can cause."""


class InputError(Exception):
    """Input that cannot be used. The message names the cause and the remedy, and never the patient."""


class NoBrainError(InputError):
    """The images are sound, but show no fetal brain."""
