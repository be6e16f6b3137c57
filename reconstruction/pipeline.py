"""From stacks to a volume with a verdict."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from reconstruction.assemble import as_placed, as_volume
from reconstruction.assess.verdict import assess
from reconstruction.masking.choose import SMALLER_BRAIN, check_exam, reasons_to_drop
from reconstruction.masking.confirm import confirm
from reconstruction.masking.finder import Findings, find_brain
from reconstruction.models import CPU, Models
from reconstruction.overview import shading
from reconstruction.physics.filters import resample
from reconstruction.physics.grid import Grid
from reconstruction.pose.axes import Framed, choose_axes
from reconstruction.pose.prior import scanner_poses
from reconstruction.pose.refine import Placement, refine_poses
from reconstruction.resolve.interpolator import smoothed
from reconstruction.resolve.super_resolve import Fit, super_resolve
from reconstruction.resolve.surround import Surround
from reconstruction.result import Reconstruction
from reconstruction.settings import Settings
from reconstruction.slices import Slices, prepare_slices
from reconstruction.stack import Stack
from reconstruction.stopwatch import Stopwatch

log = logging.getLogger(__name__)


def reconstruct(
    stacks: Sequence[Stack],
    models: Models,
    settings: Settings = Settings(),
    masks: Sequence[np.ndarray] | None = None,
    stopwatch: Stopwatch | None = None,
) -> Reconstruction:
    """`masks`, one boolean array shaped like each stack, take the place of the brain finder."""
    check_exam(stacks)
    stopwatch = stopwatch or Stopwatch()
    try:
        return _reconstruct(stacks, models, settings, masks, stopwatch)
    except torch.OutOfMemoryError:
        if models.device == CPU:
            raise
    log.warning("The GPU ran out of memory, so this exam is reconstructed on the CPU.")
    torch.cuda.empty_cache()
    return _reconstruct(stacks, models.on_cpu(), settings, masks, stopwatch)


@torch.no_grad()
def _reconstruct(
    stacks: Sequence[Stack],
    models: Models,
    settings: Settings,
    masks: Sequence[np.ndarray] | None,
    stopwatch: Stopwatch,
) -> Reconstruction:
    stage, network = stopwatch.stage, models.pose(settings.pose_model)
    with stage("find_brain"):
        if masks is None:
            found = find_brain(stacks, models.finder, models.outliner, models.device)
        else:
            found = Findings(list(masks))
        dropped = reasons_to_drop(stacks, found.masks)
        found = replace(found, second_brain=found.second_brain or list(dropped.values()).count(SMALLER_BRAIN) > 1)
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
        surround = Surround.of(slices, fit)
    with stage("interpolate"):
        inners = [smoothed(fit.volume), *([models.interpolator.complete(fit)] if settings.interpolate else [])]
        evening = _evening(slices, fit, surround.grid, framed, models)
        volumes = [
            as_volume(surround.around(inner, surround.voxels).mul_(evening), surround.grid, framed, settings.voxel_mm)
            for inner in inners
        ]
    with stage("assess"):
        real, corrected = confirm(used, slices, fit) if masks is None else (slices.stacks >= 0, {})
        verdict, support = assess(slices, fit, real, framed.axes, found, settings.refine)
        support_map = as_volume(surround.around(support, surround.support), surround.grid, framed, settings.voxel_mm)
        placed = as_placed(used, slices, fit, framed, real)
    versions = models.versions_used(settings, finder=masks is None)
    return Reconstruction(volumes[-1], volumes[0], support_map, verdict, placed, dropped, mask_of | corrected, versions)


def _evening(slices: Slices, fit: Fit, grid: Grid, framed: Framed, models: Models) -> Tensor | float:
    """The factor that restores the scanner's units and, where the fetus's axes are known, undoes the coil's shading."""
    if framed.axes != "fetal":
        return slices.brightness
    brain = resample(fit.region.brain, fit.region.grid, fit.grid)
    glance = models.overview.glance(fit.volume, brain, fit.grid, slices.radius_mm)
    return slices.brightness * shading(grid, -glance.slope_per_mm)
