"""Writes that survive a crash or a full disk, and locks that end with the process that holds them."""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from softedge_service.errors import InvalidInput, StorageFull

# More than a block of any file system, so that the slack in a file's last block cannot hold it.
_PROBE_BYTES = 1 << 20


def disk_full() -> StorageFull:
    return StorageFull("The data folder's disk is full. What was stored is whole. Delete something, or add space.")


@contextmanager
def reporting_full_disk(written: Path | None = None) -> Iterator[None]:
    """Name `written` if a library writes it. Polars and NumPy hide why a write failed, so we then ask the disk."""
    try:
        yield
    except Exception as error:
        if _is_for_lack_of_room(error) or (written and not isinstance(error, InvalidInput) and _cannot_grow(written)):
            raise disk_full() from error
        raise


def _is_for_lack_of_room(error: Exception) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def _cannot_grow(path: Path) -> bool:
    try:
        with path.open("r+b") as file:
            file.seek(0, os.SEEK_END)
            file.write(os.urandom(_PROBE_BYTES))
    except OSError as error:
        return _is_for_lack_of_room(error)
    return False


def flush(path: Path) -> None:
    """Wait until a file's bytes, or a folder's list of names, are on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_folder(path: Path) -> Path:
    """Create a folder that only this user can read, unless it exists."""
    if not path.is_dir():
        with reporting_full_disk():
            make_folder(path.parent)
            path.mkdir(mode=0o700, exist_ok=True)
            flush(path.parent)
    return path


def move_durably(source: Path, target: Path) -> None:
    """`target` is as it was or the whole of `source`, whenever the process or the machine stops."""
    with reporting_full_disk():
        flush(source)
        source.replace(target)
        flush(target.parent)


def write_durably(path: Path, data: bytes) -> None:
    partial = path.with_name(f"{path.name}.{uuid4().hex}.partial")
    try:
        with reporting_full_disk():
            partial.write_bytes(data)
            move_durably(partial, path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def locked(path: Path, mode: int = fcntl.LOCK_EX) -> Iterator[None]:
    """Hold a lock on `path`, which is created if need be. With `LOCK_NB`, raise BlockingIOError if it is taken."""
    with reporting_full_disk(), path.open("a+b") as file:
        fcntl.flock(file, mode)
        yield


def hold(path: Path) -> int:
    """Keep `remove_unless_held` away from a file until the descriptor that this returns is closed."""
    descriptor = os.open(path, os.O_RDONLY)
    fcntl.flock(descriptor, fcntl.LOCK_SH)
    return descriptor


def remove_unless_held(path: Path) -> None:
    with suppress(BlockingIOError, FileNotFoundError), path.open("r+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        path.unlink()
