"""The file in a `multipart/form-data` body, copied out piece by piece."""

from pathlib import Path, PureWindowsPath
from typing import BinaryIO, NamedTuple

from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from softedge_service.errors import InvalidInput
from softedge_service.storage.files import reporting_full_disk

FORM = "multipart/form-data"

_CHUNK = 1024 * 1024
_LONGEST_TEXT = 4096
_ADVICE = "Send a form with one `file` and an optional `name`, or PUT the file itself to /datasets/{name}."


class Form(NamedTuple):
    name: str
    """The `name` field, or else the file's own name."""
    file_name: str
    content_type: str


class _Parts:
    """What the parser has found so far."""

    def __init__(self, file: BinaryIO) -> None:
        self.ended = False
        self.name = bytearray()
        self.headers: dict[bytes, dict[bytes, bytes]] = {}
        self._file = file
        self._field = b""
        self._header = bytearray(), bytearray()
        self._part_headers: dict[bytes, bytes] = {}

    def parser(self, boundary: bytes) -> MultipartParser:
        key, value = self._header
        return MultipartParser(
            boundary,
            {
                "on_header_field": lambda data, start, end: _extend(key, data[start:end]),
                "on_header_value": lambda data, start, end: _extend(value, data[start:end]),
                "on_header_end": self._end_header,
                "on_headers_finished": self._begin_content,
                "on_part_data": self._take,
                "on_end": self._end,
            },
        )

    def _end_header(self) -> None:
        key, value = self._header
        if (name := bytes(key).lower()) in (b"content-disposition", b"content-type"):
            self._part_headers[name] = bytes(value)
        key.clear()
        value.clear()

    def _begin_content(self) -> None:
        self._field = _disposition(self._part_headers).get(b"name", b"")
        if self._field not in (b"file", b"name") or self._field in self.headers:
            raise InvalidInput(f"The form has an unknown or a repeated field. {_ADVICE}")
        self.headers[self._field], self._part_headers = self._part_headers, {}

    def _take(self, data: bytes, start: int, end: int) -> None:
        if self._field == b"file":
            self._file.write(memoryview(data)[start:end])
        else:
            _extend(self.name, data[start:end])

    def _end(self) -> None:
        self.ended = True


def boundary_of(content_type: str | None) -> bytes:
    media_type, options = parse_options_header(content_type)
    if media_type.lower() != FORM.encode() or not options.get(b"boundary"):
        raise InvalidInput(f"The body is not {FORM}. {_ADVICE}")
    return options[b"boundary"]


def extract_file(body: Path, boundary: bytes, target: Path) -> Form:
    """Write the form's `file` to `target`."""
    with reporting_full_disk(), body.open("rb") as source, target.open("wb") as file:
        parts = _Parts(file)
        try:
            parser = parts.parser(boundary)
            while chunk := source.read(_CHUNK):
                parser.write(chunk)
        except FormParserError:
            raise InvalidInput(f"The form is malformed. {_ADVICE}") from None
    if not parts.ended or b"file" not in parts.headers:
        raise InvalidInput(f"The form is cut short, or has no `file`. {_ADVICE}", "file")
    headers = parts.headers[b"file"]
    # Some clients send the file's whole path.
    file_name = PureWindowsPath(_disposition(headers).get(b"filename", b"").decode(errors="replace")).name
    content_type = headers.get(b"content-type", b"").decode(errors="replace")
    return Form(parts.name.decode(errors="replace") or file_name, file_name, content_type)


def _disposition(headers: dict[bytes, bytes]) -> dict[bytes, bytes]:
    return parse_options_header(headers.get(b"content-disposition"))[1]


def _extend(text: bytearray, more: bytes) -> None:
    text += more
    if len(text) > _LONGEST_TEXT:
        raise InvalidInput(f"A name or a header in the form is over {_LONGEST_TEXT} bytes long. Shorten it.")
