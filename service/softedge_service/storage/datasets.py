"""Datasets: uploads, kept in the normal form that `tables` gives them, and those that are built in."""

import difflib
import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from sqlalchemy import Connection

from softedge_service import tables
from softedge_service.errors import Conflict, NotFound
from softedge_service.schemas.base import shortened
from softedge_service.schemas.stored import DatasetInfo
from softedge_service.settings import Settings
from softedge_service.storage.blob_store import BlobStore, Entry
from softedge_service.storage.conditions import ALWAYS, Condition
from softedge_service.storage.files import hold

_LEAST_LIKENESS = 0.85
"""Of two names, for one to be a misspelling of the other. A shared extension alone stays below it."""


class DatasetStore(BlobStore):
    def _not_found(self, connection: Connection, name: str) -> NotFound:
        """An upload is named after its file, so the commonest slip is to leave out the extension."""
        names = [*self._names(connection), *tables.BUILT_IN]
        stem = name.lower().partition(".")[0]
        close = [other for other in names if other.lower().partition(".")[0] == stem]
        if close := close or difflib.get_close_matches(name, names, n=1, cutoff=_LEAST_LIKENESS):
            return NotFound(f"No dataset is named `{shortened(name)}`. Did you mean `{shortened(min(close))}`?")
        return super()._not_found(connection, name)


class Datasets:
    def __init__(self, blobs: BlobStore, settings: Settings) -> None:
        self.blobs = blobs
        self._settings = settings

    def save(
        self, name: str, upload: Path, file_format: tables.Format, condition: Condition = ALWAYS, **reading: Any
    ) -> tuple[DatasetInfo, bool]:
        """Check and store a file that lies in the data folder, and may be moved. Also says whether the name is new.

        `reading` goes to `tables.normalize`.
        """
        require_writable(name)
        self.blobs.check(name, condition)
        with self.blobs.staging() as staged:
            most = self._settings.max_decompressed_bytes
            description = tables.normalize(upload, file_format, staged, max_bytes=most, **reading)
            entry, created = self.blobs.put(name, staged, description.model_dump(mode="json"), condition)
        return self._info(entry), created

    def load(self, name: str) -> tables.Source:
        """The rows. Their file stays on the disk, even if replaced or deleted, for as long as they are in use."""
        if name in tables.BUILT_IN:
            return tables.BUILT_IN[name].load()
        return self.blobs.read(name, _held_rows)

    @contextmanager
    def held(self, name: str) -> Iterator[Path]:
        """An upload's file, for another process to read. It stays on the disk until the block ends."""
        path, descriptor = self.blobs.read(name, lambda entry: (entry.path, hold(entry.path)))
        try:
            yield path
        finally:
            os.close(descriptor)

    def describe(self, name: str) -> DatasetInfo:
        if built_in := tables.BUILT_IN.get(name):
            defaults = {"credit": built_in.credit, "truth_column": built_in.truth_column, "scale": built_in.scale}
            return DatasetInfo.model_validate(
                {"name": name, "built_in": True, "etag": "built-in", **defaults, **dict(built_in.describe())}
            )
        return self._info(self.blobs.get(name))

    def describe_all(self) -> list[DatasetInfo]:
        return [*map(self._info, self.blobs.entries()), *map(self.describe, tables.BUILT_IN)]

    def delete(self, name: str, condition: Condition = ALWAYS) -> None:
        require_writable(name)
        self.blobs.delete(name, condition)

    def _info(self, entry: Entry) -> DatasetInfo:
        return DatasetInfo.model_validate(entry.facts() | {"etag": self.blobs.etag(entry)})


def require_writable(name: str) -> None:
    if name in tables.BUILT_IN:
        raise Conflict(f"The dataset `{name}` is built in, and read-only. Store yours under another name.")


def _held_rows(entry: Entry) -> tables.Source:
    descriptor = hold(entry.path)
    try:
        rows = tables.load(entry.path)
    except BaseException:
        os.close(descriptor)
        raise
    # Every view of a matrix keeps the mapping at the end of its chain of bases alive.
    owner: object = rows
    while isinstance(owner, np.ndarray) and owner.base is not None:
        owner = owner.base
    weakref.finalize(owner, os.close, descriptor)
    return rows
