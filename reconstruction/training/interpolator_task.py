"""Teaches the U-Net on volumes that the engine's own solver made from simulated exams of brains with lesions."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from reconstruction.physics import rigid
from reconstruction.physics.filters import blur, resample
from reconstruction.pose.refine import Placement
from reconstruction.resolve.interpolator import Interpolator, evidence_of, smoothed
from reconstruction.resolve.region import SHARP_MM
from reconstruction.resolve.super_resolve import STAGES, VOXEL_MM, super_resolve
from reconstruction.simulation.brain import Brain, individual, repainted, with_lesions
from reconstruction.simulation.fields import noise
from reconstruction.simulation.head import bare_head, whole_head
from reconstruction.simulation.motion import Motion
from reconstruction.simulation.scanner import Protocol, scan
from reconstruction.slices import prepare_slices
from reconstruction.training.data import TrainingData
from reconstruction.training.pool import Pool

BATCH = 3
SIDE = 40
BORDER = 2
"""Voxels at a patch's edge see padding, and are left out of the loss."""
SPECKS_PER_ML = 1.2
"""At most. Unless small lesions are a fair share of the loss, the network learns to fade them like noise."""
SPECK_WEIGHT = 6.0
"""What their voxels count for. Plain least squares would hedge, and show a small bleed too wide and too pale."""
RIM_WEIGHT = 0.15
"""What the skull and scalp count for, beside the brain."""


class InterpolatorTask:
    """An example is (6, x, y, z): the network's four inputs, the truth and each voxel's weight in the loss."""

    def __init__(
        self, network: Interpolator, data: TrainingData, device: torch.device, rng: np.random.Generator
    ) -> None:
        self.network, self._device, self._rng = network, device, rng
        self._examples = Pool(
            lambda: _example(data.brains[rng.integers(len(data.brains))], rng), size=60, reuse=250, rng=rng
        )
        fixed = np.random.default_rng(0)
        self._validation = [_example(brain, fixed) for brain in data.validation_brains]

    def loss(self) -> Tensor:
        patches = torch.stack([_random_patch(self._examples.draw(), self._rng) for _ in range(BATCH)]).to(self._device)
        inner = np.s_[..., BORDER:-BORDER, BORDER:-BORDER, BORDER:-BORDER]
        return 10 * _error(self.network(patches[:, :4])[inner], patches[inner]).mean()

    def validate(self) -> dict[str, float]:
        examples = [example[None].to(self._device).float() for example in self._validation]
        with_network = [float(_error(self.network(example[:, :4]), example)) for example in examples]
        without = [float(_error(smoothed(example[:, 0]), example)) for example in examples]
        return {
            "error": float(np.mean(with_network)),
            "gain_db": float(20 * np.log10(np.divide(without, with_network)).mean()),
        }


def _error(volumes: Tensor, examples: Tensor) -> Tensor:
    weights = examples[:, 5]
    return (((volumes - examples[:, 4]).square() * weights).sum((1, 2, 3)) / (weights.sum((1, 2, 3)) + 1) + 1e-6).sqrt()


def _random_patch(example: Tensor, rng: np.random.Generator) -> Tensor:
    """Turned and mirrored, so that the network learns tissue and not where an atlas keeps it."""
    corner = [rng.integers(max(side - SIDE, 0) + 1) for side in example.shape[1:]]
    patch = example[(slice(None), *(slice(start, start + SIDE) for start in corner))].float()
    if patch[5].mean() < RIM_WEIGHT and rng.random() < 0.9:
        return _random_patch(example, rng)
    return patch.permute(0, *(1 + rng.permutation(3)).tolist()).flip([axis for axis in (1, 2, 3) if rng.random() < 0.5])


def _example(source: Brain, rng: np.random.Generator) -> Tensor:
    brain = repainted(source, 9, rng) if rng.random() < 0.45 else individual(_finer(source, rng), VOXEL_MM, 9, rng)
    volume_ml = int((brain.depth_mm < 0).sum()) * VOXEL_MM**3 / 1000
    healthy, brain = brain, with_lesions(brain, int(rng.uniform(0, SPECKS_PER_ML) * volume_ml), 1.7, rng)
    head = bare_head(brain) if rng.random() < 0.45 else whole_head(brain, rng)
    pixel_mm = rng.choice([0.8, rng.uniform(0.7, 1.4), rng.uniform(1.0, 1.25)])
    thickness_mm = rng.uniform(2, 6.5) if rng.random() < 0.25 else rng.uniform(2.8, 4.2)
    protocol = Protocol(
        stacks=rng.choice([2, 3, 3, 3, 3, 3, 4, 5, 6, 6, 6]),
        pixel_mm=pixel_mm,
        matrix=int((np.ptp(brain.extent_mm, axis=0).max() + 30) / pixel_mm),
        thickness_mm=thickness_mm,
        spacing_mm=thickness_mm * rng.choice([1, 1.1]),
        noise=rng.uniform(0.01, 0.055),
        shading_per_mm=0,
        profile_width=rng.choice([rng.uniform(0.72, 1), rng.uniform(0.95, 1.05)]),
    )
    exam = scan(head, None, protocol, replace(Motion.random(rng), pause_degrees=5, jerk_chance=0.03), rng)
    slices = prepare_slices([part.stack for part in exam], [part.depth_mm < 0.5 for part in exam], torch.device("cpu"))
    truth = np.concatenate(
        [part.brain_from_scanner[crop.indices] for part, crop in zip(exam, slices.crops, strict=True)]
    )
    slips = noise((len(slices), 6), rng) * rng.uniform(0.02, 0.15) / torch.tensor([rigid.LEVER_MM] * 3 + [1] * 3)
    poses = rigid.nudge(torch.from_numpy(truth).float() @ slices.scanner_from_slice, slips)
    # Without pose adjustments the coarse stage has settled after two rounds.
    stages = (replace(STAGES[-2], iterations=(5, 5)), STAGES[-1])
    fit = super_resolve(slices, Placement.trusting(poses), adjust_poses=False, stages=stages)

    # Both grids lie on one lattice, so this copies voxels and blurs nothing.
    target = resample(head.intensity, brain.grid, fit.grid)
    inside = (resample(brain.depth_mm - 99, brain.grid, fit.grid) + 99 < 0.5).float()
    found, true = blur(torch.stack([fit.volume * inside, target * inside]), [12.0] * 3) + 1e-4
    weights = torch.maximum(inside, RIM_WEIGHT * fit.region.window(SHARP_MM, fit.grid))
    specks = resample(2 * (brain.intensity - healthy.intensity).abs(), brain.grid, fit.grid).clamp(max=1)
    weights = weights + (SPECK_WEIGHT - 1) * specks**2
    return torch.cat([evidence_of(fit), torch.stack([target * found / true, weights])]).half()


def _finer(source: Brain, rng: np.random.Generator) -> Brain:
    """Shrunk and sharpened: a real brain has finer detail than an atlas, and deforming one blurs it further."""
    scale = rng.uniform(max(0.72, min(1.0, 23 / source.radius_mm)), 1.001)
    x, y, z = (scale * start for start in source.grid.origin_mm)
    sharp = source.intensity + rng.uniform(0.3, 1.0) * (source.intensity - blur(source.intensity, [0.6] * 3))
    return Brain(
        sharp.clamp(min=0),
        scale * source.depth_mm,
        replace(source.grid, voxel_mm=scale * source.grid.voxel_mm, origin_mm=(x, y, z)),
    )
