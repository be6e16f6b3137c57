"""What a wrong pose costs, for each slice. Lengths are in brain radii, so that every age counts alike."""

from __future__ import annotations

import torch
from torch import Tensor

from reconstruction.physics import rigid
from reconstruction.pose.network import Estimate
from reconstruction.pose.tokens import FIELD_RADII

CENTRE_WEIGHT = 1.5
"""A wrong centre moves every pixel; a wrong direction moves only those far from its axis."""
THREE_POINTS = FIELD_RADII / 2 * torch.tensor([[0.0, 0, 0], [-1, 1, 0], [1, 1, 0]])
"""A slice's centre, bottom left and bottom right."""


def geodesic_loss(found: Tensor, true: Tensor) -> Tensor:
    """SVRMamba's: the angle between the rotations, in radians, plus the distance between the shifts."""
    chord = _length((found - true)[:, :3, :3].flatten(1)) / 8**0.5
    return 2 * chord.clamp(max=0.99).asin() + CENTRE_WEIGHT * _length((found - true)[:, :3, 3])


def three_point_loss(found: Tensor, true: Tensor) -> Tensor:
    """SVoRT's: the squared distances in the brain between where three points of the slice are put and belong."""
    found_at, true_at = (rigid.apply(rigid.invert(pose)[:, None], THREE_POINTS.to(pose)) for pose in (found, true))
    return (found_at - true_at).square().sum((1, 2))


def landmark_loss(estimate: Estimate, true: Tensor) -> Tensor:
    """Guides every stage, and teaches it to expect its own error."""
    error = _length(estimate.landmarks - true[:, :3, 1:].mT) @ true.new_tensor([1, 1, CENTRE_WEIGHT])
    surprise = error.detach() * torch.exp(-estimate.log_error) + estimate.log_error - error.detach().log() - 1
    return error + 0.1 * surprise


def _length(vectors: Tensor) -> Tensor:
    return (vectors.square().sum(-1) + 1e-5).sqrt()
