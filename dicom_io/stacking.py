"""Sorts the frames of one series into runs of parallel slices, by geometry and repetition."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dicom_io.frame import Frame
from dicom_io.sequence import LOCALISER
from reconstruction.errors import InputError
from reconstruction.stack import Stack, check_size

SAME_STEP_MM = 2e-3
SAME_POSITION_MM = 0.1
"""Both allow for decimal strings that were rounded."""
LEAST_SLICES = 6
MOST_GEOMETRIES = 64
"""In one series. More is a radial or a rotating view."""
LOCALISER_SLICES, LOCALISER_MM = 12, 6
"""Three planes in one series are a localiser, unless they have this many slices and are thinner than this."""
LONGEST_STACK_S = 1200
"""A stack takes about a minute. Times that spread wider than this were scrambled."""
DAY_S = 86400


@dataclass(frozen=True)
class Run:
    """Parallel slices in order along their normal, with no position twice."""

    frames: tuple[Frame, ...]
    reason: str | None

    @property
    def origins_mm(self) -> np.ndarray:
        return np.array([frame.origin_mm for frame in self.frames])

    @property
    def spacing_mm(self) -> float | None:
        return float(np.median(np.diff(_heights_mm(self.frames)))) if len(self.frames) > 1 else None

    @property
    def times_s(self) -> np.ndarray | None:
        if any(frame.time_s is None for frame in self.frames):
            return None
        clock_s = np.array([frame.time_s for frame in self.frames], dtype=float)
        if np.ptp(clock_s) > DAY_S / 2:  # it ran through midnight
            clock_s[clock_s < DAY_S / 2] += DAY_S
        return clock_s if np.ptp(clock_s) <= LONGEST_STACK_S else None

    def as_stack(self, name: str, stored: Mapping[Path, np.ndarray]) -> Stack:
        first = self.frames[0]
        check_size("it", len(self.frames), *first.shape)
        pixels = np.empty((len(self.frames), *first.shape), np.float32)
        for target, frame in zip(pixels, self.frames, strict=True):
            target[:] = stored[frame.path][frame.index] * np.float32(frame.slope) + np.float32(frame.intercept)
        thickness_mm = first.thickness_mm or self.spacing_mm or 0
        return Stack(name, pixels, self.origins_mm, first.steps_mm, thickness_mm, self.times_s)


def split_series(frames: Sequence[Frame], content: Callable[[Frame], Hashable]) -> list[Run]:
    """Frames at one position with equal `content` are copies of one image, and count once."""
    groups: list[list[Frame]] = []
    for frame in sorted(frames, key=lambda frame: (frame.repeat, frame.time_s or 0, frame.instance, frame.index)):
        if (group := next((group for group in groups if same_geometry(group[0], frame)), None)) is None:
            groups.append(group := [])
        if len(groups) > MOST_GEOMETRIES:
            raise InputError(f"its slices lie in more than {MOST_GEOMETRIES} orientations or sizes")
        group.append(frame)
    three_planes = _spans_three_planes(groups)
    return [Run(tuple(run), _reason(run, three_planes)) for group in groups for run in _repetitions(group, content)]


def same_geometry(first: Frame, second: Frame) -> bool:
    alike = (first.shape, first.thickness_mm, first.reason) == (second.shape, second.thickness_mm, second.reason)
    return alike and bool(np.abs(first.steps_mm - second.steps_mm).max() < SAME_STEP_MM)


def normal_of(frame: Frame) -> np.ndarray:
    normal = np.cross(*frame.steps_mm)
    return normal / np.linalg.norm(normal)


def _spans_three_planes(groups: Sequence[Sequence[Frame]]) -> bool:
    normals = np.array([normal_of(group[0]) for group in groups])
    return len(groups) >= 3 and np.linalg.matrix_rank(normals, tol=0.5) == 3


def _reason(run: Sequence[Frame], three_planes: bool) -> str | None:
    if three_planes and (len(run) < LOCALISER_SLICES or (run[0].thickness_mm or 0) >= LOCALISER_MM):
        return LOCALISER
    if run[0].reason is None and len(run) < LEAST_SLICES:
        return f"it has only {len(run)} of the {LEAST_SLICES} slice positions that a stack needs"
    return run[0].reason


def _heights_mm(frames: Sequence[Frame]) -> np.ndarray:
    return np.array([frame.origin_mm for frame in frames]) @ normal_of(frames[0])


def _repetitions(frames: Sequence[Frame], content: Callable[[Frame], Hashable]) -> list[list[Frame]]:
    heights_mm = _heights_mm(frames)
    order = np.argsort(heights_mm, kind="stable")
    positions = [
        [frames[number] for number in sorted(together)]
        for together in np.split(order, np.flatnonzero(np.diff(heights_mm[order]) > SAME_POSITION_MM) + 1)
    ]
    if len(positions) < LEAST_SLICES:  # a cine would become hundreds of runs
        return [[together[0] for together in positions]]
    positions = [
        list({content(f): f for f in together}.values()) if together[1:] else together for together in positions
    ]
    runs: dict[float, list[Frame]] = defaultdict(list)
    for together, labels in zip(positions, _labels(positions), strict=True):
        for frame, label in zip(together, labels, strict=True):
            runs[label].append(frame)
    return [runs[label] for label in sorted(runs)]


def _labels(positions: Sequence[Sequence[Frame]]) -> list[list[float]]:
    """The first counter that tells the repeats apart and no more, so that a missing slice shifts none of them.

    Without one, the nth image at each position belongs to the nth run.
    """
    repeats = max(map(len, positions))
    for counter in range(len(positions[0][0].repeat)):
        labels = [[frame.repeat[counter] for frame in together] for together in positions]
        if len(set().union(*labels)) == repeats and all(len(set(each)) == len(each) for each in labels):
            return labels
    return [list(range(len(together))) for together in positions]
