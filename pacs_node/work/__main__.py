"""One Celery worker for one queue. `serve` starts it, and sends the configuration as a line on standard input."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable
from functools import cache, partial

from celery import signals

from pacs_node.config import Config
from pacs_node.logs import start_logging
from pacs_node.store.database import open_database
from pacs_node.store.files import DataFolder
from pacs_node.work.broker import DELIVER, celery_app
from pacs_node.work.deliver import deliver_next


def main(queue: str) -> None:
    config = Config.model_validate_json(sys.stdin.readline())
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    start_logging()
    app, prepared = celery_app(DataFolder(config.data_dir)), cache(partial(_prepare, queue, config))

    @app.task(name=queue)
    def do_due_work() -> None:
        prepared()()

    signals.setup_logging.connect(lambda **_: None, weak=False)  # tells Celery to leave logging alone
    signals.worker_process_init.connect(lambda **_: prepared(), weak=False)
    # A child process is what lets Celery enforce a time limit, and survive running out of memory.
    app.Worker(
        queues=[queue],
        pool_cls="prefork",
        concurrency=1,
        quiet=True,
        without_heartbeat=True,
        without_gossip=True,
        without_mingle=True,
    ).start()


def _prepare(queue: str, config: Config) -> Callable[[], None]:
    """Runs in the child: neither CUDA nor an SQLite connection survives a fork."""
    database = open_database(DataFolder(config.data_dir).job_table)
    if queue == DELIVER:
        return partial(deliver_next, config, database)
    from pacs_node.work import reconstruct  # only this worker loads torch

    reconstruct.warm_up(config)
    return partial(reconstruct.reconstruct_next, config, database)


def _exit_with_parent() -> None:
    """The pipe closes however `serve` ends. Celery's children die with this process."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1])
