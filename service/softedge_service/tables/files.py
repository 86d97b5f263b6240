"""Files in every format, and the normal form in which a dataset is stored: Parquet for a table, .npy for a matrix."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.lib.format import MAGIC_PREFIX

from softedge_engine.errors import InvalidInput, Notice

from .description import Description, describe
from .readers.arrow import arrow_extents, read_arrow
from .readers.delimited import read_delimited
from .readers.npy import map_npy, working_type, write_npy
from .readers.records import read_json, read_json_lines
from .readers.workbooks import read_xlsx, unpacked_bytes
from .stored import load_table, write_table
from .table import Source, Table, check_size

Format = Literal["csv", "xlsx", "parquet", "json", "jsonl", "npy"]

EXTENSIONS: dict[str, Format] = {
    "csv": "csv",
    "tsv": "csv",
    "tab": "csv",
    "txt": "csv",
    "xlsx": "xlsx",
    "xlsm": "xlsx",
    "parquet": "parquet",
    "pq": "parquet",
    "json": "json",
    "jsonl": "jsonl",
    "ndjson": "jsonl",
    "npy": "npy",
}
MEDIA_TYPES: dict[str, Format] = {
    "text/csv": "csv",
    "text/tab-separated-values": "csv",
    "text/plain": "csv",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "xlsx",
    "application/vnd.apache.parquet": "parquet",
    "application/x-parquet": "parquet",
    "application/json": "json",
    "application/jsonl": "jsonl",
    "application/x-ndjson": "jsonl",
    "application/x-npy": "npy",
}
_NPY_BLOCK_BYTES = 16 << 20
_QUICKLY_READ_BYTES = 4 << 20
_BINARY_STARTS = (b"PK\x03\x04", b"PAR1", MAGIC_PREFIX, b"\x1f\x8b", b"\xd0\xcf\x11\xe0", b"%PDF")
# With more code pages to choose from, a lone pound or euro sign is taken for Cyrillic.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


def format_of(name: str, content_type: str | None = None) -> Format:
    """The format that a file's extension names, or else its media type."""
    _, dot, extension = name.lower().rpartition(".")
    media_type = (content_type or "").partition(";")[0].strip().lower()
    if found := (EXTENSIONS.get(extension) if dot else None) or MEDIA_TYPES.get(media_type):
        return found
    message = "The format is unknown. End the name in .csv, .tsv, .xlsx, .parquet, .json, .jsonl or .npy, "
    raise InvalidInput(message + "or give a Content-Type such as text/csv.")


def read_file(path: Path, format: Format, *, max_bytes: int) -> Source:
    """Read a user's file. `max_bytes` bounds its size once unpacked."""
    check_size(path.stat().st_size, max_bytes)
    match format:
        case "csv":
            return _read_text(path, read_delimited)
        case "json":
            return _read_text(path, read_json)
        case "jsonl":
            return _read_text(path, read_json_lines)
        case "xlsx":
            return read_xlsx(path, max_bytes)
        case "parquet":
            return read_arrow(path, "parquet", max_bytes)
        case "npy":
            array = map_npy(path)
            return np.ascontiguousarray(array, dtype=working_type(array))


def reading_memory(upload: Path, format: Format) -> int:
    """A quick, generous estimate of the most memory that `normalize` takes."""
    size = upload.stat().st_size
    match format:
        case "npy":
            return min(size, _NPY_BLOCK_BYTES)
        case "xlsx":
            return 8 * unpacked_bytes(upload, _QUICKLY_READ_BYTES)
        case "parquet":
            cells, unpacked = max(arrow_extents(upload, "parquet"))
            return 8 * size + 48 * cells + 3 * unpacked
        case _:
            with upload.open("rb") as file:
                start = file.read(1 << 16)
            cells_per_byte = sum(map(start.count, b",;\t|\n")) / max(len(start), 1)
            return int(size * (9 + 32 * cells_per_byte))


def normalize(upload: Path, format: Format, target: Path, *, max_bytes: int) -> Description:
    """Write the normal form of `upload` at `target`. A .npy file that already has that form is moved there."""
    source = map_npy(upload) if format == "npy" else read_file(upload, format, max_bytes=max_bytes)
    if isinstance(source, Table):
        write_table(source, target)
        return describe(source)
    check_size(source.size * working_type(source).itemsize, max_bytes)
    if format == "npy" and source.dtype == working_type(source) and source.flags.c_contiguous:
        shutil.move(upload, target)
    else:
        write_npy(source, target)
    return describe(map_npy(target))


def load(path: Path) -> Source:
    """Read a normal form. A matrix stays on disk, mapped read-only."""
    with path.open("rb") as file:
        is_matrix = file.read(len(MAGIC_PREFIX)) == MAGIC_PREFIX
    return map_npy(path) if is_matrix else load_table(path)


def _read_text(path: Path, parse: Callable[[bytes], Source]) -> Source:
    content = path.read_bytes()
    if content.startswith(_BINARY_STARTS):
        raise InvalidInput("The file is not text. Unpack it, or give it the extension of its real format.")
    content, encoding = _in_utf8(content)
    source = parse(content)
    if isinstance(source, Table) and not encoding.lower().startswith(("utf", "ascii")):
        message = f"The file is not UTF-8, and was read as {encoding}. If its letters look wrong, save it as UTF-8."
        return source.noting(Notice("encoding_assumed", message))
    return source


def _in_utf8(content: bytes) -> tuple[bytes, str]:
    """The text, and the encoding that it had."""
    import chardet

    encoding = chardet.detect(content, max_bytes=len(content) or 1, include_encodings=_ENCODINGS)["encoding"] or "utf-8"
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError:
        raise InvalidInput("The file is not text in a known encoding. Save it as UTF-8.") from None
    return content if encoding in ("ascii", "utf-8") else text.encode(), encoding
