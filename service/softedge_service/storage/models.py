"""Models, stored as the JSON that they are exported as."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection

from softedge_service.errors import NotFound
from softedge_service.schemas.base import to_json
from softedge_service.schemas.model import ModelDocument, read_model
from softedge_service.schemas.stored import ModelInfo
from softedge_service.storage.blob_store import Entry
from softedge_service.storage.conditions import ALWAYS, Condition
from softedge_service.storage.revisions import RevisionStore

EXAMPLE_MODEL = "iris-example"
EXAMPLE_FILE = Path(__file__).with_name(f"{EXAMPLE_MODEL}.json")
"""DBKIFCM's three clusters of the Iris flowers, so that Swagger UI's examples need store nothing."""

# Of JSON, which takes more room than the arrays that are read from it.
_CACHE_BYTES = 128 * 10**6


class ModelStore(RevisionStore):
    """The example model can be read wherever none was ever stored under its name. It is in no list."""

    def get(self, name: str) -> Entry:
        try:
            return super().get(name)
        except NotFound:
            if name not in (EXAMPLE_MODEL, f"{EXAMPLE_MODEL}@1") or self.next_revision(EXAMPLE_MODEL) > 1:
                raise
        size, details = EXAMPLE_FILE.stat().st_size, {"algorithm": "dbkifcm", "k": 3}
        return Entry(EXAMPLE_MODEL, 1, True, EXAMPLE_FILE, size, EXAMPLE_FILE.stat().st_mtime, details)

    def revisions(self, name: str) -> list[Entry]:
        is_example = name == EXAMPLE_MODEL and self.get(name).path == EXAMPLE_FILE
        return [self.get(name)] if is_example else super().revisions(name)


class ModelCache:
    """The documents last read, by their file. A file never changes, so nothing here can be stale."""

    def __init__(self) -> None:
        self._documents: dict[Path, tuple[int, ModelDocument]] = {}
        self._changing = threading.Lock()

    def get(self, entry: Entry) -> ModelDocument | None:
        found = self._documents.get(entry.path)
        return found[1] if found else None

    def read(self, entry: Entry) -> tuple[Entry, ModelDocument]:
        document = read_model(entry.path.read_bytes())
        with self._changing:
            held = entry.stored_bytes + sum(size for size, _ in self._documents.values())
            while self._documents and held > _CACHE_BYTES:
                held -= self._documents.pop(next(iter(self._documents)))[0]
            self._documents[entry.path] = entry.stored_bytes, document
        return entry, document


class Models:
    """Wherever a model is read, `name` may be `name@3`."""

    def __init__(self, blobs: RevisionStore, cache: ModelCache) -> None:
        self.blobs = blobs
        self._cache = cache

    def save(self, name: str, document: ModelDocument) -> None:
        """Store a fit's model as the live revision."""
        with self.saving(name, document):
            pass

    @contextmanager
    def saving(
        self, name: str, document: ModelDocument, condition: Condition = ALWAYS, live: bool = True
    ) -> Iterator[tuple[Connection, ModelInfo, bool]]:
        """Store a revision in one transaction with the block. Gives that, the revision, and whether the name is new."""
        details = {"algorithm": document.algorithm, "k": len(document.centers)}
        with self.blobs.staging() as staged:
            staged.write_bytes(to_json(document))
            with self.blobs.adding(name, staged, details, condition, live) as (connection, entry, created):
                yield connection, _info(entry), created

    def cached(self, name: str) -> ModelDocument | None:
        """The model, if this process holds it already."""
        return self._cache.get(self._entry(name))

    def load(self, name: str) -> ModelDocument:
        return self._loaded(name)[1]

    def revision(self, name: str) -> int:
        """The number of the revision that `load` gives."""
        return self._loaded(name)[0].revision

    def describe(self, name: str) -> ModelInfo:
        return _info(self._entry(name))

    def describe_all(self) -> list[ModelInfo]:
        return [_info(entry) for entry in self.blobs.entries()]

    def revisions(self, name: str) -> list[ModelInfo]:
        return [_info(entry) for entry in self.blobs.revisions(name)]

    def make_live(self, name: str, revision: int, condition: Condition = ALWAYS) -> ModelInfo:
        return _info(self.blobs.make_live(name, revision, condition))

    def delete(self, name: str, condition: Condition = ALWAYS) -> None:
        self.blobs.delete(name, condition)

    def _entry(self, name: str) -> Entry:
        return self.blobs.get(name)

    def _loaded(self, name: str) -> tuple[Entry, ModelDocument]:
        document = self._cache.get(entry := self._entry(name))
        return self.blobs.read(name, self._cache.read) if document is None else (entry, document)


class ModelsOfCall(Models):
    """The models as one call sees them: each name keeps its meaning throughout, and a save waits for the reply."""

    def __init__(self, blobs: RevisionStore, cache: ModelCache) -> None:
        super().__init__(blobs, cache)
        self.unsaved: ModelDocument | None = None
        self._entries: dict[str, Entry] = {}
        self._documents: dict[str, ModelDocument] = {}

    def save(self, name: str, document: ModelDocument) -> None:
        self.unsaved = document

    def _entry(self, name: str) -> Entry:
        if name not in self._entries:
            self._entries[name] = super()._entry(name)
        return self._entries[name]

    def _loaded(self, name: str) -> tuple[Entry, ModelDocument]:
        if name not in self._documents:
            self._entries[name], self._documents[name] = super()._loaded(name)
        return self._entries[name], self._documents[name]


def _info(entry: Entry) -> ModelInfo:
    return ModelInfo.model_validate(entry.facts() | {"revision": entry.revision, "live": entry.live})
