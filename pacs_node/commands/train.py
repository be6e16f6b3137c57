"""`fetal-svr train`."""

from argparse import Namespace

from reconstruction.training.pack import pack
from reconstruction.training.run import run_training


def run(options: Namespace) -> int:
    packed = options.brains if options.brains.is_file() else options.out / "data.npz"
    if not packed.exists():
        pack(options.brains, options.exams, packed)
    print(f"Weights: {run_training(options, packed)}\nUse them with: --weights {options.out}")
    return 0
