"""What a received object does to the job table."""

from __future__ import annotations

import logging
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import bindparam, insert, select, update
from sqlalchemy.orm import Session, lazyload

from pacs_node.config import Config, Rule
from pacs_node.config.rules import DEADLINE_SECONDS, QUIET_SECONDS
from pacs_node.rules import first_rule
from pacs_node.store import audit, identity
from pacs_node.store.database import Database
from pacs_node.store.jobs import follow, next_version
from pacs_node.store.states import State
from pacs_node.store.tables import Instance, Job

log = logging.getLogger(__name__)

# Built once, as these run for every image.
COPIES = select(Instance.exam, Instance.digest, Instance.kept).where(
    Instance.image == bindparam("image"),
    (Instance.digest == bindparam("digest")) | (Instance.coding != bindparam("coding")),
)
"""A PACS may send back compressed what the scanner sent plain, and that is a resend too."""
NEWEST = (
    select(Job)
    .options(lazyload(Job.deliveries))
    .where(Job.exam == bindparam("exam"))
    .order_by(Job.version.desc())
    .limit(1)
)
ADD_INSTANCE = insert(Instance)


@dataclass(frozen=True)
class Arrival:
    exam: str
    study: str
    image: str
    digest: str
    coding: str
    rules: Collection[str]
    """The names of the rules that it matches."""
    usable: bool
    """Whether it could change a reconstruction."""
    not_fetal: bool = False
    shown: Mapping[str, str] = field(default_factory=dict)
    """The job's columns that the worklist shows."""


def record_arrival(database: Database, config: Config, arrival: Arrival, path: Path, sender: str | None) -> None:
    """Restarts the exam's quiet timer. A resend starts nothing, nor does a late report.

    `sender` is for the audit trail, and given once for each association and exam.
    """
    with database.begin() as session:
        path.stat()  # retention may have removed the exam's folder since it was written; now it cannot
        row = {name: getattr(arrival, name) for name in ("image", "exam", "digest", "coding")}
        copies = {copy.exam: copy for copy in session.connection().execute(COPIES, row)}
        job = session.scalars(NEWEST, {"exam": arrival.exam}).first()
        if job is None or (copy := copies.get(arrival.exam)) is None:
            job = _job_for(session, job, arrival)
            session.connection().execute(ADD_INSTANCE, row | {"version": job.version, "kept": True})
            _count(session, config, job, arrival, set(copies))
        elif not copy.kept:
            mine = Instance.image == arrival.image, Instance.exam == arrival.exam, Instance.digest == copy.digest
            session.execute(update(Instance).where(*mine).values(**row, kept=True))
        elif copy.digest != arrival.digest:
            path.unlink()
        if job.state == State.RECEIVING:  # a resend too: after a broken transfer, the new images come last
            _restart_timer(job, config.rules, arrival.rules)
        if job.purged_at:
            job.purged_at, job.updated_at = None, time.time()
        if sender:
            audit.add(session, sender, "sent images", job.id)


def end_quiet_timers(database: Database) -> None:
    due = select(Job).where(Job.state == State.RECEIVING, Job.due_at <= time.time())
    with database.begin() as session:
        for job in session.scalars(due).all():
            job.move(State.QUEUED, job.due_at)


def restart_quiet_timers(database: Database, config: Config) -> None:
    """For when images could not come in. Silence then says nothing, and half an exam must not be run."""
    with database.begin() as session:
        for job in session.scalars(select(Job).where(Job.state == State.RECEIVING)).all():
            job.deadline_at = None
            _restart_timer(job, config.rules, ())


def _job_for(session: Session, newest: Job | None, arrival: Arrival) -> Job:
    if newest is None:
        job = Job(exam=arrival.exam, study=arrival.study, version=1, received_at=time.time(), **arrival.shown)
        job.state = State.RECEIVING
    elif newest.state == State.RECEIVING or not arrival.usable:
        return newest
    elif newest.state == State.QUEUED and not newest.chosen and not newest.attempts:
        newest.move(State.RECEIVING)
        return newest
    else:
        job = next_version(newest)
    session.add(job)
    session.flush()
    log.info("Receiving version %d of an exam from %s.", job.version, job.caller, extra={"job": job.id})
    return job


def _count(session: Session, config: Config, job: Job, arrival: Arrival, other_exams: set[str]) -> None:
    if arrival.usable and (other_exams or not job.usable):
        identity.check(session, config, job, other_exams)
    job.images += 1
    job.usable |= arrival.usable
    job.not_fetal |= arrival.not_fetal


def _restart_timer(job: Job, rules: Sequence[Rule], matched: Collection[str]) -> None:
    rule, now = first_rule(rules, {*matched, job.rule}), time.time()
    if job.deadline_at is None or (rule and rule.name != job.rule):
        job.deadline_at = now + (rule.deadline_seconds if rule else DEADLINE_SECONDS)
    follow(job, rule, rules)
    job.due_at = min(now + (rule.quiet_seconds if rule else QUIET_SECONDS), job.deadline_at)
