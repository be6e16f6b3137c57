"""Logging, as one JSON object a line, that never shows a patient."""

from __future__ import annotations

import json
import logging
import sys
import threading
import traceback
import warnings
from datetime import datetime

QUOTING_LIBRARIES = ("pydicom", "pynetdicom", "highdicom")
"""Their messages and warnings quote attribute values."""


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        error = record.exc_info[1] if record.exc_info else None
        fields = {
            "time": datetime.fromtimestamp(record.created).astimezone().isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "source": record.name,
            "pid": record.process,
            "job": getattr(record, "job", None),
            "message": record.getMessage(),
            "error": describe(error) if error else None,
        }
        return json.dumps({name: value for name, value in fields.items() if value is not None})


def silence_quoting_libraries() -> None:
    for name in QUOTING_LIBRARIES:
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [logging.NullHandler()], False
        warnings.filterwarnings("ignore", module=name)


def start_logging() -> None:
    handler, log = logging.StreamHandler(), logging.getLogger("pacs_node")
    handler.setFormatter(JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    log.setLevel(logging.INFO)
    silence_quoting_libraries()
    warnings.simplefilter("ignore")  # a warning may quote a header, whichever module it is laid to
    sys.excepthook = lambda _kind, error, _trace: log.critical("The process stopped.", exc_info=error)
    threading.excepthook = lambda failure: log.error("A thread stopped.", exc_info=failure.exc_value)


def describe(error: BaseException) -> str:
    """The error's type and place. Its text is left out, as it may quote a header; the system's own never does."""
    frames = " > ".join(f"{frame.name}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)[-4:])
    cause = f" ({error.strerror})" if isinstance(error, OSError) and error.strerror else ""
    if code := getattr(getattr(error, "orig", None), "sqlite_errorname", None):
        cause = f" ({code})"
    return f"{type(error).__name__}{cause} in {frames}"
