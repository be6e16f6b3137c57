"""kill -9 at random moments: python -m benchmarks.kills [--kills N] [--seed N] [--several-hosts].

Exams overlap, and the kills take turns among receiving, reconstructing and sending. Each hits a whole process group, or
one process of the stage. With --several-hosts the job table is in PostgreSQL, the broker is Redis, and a separate
`fetal-svr worker` reconstructs. The exit code is 0 if every exam reached PACS once and whole.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import signal
import tempfile
import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
from sqlalchemy import select

from pacs_node.store import audit
from pacs_node.store.tables import Delivery, Job
from tests.helpers import wait_for
from tests.node import ledger
from tests.node.peers import storescp
from tests.node.site import CHEAP_RULE, Site, new_site, small_exam, stop

LONGEST_DELAY_S = {"receiving": 0.3, "reconstructing": 1.0, "sending": 0.15}
"""About how long each stage takes for the small exam."""
EXAMS_A_ROUND = 2
VICTIMS = ("group", "parent", "worker")
"""Everything on that host; `serve` or Celery's main process; the process that does the stage's work."""


class Trial:
    def __init__(self, site: Site, template: list[Path], senders: ThreadPoolExecutor) -> None:
        self.site, self.template, self.senders = site, template, senders
        self.exams: list[ledger.Sent] = []
        self.transfers: list[Future[None]] = []
        self.commands = {"serve": site.start("serve")}
        if site.config.broker:
            wait_for(site.folder.lock.exists)
            self.commands["worker"] = site.start("worker")

    def send_another(self) -> None:
        self.exams.append(ledger.prepare(self.template, self.site.path.parent, len(self.exams)))
        self.transfers.append(self.senders.submit(ledger.send_until_acknowledged, self.site, self.exams[-1]))

    def under_way(self, stage: str, since: float) -> bool:
        """Work that a killed process left behind does not count."""
        since += self.site.config.work.lease_seconds
        query = {
            "receiving": select(Job.id).where(Job.state == "receiving", Job.images < len(self.template)),
            "reconstructing": select(Job.id).where(Job.lease.is_not(None), Job.due_at > since),
            "sending": select(Delivery.id).where(Delivery.lease.is_not(None), Delivery.due_at > since),
        }[stage]
        with self.site.database.read() as session:
            return session.scalar(query.limit(1)) is not None

    def unfinished(self, *states: str) -> bool:
        return not all(one.done() for one in self.transfers) or any(job.state in states for job in self.site.jobs())

    def reach(self, stage: str, rng: random.Random, since: float) -> None:
        before = {"receiving": (), "reconstructing": ("receiving", "queued", "reconstructing")}
        deadline, looked_at = time.monotonic() + 300, 0.0
        while time.monotonic() < deadline:
            if self.under_way(stage, since):
                time.sleep(rng.uniform(0, LONGEST_DELAY_S[stage]))
                if self.under_way(stage, since):
                    return
            if time.monotonic() - looked_at > 0.5:
                looked_at = time.monotonic()
                if not self.unfinished(*before.get(stage, (*before["reconstructing"], "sending"))):
                    self.send_another()
            time.sleep(0.02)
        raise TimeoutError(f"No exam got as far as {stage}; see {self.site.log}.")

    def kill(self, stage: str, victim: str) -> None:
        name = "worker" if stage == "reconstructing" and "worker" in self.commands else "serve"
        command = self.commands[name]
        if victim != "group" and stage != "receiving":
            role = "reconstruct" if stage == "reconstructing" else "deliver"
            parent = next(one for one in psutil.Process(command.pid).children() if role in one.cmdline())
            (parent if victim == "parent" else parent.children()[0]).kill()
            return
        (os.killpg if victim == "group" else os.kill)(command.pid, signal.SIGKILL)
        command.wait()
        self.commands[name] = self.site.start(name)  # as systemd would


def run(folder: Path, template: list[Path], kills: int, seed: int, several_hosts: bool) -> dict[str, object]:
    rng, tally, killed_at = random.Random(seed), Counter[str](), 0.0
    settings = {"rules": [CHEAP_RULE], "work": {"queues": [] if several_hosts else ["default"]}}
    with (
        new_site(folder, several_hosts, **settings) as site,
        storescp(folder / "pacs", site.pacs_port),
        ThreadPoolExecutor() as senders,
    ):
        trial = Trial(site, template, senders)
        try:
            for number in range(kills):
                stage = list(LONGEST_DELAY_S)[number % 3]
                victim = rng.choice(VICTIMS[:2] if stage == "receiving" else VICTIMS)
                if stage == "receiving":
                    for _ in range(EXAMS_A_ROUND):
                        trial.send_another()
                trial.reach(stage, rng, killed_at)
                trial.kill(stage, victim)
                killed_at = time.time()
                tally[f"{stage}, {victim}"] += 1
            for transfer in trial.transfers:
                transfer.result()
            with suppress(AssertionError):  # what is left over shows as a fault
                wait_for(site.is_idle, 240 + 30 * len(trial.exams))
        finally:
            for command in trial.commands.values():
                stop(command)
        return {
            "kills": dict(sorted(tally.items())),
            "exams": len(trial.exams),
            "reconstructions_repeated": sum(job.attempts - 1 for job in site.jobs())
            + sum(event.action == "interrupted" for event in audit.events(site.database, limit=10**6)),
            "deliveries_repeated": sum(one.attempts - 1 for job in site.jobs() for one in job.deliveries),
            "faults": ledger.faults(site, trial.exams, folder / "pacs") + ledger.leaks(site.log.read_bytes()),
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--several-hosts", action="store_true")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="work in this new folder, and leave it")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = (options.keep or Path(scratch)).resolve()
        result = run(work, small_exam(work / "template"), options.kills, options.seed, options.several_hosts)
    print(json.dumps(result))
    raise SystemExit(bool(result["faults"]))
