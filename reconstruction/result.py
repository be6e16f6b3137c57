"""What a reconstruction returns. Plain arrays, so that readers and writers need no torch."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from reconstruction.stack import Stack

Grade = Literal["pass", "review", "fail"]
Axes = Literal["fetal", "scanner"]
REJECTED_WEIGHT = 0.2
"""A slice that weighs no more is reported as rejected."""


@dataclass(frozen=True)
class Volume:
    voxels: np.ndarray
    """float32 and never negative, indexed (right, anterior, superior), in about the scanner's units."""
    voxel_mm: float
    origin_mm: np.ndarray
    axes: Axes
    """Whose right, anterior and superior they are."""

    @property
    def affine(self) -> np.ndarray:
        matrix = np.diag([self.voxel_mm] * 3 + [1.0])
        matrix[:3, 3] = self.origin_mm
        return matrix

    @cached_property
    def white(self) -> float:
        """The top of a display window in which fluid is bright but not clipped."""
        coarse = self.voxels[::2, ::2, ::2]
        return 1.05 * float(np.percentile(coarse[coarse >= coarse.mean()], 99.5))


@dataclass(frozen=True)
class Verdict:
    grade: Grade
    reasons: tuple[str, ...]
    evidence: dict[str, float]


@dataclass(frozen=True)
class PlacedStack:
    """A stack that was used, and where its slices with brain were put."""

    stack: Stack
    orientation_group: int
    indices: np.ndarray
    weights: np.ndarray
    volume_from_scanner: np.ndarray
    turns_degrees: np.ndarray
    shifts_mm: np.ndarray
    """How far the head had turned and moved at each slice, from where it usually lay in the exam."""
    quality: float
    """From 0 to 1: what the stack counts for beside the best one."""
    remark: str
    """Why, in a reader's words."""

    @property
    def shots(self) -> np.ndarray:
        return self.stack.shots[self.indices]


@dataclass(frozen=True)
class Reconstruction:
    volume: Volume
    plain: Volume
    """The same without the U-Net."""
    support: Volume
    """From 0, where a voxel was filled in, to 1, where believed slices cross it from three directions."""
    verdict: Verdict
    used: tuple[PlacedStack, ...]
    dropped: dict[str, str]
    """The reason for each stack that was not used."""
    masks: dict[str, np.ndarray]
    models: dict[str, str]
    """The start of the SHA-256 of each network's weights."""
