"""What a received object does to the job table."""

from __future__ import annotations

import logging
import time
from collections import defaultdict
from collections.abc import Collection, Sequence

from sqlalchemy import insert, select, update
from sqlalchemy.orm import Session

from pacs_node.config import Config, Rule
from pacs_node.config.rules import DEADLINE_SECONDS, QUIET_SECONDS
from pacs_node.rules import first_rule
from pacs_node.store import audit, identity
from pacs_node.store.database import Database
from pacs_node.store.identify import Arrival
from pacs_node.store.jobs import follow, newest_version, next_version
from pacs_node.store.states import State
from pacs_node.store.tables import Instance, Job

log = logging.getLogger(__name__)


def record_arrivals(database: Database, config: Config, arrivals: Sequence[Arrival]) -> set[tuple[str, str]]:
    """Restarts their exams' quiet timers. A resend starts nothing, nor does a late report.

    Returns the exams and digests of the objects that belong in the spool.
    """
    wanted, known, new_rows, newest = set(), defaultdict(list), [], dict[str, Job | None]()
    with database.begin() as session:
        columns = Instance.image, Instance.exam, Instance.digest, Instance.coding, Instance.kept
        for row in session.execute(select(*columns).where(Instance.image.in_([one.image for one in arrivals]))):
            known[row.image].append(row._asdict())
        for arrival in arrivals:
            # A PACS may send back compressed what the scanner sent plain, and that is a resend too.
            alike = known[arrival.image]
            copies = {one["exam"]: one for one in alike if one["coding"] != arrival.coding}
            copies |= {one["exam"]: one for one in alike if one["digest"] == arrival.digest}
            job, copy = newest.get(arrival.exam) or newest_version(session, arrival.exam), copies.get(arrival.exam)
            if job is None or copy is None:
                job = _job_for(session, job, arrival)
                copy = {column.key: getattr(arrival, column.key) for column in columns[:-1]} | {"kept": True}
                new_rows.append(copy | {"version": job.version})
                alike.append(copy)
                _count(session, config, job, arrival, set(copies))
            elif not copy["kept"]:
                mine = Instance.image == arrival.image, Instance.exam == arrival.exam, Instance.digest == copy["digest"]
                copy |= {"digest": arrival.digest, "coding": arrival.coding, "kept": True}
                session.execute(update(Instance).where(*mine).values(copy))
            if job.state == State.RECEIVING:  # a resend too: after a broken transfer, the new images come last
                _restart_timer(job, config.rules, arrival.rules, arrival.at)
            job.purged_at, job.updated_at, newest[arrival.exam] = None, arrival.at, job
            if arrival.sender:
                audit.add(session, arrival.sender, "sent images", job.id)
            wanted.add((arrival.exam, copy["digest"]))
        if new_rows:
            session.connection().execute(insert(Instance), new_rows)
    return wanted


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
            _restart_timer(job, config.rules, (), time.time())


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


def _restart_timer(job: Job, rules: Sequence[Rule], matched: Collection[str], now: float) -> None:
    rule = first_rule(rules, {*matched, job.rule})
    if job.deadline_at is None or (rule and rule.name != job.rule):
        job.deadline_at = now + (rule.deadline_seconds if rule else DEADLINE_SECONDS)
    follow(job, rule, rules)
    job.due_at = min(now + (rule.quiet_seconds if rule else QUIET_SECONDS), job.deadline_at)
