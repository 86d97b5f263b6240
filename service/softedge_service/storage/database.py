"""Transactions that mean the same on SQLite and PostgreSQL: readers never wait, and writers take turns."""

import re
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, func, inspect, make_url, select, text

from softedge_service.errors import Unavailable
from softedge_service.settings import Settings
from softedge_service.storage import schema
from softedge_service.storage.files import disk_full, locked, make_folder

_WAIT_SECONDS = 30
"""Far longer than any transaction of ours, so only a stuck one meets it."""
_WRITER_LOCK = int.from_bytes(b"softedge")
_POSTGRES_DISK_FULL = "53100"
_POSTGRES_URL = re.compile(
    r"postgres(?:ql(?:\+psycopg)?)?://(?P<user>[^:/?]*(?::[^@]*)?@)?(?P<hosts>[^/?]*)(?P<rest>.*)", re.DOTALL
)
# Set in each transaction, since a pooler such as PgBouncer refuses options at the start and shares sessions.
# A replica that freezes inside a transaction must not hold up the other writers for ever.
_POSTGRES_WRITE_SETTINGS = text(f"""
    SELECT set_config('idle_in_transaction_session_timeout', '{_WAIT_SECONDS}s', true),
           set_config('lock_timeout', '{2 * _WAIT_SECONDS}s', true),
           set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true)
""")
# Alembic keeps the running migration in module globals.
_ONE_MIGRATION = threading.Lock()


class Database:
    def __init__(self, settings: Settings) -> None:
        self._data_dir = settings.data_dir
        url = settings.database_url
        self._engine = _postgres(url.get_secret_value()) if url else _sqlite(settings.data_dir)

    @cached_property
    def folder(self) -> Path:
        """Where this database's files lie. The first use creates or upgrades the schema."""
        make_folder(self._data_dir)
        try:
            with _ONE_MIGRATION, locked(self._data_dir / "open.lock"), self._transaction(writes=True) as connection:
                if _revision(connection) != schema.REVISION:
                    # Importing Alembic takes a quarter of a second, which most starts can save.
                    from softedge_service.storage.migrations import upgrade

                    upgrade(connection)
                return self._data_dir / str(connection.scalar(select(schema.store.c.folder)))
        except (Unavailable, exc.DBAPIError) as error:
            # Now the cause is likely a setting. Later it is an outage, and /ready would show names to anyone.
            if not isinstance(cause := error.__cause__ if isinstance(error, Unavailable) else error, exc.DBAPIError):
                raise
            raise Unavailable(f"The database cannot be opened: {' '.join(str(cause.orig).split())}", 5) from error

    def reading(self) -> AbstractContextManager[Connection]:
        """A connection on which each statement sees the latest commit."""
        _ = self.folder  # Makes sure of the schema.
        return self._transaction(writes=False)

    def writing(self) -> AbstractContextManager[Connection]:
        """A transaction that is alone among the writers of all processes, and durable once the block ends."""
        _ = self.folder  # Makes sure of the schema.
        return self._transaction(writes=True)

    def ping(self) -> None:
        with self.reading() as connection:
            connection.execute(select(1))

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _transaction(self, writes: bool) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                if writes and connection.dialect.name == "sqlite":
                    connection.execute(text("BEGIN IMMEDIATE"))
                elif writes:
                    connection.execute(_POSTGRES_WRITE_SETTINGS)
                    connection.execute(select(func.pg_advisory_xact_lock(_WRITER_LOCK)))
                yield connection
        except (exc.OperationalError, exc.TimeoutError) as error:
            if _is_disk_full(error.__cause__):
                raise disk_full() from error
            raise Unavailable("The database cannot be reached, or is too busy. Try again shortly.", 5) from error


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return str(connection.scalar(text("SELECT version_num FROM alembic_version")))


def _is_disk_full(error: BaseException | None) -> bool:
    if isinstance(error, sqlite3.Error):
        return error.sqlite_errorcode in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE)
    return getattr(error, "sqlstate", None) == _POSTGRES_DISK_FULL


def _sqlite(data_dir: Path) -> Engine:
    engine = create_engine(
        URL.create("sqlite", database=str(data_dir / "softedge.sqlite")),
        connect_args={"timeout": _WAIT_SECONDS, "isolation_level": None},
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def make_durable(connection: sqlite3.Connection, _: object) -> None:
        # The first switch to WAL fails at once if another process is connected, hence the lock in `folder`.
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")

    return engine


def _postgres(address: str) -> Engine:
    try:
        url = _postgres_url(address)
    except ImportError:
        raise Unavailable("SOFTEDGE_DATABASE_URL needs the `postgres` extra of Softedge. Install it.") from None
    defaults = {"connect_timeout": "5", "client_encoding": "utf8"}
    if "," in url.query.get("host", ""):
        defaults["target_session_attrs"] = "read-write"  # Pass over the standbys.
    return create_engine(
        url.set(query=defaults | dict(url.query)),
        # At a stricter level a writer would see the database as it was before its turn came.
        isolation_level="READ COMMITTED",
        # A prepared statement belongs to a session, which a pooler may swap between transactions.
        connect_args={"prepare_threshold": None},
        pool_pre_ping=True,
        hide_parameters=True,
    )


def _postgres_url(address: str) -> URL:
    """PostgreSQL's form of the address in SQLAlchemy's, which takes a list of hosts only in the query."""
    from psycopg import ProgrammingError
    from psycopg.conninfo import conninfo_to_dict

    if parts := _POSTGRES_URL.fullmatch(address):
        with suppress(ValueError, ProgrammingError):
            hosts = {name: str(value) for name, value in conninfo_to_dict(f"postgres://{parts['hosts']}").items()}
            url = make_url(f"postgresql+psycopg://{parts['user'] or ''}{parts['rest']}")
            if re.fullmatch(r"[0-9,]*", hosts.get("port", "")):
                return url.set(query=hosts | dict(url.query))
    raise Unavailable(
        "SOFTEDGE_DATABASE_URL should look like postgresql://user:password@host:5432/database. "
        "Leave it unset for SQLite."
    )
