"""Times every stage on small and large simulated exams, and the main kernels beside the machine's limits."""

import argparse
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from dicom_io.exam import read_exam
from dicom_io.synthetic import write_exam
from pacs_node.processing import process_exam
from reconstruction.models import load_models
from reconstruction.physics import rigid
from reconstruction.physics.grid import Grid
from reconstruction.physics.operator import SliceOperator, gaussian_taps
from reconstruction.physics.pixels import Pixels
from reconstruction.settings import Settings
from reconstruction.simulation.exam import phantom_exam
from reconstruction.simulation.scanner import Protocol
from reconstruction.stopwatch import Stopwatch


@dataclass(frozen=True)
class Exam:
    stacks: int
    size: float = 1.0
    """Of the phantom's brain: 0.75 is as large as one of 22 weeks, 1 of 27 and 1.4 of 38."""
    matrix: int = 256
    pixel_mm: float = 1.1
    voxel_mm: float = 0.8


EXAMS = {
    "3 stacks": Exam(3),
    "12 stacks": Exam(12),
    "30 stacks": Exam(30),
    "22 weeks": Exam(6, size=0.75),
    "38 weeks": Exam(6, size=1.4),
    "512 matrix": Exam(6, matrix=512, pixel_mm=0.7),
    "0.5 mm output": Exam(3, voxel_mm=0.5),
}


def simulate(exam: Exam, folder: Path) -> list[Path]:
    return write_exam(phantom_exam(7, Protocol(exam.stacks, exam.pixel_mm, exam.matrix), size=exam.size).stacks, folder)


def time_exam(paths: list[Path], exam: Exam, device: str, out: Path) -> dict[str, object]:
    """From DICOM files to DICOM files, with no masks, as a worker does it."""
    models, stopwatch = load_models(device), Stopwatch()
    with stopwatch.stage("read"):
        read = read_exam(paths)
    result = process_exam(read, models, Settings(voxel_mm=exam.voxel_mm), out, stopwatch)
    seconds = {stage: round(value, 2) for stage, value in stopwatch.seconds().items()}
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    return {"slices": len(paths), **seconds, "peak_mb": peak_mb, "verdict": result.verdict.grade}


def apart(function: Callable, *arguments: object) -> object:
    """In a new process, so that each exam has its own peak of memory."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def best_seconds(action: Callable[[], object]) -> float:
    times = []
    for _ in range(6):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return min(times)


@torch.no_grad()
def time_kernels() -> None:
    square, long, unet = torch.rand(2048, 2048), torch.rand(2**26), load_models("cpu").interpolator.unet
    print(f"matrix product: {2 * 2048**3 / best_seconds(lambda: square @ square) / 1e9:.0f} GFLOP/s")
    print(f"sum of a long array: {4 * len(long) / best_seconds(long.sum) / 1e9:.0f} GB/s")
    grid, taps = Grid.covering(np.full(3, -50), np.full(3, 50), 0.8), gaussian_taps(3, 0.8)
    poses = rigid.compose(rigid.rotation_from_vector(torch.randn(100, 3)), 5 * torch.randn(100, 3))
    operator = SliceOperator(Pixels.select(torch.ones(100, 80, 80, dtype=torch.bool), (0.8, 0.8), 3), poses, grid, taps)
    volume, values = torch.rand(grid.shape), torch.rand(len(operator.pixels.xy_mm))
    for name, action in (("forward", lambda: operator.forward(volume)), ("adjoint", lambda: operator.adjoint(values))):
        rate = len(values) * len(taps) / best_seconds(action)
        print(f"{name}: {rate / 1e6:.0f} million trilinear taps/s, touching {32 * rate / 1e9:.1f} GB/s of voxels")
    evidence = torch.rand(1, 4, *grid.shape)
    with FlopCounterMode(display=False) as counter:
        unet(evidence)
    print(f"U-Net: {counter.get_total_flops() / best_seconds(lambda: unet(evidence)) / 1e9:.0f} GFLOP/s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--exams", nargs="*", choices=EXAMS, default=EXAMS)
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()
    for name in options.exams:
        with TemporaryDirectory() as folder:
            paths = apart(simulate, EXAMS[name], Path(folder, "in"))
            print(name, apart(time_exam, paths, EXAMS[name], options.device, Path(folder, "out")), flush=True)
    time_kernels()


if __name__ == "__main__":
    main()
