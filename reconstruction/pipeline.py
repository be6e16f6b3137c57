"""From stacks to a volume with a verdict."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from reconstruction.assemble import as_placed, as_volumes
from reconstruction.masking.choose import check_exam, reasons_to_drop
from reconstruction.masking.finder import Findings, find_brain
from reconstruction.models import Models
from reconstruction.overview import shading
from reconstruction.physics.filters import resample
from reconstruction.pose.axes import Framed, choose_axes
from reconstruction.pose.prior import scanner_poses
from reconstruction.pose.refine import Placement, refine_poses
from reconstruction.resolve.interpolator import smoothed
from reconstruction.resolve.super_resolve import Fit, super_resolve
from reconstruction.result import Reconstruction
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
    stage, network = (stopwatch or Stopwatch()).stage, models.pose(settings.pose_model)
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
        framed = choose_axes(slices, placement, network, models.overview)
    with stage("super_resolve"):
        fit = super_resolve(slices, framed.placement, adjust_poses=settings.refine)
    with stage("interpolate"):
        plain = smoothed(fit.volume)
        completed = models.interpolator.complete(fit) if settings.interpolate else plain
        evening = _evening(slices, fit, framed, models)
    with stage("assess"):
        verdict, support = assess(slices, fit, framed.axes, found.second_brain)
        layers = as_volumes([completed * evening, plain * evening, support], fit, framed, settings.voxel_mm)
        placed = as_placed(used, slices, fit, framed)
    return Reconstruction(layers[0], layers[1], layers[2], verdict, placed, dropped, mask_of, models.versions)


def _evening(slices: Slices, fit: Fit, framed: Framed, models: Models) -> Tensor | float:
    """The factor that restores the scanner's units and, where the fetus's axes are known, undoes the coil's shading."""
    if framed.axes != "fetal":
        return slices.brightness
    brain = resample(fit.region.brain, fit.region.grid, fit.grid)
    glance = models.overview.glance(fit.volume, brain, fit.grid, slices.radius_mm)
    return slices.brightness * shading(fit.grid, -glance.slope_per_mm)
