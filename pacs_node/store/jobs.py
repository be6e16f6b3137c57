"""What workers do to a job. Each function that takes the database is one transaction."""

from __future__ import annotations

import logging
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from pacs_node.config import Config, Rule
from pacs_node.store import audit, leases, outbox
from pacs_node.store.database import Database
from pacs_node.store.states import State
from pacs_node.store.tables import SEARCHED, AuditEvent, Job

log = logging.getLogger(__name__)

PAUSE_AFTER_ERROR_S = 10.0
INTERRUPTED, MOST_INTERRUPTIONS = "interrupted", 20
"""Later ones do cost attempts, so that an exam which brings its host down cannot do so for ever."""
INHERITED = (
    *SEARCHED,
    "exam",
    "study",
    "called",
    "images",
    "usable",
    "not_fetal",
    "doubt",
    "rule",
    "queue",
    "priority",
)
FOR_WORKERS = (State.QUEUED, State.RECONSTRUCTING)
"""A reconstructing job is due once its lease has run out."""


@dataclass(frozen=True)
class Outcome:
    result: str
    grade: str
    reasons: Sequence[str]
    seconds: float


def newest_version(session: Session, exam: str) -> Job | None:
    return session.scalars(select(Job).where(Job.exam == exam).order_by(Job.version.desc()).limit(1)).first()


def next_version(newest: Job) -> Job:
    inherited = {name: getattr(newest, name) for name in INHERITED}
    return Job(version=newest.version + 1, state=State.RECEIVING, received_at=time.time(), **inherited)


def follow(job: Job, rule: Rule | None, rules: Sequence[Rule]) -> None:
    """An exam with no rule still goes to a worker, which tries the rules of that moment."""
    job.rule, job.queue, job.priority = (rule.name, rule.queue, rule.priority) if rule else (None, rules[0].queue, 0)


def follow_rules(database: Database, config: Config) -> None:
    """After the rules have changed, so that no job waits in a queue that has gone."""
    with database.begin() as session:
        for job in session.scalars(select(Job).where(Job.due_at.is_not(None))).all():
            follow(job, config.rule_named(job.rule), config.rules)


def forgive_interruption(database: Database, holder: str) -> None:
    """For when that worker's whole host went down, which is seldom the exam's doing and costs it no attempt."""
    with database.begin() as session:
        for job in session.scalars(select(Job).where(Job.holder == holder, Job.lease.is_not(None))).all():
            earlier = select(func.count()).where(AuditEvent.job_id == job.id, AuditEvent.action == INTERRUPTED)
            job.attempts -= session.scalars(earlier).one() < MOST_INTERRUPTIONS
            job.move(State.QUEUED, time.time())
            job.reason = "The node went down during the reconstruction; check the host's memory."
            audit.add(session, audit.NODE, INTERRUPTED, job.id)


def claim(database: Database, config: Config, holder: leases.Holder, queues: Collection[str]) -> Job | None:
    due = select(Job).where(Job.state.in_(FOR_WORKERS), Job.queue.in_(queues), Job.due_at <= time.time())
    with database.begin() as session:
        while job := session.scalars(due.order_by(Job.priority.desc(), Job.due_at).limit(1)).first():
            if job.state == State.RECONSTRUCTING:
                job.move(State.QUEUED)
                job.reason = "The worker died or ran out of time; check the host's memory."
            if job.attempts < config.work.attempts:
                job.move(State.RECONSTRUCTING)
                leases.take(job, holder)
                return job
            job.move(State.FAILED)
            log.error("Failed after %d attempts. %s", job.attempts, job.reason, extra={"job": job.id})
            audit.add(session, audit.NODE, "failed", job.id, job.reason)
            rule = config.rule_named(job.rule)
            if rule and job.usable and not (rule.fetal_only and job.not_fetal):
                cause = "The reconstruction stopped with an error."
                outbox.notify(job, config, outbox.NO_VOLUME, cause, outbox.NO_VOLUME_ADVICE)
        return None


def record_result(database: Database, config: Config, claimed: Job, rule: Rule, outcome: Outcome) -> State | None:
    """The job's new state, or None if another attempt has taken it over."""
    with database.begin() as session:
        if (job := leases.still_held(session, claimed)) is None:
            return None
        job.result, job.verdict, job.seconds, job.rule = outcome.result, outcome.grade, outcome.seconds, rule.name
        job.reason = " ".join(filter(None, [job.doubt, *outcome.reasons]))
        job.send_to = list(dict.fromkeys(rule.send_to))
        audit.add(session, audit.NODE, "reconstructed", job.id, f"rule {rule.name}, verdict {outcome.grade}")
        if outcome.grade in rule.send_verdicts and not job.doubt:
            outbox.send_volume(session, job)
        else:
            job.move(State.HELD)
            lines = job.doubt, *outcome.reasons, outbox.HELD_ADVICE
            outbox.notify_no_volume(session, config, job, outbox.HELD, *lines, in_doubt=outcome.grade != "pass")
        return State(job.state)


def record_set_aside(database: Database, config: Config, claimed: Job, reason: str, result: str | None) -> None:
    """The destinations hear of it only if they have an earlier version, since the exam may not be fetal at all."""
    with database.begin() as session:
        if job := leases.still_held(session, claimed):
            job.move(State.SET_ASIDE)
            job.reason, job.result = audit.plain(reason), result
            audit.add(session, audit.NODE, "set aside", job.id, reason)
            if not job.chosen and outbox.sent_versions(session, job):
                outbox.notify_no_volume(session, config, job, "A later version gave no volume", reason, in_doubt=True)


def record_error(database: Database, claimed: Job, reason: str, refund: bool = False) -> None:
    """With `refund` the fault is the host's and not the exam's, and costs no attempt."""
    with database.begin() as session:
        if job := leases.still_held(session, claimed):
            job.move(State.QUEUED, time.time() + PAUSE_AFTER_ERROR_S)
            job.reason, job.attempts = reason, job.attempts - int(refund)
