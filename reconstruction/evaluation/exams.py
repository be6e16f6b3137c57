"""The kinds of exam that networks are compared on."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from reconstruction.simulation.brain import Brain
from reconstruction.simulation.head import bare_head, whole_head
from reconstruction.simulation.motion import Motion
from reconstruction.simulation.scanner import Protocol, SimulatedStack, scan
from reconstruction.simulation.womb import phantom_womb

PAPER_RANGES = {"mild": (2, 2, 3.0, 0.05), "moderate": (6, 4, 3.5, 0.03), "severe": (15, 6, 4.0, 0.02)}
"""The SVRMamba paper's bounds on each slice's motion in degrees and mm; then the slice thickness and the noise."""
FIELD_MARGIN_MM = 40.0


def simulate(brain: Brain, kind: str, rng: np.random.Generator) -> list[SimulatedStack]:
    """Three stacks of the bare brain in one of the paper's ranges, or a `clinical` six of the head in a womb."""
    field_mm = np.ptp(brain.extent_mm, axis=0).max() + FIELD_MARGIN_MM
    if kind not in PAPER_RANGES:
        protocol = Protocol(matrix=int(field_mm / Protocol.pixel_mm))
        return scan(whole_head(brain, rng), phantom_womb(rng), protocol, Motion(), rng)
    degrees, mm, thickness_mm, noise = PAPER_RANGES[kind]
    protocol = Protocol(3, 0.8, int(field_mm / 0.8), thickness_mm, thickness_mm, noise, 0, 0, planning_degrees=0)
    # The paper draws uniformly; a normal draw with the same variance stands in for it.
    motion = replace(Motion(0, 0, 0, pause_degrees=0), tremor_degrees=degrees / 3**0.5, mm_per_degree=mm / degrees)
    return scan(bare_head(brain), None, protocol, motion, rng)
