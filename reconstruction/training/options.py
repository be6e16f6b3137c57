"""The command line of training, apart from torch so that `--help` is quick."""

import argparse
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Preset:
    steps: int
    rate: float
    design: dict[str, object] = field(default_factory=dict)


PAPER_STEPS = 200_000
_TINY_POSE, _SMALL_POSE = Preset(3_000, 3e-3, {"width": 80}), Preset(20_000, 2e-3)
PRESETS = {
    "tiny": {
        "svrmamba": _TINY_POSE,
        "svort": _TINY_POSE,
        "interpolator": Preset(3_000, 2e-3, {"widths": (16, 24, 32)}),
        "finder": Preset(3_000, 4e-3, {"widths": (12, 24, 40, 56)}),
        "outliner": Preset(3_000, 4e-3, {"widths": (16, 24, 40, 56)}),
        "overview": Preset(3_000, 2e-3, {"width": 8}),
    },
    "small": {
        "svrmamba": _SMALL_POSE,
        "svort": _SMALL_POSE,
        "interpolator": Preset(22_000, 1.5e-3),
        "finder": Preset(20_000, 3e-3),
        "outliner": Preset(16_000, 4e-3),
        "overview": Preset(8_000, 2e-3),
    },
    "paper": {
        "svrmamba": Preset(PAPER_STEPS, 1e-3, {"width": 640, "stages": 6}),
        "svort": Preset(PAPER_STEPS, 1e-3, {"width": 640}),
        "interpolator": Preset(PAPER_STEPS, 1e-3, {"widths": (64, 128, 256)}),
        "finder": Preset(PAPER_STEPS, 2e-3, {"widths": (32, 64, 128, 256)}),
        "outliner": Preset(PAPER_STEPS, 2e-3, {"widths": (48, 96, 192, 256)}),
        "overview": Preset(PAPER_STEPS, 1e-3, {"width": 48}),
    },
}


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("network", choices=PRESETS["small"])
    add("brains", type=Path, help="a folder of brain-only NIfTI volumes in standard pose, or a run's data.npz")
    add("--out", type=Path, required=True, help="a folder for the weights; give it again to resume")
    add("--exams", type=Path, help="a folder of SUBJECT/stacks and SUBJECT/masks, for the finder and the outliner")
    add("--hold-out", nargs="+", default=[], metavar="SUBJECT", help="real subjects to score and not to train on")
    add("--preset", choices=PRESETS, default="small", help="small is the shipped size (default); paper needs a GPU")
    add("--steps", type=int, help="in place of the preset's")
    add("--rate", type=float, help="the peak learning rate, in place of the preset's")
    add("--start-from", type=Path, metavar="FILE", help="weights to begin with; layers that do not fit start afresh")
    add("--without", choices=["scan", "embedding", "mixing"], help="leave a part out of a pose network")
    add("--device", default="auto", help="auto (default), cpu, cuda or cuda:N")
