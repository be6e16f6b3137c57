"""Everything that happens to a job. Each function is one transaction."""

from __future__ import annotations

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from pacs_node.config import QUIET_SECONDS, Rule
from pacs_node.store import leases
from pacs_node.store.database import Database
from pacs_node.store.states import State
from pacs_node.store.tables import Delivery, Instance, Job
from reconstruction.errors import InputError
from reconstruction.result import Verdict

MOST_ATTEMPTS = 3
PAUSE_AFTER_ERROR_S = 10.0


@dataclass(frozen=True)
class Arrival:
    exam: str
    digest: str
    rules: Collection[str]
    """The names of the rules that it matches."""
    usable: bool
    """Whether it could change a reconstruction."""


def record_arrival(database: Database, arrival: Arrival, rules: Sequence[Rule]) -> None:
    """Restart the exam's quiet timer. A resend changes nothing, nor does a late report or our own output."""
    with database.begin() as session:
        if session.get(Instance, (arrival.exam, arrival.digest)):
            return
        job = session.scalars(select(Job).where(Job.exam == arrival.exam).order_by(Job.version.desc()).limit(1)).first()
        if job is None or (job.state != State.RECEIVING and arrival.usable):
            version, earlier_rule = (job.version + 1, job.rule) if job else (1, None)
            job = Job(
                exam=arrival.exam, version=version, rule=earlier_rule, state=State.RECEIVING, received_at=time.time()
            )
            session.add(job)
        if job.state == State.RECEIVING:
            rule = next((rule for rule in rules if rule.name in arrival.rules or rule.name == job.rule), None)
            job.rule, job.due_at = (
                rule.name if rule else None,
                time.time() + (rule.quiet_seconds if rule else QUIET_SECONDS),
            )
        session.add(Instance(exam=arrival.exam, digest=arrival.digest, version=job.version))


def claim(database: Database) -> Job | None:
    with database.begin() as session:
        while job := leases.next_due(session, Job):
            if job.state == State.RECONSTRUCTING:
                job.move(State.QUEUED)
                job.reason = "The worker died or ran out of time; check the host's memory."
            if job.attempts < MOST_ATTEMPTS:
                job.move(State.RECONSTRUCTING)
                leases.take(job)
                return job
            job.move(State.FAILED)
        return None


def digests(database: Database, job: Job) -> Sequence[str]:
    with database.begin() as session:
        return session.scalars(
            select(Instance.digest).where(Instance.exam == job.exam, Instance.version <= job.version)
        ).all()


def record_result(database: Database, claimed: Job, result: str, verdict: Verdict, destinations: Sequence[str]) -> None:
    with database.begin() as session:
        if job := leases.still_held(session, claimed):
            job.result, job.verdict, job.reason = result, verdict.grade, " ".join(verdict.reasons)
            job.deliveries = [Delivery(destination=name) for name in dict.fromkeys(destinations)]
            if verdict.grade == "pass":
                _start_sending(job)
            else:
                job.move(State.HELD)


def record_set_aside(database: Database, claimed: Job, reason: str) -> None:
    with database.begin() as session:
        if job := leases.still_held(session, claimed):
            job.move(State.SET_ASIDE)
            job.reason = reason


def record_error(database: Database, claimed: Job, reason: str) -> None:
    with database.begin() as session:
        if job := leases.still_held(session, claimed):
            job.move(State.QUEUED, time.time() + PAUSE_AFTER_ERROR_S)
            job.reason = reason


def release(database: Database, number: int) -> None:
    with database.begin() as session:
        _start_sending(_in_state(session, number, State.HELD))


def retry(database: Database, number: int, rule: str | None = None) -> None:
    with database.begin() as session:
        job = _in_state(session, number, State.FAILED, State.SET_ASIDE)
        job.move(State.QUEUED, time.time())
        job.attempts, job.reason, job.rule = 0, "", rule or job.rule


def newest(database: Database, count: int) -> Sequence[Job]:
    with database.begin() as session:
        return session.scalars(select(Job).order_by(Job.id.desc()).limit(count)).all()


def _start_sending(job: Job) -> None:
    job.move(State.SENDING)
    for delivery in job.deliveries:
        delivery.due_at = time.time()


def _in_state(session: Session, number: int, *states: State) -> Job:
    job = session.get(Job, number)
    if job is None:
        raise InputError(f"There is no job {number}; `fetal-svr jobs` lists them.")
    if job.state not in states:
        raise InputError(f"Job {number} is {job.state}, not {' or '.join(states)}.")
    return job
