"""`fetal-svr evaluate`: simulates exams of known brains, reconstructs them with their true masks, and scores them."""

from __future__ import annotations

import json
from argparse import Namespace
from dataclasses import asdict, fields
from typing import Any

import numpy as np

from pacs_node.commands.engine_options import settings_from
from reconstruction import nifti
from reconstruction.evaluation.exams import simulate
from reconstruction.evaluation.scores import Scores, score
from reconstruction.models import load_models
from reconstruction.pipeline import reconstruct
from reconstruction.simulation.brain import Brain
from reconstruction.training.data import VOXEL_MM
from reconstruction.training.pack import find_brains, read_brain

COLUMNS = [field.name for field in fields(Scores)]


def run(options: Namespace) -> int:
    paths = [path for named in options.brains for path in find_brains(named)]
    settings, models = settings_from(options), load_models(options.device, options.weights)
    rows: list[dict[str, Any]] = []
    print("brain", "motion", *COLUMNS, sep="\t")
    for number, path in enumerate(paths):
        brain = Brain.from_volume(read_brain(path), VOXEL_MM)
        for kind in options.motion:
            exam = simulate(brain, kind, np.random.default_rng([abs(options.seed), number, *kind.encode()]))
            result = reconstruct([part.stack for part in exam], models, settings, [part.depth_mm < 0 for part in exam])
            rows.append({"brain": nifti.stem(path), "motion": kind} | asdict(score(result, brain, exam)))
            _print_mean(nifti.stem(path), kind, rows[-1:])
    for kind in options.motion:
        _print_mean("mean", kind, [row for row in rows if row["motion"] == kind])
    _print_mean("mean", "all", rows)
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1))
    return 0


def _print_mean(brain: str, kind: str, rows: list[dict[str, Any]]) -> None:
    print(brain, kind, *(f"{np.mean([row[column] for row in rows]):.3f}" for column in COLUMNS), sep="\t", flush=True)
