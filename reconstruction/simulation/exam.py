"""A whole phantom exam, ready to be sent or reconstructed."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from reconstruction.simulation.brain import Brain
from reconstruction.simulation.head import whole_head
from reconstruction.simulation.motion import Motion
from reconstruction.simulation.phantom import phantom_brain
from reconstruction.simulation.scanner import Protocol, SimulatedStack, scan
from reconstruction.simulation.womb import phantom_womb
from reconstruction.stack import Stack

FLUID_LEVEL = 1000
"""In a scanner's whole-number units."""


@dataclass(frozen=True)
class PhantomExam:
    brain: Brain
    parts: list[SimulatedStack]

    @property
    def stacks(self) -> list[Stack]:
        return [replace(part.stack, pixels=np.round(FLUID_LEVEL * part.stack.pixels)) for part in self.parts]


def phantom_exam(
    seed: int, protocol: Protocol = Protocol(), motion: Motion = Motion(), size: float = 1.0
) -> PhantomExam:
    rng = np.random.default_rng(seed)
    brain = phantom_brain(rng, size)
    return PhantomExam(brain, scan(whole_head(brain, rng), phantom_womb(rng), protocol, motion, rng))
