"""How well the finder's and the outliner's masks match the true ones."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from torch import Tensor
from torch.nn import functional

from reconstruction.training.data import SIMULATED, RealStack


def mask_loss(logits: Tensor, truth: Tensor) -> Tensor:
    return 3 * functional.binary_cross_entropy_with_logits(logits, truth) + 1 - _dice(logits.sigmoid(), truth)


def mask_scores(stacks: Sequence[RealStack], found: Sequence[Tensor]) -> dict[str, float]:
    """Simulated stacks pick the best weights, so that the scores of held-out subjects stay blind."""
    dice: dict[str, list[float]] = {}
    for stack, mask in zip(stacks, found, strict=True):
        dice.setdefault(stack.subject, []).append(float(_dice(mask.float(), (stack.masks > 0.5).float())))
    missed = 1 - float(np.mean(dice.pop(SIMULATED)))
    return {"missed": missed} | {f"dice_{subject}": float(np.mean(scores)) for subject, scores in dice.items()}


def _dice(found: Tensor, truth: Tensor) -> Tensor:
    return (2 * (found * truth).sum() + 1) / (found.sum() + truth.sum() + 1)
