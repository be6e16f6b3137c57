"""Turns the registered slices into the fetus's own axes, or back into the scanner's when those are in doubt."""

from __future__ import annotations

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from reconstruction.overview import Overview
from reconstruction.physics import rigid
from reconstruction.pose.network import PoseNetwork
from reconstruction.pose.reference import Level
from reconstruction.pose.refine import Placement
from reconstruction.result import Axes
from reconstruction.slices import Slices

AGREE_DEGREES = 35.0
"""Far below the 90 at which one plane would pass for another, and the 180 that swaps the sides."""
AGREEING_SHARE = 0.75
"""Of three stacks all must agree; of four to seven, all but one."""
GLANCE_VOXEL_RADII = 0.08


@dataclass(frozen=True)
class Framed:
    placement: Placement
    """Centred on the brain, whichever the axes."""
    axes: Axes
    centre_mm: Tensor
    """Where that centre lies in the delivered volume's coordinates."""


def choose_axes(slices: Slices, placement: Placement, network: PoseNetwork | None, overview: Overview) -> Framed:
    """The network sees each stack alone, so that the stacks are independent witnesses."""
    poses, votes = placement.volume_from_slice, slices.areas_mm2 * (placement.trust + 1e-3)
    if network is not None:
        brain_from_volume = torch.cat([network.predict(Slices((crop,))) for crop in slices.crops]) @ rigid.invert(poses)
        by_stack, overall = (
            rigid.consensus(brain_from_volume, slices.membership * votes),
            rigid.consensus(brain_from_volume, votes[None], 8),
        )
        agrees = rigid.angle(by_stack[:, :3, :3] @ overall[:, :3, :3].mT).rad2deg() < AGREE_DEGREES
        if agrees.float() @ slices.membership @ votes >= AGREEING_SHARE * votes.sum():
            upright = _straightened(slices, overall @ poses, placement.trust, overview)
            return Framed(replace(placement, volume_from_slice=upright), "fetal", poses.new_zeros(3))
    scanner_from_volume = rigid.consensus(slices.scanner_from_slice @ rigid.invert(poses), votes[None])[0]
    turn = rigid.compose(scanner_from_volume[:3, :3], poses.new_zeros(3))
    return Framed(replace(placement, volume_from_slice=turn @ poses), "scanner", scanner_from_volume[:3, 3])


def _straightened(slices: Slices, poses: Tensor, trust: Tensor, overview: Overview) -> Tensor:
    """Single slices leave a few degrees of tilt, which the whole brain shows plainly."""
    level = Level(slices, GLANCE_VOXEL_RADII * slices.radius_mm, outline=False)
    for _ in range(2):
        volume, brain = level.all_together(poses, trust)
        tilt = overview.glance(volume, brain, level.grid, slices.radius_mm).tilt
        poses = rigid.nudge(poses, torch.nn.functional.pad(-tilt, (0, 3)))
    return poses
