"""What each stack counted for in the volume, and why."""

from __future__ import annotations

from typing import NamedTuple

from torch import Tensor

from reconstruction.resolve.super_resolve import Fit
from reconstruction.result import REJECTED_WEIGHT
from reconstruction.slices import Slices

WORTH_SAYING = 0.8
"""A stack whose believed slices weigh less than this, beside the best stack's, is said to fit less well."""


class Judgement(NamedTuple):
    quality: float
    remark: str


def judge_stacks(slices: Slices, fit: Fit, real: Tensor) -> list[Judgement]:
    members = slices.membership * real
    areas, weights = members * slices.areas_mm2, fit.data.slice_weights
    believed = (weights > REJECTED_WEIGHT).float()
    qualities = areas @ weights / areas.sum(1).clamp(min=1)
    fits = areas @ (weights * believed) / (areas @ believed).clamp(min=1)
    rejected = members @ (1 - believed)
    judgements = []
    for quality, fitting, lost, count in zip(
        (qualities / qualities.max().clamp(min=1e-6)).tolist(),
        (fits / fits.max().clamp(min=1e-6)).tolist(),
        rejected.tolist(),
        members.sum(1).int().tolist(),
        strict=True,
    ):
        remark = (
            f"{lost:.0f} of {count} slices rejected for motion or signal loss" if lost else f"all {count} slices used"
        )
        poorer = "; noisier or less consistent than the best stack" if 0 < fitting < WORTH_SAYING else ""
        judgements.append(Judgement(round(quality, 2), remark + poorer))
    return judgements
