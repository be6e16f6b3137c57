"""The job table's schema. It holds nothing about a patient. A change here needs a migration."""

from __future__ import annotations

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from pacs_node.store.states import MOVES, State


class Base(DeclarativeBase):
    pass


class Leased:
    """Work that one worker at a time may hold."""

    due_at: Mapped[float | None] = mapped_column(index=True)
    """When a worker should next take it: the end of a quiet timer, a pause or a lease. None if nothing is to do."""
    lease: Mapped[str | None]
    """A new token for each attempt. Only its holder's outcome counts."""
    attempts: Mapped[int] = mapped_column(default=0)
    reason: Mapped[str] = mapped_column(default="")


class Job(Leased, Base):
    """One run over an exam. Stacks that come late make the next version."""

    __tablename__ = "jobs"
    __table_args__ = (UniqueConstraint("exam", "version"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    exam: Mapped[str]
    version: Mapped[int]
    rule: Mapped[str | None]
    state: Mapped[str]
    received_at: Mapped[float]
    verdict: Mapped[str | None]
    result: Mapped[str | None]
    """The folder, under the results, of the attempt that counted."""
    deliveries: Mapped[list[Delivery]] = relationship(back_populates="job", lazy="selectin")

    def move(self, state: State, due_at: float | None = None) -> None:
        if state not in MOVES[State(self.state)]:
            raise ValueError(f"A job cannot go from {self.state} to {state}.")
        self.state, self.due_at, self.lease = state, due_at, None


class Instance(Base):
    """An object that is safely on disk."""

    __tablename__ = "instances"

    exam: Mapped[str] = mapped_column(primary_key=True)
    digest: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[int]
    """The first version of the exam that includes it."""


class Delivery(Leased, Base):
    __tablename__ = "deliveries"

    id: Mapped[int] = mapped_column(primary_key=True)
    job_id: Mapped[int] = mapped_column(ForeignKey("jobs.id"), index=True)
    destination: Mapped[str]
    delivered_at: Mapped[float | None]
    job: Mapped[Job] = relationship(back_populates="deliveries", lazy="joined")
