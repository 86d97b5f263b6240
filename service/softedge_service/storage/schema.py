"""The tables. A change here needs a migration, and `REVISION` moved to it. Times are Unix seconds."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, MetaData, String, Table, Text

REVISION = "0002"
NO_JOB = ""

metadata = MetaData()

# One row. It names the folder of this database's files, so that another database never sweeps them away.
store = Table("store", metadata, Column("folder", String(64), primary_key=True))

entries = Table(
    "entries",
    metadata,
    Column("kind", String(16), primary_key=True),
    Column("space", Text, primary_key=True),
    # NO_JOB, except in a pin: a copy of a row, by which a job keeps the version that it was submitted with.
    Column("job", String(32), primary_key=True),
    Column("name", Text, primary_key=True),
    Column("revision", Integer, primary_key=True, autoincrement=False),
    Column("live", Boolean, nullable=False),
    Column("file", String(64), nullable=False),
    Column("stored_bytes", BigInteger, nullable=False),
    Column("saved_at", Double, nullable=False),
    Column("details", Text, nullable=False),
)

# The last revision of each model. A row outlives its model, so that no number is given twice.
revision_counters = Table(
    "revision_counters",
    metadata,
    Column("space", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("last", Integer, nullable=False),
)

jobs = Table(
    "jobs",
    metadata,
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
    Column("space", Text, nullable=False, server_default=""),
    Column("if_match", Text),
    Column("if_none_match", Text),
    Column("query", Text, nullable=False, server_default=""),
)
