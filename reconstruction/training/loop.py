"""The training loop that all networks share."""

from __future__ import annotations

import logging
import math
from pathlib import Path
from typing import Protocol

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from reconstruction.training.muon import Muon
from reconstruction.weights_file import save_network

log = logging.getLogger(__name__)

WARM_UP_STEPS = 100
COOL_DOWN = 0.6
"""The share of the run, at its end, over which the learning rate falls to nothing."""
CHECK_EVERY = 500
CHOOSE_AFTER = 0.85
"""Of the run. An earlier score that beats the later ones is a lucky draw on a small validation set."""


class Task(Protocol):
    @property
    def network(self) -> nn.Module: ...

    def loss(self) -> Tensor:
        """On a new batch."""

    def validate(self) -> dict[str, float]:
        """Scores on data set aside. The first one picks the best weights, and lower is better."""


def train(task: Task, weights: Path, steps: int, rate: float, start_from: Path | None = None) -> None:
    """Keep the best network in `weights`, going on from the checkpoint beside it if there is one."""
    network, checkpoint, partial = task.network, weights.with_suffix(".checkpoint"), weights.with_suffix(".partial")
    optimisers, done, best = _optimisers(network), 0, math.inf
    weights.parent.mkdir(parents=True, exist_ok=True)
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location="cpu")
        network.load_state_dict(saved["network"])
        for optimiser, state in zip(optimisers, saved["optimisers"], strict=True):
            optimiser.load_state_dict(state)
        done, best = saved["step"], saved["best"]
    elif start_from is not None:
        shapes = {key: value.shape for key, value in network.state_dict().items()}
        fitting = {key: value for key, value in load_file(start_from).items() if shapes.get(key) == value.shape}
        network.load_state_dict(fitting, strict=False)
        log.info("%d of %d tensors start from %s", len(fitting), len(shapes), start_from.name)

    losses = []
    for step in range(done + 1, steps + 1):
        network.train().zero_grad()
        loss = task.loss()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate * min(
                1, step / WARM_UP_STEPS, (steps + 1 - step) / (COOL_DOWN * steps)
            )
            optimiser.step()
        losses.append(loss.item())
        if step % CHECK_EVERY == 0 or step == steps:
            network.eval()
            with torch.no_grad():
                scores = task.validate()
            log.info(
                "step %d loss %.4f %s",
                step,
                sum(losses) / len(losses),
                " ".join(f"{k} {v:.4f}" for k, v in scores.items()),
            )
            losses.clear()
            if (score := next(iter(scores.values()))) <= best:
                best = score if step > CHOOSE_AFTER * steps else math.inf
                save_network(network, weights)
            states = [optimiser.state_dict() for optimiser in optimisers]
            torch.save({"network": network.state_dict(), "optimisers": states, "step": step, "best": best}, partial)
            partial.replace(checkpoint)


def _optimisers(network: nn.Module) -> list[torch.optim.Optimizer]:
    """Muon for the hidden layers' weights; Adam for inputs, outputs, biases and gains."""
    hidden: list[Tensor] = []
    others: list[Tensor] = []
    for name, parameter in network.named_parameters():
        is_hidden = parameter.ndim > 1 and name.endswith("weight") and "head" not in name and "embed" not in name
        (hidden if is_hidden else others).append(parameter)
    return [Muon(hidden), torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0, fused=True)]
