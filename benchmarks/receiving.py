"""Durable receiving against Orthanc's: python -m benchmarks.receiving [--rounds N] [--images N].

dcmtk's storescu sends the same 320 by 320 images to each in turn, with Nagle's algorithm off on every side. Both flush
each image to the same disk before they answer, and have indexed them all by the end of the association.
"""

from __future__ import annotations

import argparse
import json
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from pydicom.uid import generate_uid

from pacs_node import status
from tests.dicom.files import image, save
from tests.helpers import wait_for
from tests.node.peers import orthanc, storescu
from tests.node.site import RULE, new_site


def exam(folder: Path, count: int, rng: np.random.Generator) -> list[Path]:
    study, series = generate_uid(), generate_uid()
    images = [image(number % 30, StudyInstanceUID=study, SeriesInstanceUID=series) for number in range(count)]
    for one in images:
        one.set_pixel_data(rng.integers(0, 999, (320, 320), np.uint16), "MONOCHROME2", 16)
    folder.mkdir()
    return save(folder, images)


def measure(folder: Path, rounds: int, count: int) -> dict[str, object]:
    rates: dict[str, list[float]] = {"fetal-svr": [], "orthanc": []}
    with (
        new_site(folder, rules=[RULE | {"quiet_seconds": 3000}]) as site,
        orthanc(folder / "orthanc", site.pacs_port, SyncStorageArea=True) as rest,
        site.serving(),
    ):
        wait_for(lambda: status.node_status(site.node).healthy)
        receivers = [("fetal-svr", site.address.port, "FETALSVR"), ("orthanc", site.pacs_port, "PACS")]
        for number in range(rounds):
            paths = exam(folder / f"exam-{number}", count, np.random.default_rng(number))
            for name, port, title in receivers[:: 1 if number % 2 else -1]:
                start = time.perf_counter()
                assert storescu(port, paths, called=title)
                rates[name].append(round(count / (time.perf_counter() - start), 1))
        assert (
            sum(job.images for job in site.jobs()) == rest.get("/statistics").json()["CountInstances"] == rounds * count
        )
    return {
        "images_per_second": {name: statistics.median(values) for name, values in rates.items()},
        "median_ratio": round(
            statistics.median(ours / theirs for ours, theirs in zip(*rates.values(), strict=True)), 2
        ),
        "rounds": rates,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--images", type=int, default=200, help="in each round")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(measure(Path(scratch), options.rounds, options.images)))
