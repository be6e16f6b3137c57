"""All that a short loan of a GPU should settle: its results beside the CPU's, each stage's time, and training."""

import argparse
import importlib.util
import time
from pathlib import Path

import numpy as np
import torch

from reconstruction.evaluation.scores import score
from reconstruction.models import NETWORKS, WEIGHTS, choose_device, load_models
from reconstruction.pipeline import reconstruct
from reconstruction.pose.scan import selective_scan
from reconstruction.simulation.exam import phantom_exam
from reconstruction.simulation.scanner import Protocol
from reconstruction.stopwatch import Stopwatch
from reconstruction.training.options import add_options
from reconstruction.training.run import run_training


def check_scan(device: torch.device) -> None:
    torch.manual_seed(0)
    given = [torch.randn(200, 2, 80), torch.rand(200, 2, 80), -torch.rand(4, 80), *torch.randn(2, 200, 2, 4)]
    exact = selective_scan(*(values.double() for values in given))
    error = (selective_scan(*(values.to(device) for values in given)).cpu() - exact).abs().max()
    kernel = "mamba-ssm" if device.type == "cuda" and importlib.util.find_spec("selective_scan_cuda") else "torch"
    print(f"The selective scan ({kernel}) differs from float64 by {error:.1e}")


def check_engine(device: str) -> None:
    exam, decibels = phantom_exam(1, Protocol(stacks=3)), []
    for name in ("cpu", device):
        models = load_models(name)
        reconstruct(exam.stacks, models)
        stopwatch = Stopwatch(lambda _: torch.cuda.is_initialized() and torch.cuda.synchronize())
        result = reconstruct(exam.stacks, models, stopwatch=stopwatch)
        print(name, result.verdict.grade, stopwatch.seconds())
        decibels.append(score(result, exam.brain, exam.parts).psnr_db)
    print(f"PSNR: {decibels[0]:.2f} dB on cpu, and {np.diff(decibels)[0]:+.2f} on {device}")


def train_each(data: Path, out: Path, steps: int, device: str) -> None:
    parser = argparse.ArgumentParser()
    add_options(parser)
    for name in NETWORKS:
        shipped, start = WEIGHTS / f"{name}.safetensors", time.perf_counter()
        given = [
            name,
            data,
            "--out",
            out,
            "--steps",
            steps,
            "--rate",
            5e-4,
            "--start-from",
            shipped,
            "--device",
            device,
        ]
        weights = run_training(parser.parse_args(map(str, given)), data)
        print(f"{name}: {steps} steps in {time.perf_counter() - start:.0f} s, kept in {weights}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--data", type=Path, help="a training run's data.npz; with it, every network is trained on")
    parser.add_argument("--steps", type=int, default=500)
    parser.add_argument("--out", type=Path, default=Path("runs/cuda"))
    options = parser.parse_args()
    check_scan(choose_device(options.device))
    check_engine(options.device)
    if options.data:
        train_each(options.data, options.out, options.steps, options.device)


if __name__ == "__main__":
    main()
