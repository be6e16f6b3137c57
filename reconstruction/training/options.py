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
PRESETS = {
    "svrmamba": {"small": Preset(20_000, 2e-3), "paper": Preset(PAPER_STEPS, 1e-3, {"width": 640, "stages": 6})},
    "svort": {"small": Preset(20_000, 2e-3), "paper": Preset(PAPER_STEPS, 1e-3, {"width": 640})},
    "interpolator": {
        "small": Preset(22_000, 1.5e-3),
        "paper": Preset(PAPER_STEPS, 1e-3, {"widths": (64, 128, 256)}),
    },
    "finder": {"small": Preset(20_000, 3e-3), "paper": Preset(PAPER_STEPS, 2e-3, {"widths": (32, 64, 128, 256)})},
    "shading": {"small": Preset(6_000, 2e-3), "paper": Preset(PAPER_STEPS, 1e-3, {"width": 48})},
}


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("network", choices=PRESETS)
    add("brains", type=Path, help="a folder of brain-only NIfTI volumes in standard pose, or a run's data.npz")
    add("--out", type=Path, required=True, help="a folder for the weights; give it again to resume")
    add("--exams", type=Path, help="a folder of SUBJECT/stacks and SUBJECT/masks, for the finder")
    add("--hold-out", nargs="+", default=[], metavar="SUBJECT", help="real subjects to validate the finder on")
    add("--preset", choices=["small", "paper"], default="small", help="small suits a CPU (default); paper needs a GPU")
    add("--steps", type=int, help="in place of the preset's")
    add("--rate", type=float, help="the peak learning rate, in place of the preset's")
    add("--start-from", type=Path, metavar="FILE", help="weights to begin with; layers that do not fit start afresh")
    add("--without", choices=["scan", "embedding", "mixing"], help="leave a part out of a pose network")
    add("--device", default="auto", help="auto (default), cpu, cuda or cuda:N")
