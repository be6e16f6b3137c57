"""A network's weights as one safetensors file, with the arguments that build the network in its header."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import safetensors
import safetensors.torch
from torch import nn

from reconstruction.errors import InputError

Network = TypeVar("Network", bound=nn.Module)


def save_network(network: nn.Module, path: Path) -> None:
    tensors = {key: value.cpu().contiguous() for key, value in network.state_dict().items()}
    safetensors.torch.save_file(tensors, path, {"design": json.dumps(network.design)})


def load_network(build: Callable[..., Network], path: Path) -> Network:
    try:
        with safetensors.safe_open(path, "pt") as file:
            network = build(**json.loads((file.metadata() or {}).get("design", "{}")))
        network.load_state_dict(safetensors.torch.load_file(path))
    except (OSError, safetensors.SafetensorError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} does not hold that network's weights; give a file that `fetal-svr train` wrote."
        ) from error
    return network.eval().requires_grad_(False)
