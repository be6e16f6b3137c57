"""How well stacks predict each other. No stack has a part in its own prediction, so the fit cannot fake this."""

from __future__ import annotations

import math

import torch
from torch import Tensor
from torch.nn import functional

from reconstruction.orientation import SAME_DEGREES
from reconstruction.physics.operator import SliceOperator, pose_moments
from reconstruction.pose.reference import Level
from reconstruction.pose.register import Target
from reconstruction.resolve.robust import weighted_median
from reconstruction.resolve.super_resolve import Fit

INNER_MM = 4.0
"""Any two brains agree on having an outline, so agreement is judged this far inside it."""
COVERED = 0.5
"""Of a stack's usual density. Two stacks are compared only where both have looked."""
INFLUENTIAL = 0.4
"""A stack whose slices weigh less on average has too little say in the volume to make it a blend of two brains."""


def agreement(level: Level, fit: Fit) -> float:
    """The median correlation of a slice with what the other stacks predict for it."""
    slices = level.slices
    target = level.others(fit.volume_from_slice, fit.data.slice_weights, torch.ones_like(slices.areas_mm2))
    inner = (level.samples.smooth(level.samples.masks, INNER_MM / 1.5) > 0.93).float()
    return float(weighted_median(*_correlations(target, slices.stacks, inner, fit)))


def concord(level: Level, fit: Fit) -> float:
    """Among pairs of stacks in different planes, the lowest correlation over the highest.

    Two brains that share the stacks evenly would each be borne out by half of the others, and escape `agreement`.
    """
    slices, weights = level.slices, fit.data.slice_weights
    (target, densities), areas = level.each_alone(fit.volume_from_slice, weights), slices.membership * slices.areas_mm2
    operator = SliceOperator(target.pixels, fit.volume_from_slice, target.grid, target.taps)
    by_pair = torch.zeros_like(areas[:, : len(areas)])
    for other, density in enumerate(densities):
        shared = target.weights * (operator.forward(density) > COVERED)
        correlations, counts = _correlations(target, torch.full_like(slices.stacks, other), shared, fit)
        votes = slices.membership * counts * (weights + 1e-3)
        by_pair[other] = votes @ correlations.float() / votes.sum(1)
    facing = functional.normalize(areas @ fit.volume_from_slice[:, :3, 2], dim=1)
    counted = areas @ weights > INFLUENTIAL * areas.sum(1)
    crossing = ((facing @ facing.T).abs() < math.cos(math.radians(SAME_DEGREES))) & counted & counted[:, None]
    alike = ((by_pair + by_pair.T) / 2)[crossing]
    return float(alike.min() / alike.max().clamp(min=0.1)) if len(alike) else 1.0


def _correlations(target: Target, volume_of_slice: Tensor, weights: Tensor, fit: Fit) -> tuple[Tensor, Tensor]:
    """Of each slice with its prediction, and the pixels that each rests on."""
    trials = torch.stack([torch.arange(len(volume_of_slice)).to(volume_of_slice), volume_of_slice], dim=1)
    sums = pose_moments(
        target.volumes, target.grid, target.pixels, target.values, weights, trials, fit.volume_from_slice, target.taps
    )
    count, pair = sums[:, 9, 9].clamp(min=1), [6, 10]
    spread = sums[:, pair][:, :, pair] - sums[:, pair, 9:10] * sums[:, 9:10, pair] / count[:, None, None]
    return spread[:, 0, 1] / (spread[:, 0, 0] * spread[:, 1, 1]).clamp(min=1e-9).sqrt(), count.float()
