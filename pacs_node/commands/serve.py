"""`fetal-svr serve`: the listener and both workers, in one process group, until SIGTERM."""

from __future__ import annotations

import fcntl
import logging
import os
import signal
import threading
from argparse import Namespace
from contextlib import ExitStack
from typing import IO

from pacs_node.config_file import load_config
from pacs_node.listener import start_listener
from pacs_node.logs import describe, start_logging
from pacs_node.store import leases
from pacs_node.store.database import open_database
from pacs_node.store.files import DataFolder
from pacs_node.work.broker import POLL_S
from pacs_node.work.supervisor import Supervisor, WorkerError
from reconstruction.errors import InputError

log = logging.getLogger(__name__)

PAUSE_AFTER_ERROR_S = 5.0


def run(options: Namespace) -> int:
    config, stopping = load_config(options.config), threading.Event()
    start_logging()
    os.umask(0o077)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    folder = DataFolder(config.data_dir)
    with _locked(folder), ExitStack() as on_exit:
        database = open_database(folder.job_table)
        leases.end_all(database, refund=False)
        on_exit.callback(leases.end_all, database, refund=True)
        supervisor = Supervisor(config, database)
        on_exit.callback(supervisor.stop)
        on_exit.callback(start_listener(config, database).shutdown)
        log.info("%s is listening on %s:%d.", config.listener.ae_title, config.listener.host, config.listener.port)
        while not stopping.wait(POLL_S):
            try:
                supervisor.tick()
            except WorkerError:
                raise
            except Exception as error:  # such as a full disk, from which the node must recover by itself
                log.error("The workers could not be woken: %s", describe(error))
                stopping.wait(PAUSE_AFTER_ERROR_S)
    log.info("Stopped.")
    return 0


def _locked(folder: DataFolder) -> IO[str]:
    try:
        folder.root.mkdir(parents=True, exist_ok=True)
        lock = folder.lock.open("w")
    except OSError as error:
        raise InputError(f"data_dir {folder.root} cannot be written: {error.strerror}.") from error
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError as error:
        lock.close()
        raise InputError(
            f"Another node is already serving from {folder.root}; stop it, or choose another data_dir."
        ) from error
    return lock
