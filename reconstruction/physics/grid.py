"""The voxel lattice of a volume."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Grid:
    """Cubic voxels along the axes of the volume's own frame, indexed (x, y, z)."""

    shape: tuple[int, int, int]
    voxel_mm: float
    origin_mm: tuple[float, float, float]

    @classmethod
    def covering(cls, low_mm: np.ndarray, high_mm: np.ndarray, voxel_mm: float) -> Grid:
        """The smallest grid that holds a box, on the lattice through the frame's origin."""
        first, last = np.floor(low_mm / voxel_mm), np.ceil(high_mm / voxel_mm)
        return cls(tuple((last - first + 1).astype(int).tolist()), voxel_mm, tuple((first * voxel_mm).tolist()))

    @property
    def volume_from_voxel(self) -> np.ndarray:
        matrix = np.diag([self.voxel_mm] * 3 + [1.0])
        matrix[:3, 3] = self.origin_mm
        return matrix

    def box_in(self, larger: Grid) -> tuple[slice, ...]:
        """Where this grid lies in a larger one on the same lattice."""
        starts = np.round(np.subtract(self.origin_mm, larger.origin_mm) / self.voxel_mm).astype(int).tolist()
        return tuple(slice(start, start + side) for start, side in zip(starts, self.shape, strict=True))

    def points_mm(self) -> Tensor:
        """The centre of every voxel, (x, y, z, 3)."""
        axes = [start + self.voxel_mm * torch.arange(n) for start, n in zip(self.origin_mm, self.shape, strict=True)]
        return torch.stack(torch.meshgrid(*axes, indexing="ij"), dim=-1)


def ball_radius(volume: float) -> float:
    """How a brain's size is stated: the radius of a ball of its volume."""
    return float(np.cbrt(3 * volume / (4 * np.pi)))
