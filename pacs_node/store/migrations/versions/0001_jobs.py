"""Jobs, their instances and deliveries, the audit trail, users and processes."""

from typing import Any

from alembic import op
from sqlalchemy import JSON, Boolean, Column, Double, ForeignKey, Integer, String, UniqueConstraint

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "jobs",
        *_leased(),
        *_required(String, "study", "state", index=True),
        *_required(String, "exam", "caller", "called", "doubt", "queue", "search"),
        *_required(String, "patient_name", "patient_id", "accession", "study_date", "study_description"),
        *_required(Integer, "version", "images", "priority"),
        *_required(Double, "received_at", "updated_at"),
        *_required(Boolean, "usable", "not_fetal"),
        *_required(JSON, "send_to"),
        *(Column(name, Double) for name in ("deadline_at", "purged_at", "seconds")),
        *(Column(name, String) for name in ("rule", "verdict", "result")),
        Column("chosen", JSON),
        UniqueConstraint("exam", "version"),
    )
    op.create_table(
        "instances",
        Column("image", String, primary_key=True),
        Column("exam", String, primary_key=True, index=True),
        Column("digest", String, primary_key=True),
        *_required(String, "coding"),
        *_required(Integer, "version"),
        *_required(Boolean, "kept"),
    )
    op.create_table(
        "deliveries",
        *_leased(),
        Column("job_id", Integer, ForeignKey("jobs.id"), nullable=False, index=True),
        *_required(String, "destination"),
        *_required(String, "state", index=True),
        *_required(Double, "created_at"),
        Column("notice", JSON),
        Column("delivered_at", Double),
        Column("transaction", String, index=True),
        Column("expected", String),
    )
    op.create_table(
        "audit",
        Column("id", Integer, primary_key=True),
        *_required(Double, "at"),
        *_required(String, "user", "action", "detail"),
        Column("job_id", Integer, index=True),
    )
    op.create_table("users", Column("name", String, primary_key=True), *_required(String, "role", "password_hash"))
    op.create_table(
        "processes",
        Column("name", String, primary_key=True),
        *_required(String, "role", "problem"),
        *_required(JSON, "queues"),
        *_required(Double, "seen_at"),
    )


def _required(kind: Any, *names: str, index: bool = False) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False, index=index) for name in names]


def _leased() -> list[Column[Any]]:
    return [
        Column("id", Integer, primary_key=True),
        Column("due_at", Double, index=True),
        Column("lease", String),
        Column("holder", String),
        *_required(Integer, "attempts"),
        *_required(String, "reason"),
    ]
