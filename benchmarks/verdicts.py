"""Prints the verdict beside the true quality, for simulated exams of which many are made to go wrong."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from reconstruction.models import load_models
from reconstruction.physics import rigid
from reconstruction.physics.filters import interpolate
from reconstruction.pipeline import reconstruct
from reconstruction.result import Reconstruction
from reconstruction.simulation.brain import Brain, individual
from reconstruction.simulation.head import whole_head
from reconstruction.simulation.motion import Motion
from reconstruction.simulation.scanner import Protocol, SimulatedStack, scan
from reconstruction.training.data import VOXEL_MM, load_packed

KINDS = {
    "calm": Motion(),
    "restless": Motion(1.2, 15, 0.1, 0.2, 20, 0.35),
    "trembling": Motion(0, 0, 0, 14, 10, 0.4),
    "wild": Motion(10, 35, 0.4, 5, 40, 0.12),
    "two-brains": Motion(),
    "cut-short": Motion(),
}


def simulate(kind: str, brains: list[Brain], rng: np.random.Generator) -> tuple[Brain, list[SimulatedStack]]:
    first, second = (individual(brains[n], VOXEL_MM, 9, rng) for n in rng.permutation(len(brains))[:2])
    stacks, thickness_mm, seed = rng.choice([3, 3, 4, 6]), float(rng.choice([3, 3, 4, 5])), rng.integers(2**31)
    protocol = Protocol(stacks, 1.1, 160, thickness_mm, thickness_mm, rng.uniform(0.02, 0.05))

    def exam(brain: Brain) -> list[SimulatedStack]:
        return scan(whole_head(brain, rng), None, protocol, KINDS[kind], np.random.default_rng(seed))

    parts = exam(first)
    if kind == "two-brains":
        parts[-(stacks // 2) :] = exam(second)[-(stacks // 2) :]
    if kind == "cut-short":
        parts = [without_first(part, int(len(part.depth_mm) * rng.uniform(0.2, 0.5))) for part in parts]
    return first, parts


def without_first(part: SimulatedStack, count: int) -> SimulatedStack:
    whole = part.stack
    stack = replace(whole, pixels=whole.pixels[count:], origins_mm=whole.origins_mm[count:], times_s=None)
    return SimulatedStack(stack, part.depth_mm[count:], part.opacity[count:], part.brain_from_scanner[count:])


def quality(result: Reconstruction, brain: Brain, parts: list[SimulatedStack]) -> tuple[float, float]:
    """PSNR in the brain, and the angle in degrees between the volume's axes and the brain's."""
    truth = {part.stack.name: np.linalg.inv(part.brain_from_scanner) for part in parts}
    poses = np.concatenate([used.volume_from_scanner @ truth[used.stack.name][used.indices] for used in result.used])
    volume_from_brain = rigid.consensus(torch.from_numpy(poses).float(), torch.ones(1, len(poses)), 0.2)[0]
    inside, volume = brain.depth_mm < 0, result.volume
    points_mm = rigid.apply(volume_from_brain, brain.grid.points_mm()[inside])
    voxels = (points_mm - points_mm.new_tensor(volume.origin_mm)) / volume.voxel_mm
    found, true = interpolate(torch.from_numpy(volume.voxels)[None], voxels)[0].numpy(), brain.intensity[inside].numpy()
    error = np.polyval(np.polyfit(found, true, 1), found) - true
    return -10 * np.log10(np.mean(error**2)), float(rigid.angle(volume_from_brain[:3, :3]).rad2deg())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a packed training set; only its validation brains are used")
    parser.add_argument("--each", type=int, default=8, help="exams of each kind")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    brains, models = load_packed(options.data).validation_brains, load_models()
    rng = np.random.default_rng(options.seed)
    print("kind", "stacks", "psnr", "off_degrees", "verdict", "axes", "agreement", "kept", "coverage", sep="\t")
    for kind in [kind for kind in KINDS for _ in range(options.each)]:
        brain, parts = simulate(kind, brains, rng)
        result = reconstruct([part.stack for part in parts], models, masks=[part.depth_mm < 1 for part in parts])
        scores = (f"{score:.1f}" for score in quality(result, brain, parts))
        verdict = result.verdict
        print(
            kind,
            len(parts),
            *scores,
            verdict.grade,
            result.volume.axes,
            *verdict.evidence.values(),
            sep="\t",
            flush=True,
        )


if __name__ == "__main__":
    main()
