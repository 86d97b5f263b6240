"""Revisions, spaces and conditional jobs. What is stored becomes the live revision 1 in the default space."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, String, Text, text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    # SQLite cannot change a primary key, so the table is made anew.
    kept = text("SELECT shelf AS kind, job, name, file, stored_bytes, saved_at, details FROM entries")
    rows = [{**row, "space": "", "revision": 1, "live": True} for row in op.get_bind().execute(kept).mappings()]
    op.drop_table("entries")
    entries = op.create_table(
        "entries",
        Column("kind", String(16), primary_key=True),
        Column("space", Text, primary_key=True),
        Column("job", String(32), primary_key=True),
        Column("name", Text, primary_key=True),
        Column("revision", Integer, primary_key=True, autoincrement=False),
        Column("live", Boolean, nullable=False),
        Column("file", String(64), nullable=False),
        Column("stored_bytes", BigInteger, nullable=False),
        Column("saved_at", Double, nullable=False),
        Column("details", Text, nullable=False),
    )
    op.bulk_insert(entries, rows)

    op.create_table(
        "revision_counters",
        Column("space", Text, primary_key=True),
        Column("name", Text, primary_key=True),
        Column("last", Integer, nullable=False),
    )
    op.execute("INSERT INTO revision_counters SELECT space, name, 1 FROM entries WHERE kind = 'model' AND job = ''")

    op.add_column("jobs", Column("space", Text, nullable=False, server_default=""))
    op.add_column("jobs", Column("if_match", Text))
    op.add_column("jobs", Column("if_none_match", Text))
    op.add_column("jobs", Column("query", Text, nullable=False, server_default=""))
