#!/usr/bin/env python3
"""Run `fetal-svr reconstruct` on the acceptance suite and print its scores beside SVRTK's."""

from __future__ import annotations

import argparse
import csv
import json
import os
import shlex
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from make_case import KINDS, make_case
from scipy import ndimage
from score import score

HERE = Path(__file__).resolve().parent
COLUMNS = [
    "psnr",
    "over_svrtk_db",
    "ssim",
    "mae_mm",
    "mae_degrees",
    "slices_lost_percent",
    "off_standard_degrees",
    "worst_spot",
    "lesion_contrast_worst",
    "warm_s",
    "cold_s",
    "peak_mb",
    "warm_speedup",
    "cold_speedup",
    "verdict",
]


def yardstick_seconds() -> float:
    """A fixed piece of interpolation, which scales SVRTK's recorded times to this machine."""
    rng = np.random.default_rng(0)
    volume, points = rng.random((64, 64, 64)), rng.uniform(0, 63, (3, 2_000_000))
    times = []
    for _ in range(5):
        start = time.perf_counter()
        ndimage.map_coordinates(volume, points, order=1)
        times.append(time.perf_counter() - start)
    return min(times)


def reconstruct(command: list[str], case: Path, out: Path, flags: list[str]) -> dict:
    shutil.rmtree(out, ignore_errors=True)
    start = time.perf_counter()
    arguments = ["reconstruct", case / "stacks", "--out", out, *flags]
    process = subprocess.Popen([*command, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    cold_s = time.perf_counter() - start
    if (code := os.waitstatus_to_exitcode(status)) not in (0, 3):
        raise SystemExit(f"{case.name}: fetal-svr exited with {code}")
    report = json.loads((out / "report.json").read_text())
    return {
        "cold_s": cold_s,
        "warm_s": report["seconds"]["total"],
        "peak_mb": usage.ru_maxrss // 1024,
        "verdict": report["verdict"],
        "axes": report["axes"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other flags are passed on to fetal-svr.", allow_abbrev=False
    )
    parser.add_argument("--command", default="fetal-svr")
    parser.add_argument("--suite", type=Path, default=HERE / "suite.tsv")
    parser.add_argument("--volumes", type=Path, required=True, help="the folder of the true brains in suite.tsv")
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "fetal-svr-suite")
    parser.add_argument("--only", default="", help="cases whose name starts with this")
    parser.add_argument(
        "--reseed", type=int, default=0, help="draw fresh motion and noise; SVRTK's scores then do not apply"
    )
    parser.add_argument("--no-masks", action="store_true", help="the product finds the brain itself, as the node does")
    parser.add_argument("--json", type=Path, help="also write the rows here")
    options, flags = parser.parse_known_args()

    peer = json.loads((HERE / "svrtk.json").read_text())
    machine = yardstick_seconds() / peer["yardstick_s"]
    rows = {}
    print("case", *COLUMNS, sep="\t")
    for entry in csv.DictReader(options.suite.read_text().splitlines(), delimiter="\t"):
        name, seed = entry["case"], int(entry["seed"]) + 1000 * options.reseed
        if not name.startswith(options.only):
            continue
        case = options.work / f"{entry['volume']}-{entry['kind']}-{seed}"
        if not (case / "truth/truth.json").exists():
            make_case(options.volumes / f"{entry['volume']}.nii.gz", KINDS[entry["kind"]], case, seed)
        masks = [] if options.no_masks else ["--masks", str(case / "masks")]
        row = reconstruct(shlex.split(options.command), case, case / "result", masks + flags) | score(
            case, case / "result"
        )
        if svrtk := peer["cases"].get(name):
            row |= {f"{start}_speedup": machine * svrtk["wall_s"] / row[f"{start}_s"] for start in ("warm", "cold")}
            if not options.reseed:
                row["over_svrtk_db"] = row["psnr"] - svrtk["psnr"]
        rows[name] = row
        print(
            name, *(f"{v:.3f}" if isinstance(v := row.get(c, "-"), float) else v for c in COLUMNS), sep="\t", flush=True
        )

    for column in ("psnr", "over_svrtk_db", "ssim", "warm_speedup", "cold_speedup"):
        if values := [row[column] for row in rows.values() if column in row]:
            mean = np.exp(np.mean(np.log(values))) if "speedup" in column else np.mean(values)
            print(f"{column}: mean {mean:.3f}, worst {min(values):.3f}")
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1))


if __name__ == "__main__":
    main()
