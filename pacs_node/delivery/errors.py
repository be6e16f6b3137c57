"""Why a destination did not get its files."""

from reconstruction.errors import InputError


class DeliveryError(InputError):
    """The destination did not take every file. The message says why."""


class UnreachableError(DeliveryError):
    """It would not take any other job's files now, either."""
