"""SVRMamba (Wu, Wei and Zhang) and SVoRT (Xu et al.): the pose of every slice, from all stacks in one sequence.

The two differ only in the layer that mixes slices. A pose is stated as three landmarks in the slice's own frame: the
anterior direction, the superior direction and the brain's centre. Right follows from the first two, so a mirror image
cannot be expressed.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from reconstruction.physics import rigid
from reconstruction.pose.attention import AttentionBlock
from reconstruction.pose.scan import StateSpaceBlock
from reconstruction.pose.sequence import Geometry, ScanOrder
from reconstruction.pose.tokens import FEATURES, SIDE, Tokens, tokenise
from reconstruction.slices import Slices
from reconstruction.unet import convolution

Mixer = Literal["scan", "attention"]
Ablation = Literal["scan", "embedding", "mixing"]


@dataclass(frozen=True)
class Estimate:
    landmarks: Tensor
    """(..., 3, 3), one landmark a row; the centre is in radii."""
    log_error: Tensor
    """The error that the network expects of itself."""

    @property
    def token_from_brain(self) -> Tensor:
        """In radii. The two directions are turned equally until they stand at right angles."""
        anterior, superior = _unit(self.landmarks[..., :2, :]).unbind(-2)
        between, across = _unit(anterior + superior) / 2**0.5, _unit(anterior - superior) / 2**0.5
        anterior, superior = between + across, between - across
        axes = torch.stack([torch.linalg.cross(anterior, superior), anterior, superior], dim=-1)
        return rigid.compose(axes, self.landmarks[..., 2, :])


class PoseNetwork(nn.Module):
    def __init__(
        self, mixer: Mixer = "scan", width: int = 160, stages: int = 3, without: Ablation | None = None
    ) -> None:
        super().__init__()
        self.design = {"mixer": mixer, "width": width, "stages": stages, "without": without}
        first, second, third = width // 10, 3 * width // 10, 6 * width // 10
        self.resnet = nn.Sequential(
            convolution(2, 3, first, 4, stride=2),
            convolution(2, first, second, stride=2),
            _Residual(second),
            convolution(2, second, third, stride=2),
            _Residual(third),
            nn.Flatten(),
            nn.Linear(third * (SIDE // 8) ** 2, width),
            nn.LayerNorm(width),
        )
        self.embed_geometry = nn.Linear(FEATURES, width)
        self.frequencies = nn.Parameter(10000 ** -torch.linspace(0, 1, width // 4).repeat(2, 1))
        block = StateSpaceBlock if mixer == "scan" else AttentionBlock
        self.stages = nn.ModuleList(_Stage(width, None if without == "mixing" else block(width)) for _ in range(stages))

    def forward(self, exams: Sequence[Tokens]) -> list[Estimate]:
        """Each stage's estimate for the slices of one exam after another; the last stage's is the best."""
        without = self.design["without"]
        exams = [_ablated(exam, without) for exam in exams]
        order = ScanOrder(exams)
        images = torch.cat([exam.images for exam in exams]).contiguous(memory_format=torch.channels_last)
        features = order.arrange(torch.cat([exam.features for exam in exams]))
        tokens = order.arrange(self.resnet(images)) + self.embed_geometry(features)
        if without not in ("embedding", "mixing"):
            phases = (order.places[..., None] * self.frequencies).flatten(2)
            tokens = tokens + 0.2 * torch.cat([phases.sin(), phases.cos()], dim=-1)

        geometry, estimates = Geometry(exams, order), []
        landmarks, proposals = functional.pad(features[..., None, :3], (0, 0, 2, 0)), None
        for stage in self.stages:
            if proposals is None or without == "mixing":
                proposals = landmarks[:, :, None].expand(-1, -1, 4, -1, -1)
            tokens, landmarks, log_error = stage(tokens, proposals, order.present)
            proposals = geometry.proposals(landmarks, log_error)
            estimates.append(Estimate(order.restore(landmarks), order.restore(log_error)))
        return estimates

    def predict(self, slices: Slices) -> Tensor:
        """`brain_from_slice` for every slice."""
        tokens = tokenise(slices)
        pose = self([tokens])[-1].token_from_brain
        token_from_brain = rigid.compose(rigid.nearest_rotation(pose[:, :3, :3]), pose[:, :3, 3] * tokens.radius_mm)
        return rigid.invert(tokens.scanner_from_token @ token_from_brain) @ slices.scanner_from_slice


def _unit(vectors: Tensor) -> Tensor:
    """Softened, since an untrained network starts at zero."""
    return vectors / (vectors.square().sum(-1, keepdim=True) + 1e-3).sqrt()


def _ablated(tokens: Tokens, without: object) -> Tokens:
    if without == "scan":
        in_space = torch.arange(len(tokens.stacks)).to(tokens.stacks) - torch.searchsorted(tokens.stacks, tokens.stacks)
        return replace(tokens, shots=in_space)
    return tokens.each_alone() if without == "mixing" else tokens


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(convolution(2, width, width), convolution(2, width, width))

    def forward(self, features: Tensor) -> Tensor:
        return features + self.body(features)


class _Stage(nn.Module):
    """A block that mixes slices, and a pose head, which blends the four proposals and corrects the blend."""

    def __init__(self, width: int, block: nn.Module | None) -> None:
        super().__init__()
        self.embed_proposals = nn.Linear(4 * 9, width)
        self.block = block
        self.mix = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, 9 + 3 * 4 + 1)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(self, tokens: Tensor, proposals: Tensor, present: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The tokens, the landmarks and their expected error."""
        own = proposals[:, :, :1]
        tokens = tokens + self.embed_proposals(torch.cat([own, 3 * (proposals[:, :, 1:] - own)], dim=2).flatten(2))
        if self.block is not None:
            tokens = tokens + self.block(tokens, present)
        tokens = tokens + self.mix(tokens)
        correction, shares, log_error = self.head(self.norm(tokens)).split([9, 12, 1], dim=-1)
        blend = (shares.unflatten(-1, (4, 3)).softmax(2)[..., None] * proposals).sum(2)
        return tokens, blend + 0.3 * correction.unflatten(-1, (3, 3)), log_error[..., 0]
