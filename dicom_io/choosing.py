"""Which of an exam's sound stacks go into its reconstruction."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dicom_io.enhanced import FrameAttributes
from dicom_io.geometry import SAME_POSITION_MM, same_geometry
from dicom_io.stacking import Run
from reconstruction.orientation import group_by_orientation
from reconstruction.stack import Stack


@dataclass(frozen=True)
class Candidate:
    stack: Stack
    run: Run
    frame_of_reference: str


def reasons_to_leave_out(candidates: Sequence[Candidate]) -> dict[str, str]:
    reasons = _copies(candidates)
    return reasons | _foreign([each for each in candidates if each.stack.name not in reasons])


def _copies(candidates: Sequence[Candidate]) -> dict[str, str]:
    """A copy would agree with its original whatever the motion, and so vouch for it."""
    reasons: dict[str, str] = {}
    kept: list[Candidate] = []
    for candidate in sorted(candidates, key=lambda each: (_is_uncorrected(each), -len(each.stack.pixels))):
        if reason := next(filter(None, (_repeats(candidate, original) for original in kept)), None):
            reasons[candidate.stack.name] = reason
        else:
            kept.append(candidate)
    return reasons


def _repeats(candidate: Candidate, original: Candidate) -> str | None:
    """A copy may lack slices that its original has."""
    if not same_geometry(candidate.run.frames[0], original.run.frames[0]):
        return None
    distances_mm = np.abs(candidate.stack.origins_mm[:, None] - original.stack.origins_mm).max(2)
    if distances_mm.min(1).max() > SAME_POSITION_MM:
        return None
    pairs = list(enumerate(distances_mm.argmin(1)))
    if all(np.array_equal(candidate.stack.pixels[own], original.stack.pixels[other]) for own, other in pairs):
        return f"it is a copy of {original.stack.name}"
    together = all(candidate.run.frames[own].time_s == original.run.frames[other].time_s for own, other in pairs)
    if together and _is_uncorrected(candidate) and not _is_uncorrected(original):
        return f"it repeats {original.stack.name} without distortion correction"
    return None


def _is_uncorrected(candidate: Candidate) -> bool:
    """Siemens can store an acquisition twice, and marks the second so."""
    header = FrameAttributes(candidate.run.frames[0].header)
    return str(header.get("SeriesDescription")).endswith("_ND") or "ND" in header.words("ImageType")


def _foreign(candidates: Sequence[Candidate]) -> dict[str, str]:
    """Positions in two frames of reference cannot be compared. The one with most orientations, then stacks, stays."""
    frames: dict[str, list[Stack]] = defaultdict(list)
    for candidate in candidates:
        frames[candidate.frame_of_reference].append(candidate.stack)
    ranked = sorted(frames.values(), key=lambda stacks: (max(group_by_orientation(stacks)), len(stacks)))
    reason = "it has another frame of reference than the stacks in use"
    return {stack.name: reason for stacks in ranked[:-1] for stack in stacks}
