"""What disease, other organs and other scanners would make of a view: a slice between its neighbours, then its mask."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from reconstruction.masking.ellipsoid import voxel_centres_mm
from reconstruction.physics.filters import blur
from reconstruction.simulation.fields import ellipsoid_depth, noise, paint, smooth_field, within

DIM_SLICE_CHANCE = 0.12


def with_mass(view: Tensor, rng: np.random.Generator) -> Tensor:
    """A clot, a cyst or a tumour that can fill most of the section and lie against the skull. It counts as brain."""
    inside, pixels = torch.nonzero(view[3] > 0.5), voxel_centres_mm(view.shape[1:], np.ones(2))
    centre = inside[rng.integers(len(inside))]
    radii = float(view[3].sum().sqrt()) / 2 * rng.uniform(0.3, 1.2) * np.exp(rng.normal(0, 0.2, 2))
    ragged, grain = smooth_field(view.shape[1:], rng.uniform(4, 20), rng, 2)
    depth = ellipsoid_depth(pixels, centre.tolist(), radii.tolist()) + 0.65 * (ragged + noise((3, 1, 1), rng))
    value = rng.choice([rng.uniform(0.05, 0.45), rng.uniform(1.3, 2.2), rng.uniform(0.4, 1.4)], p=[0.6, 0.25, 0.15])
    mass = value * (1 + rng.uniform(0, 0.15) * grain) + rng.uniform(0, 0.05) * noise(view[:3].shape, rng)
    cover = within(depth, 1.3) * (rng.uniform(1, 2.5) * blur(view[3], [0.7] * 2)).clamp(max=1)
    images = paint(view[:3], cover, mass.abs())
    return torch.cat([images * float(view[:3].mean() / images.mean()) ** rng.uniform(0, 1.5), view[3:]])


def decoy(view: Tensor, tissue: Tensor, rng: np.random.Generator) -> Tensor:
    """A trunk or a kidney where the brain was: its shape and its place are right, and only its inside is wrong."""
    cover = (rng.uniform(2, 12) * blur(view[3], [rng.uniform(1, 3)] * 2)).clamp(max=1)
    if rng.random() < 0.5:
        tissue = 1 + rng.uniform(0.03, 0.3) * smooth_field(cover.shape, rng.uniform(2, 6), rng, 3)
        for _ in range(rng.integers(2, 6)):
            organ = smooth_field(cover.shape, rng.uniform(10, 40), rng)[0] + 0.15 * noise((3, 1, 1), rng)
            tissue = tissue * paint(torch.ones(1), within(organ + rng.uniform(0, 1.8), 0.15), 3 ** rng.uniform(-0.7, 1))
    inside = rng.uniform(0.3, 0.9) * tissue / ((tissue * cover).mean() / cover.mean() + 0.05)
    images = paint(view[:3], cover, inside.abs())
    return torch.cat([images / ((images * cover).mean() / cover.mean() + 0.05), view[3:]])


def with_organ(crop: Tensor, rng: np.random.Generator) -> Tensor:
    outline = smooth_field(crop.shape[1:], rng.uniform(30, 90), rng)[0] + rng.uniform(-1.5, 1)
    cover = within(outline + 0.1 * noise((3, 1, 1), rng), rng.uniform(0.05, 0.3))
    grain = 1 + rng.uniform(0, 0.08) * smooth_field(crop.shape[1:], rng.uniform(2, 8), rng, 3)
    off_head = 1 - (8 * blur(crop[3], (2.0, 2.0))).clamp(max=1)
    organ = crop[1].max() * rng.uniform(0.1, 0.8) * grain
    return torch.cat([paint(crop[:3], cover * off_head, organ), crop[3:]])


def vary(triplets: Tensor, rng: np.random.Generator) -> Tensor:
    """Contrast, shading, slice gain, sharpness and noise of other scanners."""
    count = len(triplets)

    def spread(sigma: float, channels: int = 1) -> Tensor:
        return sigma * noise((count, channels, 1, 1), rng)

    unit = (triplets / triplets.amax((1, 2, 3), keepdim=True).clamp(min=1e-6)).clamp(min=1e-5) ** spread(0.25).exp()
    unit = unit + spread(0.05).clamp(-0.12, 0.12) * torch.sin(2 * torch.pi * unit)
    unit = paint(unit, spread(0.5).clamp(-0.8, 1), blur(unit, (0.8, 0.8)))
    unit = unit * torch.exp(spread(0.22) * smooth_field(unit.shape[2:], 50, rng, count)[:, None] + spread(0.08, 3))
    return (unit + spread(0.06) * unit.mean((1, 2, 3), keepdim=True) * noise(unit.shape, rng)).abs()


def vary_in_brain_units(triplets: Tensor, rng: np.random.Generator) -> Tensor:
    """Still roughly in units of the brain's mean, and with some slices that lost part of their signal."""
    count, varied = len(triplets), vary(triplets, rng)
    gain = triplets.mean((1, 2, 3)) / varied.mean((1, 2, 3)) * torch.exp(0.12 * noise([count], rng))
    void = torch.sigmoid(2 * smooth_field(triplets.shape[2:], 40, rng, 3 * count)).view(triplets.shape)
    depth = torch.from_numpy(rng.uniform(0, 0.8, (count, 3)) * (rng.random((count, 3)) < DIM_SLICE_CHANCE)).float()
    return varied * gain[:, None, None, None] * (1 - depth[..., None, None] * void)
