"""The job table's schema. Only `jobs` names a patient. A change here needs a migration."""

from __future__ import annotations

import time
from typing import Any, ClassVar

from sqlalchemy import JSON, Double, ForeignKey, UniqueConstraint
from sqlalchemy.engine.default import DefaultExecutionContext
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from pacs_node.store.states import MOVES, DeliveryState, State

SEARCHED = ("patient_name", "patient_id", "accession", "study_date", "study_description", "caller")


class Base(DeclarativeBase):
    type_annotation_map: ClassVar[dict[Any, Any]] = {float: Double, list[str]: JSON(none_as_null=True)}


class Leased:
    """Work that one worker at a time may hold."""

    id: Mapped[int] = mapped_column(primary_key=True)
    due_at: Mapped[float | None] = mapped_column(index=True)
    """The end of a quiet timer, a pause or a lease. None if nothing is to do."""
    lease: Mapped[str | None]
    """A new token for each attempt. Only its holder's outcome counts."""
    holder: Mapped[str | None]
    attempts: Mapped[int] = mapped_column(default=0)
    reason: Mapped[str] = mapped_column(default="")


def _search_text(context: DefaultExecutionContext) -> str:
    """Folded here, as SQLite folds the case of ASCII alone."""
    row = context.get_current_parameters()
    return " ".join(row.get(name) or "" for name in SEARCHED).casefold()


class Job(Leased, Base):
    """One run over an exam. Stacks that come late make the next version."""

    __tablename__ = "jobs"
    __table_args__ = (UniqueConstraint("exam", "version"),)

    exam: Mapped[str]
    """A hash of the study's UID and the patient's identity."""
    study: Mapped[str] = mapped_column(index=True)
    """A hash of the study's UID alone."""
    version: Mapped[int]
    state: Mapped[str] = mapped_column(index=True)
    received_at: Mapped[float]
    updated_at: Mapped[float] = mapped_column(default=time.time)
    deadline_at: Mapped[float | None]
    purged_at: Mapped[float | None]
    caller: Mapped[str] = mapped_column(default="")
    called: Mapped[str] = mapped_column(default="")
    patient_name: Mapped[str] = mapped_column(default="")
    patient_id: Mapped[str] = mapped_column(default="")
    accession: Mapped[str] = mapped_column(default="")
    study_date: Mapped[str] = mapped_column(default="")
    study_description: Mapped[str] = mapped_column(default="")
    search: Mapped[str] = mapped_column(default=_search_text)
    images: Mapped[int] = mapped_column(default=0)
    usable: Mapped[bool] = mapped_column(default=False)
    """Whether any image could go into a reconstruction."""
    not_fetal: Mapped[bool] = mapped_column(default=False)
    """Whether any image says that the patient cannot be pregnant."""
    doubt: Mapped[str] = mapped_column(default="")
    """Why the patient's identity is in doubt. With this, nothing is sent until a person releases it."""
    rule: Mapped[str | None]
    queue: Mapped[str] = mapped_column(default="")
    priority: Mapped[int] = mapped_column(default=0)
    chosen: Mapped[list[str] | None]
    """The stacks that a person chose."""
    verdict: Mapped[str | None]
    seconds: Mapped[float | None]
    result: Mapped[str | None]
    """The folder, under the results, of the attempt that counted."""
    send_to: Mapped[list[str]] = mapped_column(default=list)
    deliveries: Mapped[list[Delivery]] = relationship(back_populates="job", lazy="selectin", order_by="Delivery.id")

    def move(self, state: State, due_at: float | None = None) -> None:
        if state not in MOVES[State(self.state)]:
            raise ValueError(f"A job cannot go from {self.state} to {state}.")
        self.state, self.due_at, self.lease, self.updated_at = state, due_at, None, time.time()


class Instance(Base):
    """An object that was safely stored. Its row outlives its file, so that a resend is still known as one."""

    __tablename__ = "instances"

    image: Mapped[str] = mapped_column(primary_key=True)
    """A hash of its UIDs and position."""
    exam: Mapped[str] = mapped_column(primary_key=True, index=True)
    digest: Mapped[str] = mapped_column(primary_key=True)
    """A hash of those and its pixels, which names its file."""
    coding: Mapped[str]
    """How the pixels are encoded. Digests compare only within one coding."""
    version: Mapped[int]
    """The first version of the exam that includes it."""
    kept: Mapped[bool] = mapped_column(default=True)


class Delivery(Leased, Base):
    __tablename__ = "deliveries"

    job_id: Mapped[int] = mapped_column(ForeignKey("jobs.id"), index=True)
    destination: Mapped[str]
    notice: Mapped[list[str] | None]
    """A notice's headline and paragraphs. None for the volume."""
    state: Mapped[str] = mapped_column(default=DeliveryState.PENDING, index=True)
    created_at: Mapped[float] = mapped_column(default=time.time)
    delivered_at: Mapped[float | None]
    transaction: Mapped[str | None] = mapped_column(index=True)
    """The UID of the request for storage commitment."""
    expected: Mapped[str | None]
    """A hash of the instance UIDs that the commitment must name."""
    job: Mapped[Job] = relationship(back_populates="deliveries", lazy="joined")

    def move(self, state: DeliveryState, due_at: float | None = None) -> None:
        self.state, self.due_at, self.lease = state, due_at, None


class AuditEvent(Base):
    __tablename__ = "audit"

    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[float] = mapped_column(default=time.time)
    user: Mapped[str]
    action: Mapped[str]
    job_id: Mapped[int | None] = mapped_column(index=True)
    detail: Mapped[str] = mapped_column(default="")


class User(Base):
    __tablename__ = "users"

    name: Mapped[str] = mapped_column(primary_key=True)
    role: Mapped[str]
    password_hash: Mapped[str]


class Process(Base):
    """A listener's or a worker's last sign of life."""

    __tablename__ = "processes"

    name: Mapped[str] = mapped_column(primary_key=True)
    role: Mapped[str]
    queues: Mapped[list[str]]
    seen_at: Mapped[float]
    problem: Mapped[str]
