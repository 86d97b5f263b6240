"""Files in every format, and the normal form in which a dataset is stored: Parquet for a table, .npy for a matrix."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.lib.format import MAGIC_PREFIX

from softedge_engine.errors import InvalidInput

from .description import Description, describe
from .readers.arrow import read_arrow
from .readers.delimited import read_delimited
from .readers.formats import Format
from .readers.npy import map_npy, working_type, write_npy
from .readers.options import AUTOMATIC, ReadOptions
from .readers.packed import File, unpacked
from .readers.records import read_json, read_json_lines
from .readers.text import in_utf8
from .readers.workbooks import read_workbook
from .stored import load_table, write_table
from .table import Source, Table, check_size

_BINARY_STARTS = (b"PK\x03\x04", b"PAR1", b"ARROW1", MAGIC_PREFIX, b"\x28\xb5\x2f\xfd", b"\xd0\xcf\x11\xe0", b"%PDF")
_OPTIONS: dict[Format, tuple[str, ...]] = {
    "csv": ("header", "skip_rows", "encoding", "decimal"),
    "workbook": ("header", "skip_rows", "sheet", "decimal"),
    "json": ("encoding", "decimal"),
    "jsonl": ("encoding", "decimal"),
    "parquet": ("decimal",),
    "arrow": ("decimal",),
    "npy": (),
}


def read_file(path: Path, format: Format, *, max_bytes: int, options: ReadOptions = AUTOMATIC) -> Source:
    """Read a user's file. `max_bytes` bounds its size once unpacked."""
    with unpacked(File(path, format, options), lambda size, _: check_size(size, max_bytes)) as file:
        source = _read(file, max_bytes)
    return source if isinstance(source, Table) else np.ascontiguousarray(source, dtype=working_type(source))


def normalize(
    upload: Path, format: Format, target: Path, *, max_bytes: int, options: ReadOptions = AUTOMATIC
) -> Description:
    """Write the normal form of `upload` at `target`. A .npy file that already has that form is moved there."""
    with unpacked(File(upload, format, options), lambda size, _: check_size(size, max_bytes), upload.parent) as file:
        source = _read(file, max_bytes)
    if isinstance(source, Table):
        source = write_table(source, target)  # Frees the cells of a long table.
        return describe(source)
    check_size(source.size * working_type(source).itemsize, max_bytes)
    if (file.path, format) == (upload, "npy") and source.dtype == working_type(source) and source.flags.c_contiguous:
        shutil.move(upload, target)
    else:
        write_npy(source, target)
    return describe(map_npy(target))


def load(path: Path) -> Source:
    """Read a normal form. A matrix stays on disk, mapped read-only."""
    with path.open("rb") as file:
        is_matrix = file.read(len(MAGIC_PREFIX)) == MAGIC_PREFIX
    return map_npy(path) if is_matrix else load_table(path)


def _read(file: File, max_bytes: int) -> Source:
    path, format, options = file
    options.allow_only(_OPTIONS[format], format)
    check_size(path.stat().st_size, max_bytes)
    source: Source
    match format:
        case "npy":
            source = map_npy(path)
        case "workbook":
            source = read_workbook(path, options, max_bytes)
        case "parquet" | "arrow":
            source = read_arrow(path, format, max_bytes)
        case _:
            source = _read_text(file)
    if isinstance(source, Table) and options.decimal:
        return replace(source, decimal_comma=options.decimal == ",")
    return source


def _read_text(file: File) -> Source:
    with file.path.open("rb") as content:
        if content.peek().startswith(_BINARY_STARTS):
            raise InvalidInput("The file is not text. Unpack it, or give it the extension of its real format.")
        text, notice = in_utf8(content, file.options.encoding)
        source: Source
        if file.format == "csv":
            source = read_delimited(text, file.options)
        else:
            source = read_json(text.read()) if file.format == "json" else read_json_lines(text.read())
    return source.noting(notice) if notice and isinstance(source, Table) else source
