"""The trained networks that ship inside the package."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
import torch

from reconstruction.errors import InputError
from reconstruction.masking.network import BrainFinder
from reconstruction.physics import kernels_numba
from reconstruction.pose.svrmamba import SVRMamba
from reconstruction.resolve.interpolator import Interpolator

WEIGHTS = Path(__file__).with_name("weights")


@dataclass(frozen=True)
class Models:
    finder: BrainFinder
    pose: SVRMamba
    interpolator: Interpolator
    device: torch.device
    versions: dict[str, str]


def load_models(device: str = "auto") -> Models:
    """Also readies the CPU kernels, so that the first exam is as quick as the rest."""
    chosen, versions = _device(device), {}
    finder, pose, interpolator = BrainFinder(), SVRMamba(), Interpolator()
    for name, network in (("finder", finder), ("svrmamba", pose), ("interpolator", interpolator)):
        stored = (WEIGHTS / f"{name}.safetensors").read_bytes()
        network.load_state_dict(safetensors.torch.load(stored))
        network.eval().requires_grad_(False).to(chosen)
        versions[name] = hashlib.sha256(stored).hexdigest()[:8]
    if chosen.type == "cpu":
        kernels_numba.warm_up()
    return Models(finder, pose, interpolator, chosen, versions)


def _device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    present = ["cpu", *["cuda"] * torch.cuda.is_available(), *(f"cuda:{n}" for n in range(torch.cuda.device_count()))]
    if name not in present:
        raise InputError(f"There is no device {name!r} here; choose auto or {', '.join(present)}.")
    return torch.device(name)
