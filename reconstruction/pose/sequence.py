"""The slices of each exam as one sequence, and what their scanner geometry says about each other."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from reconstruction.pose.tokens import Tokens

NEARBY_SHOTS = 2.0
"""The head's pose is much the same within about this many shots."""


class ScanOrder:
    """The odd-even scan: stack after stack, each in the order of acquisition, padded to (length, exams)."""

    def __init__(self, exams: Sequence[Tokens]) -> None:
        orders, start = [], 0
        for exam in exams:
            orders.append(start + torch.argsort(exam.stacks * (exam.shots.max() + 1) + exam.shots))
            start += len(exam.stacks)
        self._slices = pad_sequence(orders, padding_value=start)
        self._spots = self._slices.flatten().argsort()[:start]
        self.present = (self._slices < start).float()[..., None]
        self.places = self.arrange(torch.cat([torch.stack([exam.stacks, exam.shots], dim=1) for exam in exams]).float())

    def arrange(self, per_slice: Tensor) -> Tensor:
        return torch.cat([per_slice, torch.zeros_like(per_slice[:1])])[self._slices]

    def restore(self, arranged: Tensor) -> Tensor:
        return arranged.flatten(0, 1)[self._spots]


class Geometry:
    """Carries estimates from slice to slice through the scanner's frame, so the network need not learn that algebra."""

    def __init__(self, exams: Sequence[Tokens], order: ScanOrder) -> None:
        self._axes = order.arrange(torch.cat([exam.scanner_from_token[:, :3, :3] for exam in exams]))
        origins = order.arrange(torch.cat([exam.scanner_from_token[:, :3, 3] / exam.radius_mm for exam in exams]))
        self._origins = functional.pad(origins[:, :, None], (0, 0, 2, 0))
        places = order.places.transpose(0, 1)
        stack_gaps, shot_gaps = (places[:, :, None] - places[:, None]).abs().unbind(-1)
        same_stack = (stack_gaps == 0).float()
        nearby = same_stack * torch.exp(-(shot_gaps / NEARBY_SHOTS).clamp(max=20))
        kinship = torch.stack([nearby, same_stack, torch.ones_like(nearby)], dim=1)
        self._kinship = kinship * order.present[..., 0].T[:, None, None]

    def proposals(self, landmarks: Tensor, log_error: Tensor) -> Tensor:
        """(length, exams, 4, 3, 3): a slice's own landmarks, and those by nearby shots, its stack and the exam."""
        in_scanner = landmarks @ self._axes.mT + self._origins
        votes = self._kinship * torch.exp(-2 * log_error.detach().clamp(-4, 2)).T[:, None, None]
        means = votes / (votes.sum(-1, keepdim=True) + 1e-6) @ in_scanner.flatten(2).transpose(0, 1)[:, None]
        shared = (means.permute(2, 0, 1, 3).unflatten(-1, (3, 3)) - self._origins[:, :, None]) @ self._axes[:, :, None]
        return torch.cat([landmarks[:, :, None], shared], dim=2)
