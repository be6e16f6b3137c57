"""Jobs, their instances and their deliveries."""

from typing import Any

from alembic import op
from sqlalchemy import Column, Double, ForeignKey, Integer, String, UniqueConstraint

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "jobs",
        Column("id", Integer, primary_key=True),
        Column("exam", String, nullable=False),
        Column("version", Integer, nullable=False),
        Column("rule", String),
        Column("state", String, nullable=False),
        Column("received_at", Double, nullable=False),
        Column("verdict", String),
        Column("result", String),
        *_leased(),
        UniqueConstraint("exam", "version"),
    )
    op.create_table(
        "instances",
        Column("exam", String, primary_key=True),
        Column("digest", String, primary_key=True),
        Column("version", Integer, nullable=False),
    )
    op.create_table(
        "deliveries",
        Column("id", Integer, primary_key=True),
        Column("job_id", Integer, ForeignKey("jobs.id"), nullable=False, index=True),
        Column("destination", String, nullable=False),
        Column("delivered_at", Double),
        *_leased(),
    )


def _leased() -> list[Column[Any]]:
    return [
        Column("due_at", Double, index=True),
        Column("lease", String),
        Column("attempts", Integer, nullable=False),
        Column("reason", String, nullable=False),
    ]
