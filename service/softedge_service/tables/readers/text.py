"""Bytes as text."""

import codecs
import io
from functools import partial
from typing import BinaryIO

from softedge_engine.errors import InvalidInput, Notice

from ..table import quoted

# With more one-byte code pages to choose from, a lone pound or euro sign is taken for Polish or Cyrillic.
_DETECTED = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "cp932", "gb18030"]
_NOT_FOR_FILES = ("punycode", "idna", "unicode-escape", "raw-unicode-escape")
"""Python's own codecs, of which some take quadratic time."""
_CHUNK = 1 << 18
"""Decoded at a time, so that no second copy of the file is held."""


def in_utf8(file: BinaryIO, encoding: str | None) -> tuple[BinaryIO, Notice | None]:
    """The text in UTF-8, which mostly is the file itself, and a warning if its encoding was a guess."""
    if not encoding and _is_utf8(rewound(file)):
        return rewound(file), None
    import chardet

    file.seek(0)
    content = file.read()
    name = encoding or chardet.detect(content, max_bytes=len(content), include_encodings=_DETECTED)["encoding"]
    try:
        if encoding and codecs.lookup(encoding).name in _NOT_FOR_FILES:
            raise LookupError(encoding)
        text = rewound(io.BytesIO(content.decode(name or "utf-8").encode()))
    except (LookupError, ValueError) as error:
        known = isinstance(error, UnicodeError)
        fault = "The file is not text in the encoding" if known else "There is no encoding"
        message = f"{fault} {quoted(name or 'utf-8')}. Set `encoding` to the file's own, such as windows-1250."
        raise InvalidInput(message, "encoding") from None
    if encoding or not name or name.lower().startswith("utf"):
        return text, None
    message = f"The file is not UTF-8, and was read as {name}. If its letters look wrong, set `encoding`."
    return text, Notice("encoding_assumed", message)


def rewound(text: BinaryIO) -> BinaryIO:
    """At its start, which is after any byte order mark."""
    text.seek(0)
    if text.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
        text.seek(0)
    return text


def _is_utf8(file: BinaryIO) -> bool:
    """A chunk at a time, since the whole text would take up to four times its bytes. Zeros are a sign of UTF-16."""
    chunks = iter(partial(file.read, _CHUNK), b"")
    try:
        return not any("\0" in text for text in codecs.iterdecode(chunks, "utf-8"))
    except UnicodeDecodeError:
        return False
