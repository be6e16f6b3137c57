"""The selective scan of Mamba (Gu and Dao, 2023), and a block that runs it both ways."""

from __future__ import annotations

import importlib.util
import math
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

STATE = 4
"""Numbers remembered for each channel. Sequences here are a few hundred tokens at most."""


def selective_scan(inputs: Tensor, steps: Tensor, rates: Tensor, write: Tensor, read: Tensor) -> Tensor:
    """`h[t] = exp(steps[t] * rates) * h[t-1] + steps[t] * write[t] * inputs[t]`, and the result is `read[t] . h[t]`.

    `inputs` and `steps` are (length, batch, channels), `rates` is (state, channels), and `write` and `read` are
    (length, batch, state).
    """
    if inputs.is_cuda and (kernel := _cuda_kernel()):
        return scan_with(kernel, inputs, steps, rates, write, read)
    decay = torch.exp(steps[:, :, None] * rates)
    states = _Recurrence.apply(decay, write[..., None] * (steps * inputs)[:, :, None])
    return (states * read[..., None]).sum(2)


def scan_with(
    kernel: Callable[..., Tensor], inputs: Tensor, steps: Tensor, rates: Tensor, write: Tensor, read: Tensor
) -> Tensor:
    """mamba-ssm's `selective_scan_fn` wants length last, and the rates as (channels, state)."""
    inputs, steps, write, read = (values.permute(1, 2, 0).contiguous() for values in (inputs, steps, write, read))
    return kernel(inputs, steps, rates.T.contiguous(), write, read).permute(2, 0, 1)


@cache
def _cuda_kernel() -> Callable[..., Tensor] | None:
    """mamba-ssm can be installed without its compiled extension, so that is what is looked for."""
    if importlib.util.find_spec("selective_scan_cuda") is None:
        return None
    return importlib.import_module("mamba_ssm.ops.selective_scan_interface").selective_scan_fn


class _Recurrence(torch.autograd.Function):
    """`h[t] = decay[t] * h[t-1] + drive[t]`. Its gradient is the same recurrence backwards, which is cheap."""

    @staticmethod
    def forward(ctx: Any, decay: Tensor, drive: Tensor) -> Tensor:
        states = drive.clone()
        rows, decays = states.unbind(), decay.unbind()
        for t in range(1, len(rows)):
            rows[t].addcmul_(decays[t], rows[t - 1])
        ctx.save_for_backward(decay, states)
        return states

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor]:
        decay, states = ctx.saved_tensors
        by_drive, by_decay = gradients[0].clone(), torch.zeros_like(decay)
        rows, decays = by_drive.unbind(), decay.unbind()
        for t in reversed(range(1, len(rows))):
            rows[t - 1].addcmul_(decays[t], rows[t])
        by_decay[1:] = by_drive[1:] * states[:-1]
        return by_decay, by_drive


class StateSpaceBlock(nn.Module):
    """Half of the channels scan forwards in time and half backwards."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.expand = nn.Linear(width, 2 * width)
        self.local = nn.Parameter(torch.tensor([0.3, 1.0, 0.3])[:, None].repeat(1, width))
        self.select = nn.Linear(width, width + 2 * STATE)
        self.step_bias = nn.Parameter(torch.linspace(math.log(0.02), math.log(0.5), width // 2).repeat(2))
        self.log_rates = nn.Parameter(torch.arange(1.0, STATE + 1).log()[:, None].repeat(1, width // 2))
        self.project = nn.Linear(width, width)

    def forward(self, tokens: Tensor, present: Tensor) -> Tensor:
        """`tokens` is (length, batch, width); `present`, (length, batch, 1), is zero on padding."""
        inputs, gate = self.expand(self.norm(tokens)).chunk(2, dim=-1)
        padded = functional.pad(inputs * present, (0, 0, 0, 0, 1, 1))
        inputs = functional.silu(
            padded[:-2] * self.local[0] + padded[1:-1] * self.local[1] + padded[2:] * self.local[2]
        )
        steps, write, read = self.select(inputs).split([inputs.shape[-1], STATE, STATE], dim=-1)
        steps = functional.softplus(steps + self.step_bias) * present
        scanned = selective_scan(
            _both_ways(*inputs.chunk(2, dim=-1)),
            _both_ways(*steps.chunk(2, dim=-1)),
            -self.log_rates.exp(),
            _both_ways(write + 1, write + 1),
            _both_ways(read + 0.5, read + 0.5),
        )
        forwards, backwards = scanned.chunk(2, dim=1)
        return self.project((torch.cat([forwards, backwards.flip(0)], dim=-1) + inputs) * functional.silu(gate))


def _both_ways(forwards: Tensor, backwards: Tensor) -> Tensor:
    return torch.cat([forwards, backwards.flip(0)], dim=1)
