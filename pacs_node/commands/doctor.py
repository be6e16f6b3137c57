"""`fetal-svr doctor` and `echo`: try everything that the node depends on, and say what to mend."""

from __future__ import annotations

import stat
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path

from pacs_node.commands.opening import existing_node
from pacs_node.commands.status import UNHEALTHY
from pacs_node.config import Config, FolderDestination
from pacs_node.config_file import load_config
from pacs_node.delivery import transport
from pacs_node.logs import silence_quoting_libraries
from pacs_node.net.tls import server_context
from pacs_node.status import node_status
from pacs_node.work.broker import celery_app
from reconstruction.errors import InputError


def run(options: Namespace) -> int:
    config, checks = load_config(options.config), dict[str, Callable[[], str]]()
    silence_quoting_libraries()
    if options.command == "doctor":
        checks["data folder"] = partial(_data_folder, config)
        checks["listener"] = partial(_listener, config)
        checks["broker"] = partial(_broker, config)
        checks["networks"] = partial(_networks, config)
        checks["node"] = partial(_node, options.config)
    for name in getattr(options, "names", None) or config.destinations:
        if name not in config.destinations:
            raise InputError(f"There is no destination named {name}; there are {', '.join(config.destinations)}.")
        checks[f"destination {name}"] = partial(transport.echo, config, config.destinations[name])
    failures = 0
    for name, check in checks.items():
        try:
            print(f"ok    {name}: {check()}", flush=True)
        except (InputError, OSError) as error:
            print(f"FAIL  {name}: {error}", flush=True)
            failures += 1
    return UNHEALTHY if failures else 0


def _data_folder(config: Config) -> str:
    if not config.data_dir.is_dir():
        raise InputError(f"{config.data_dir} does not exist; `fetal-svr serve` makes it.")
    if config.data_dir.stat().st_mode & stat.S_IWOTH:
        raise InputError(f"Every user may write to {config.data_dir}; run chmod 700 on it.")
    return transport.echo(config, FolderDestination(folder=config.data_dir))


def _listener(config: Config) -> str:
    listener = config.listener
    if listener.tls:
        server_context(listener.tls)
    return (
        f"{listener.ae_title} at {listener.host}:{listener.port}, {'with' if listener.tls else 'without'} TLS, "
        f"for {', '.join(listener.titles)}."
    )


def _broker(config: Config) -> str:
    if not config.broker:
        return "a file in the data folder."
    with celery_app(config).connection_for_write() as connection:
        try:
            connection.ensure_connection(max_retries=0)
        except Exception as error:  # kombu's or Redis's
            raise InputError(f"Redis does not answer: {error}") from error
    return "Redis answers."


def _networks(config: Config) -> str:
    if not config.work.queues:
        return "left to the workers on other hosts."
    from reconstruction.models import load_models

    return f"they load, on {load_models(config.device, config.weights_dir).device}."


def _node(config_path: Path) -> str:
    with existing_node(config_path) as node:
        status = node_status(node)
    if not status.healthy:
        raise InputError(" ".join(status.problems + status.warnings))
    return " ".join([f"it is working, with {status.free_bytes / 1e9:.1f} GB free.", *status.warnings])
