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

from softedge_service.errors import NotFound, StorageFull, Unavailable
from softedge_service.schemas.base import shortened, to_json
from softedge_service.settings import Settings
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
from softedge_service.storage.schema import entries, jobs

Content = TypeVar("Content")

CURRENT = ""
"""In place of a job's id."""

_RESERVE_BYTES = 256 * 1024
_IN_USE = (entries.c.job == CURRENT) | entries.c.job.in_(select(jobs.c.id).where(jobs.c.finished_at.is_(None)))


class Entry(NamedTuple):
    name: str
    path: Path
    stored_bytes: int
    saved_at: float
    details: dict[str, Any]

    def facts(self) -> dict[str, Any]:
        return {"name": self.name, "stored_bytes": self.stored_bytes, "saved_at": self.saved_at, **self.details}


def require_room(connection: Connection, settings: Settings, more_bytes: int) -> None:
    """Refuse a write that would take datasets, models and jobs together past their limit."""
    versions = select(*entries.c["shelf", "name", "saved_at", "stored_bytes"]).where(_IN_USE).distinct().subquery()
    used = sum(int(connection.scalar(select(func.sum(table.c.stored_bytes))) or 0) for table in (versions, jobs))
    if used + more_bytes > settings.max_stored_bytes:
        raise StorageFull(
            f"Storing {more_bytes:,} bytes beside the {used:,} in use would pass the limit of "
            f"{settings.max_stored_bytes:,} (SOFTEDGE_MAX_STORED_BYTES). Delete a dataset, a model or a finished job."
        )


class BlobStore:
    def __init__(self, noun: str, database: Database, settings: Settings, job: str = CURRENT) -> None:
        """Given a job, it reads the versions that are pinned for that job. It always writes the current ones."""
        self._job = job
        self._noun = noun
        self._database = database
        self._settings = settings

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """A path at which to prepare a file for `put`. A full disk inside the block raises StorageFull."""
        path = self._folder("incoming") / uuid4().hex
        with reporting_full_disk(), locked(self._staging_lock, fcntl.LOCK_SH):
            try:
                yield path
            finally:
                path.unlink(missing_ok=True)

    def put(self, name: str, staged: Path, details: Mapping[str, Any]) -> tuple[Entry, bool]:
        """Store a staged file. Returns its entry, and whether the name is new."""
        entry = Entry(name, self._files / staged.name, staged.stat().st_size, time.time(), dict(details))
        row = {"job": CURRENT, "file": staged.name, "stored_bytes": entry.stored_bytes, "saved_at": entry.saved_at}
        # A long flush belongs outside the transaction, where it holds up no other writer.
        flush(staged)
        try:
            with self._database.writing() as connection:
                replaced = connection.execute(delete(entries).where(self._named(name))).rowcount
                require_room(connection, self._settings, entry.stored_bytes)
                move_durably(staged, entry.path)
                connection.execute(
                    insert(entries).values(shelf=self._noun, name=name, details=to_json(details).decode(), **row)
                )
        finally:
            self._remove_orphans()
        return entry, not replaced

    def pin(self, connection: Connection, name: str, job: str) -> None:
        """Keep the current version, if there is one, until `job` finishes. Call it in the job's first transaction."""
        if row := connection.execute(select(entries).where(self._named(name))).first():
            # Under a second name, since the first must vanish when the version is replaced.
            link = self._files / uuid4().hex
            try:
                link.hardlink_to(self._files / row.file)
            except FileNotFoundError:
                raise self._lost(name) from None
            flush(self._files)
            connection.execute(insert(entries).values(row._asdict() | {"job": job, "file": link.name}))

    def get(self, name: str) -> Entry:
        with self._database.reading() as connection:
            row = connection.execute(select(entries).where(self._named(name, self._job))).first()
        if row is None:
            raise self._not_found(name)
        return self._entry(row)

    def read(self, name: str, reader: Callable[[Entry], Content]) -> Content:
        """Call `reader` on the current version, and again if that is replaced before it has opened the file."""
        missing = None
        while (entry := self.get(name)).path != missing:
            try:
                return reader(entry)
            except FileNotFoundError:
                missing = entry.path
        raise self._lost(name)

    def entries(self) -> list[Entry]:
        with self._database.reading() as connection:
            rows = connection.execute(select(entries).filter_by(shelf=self._noun, job=CURRENT)).all()
        return sorted(map(self._entry, rows), key=lambda entry: entry.name)

    def delete(self, name: str) -> None:
        try:
            deleted = self._delete_row(name)
        except StorageFull:
            # Deleting is how a user makes room, but it takes a little room itself.
            self._reserve.unlink(missing_ok=True)
            deleted = self._delete_row(name)
        self._remove_orphans()
        if not deleted:
            raise self._not_found(name)

    def sweep(self) -> None:
        """Remove what crashes left, and old versions that were still in use when they were replaced."""
        self._remove_orphans()
        incoming = self._folder("incoming")
        with suppress(BlockingIOError), locked(self._staging_lock, fcntl.LOCK_EX | fcntl.LOCK_NB):
            for path in incoming.iterdir():
                path.unlink()
            if not self._reserve.exists():
                with suppress(StorageFull):
                    write_durably(self._reserve, os.urandom(_RESERVE_BYTES))

    def _delete_row(self, name: str) -> bool:
        with self._database.writing() as connection:
            return bool(connection.execute(delete(entries).where(self._named(name))).rowcount)

    def _remove_orphans(self) -> None:
        # As the only writer, we know that no file is between its move and its commit.
        with self._database.writing() as connection:
            connection.execute(delete(entries).where(~_IN_USE))
            wanted = set(connection.scalars(select(entries.c.file).where(entries.c.shelf == self._noun)))
            orphans = [path for path in self._files.iterdir() if path.name not in wanted]
        for path in orphans:
            remove_unless_held(path)

    @property
    def _files(self) -> Path:
        return self._folder(f"{self._noun}s")

    @property
    def _staging_lock(self) -> Path:
        return self._database.folder / "incoming.lock"

    @property
    def _reserve(self) -> Path:
        return self._database.folder / "reserve"

    def _folder(self, name: str) -> Path:
        return make_folder(self._database.folder / name)

    def _named(self, name: str, job: str = CURRENT) -> ColumnElement[bool]:
        return (entries.c.shelf == self._noun) & (entries.c.job == job) & (entries.c.name == name)

    def _entry(self, row: Row[Any]) -> Entry:
        return Entry(row.name, self._files / row.file, row.stored_bytes, row.saved_at, orjson.loads(row.details))

    def _not_found(self, name: str) -> NotFound:
        return NotFound(f"No {self._noun} is named `{shortened(name)}`. GET /{self._noun}s lists them.")

    def _lost(self, name: str) -> Unavailable:
        return Unavailable(
            f"The file of the {self._noun} `{shortened(name)}` is not in the data folder. "
            "Replicas must share SOFTEDGE_DATA_DIR. If the file is lost, store it again."
        )
