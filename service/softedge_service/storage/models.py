"""Models, stored as the JSON that they are exported as."""

import os
import threading

from softedge_service.schemas.base import to_json
from softedge_service.schemas.model import ModelDocument, read_model
from softedge_service.schemas.stored import ModelInfo
from softedge_service.settings import Settings
from softedge_service.storage.blob_store import CURRENT, BlobStore, Entry
from softedge_service.storage.database import Database

_CACHE_BYTES = 128 * 10**6


class Models:
    def __init__(self, database: Database, settings: Settings, job: str = CURRENT) -> None:
        self.blobs = BlobStore("model", database, settings, job)
        self._cache: dict[str, tuple[Entry, ModelDocument]] = {}
        self._cache_changing = threading.Lock()

    def save(self, name: str, document: ModelDocument) -> tuple[ModelInfo, bool]:
        """Store a model. Also says whether the name is new."""
        with self.blobs.staging() as staged:
            staged.write_bytes(to_json(document))
            entry, created = self.blobs.put(name, staged, {"algorithm": document.algorithm, "k": len(document.centers)})
        return _info(entry), created

    def cached(self, name: str) -> ModelDocument | None:
        """The model, if this process already holds its current version. It takes microseconds, and no query.

        Whoever replaces or deletes a model removes its file before answering, so a file that exists is current.
        """
        try:
            entry, document = self._cache[name]
            # NFS may answer `stat` from its cache, but asks the server on `open`.
            os.close(os.open(entry.path, os.O_RDONLY))
        except (KeyError, OSError):
            return None
        return document

    def load(self, name: str) -> ModelDocument:
        """The model: the same object from call to call, until it is replaced."""
        return self.cached(name) or self.blobs.read(name, self._read_and_cache)

    def describe(self, name: str) -> ModelInfo:
        return _info(self.blobs.get(name))

    def describe_all(self) -> list[ModelInfo]:
        return [_info(entry) for entry in self.blobs.entries()]

    def delete(self, name: str) -> None:
        self.blobs.delete(name)

    def _read_and_cache(self, entry: Entry) -> ModelDocument:
        document = read_model(entry.path.read_bytes())
        with self._cache_changing:
            self._cache.pop(entry.name, None)
            held = entry.stored_bytes + sum(other.stored_bytes for other, _ in self._cache.values())
            while self._cache and held > _CACHE_BYTES:
                oldest, _ = self._cache.pop(next(iter(self._cache)))
                held -= oldest.stored_bytes
            self._cache[entry.name] = entry, document
        return document


def _info(entry: Entry) -> ModelInfo:
    return ModelInfo.model_validate(entry.facts())
