"""Holds back exams whose images or study have come under more than one patient's identity."""

from __future__ import annotations

import logging
from collections.abc import Collection

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from pacs_node.config import Config
from pacs_node.store import audit, outbox
from pacs_node.store.states import State
from pacs_node.store.tables import Job

log = logging.getLogger(__name__)


def check(session: Session, config: Config, job: Job, same_images: Collection[str]) -> None:
    """`same_images` are the other exams that hold an image of this one. Only a person can tell which is right."""
    if job.doubt:
        return
    related = or_(Job.study == job.study, Job.exam.in_(same_images))
    others = session.scalars(select(Job).where(related, Job.exam != job.exam, Job.usable).order_by(Job.id)).all()
    if others:
        _doubt(session, config, job, others[-1])
    for other in others:
        if not other.doubt:
            _doubt(session, config, other, job)


def _doubt(session: Session, config: Config, job: Job, other: Job) -> None:
    job.doubt = f"These images or this study also came under another patient identity (job {other.id})."
    log.error("%s Nothing more is sent until a person releases it.", job.doubt, extra={"job": job.id})
    audit.add(session, audit.NODE, "identity in doubt", job.id, job.doubt)
    if outbox.may_have_arrived(job) and not job.purged_at:  # a notice is addressed from a stored image
        text = f"Version {job.version} of the fetal brain volume may belong to another patient."
        outbox.notify(job, config, "Check the patient's identity", text, job.doubt)
    elif job.state == State.SENDING:
        outbox.notify(job, config, outbox.HELD, job.doubt, outbox.HELD_ADVICE)
    if job.state == State.SENDING:
        outbox.cancel_volume(job)
        job.move(State.HELD)
        job.reason = job.doubt
