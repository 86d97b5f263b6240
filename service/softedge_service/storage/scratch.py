"""Bodies on their way in or out. A large one stays in a file, so only its path passes between processes."""

import os
import secrets
import time
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from softedge_service.errors import StorageFull
from softedge_service.settings import Settings
from softedge_service.storage.files import make_folder, remove_unless_held, reporting_full_disk

Payload = bytes | Path

IN_MEMORY = 512 * 1024
"""The largest body that is not written to a file."""
_ABANDONED_SECONDS = 15 * 60
"""A body that is arriving is written to far more often."""
_WINDOWS = 64
"""Spread over the file, since its start may be unlike the rest."""
_WINDOW_BYTES = 1024


def size_of(payload: Payload) -> int:
    return len(payload) if isinstance(payload, bytes) else payload.stat().st_size


def read(payload: Payload) -> bytes:
    return payload if isinstance(payload, bytes) else payload.read_bytes()


def discard(payload: Payload) -> None:
    if isinstance(payload, Path):
        payload.unlink(missing_ok=True)


def parsing_memory(payload: Payload) -> int:
    """The most memory that parsing a JSON body takes. Rows of one-digit cells take the most for their size."""
    size, per_byte = size_of(payload), 24.0
    if isinstance(payload, Path) and size > IN_MEMORY:
        with payload.open("rb", buffering=0) as file:
            glance = b""
            for window in range(_WINDOWS):
                file.seek(size * window // _WINDOWS)
                glance += file.read(_WINDOW_BYTES)
        # Copies of the text, and a Python object for each value, key, array and object.
        per_byte = min(per_byte, 6 + 64 * sum(map(glance.count, b",:[{")) / len(glance))
    return int(per_byte * size)


def spilled(data: bytes, settings: Settings) -> Payload:
    """`data` itself if it is small, else a scratch file that holds it. Whoever sends the file deletes it."""
    if len(data) <= IN_MEMORY:
        return data
    path = scratch_path(settings)
    try:
        with reporting_full_disk():
            path.write_bytes(data)
    except StorageFull:
        path.unlink(missing_ok=True)
        raise
    return path


class Scratch:
    """Temporary files. Replicas share the folder, so each keeps its own files fresh and deletes the stale."""

    def __init__(self, settings: Settings) -> None:
        self._folder = _scratch_folder(settings)
        self._in_use: set[Path] = set()

    @contextmanager
    def file(self) -> Iterator[Path]:
        path = self._folder / secrets.token_hex(16)
        self._in_use.add(path)
        try:
            yield path
        finally:
            self._in_use.remove(path)
            path.unlink(missing_ok=True)

    def sweep(self) -> None:
        make_folder(self._folder)
        for path in self._in_use.copy():
            with suppress(FileNotFoundError):
                os.utime(path)
        delete_abandoned(self._folder)


def delete_abandoned(folder: Path, wanted: Container[Path] = ()) -> None:
    """Delete what a killed process left. A recent file may be one that another process is about to record."""
    for path in folder.iterdir():
        with suppress(FileNotFoundError):
            if path not in wanted and time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                remove_unless_held(path)


def scratch_path(settings: Settings) -> Path:
    return make_folder(_scratch_folder(settings)) / secrets.token_hex(16)


def _scratch_folder(settings: Settings) -> Path:
    return settings.data_dir / "scratch"
