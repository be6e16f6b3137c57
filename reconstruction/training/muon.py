"""Muon (Jordan et al., 2024): momentum, orthogonalised. It needs far fewer steps than Adam on small networks.

`torch.optim.Muon` takes no convolution kernels and works in bfloat16, which most CPUs only emulate.
"""

from __future__ import annotations

from collections.abc import Iterable

import torch
from torch import Tensor

MOMENTUM = 0.95
DECAY = 0.03
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
"""The published quintic, which drives every singular value to about one in five rounds."""


class Muon(torch.optim.Optimizer):
    """Updates are scaled to the size of Adam's, so one learning rate serves both."""

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        super().__init__(parameters, {"lr": 0.0})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for parameter in group["params"]:
                velocity = self.state[parameter].setdefault("velocity", torch.zeros_like(parameter))
                velocity.lerp_(parameter.grad, 1 - MOMENTUM)
                update = _orthogonalise(parameter.grad.lerp(velocity, MOMENTUM).flatten(1))
                parameter.mul_(1 - group["lr"] * DECAY)
                parameter.add_(update.reshape(parameter.shape), alpha=-group["lr"] * 0.2 * max(update.shape) ** 0.5)


def _orthogonalise(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalise(matrix.T).T
    linear, cubic, quintic = NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix
