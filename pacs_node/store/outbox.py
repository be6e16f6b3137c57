"""Puts a job's volume and its notices in line for delivery, within the caller's transaction."""

from __future__ import annotations

import time
from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from pacs_node.config import Config
from pacs_node.store.states import UNDELIVERED, DeliveryState, State
from pacs_node.store.tables import Delivery, Job

HELD = "The fetal brain volume is held for review"
HELD_ADVICE = "It will not be sent unless a person releases it. Do not wait for it: read the acquired stacks."
NO_VOLUME = "No fetal brain volume could be made"
NO_VOLUME_ADVICE = "Do not wait for it: read the acquired stacks."


def send_volume(session: Session, job: Job) -> None:
    """Earlier versions that still wait for a person then need none."""
    job.move(State.SENDING)
    for delivery in job.deliveries:
        if delivery.state in UNDELIVERED and delivery.notice and delivery.notice[0] in (HELD, NO_VOLUME):
            delivery.move(DeliveryState.CANCELLED)  # it is no longer true
    job.deliveries += [Delivery(destination=name, due_at=time.time()) for name in job.send_to]
    for earlier in earlier_versions(session, job):
        if earlier.state in (State.HELD, State.FAILED):
            earlier.move(State.SUPERSEDED)


def notify(job: Job, config: Config, *lines: str, destinations: Sequence[str] = ()) -> None:
    """To the job's own destinations, and to those given."""
    rule = config.rule_named(job.rule)
    if rule is None or rule.notices:
        names = dict.fromkeys([*(job.send_to or (rule.send_to if rule else ())), *destinations])
        notice = [line for line in lines if line]
        job.deliveries += [Delivery(destination=name, notice=notice, due_at=time.time()) for name in names]


def notify_no_volume(session: Session, config: Config, job: Job, headline: str, *lines: str, in_doubt: bool) -> None:
    """With `in_doubt`, the notice also warns of the versions that were sent before."""
    sent = sent_versions(session, job) if in_doubt else []
    warning = (
        f"Version {' and '.join(str(one.version) for one in sent)} was sent earlier. "
        f"Version {job.version} of the same exam casts doubt on it: check it against the acquired stacks."
    )
    destinations = [name for one in sent for name in one.send_to]
    notify(job, config, headline, warning if sent else "", *lines, destinations=destinations)


def cancel_volume(job: Job) -> None:
    for delivery in job.deliveries:
        if delivery.state in UNDELIVERED and delivery.notice is None:
            delivery.move(DeliveryState.CANCELLED)


def may_have_arrived(job: Job) -> bool:
    return any(delivery.notice is None and (delivery.attempts or delivery.delivered_at) for delivery in job.deliveries)


def earlier_versions(session: Session, job: Job) -> Sequence[Job]:
    return session.scalars(select(Job).where(Job.exam == job.exam, Job.version < job.version).order_by(Job.id)).all()


def sent_versions(session: Session, job: Job) -> list[Job]:
    return [one for one in earlier_versions(session, job) if one.state == State.SENDING or may_have_arrived(one)]
