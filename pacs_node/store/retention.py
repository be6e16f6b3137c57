"""Removes the files of old exams. Anything undelivered, or waiting for a person, keeps its whole exam."""

from __future__ import annotations

import shutil
import time
from contextlib import suppress

from sqlalchemy import Select, and_, or_, select, update
from sqlalchemy.orm import aliased

from pacs_node.config import Retention
from pacs_node.node import Node
from pacs_node.store import audit
from pacs_node.store.states import FINISHED, UNDELIVERED, State
from pacs_node.store.tables import Delivery, Instance, Job

DAY_S = 86400


def sweep(node: Node) -> int:
    """The number of exams removed."""
    with node.database.read() as session:
        exams = session.scalars(_expired(node.config.retention)).all()
    removed = sum(_purge(node, exam) for exam in exams)
    _remove_unreadable(node)
    return removed


def _expired(retention: Retention) -> Select[str]:
    now, version = time.time(), aliased(Job)
    needed = or_(
        version.state.not_in(FINISHED),
        and_(version.state == State.SET_ASIDE, version.updated_at > now - retention.set_aside_days * DAY_S),
        and_(version.state != State.SET_ASIDE, version.updated_at > now - retention.delivered_days * DAY_S),
        version.id.in_(select(Delivery.job_id).where(Delivery.state.in_(UNDELIVERED))),
    )
    kept = select(version.id).where(version.exam == Job.exam, needed).exists()
    return select(Job.exam).where(Job.purged_at.is_(None), ~kept).distinct()


def _purge(node: Node, exam: str) -> bool:
    """Under the write lock, so that no image arrives and nobody resends meanwhile. A purge cut short is repeated."""
    with node.database.begin() as session:
        if session.scalar(_expired(node.config.retention).where(Job.exam == exam)) is None:
            return False
        shutil.rmtree(node.folder.spool / exam, ignore_errors=True)
        session.execute(update(Instance).where(Instance.exam == exam).values(kept=False))
        for job in session.scalars(select(Job).where(Job.exam == exam)).all():
            for folder in node.folder.results_of(job.id):
                shutil.rmtree(folder)
            job.purged_at, job.result = time.time(), None
            audit.add(session, audit.NODE, "removed files", job.id)
        return True


def _remove_unreadable(node: Node) -> None:
    """These were never acknowledged."""
    for path in node.folder.unreadable.glob("*"):
        with suppress(FileNotFoundError):
            if path.stat().st_mtime < time.time() - node.config.retention.set_aside_days * DAY_S:
                path.unlink()
