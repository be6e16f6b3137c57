"""Teaches the brain finder on real stacks, and on simulated heads pasted into real and drawn wombs."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from reconstruction.masking.network import PIXEL_MM, BrainFinder, with_neighbours
from reconstruction.simulation.brain import SURROUND_MM, Brain, individual
from reconstruction.simulation.fields import within
from reconstruction.simulation.head import Head, bare_head, whole_head
from reconstruction.simulation.motion import Motion
from reconstruction.simulation.scanner import Protocol, Womb, scan
from reconstruction.simulation.womb import phantom_womb
from reconstruction.training.alterations import vary
from reconstruction.training.data import SIMULATED, RealStack, TrainingData, any_subjects_stack, keeps_its_signal
from reconstruction.training.finder_crops import random_crop
from reconstruction.training.mask_scores import mask_loss, mask_scores
from reconstruction.training.pool import Pool

BATCH = 24
REAL_SHARE = 0.5


class FinderTask:
    def __init__(
        self, network: BrainFinder, data: TrainingData, device: torch.device, rng: np.random.Generator
    ) -> None:
        self.network, self._device, self._rng = network, device, rng
        self._real = [stack.at(PIXEL_MM) for stack in data.stacks]
        self._wombs = Pool(lambda: phantom_womb(rng), size=24, reuse=12, rng=rng)
        heads = Pool(lambda: _head(data.brains[rng.integers(len(data.brains))], rng), size=120, reuse=3, rng=rng)
        self._simulated = Pool(lambda: self._simulate(heads.draw(), rng), size=400, reuse=40, rng=rng)
        fixed = np.random.default_rng(0)
        self._validation = [self._simulate(_head(brain, fixed), fixed) for brain in data.validation_brains * 4]
        self._validation += [stack.at(PIXEL_MM) for stack in data.validation_stacks]

    def loss(self) -> Tensor:
        rng = self._rng
        stacks = [
            self._real_stack(rng) if self._real and rng.random() < REAL_SHARE else self._simulated.draw()
            for _ in range(BATCH)
        ]
        crops = torch.stack([random_crop(stack, rng) for stack in stacks])
        logits, truth = self.network(vary(crops[:, :3], rng).to(self._device)), crops[:, 3].to(self._device)
        return mask_loss(logits, truth)

    def validate(self) -> dict[str, float]:
        found = [self.network(with_neighbours(stack.images).to(self._device)).cpu() > 0 for stack in self._validation]
        return mask_scores(self._validation, found)

    def _real_stack(self, rng: np.random.Generator) -> RealStack:
        return self._real[any_subjects_stack(self._real, rng)]

    def _simulate(self, head: Head, rng: np.random.Generator) -> RealStack:
        bare, thickness_mm = head.intensity is head.brain.intensity, rng.uniform(2, 6)
        womb: Womb | None = None if bare or (self._real and rng.random() < 0.75) else self._wombs.draw()
        protocol = Protocol(
            1,
            0.7 * PIXEL_MM,
            128,
            thickness_mm,
            thickness_mm,
            rng.uniform(0.003, 0.06 if bare else 0.02),
            planning_degrees=20,
        )
        (simulated,) = scan(head, womb, protocol, Motion.random(rng), rng)
        layers = torch.from_numpy(np.stack([simulated.stack.pixels, simulated.opacity, simulated.depth_mm], axis=1))
        images, opacity, depth_mm = functional.interpolate(layers, scale_factor=0.7, mode="bilinear").unbind(1)
        masks = within(depth_mm, PIXEL_MM)
        lit = torch.from_numpy(keeps_its_signal(images.numpy(), masks.numpy()))
        images, opacity, masks = images[lit], opacity[lit], masks[lit]
        if not bare and womb is None:
            behind, other_brain = _random_slab(self._real_stack(rng), images.shape, rng)
            behind = behind / behind[::3, ::3, ::3].quantile(0.97).clamp(min=0.01) * rng.uniform(0.6, 1.4)
            images, masks = images + (1 - opacity) * behind, torch.maximum(masks, other_brain * (1 - opacity))
        return RealStack(SIMULATED, images, masks, np.array([thickness_mm, PIXEL_MM, PIXEL_MM]))


def _head(source: Brain, rng: np.random.Generator) -> Head:
    brain = individual(source, 0.8 * PIXEL_MM, SURROUND_MM + 4, rng)
    return bare_head(brain) if rng.random() < 0.08 else whole_head(brain, rng)


def _random_slab(stack: RealStack, shape: torch.Size, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Part of a real stack, folded back at its ends if it is too short, and moved off its own brain where it can be."""
    count, rows, columns = stack.images.shape
    walk = (np.arange(shape[0]) + rng.integers(2 * count)) % (2 * count)
    slices = np.minimum(walk, 2 * count - 1 - walk)
    corners = rng.random((3, 2)) * np.maximum([rows - shape[1], columns - shape[2]], 0)
    boxes = [(slices, slice(top, top + shape[1]), slice(left, left + shape[2])) for top, left in corners.astype(int)]
    box = min(boxes, key=lambda box: float(stack.masks[box].sum()))
    both = torch.stack([stack.images[box], stack.masks[box]])
    images, masks = functional.pad(both, (0, shape[2] - both.shape[3], 0, shape[1] - both.shape[2]))
    return images, masks
