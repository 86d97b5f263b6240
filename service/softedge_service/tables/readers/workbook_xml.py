"""What the reader of workbooks cannot tell or take: how large a workbook is once read, and Excel's newer errors."""

import io
import re
import zipfile
from collections import Counter
from pathlib import Path

_BYTES_PER_CELL = 32
"""What the reader keeps for each cell of a sheet's rectangle, even an empty one."""
_CELL_VALUE = rb"""\bt=["']%s["'][^<>]{0,200}>\s*+(?:<(?:\w+:)?f\b[^<>]*+(?:/>|>[^<]*+</[\w:]+>|>)\s*+)?<(?:\w+:)?v>"""
_SHARED_TEXT = re.compile(_CELL_VALUE % b"s" + rb"([0-9]{1,10})<")
_ERROR = re.compile(b"(" + _CELL_VALUE % b"e" + rb")[^<]*+")
_TEXT_END = re.compile(rb"</(?:\w+:)?si>|<(?:\w+:)?si ?/>")


def unpacked_bytes(path: Path, most_read: int) -> int:
    """The size of a workbook's parts. If within `most_read`: of its largest sheet once read, if that is more."""
    if not zipfile.is_zipfile(path):
        return path.stat().st_size
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > most_read:
            return size
        shared = [member for member in archive.infolist() if member.filename.lower().endswith("sharedstrings.xml")]
        lengths = list(map(len, _TEXT_END.split(archive.read(shared[0])))) if shared else []
        return max([size, *(_sheet_bytes(archive.read(member), lengths) for member in archive.infolist())])


def with_plain_errors(content: bytes) -> bytes:
    """The workbook with #N/A for every error, since the reader refuses #SPILL! and others that it does not know."""
    mended = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(mended, "w") as target:
        for name in dict.fromkeys(source.namelist()):
            target.writestr(name, _ERROR.sub(rb"\1#N/A", source.read(name)))
    return mended.getvalue()


def _sheet_bytes(xml: bytes, text_lengths: list[int]) -> int:
    """A sheet is held as a full rectangle, and a text that the file holds once is copied to each of its cells."""
    width = max(map(_column_number, set(re.findall(rb' r="([A-Z]{2,7})[0-9]', xml))), default=1)
    height = max(map(int, re.findall(rb'row r="([0-9]{1,10})"', xml)), default=0)
    uses = Counter(int(match[1]) for match in _SHARED_TEXT.finditer(xml))
    texts = sum(count * text_lengths[number] for number, count in uses.items() if number < len(text_lengths))
    return width * height * _BYTES_PER_CELL + texts


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * int(26**place) for place, letter in enumerate(reversed(letters)))
