"""Whether a volume can be trusted, in a radiologist's words."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from torch import Tensor

from reconstruction.assess.agreement import agreement, concord
from reconstruction.assess.support import cut_share, support_map, views
from reconstruction.masking.finder import Findings
from reconstruction.pose.reference import Level
from reconstruction.resolve.super_resolve import Fit
from reconstruction.result import REJECTED_WEIGHT, Axes, Grade, Verdict
from reconstruction.slices import Slices

VOXEL_RADII = 0.045
SEEN, GLIMPSED = 0.2, 0.04
"""The least share of one whole stack that counts as a second direction, and as a third. Two planes already resolve
every axis, and a fetus that turns leaves the third oblique."""


@dataclass(frozen=True)
class Check:
    passing: float
    usable: float
    """The least for `pass`, and for `review`."""
    reason: str


CHECKS = {
    "agreement": Check(
        0.75,
        0.6,
        "After motion correction the stacks agree only loosely ({value:.2f}), so fine detail may be blurred or false.",
    ),
    "concord": Check(
        0.7, -math.inf, "Two of the stacks differ markedly ({value:.2f}): one may be ruined, or show another brain."
    ),
    "kept": Check(0.75, 0.5, "{rest:.0%} of the images were rejected for motion, lost signal or another brain."),
    "coverage": Check(
        0.9, 0, "Only {value:.0%} of the brain was imaged in two planes; the rest is blurred or filled in."
    ),
    "third_plane": Check(0.6, 0, "Only {value:.0%} of the brain was imaged in three planes, so detail may be lost."),
    "whole": Check(0.95, 0, "The brain reaches beyond every stack, so part of it is missing from the volume."),
    "recognition": Check(
        5, -math.inf, "The brain was hard to recognise: it may be grossly abnormal, partly left out, or another organ."
    ),
}
UNREFINED_CHECKS = CHECKS | {"agreement": replace(CHECKS["agreement"], passing=0.8)}
"""Slices that are all a little out of place agree better than the volume that they make deserves."""
SCANNER_AXES = (
    "The fetus's own axes are in doubt, so the volume keeps the scanner's: the letters on screen are the mother's."
)
SECOND_BRAIN = "A second fetal brain may be in the images. The volume shows the one that was seen best."


def assess(
    slices: Slices, fit: Fit, real: Tensor, axes: Axes, found: Findings, refined: bool
) -> tuple[Verdict, Tensor]:
    """The verdict and the support map. `real` marks the slices that hold brain."""
    level = Level(slices, VOXEL_RADII * slices.radius_mm, outline=False)
    seen, areas_mm2 = views(slices, level.samples, fit), slices.areas_mm2 * real
    third, second, _ = seen[:, fit.region.brain > 0]
    believed_mm2 = slices.membership @ (areas_mm2 * (fit.data.slice_weights > REJECTED_WEIGHT))
    evidence = {
        "agreement": agreement(level, fit),
        "concord": concord(level, fit),
        "kept": float((believed_mm2 / (slices.membership @ areas_mm2).clamp(min=1)).mean()),
        "coverage": float((second > SEEN).float().mean()),
        "third_plane": float((third > GLIMPSED).float().mean()),
        "whole": 1 - cut_share(fit.region),
    }
    if found.certainty is not None:
        evidence["recognition"] = found.certainty
    return judge(evidence, axes, found.second_brain, refined), support_map(slices, seen, fit)


def judge(evidence: dict[str, float], axes: Axes, second_brain: bool, refined: bool = True) -> Verdict:
    """Written so that a value which is not a number passes nothing."""
    checks = CHECKS if refined else UNREFINED_CHECKS
    short = {name: value for name, value in evidence.items() if not value >= checks[name].passing}
    reasons = [checks[name].reason.format(value=value, rest=1 - value) for name, value in short.items()]
    reasons += [SCANNER_AXES] * (axes == "scanner") + [SECOND_BRAIN] * second_brain
    failed = any(not value >= checks[name].usable for name, value in short.items())
    grade: Grade = "fail" if failed else "review" if reasons else "pass"
    return Verdict(grade, tuple(reasons), {name: round(value, 3) for name, value in evidence.items()})
