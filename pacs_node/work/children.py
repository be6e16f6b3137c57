"""Keeps the node's child processes running. Each ends when its standard input closes, so none outlives a kill."""

from __future__ import annotations

import logging
import subprocess
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass

log = logging.getLogger(__name__)

LONGEST_PAUSE_S = 60.0
"""Pauses double up to this while a child keeps failing as it starts."""
SETTLED_S = 30.0
STOP_LIMIT_S = 10.0


@dataclass(frozen=True)
class Program:
    arguments: tuple[str, ...]
    """After `python -m`."""
    settings: object = None
    """It is started again when these change."""


class Child:
    def __init__(self, name: str, program: Program) -> None:
        self.name, self.program = name, program
        self._process: subprocess.Popen[bytes] | None = None
        self._started_at = self._pause_s = self._start_at = 0.0

    def keep_running(self) -> None:
        now = time.monotonic()
        if self._process and (code := self._process.poll()) is not None:
            self.stop()
            false_start = code >= 0 and now - self._started_at < SETTLED_S
            self._pause_s = min(max(2 * self._pause_s, 1), LONGEST_PAUSE_S) if false_start else 0.5
            self._start_at = now + self._pause_s
            log.error("%s ended with code %d, and is started again in %g s.", self.name, code, self._pause_s)
        if self._process is None and now >= self._start_at:
            command = [sys.executable, "-P", "-m", *self.program.arguments]
            # The log is on standard error. Celery prints farewells that are no part of it.
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
            self._started_at = now

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            try:
                process.communicate(timeout=STOP_LIMIT_S)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


class Children:
    def __init__(self) -> None:
        self._children: dict[str, Child] = {}

    def stop_others(self, wanted: Mapping[str, Program]) -> list[str]:
        """The names of those that it stopped."""
        unwanted = [name for name, child in self._children.items() if wanted.get(name) != child.program]
        for name in unwanted:
            self._children.pop(name).stop()
        return unwanted

    def keep_running(self, wanted: Mapping[str, Program]) -> None:
        for name, program in wanted.items():
            self._children.setdefault(name, Child(name, program)).keep_running()
