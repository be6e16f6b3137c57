"""The packed training set: one compressed file of 8-bit brains and of real stacks with their masks."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from reconstruction.masking.network import resized
from reconstruction.simulation.brain import Brain
from reconstruction.simulation.phantom import phantom_brain

VOXEL_MM = 0.8
UNSTATED_VOXEL_MM = (3.0, 2.0, 2.0)
"""A file packed by 0.1.0 has 2 mm pixels, and does not say how far apart its slices are."""
VALIDATION_EVERY = 9
"""One brain in this many is set aside."""
PHANTOMS = 4
"""Mixed into training, so that the demo's phantom is within the networks' experience."""
SIMULATED = "simulated"
"""Stands for the subject of a stack that is not real."""
BLACK_SLICE = 0.5
"""A masked slice this much darker than its stack's brain has lost its signal, and its mask teaches nothing true."""


@dataclass(frozen=True)
class RealStack:
    subject: str
    images: Tensor
    masks: Tensor
    voxel_mm: np.ndarray

    def at(self, pixel_mm: float) -> RealStack:
        images, masks = (resized(values, self.voxel_mm, pixel_mm) for values in (self.images, self.masks))
        return RealStack(self.subject, images, masks, self.voxel_mm * self.images.shape / images.shape)


@dataclass(frozen=True)
class TrainingData:
    brains: list[Brain]
    validation_brains: list[Brain]
    stacks: list[RealStack]
    validation_stacks: list[RealStack]


def any_subjects_stack(stacks: Sequence[RealStack], rng: np.random.Generator) -> int:
    """Every subject is as likely as any other, however many stacks it has."""
    subject = rng.choice(sorted({stack.subject for stack in stacks}))
    return int(rng.choice([number for number, stack in enumerate(stacks) if stack.subject == subject]))


def keeps_its_signal(images: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """For each slice."""
    signal, area = (images * masks).sum((1, 2)), masks.sum((1, 2))
    return (signal * area.sum() >= BLACK_SLICE * signal.sum() * area) | (area < 0.1 * area.max())


def load_packed(path: Path, held_out_subjects: Collection[str] = ()) -> TrainingData:
    with np.load(path) as packed:
        brains = [Brain.from_volume(packed[key], VOXEL_MM) for key in sorted(packed) if key.startswith("brain/")]
        stacks = [
            RealStack(
                subject=key.split("/")[1],
                images=(torch.from_numpy(packed[key]) / 255).square(),
                masks=torch.from_numpy(packed[key.replace("images/", "masks/", 1)]) / 255,
                voxel_mm=packed.get(key.replace("images/", "voxel_mm/", 1), np.array(UNSTATED_VOXEL_MM)),
            )
            for key in sorted(packed)
            if key.startswith("images/")
        ]
    rng = np.random.default_rng(0)
    phantoms = [phantom_brain(rng, size) for size in np.linspace(0.8, 1.1, PHANTOMS)]
    aside = range(VALIDATION_EVERY // 2, len(brains), VALIDATION_EVERY)
    return TrainingData(
        brains=[brain for number, brain in enumerate(brains) if number not in aside] + phantoms,
        validation_brains=[brains[number] for number in aside] or phantoms,
        stacks=[stack for stack in stacks if stack.subject not in held_out_subjects],
        validation_stacks=[stack for stack in stacks if stack.subject in held_out_subjects],
    )
