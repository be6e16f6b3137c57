"""From stacks to a volume with a verdict."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from reconstruction.masking.choose import check_exam, reasons_to_drop
from reconstruction.masking.finder import Findings, find_brain
from reconstruction.models import Models
from reconstruction.orientation import group_by_orientation
from reconstruction.physics import rigid
from reconstruction.pose.axes import Framed, choose_axes
from reconstruction.pose.prior import scanner_poses
from reconstruction.pose.refine import Placement, refine_poses
from reconstruction.resolve.interpolator import smoothed
from reconstruction.resolve.super_resolve import Fit, super_resolve
from reconstruction.result import PlacedStack, Reconstruction, Volume
from reconstruction.settings import Settings
from reconstruction.slices import Slices, prepare_slices
from reconstruction.stack import Stack
from reconstruction.stopwatch import Stopwatch
from reconstruction.verdict import assess


@torch.no_grad()
def reconstruct(
    stacks: Sequence[Stack],
    models: Models,
    settings: Settings = Settings(),
    masks: Sequence[np.ndarray] | None = None,
    stopwatch: Stopwatch | None = None,
) -> Reconstruction:
    """`masks`, one boolean array shaped like each stack, take the place of the brain finder."""
    check_exam(stacks)
    stage, network = (stopwatch or Stopwatch()).stage, models.pose if settings.pose_model == "svrmamba" else None
    with stage("find_brain"):
        found = find_brain(stacks, models.finder, models.device) if masks is None else Findings(list(masks))
        dropped = reasons_to_drop(stacks, found.masks)
        mask_of = {stack.name: mask for stack, mask in zip(stacks, found.masks, strict=True)}
        used = [stack for stack in stacks if stack.name not in dropped]
        slices = prepare_slices(used, [mask_of[stack.name] for stack in used], models.device)
    with stage("propose_poses"):
        proposed = network.predict(slices) if network else scanner_poses(slices)
    with stage("refine_poses"):
        placement = refine_poses(slices, proposed) if settings.refine else Placement.trusting(proposed)
        framed = choose_axes(slices, placement, network)
    with stage("super_resolve"):
        fit = super_resolve(slices, framed.placement, adjust_poses=settings.refine)
    with stage("interpolate"):
        voxels = models.interpolator.complete(fit) if settings.interpolate else smoothed(fit.volume)
    with stage("assess"):
        verdict = assess(slices, fit, framed.axes, found.second_brain)
    return Reconstruction(
        _volume(voxels, slices, fit, framed),
        verdict,
        _placed(used, slices, fit, framed),
        dropped,
        mask_of,
        models.versions,
    )


def _volume(voxels: Tensor, slices: Slices, fit: Fit, framed: Framed) -> Volume:
    brightness = float(np.median([crop.brightness for crop in slices.crops]))
    shown = voxels.clamp(min=0) * fit.region.window(fit.grid) * brightness
    return Volume(
        shown.cpu().numpy(), fit.grid.voxel_mm, framed.centre_mm.cpu().numpy() + fit.grid.origin_mm, framed.axes
    )


def _placed(stacks: Sequence[Stack], slices: Slices, fit: Fit, framed: Framed) -> tuple[PlacedStack, ...]:
    volume_from_scanner = fit.volume_from_slice @ rigid.invert(slices.scanner_from_slice)
    volume_from_scanner[:, :3, 3] += framed.centre_mm
    weights, poses = (values.cpu().split(slices.counts) for values in (fit.data.slice_weights, volume_from_scanner))
    return tuple(
        PlacedStack(stack, group, crop.indices, weight.numpy(), pose.numpy())
        for stack, group, crop, weight, pose in zip(
            stacks, group_by_orientation(stacks), slices.crops, weights, poses, strict=True
        )
    )
