"""Files by name, replaced atomically.

A name is only a key in the database. Its row points to a file with a random name that is never written again, so
a reader keeps its version, and committing the row is the one moment at which a write happens. Whatever a crash
leaves behind has no row, and `sweep` removes it.
"""

import fcntl
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from uuid import uuid4

import orjson
from sqlalchemy import ColumnElement, Connection, Row, delete, func, insert, select

from softedge_engine import stage
from softedge_service.errors import Conflict, NotFound, PreconditionFailed, StorageFull, Unavailable
from softedge_service.logs import log, logging_failure
from softedge_service.schemas.base import shortened, to_json
from softedge_service.settings import Settings
from softedge_service.storage.conditions import ALWAYS, Condition
from softedge_service.storage.database import Database
from softedge_service.storage.files import (
    flush,
    locked,
    make_folder,
    move_durably,
    remove_unless_held,
    reporting_full_disk,
    write_durably,
)
from softedge_service.storage.schema import NO_JOB, entries, jobs

Content = TypeVar("Content")

SAVING = "saving"
"""The stage of a write. Work that has reported it may have changed something, and so must be left to finish."""

# Enough for the database's log of one deletion.
_RESERVE_BYTES = 256 * 1024
_IN_USE = (entries.c.job == NO_JOB) | entries.c.job.in_(select(jobs.c.id).where(jobs.c.finished_at.is_(None)))


class Scope(NamedTuple):
    """Whose names are meant."""

    space: str = ""
    job: str = NO_JOB
    """A job reads the versions that were pinned for it. Writes always go to the current ones."""


class Entry(NamedTuple):
    name: str
    revision: int
    live: bool
    path: Path
    stored_bytes: int
    saved_at: float
    details: dict[str, Any]

    def facts(self) -> dict[str, Any]:
        return {"name": self.name, "stored_bytes": self.stored_bytes, "saved_at": self.saved_at, **self.details}


def require_room(connection: Connection, settings: Settings, more_bytes: int) -> None:
    """Refuse a write that would take datasets, models and jobs together past their limit."""
    files = select(entries.c.file, entries.c.stored_bytes).where(_IN_USE).distinct().subquery()
    used = sum(int(connection.scalar(select(func.sum(table.c.stored_bytes))) or 0) for table in (files, jobs))
    if used + more_bytes > settings.max_stored_bytes:
        raise StorageFull(
            f"Storing {more_bytes:,} more bytes would pass the limit of {settings.max_stored_bytes:,} "
            "(SOFTEDGE_MAX_STORED_BYTES). Delete a dataset, a model or a finished job."
        )


class BlobStore:
    """One version for each name. `RevisionStore` keeps several."""

    def __init__(self, kind: str, database: Database, settings: Settings, scope: Scope) -> None:
        self._kind = kind
        self._database = database
        self._settings = settings
        self._scope = scope

    def get(self, name: str) -> Entry:
        with self._database.reading() as connection:
            pinned = self._scope.job != NO_JOB
            entry = self._live(connection, name, self._scope.job) if pinned else self._find(connection, name)
            if entry is None:
                raise self._not_found(connection, name)
        return entry

    def read(self, name: str, reader: Callable[[Entry], Content]) -> Content:
        """Call `reader` on the current version, and again if that is replaced before it has opened the file."""
        missing = None
        while (entry := self.get(name)).path != missing:
            try:
                if entry.path.stat().st_size != entry.stored_bytes:
                    raise ValueError("the file has another size than it was stored with")
                return reader(entry)
            except FileNotFoundError:
                missing = entry.path
            except (OSError, MemoryError, PreconditionFailed):
                raise
            except Exception:
                log.exception("a stored file cannot be read")
                raise Conflict(f"{self.subject(name)} has a damaged file in the data folder. Store it again.") from None
        raise Unavailable(
            f"{self.subject(name)} has no file in the data folder. "
            "Replicas must share SOFTEDGE_DATA_DIR. If the file is lost, store it again."
        )

    def entries(self) -> list[Entry]:
        with self._database.reading() as connection:
            rows = connection.execute(select(entries).where(self._owned(), entries.c.live)).all()
        return sorted(map(self._entry, rows), key=lambda entry: entry.name)

    def etag(self, entry: Entry) -> str:
        """What tells this version from every other that its name has had."""
        return entry.path.name

    def subject(self, name: str) -> str:
        """How a message starts."""
        return f"The {self._kind} `{shortened(name)}`"

    def check(self, name: str, condition: Condition) -> None:
        """Refuse early a write that would be refused after the work of preparing it."""
        with self._database.reading() as connection:
            self._check(name, self._live(connection, name), condition)

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """A path at which to prepare a file for `put`. A full disk inside the block raises StorageFull."""
        path = self._folder("incoming") / uuid4().hex
        with locked(self._staging_lock, fcntl.LOCK_SH):
            try:
                with reporting_full_disk(path):
                    yield path
            finally:
                path.unlink(missing_ok=True)

    def put(
        self, name: str, staged: Path, details: Mapping[str, Any], condition: Condition = ALWAYS
    ) -> tuple[Entry, bool]:
        """Store a staged file. Returns its entry, and whether the name is new."""
        with self._changing(staged) as connection:
            self._check(name, earlier := self._live(connection, name), condition)
            connection.execute(delete(entries).where(self._named(name)))
            return self._insert(connection, name, staged, details), earlier is None

    def pin(self, connection: Connection, name: str, job: str) -> None:
        """Keep the version that `name` now means until `job` finishes. Call it in the job's first transaction."""
        if entry := self._find(connection, name):
            connection.execute(insert(entries).values(self._row(entry._replace(name=name, live=True), job)))

    def delete(self, name: str, condition: Condition = ALWAYS) -> None:
        try:
            self._delete(name, condition)
        except StorageFull:
            # Deleting is how a user makes room, but it takes a little room itself.
            self._reserve.unlink(missing_ok=True)
            self._delete(name, condition)

    def sweep(self) -> None:
        """Remove what crashes left, and old versions that were still in use when they were replaced, in all spaces."""
        self._remove_orphans()
        incoming = self._folder("incoming")
        with suppress(BlockingIOError), locked(self._staging_lock, fcntl.LOCK_EX | fcntl.LOCK_NB):
            for path in incoming.iterdir():
                path.unlink()
            if not self._reserve.exists():
                with suppress(StorageFull):
                    write_durably(self._reserve, os.urandom(_RESERVE_BYTES))

    @contextmanager
    def _changing(self, staged: Path | None = None) -> Iterator[Connection]:
        if staged:
            flush(staged)  # A long flush belongs outside the transaction, where it holds up no other writer.
        try:
            with stage(SAVING, 0.99), self._database.writing() as connection:
                yield connection
        finally:
            # The outcome is settled, and an error now would misreport it. The next sweep makes up for one.
            with logging_failure("deleting old files"):
                self._remove_orphans()

    def _insert(
        self,
        connection: Connection,
        name: str,
        staged: Path,
        details: Mapping[str, Any],
        revision: int = 1,
        live: bool = True,
    ) -> Entry:
        path, size = self._files / staged.name, staged.stat().st_size
        entry = Entry(name, revision, live, path, size, time.time(), dict(details))
        require_room(connection, self._settings, size)
        move_durably(staged, path)
        connection.execute(insert(entries).values(self._row(entry)))
        return entry

    def _delete(self, name: str, condition: Condition) -> None:
        with self._changing() as connection:
            if (entry := self._find(connection, name)) is None:
                raise self._not_found(connection, name)
            self._check(name, entry, condition)
            connection.execute(delete(entries).where(self._deleted_as(name, entry)))

    def _deleted_as(self, name: str, entry: Entry) -> ColumnElement[bool]:
        return self._named(name)

    def _check(self, name: str, entry: Entry | None, condition: Condition) -> None:
        condition.check(self.subject(name), self.etag(entry) if entry else None)

    def _find(self, connection: Connection, name: str) -> Entry | None:
        """What a caller means by `name` now."""
        return self._live(connection, name)

    def _live(self, connection: Connection, name: str, job: str = NO_JOB) -> Entry | None:
        return self._first(connection, self._named(name, job) & entries.c.live)

    def _first(self, connection: Connection, where: ColumnElement[bool]) -> Entry | None:
        row = connection.execute(select(entries).where(where)).first()
        return None if row is None else self._entry(row)

    def _names(self, connection: Connection) -> list[str]:
        return list(connection.scalars(select(entries.c.name).where(self._owned(), entries.c.live)))

    def _not_found(self, connection: Connection, name: str) -> NotFound:
        return NotFound(f"No {self._kind} is named `{shortened(name)}`. GET /{self._kind}s lists them.")

    def _remove_orphans(self) -> None:
        # As the only writer, we know that no file is between its move and its commit.
        with self._database.writing() as connection:
            connection.execute(delete(entries).where(~_IN_USE))
            wanted = set(connection.scalars(select(entries.c.file).where(entries.c.kind == self._kind)))
            orphans = [path for path in self._files.iterdir() if path.name not in wanted]
        for path in orphans:
            remove_unless_held(path)

    def _owned(self, job: str = NO_JOB) -> ColumnElement[bool]:
        return (entries.c.kind == self._kind) & (entries.c.space == self._scope.space) & (entries.c.job == job)

    def _named(self, name: str, job: str = NO_JOB) -> ColumnElement[bool]:
        return self._owned(job) & (entries.c.name == name)

    def _entry(self, row: Row[Any]) -> Entry:
        path, details = self._files / row.file, orjson.loads(row.details)
        return Entry(row.name, row.revision, row.live, path, row.stored_bytes, row.saved_at, details)

    def _row(self, entry: Entry, job: str = NO_JOB) -> dict[str, Any]:
        row = entry._asdict() | {"file": entry.path.name, "details": to_json(entry.details).decode()}
        del row["path"]
        return row | {"kind": self._kind, "space": self._scope.space, "job": job}

    @property
    def _files(self) -> Path:
        return self._folder(f"{self._kind}s")

    @property
    def _staging_lock(self) -> Path:
        return self._database.folder / "incoming.lock"

    @property
    def _reserve(self) -> Path:
        return self._database.folder / "reserve"

    def _folder(self, name: str) -> Path:
        return make_folder(self._database.folder / name)
