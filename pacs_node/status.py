"""How the node is doing, for `status`, `/healthz` and `/metrics`. Nothing here names a patient."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import func, select

from pacs_node.node import Node
from pacs_node.store import processes
from pacs_node.store.states import FINISHED, UNDELIVERED, State
from pacs_node.store.tables import Delivery, Job, Process

LATE_S = 900
"""A delivery that has waited this long deserves a warning."""


@dataclass(frozen=True)
class Status:
    problems: tuple[str, ...]
    """What keeps the node from working."""
    warnings: tuple[str, ...]
    """What needs a person, though the node works."""
    jobs: dict[str, int]
    undelivered: dict[str, int]
    oldest_undelivered_s: float
    oldest_queued_s: float
    alerts: int
    """Unfinished jobs whose patient's identity is in doubt."""
    free_bytes: int
    processes: tuple[Process, ...]

    @property
    def healthy(self) -> bool:
        return not self.problems


def node_status(node: Node) -> Status:
    now, waiting = time.time(), Delivery.state.in_(UNDELIVERED)
    with node.database.read() as session:
        counted = dict(session.execute(select(Job.state, func.count()).group_by(Job.state)).all())
        by_destination = select(Delivery.destination, func.count()).where(waiting).group_by(Delivery.destination)
        undelivered = dict(session.execute(by_destination).all())
        undelivered_s = now - (session.scalar(select(func.min(Delivery.created_at)).where(waiting)) or now)
        queued_s = now - (session.scalar(select(func.min(Job.updated_at)).where(Job.state == State.QUEUED)) or now)
        alerts = session.scalar(select(func.count(Job.id)).where(Job.doubt != "", Job.state.not_in(FINISHED))) or 0
        queues = set(session.scalars(select(Job.queue).where(Job.state == State.QUEUED).distinct()))
    living, jobs = processes.living(node.database), {state.value: counted.get(state, 0) for state in State}
    warnings = [
        *(process.problem for process in living if process.role == processes.LISTENER and process.problem),
        *[f"The patient's identity is in doubt in {alerts} of the jobs."] * (alerts > 0),
        *[f"{jobs[State.FAILED]} of the jobs failed."] * (jobs[State.FAILED] > 0),
        *[f"A delivery has waited for {undelivered_s / 60:.0f} minutes."] * (undelivered_s > LATE_S),
    ]
    return Status(
        problems=tuple(_problems(node, living, queues | {rule.queue for rule in node.config.rules})),
        warnings=tuple(warnings),
        jobs=jobs,
        undelivered=dict.fromkeys(node.config.destinations, 0) | undelivered,
        oldest_undelivered_s=undelivered_s,
        oldest_queued_s=queued_s,
        alerts=alerts,
        free_bytes=node.folder.free_bytes(),
        processes=tuple(living),
    )


def _problems(node: Node, living: Sequence[Process], queues: set[str]) -> Iterator[str]:
    working = [process for process in living if not process.problem]
    if not node.has_room():
        yield "The disk is full, so images are refused."
    if not any(process.role == processes.LISTENER for process in living):
        yield "The listener is not running."
    if not any(process.role == processes.DELIVER for process in working):
        yield "No delivery worker is running."
    for queue in sorted(queues.difference(*(process.queues for process in working))):
        yield f"No worker is ready for the queue {queue}."
    yield from (process.problem for process in living if process.problem and process.role != processes.LISTENER)
