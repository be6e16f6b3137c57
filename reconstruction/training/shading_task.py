"""Teaches the shading network on deformed brains under known slopes of brightness."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from reconstruction.physics.filters import blur
from reconstruction.resolve.shading import ShadingNetwork, shaded, view_of
from reconstruction.simulation.brain import Brain, individual
from reconstruction.simulation.fields import noise, within
from reconstruction.simulation.head import bare_head, whole_head
from reconstruction.training.data import TrainingData
from reconstruction.training.pool import Pool

BATCH = 12
SLOPES_PER_MM = (0.0, 0.001, 0.0015, 0.002, 0.004)
"""Standard deviations on each axis: from a scanner that evens its images out to a surface coil left uncorrected."""


@dataclass(frozen=True)
class Example:
    view: Tensor
    slope_per_radius: Tensor


class ShadingTask:
    def __init__(
        self, network: ShadingNetwork, data: TrainingData, device: torch.device, rng: np.random.Generator
    ) -> None:
        self.network, self._device = network, device
        brains = Pool(lambda: _brain(data.brains[rng.integers(len(data.brains))], rng), size=400, reuse=6, rng=rng)
        self._examples = Pool(lambda: _example(brains.draw(), rng), size=4000, reuse=3, rng=rng)
        fixed = np.random.default_rng(0)
        self._validation = [_example(_brain(brain, fixed), fixed) for brain in data.validation_brains * 20]

    def loss(self) -> Tensor:
        return 10 * self._errors([self._examples.draw() for _ in range(BATCH)]).mean()

    def validate(self) -> dict[str, float]:
        slopes = torch.stack([example.slope_per_radius for example in self._validation])
        return {"left": float(self._errors(self._validation).mean()), "present": float(slopes.norm(dim=1).mean())}

    def _errors(self, examples: list[Example]) -> Tensor:
        found = self.network(torch.stack([example.view for example in examples]).to(self._device))
        return (found - torch.stack([example.slope_per_radius for example in examples]).to(found)).norm(dim=1)


def _brain(source: Brain, rng: np.random.Generator) -> Brain:
    """With its skull, since a loose mask takes some of that in."""
    brain = individual(source, 0.07 * source.radius_mm, 6, rng)
    head = bare_head(brain) if rng.random() < 0.4 else whole_head(brain, rng)
    return Brain(blur(head.intensity, [rng.uniform(0.1, 0.5)] * 3), brain.depth_mm, brain.grid)


def _example(brain: Brain, rng: np.random.Generator) -> Example:
    slope_per_mm, radius_mm = (
        noise([3], rng) * float(rng.choice(SLOPES_PER_MM)),
        brain.radius_mm * rng.uniform(0.96, 1.1),
    )
    outline = within(brain.depth_mm - rng.uniform(-0.5, 3), brain.grid.voxel_mm)
    view = view_of(shaded(brain.intensity, brain.grid, slope_per_mm), outline, brain.grid, radius_mm)
    return Example(view, slope_per_mm * radius_mm)
