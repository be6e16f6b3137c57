"""A stack of parallel slices as the scanner recorded it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from reconstruction.errors import InputError

MOST_SIDE = 2048
MOST_SLICES = 512
MOST_PIXELS = 2**27
"""Limits of one stack, far above real ones (512 by 512 by 100), and checked before pixels are decoded."""
SIZES_MM = (0.1, 20.0)
MOST_SHEAR = 0.01


@dataclass(frozen=True)
class Stack:
    """Each slice has its own origin, so gaps, overlap and missing slices need no special case."""

    name: str
    pixels: np.ndarray
    """float32, (slices, rows, columns)."""
    origins_mm: np.ndarray
    """(slices, 3): where the first pixel of each slice lies in the scanner."""
    steps_mm: np.ndarray
    """(2, 3): the move to the next column, and to the next row."""
    thickness_mm: float
    times_s: np.ndarray | None = None
    """When each slice was acquired, if that is known."""

    def __post_init__(self) -> None:
        finite = np.isfinite(self.origins_mm).all() and np.isfinite(self.steps_mm).all()
        if not finite or not all(SIZES_MM[0] <= size <= SIZES_MM[1] for size in (*self.pixel_mm, self.thickness_mm)):
            raise InputError(
                f"{self.name} has no usable geometry: its pixel size and slice thickness must lie between "
                f"{SIZES_MM[0]} and {SIZES_MM[1]} mm. Check the units in its header."
            )
        if abs(self.steps_mm[0] @ self.steps_mm[1]) > MOST_SHEAR * self.pixel_mm.prod():
            raise InputError(
                f"The rows and columns of {self.name} are not at right angles; export it again from the scanner."
            )
        if self.spacing_mm < SIZES_MM[0]:
            raise InputError(f"The slices of {self.name} lie at one position, so it is not a stack.")

    @property
    def pixel_mm(self) -> np.ndarray:
        """The distance between columns, and between rows."""
        return np.linalg.norm(self.steps_mm, axis=1)

    @property
    def axes(self) -> np.ndarray:
        """A proper rotation whose columns point along a row, down a column and along the normal."""
        across, down = self.steps_mm / self.pixel_mm[:, None]
        normal = np.cross(across, down)
        normal /= np.linalg.norm(normal)
        return np.stack([across, np.cross(normal, across), normal], axis=1)

    @property
    def normal(self) -> np.ndarray:
        return self.axes[:, 2]

    @property
    def spacing_mm(self) -> float:
        """The usual distance between neighbouring slices."""
        gaps = np.diff(np.sort(self.origins_mm @ self.normal))
        return float(np.median(gaps)) if len(gaps) else self.thickness_mm

    @property
    def voxel_mm(self) -> np.ndarray:
        """The usual step along each axis of `pixels`."""
        return np.array([self.spacing_mm, *self.pixel_mm[::-1]])

    @property
    def shots(self) -> np.ndarray:
        """Each slice's place in time: by the clock where there is one, otherwise odd slices and then even ones."""
        if self.times_s is not None and len(np.unique(self.times_s)) == len(self.pixels):
            return np.argsort(np.argsort(self.times_s))
        return np.argsort(np.argsort(np.arange(len(self.pixels)) % 2, kind="stable"))

    def scanner_from_pixel(self, slices: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self.origins_mm[slices] + np.stack([columns, rows], axis=-1) @ self.steps_mm


def check_size(name: str, slices: int, rows: int, columns: int) -> None:
    if max(rows, columns) > MOST_SIDE or slices > MOST_SLICES or slices * rows * columns > MOST_PIXELS:
        raise InputError(
            f"{name} is too large for a stack: {slices} slices of {rows} by {columns}. "
            f"The limits are {MOST_SLICES} slices, {MOST_SIDE} pixels a side and {MOST_PIXELS:,} pixels in all."
        )
