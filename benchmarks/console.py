"""Times the console's worklist over HTTP, with a job table of 10,000 exams. The target is 200 ms.

python benchmarks/console.py [--exams N] [--repeats N]
"""

from __future__ import annotations

import argparse
import gc
import random
import re
import secrets
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import httpx

from pacs_node.config_file import load_config
from pacs_node.console import users
from pacs_node.console.views.worklist import PAGE_ROWS
from pacs_node.loopback import HOST, free_port, wait_for_port
from pacs_node.node import Node, open_node
from pacs_node.store.tables import AuditEvent, Delivery, Job

TARGET_MS = 200
CONFIG = """\
data_dir: data
listener: {{callers: [SCANNER]}}
console: {{port: {port}}}
destinations: {{pacs: {{ae_title: PACS, host: 127.0.0.1, port: 4242}}}}
rules: [{{name: fetal-brain, send_to: [pacs]}}]
"""
STATES = {"delivered": 85, "set_aside": 8, "held": 4, "rejected": 2, "failed": 1}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--exams", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=40)
    options, port, password = parser.parse_args(), free_port(), secrets.token_hex()
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "node.yaml")).write_text(CONFIG.format(port=port))
        node = open_node(load_config(path))
        users.add(node.database, "benchmark", "reader", "reader", password)
        fill(node, options.exams)
        gc.freeze()  # this process's own pauses are not the console's
        with (
            subprocess.Popen([sys.executable, "-m", "pacs_node.console", path], stdin=subprocess.PIPE) as console,
            httpx.Client(base_url=f"http://{HOST}:{port}", trust_env=False, follow_redirects=True) as client,
        ):
            wait_for_port(port, console)
            page = client.post("/login", data={"name": "reader", "password": password} | token(client.get("/login")))
            search = {"every exam": "phantom", "one exam": f"P{options.exams // 2:07}", "no exam": "nobody"}
            cases: dict[str, Callable[[], httpx.Response]] = {
                "first page": partial(client.get, "/"),
                "last page": partial(client.get, f"/?page={max(options.exams // PAGE_ROWS, 1)}"),
                "held exams": partial(client.get, "/?show=held"),
                **{
                    f"search, {name}": partial(client.post, "/search", data={"text": text} | token(page))
                    for name, text in search.items()
                },
            }
            print(f"{options.exams:,} exams, {options.repeats} requests each; ms until the whole page has arrived")
            print(f"{'':<20}{'rows':>6}{'median':>8}{'95%':>8}{'most':>8}")
            worst_ms = max(measure(name, ask, options.repeats) for name, ask in cases.items())
    print(f"The slowest request took {worst_ms:.0f} ms; the target is {TARGET_MS} ms.")
    return int(worst_ms > TARGET_MS)


def fill(node: Node, exams: int) -> None:
    states = random.Random(0).choices(list(STATES), list(STATES.values()), k=exams)
    with node.database.begin() as session:
        for number, state in enumerate(states, 1):
            at = time.time() - 3600 * (exams - number)
            job = Job(id=number, exam=f"{number:032x}", study=f"{number:032x}", version=1, state=state, received_at=at)
            job.patient_name, job.patient_id, job.accession = f"PHANTOM^{number}", f"P{number:07}", f"A{number:08}"
            job.study_description, job.caller, job.images = "MR fetal brain", "SCANNER", 180
            job.deliveries = [Delivery(destination="pacs", state="delivered", delivered_at=at)]
            session.add(job)
        session.flush()
        session.add_all(AuditEvent(at=0, user="reader", action="viewed", job_id=1 + n // 5) for n in range(5 * exams))


def token(page: httpx.Response) -> dict[str, str]:
    return {"csrf": re.findall(r'name="csrf" value="(.*?)"', page.raise_for_status().text)[0]}


def measure(name: str, ask: Callable[[], httpx.Response], repeats: int) -> float:
    times_ms = []
    for _ in range(repeats):
        start = time.perf_counter()
        page = ask().raise_for_status().text
        times_ms.append(1000 * (time.perf_counter() - start))
    rows, high_ms = page.count('id="job-'), statistics.quantiles(times_ms, n=20, method="inclusive")[-1]
    print(f"{name:<20}{rows:>6}{statistics.median(times_ms):>8.0f}{high_ms:>8.0f}{max(times_ms):>8.0f}")
    return max(times_ms)


if __name__ == "__main__":
    sys.exit(main())
