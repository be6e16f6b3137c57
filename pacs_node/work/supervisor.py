"""Keeps one worker running for each queue, and wakes it when the job table has work that is due."""

from __future__ import annotations

import logging
import subprocess
import sys
import time
from collections import Counter

from pacs_node.config import Config
from pacs_node.store import leases
from pacs_node.store.database import Database
from pacs_node.store.files import DataFolder
from pacs_node.store.tables import Delivery, Job
from pacs_node.work.broker import DELIVER, RECONSTRUCT, celery_app

log = logging.getLogger(__name__)

WAKE_AGAIN_S = 10.0
"""A message that was lost costs this long."""
RESTART_PAUSE_S = 5.0
MOST_FALSE_STARTS = 3
"""A worker that fails this often in a row as it starts never will start."""


class WorkerError(ChildProcessError):
    """The node must stop: taking exams that it cannot process would be failing silently."""


class Supervisor:
    def __init__(self, config: Config, database: Database) -> None:
        self._config, self._database, folder = config, database, DataFolder(config.data_dir)
        for leftover in folder.root.glob(
            f"{folder.broker.name}*"
        ):  # old messages say nothing that the job table does not
            leftover.unlink()
        self._app = celery_app(folder)
        with self._app.connection_for_write() as connection:
            for queue in self._app.conf.task_queues:  # before the workers race to do it
                queue(connection.default_channel).declare()
        self._workers: dict[str, subprocess.Popen[bytes]] = {}
        self._started_at: dict[str, float] = {}
        self._false_starts = Counter[str]()
        self._woken: dict[str, tuple[object, float]] = {}

    def tick(self) -> None:
        with self._database.begin() as session:
            due = {RECONSTRUCT: leases.next_due(session, Job), DELIVER: leases.next_due(session, Delivery)}
        for queue, work in due.items():
            self._keep_running(queue)
            if work is not None:
                self._wake(queue, (work.id, work.due_at))

    def stop(self) -> None:
        for worker in self._workers.values():
            worker.communicate()  # closes its standard input, which ends it

    def _wake(self, queue: str, work: object) -> None:
        last_work, last_at = self._woken.get(queue, (None, 0.0))
        if work != last_work or time.monotonic() - last_at > WAKE_AGAIN_S:
            self._woken[queue] = work, time.monotonic()
            self._app.send_task(queue, queue=queue)

    def _keep_running(self, queue: str) -> None:
        if worker := self._workers.get(queue):
            age_s = time.monotonic() - self._started_at[queue]
            if worker.poll() is None or age_s < RESTART_PAUSE_S:
                return
            self._false_starts[queue] = (
                self._false_starts[queue] + 1 if worker.returncode > 0 and age_s < 2 * RESTART_PAUSE_S else 0
            )
            if self._false_starts[queue] >= MOST_FALSE_STARTS:
                raise WorkerError(f"The {queue} worker cannot start; its error is in the log above.")
            worker.communicate()
            log.warning("The %s worker ended with code %d, and is started again.", queue, worker.returncode)
        worker = self._workers[queue] = subprocess.Popen(
            [sys.executable, "-P", "-m", "pacs_node.work", queue], stdin=subprocess.PIPE, bufsize=0
        )
        self._started_at[queue] = time.monotonic()
        assert worker.stdin is not None
        worker.stdin.write(self._config.model_dump_json().encode() + b"\n")
