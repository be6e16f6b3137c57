"""Logging that never shows a patient."""

from __future__ import annotations

import logging
import traceback
import warnings

QUOTING_LIBRARIES = ("pydicom", "pynetdicom", "highdicom")
"""Their messages and warnings quote attribute values."""


def silence_quoting_libraries() -> None:
    for name in QUOTING_LIBRARIES:
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [logging.NullHandler()], False
        warnings.filterwarnings("ignore", module=name)


def start_logging() -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.getLogger("pacs_node").setLevel(logging.INFO)
    silence_quoting_libraries()


def describe(error: BaseException) -> str:
    """The error's type and place. Its text is left out, as it may quote a header; the system's own never does."""
    frames = " > ".join(f"{frame.name}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)[-4:])
    cause = f" ({error.strerror})" if isinstance(error, OSError) and error.strerror else ""
    return f"{type(error).__name__}{cause} in {frames}"
