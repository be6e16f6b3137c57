"""The trained networks: those that ship inside the package, or a site's own."""

from __future__ import annotations

import copy
import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from reconstruction.errors import InputError
from reconstruction.masking.network import BrainFinder, BrainOutliner
from reconstruction.overview import Overview
from reconstruction.physics import kernels_numba
from reconstruction.pose.network import PoseNetwork
from reconstruction.resolve.interpolator import Interpolator
from reconstruction.settings import Settings
from reconstruction.weights_file import load_network

CPU = torch.device("cpu")
WEIGHTS = Path(__file__).with_name("weights")
NETWORKS: dict[str, Callable[..., Any]] = {
    "finder": BrainFinder,
    "outliner": BrainOutliner,
    "svrmamba": PoseNetwork,
    "svort": partial(PoseNetwork, mixer="attention"),
    "interpolator": Interpolator,
    "overview": Overview,
}


@dataclass(frozen=True)
class Models:
    finder: BrainFinder
    outliner: BrainOutliner
    svrmamba: PoseNetwork
    svort: PoseNetwork
    interpolator: Interpolator
    overview: Overview
    device: torch.device
    versions: dict[str, str]

    def pose(self, name: str) -> PoseNetwork | None:
        return {"svrmamba": self.svrmamba, "svort": self.svort}.get(name)

    def versions_used(self, settings: Settings, finder: bool) -> dict[str, str]:
        used = {"interpolator": settings.interpolate, "overview": settings.pose_model != "none"}
        used |= dict.fromkeys(["finder", "outliner"], finder)
        return {name: digest for name, digest in self.versions.items() if used.get(name, name == settings.pose_model)}

    def on_cpu(self) -> Models:
        return replace(self, **{name: copy.deepcopy(getattr(self, name)).cpu() for name in NETWORKS}, device=CPU)


def load_models(device: str = "auto", weights: str | PathLike[str] | None = None) -> Models:
    """Each `NETWORK.safetensors` in the folder `weights` takes the place of the shipped one."""
    chosen, paths = choose_device(device), {name: WEIGHTS / f"{name}.safetensors" for name in NETWORKS}
    if weights is not None:
        own = {name: file for name, path in paths.items() if (file := Path(weights, path.name)).is_file()}
        if not own:
            raise InputError(f"{weights} holds no weights; give the --out folder of `fetal-svr train`.")
        paths |= own
    if chosen.type == "cpu":
        kernels_numba.warm_up()
    return Models(
        **{name: load_network(NETWORKS[name], path).to(chosen) for name, path in paths.items()},
        device=chosen,
        versions={name: hashlib.sha256(path.read_bytes()).hexdigest()[:8] for name, path in paths.items()},
    )


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    present = ["cpu", *["cuda"] * torch.cuda.is_available(), *(f"cuda:{n}" for n in range(torch.cuda.device_count()))]
    if name not in present:
        raise InputError(f"There is no device {name!r} here; choose auto or {', '.join(present)}.")
    return torch.device(name)
