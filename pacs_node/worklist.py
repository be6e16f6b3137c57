"""Looks jobs up, for the commands and the console."""

from __future__ import annotations

import time
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from pacs_node.node import Node
from pacs_node.store import audit
from pacs_node.store.tables import AuditEvent, Instance, Job
from reconstruction.errors import InputError

LONGEST_SEARCH = 200
LARGEST_NUMBER = 2**31 - 1
"""Of PostgreSQL's integers."""
ONE_VIEW_S = 600
"""Views of one job by one user within this span are one event in the audit trail."""


@dataclass(frozen=True)
class Page:
    jobs: tuple[Job, ...]
    total: int


@dataclass(frozen=True)
class Detail:
    job: Job
    versions: tuple[Job, ...]
    events: tuple[AuditEvent, ...]
    result: Path | None


def search(node: Node, text: str = "", states: Collection[str] = (), offset: int = 0, limit: int = 50) -> Page:
    """Newest first. Every word must occur in the patient's name or ID, the accession number, date or description."""
    if len(text) > LONGEST_SEARCH:
        raise InputError(f"A search may be {LONGEST_SEARCH} characters long.")
    conditions = [Job.search.contains(word, autoescape=True) for word in audit.plain(text).casefold().split()]
    if states:
        conditions.append(Job.state.in_(states))
    offset, limit = (min(max(number, 0), LARGEST_NUMBER) for number in (offset, limit))
    with node.database.read() as session:
        jobs = session.scalars(select(Job).where(*conditions).order_by(Job.id.desc()).offset(offset).limit(limit))
        return Page(tuple(jobs), session.scalars(select(func.count(Job.id)).where(*conditions)).one())


def detail(node: Node, user: str | None, job_id: int) -> Detail:
    """The audit trail notes that `user` viewed it."""
    with node.database.read() as session:
        job = find(session, job_id)
        versions = tuple(session.scalars(select(Job).where(Job.exam == job.exam).order_by(Job.version)))
    events, lately = audit.events(node.database, job_id), time.time() - ONE_VIEW_S
    if user and not any(event.user == user and event.action == "viewed" and event.at > lately for event in events):
        audit.record(node.database, user, "viewed", job_id)
        events = audit.events(node.database, job_id)
    return Detail(job, versions, tuple(events), node.folder.result(job.result) if job.result else None)


def source_paths(node: Node, job: Job) -> list[Path]:
    mine = select(Instance.digest).where(Instance.exam == job.exam, Instance.version <= job.version, Instance.kept)
    with node.database.read() as session:
        return [node.folder.instance(job.exam, digest) for digest in sorted(session.scalars(mine))]


def find(session: Session, job_id: int) -> Job:
    if not 0 < job_id <= LARGEST_NUMBER or (job := session.get(Job, job_id)) is None:
        raise InputError(f"There is no job {job_id}; `fetal-svr jobs` lists them.")
    return job
