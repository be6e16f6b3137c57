"""`python -m reconstruction.training`: `fetal-svr train` for a machine that has only a run's data.npz."""

import argparse

from reconstruction.errors import InputError
from reconstruction.training.options import add_options
from reconstruction.training.run import run_training

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m reconstruction.training", description=__doc__)
    add_options(parser)
    options = parser.parse_args()
    try:
        print(run_training(options, options.brains))
    except InputError as error:
        parser.error(str(error))
