"""Teaches the overview network on deformed brains under known tilts and slopes of brightness."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from reconstruction.overview import Overview, shading, view_of
from reconstruction.physics import rigid
from reconstruction.physics.filters import blur, interpolate
from reconstruction.simulation.brain import Brain, individual, with_lesions
from reconstruction.simulation.fields import noise, smooth_field, within
from reconstruction.simulation.head import bare_head, whole_head
from reconstruction.training.data import TrainingData
from reconstruction.training.pool import Pool

BATCH = 12
SLOPES_PER_MM = (0.0, 0.001, 0.0015, 0.002, 0.004)
"""Standard deviations on each axis: from a scanner that evens its images out to a surface coil left uncorrected."""
TILT_RADIANS = 0.17
"""At most, as a standard deviation on each axis."""
MASS_CHANCE = 0.3
"""A large cyst or bleed on one side must not pass for shading."""


@dataclass(frozen=True)
class Example:
    view: Tensor
    answer: Tensor


class OverviewTask:
    def __init__(self, network: Overview, data: TrainingData, device: torch.device, rng: np.random.Generator) -> None:
        self.network, self._device = network, device
        heads = Pool(lambda: _head(data.brains[rng.integers(len(data.brains))], rng), size=400, reuse=6, rng=rng)
        self._examples = Pool(lambda: _example(heads.draw(), rng), size=4000, reuse=4, rng=rng)
        fixed = np.random.default_rng(0)
        self._validation = [_example(_head(brain, fixed), fixed) for brain in data.validation_brains * 20]

    def loss(self) -> Tensor:
        return 10 * self._errors([self._examples.draw() for _ in range(BATCH)]).mean()

    def validate(self) -> dict[str, float]:
        tilt, slope = self._errors(self._validation).mean(0).tolist()
        present = float(torch.stack([example.answer[1] for example in self._validation]).norm(dim=1).mean())
        return {"error": tilt + slope, "tilt_degrees": float(np.degrees(tilt)), "shading_left": slope / present}

    def _errors(self, examples: list[Example]) -> Tensor:
        found = self.network(torch.stack([example.view for example in examples]).to(self._device))
        return (found - torch.stack([example.answer for example in examples]).to(found)).norm(dim=-1)


def _head(source: Brain, rng: np.random.Generator) -> Brain:
    """With its skull, since a loose mask takes some of that in, and an outline that wanders as masks do."""
    brain = individual(source, 0.07 * source.radius_mm, 9, rng)
    brain = with_lesions(brain, int(rng.random() < MASS_CHANCE), 0.45 * brain.radius_mm, rng)
    head = bare_head(brain) if rng.random() < 0.4 else whole_head(brain, rng)
    wander_mm = rng.uniform(0, 1) * smooth_field(brain.grid.shape, 12, rng)[0]
    return Brain(blur(head.intensity, [rng.uniform(0.1, 0.7)] * 3), brain.depth_mm + wander_mm, brain.grid)


def _example(head: Brain, rng: np.random.Generator) -> Example:
    grid, radius_mm = head.grid, head.radius_mm * rng.uniform(0.96, 1.1)
    tilt, slope_per_mm = noise([3], rng) * rng.uniform(0, TILT_RADIANS), noise([3], rng) * rng.choice(SLOPES_PER_MM)
    at_mm = (grid.points_mm() + noise([3], rng)) @ rigid.rotation_from_vector(tilt)
    layers = torch.stack([head.intensity, within(head.depth_mm - rng.uniform(-0.5, 3), grid.voxel_mm)])
    intensity, outline = interpolate(layers, (at_mm - at_mm.new_tensor(grid.origin_mm)) / grid.voxel_mm)
    view = view_of(intensity * shading(grid, slope_per_mm), outline, grid, radius_mm)
    return Example(view, torch.stack([tilt, slope_per_mm * radius_mm]))
