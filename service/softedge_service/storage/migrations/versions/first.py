"""The first schema."""

from uuid import uuid4

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Integer, String, Text

revision = "0001"
down_revision = None


def upgrade() -> None:
    store = op.create_table("store", Column("folder", String(64), primary_key=True))
    op.bulk_insert(store, [{"folder": f"store-{uuid4().hex[:12]}"}])
    op.create_table(
        "entries",
        Column("shelf", String(16), primary_key=True),
        Column("job", String(32), primary_key=True),
        Column("name", Text, primary_key=True),
        Column("file", String(64), nullable=False),
        Column("stored_bytes", BigInteger, nullable=False),
        Column("saved_at", Double, nullable=False),
        Column("details", Text, nullable=False),
    )
    op.create_table(
        "jobs",
        Column("id", String(32), primary_key=True),
        Column("operation", Text, nullable=False),
        Column("model", Text),
        Column("media_type", Text, nullable=False),
        Column("memory", BigInteger, nullable=False),
        Column("status", String(16), nullable=False, index=True),
        Column("stage", Text, nullable=False),
        Column("fraction", Double, nullable=False),
        Column("attempts", Integer, nullable=False),
        Column("lease", String(32)),
        Column("lease_expires", Double),
        Column("idempotency_key", String(255), unique=True),
        Column("fingerprint", String(64), nullable=False),
        Column("problem", Text),
        Column("stored_bytes", BigInteger, nullable=False),
        Column("created_at", Double, nullable=False),
        Column("started_at", Double),
        Column("finished_at", Double),
    )
