"""One Celery worker: `python -m pacs_node.work ROLE NAME RUNNING_CONFIG [QUEUE...]`. `serve` and `worker` start it."""

from __future__ import annotations

import logging
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import billiard.util
from celery import signals

from pacs_node.config import Config
from pacs_node.logs import start_logging
from pacs_node.node import Node, open_node
from pacs_node.store import leases, processes
from pacs_node.store.database import Database
from pacs_node.work.broker import DELIVERY_QUEUE, TASK, celery_app, reconstruction_queue
from pacs_node.work.pulse import repeating

log = logging.getLogger("pacs_node.work")


class Worker:
    """Works in Celery's child process: neither CUDA nor a database connection survives a fork."""

    def __init__(self, role: str, name: str, running_config: Path, queues: list[str]) -> None:
        self._role, self._name, self._running_config, self._queues = role, name, running_config, queues
        self._database: Database | None = None
        self._problem, self._for_life, self._parent = "", ExitStack(), os.getpid()

    def config(self) -> Config:
        return Config.model_validate_json(self._running_config.read_bytes())

    def start(self) -> None:
        if os.getppid() != self._parent:  # it died before Celery had tied this child's life to it
            os._exit(0)
        with _surviving_errors():
            node, holder = self._current()
            leases.end_all(node.database, holder.name, refund=False)
            if self._role == processes.RECONSTRUCT:
                from pacs_node.work import reconstruct, warm_up  # noqa: F401 (only this worker loads torch)

                self._problem = warm_up.problem_loading(node)
                if not self._problem:
                    warm_up.warm_up(node, self._queues)
            else:
                from pacs_node.work import deliver  # noqa: F401
        self._for_life.enter_context(repeating("report in", self._beat, processes.BEAT_S))

    def work(self) -> None:
        with _surviving_errors():
            node, holder = self._current()
            if self._role == processes.RECONSTRUCT:
                from pacs_node.work import reconstruct, warm_up

                self._problem = warm_up.problem_loading(node)
                if not self._problem:
                    reconstruct.reconstruct_next(node, holder, self._queues)
            else:
                from pacs_node.work import deliver

                deliver.deliver_next(node, holder)

    def _current(self) -> tuple[Node, leases.Holder]:
        config = self.config()
        self._database = self._database or open_node(config).database
        return Node(config, self._database), leases.Holder(self._name, config.work.lease_seconds)

    def _beat(self) -> None:
        processes.beat(self._current()[0].database, self._name, self._role, self._queues, self._problem)


@contextmanager
def _surviving_errors() -> Iterator[None]:
    """The job table still holds the work, and the dispatcher asks again."""
    try:
        yield
    except Exception:
        log.exception("The job table or the data folder cannot be used; the work stays due.")


def main(role: str, name: str, running_config: str, *queues: str) -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    start_logging()
    worker = Worker(role, name, Path(running_config), list(queues))
    app = celery_app(worker.config())

    @app.task(name=TASK)
    def do_due_work() -> None:
        worker.work()

    signals.setup_logging.connect(_keep_our_logging)
    signals.worker_process_init.connect(lambda **_: worker.start(), weak=False)
    # A child process is what lets Celery enforce a time limit, and survive running out of memory.
    running = app.Worker(
        hostname=name,
        queues=[reconstruction_queue(queue) for queue in queues] or [DELIVERY_QUEUE],
        pool_cls="prefork",
        concurrency=1,
        quiet=True,
        without_heartbeat=True,
        without_gossip=True,
        without_mingle=True,
    )
    running.start()
    sys.exit(running.exitcode)


def _keep_our_logging(**_: object) -> None:
    """With a receiver, Celery leaves logging alone. It has just cut its pool's logger off from ours."""
    billiard.util.get_logger().propagate = True


def _exit_with_parent() -> None:
    """The pipe closes however the parent ends. Celery's child dies with this process."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
