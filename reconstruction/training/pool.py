"""A pool of examples that cost more to simulate than to learn from."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np

Example = TypeVar("Example")
FIRST_FILL = 0.25
"""Until the pool is this full, every draw adds to it."""


class Pool(Generic[Example]):
    """Makes one new example for every `reuse` that are drawn, and forgets the oldest."""

    def __init__(self, make: Callable[[], Example], size: int, reuse: int, rng: np.random.Generator) -> None:
        self._make, self._reuse, self._rng = make, reuse, rng
        self._examples: deque[Example] = deque(maxlen=size)
        self._size, self._drawn = size, 0

    def draw(self) -> Example:
        filling = len(self._examples) < FIRST_FILL * self._size
        if filling or self._drawn % self._reuse == 0:
            self._examples.append(self._make())
        self._drawn += 1
        return self._examples[self._rng.integers(len(self._examples))]
