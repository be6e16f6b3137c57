"""`fetal-svr config check` and `config try`."""

from __future__ import annotations

from argparse import Namespace

from pacs_node import dry_run
from pacs_node.config import Config
from pacs_node.config_file import load_config
from pacs_node.logs import silence_quoting_libraries
from pacs_node.net.tls import client_context, server_context
from reconstruction.errors import InputError


def run(options: Namespace) -> int:
    config = load_config(options.config)
    if options.action == "try":
        _try_rules(config, options)
        return 0
    if config.listener.tls:
        server_context(config.listener.tls)
    for destination in config.destinations.values():
        if tls := getattr(destination, "tls", None):
            client_context(tls)
    if options.json:
        print(config.model_dump_json(indent=1, exclude={"database", "broker"}))  # those may hold passwords
    else:
        print(f"{options.config} is valid.")
        for rule in config.rules:
            print(f"Rule {rule.name} sends to {', '.join(config.destinations[name].address for name in rule.send_to)}.")
    return 0


def _try_rules(config: Config, options: Namespace) -> None:
    silence_quoting_libraries()
    if absent := [path for path in options.inputs if not path.exists()]:
        raise InputError(f"{absent[0]} does not exist.")
    paths = sorted({one for path in options.inputs for one in (path, *path.rglob("*")) if one.is_file()})
    caller, called = options.caller or config.listener.titles[0], options.called or config.listener.ae_title
    if called not in config.listener.called_titles:
        raise InputError(f"The node does not answer to {called}; add it to listener.aliases.")
    if not (routings := dry_run.on_files(config, paths, caller, called)):
        raise InputError(f"There is no DICOM exam among the {len(paths)} files.")
    for number, routing in enumerate(routings, 1):
        outcome = routing.reason or f"A volume would go to {', '.join(routing.send_to)}."
        print(f"Exam {number}, from {caller} to {called}: rule {routing.rule or '-'}. {outcome}")
        for series in routing.series:
            use = f"not used, because {series.reason}" if series.reason else "used"
            print(f"  series {series.number} ({series.description}, {series.images} images): {use}")
