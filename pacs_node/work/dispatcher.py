"""Ends quiet timers, and wakes a worker whenever the job table has work that is due."""

from __future__ import annotations

import logging
import time
from contextlib import suppress

from kombu import Connection
from sqlalchemy import bindparam, func, select

from pacs_node.node import Node
from pacs_node.store import arrivals
from pacs_node.store.inbox import Inbox
from pacs_node.store.states import State
from pacs_node.store.tables import Delivery, Job
from pacs_node.work.broker import DELIVERY_QUEUE, TASK, celery_app, reconstruction_queue

log = logging.getLogger(__name__)

WAKE_AGAIN_S = 10.0
"""A message that was lost costs this long."""
BROKER_PAUSE_S = 2.0
DELIVERY_LIMIT_S = 3600

DUE_JOBS = (
    select(Job.queue, Job.state, func.count(), func.min(Job.due_at))
    .where(Job.due_at <= bindparam("now"))
    .group_by(Job.queue, Job.state)
    .order_by(Job.queue, Job.state)
)
DUE_DELIVERIES = select(func.count(), func.min(Delivery.due_at)).where(Delivery.due_at <= bindparam("now"))


class Dispatcher:
    def __init__(self, node: Node) -> None:
        self.problem = ""
        self._app = celery_app(node.config)
        self._connection: Connection | None = None
        self._woken: dict[str, tuple[object, float]] = {}
        self._broker_failed_at = -BROKER_PAUSE_S
        self._interrupted, self._had_room = True, True
        if not node.config.broker:
            for leftover in node.folder.root.glob(f"{node.folder.broker.name}*"):
                leftover.unlink()  # old messages say nothing that the job table does not
            for queue in (DELIVERY_QUEUE, *map(reconstruction_queue, node.config.work.queues)):
                self._app.amqp.queues[queue](self._connected().default_channel).declare()  # before the workers race to

    def tick(self, node: Node, inbox: Inbox) -> None:
        """While images cannot come in, no exam counts as complete."""
        interrupted, self._interrupted, room = self._interrupted, True, node.has_room()
        if room != self._had_room:
            self._had_room = room
            message = (
                "There is room again." if room else "Free space is under retention.reserve_gb; images are refused."
            )
            log.log(logging.INFO if room else logging.ERROR, message)
        inbox.file(node)
        if (inbox.refused_lately() or interrupted) and room:
            arrivals.restart_quiet_timers(node.database, node.config)
        due, timer_ended = self._due(node)
        if timer_ended and room:
            arrivals.end_quiet_timers(node.database)
            due, _ = self._due(node)
        self._interrupted = not room
        if time.monotonic() - self._broker_failed_at > BROKER_PAUSE_S:
            self._wake(node, due)

    def _due(self, node: Node) -> tuple[dict[str, object], bool]:
        """For each queue with work, something that changes whenever work is added or taken."""
        now, due = {"now": time.time()}, dict[str, object]()
        with node.database.engine.connect() as connection:
            jobs, deliveries = connection.execute(DUE_JOBS, now).all(), connection.execute(DUE_DELIVERIES, now).one()
        for row in jobs:
            if row.state != State.RECEIVING:
                due[reconstruction_queue(row.queue)] = due.get(reconstruction_queue(row.queue)), tuple(row)
        if deliveries[0]:
            due[DELIVERY_QUEUE] = tuple(deliveries)
        return due, any(row.state == State.RECEIVING for row in jobs)

    def _wake(self, node: Node, due: dict[str, object]) -> None:
        try:
            if self.problem:
                self._connected()
                self.problem = ""
                log.info("The broker answers again.")
            for queue, work in due.items():
                last_work, last_at = self._woken.get(queue, (None, 0.0))
                if work != last_work or time.monotonic() - last_at > WAKE_AGAIN_S:
                    limit_s = DELIVERY_LIMIT_S if queue == DELIVERY_QUEUE else node.config.work.time_limit_seconds
                    self._app.send_task(TASK, queue=queue, time_limit=limit_s, connection=self._connected())
                    self._woken[queue] = work, time.monotonic()
        except Exception:  # each transport has its own errors
            if not self.problem:
                log.exception("The broker does not answer. Exams are still received, and wait.")
            self.problem, self._broker_failed_at = "The broker does not answer.", time.monotonic()
            self._woken.clear()
            self.close()

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            with suppress(Exception):  # it may be broken already
                connection.release()

    def _connected(self) -> Connection:
        if self._connection is None:
            self._connection = self._app.connection_for_write().ensure_connection(max_retries=0)
        return self._connection
