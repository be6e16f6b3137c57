"""Where a brain roughly lies in one stack, and the square of pixels around it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from reconstruction.physics.filters import resize

SQUARED_AXIS_PER_VARIANCE = 5
"""Of a solid ellipsoid."""
MOST_HALF_LENGTH_MM = 110.0
"""Twice a newborn's. It bounds the memory that marks gone astray can ask for."""
LONGEST_BRAIN = 1.7
"""Its length over its width. Longer marks hold two things, such as the heads of twins."""


@dataclass(frozen=True)
class Ellipsoid:
    """In millimetres from the stack's corner, along its slices, rows and columns."""

    centre_mm: np.ndarray
    axes_mm: np.ndarray
    """(3, 3): its columns are the semi-axes."""

    @classmethod
    def around(cls, mask: np.ndarray, voxel_mm: np.ndarray, corner_mm: np.ndarray | float = 0) -> Ellipsoid:
        """With the centre and the spread of a mask that is not empty, and its shortest axis first."""
        points_mm = (np.argwhere(mask) + 0.5) * voxel_mm + corner_mm
        variances, directions = np.linalg.eigh(np.cov(points_mm.T, bias=True) + np.diag(voxel_mm**2 / 12))
        return cls(points_mm.mean(0), directions * np.sqrt(SQUARED_AXIS_PER_VARIANCE * variances))

    @property
    def half_length_mm(self) -> float:
        """Of its shadow on the slices."""
        return float(np.linalg.norm(self.axes_mm[1:], 2))

    @property
    def too_long(self) -> bool:
        longest, middle, _ = np.linalg.svdvals(self.axes_mm)
        return bool(longest > LONGEST_BRAIN * middle)

    def change_from(self, other: Ellipsoid) -> float:
        """The largest shift or stretch, as a share of the other's size."""
        unit_from_mm = np.linalg.inv(other.axes_mm)
        stretches = np.linalg.svdvals(unit_from_mm @ self.axes_mm)
        return float(max(np.linalg.norm(unit_from_mm @ (self.centre_mm - other.centre_mm)), *abs(np.log(stretches))))

    def remoteness(self, points_mm: Tensor) -> Tensor:
        """Zero at the centre and one on the surface."""
        unit_from_mm = points_mm.new_tensor(np.linalg.inv(self.axes_mm))
        return ((points_mm - points_mm.new_tensor(self.centre_mm)) @ unit_from_mm.T).norm(dim=-1)


def voxel_centres_mm(shape: tuple[int, ...], voxel_mm: np.ndarray, corner_mm: np.ndarray | float = 0) -> Tensor:
    """(*shape, 3)."""
    return torch.from_numpy((np.moveaxis(np.indices(shape), 0, -1) + 0.5) * voxel_mm + corner_mm).float()


@dataclass(frozen=True)
class Window:
    """A box of a stack's pixels. It may reach beyond the edges of the slices."""

    first: np.ndarray
    counts: np.ndarray
    stack_shape: tuple[int, ...]

    @classmethod
    def around(cls, brain: Ellipsoid, reach: float, shape: tuple[int, ...], voxel_mm: np.ndarray) -> Window:
        """Square, and `reach` times the brain's size."""
        sizes_mm = np.array([np.linalg.norm(brain.axes_mm[0]), brain.half_length_mm, brain.half_length_mm])
        half_mm, centre_mm = reach * sizes_mm.clip(max=MOST_HALF_LENGTH_MM), brain.centre_mm.clip(0, voxel_mm * shape)
        first = np.floor((centre_mm - half_mm) / voxel_mm).astype(int)
        last = np.ceil((centre_mm + half_mm) / voxel_mm).astype(int)
        first[0], last[0] = max(first[0], 0), min(last[0], shape[0])
        return cls(first, last - first, shape)

    def cut(self, pixels: Tensor, side: int) -> Tensor:
        """(slices, side, side)."""
        return resize(functional.pad(pixels, [-margin for margin in self._margins]), side, side)

    def paste(self, values: Tensor, beyond: float) -> Tensor:
        """Back to the stack's own pixels."""
        return functional.pad(resize(values, *self.counts[1:].tolist()), self._margins, value=beyond)

    @property
    def _margins(self) -> list[int]:
        return np.c_[self.first, self.stack_shape - self.first - self.counts][::-1].ravel().tolist()
