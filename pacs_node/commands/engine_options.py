"""The options of the commands that run the engine."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import get_args

from reconstruction.settings import PoseModel, Settings

RANGES = ("mild", "moderate", "severe", "clinical")


def add_engine_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--pose-model", choices=get_args(PoseModel), default=Settings.pose_model, help="what proposes slices' poses")
    add("--no-refine", action="store_true", help="keep the proposed poses, with no registration")
    add("--no-interpolation", action="store_true", help="leave out the U-Net")
    add("--voxel-mm", type=float, default=Settings.voxel_mm, metavar="MM", help="0.5 to 1.5 (default: %(default)s)")
    add("--weights", type=Path, metavar="DIR", help="networks from `fetal-svr train`, in place of the shipped ones")
    add("--device", default="auto", metavar="D", help="auto (the default), cpu, cuda or cuda:N")


def add_evaluation_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("brains", nargs="+", type=Path, help="brain-only NIfTI volumes in standard pose, or folders of them")
    add("--motion", nargs="+", choices=RANGES, default=RANGES, help="default: all")
    add("--seed", type=int, default=0)
    add("--json", type=Path, metavar="FILE", help="also write each exam's scores here")
    add_engine_options(parser)


def settings_from(options: Namespace) -> Settings:
    return Settings(options.pose_model, not options.no_refine, not options.no_interpolation, options.voxel_mm)
