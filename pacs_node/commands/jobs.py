"""`fetal-svr jobs` and `audit`."""

from __future__ import annotations

import json
from argparse import Namespace
from datetime import datetime

from pacs_node import worklist
from pacs_node.commands.opening import existing_node
from pacs_node.node import Node
from pacs_node.store import audit
from pacs_node.store.tables import Job


def run(options: Namespace) -> int:
    with existing_node(options.config) as node:
        if options.command == "audit":
            job_id = options.job and worklist.detail(node, None, options.job).job.id
            for event in reversed(audit.events(node.database, job_id, limit=options.last)):
                print(_moment(event.at), f"job {event.job_id or '-'}", event.user, event.action, event.detail, sep="  ")
            return 0
        jobs = worklist.search(node, options.search, options.state or (), limit=options.last).jobs
        if options.json:
            print(json.dumps([_facts(node, job) for job in jobs], indent=1))
        else:
            print("\n".join(_describe(node, job) for job in jobs) or "There is no such job.")
    return 0


def _facts(node: Node, job: Job) -> dict[str, object]:
    """Without the patient, since this output tends to end up in logs and tickets."""
    names = (
        "id",
        "version",
        "state",
        "rule",
        "verdict",
        "reason",
        "doubt",
        "caller",
        "images",
        "attempts",
        "received_at",
    )
    deliveries = [
        {"notice": bool(one.notice)}
        | {name: getattr(one, name) for name in ("destination", "state", "attempts", "reason")}
        for one in job.deliveries
    ]
    result = str(node.folder.result(job.result)) if job.result else None
    return {name: getattr(job, name) for name in names} | {"result": result, "deliveries": deliveries}


def _describe(node: Node, job: Job) -> str:
    heading = f"{job.id:>5}  {_moment(job.received_at)}  {job.state:<14}  verdict {job.verdict or '-':<6}"
    heading += f"  version {job.version}  {job.images} images from {job.caller}  rule {job.rule or '-'}"
    notes = [
        f"ALERT: {job.doubt}" if job.doubt else "",
        job.reason.removeprefix(job.doubt).strip(),
        *(
            f"{'notice' if one.notice else 'volume'} to {one.destination}: {one.state}  {one.reason}".strip()
            for one in job.deliveries
        ),
        str(node.folder.result(job.result)) if job.result else "",
    ]
    return "\n       ".join([heading, *filter(None, notes)])


def _moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).strftime("%Y-%m-%d %H:%M:%S")
