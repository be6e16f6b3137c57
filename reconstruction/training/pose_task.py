"""Teaches a pose network on simulated exams of any head pose, contrast, motion and mask tightness."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from reconstruction.crop import Crop, crop_to_brain
from reconstruction.models import CPU
from reconstruction.physics import rigid
from reconstruction.pose.network import PoseNetwork
from reconstruction.pose.tokens import SOURCE_PIXEL_RADII, Tokens, tokenise
from reconstruction.simulation.brain import Brain, individual
from reconstruction.simulation.fields import smooth_field
from reconstruction.simulation.head import Head, bare_head, whole_head
from reconstruction.simulation.motion import Motion
from reconstruction.simulation.scanner import Protocol, SimulatedStack, scan
from reconstruction.slices import Slices
from reconstruction.training.data import TrainingData
from reconstruction.training.pool import Pool
from reconstruction.training.pose_losses import geodesic_loss, landmark_loss, three_point_loss

EXAMS_PER_STEP = 3
GUIDANCE = 0.3
"""What each stage's landmarks count for, beside the paper's loss on the last stage."""


@dataclass(frozen=True)
class Exam:
    slices: Slices
    brain_from_scanner: Tensor


class PoseTask:
    def __init__(
        self, network: PoseNetwork, data: TrainingData, device: torch.device, rng: np.random.Generator
    ) -> None:
        self.network, self._device, self._rng = network, device, rng
        self._paper_loss = geodesic_loss if network.design["mixer"] == "scan" else three_point_loss
        heads = Pool(lambda: _head(data.brains[rng.integers(len(data.brains))], rng), size=200, reuse=4, rng=rng)
        self._exams = Pool(lambda: _exam(heads.draw(), rng), size=1200, reuse=6, rng=rng)
        fixed = np.random.default_rng(0)
        self._validation = [_exam(_head(brain, fixed), fixed) for brain in data.validation_brains * 8]

    def loss(self) -> Tensor:
        exams = [self._exams.draw() for _ in range(EXAMS_PER_STEP)]
        tokens = [self._tokens(exam, self._rng) for exam in exams]
        truth = torch.cat([_token_from_brain(exam, seen) for exam, seen in zip(exams, tokens, strict=True)])
        estimates, sizes = self.network(tokens), torch.cat([seen.features[:, 3] for seen in tokens])
        guidance = GUIDANCE * sum(landmark_loss(estimate, truth) for estimate in estimates)
        return (self._paper_loss(estimates[-1].token_from_brain, truth) + guidance) @ sizes / sizes.sum()

    def validate(self) -> dict[str, float]:
        degrees, shifts_mm = [], []
        for exam in self._validation:
            slices = self._on_device(exam.slices)
            error = (self.network.predict(slices) @ rigid.invert(slices.scanner_from_slice)).cpu() @ rigid.invert(
                exam.brain_from_scanner
            )
            large = exam.slices.areas_mm2 > 0.1 * exam.slices.areas_mm2.max()
            degrees.append(rigid.angle(error[large, :3, :3]).rad2deg())
            shifts_mm.append(error[large, :3, 3].norm(dim=1))
        turns, shifts = torch.cat(degrees), torch.cat(shifts_mm)
        return {
            "mean_degrees": float(turns.mean()),
            "median_degrees": float(turns.median()),
            "median_mm": float(shifts.median()),
        }

    def _tokens(self, exam: Exam, rng: np.random.Generator) -> Tokens:
        crops = tuple(
            replace(crop, images=crop.images ** float(np.exp(rng.normal(0, 0.2)))) for crop in exam.slices.crops
        )
        spins = torch.tensor(rng.uniform(0, 2 * np.pi, len(crops)), dtype=torch.float32, device=self._device)
        return tokenise(self._on_device(Slices(crops)), spins)

    def _on_device(self, slices: Slices) -> Slices:
        def moved(crop: Crop) -> Crop:
            tensors = {name: getattr(crop, name).to(self._device) for name in ("images", "masks", "scanner_from_slice")}
            return replace(crop, **tensors)

        return Slices(tuple(moved(crop) for crop in slices.crops))


def _token_from_brain(exam: Exam, tokens: Tokens) -> Tensor:
    """In radii."""
    pose = rigid.invert(exam.brain_from_scanner.to(tokens.images.device) @ tokens.scanner_from_token)
    return rigid.compose(pose[:, :3, :3], pose[:, :3, 3] / tokens.radius_mm)


def _head(source: Brain, rng: np.random.Generator) -> Head:
    brain = individual(source, 0.055 * source.radius_mm, 9, rng)
    return bare_head(brain) if rng.random() < 0.25 else whole_head(brain, rng)


def _exam(head: Head, rng: np.random.Generator) -> Exam:
    thickness_mm = rng.uniform(2, 7) if rng.random() < 0.35 else rng.uniform(2.8, 4.2)
    protocol = Protocol(
        stacks=rng.choice([1, 2, 3, 3, 3, 3, 3, 4, 4, 6]),
        pixel_mm=SOURCE_PIXEL_RADII * head.brain.radius_mm,
        matrix=50,
        thickness_mm=thickness_mm,
        spacing_mm=thickness_mm * rng.choice([1, 1, 1.1, 1.2]),
        noise=rng.uniform(0.003, 0.025),
        shading_per_mm=rng.uniform(0, 0.004),
        planning_degrees=rng.choice([2, 8, 8, 25]),
    )
    tightness_mm, crops, truths = rng.choice([0, rng.uniform(-1.5, 5)]), [], []
    for simulated in scan(head, None, protocol, Motion.random(rng), rng):
        mask = _rough_mask(simulated, tightness_mm, rng)
        if mask.any((1, 2)).sum() >= 4:
            crops.append(crop_to_brain(simulated.stack, mask, CPU))
            truths.append(simulated.brain_from_scanner[crops[-1].indices])
    if not crops:
        return _exam(head, rng)
    return Exam(Slices(tuple(crops)), torch.from_numpy(np.concatenate(truths)).float())


def _rough_mask(simulated: SimulatedStack, tightness_mm: float, rng: np.random.Generator) -> np.ndarray:
    """Loose or tight, with a wandering outline, and now and then with a bite out of it."""
    count, *sides = simulated.depth_mm.shape
    wander_mm = rng.uniform(0, 1.2) * np.where(rng.random(count) < 0.04, 6, 1)
    wander = smooth_field(sides, 14, rng, count).numpy() * wander_mm[:, None, None]
    slack_mm = tightness_mm + rng.normal(0, rng.uniform(0, 0.9), (count, 1, 1))
    return (simulated.depth_mm < slack_mm + wander) & (simulated.depth_mm.min((1, 2), keepdims=True) < 0)
