"""Random fields and soft shapes, the stuff that simulated anatomy is made of."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from reconstruction.physics.filters import blur


def noise(shape: Sequence[int], rng: np.random.Generator) -> Tensor:
    return torch.from_numpy(rng.standard_normal(tuple(shape), dtype=np.float32))


def smooth_field(shape: Sequence[int], feature: float, rng: np.random.Generator, channels: int = 1) -> Tensor:
    """(channels, *shape) in two or three dimensions, of unit variance, with blobs about `feature` samples wide."""
    coarse = blur(noise([channels, *(int(2 * n / feature) + 3 for n in shape)], rng), [0.8] * len(shape))
    mode = "bilinear" if len(shape) == 2 else "trilinear"
    return functional.interpolate(coarse[None] / coarse.square().mean().sqrt(), tuple(shape), mode=mode)[0]


def ellipsoid_depth(points: Tensor, centre: Sequence[float], radii: Sequence[float]) -> Tensor:
    """About the distance to the surface, negative inside."""
    return (((points - points.new_tensor(centre)) / points.new_tensor(radii)).norm(dim=-1) - 1) * float(min(radii))


def within(depth: Tensor, edge: float) -> Tensor:
    """One inside a shape and zero outside it, with a ramp of width `edge`."""
    return (0.5 - depth / edge).clamp(0, 1)


def paint(canvas: Tensor, cover: Tensor, value: Tensor | float) -> Tensor:
    return canvas + cover * (value - canvas)
