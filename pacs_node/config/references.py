"""Mistakes that no setting shows by itself."""

from __future__ import annotations

from collections.abc import Iterator

from pacs_node.config import Config, Destination, FolderDestination, Rule

Place = tuple[str | int, ...]


def broken_references(config: Config) -> Iterator[tuple[Place, str]]:
    if bool(config.database) != bool(config.broker):
        yield ("database" if config.database else "broker",), "set both database and broker, or neither"
    if config.console.enabled and config.console.port == config.listener.port:
        yield ("console", "port"), "the listener has this port; choose another"
    for name, destination in config.destinations.items():
        if isinstance(destination, FolderDestination) and destination.folder.is_relative_to(config.data_dir):
            yield ("destinations", name, "folder"), "this lies in data_dir, which is the node's own; choose another"
        if isinstance(destination, Destination) and destination.commitment:
            title = destination.ae_title
            if title not in config.listener.titles:
                yield ("destinations", name, "commitment"), f"{title} calls back; add it to listener.callers"
    for number, rule in enumerate(config.rules):
        for place, text in _of_rule(config, rule):
            yield ("rules", number, *place), text


def _of_rule(config: Config, rule: Rule) -> Iterator[tuple[Place, str]]:
    if config.rule_named(rule.name) is not rule:
        yield ("name",), f"another rule is named {rule.name}; rename one"
    for name in sorted(set(rule.send_to) - set(config.destinations)):
        yield ("send_to",), f"{name} is not under destinations; add it there or correct the name"
    for title in sorted(set(rule.match.callers) - set(config.listener.titles)):
        yield ("match", "callers"), f"{title} is not under listener.callers, so it can never call; add it there"
    for title in sorted(set(rule.match.called) - set(config.listener.called_titles)):
        yield ("match", "called"), f"the node does not answer to {title}; add it to listener.aliases"
    if rule.queue not in config.work.queues and not config.broker:
        yield ("queue",), f"no worker takes the queue {rule.queue}; add it to work.queues"
    if rule.deadline_seconds < rule.quiet_seconds:
        yield ("quiet_seconds",), f"this is over deadline_seconds ({rule.deadline_seconds:g}); raise that too"
    if not rule.outputs.planes:
        yield ("outputs", "planes"), "name at least one plane"
