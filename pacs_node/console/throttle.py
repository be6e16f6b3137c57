"""Limits guesses at passwords, by user name and by address."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

WINDOW_S = 5 * 60
MOST_PER_NAME = 5
MOST_PER_ADDRESS = 20
"""Higher, as a whole department may come through one proxy."""


@dataclass(frozen=True)
class Attempt:
    name: str
    address: str
    at: float


class Throttle:
    """An attempt counts before its password is checked, so that guesses made all at once gain nothing."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._lock = clock, threading.Lock()
        self._attempts: list[Attempt] = []

    def wait_s(self, name: str, address: str) -> float:
        """Zero if this attempt may go ahead, and then it is counted."""
        with self._lock:
            now = self._clock()
            self._attempts = [one for one in self._attempts if now - one.at < WINDOW_S]
            by_name = [one.at for one in self._attempts if one.name == name]
            by_address = [one.at for one in self._attempts if one.address == address]
            limits = ((by_name, MOST_PER_NAME), (by_address, MOST_PER_ADDRESS))
            if full := [times[-most] for times, most in limits if len(times) >= most]:
                return max(full) + WINDOW_S - now
            self._attempts.append(Attempt(name, address, now))
            return 0.0

    def succeeded(self, name: str, address: str) -> None:
        with self._lock:
            self._attempts = [one for one in self._attempts if (one.name, one.address) != (name, address)]
