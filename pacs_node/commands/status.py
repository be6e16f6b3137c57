"""`fetal-svr status`."""

from __future__ import annotations

import json
from argparse import Namespace

from pacs_node.commands.opening import existing_node
from pacs_node.status import node_status

UNHEALTHY = 1


def run(options: Namespace) -> int:
    with existing_node(options.config) as node:
        status = node_status(node)
    names = [process.name for process in status.processes]
    if options.json:
        print(json.dumps(vars(status) | {"healthy": status.healthy, "processes": names}, indent=1))
    else:
        print("The node is working." if status.healthy else "The node is not working.")
        for label, lines in (("Problem", status.problems), ("Warning", status.warnings)):
            for line in lines:
                print(f"{label}: {line}")
        print(f"Running: {', '.join(names) or 'nothing'}")
        print(f"Jobs: {_counts(status.jobs)}\nUndelivered: {_counts(status.undelivered)}")
        print(f"Free space: {status.free_bytes / 1e9:.1f} GB")
    return 0 if status.healthy else UNHEALTHY


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.items() if count) or "none"
