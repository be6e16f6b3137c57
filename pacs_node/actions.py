"""What a person may do to a job, from a command or the console. Each action is written to the audit trail."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy.orm import Session

from pacs_node.delivery import transport
from pacs_node.node import Node
from pacs_node.store import audit, jobs, outbox
from pacs_node.store.states import FINISHED, DeliveryState, State
from pacs_node.store.tables import Delivery, Job
from pacs_node.worklist import find
from reconstruction.errors import InputError

STARTS_FROM = {
    "run_now": (State.RECEIVING,),
    "run_again": (State.HELD, State.SENDING, State.FAILED, *FINISHED),
    "release": (State.HELD,),
    "reject": (State.HELD, State.FAILED, State.SET_ASIDE, State.SENDING),
    "resend": (State.SENDING, State.DELIVERED),
    "retry": (State.FAILED, State.SET_ASIDE),
}


def allowed(job: Job) -> frozenset[str]:
    return frozenset(action for action in STARTS_FROM if _obstacle(job, action) is None)


def run_now(node: Node, user: str, job_id: int) -> None:
    with _acting(node, user, "run_now", job_id) as (_, job):
        job.move(State.QUEUED, time.time())


def run_again(node: Node, user: str, job_id: int, stacks: Sequence[str] | None = None, rule: str | None = None) -> int:
    """As the exam's next version, with new UIDs. Returns its job's number."""
    if stacks is not None and not stacks:
        raise InputError("Choose at least two stacks, in different planes.")
    with _acting(node, user, "run_again", job_id, ", ".join(stacks or ())) as (session, job):
        newest = jobs.newest_version(session, job.exam) or job
        if newest.state not in STARTS_FROM["run_again"]:
            raise InputError(f"Version {newest.version} of this exam is {newest.state} (job {newest.id}); wait for it.")
        again = jobs.next_version(newest)
        again.chosen, again.rule = [audit.plain(name) for name in stacks] if stacks else None, job.rule
        _queue(node, again, rule)
        session.add(again)
        session.flush()
        audit.add(session, user, "started", again.id, f"from job {job_id}")
        return again.id


def release(node: Node, user: str, job_id: int) -> None:
    """This also settles a doubt about the patient's identity, in this job's favour."""
    with _acting(node, user, "release", job_id) as (session, job):
        job.reason, job.doubt = job.reason.removeprefix(job.doubt).strip(), ""
        outbox.send_volume(session, job)


def reject(node: Node, user: str, job_id: int, why: str = "") -> None:
    with _acting(node, user, "reject", job_id, why) as (_, job):
        outbox.cancel_volume(job)
        job.move(State.REJECTED)


def resend(node: Node, user: str, job_id: int, destination: str | None = None) -> None:
    """The stored series with their UIDs, at once: to one destination, which may be a new one, or to all of its own."""
    if destination is not None and destination not in node.config.destinations:
        raise InputError(f"There is no destination named {destination}.")
    with _acting(node, user, "resend", job_id, destination or "") as (_, job):
        for name in [destination] if destination else job.send_to:
            waiting = [one for one in job.deliveries if (one.destination, one.notice) == (name, None) and one.due_at]
            for delivery in waiting:
                if delivery.lease is None:
                    delivery.move(DeliveryState.PENDING, time.time())
            if not waiting:
                job.deliveries.append(Delivery(destination=name, due_at=time.time()))
            job.send_to = list(dict.fromkeys([*job.send_to, name]))
        if job.state == State.DELIVERED:
            job.move(State.SENDING)


def retry(node: Node, user: str, job_id: int, rule: str | None = None) -> None:
    with _acting(node, user, "retry", job_id, rule or "") as (_, job):
        job.attempts, job.reason = 0, ""
        _queue(node, job, rule)


def echo(node: Node, user: str, name: str) -> str:
    """Raises `DeliveryError` unless the destination answers."""
    if name not in node.config.destinations:
        raise InputError(f"There is no destination named {name}; there are {', '.join(node.config.destinations)}.")
    audit.record(node.database, user, "echo", detail=name)
    return transport.echo(node.config, node.config.destinations[name])


def _queue(node: Node, job: Job, rule: str | None) -> None:
    if rule is not None and node.config.rule_named(rule) is None:
        raise InputError(f"There is no rule named {rule}.")
    jobs.follow(job, node.config.rule_named(rule or job.rule), node.config.rules)
    job.move(State.QUEUED, time.time())


def _obstacle(job: Job, action: str) -> str | None:
    if job.state not in STARTS_FROM[action]:
        return f"Job {job.id} is {job.state}, not {' or '.join(STARTS_FROM[action])}."
    if job.purged_at or (action == "resend" and job.result is None):
        return f"The files of job {job.id} were removed by age; send or fetch the exam, and run it again."
    if action == "resend" and job.doubt:
        return f"{job.doubt} Run the right one again, and release it."
    return None


@contextmanager
def _acting(node: Node, user: str, action: str, job_id: int, detail: str = "") -> Iterator[tuple[Session, Job]]:
    with node.database.begin() as session:
        job = find(session, job_id)
        if obstacle := _obstacle(job, action):
            raise InputError(obstacle)
        yield session, job
        audit.add(session, user, action.replace("_", " "), job_id, detail)
