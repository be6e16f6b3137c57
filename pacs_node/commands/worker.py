"""`fetal-svr worker`: reconstructs for a node that runs on another host, until SIGTERM."""

from __future__ import annotations

import os
import re
import socket
from argparse import Namespace
from dataclasses import replace

from pacs_node.config import Config
from pacs_node.logs import start_logging
from pacs_node.node import open_node
from pacs_node.store import processes
from pacs_node.store.files import DataFolder
from pacs_node.work.host import Host, sole_use
from pacs_node.work.reloading import ConfigWatch
from reconstruction.errors import InputError


def run(options: Namespace) -> int:
    watch = ConfigWatch(options.config)
    _check(watch.config, options)
    start_logging()
    os.umask(0o077)

    def here(config: Config) -> Config:
        return config.model_copy(update={"device": options.device}) if options.device else config

    node, name = open_node(here(watch.config)), f"{socket.gethostname()}-{options.name}"
    with sole_use(node.folder.root / f"{name}.lock", f"{name} is already running; give this one another --name."):
        host = Host(name, node, watch)

        def reload() -> None:
            watch.poll(lambda config: host.adopt(replace(host.node, config=here(config))))

        host.run(lambda: host.worker(processes.RECONSTRUCT, options.queue or _queues(host.node.config)), reload)
    return 0


def _queues(config: Config) -> list[str]:
    return sorted({rule.queue for rule in config.rules})


def _check(config: Config, options: Namespace) -> None:
    if not config.broker:
        raise InputError(f"A separate worker needs Redis and PostgreSQL; set broker and database in {options.config}.")
    if not DataFolder(config.data_dir).lock.exists():
        raise InputError(f"No node has served from {config.data_dir}; mount the shared folder, or start `serve` first.")
    if not re.fullmatch(r"[\w-]{1,32}", options.name):
        raise InputError("--name takes up to 32 letters, digits, - and _.")
    if unknown := sorted(set(options.queue or ()) - set(_queues(config))):
        raise InputError(f"No rule uses the queue {unknown[0]}; the rules use {', '.join(_queues(config))}.")
