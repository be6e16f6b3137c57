"""Rigid transforms as batches of 4x4 matrices."""

from __future__ import annotations

import torch
from torch import Tensor

LEVER_MM = 35.0
"""A mid-gestation brain's radius: what a turn of one radian counts for, beside a shift."""


def compose(rotation: Tensor, shift_mm: Tensor) -> Tensor:
    matrix = rotation.new_zeros(*rotation.shape[:-2], 4, 4)
    matrix[..., :3, :3], matrix[..., :3, 3], matrix[..., 3, 3] = rotation, shift_mm, 1
    return matrix


def invert(matrix: Tensor) -> Tensor:
    back = matrix[..., :3, :3].mT
    return compose(back, -(back @ matrix[..., :3, 3:])[..., 0])


def apply(matrix: Tensor, points_mm: Tensor) -> Tensor:
    return (matrix[..., :3, :3] @ points_mm[..., None])[..., 0] + matrix[..., :3, 3]


def cross_matrix(vector: Tensor) -> Tensor:
    """`cross_matrix(a) @ b` is the cross product of `a` and `b`."""
    eye = torch.eye(3, dtype=vector.dtype, device=vector.device).expand(*vector.shape, 3)
    return torch.linalg.cross(eye, vector[..., None, :].expand_as(eye))


def rotation_from_vector(vector: Tensor) -> Tensor:
    """Rodrigues' formula; the vector's length is the angle in radians."""
    eye, cross = torch.eye(3, dtype=vector.dtype, device=vector.device), cross_matrix(vector)
    turns = vector.norm(dim=-1)[..., None, None] / torch.pi
    return eye + torch.sinc(turns) * cross + 0.5 * torch.sinc(turns / 2) ** 2 * cross @ cross


def angle(rotation: Tensor) -> Tensor:
    """In radians."""
    cosine = (rotation.diagonal(dim1=-2, dim2=-1).sum(-1) - 1) / 2
    return torch.atan2(_sine_axis(rotation).norm(dim=-1), cosine)


def vector_from_rotation(rotation: Tensor) -> Tensor:
    return torch.nn.functional.normalize(_sine_axis(rotation), dim=-1) * angle(rotation)[..., None]


def _sine_axis(rotation: Tensor) -> Tensor:
    skew = (rotation - rotation.mT) / 2
    return torch.stack([skew[..., 2, 1], skew[..., 0, 2], skew[..., 1, 0]], dim=-1)


def nearest_rotation(matrix: Tensor) -> Tensor:
    """Always a proper rotation, so that no estimate can mirror the brain."""
    left, _, right = torch.linalg.svd(matrix)
    sign = torch.linalg.det(left @ right).sign()
    return torch.cat([left[..., :2], left[..., 2:] * sign[..., None, None]], dim=-1) @ right


def nudge(matrix: Tensor, step: Tensor) -> Tensor:
    """Follow `matrix` with a turn of `step[:3]` about the target's origin and a shift of `step[3:]`."""
    return compose(rotation_from_vector(step[..., :3]), step[..., 3:]) @ matrix


def step_between(start: Tensor, end: Tensor) -> Tensor:
    """The step for which `nudge(start, step)` is `end`."""
    change = end @ invert(start)
    return torch.cat([vector_from_rotation(change[..., :3, :3]), change[..., :3, 3]], dim=-1)


def distance_mm(first: Tensor, second: Tensor) -> Tensor:
    """About how far apart two transforms put a brain that lies at the source's origin."""
    turn = angle(first[..., :3, :3] @ second[..., :3, :3].mT)
    return LEVER_MM * turn + (first[..., :3, 3] - second[..., :3, 3]).norm(dim=-1)


def consensus(matrices: Tensor, weights: Tensor, tolerance_mm: float = 2.0) -> Tensor:
    """For each row of `weights` (rows, n), the geometric median of `matrices` (n, 4, 4)."""
    # In these coordinates a small turn of one radian is a straight line LEVER_MM long.
    points = torch.cat([matrices[:, :3, :3].flatten(1) * LEVER_MM / 2**0.5, matrices[:, :3, 3]], dim=1)
    median = weights @ points / weights.sum(1, keepdim=True)
    for _ in range(5):
        votes = weights / torch.cdist(median, points).clamp(min=tolerance_mm)
        median = votes @ points / votes.sum(1, keepdim=True)
    return compose(nearest_rotation(median[:, :9].unflatten(1, (3, 3))), median[:, 9:])
