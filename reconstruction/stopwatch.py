"""Times the stages of a job and tells whoever is waiting."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Stopwatch:
    def __init__(self, announce: Callable[[str], object] = lambda stage: None) -> None:
        self._announce, self._start = announce, time.perf_counter()
        self._stages: dict[str, float] = {}

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        self._announce(name)
        start = time.perf_counter()
        yield
        self._stages[name] = time.perf_counter() - start

    def seconds(self) -> dict[str, float]:
        return {
            name: round(value, 3)
            for name, value in (self._stages | {"total": time.perf_counter() - self._start}).items()
        }
