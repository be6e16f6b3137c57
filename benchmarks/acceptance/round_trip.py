#!/usr/bin/env python3
"""Send an exam through a running node and collect what reaches PACS: round_trip.py EXAM OUT.

Starts `fetal-svr serve` and a stand-in PACS on loopback, leaves the received files under OUT/pacs,
checks every MR series, reads the longest with SimpleITK into OUT/volume.nii.gz, and prints one JSON object.
"""

from __future__ import annotations

import argparse
import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage
from pynetdicom import AE, AllStoragePresentationContexts, evt
from pynetdicom.association import Association
from to_dicom import VENDORS, to_dicom

QUIET_S, SETTLE_S, LIMIT_S = 3, 10, 300


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def connect(port: int) -> Association:
    scanner = AE("SCANNER")
    scanner.add_requested_context(MRImageStorage, ExplicitVRLittleEndian)
    for _ in range(120):
        if (association := scanner.associate("127.0.0.1", port, ae_title="FETALSVR")).is_established:
            return association
        time.sleep(0.5)
    raise SystemExit("the node accepted no association")


def volume_files(out: Path) -> list[str]:
    """The longest MR series that reached PACS, once each of them has proved a whole derived volume."""
    sent = {pydicom.dcmread(path, stop_before_pixels=True).SeriesInstanceUID for path in (out / "sent").rglob("*.dcm")}
    volumes = []
    for uid in SimpleITK.ImageSeriesReader.GetGDCMSeriesIDs(str(out / "pacs")):
        files = SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(out / "pacs"), uid)
        images = [pydicom.dcmread(path, stop_before_pixels=True) for path in files]
        if images[0].SOPClassUID != MRImageStorage:
            continue
        if uid in sent or any(image.ImageType[0] != "DERIVED" for image in images):
            raise SystemExit("PACS got an MR series that is not new and derived")
        steps = np.diff([image.ImagePositionPatient for image in images], axis=0)
        if len(images) < 40 or np.ptp(steps, axis=0).max() > 0.01:
            raise SystemExit(f"PACS got a series of {len(images)} images that is not a whole, evenly spaced volume")
        volumes.append(files)
    if not volumes:
        raise SystemExit("no volume reached PACS")
    return max(volumes, key=len)


def round_trip(
    exam: Path, out: Path, command: list[str], vendor: str, kill_after: float | None = None, expect: int = 1
) -> dict:
    for folder in ("sent", "pacs", "data"):
        shutil.rmtree(out / folder, ignore_errors=True)
    (out / "pacs").mkdir(parents=True)
    to_dicom(exam, out / "sent", vendor)
    arrivals, series = [], {}

    def store(event: evt.Event) -> int:
        (out / "pacs" / f"{event.dataset.SOPInstanceUID}.dcm").write_bytes(event.encoded_dataset())
        series[event.dataset.SOPInstanceUID] = event.dataset.SeriesInstanceUID
        arrivals.append(time.monotonic())
        return 0

    pacs, pacs_port, port = AE("PACS"), free_port(), free_port()
    pacs.supported_contexts = AllStoragePresentationContexts
    pacs.start_server(("127.0.0.1", pacs_port), block=False, evt_handlers=[(evt.EVT_C_STORE, store)])
    (out / "node.yaml").write_text(f"""\
data_dir: {out / "data"}
listener: {{ae_title: FETALSVR, host: 127.0.0.1, port: {port}, callers: [SCANNER]}}
console: {{port: {free_port()}}}
destinations:
  pacs: {{ae_title: PACS, host: 127.0.0.1, port: {pacs_port}}}
rules:
  - {{name: fetal-brain, quiet_seconds: {QUIET_S}, send_to: [pacs]}}
""")

    def serve() -> subprocess.Popen:
        with (out / "node.log").open("a") as log:
            arguments = [*command, "serve", "--config", out / "node.yaml"]
            return subprocess.Popen(arguments, stdout=log, stderr=log, start_new_session=True)

    node = serve()
    try:
        association = connect(port)
        for path in sorted((out / "sent").rglob("*.dcm")):
            if association.send_c_store(path).get("Status") != 0:
                raise SystemExit(f"{path.name} was not stored")
        association.release()
        sent = time.monotonic()
        if kill_after is not None:
            time.sleep(kill_after)
            os.killpg(node.pid, signal.SIGKILL)
            node.wait()
            node = serve()
        while time.monotonic() - sent < LIMIT_S and (
            len(series) < expect or time.monotonic() - arrivals[-1] < SETTLE_S
        ):
            time.sleep(0.2)
    finally:
        os.killpg(node.pid, signal.SIGTERM)
        node.wait(60)
        pacs.shutdown()

    counts, files = Counter(series.values()), volume_files(out)
    SimpleITK.WriteImage(SimpleITK.ReadImage(files), out / "volume.nii.gz")
    source, derived = pydicom.dcmread(next((out / "sent").rglob("*.dcm"))), pydicom.dcmread(files[0])
    identity = ("PatientName", "PatientID", "StudyInstanceUID", "AccessionNumber")
    return {
        "seconds_after_quiet": round(arrivals[-1] - sent - QUIET_S, 1),
        "images_per_series": sorted(counts.values(), reverse=True),
        "same_patient_and_study": all(source.get(key) == derived.get(key) for key in identity),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exam", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--command", default="fetal-svr")
    parser.add_argument("--vendor", choices=VENDORS, default="siemens")
    parser.add_argument(
        "--kill-after",
        type=float,
        nargs="+",
        default=[],
        help="then again for each: kill -9 this many seconds after the last image, restart, and expect the same",
    )
    options = parser.parse_args()
    trip = options.exam, options.out.resolve(), shlex.split(options.command), options.vendor
    calm = round_trip(*trip)
    for seconds in options.kill_after:
        got = round_trip(*trip, seconds, sum(calm["images_per_series"]))["images_per_series"]
        if got != calm["images_per_series"]:
            raise SystemExit(f"after a kill at {seconds} s PACS got {got}, not {calm['images_per_series']}")
    print(json.dumps(calm))
