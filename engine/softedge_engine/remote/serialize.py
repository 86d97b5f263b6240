"""How calls and results travel between the caller and a worker."""

import hashlib
import io
import pickle
from copy import copy
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numba.core.dispatcher import Dispatcher
from numpy.typing import NDArray

from softedge_engine.arrays import Flags

_WORTH_NARROWING = 4096
"""A shorter array costs more to convert than to send."""


class Failure(NamedTuple):
    """What a task raised, as opposed to a fault of the connection."""

    error: Exception


def checked(answer: Any) -> Any:
    if isinstance(answer, Failure):
        # A copy, or the error and its frames would keep each other, and so the blocks, until a collection.
        raise copy(answer.error)
    return answer


class _Packer(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Dispatcher):
            # By name. Numba would send its code, and the worker would compile that again.
            return value.__qualname__
        if type(value) is np.ndarray and (narrow := narrowed(value)) is not value:
            return np.asarray, (narrow, value.dtype)
        if type(value) is np.ndarray and value.dtype == bool and value.ndim == 2:
            return _cell_flags, (np.packbits(value, axis=1), value.shape[1])
        return NotImplemented


def narrowed(array: NDArray[Any]) -> NDArray[Any]:
    """Labels are most of what travels, and seldom need more than a byte."""
    if array.dtype != np.int64 or array.size < _WORTH_NARROWING:
        return array
    return array.astype(np.min_scalar_type(min(int(array.min()), -1 - int(array.max()))), copy=False)


def _cell_flags(bits: NDArray[np.uint8], features: int) -> Flags:
    return np.unpackbits(bits, axis=1, count=features).view(bool)


def packed(value: object) -> bytes:
    """One buffer, from which arrays come out aligned, and as writable as they were: kernels compile for each form."""
    buffer = io.BytesIO()
    _Packer(buffer, protocol=5).dump(value)
    return buffer.getvalue()


@cache
def engine_version() -> str:
    """Functions travel by name, so both ends must have the same source."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256("".join(path.read_text(encoding="utf-8") for path in sources).encode()).hexdigest()
