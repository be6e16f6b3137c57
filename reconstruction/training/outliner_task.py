"""Teaches the outliner on real heads, on simulated ones put in real wombs, and on places that hold no brain."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from reconstruction.masking.network import BrainOutliner
from reconstruction.masking.outline import outline
from reconstruction.physics.grid import ball_radius
from reconstruction.simulation.brain import Brain, individual
from reconstruction.simulation.clutter import cluttered, with_fluid_spaces
from reconstruction.simulation.fields import within
from reconstruction.simulation.head import Head, bare_head, whole_head
from reconstruction.simulation.motion import Motion
from reconstruction.simulation.scanner import Protocol, scan
from reconstruction.simulation.womb import phantom_womb
from reconstruction.training.alterations import decoy, vary_in_brain_units, with_mass, with_organ
from reconstruction.training.data import SIMULATED, RealStack, TrainingData, any_subjects_stack, keeps_its_signal
from reconstruction.training.mask_scores import mask_loss, mask_scores
from reconstruction.training.outliner_views import Scene, head_view, roughly, womb_view
from reconstruction.training.pool import Pool

BATCH = 28
REAL_SHARE = 0.3
NO_BRAIN_SHARE = 0.08
"""Of views whose ellipsoid lies on something else, so that the outliner can overrule the finder."""
DECOY_CHANCE, LARGE_SECTION = 0.17, 0.08
"""Only a section that fills this much of the view shows enough anatomy to be told from a decoy."""
ORGAN_CHANCE = MASS_CHANCE = 0.2
MISSED_MASS_CHANCE = 0.6
"""In a large section beyond the ellipsoid. A mass is the likeliest reason for the finder to have missed one."""
CUT_FIELD_CHANCE = 0.08
PIXEL_RADII = 0.05
"""Scenes are kept in pixels of this share of the brain's radius, a little finer than the outliner's."""
SLICE_LOSS = 0.1
"""The weight of saying rightly whether a slice holds any brain at all."""


class OutlinerTask:
    def __init__(
        self, network: BrainOutliner, data: TrainingData, device: torch.device, rng: np.random.Generator
    ) -> None:
        self.network, self._device, self._rng, self._stacks = network, device, rng, data.stacks
        self._real = [_scene_of(stack) for stack in data.stacks]
        self._wombs = Pool(lambda: phantom_womb(rng), size=24, reuse=12, rng=rng)
        heads = Pool(lambda: _head(data.brains[rng.integers(len(data.brains))], rng), size=60, reuse=4, rng=rng)
        self._simulated = Pool(lambda: self._simulate(heads.draw(), not self._real, rng), size=400, reuse=30, rng=rng)
        self._views = Pool(lambda: self._view(rng), size=4000, reuse=2, rng=rng)
        fixed = np.random.default_rng(0)
        self._validation = [self._simulate(_head(brain, fixed), True, fixed) for brain in data.validation_brains * 4]
        self._validation += [_scene_of(stack) for stack in data.validation_stacks]

    def loss(self) -> Tensor:
        views = torch.stack([self._views.draw().rot90(number, (1, 2)) for number in range(BATCH)])
        images = vary_in_brain_units(views[:, :3], self._rng).to(self._device)
        truth, remoteness, genuine = views[:, 3:].to(self._device).unbind(1)
        logits, likeness = self.network(images, remoteness).unbind(1)
        any_brain = (truth.amax((1, 2)) > 0.5).float()
        marked = torch.lerp(logits.detach().sigmoid(), truth, any_brain[:, None, None])
        mistaken = functional.binary_cross_entropy_with_logits(likeness, genuine * any_brain[:, None, None], marked)
        logits = torch.where(genuine > 0, logits, logits.detach())  # a decoy has no right outline
        by_slice = functional.binary_cross_entropy_with_logits(logits.flatten(1).topk(4).values.mean(1), any_brain)
        return mask_loss(logits, truth) + SLICE_LOSS * by_slice + mistaken

    def validate(self) -> dict[str, float]:
        fixed, stacks = np.random.default_rng(0), [scene.stack for scene in self._validation]
        found = [
            outline(self.network, stack.images.to(self._device), stack.voxel_mm, roughly(scene.brain, fixed)).mask
            for scene, stack in zip(self._validation, stacks, strict=True)
        ]
        return mask_scores(stacks, [torch.from_numpy(mask) for mask in found])

    def _view(self, rng: np.random.Generator) -> Tensor:
        """A slice between its neighbours, its mask, its remoteness, and zeros if it is a decoy."""
        kind = rng.random() if self._real else 1
        scene = self._real_scene(rng) if kind < REAL_SHARE else self._simulated.draw()
        view, opacity = head_view(scene, rng).split(5)
        if REAL_SHARE <= kind < REAL_SHARE + NO_BRAIN_SHARE:
            view[:3], view[3] = womb_view(self._real_scene(rng), rng), 0
            view[:3] /= view[:3, view[4] < view[4].min() + 0.7].mean() ** rng.choice([0, 1, 1]) + 0.05
        elif scene.opacity is not None:
            view[:3] += (1 - opacity) * womb_view(self._real_scene(rng), rng) * rng.uniform(0.6, 1.4)
        large = bool(view[3].mean() > LARGE_SECTION)
        missed = large and bool(view[4].min() > 0.8)
        fake = large and not missed and bool(self._real) and rng.random() < DECOY_CHANCE
        if fake:
            view = decoy(view, womb_view(self._real_scene(rng), rng), rng)
        elif view[3].max() > 0.5 and rng.random() < (MISSED_MASS_CHANCE if missed else MASS_CHANCE):
            view = with_mass(view, rng)
        if rng.random() < ORGAN_CHANCE:
            view[:4] = with_organ(view[:4], rng)
        if rng.random() < CUT_FIELD_CHANCE:
            view[:4, : rng.integers(8, 28)] = 0
        return torch.cat([view, torch.full_like(view[:1], not fake)])

    def _real_scene(self, rng: np.random.Generator) -> Scene:
        return self._real[any_subjects_stack(self._stacks, rng)]

    def _simulate(self, head: Head, drawn_womb: bool, rng: np.random.Generator) -> Scene:
        bare, radius_mm = head.intensity is head.brain.intensity, head.brain.radius_mm
        womb = self._wombs.draw() if not bare and (drawn_womb or rng.random() < 0.2) else None
        thickness_mm = 2 * 3.5 ** rng.random()
        protocol = Protocol(
            stacks=1,
            pixel_mm=PIXEL_RADII * radius_mm,
            matrix=96,
            thickness_mm=thickness_mm,
            spacing_mm=thickness_mm,
            noise=rng.uniform(0.003, 0.06 if bare else 0.025),
            planning_degrees=20,
            spare_mm=(0.4 * radius_mm, 1.7 * radius_mm),
        )
        (simulated,) = scan(head, womb, protocol, Motion.random(rng), rng)
        masks = within(torch.from_numpy(simulated.depth_mm), protocol.pixel_mm)
        lit = keeps_its_signal(simulated.stack.pixels, masks.numpy())
        images, opacity = torch.from_numpy(simulated.stack.pixels[lit]), torch.from_numpy(simulated.opacity[lit])
        stack = _in_brain_units(RealStack(SIMULATED, images, masks[lit], simulated.stack.voxel_mm))
        return Scene(stack, None if bare or womb else opacity)


def _head(source: Brain, rng: np.random.Generator) -> Head:
    brain = individual(source, PIXEL_RADII * source.radius_mm, 0.75 * source.radius_mm, rng)
    return bare_head(brain) if rng.random() < 0.05 else cluttered(whole_head(with_fluid_spaces(brain, rng), rng), rng)


def _scene_of(stack: RealStack) -> Scene:
    radius_mm = ball_radius(float(stack.masks.sum()) * stack.voxel_mm.prod())
    return Scene(_in_brain_units(stack.at(PIXEL_RADII * radius_mm)))


def _in_brain_units(stack: RealStack) -> RealStack:
    return replace(stack, images=stack.images * stack.masks.sum() / (stack.images * stack.masks).sum())
