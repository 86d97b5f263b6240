"""How much memory it takes to read a file, store it and describe it. Every row is counted: no sample is trusted."""

from pathlib import Path

import numpy as np

from .arrow import arrow_extents
from .formats import Format
from .workbooks import workbook_bytes

_TEXT_COPIES = 8
"""The most times that a file's text is in memory at once: as bytes, decoded, as cells, and while they are compared."""

_BYTES_PER_TEXT_CELL = 32
"""This and the three below cover the working arrays, erring high."""
_BYTES_PER_TYPED_CELL = 48
_TYPED_COPIES = 3
_NPY_BLOCK_BYTES = 16 << 20
_CHUNK = 1 << 18
"""Counted at a time, so that counting takes little memory."""
_SEPARATORS = b",;\t| "


def reading_memory(upload: Path, format: Format, most: int = 1 << 62) -> int:
    """A generous estimate for a file that is not packed. Counting stops once it is past `most`."""
    least = needed = least_memory(upload.stat().st_size, format)
    if format == "npy" or least > most:
        return least
    match format:
        case "workbook":
            return _TEXT_COPIES * workbook_bytes(upload, most // _TEXT_COPIES)
        case "parquet" | "arrow":
            for extent in arrow_extents(upload, format):
                needed = least + _BYTES_PER_TYPED_CELL * extent.cells + _TYPED_COPIES * extent.size
                if needed > most:
                    break
            return needed
        case _:
            return least + _BYTES_PER_TEXT_CELL * _cell_count(upload)


def least_memory(size: int, format: Format) -> int:
    """What a file of this size takes, whatever it holds."""
    if format == "npy":
        return min(size, _NPY_BLOCK_BYTES)
    return size * (1 if format in ("parquet", "arrow") else _TEXT_COPIES)


def _cell_count(path: Path) -> int:
    """At most this many: one for each line, and one for each of the commonest separator."""
    counts = np.zeros(len(_SEPARATORS) + 1, dtype=np.int64)
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK):
            codes = np.frombuffer(chunk, dtype=np.uint8)
            counts += [np.count_nonzero(codes == code) for code in _SEPARATORS + b"\n"]
    return int(counts[:-1].max() + counts[-1])
