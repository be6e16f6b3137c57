"""`fetal-svr serve`: the listener, the workers and the console, in one process group, until SIGTERM."""

from __future__ import annotations

import logging
import os
import socket
from argparse import Namespace
from contextlib import ExitStack, suppress
from dataclasses import replace

from sqlalchemy.exc import SQLAlchemyError

from pacs_node.config import Config
from pacs_node.logs import start_logging
from pacs_node.net.listener import DicomListener
from pacs_node.node import Node, open_node
from pacs_node.store import audit, jobs, processes, retention
from pacs_node.work.broker import forget_old_messages
from pacs_node.work.children import Program
from pacs_node.work.dispatcher import Dispatcher
from pacs_node.work.host import Host, sole_use
from pacs_node.work.pulse import repeating
from pacs_node.work.reloading import ConfigWatch

log = logging.getLogger(__name__)

SWEEP_S = 600


def run(options: Namespace) -> int:
    watch = ConfigWatch(options.config)
    start_logging()
    os.umask(0o077)
    node = open_node(watch.config)
    refusal = f"Another node is already serving from {node.folder.root}; stop it, or choose another data_dir."
    with sole_use(node.folder.lock, refusal), ExitStack() as on_exit:
        host, dispatcher, listener = Host(socket.gethostname(), node, watch), Dispatcher(node), DicomListener(node)
        on_exit.callback(_leave, host)
        on_exit.callback(dispatcher.close)
        on_exit.callback(listener.shutdown)
        on_exit.enter_context(repeating("report in", lambda: _beat(host, dispatcher), processes.BEAT_S))
        on_exit.enter_context(repeating("remove old files", lambda: _tidy(host.node), SWEEP_S))
        audit.record(node.database, audit.NODE, "started")
        jobs.follow_rules(node.database, node.config)
        host.run(
            lambda: _programs(host), lambda: _reload(host, listener), lambda: dispatcher.tick(host.node, listener.inbox)
        )
    log.info("Stopped.")
    return 0


def _programs(host: Host) -> dict[str, Program]:
    config = host.node.config
    programs = host.worker(processes.RECONSTRUCT, config.work.queues) if config.work.queues else {}
    programs |= host.worker(processes.DELIVER)
    if config.console.enabled:
        programs[f"{host.name}/console"] = Program(("pacs_node.console", str(host.watch.path)), config.console)
    return programs


def _reload(host: Host, listener: DicomListener) -> None:
    def apply(config: Config) -> None:
        node = replace(host.node, config=config)
        listener.reconfigure(node)
        host.adopt(node)
        jobs.follow_rules(node.database, config)

    if changed := host.watch.poll(apply):
        audit.record(host.node.database, audit.NODE, "reloaded the configuration", detail=", ".join(changed))


def _beat(host: Host, dispatcher: Dispatcher) -> None:
    for role, problem in ((processes.LISTENER, host.watch.problem), (processes.DISPATCHER, dispatcher.problem)):
        processes.beat(host.node.database, f"{host.name}/{role}", role, problem=problem)


def _leave(host: Host) -> None:
    with suppress(SQLAlchemyError):
        for role in (processes.LISTENER, processes.DISPATCHER):
            processes.leave(host.node.database, f"{host.name}/{role}")


def _tidy(node: Node) -> None:
    if removed := retention.sweep(node):
        log.info("Removed the files of %d old exams.", removed)
    if not node.config.broker:
        forget_old_messages(node.folder)
