"""Files in every format, and the normal form in which a dataset is stored: Parquet for a table, .npy for a matrix."""

import shutil
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.lib.format import MAGIC_PREFIX

from softedge_engine.errors import InvalidInput

from .delimited import read_delimited
from .description import Description, describe
from .matrices import map_npy, working_type, write_npy
from .parquet import count_cells, load_table, read_parquet, write_table
from .records import read_json, read_json_lines
from .table import Source, Table, check_size
from .workbooks import read_xlsx, unpacked_bytes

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
_BINARY_STARTS = (b"PK\x03\x04", b"PAR1", MAGIC_PREFIX, b"\x1f\x8b", b"\xd0\xcf\x11\xe0", b"%PDF")
_WIDE_ENCODINGS = ["utf_16", "utf_32", "utf_16_le", "utf_16_be"]
_LEGACY_ENCODINGS = ["cp1252", "cp1250", "cp1251", "cp932"]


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
            return read_delimited(_text(path))
        case "json":
            return read_json(_text(path))
        case "jsonl":
            return read_json_lines(_text(path))
        case "xlsx":
            return read_xlsx(path, max_bytes)
        case "parquet":
            return read_parquet(path, max_bytes)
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
            return 5 * unpacked_bytes(upload)
        case "parquet":
            return 8 * size + 48 * count_cells(upload)
        case _:
            return 20 * size


def normalize(upload: Path, format: Format, target: Path, *, max_bytes: int) -> Description:
    """Write the normal form of `upload` at `target`. A .npy file that already has that form is moved there."""
    source = map_npy(upload) if format == "npy" else read_file(upload, format, max_bytes=max_bytes)
    if isinstance(source, Table):
        write_table(source, target)
        return describe(source)
    check_size(source.size * working_type(source).itemsize, max_bytes)
    if format == "npy" and source.dtype == working_type(source) and source.flags.c_contiguous:
        del source  # Windows cannot move a mapped file.
        shutil.move(upload, target)
    else:
        write_npy(source, target)
    return describe(map_npy(target))


def load(path: Path) -> Source:
    """Read a normal form. A matrix stays on disk, mapped read-only."""
    with path.open("rb") as file:
        is_matrix = file.read(len(MAGIC_PREFIX)) == MAGIC_PREFIX
    return map_npy(path) if is_matrix else load_table(path)


def _text(path: Path) -> str:
    from charset_normalizer import from_bytes

    content = path.read_bytes()
    if content.startswith(_BINARY_STARTS):
        raise InvalidInput("The file is not text. Unpack it, or give it the extension of its real format.")
    wide = content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) or content.count(0, 0, 4096) > min(len(content), 4096) / 4
    try:
        if not wide:
            return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        pass
    # Code pages often fit equally well, and then the commoner one is the better guess.
    encodings = _WIDE_ENCODINGS if wide else _LEGACY_ENCODINGS
    fits = {
        name: match for match in from_bytes(content, cp_isolation=encodings) for name in match.could_be_from_charset
    }
    if not fits:
        raise InvalidInput("The file is not text in a known encoding. Save it as UTF-8.")
    return str(fits[min(fits, key=lambda name: (fits[name].chaos, encodings.index(name)))])
