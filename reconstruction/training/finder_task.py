"""Teaches the brain finder on real stacks, and on simulated heads pasted into real and drawn wombs."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from reconstruction.masking.network import PIXEL_MM, BrainFinder, with_neighbours
from reconstruction.physics.filters import blur
from reconstruction.simulation.brain import SURROUND_MM, Brain, individual
from reconstruction.simulation.fields import noise, paint, smooth_field, within
from reconstruction.simulation.head import Head, bare_head, whole_head
from reconstruction.simulation.motion import Motion
from reconstruction.simulation.scanner import Protocol, Womb, scan
from reconstruction.simulation.womb import phantom_womb
from reconstruction.training.data import RealStack, TrainingData, keeps_its_signal
from reconstruction.training.pool import Pool

BATCH = 24
SIDE = 80
"""160 mm: the largest head, with some of its surroundings."""
REAL_SHARE = 0.5
ON_BRAIN_SHARE = 0.6
"""Of real crops; the rest lie anywhere, and teach what is not brain."""
ORGAN_CHANCE = 0.35
"""Of a featureless patch, like liver, placenta or bladder. Real stacks with masks show too few."""


class FinderTask:
    def __init__(
        self, network: BrainFinder, data: TrainingData, device: torch.device, rng: np.random.Generator
    ) -> None:
        self.network, self._device, self._rng, self._real = network, device, rng, data.stacks
        self._wombs = Pool(lambda: phantom_womb(rng), size=24, reuse=12, rng=rng)
        heads = Pool(lambda: _head(data.brains[rng.integers(len(data.brains))], rng), size=120, reuse=3, rng=rng)
        self._simulated = Pool(lambda: self._simulate(heads.draw(), rng), size=400, reuse=40, rng=rng)
        fixed = np.random.default_rng(0)
        self._validation = data.validation_stacks or [
            self._simulate(_head(brain, fixed), fixed) for brain in data.validation_brains * 4
        ]

    def loss(self) -> Tensor:
        rng = self._rng
        stacks = [
            self._real_stack(rng) if self._real and rng.random() < REAL_SHARE else self._simulated.draw()
            for _ in range(BATCH)
        ]
        crops = torch.stack([_random_crop(stack, rng) for stack in stacks])
        logits, truth = self.network(_vary(crops[:, :3], rng).to(self._device)), crops[:, 3].to(self._device)
        return 3 * functional.binary_cross_entropy_with_logits(logits, truth) + 1 - _dice(logits.sigmoid(), truth)

    def validate(self) -> dict[str, float]:
        dice: dict[str, list[float]] = {}
        for stack in self._validation:
            found = self.network(with_neighbours(stack.images).to(self._device)).cpu() > 0
            dice.setdefault(f"dice_{stack.subject}", []).append(
                float(_dice(found.float(), (stack.masks > 0.5).float()))
            )
        means = {subject: float(np.mean(scores)) for subject, scores in dice.items()}
        return {"missed": 1 - float(np.mean(list(means.values())))} | means

    def _real_stack(self, rng: np.random.Generator) -> RealStack:
        """Every subject is as likely as any other, however many stacks it has."""
        subject = rng.choice(sorted({stack.subject for stack in self._real}))
        stacks = [stack for stack in self._real if stack.subject == subject]
        return stacks[rng.integers(len(stacks))]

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
        return RealStack("simulated", images, masks)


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


def _random_crop(stack: RealStack, rng: np.random.Generator) -> Tensor:
    """(4, SIDE, SIDE): a slice between its neighbours, and its mask; turned, mirrored, scaled and bent."""
    count, rows, columns = stack.images.shape
    index, gap = int(rng.integers(count)), int(rng.choice([-2, -1, -1, -1, 0, 1, 1, 1, 2]))
    centre, real = rng.uniform(-0.75, 0.75, 2), stack.subject != "simulated"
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
    return _with_organ(crop, rng) if rng.random() < ORGAN_CHANCE else crop


def _with_organ(crop: Tensor, rng: np.random.Generator) -> Tensor:
    outline = smooth_field((SIDE, SIDE), rng.uniform(30, 90), rng)[0] + rng.uniform(-1.5, 1)
    cover = within(outline + 0.1 * noise((3, 1, 1), rng), rng.uniform(0.05, 0.3))
    grain = 1 + rng.uniform(0, 0.08) * smooth_field((SIDE, SIDE), rng.uniform(2, 8), rng, 3)
    off_head = 1 - (8 * blur(crop[3], (2.0, 2.0))).clamp(max=1)
    organ = crop[1].max() * rng.uniform(0.1, 0.8) * grain
    return torch.cat([paint(crop[:3], cover * off_head, organ), crop[3:]])


def _vary(triplets: Tensor, rng: np.random.Generator) -> Tensor:
    """Contrast, shading, slice gain, sharpness and noise of other scanners."""
    count = len(triplets)

    def spread(sigma: float, channels: int = 1) -> Tensor:
        return sigma * noise((count, channels, 1, 1), rng)

    unit = (triplets / triplets.amax((1, 2, 3), keepdim=True).clamp(min=1e-6)).clamp(min=1e-5) ** spread(0.25).exp()
    unit = unit + spread(0.05).clamp(-0.12, 0.12) * torch.sin(2 * torch.pi * unit)
    unit = paint(unit, spread(0.5).clamp(-0.8, 1), blur(unit, (0.8, 0.8)))
    unit = unit * torch.exp(spread(0.22) * smooth_field((SIDE, SIDE), 50, rng, count)[:, None] + spread(0.08, 3))
    return (unit + spread(0.06) * unit.mean((1, 2, 3), keepdim=True) * noise(unit.shape, rng)).abs()


def _dice(found: Tensor, truth: Tensor) -> Tensor:
    return (2 * (found * truth).sum() + 1) / (found.sum() + truth.sum() + 1)
