"""The form upload: one file, and a few short fields."""

import asyncio
from collections.abc import AsyncGenerator
from pathlib import Path, PureWindowsPath
from typing import BinaryIO, NamedTuple

from starlette.datastructures import Headers, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from softedge_service.errors import InvalidInput
from softedge_service.storage.files import reporting_full_disk

FORM = "multipart/form-data"

_CHUNK = 1024 * 1024
"""Large enough that handing each one to a thread costs little."""
_MOST_FIELDS = 16
"""Fields are held in memory. These two limits are well above a name and the upload options."""
_LONGEST_FIELD = 4096
_ADVICE = "Send a form with one `file` and an optional `name`, or PUT the file itself to /datasets/{name}."


class Form(NamedTuple):
    file_name: str
    content_type: str | None
    fields: dict[str, str]
    """The other fields, less those left empty."""


class _Parser(MultiPartParser):
    """Starlette's parser would keep the file in /tmp, which may be memory, and take a form cut short for whole."""

    def __init__(self, headers: Headers, stream: AsyncGenerator[bytes, None], target: BinaryIO) -> None:
        super().__init__(headers, stream, max_files=1, max_fields=_MOST_FIELDS, max_part_size=_LONGEST_FIELD)
        self.target = target
        self.ended = False

    def on_headers_finished(self) -> None:
        super().on_headers_finished()
        if spooled := self._current_part.file:
            spooled.file.close()
            self._current_part.file = UploadFile(self.target, filename=spooled.filename, headers=spooled.headers)

    def on_end(self) -> None:
        self.ended = True


def require_form(headers: Headers) -> None:
    if not headers.get("content-type", "").lower().startswith(FORM):
        raise InvalidInput(f"The body is not {FORM}. {_ADVICE}")


async def read_form(headers: Headers, body: Path, target: Path) -> Form:
    """Write the `file` of the form in `body` to `target`."""
    with reporting_full_disk(), body.open("rb") as source, target.open("wb") as file:
        parser = _Parser(headers, _chunks(source), file)
        try:
            form = await parser.parse()
        except MultiPartException as error:
            raise InvalidInput(f"The form is malformed. {error.message} {_ADVICE}") from None
    upload = form.get("file")
    if not parser.ended or not isinstance(upload, UploadFile) or len(form) < len(form.multi_items()):
        raise InvalidInput(f"The form is cut short, repeats a field, or has no `file`. {_ADVICE}", "file")
    fields = {name: value for name, value in form.items() if isinstance(value, str) and value}
    # Some clients send the file's whole path.
    return Form(PureWindowsPath(upload.filename or "").name, upload.content_type, fields)


async def _chunks(file: BinaryIO) -> AsyncGenerator[bytes, None]:
    while chunk := await asyncio.to_thread(file.read, _CHUNK):
        yield chunk
