"""Names that keep their earlier versions, as numbered revisions of which one is live.

A number is never given twice, even after its name is deleted, so `name@3` and the ETag "3" never change meaning.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from softedge_service.errors import Conflict, InvalidInput, NotFound
from softedge_service.schemas.base import shortened
from softedge_service.storage.blob_store import BlobStore, Entry
from softedge_service.storage.conditions import ALWAYS, Condition
from softedge_service.storage.schema import entries, revision_counters

# Nine digits fit the database's integers.
_REFERENCE = re.compile(r"(?P<name>.+)@(?P<revision>[0-9]{1,9})")


class RevisionStore(BlobStore):
    def etag(self, entry: Entry) -> str:
        return str(entry.revision)

    def revisions(self, name: str) -> list[Entry]:
        """Newest first."""
        with self._database.reading() as connection:
            rows = connection.execute(select(entries).where(self._named(name)).order_by(entries.c.revision.desc()))
            if found := [self._entry(row) for row in rows]:
                return found
            raise super()._not_found(connection, name)

    def next_revision(self, name: str, condition: Condition = ALWAYS) -> int:
        """The number that a save would get now, unless it would be refused."""
        with self._database.reading() as connection:
            return self._next_revision(connection, name, self._live(connection, name), condition)

    @contextmanager
    def adding(
        self, name: str, staged: Path, details: Mapping[str, Any], condition: Condition, live: bool
    ) -> Iterator[tuple[Connection, Entry, bool]]:
        """Store a staged file as the next revision, in one transaction with the block.

        Gives the transaction, the entry, and whether the name is new. A new name's revision is always live.
        """
        with self._changing(staged) as connection:
            earlier = self._live(connection, name)
            revision = self._next_revision(connection, name, earlier, condition)
            connection.execute(delete(revision_counters).filter_by(space=self._scope.space, name=name))
            connection.execute(insert(revision_counters).values(space=self._scope.space, name=name, last=revision))
            newest = select(entries.c.revision).where(self._named(name))
            if live := live or earlier is None:
                # The revision that was live is the one to roll back to, however old it is.
                newest = newest.order_by(entries.c.live.desc())
            newest = newest.order_by(entries.c.revision.desc()).limit(self._settings.kept_revisions - 1)
            kept = connection.scalars(newest).all()
            if live:
                connection.execute(update(entries).where(self._named(name)).values(live=False))
            too_old = self._named(name) & ~entries.c.live & entries.c.revision.not_in(kept)
            connection.execute(delete(entries).where(too_old))
            yield connection, self._insert(connection, name, staged, details, revision, live), earlier is None

    def make_live(self, name: str, revision: int, condition: Condition = ALWAYS) -> Entry:
        with self._changing() as connection:
            if (entry := self._numbered(connection, name, revision)) is None:
                raise self._no_revision(connection, name, revision)
            self._check(name, self._live(connection, name), condition)
            connection.execute(update(entries).where(self._named(name)).values(live=entries.c.revision == revision))
        return entry._replace(live=True)

    def _next_revision(self, connection: Connection, name: str, live: Entry | None, condition: Condition) -> int:
        if live is None and _REFERENCE.fullmatch(name):
            raise InvalidInput(f"`{shortened(name)}` names a revision, which never changes. Save under the bare name.")
        self._check(name, live, condition)
        last = select(revision_counters.c.last).filter_by(space=self._scope.space, name=name)
        return (connection.scalar(last) or 0) + 1

    def _find(self, connection: Connection, name: str) -> Entry | None:
        # The whole name comes first: a data folder may hold one like `a@2` from before there were revisions.
        if (entry := self._live(connection, name)) or not (reference := _REFERENCE.fullmatch(name)):
            return entry
        return self._numbered(connection, reference["name"], int(reference["revision"]))

    def _numbered(self, connection: Connection, name: str, revision: int) -> Entry | None:
        return self._first(connection, self._named(name) & (entries.c.revision == revision))

    def _deleted_as(self, name: str, entry: Entry) -> ColumnElement[bool]:
        if name == entry.name:
            return self._named(name)
        if entry.live:
            raise Conflict(f"{self.subject(name)} is the live revision. Roll back first, or delete the bare name.")
        return self._named(entry.name) & (entries.c.revision == entry.revision)

    def _not_found(self, connection: Connection, name: str) -> NotFound:
        if reference := _REFERENCE.fullmatch(name):
            return self._no_revision(connection, reference["name"], int(reference["revision"]))
        return super()._not_found(connection, name)

    def _no_revision(self, connection: Connection, name: str, revision: int) -> NotFound:
        if self._live(connection, name) is None:
            return super()._not_found(connection, name)
        return NotFound(
            f"{self.subject(name)} has no revision {revision}. The newest {self._settings.kept_revisions} are kept "
            f"(SOFTEDGE_KEPT_REVISIONS), and GET /{self._kind}s/{{name}}/revisions lists them."
        )
