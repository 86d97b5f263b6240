"""Compressed files and archives, unpacked to the disk within a limit."""

import bz2
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path, PurePosixPath
from tempfile import NamedTemporaryFile
from typing import IO, NamedTuple

from softedge_engine.errors import InvalidInput
from softedge_engine.progress import report

from ..table import listed, quoted
from .formats import EXTENSIONS, Format, format_of
from .options import ReadOptions

DAMAGED = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError, ValueError)
"""What the standard library raises for an archive that is cut short, encrypted or packed in an unknown way."""

_CHUNK = 1 << 20
"""Unpacked between two checks of the limit."""
_MAGIC_BYTES = 10
"""Enough to tell every packed format."""
_OPENERS: dict[bytes, Callable[[Path], BufferedIOBase]] = {
    rb"\x1f\x8b": gzip.GzipFile,
    rb"BZh[1-9]1AY&SY": bz2.BZ2File,
    rb"\xfd7zXZ\x00": lzma.LZMAFile,
}


class File(NamedTuple):
    """A file, and how to read it."""

    path: Path
    format: Format
    options: ReadOptions


@contextmanager
def unpacked(file: File, check: Callable[[int, Format], None], folder: Path | None = None) -> Iterator[File]:
    """The file itself, or what it holds, in `folder` while the block lasts. `check` is told its size as it grows."""
    opener = _opener(file.path)
    if file.format != "zip" and opener is None:
        yield file
        return
    member, format, options = "", file.format, file.options
    if format == "zip":
        member, options = _member(file)
        format = format_of(member) if PurePosixPath(member).suffix else "csv"
    with NamedTemporaryFile(dir=folder) as target:
        for chunk in _chunks(file.path, member, opener):
            report()
            check(target.tell() + len(chunk), format)
            target.write(chunk)
        target.flush()
        if format == "zip" or _opener(Path(target.name)):
            raise InvalidInput("The file is packed twice. Unpack it once, and send what it holds.")
        yield File(Path(target.name), format, options)


def _opener(path: Path) -> Callable[[Path], BufferedIOBase] | None:
    with path.open("rb") as file:
        start = file.read(_MAGIC_BYTES)
    return next((opener for magic, opener in _OPENERS.items() if re.match(magic, start)), None)


@contextmanager
def _unpacking() -> Iterator[None]:
    try:
        yield
    except DAMAGED as error:
        raise InvalidInput("The file cannot be unpacked: it is damaged, cut short or has a password.") from error


def _chunks(path: Path, member: str, opener: Callable[[Path], BufferedIOBase] | None) -> Iterator[bytes]:
    source: IO[bytes] | BufferedIOBase
    with _unpacking():
        if opener:
            source = opener(path)
        else:
            with zipfile.ZipFile(path) as archive:
                source = archive.open(member)
        with source:
            while chunk := source.read(_CHUNK):
                yield chunk


def _member(file: File) -> tuple[str, ReadOptions]:
    """The archive's one table, and the options that are left for reading it."""
    with _unpacking(), zipfile.ZipFile(file.path) as archive:
        names = [name for name in archive.namelist() if name and not re.search(r"(^|/)(\.[^./]|__MACOSX)|/$", name)]
    wanted = file.options.sheet
    for name in names:
        if wanted in (name, PurePosixPath(name).name, PurePosixPath(name).stem):
            return name, file.options.model_copy(update={"sheet": None})
    tables = [name for name in names if PurePosixPath(name.lower()).suffix[1:] in EXTENSIONS]
    tables = [name for name in tables if "readme" not in name.lower()] or names
    if len(tables) == 1:
        return tables[0], file.options
    if not tables:
        raise InvalidInput("The archive holds no files.")
    fault = "holds several files" if wanted is None else f"has no {quoted(wanted)}"
    raise InvalidInput(f"The archive {fault}. Set `sheet` to one of {listed(tables)}.", "sheet")
