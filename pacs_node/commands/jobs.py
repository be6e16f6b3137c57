"""`fetal-svr jobs`, `release` and `retry`."""

from __future__ import annotations

from argparse import Namespace
from datetime import datetime

from pacs_node.config_file import load_config
from pacs_node.store import jobs
from pacs_node.store.database import open_database
from pacs_node.store.files import DataFolder
from pacs_node.store.tables import Job
from reconstruction.errors import InputError


def run(options: Namespace) -> int:
    config = load_config(options.config)
    folder = DataFolder(config.data_dir)
    if not folder.job_table.exists():
        raise InputError(f"{folder.root} has no job table yet; start `fetal-svr serve` first.")
    database = open_database(folder.job_table)
    if options.command == "release":
        jobs.release(database, options.job)
        print(f"Job {options.job} is released, and the node will send it.")
    elif options.command == "retry":
        if options.rule and config.rule_named(options.rule) is None:
            raise InputError(f"{options.config} has no rule named {options.rule}.")
        jobs.retry(database, options.job, options.rule)
        print(f"Job {options.job} is queued again.")
    else:
        print(
            "\n".join(_describe(job, folder) for job in jobs.newest(database, options.last))
            or "No exam has arrived yet."
        )
    return 0


def _describe(job: Job, folder: DataFolder) -> str:
    received = datetime.fromtimestamp(job.received_at).strftime("%Y-%m-%d %H:%M:%S")
    heading = f"{job.id:>5}  {received}  {job.state:<14}  verdict {job.verdict or '-':<6}"
    heading += f"  version {job.version}  rule {job.rule or '-'}"
    notes = [
        job.reason,
        *(delivery.reason for delivery in job.deliveries),
        str(folder.result(job.result)) if job.result else "",
    ]
    return "\n       ".join([heading, *filter(None, notes)])
