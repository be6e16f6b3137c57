"""Prints the verdict beside the true quality, for simulated exams of which a third are made to go wrong."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from reconstruction.errors import InputError
from reconstruction.evaluation.scores import score
from reconstruction.models import load_models
from reconstruction.pipeline import reconstruct
from reconstruction.simulation.brain import Brain, individual
from reconstruction.simulation.head import whole_head
from reconstruction.simulation.motion import Motion
from reconstruction.simulation.scanner import Protocol, SimulatedStack, scan
from reconstruction.training.data import VOXEL_MM
from reconstruction.training.pack import find_brains, read_brain

MOTIONS = {
    "calm": Motion(),
    "restless": Motion(1.2, 15, 0.1, 0.2, 20, 0.35),
    "trembling": Motion(0, 0, 0, 9, 10, 0.4),
    "turned-over": Motion(pause_degrees=90, mm_per_degree=0.1),
    "wild": Motion(10, 35, 0.4, 5, 40, 0.12),
}
SOUND = ["calm"] * 4 + ["restless"] * 3 + ["trembling"] * 2 + ["turned-over"]
SPOILT = ["wild", "one-orientation", "cut-short", "two-brains", "noise"]
POOR_DB, GOOD_DB, ASKEW_DEGREES = 21, 25, 15


def simulate(kind: str, brains: list[Brain], rng: np.random.Generator) -> tuple[Brain, list[SimulatedStack]]:
    order, seed = rng.permutation(len(brains)), rng.integers(2**31)
    stacks, thickness_mm, noise = rng.choice([3, 3, 4, 6]), float(rng.choice([3, 3, 4, 5])), rng.uniform(0.02, 0.05)
    stacks = 6 if kind == "turned-over" else stacks  # three at random angles seldom make three planes

    def exam(source: Brain) -> tuple[Brain, list[SimulatedStack]]:
        brain = individual(source, VOXEL_MM, 9, rng)
        matrix = int((np.ptp(brain.extent_mm, axis=0).max() + 40) / 1.1)
        protocol = Protocol(stacks, 1.1, matrix, thickness_mm, thickness_mm, noise)
        motion = MOTIONS.get(kind, MOTIONS["calm"])
        return brain, scan(whole_head(brain, rng), None, protocol, motion, np.random.default_rng(seed))

    brain, parts = exam(brains[order[0]])
    if kind == "two-brains":
        parts[-(stacks // 2) :] = exam(brains[order[1]])[1][-(stacks // 2) :]
    if kind == "cut-short":
        parts = [without_end(part, 0, int(len(part.depth_mm) * rng.uniform(0.2, 0.5))) for part in parts]
    if kind == "off-centre":
        towards, share = parts[0].stack.normal * rng.choice([-1, 1]), rng.uniform(0.15, 0.45)
        parts = [without_side(part, towards, share) for part in parts]
    if kind == "noise":
        pixels = [rng.rayleigh(0.3, part.depth_mm.shape).astype(np.float32) for part in parts]
        parts = [replace(p, stack=replace(p.stack, pixels=new)) for p, new in zip(parts, pixels, strict=True)]
    return brain, parts[::3] if kind == "one-orientation" else parts


def without_end(part: SimulatedStack, axis: int, count: int) -> SimulatedStack:
    """Less its first slices, rows or columns; less its last if `count` is negative."""
    whole, box = part.stack, [slice(None)] * 3
    box[axis] = slice(count, None) if count >= 0 else slice(count)
    origins_mm = whole.scanner_from_pixel(box[0], *(span.start or 0 for span in box[1:]))
    stack = replace(whole, pixels=whole.pixels[tuple(box)], origins_mm=origins_mm, times_s=None)
    return SimulatedStack(stack, part.depth_mm[tuple(box)], part.opacity[tuple(box)], part.brain_from_scanner[box[0]])


def without_side(part: SimulatedStack, towards: np.ndarray, share: float) -> SimulatedStack:
    """With a field of view that misses this share of the brain's length, on the side that faces `towards`."""
    stack = part.stack
    along = np.array([stack.origins_mm[1] - stack.origins_mm[0], *stack.steps_mm[::-1]]) @ towards / stack.voxel_mm
    axis = int(np.abs(along).argmax())
    places = np.nonzero(part.depth_mm < 0)[axis]
    lost = share * np.ptp(places)
    count = places.min() + lost if along[axis] < 0 else places.max() - lost - stack.pixels.shape[axis]
    return without_end(part, axis, int(count))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("brains", nargs="+", type=Path, help="NIfTI brains that were not trained on, or folders")
    parser.add_argument("--rounds", type=int, default=7, help="of fifteen exams")
    parser.add_argument("--kinds", nargs="+", choices=[*SOUND, *SPOILT, "off-centre"], default=SOUND + SPOILT)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    paths = [path for named in options.brains for path in find_brains(named)]
    brains, models = [Brain.from_volume(read_brain(path), VOXEL_MM) for path in paths], load_models()
    rng, poor, good = np.random.default_rng(options.seed), [], []
    print("kind", "stacks", "psnr_db", "off_degrees", "verdict", "axes", "evidence", sep="\t")
    for kind in options.kinds * options.rounds:
        brain, parts = simulate(kind, brains, rng)
        try:
            result = reconstruct([part.stack for part in parts], models, masks=[part.depth_mm < 1 for part in parts])
        except InputError as error:
            print(kind, len(parts), "-", "-", "refused", "-", error, sep="\t")
            continue
        scores, verdict = score(result, brain, parts), result.verdict
        figures = f"{scores.psnr_db:.1f}", f"{scores.off_degrees:.1f}"
        print(kind, len(parts), *figures, verdict.grade, result.volume.axes, verdict.evidence, sep="\t", flush=True)
        if scores.psnr_db < POOR_DB or scores.off_degrees > ASKEW_DEGREES:
            poor.append(verdict.grade == "pass")
        elif scores.psnr_db > GOOD_DB:
            good.append(verdict.grade == "pass")
    print(f"Under {POOR_DB} dB or over {ASKEW_DEGREES} degrees off: {sum(poor)} of {len(poor)} passed")
    print(f"Over {GOOD_DB} dB: {sum(good)} of {len(good)} passed")


if __name__ == "__main__":
    main()
