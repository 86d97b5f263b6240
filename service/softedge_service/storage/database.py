"""Transactions that mean the same on SQLite and PostgreSQL: readers never wait, and writers take turns."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, func, inspect, make_url, select, text

from softedge_service.errors import Unavailable
from softedge_service.settings import Settings
from softedge_service.storage import schema
from softedge_service.storage.files import disk_full, locked, make_folder

_WAIT_SECONDS = 30
_WRITER_LOCK = int.from_bytes(b"softedge")
_POSTGRES_DISK_FULL = "53100"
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
        with _ONE_MIGRATION, locked(self._data_dir / "open.lock"), self._transaction(writes=True) as connection:
            if _revision(connection) != schema.REVISION:
                # Importing Alembic takes a quarter of a second, which most starts can save.
                from softedge_service.storage.migrations import upgrade

                upgrade(connection)
            return self._data_dir / str(connection.scalar(select(schema.store.c.folder)))

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A connection on which each statement sees the latest commit."""
        _ = self.folder
        with self._transaction(writes=False) as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction that is alone among the writers of all processes, and durable once the block ends."""
        _ = self.folder
        with self._transaction(writes=True) as connection:
            yield connection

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
    if not address.startswith(("postgres://", "postgresql://", "postgresql+psycopg://")):
        raise Unavailable("SOFTEDGE_DATABASE_URL should start with postgresql://. Leave it unset for SQLite.")
    url = make_url(address).set(drivername="postgresql+psycopg")
    # A replica that freezes inside a transaction must not hold up the other writers for ever.
    limits = f"-c idle_in_transaction_session_timeout={_WAIT_SECONDS}s -c lock_timeout={2 * _WAIT_SECONDS}s"
    options = {"connect_timeout": 5, **url.query, "options": f"{limits} {url.query.get('options', '')}"}
    try:
        return create_engine(url, connect_args=options, pool_pre_ping=True, hide_parameters=True)
    except ImportError:
        raise Unavailable("SOFTEDGE_DATABASE_URL needs the `postgres` extra of Softedge. Install it.") from None
