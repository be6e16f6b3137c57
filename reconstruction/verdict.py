"""Whether a volume can be trusted, from evidence that the fit cannot fake."""

from __future__ import annotations

import torch
from torch import Tensor

from reconstruction.physics.operator import pose_moments
from reconstruction.pose.reference import Level
from reconstruction.resolve.robust import weighted_median
from reconstruction.resolve.super_resolve import Fit
from reconstruction.result import REJECTED_WEIGHT, Axes, Grade, Verdict
from reconstruction.slices import Slices
from reconstruction.support import SEEN, support_map, views

VOXEL_RADII = 0.045
INNER_MM = 4.0
"""Any two brains agree on having an outline, so agreement is judged this far inside it."""

AGREEMENT = (0.8, 0.6)
KEPT = (0.75, 0.5)
COVERAGE = (0.85, 0.0)
"""The least for `pass`, and for `review`."""


def assess(slices: Slices, fit: Fit, axes: Axes, second_brain: bool) -> tuple[Verdict, Tensor]:
    """The verdict and the support map."""
    level = Level(slices, VOXEL_RADII * slices.radius_mm, outline=False)
    kept = float(slices.areas_mm2 @ (fit.data.slice_weights > REJECTED_WEIGHT).float() / slices.areas_mm2.sum())
    seen = views(slices, level.samples, fit)
    agreement, coverage = _agreement(level, fit), float((seen[0][fit.region.brain > 0] > SEEN).float().mean())
    checks = [
        (
            agreement,
            AGREEMENT,
            f"The stacks do not show the same anatomy after motion correction (agreement {agreement:.2f}).",
        ),
        (kept, KEPT, f"{1 - kept:.0%} of the acquired brain was rejected for motion or signal loss."),
        (
            coverage,
            COVERAGE,
            f"Only {coverage:.0%} of the brain was imaged in three planes; the rest is blurred or filled in.",
        ),
    ]
    reasons = [reason for value, (passing, _), reason in checks if not value >= passing]
    if axes == "scanner":
        reasons.append(
            "The fetus's own axes are in doubt, so the volume keeps the scanner's: "
            "the letters on screen are the mother's."
        )
    if second_brain:
        reasons.append("A second fetal brain may be in the images. The volume shows the one that was seen best.")
    failed = any(not value >= usable for value, (_, usable), _ in checks)
    grade: Grade = "fail" if failed else "review" if reasons else "pass"
    evidence = {"agreement": round(agreement, 3), "kept": round(kept, 3), "coverage": round(coverage, 3)}
    return Verdict(grade, tuple(reasons), evidence), support_map(slices, seen, fit)


def _agreement(level: Level, fit: Fit) -> float:
    """The median correlation of a slice with what the other stacks alone predict for it."""
    slices, poses = level.slices, fit.volume_from_slice
    target = level.others(poses, fit.data.slice_weights, torch.ones_like(slices.areas_mm2))
    inner = (level.samples.smooth(level.samples.masks, INNER_MM / 1.5) > 0.93).float()
    trials = torch.stack([torch.arange(len(slices), device=poses.device), slices.stacks], dim=1)
    sums = pose_moments(target.volumes, target.grid, target.pixels, target.values, inner, trials, poses, target.taps)
    count, pair = sums[:, 9, 9].clamp(min=1), [6, 10]
    spread = sums[:, pair][:, :, pair] - sums[:, pair, 9:10] * sums[:, 9:10, pair] / count[:, None, None]
    correlation = spread[:, 0, 1] / (spread[:, 0, 0] * spread[:, 1, 1]).clamp(min=1e-9).sqrt()
    return float(weighted_median(correlation, count))
