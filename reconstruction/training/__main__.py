"""`python -m reconstruction.training NETWORK DATA RUN`: trains one network, resumably."""

from __future__ import annotations

import argparse
import logging
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from reconstruction.training.data import load_packed
from reconstruction.training.finder_task import FinderTask
from reconstruction.training.interpolator_task import InterpolatorTask
from reconstruction.training.loop import Task, train
from reconstruction.training.pose_task import PoseTask

TASKS: dict[str, Callable[..., Task]] = {"finder": FinderTask, "svrmamba": PoseTask, "interpolator": InterpolatorTask}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m reconstruction.training", description="Train one network, resumably."
    )
    parser.add_argument("network", choices=TASKS)
    parser.add_argument("data", type=Path, help="a file made by python -m reconstruction.training.pack")
    parser.add_argument("run", type=Path, help="a folder for the checkpoint and best.safetensors")
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--rate", type=float, default=3e-3, help="the peak learning rate")
    parser.add_argument("--start-from", type=Path, help="weights to begin with, such as the shipped ones")
    parser.add_argument(
        "--hold-out", nargs="*", default=[], metavar="SUBJECT", help="real subjects to validate the finder on"
    )
    parser.add_argument("--device", type=torch.device, default="cuda" if torch.cuda.is_available() else "cpu")
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    torch.set_flush_denormal(True)
    task = TASKS[options.network](load_packed(options.data, options.hold_out), options.device, np.random.default_rng())
    print(train(task, options.run, options.steps, options.rate, options.start_from))


if __name__ == "__main__":
    main()
