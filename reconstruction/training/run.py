"""Builds the network and the task that the options name, and trains them."""

from __future__ import annotations

import argparse
import logging
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from reconstruction.errors import InputError
from reconstruction.models import NETWORKS, choose_device
from reconstruction.training.data import load_packed
from reconstruction.training.finder_task import FinderTask
from reconstruction.training.interpolator_task import InterpolatorTask
from reconstruction.training.loop import Task, train
from reconstruction.training.options import PRESETS
from reconstruction.training.outliner_task import OutlinerTask
from reconstruction.training.overview_task import OverviewTask
from reconstruction.training.pose_task import PoseTask

TASKS: dict[str, Callable[..., Task]] = {
    "svrmamba": PoseTask,
    "svort": PoseTask,
    "interpolator": InterpolatorTask,
    "finder": FinderTask,
    "outliner": OutlinerTask,
    "overview": OverviewTask,
}


def run_training(options: argparse.Namespace, packed: Path) -> Path:
    """Returns the file of the best weights."""
    name, preset, device = options.network, PRESETS[options.preset][options.network], choose_device(options.device)
    if options.without and TASKS[name] is not PoseTask:
        raise InputError("--without applies to svrmamba and svort alone.")
    if options.start_from and not options.start_from.is_file():
        raise InputError(f"There are no weights at {options.start_from}.")
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    network = NETWORKS[name](**preset.design, **({"without": options.without} if options.without else {})).to(device)
    task = TASKS[name](network, load_packed(packed, options.hold_out), device, np.random.default_rng())
    weights = options.out / f"{name}.safetensors"
    torch.set_flush_denormal(True)  # decayed weights would otherwise slow every step
    train(task, weights, options.steps or preset.steps, options.rate or preset.rate, options.start_from)
    torch.set_flush_denormal(False)
    return weights
