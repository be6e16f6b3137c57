"""Random views of a stack, as other fetuses might give them."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from reconstruction.simulation.fields import smooth_field
from reconstruction.training.alterations import with_organ
from reconstruction.training.data import SIMULATED, RealStack

SIDE = 80
"""160 mm: the largest head, with some of its surroundings."""
ON_BRAIN_SHARE = 0.6
"""Of real crops; the rest lie anywhere, and teach what is not brain."""
ORGAN_CHANCE = 0.35
"""Of a featureless patch, like liver, placenta or bladder. Real stacks with masks show too few."""


def random_crop(stack: RealStack, rng: np.random.Generator) -> Tensor:
    """(4, SIDE, SIDE): a slice between its neighbours, and its mask; turned, mirrored, scaled and bent."""
    count, rows, columns = stack.images.shape
    index, gap = int(rng.integers(count)), int(rng.choice([-2, -1, -1, -1, 0, 1, 1, 1, 2]))
    centre, real = rng.uniform(-0.75, 0.75, 2), stack.subject != SIMULATED
    if not real:
        centre *= 0.3
    elif rng.random() < ON_BRAIN_SHARE:
        index = int(rng.choice(np.flatnonzero(stack.masks[:, ::2, ::2].numpy().any((1, 2)))))
        middle = torch.nonzero(stack.masks[index]).float().mean(0).flip(0).numpy()
        centre = 2 * (middle + rng.normal(0, 12, 2)) / [columns, rows] - 1
    around = np.clip([index - gap, index, index + gap], 0, count - 1)
    layers = torch.cat([stack.images[around], stack.masks[index, None]])

    turn, zoom = rng.uniform(0, 2 * np.pi), np.exp(rng.normal(0, 0.22 if real else 0.06) + rng.normal(0, 0.06, 2))
    linear = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]]) * zoom * [rng.choice([-1, 1]), 1]
    affine = torch.tensor(np.c_[linear * SIDE / np.array([[columns], [rows]]), centre], dtype=torch.float32)
    grid = functional.affine_grid(affine[None], [1, 1, SIDE, SIDE], align_corners=False)
    grid = grid + smooth_field((SIDE, SIDE), 24, rng, 2).permute(1, 2, 0) * rng.uniform(0, 3) / rows
    crop = functional.grid_sample(layers[None], grid, align_corners=False)[0]
    return with_organ(crop, rng) if rng.random() < ORGAN_CHANCE else crop
