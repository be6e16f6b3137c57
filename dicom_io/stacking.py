"""Sorts the frames of one series into runs of parallel slices, by geometry and repetition."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dicom_io.frame import Frame
from dicom_io.geometry import by_geometry, by_position, heights_mm, normal_of
from dicom_io.sequence import LOCALISER
from reconstruction.stack import Stack

LEAST_SLICES = 6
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
        return float(np.median(np.diff(heights_mm(self.frames)))) if len(self.frames) > 1 else None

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
        pixels = np.empty((len(self.frames), *first.shape), np.float32)
        for target, frame in zip(pixels, self.frames, strict=True):
            target[:] = stored[frame.path][frame.index] * np.float32(frame.slope) + np.float32(frame.intercept)
        thickness_mm = first.thickness_mm or self.spacing_mm or 0
        return Stack(name, pixels, self.origins_mm, first.steps_mm, thickness_mm, self.times_s)


def split_series(frames: Sequence[Frame], content: Callable[[Frame], Hashable]) -> list[Run]:
    """Frames at one position with equal `content` are copies of one image, and count once."""
    groups = by_geometry(frames)
    three_planes = _spans_three_planes(groups)
    return [Run(tuple(run), _reason(run, three_planes)) for group in groups for run in _repetitions(group, content)]


def _spans_three_planes(groups: Sequence[Sequence[Frame]]) -> bool:
    normals = np.array([normal_of(group[0]) for group in groups])
    return len(groups) >= 3 and np.linalg.matrix_rank(normals, tol=0.5) == 3


def _reason(run: Sequence[Frame], three_planes: bool) -> str | None:
    if three_planes and (len(run) < LOCALISER_SLICES or (run[0].thickness_mm or 0) >= LOCALISER_MM):
        return LOCALISER
    if run[0].reason is None and len(run) < LEAST_SLICES:
        return f"it has only {len(run)} of the {LEAST_SLICES} slice positions that a stack needs"
    return run[0].reason


def _repetitions(frames: Sequence[Frame], content: Callable[[Frame], Hashable]) -> list[list[Frame]]:
    positions = by_position(frames)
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
