"""Groups the frames of one series by their plane, and then by their position along its normal."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from dicom_io.frame import Frame
from reconstruction.errors import InputError
from reconstruction.stack import check_size

SAME_STEP_MM = 2e-3
SAME_POSITION_MM = 0.1
"""Both allow for decimal strings that were rounded."""
MOST_GEOMETRIES = 64
"""In one series. More is a radial or a rotating view."""


def check_series(frames: Sequence[Frame]) -> None:
    """The limits of a series, from its headers alone."""
    for group in by_geometry(frames):
        if group[0].reason is None:
            check_size("it", len(by_position(group)), *group[0].shape)


def by_geometry(frames: Sequence[Frame]) -> list[list[Frame]]:
    """Each group is in the order of acquisition, as far as that is known."""
    groups: list[list[Frame]] = []
    for frame in sorted(frames, key=lambda frame: (frame.repeat, frame.time_s or 0, frame.instance, frame.index)):
        if (group := next((group for group in groups if same_geometry(group[0], frame)), None)) is None:
            groups.append(group := [])
        if len(groups) > MOST_GEOMETRIES:
            raise InputError(f"its slices lie in more than {MOST_GEOMETRIES} orientations or sizes")
        group.append(frame)
    return groups


def by_position(frames: Sequence[Frame]) -> list[list[Frame]]:
    """Along the normal. The frames at one position keep their order."""
    heights = heights_mm(frames)
    order = np.argsort(heights, kind="stable")
    steps = np.flatnonzero(np.diff(heights[order]) > SAME_POSITION_MM) + 1
    return [[frames[number] for number in sorted(together)] for together in np.split(order, steps)]


def same_geometry(first: Frame, second: Frame) -> bool:
    alike = (first.shape, first.thickness_mm, first.reason) == (second.shape, second.thickness_mm, second.reason)
    return alike and bool(np.abs(first.steps_mm - second.steps_mm).max() < SAME_STEP_MM)


def normal_of(frame: Frame) -> np.ndarray:
    normal = np.cross(*frame.steps_mm)
    return normal / np.linalg.norm(normal)


def heights_mm(frames: Sequence[Frame]) -> np.ndarray:
    return np.array([frame.origin_mm for frame in frames]) @ normal_of(frames[0])
