"""SVRMamba (Wu, Wei and Zhang): the pose of every slice in the standard space, from all stacks in one sequence.

A pose is stated as three landmarks in the slice's own frame: the anterior direction, the superior direction and the
brain's centre. Right follows from the first two, so a mirror image cannot be expressed.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from reconstruction.physics import rigid
from reconstruction.pose.scan import StateSpaceBlock
from reconstruction.pose.tokens import FEATURES, SIDE, Tokens, tokenise
from reconstruction.slices import Slices
from reconstruction.unet import convolution

WIDTH = 160
STAGES = 3
NEARBY_SHOTS = 2.0
"""The head's pose is much the same within about this many shots."""


@dataclass(frozen=True)
class Estimate:
    """Padded (length, exams, ...), in scan order."""

    landmarks: Tensor
    """(length, exams, 3, 3), one landmark a row; the centre is in radii."""
    log_error: Tensor
    """The error that the network expects of itself."""


class SVRMamba(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.resnet = nn.Sequential(
            convolution(2, 3, 16, 4, stride=2),
            convolution(2, 16, 48, stride=2),
            _Residual(48),
            convolution(2, 48, 96, stride=2),
            _Residual(96),
            nn.Flatten(),
            nn.Linear(96 * (SIDE // 8) ** 2, WIDTH),
            nn.LayerNorm(WIDTH),
        )
        self.embed_geometry = nn.Linear(FEATURES, WIDTH)
        self.frequencies = nn.Parameter(10000 ** -torch.linspace(0, 1, WIDTH // 4).repeat(2, 1))
        self.stages = nn.ModuleList(_Stage() for _ in range(STAGES))

    def forward(self, exams: Sequence[Tokens]) -> list[Estimate]:
        """Each stage's estimate; the last is the best."""
        images = torch.cat([exam.images for exam in exams]).contiguous(memory_format=torch.channels_last)
        seen = in_scan_order(exams, self.resnet(images).split([len(exam.images) for exam in exams]))
        features = in_scan_order(exams, [exam.features for exam in exams])
        places = in_scan_order(exams, [torch.stack([exam.stacks, exam.shots], dim=1).float() for exam in exams])
        present = in_scan_order(exams, [torch.ones_like(exam.features[:, :1]) for exam in exams])
        phases = (places[..., None] * self.frequencies).flatten(2)
        tokens = seen + self.embed_geometry(features) + 0.2 * torch.cat([phases.sin(), phases.cos()], dim=-1)

        geometry = _Geometry(exams, places, present)
        landmarks = functional.pad(features[..., None, :3], (0, 0, 2, 0))
        proposals, estimates = landmarks[:, :, None].expand(-1, -1, 4, -1, -1), []
        for stage in self.stages:
            tokens, estimate = stage(tokens, proposals, present)
            proposals = geometry.proposals(estimate)
            estimates.append(estimate)
        return estimates

    def predict(self, slices: Slices) -> Tensor:
        """`brain_from_slice` for every slice."""
        tokens = tokenise(slices)
        anterior, superior, centre = self([tokens])[-1].landmarks[scan_order(tokens).argsort(), 0].unbind(1)
        right = functional.normalize(torch.linalg.cross(anterior, superior), dim=-1)
        rotation = rigid.nearest_rotation(torch.stack([right, anterior, superior], dim=-1))
        scanner_from_brain = tokens.scanner_from_token @ rigid.compose(rotation, centre * tokens.radius_mm)
        return rigid.invert(scanner_from_brain) @ slices.scanner_from_slice


def scan_order(tokens: Tokens) -> Tensor:
    """The odd-even scan: stack after stack, each in the order of acquisition."""
    return torch.argsort(tokens.stacks * (tokens.shots.max() + 1) + tokens.shots)


def in_scan_order(exams: Sequence[Tokens], per_slice: Sequence[Tensor]) -> Tensor:
    return pad_sequence([values[scan_order(exam)] for exam, values in zip(exams, per_slice, strict=True)])


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(convolution(2, width, width), convolution(2, width, width))

    def forward(self, features: Tensor) -> Tensor:
        return features + self.body(features)


class _Stage(nn.Module):
    """A state-space block and a pose head, which mixes the four proposals and corrects the mixture."""

    def __init__(self) -> None:
        super().__init__()
        self.embed_proposals = nn.Linear(4 * 9, WIDTH)
        self.block = StateSpaceBlock(WIDTH)
        self.mix = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * WIDTH), nn.GELU(), nn.Linear(2 * WIDTH, WIDTH)
        )
        self.norm = nn.LayerNorm(WIDTH)
        self.head = nn.Linear(WIDTH, 9 + 3 * 4 + 1)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(self, tokens: Tensor, proposals: Tensor, present: Tensor) -> tuple[Tensor, Estimate]:
        own = proposals[:, :, :1]
        tokens = tokens + self.embed_proposals(torch.cat([own, 3 * (proposals[:, :, 1:] - own)], dim=2).flatten(2))
        tokens = tokens + self.block(tokens, present)
        tokens = tokens + self.mix(tokens)
        correction, shares, log_error = self.head(self.norm(tokens)).split([9, 12, 1], dim=-1)
        mixture = (shares.unflatten(-1, (4, 3)).softmax(2)[..., None] * proposals).sum(2)
        return tokens, Estimate(mixture + 0.3 * correction.unflatten(-1, (3, 3)), log_error[..., 0])


class _Geometry:
    """Carries estimates from slice to slice through the scanner's frame, so the network need not learn that algebra."""

    def __init__(self, exams: Sequence[Tokens], places: Tensor, present: Tensor) -> None:
        self.axes = in_scan_order(exams, [exam.scanner_from_token[:, :3, :3] for exam in exams])
        origins = in_scan_order(exams, [exam.scanner_from_token[:, :3, 3] / exam.radius_mm for exam in exams])
        self.origins = functional.pad(origins[:, :, None], (0, 0, 2, 0))
        stack_gaps, shot_gaps = (places.transpose(0, 1)[:, :, None] - places.transpose(0, 1)[:, None]).abs().unbind(-1)
        same_stack = (stack_gaps == 0).float()
        nearby = same_stack * torch.exp(-(shot_gaps / NEARBY_SHOTS).clamp(max=20))
        self.kinship = (
            torch.stack([nearby, same_stack, torch.ones_like(nearby)], dim=1) * present[..., 0].T[:, None, None]
        )

    def proposals(self, estimate: Estimate) -> Tensor:
        """(length, exams, 4, 3, 3): a slice's own landmarks, and those by nearby shots, its stack and the exam."""
        in_scanner = estimate.landmarks @ self.axes.mT + self.origins
        votes = self.kinship * torch.exp(-2 * estimate.log_error.detach().clamp(-4, 2)).T[:, None, None]
        means = votes / (votes.sum(-1, keepdim=True) + 1e-6) @ in_scanner.flatten(2).transpose(0, 1)[:, None]
        shared = (means.permute(2, 0, 1, 3).unflatten(-1, (3, 3)) - self.origins[:, :, None]) @ self.axes[:, :, None]
        return torch.cat([estimate.landmarks[:, :, None], shared], dim=2)
