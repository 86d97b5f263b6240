"""Rows in mapped files, whose pages a process can let go of at any time."""

import mmap
import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from softedge_engine.arrays import Floats
from softedge_engine.remote.errors import WorkersUnavailable

_WITNESSES = 4
"""Rows compared, to tell that a worker's file is the caller's and not another at the same path."""


def _owner(array: NDArray[Any]) -> NDArray[Any]:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def let_go(rows: Floats) -> None:
    """If the rows are in a read-only file, stop counting its pages as this process's memory. They stay cached."""
    owner = _owner(rows)
    if isinstance(owner.base, mmap.mmap) and getattr(owner, "mode", None) == "r":
        owner.base.madvise(mmap.MADV_DONTNEED)


class Stored(NamedTuple):
    """Where rows lie in a file, and how to tell it from another file of the same name on another machine."""

    path: Path
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    signs: tuple[int, bytes]

    @classmethod
    def of(cls, rows: Floats) -> Self | None:
        owner = _owner(rows)
        if not (isinstance(owner, np.memmap) and owner.filename and owner.mode == "r" and rows.flags.c_contiguous):
            return None
        path, offset = Path(owner.filename), owner.offset + rows.ctypes.data - owner.ctypes.data
        try:
            return cls(path, offset, rows.shape, rows.dtype, _signs(path, rows))
        except OSError:
            return None

    def mapped(self) -> Floats | None:
        """None if this machine does not have the file."""
        try:
            rows = np.asarray(np.memmap(self.path, self.dtype, "r", self.offset, self.shape))
            return rows if _signs(self.path, rows) == self.signs else None
        except (OSError, ValueError):
            return None


def _signs(path: Path, rows: Floats) -> tuple[int, bytes]:
    return path.stat().st_mtime_ns, rows[:: len(rows) // _WITNESSES + 1].tobytes()


@contextmanager
def reporting_write_errors(failure: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WorkersUnavailable(f"{failure}: {error.strerror}.") from None


class Spool:
    """A matrix in a file without a name. Only the rows that are put into it take room on the disk."""

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype[Any], folder: Path | None) -> None:
        self._file = TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._file.truncate(int(np.prod(shape)) * dtype.itemsize)
        self.rows: Floats = np.asarray(np.memmap(self._file, dtype, "r", 0, shape))

    def put(self, start: int, rows: Floats) -> Floats:
        """The same rows, now in the file. They are written, not assigned, so a full disk is an error and no crash."""
        rest, offset = np.ascontiguousarray(rows).reshape(-1).view(np.uint8).data, start * self.rows.strides[0]
        while rest:
            written = os.pwrite(self._file.fileno(), rest, offset)
            rest, offset = rest[written:], offset + written
        return self.rows[start : start + len(rows)]
