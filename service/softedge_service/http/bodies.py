"""Reading requests and writing replies of any size, without holding a large one in memory."""

import asyncio
import gzip
import io
import os
import zlib
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, aclosing, asynccontextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from fastapi import HTTPException, Request, Response
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from softedge_service.errors import Busy, InvalidInput, TooLarge
from softedge_service.execution.runner import Abandoned
from softedge_service.execution.workers import Result, Task
from softedge_service.http.context import Service
from softedge_service.operations.operation import BINARY, CSV, JSON
from softedge_service.storage.files import reporting_full_disk
from softedge_service.storage.scratch import IN_MEMORY, Payload
from softedge_service.web.pages import HTML, report_policy

Chunks = AsyncGenerator[bytes, None]

# Large enough that handing each one to a thread costs little.
_CHUNK = 1024 * 1024
_STALL_SECONDS = 120
"""A megabyte in this time is slower than any working connection."""


class _Limit(NamedTuple):
    size: int
    setting: str
    advice: str

    def check(self, size: int) -> None:
        if size > self.size:
            raise TooLarge(f"The body is over the limit of {self.size:,} bytes ({self.setting}). {self.advice}")


def received(request: Request, service: Service) -> AbstractAsyncContextManager[Payload]:
    """A request's body. If it is in a file, the file is deleted after the block."""
    advice = "Upload the rows with PUT /datasets/{name}, and send `dataset`."
    limit = _Limit(service.settings.max_body_bytes, "SOFTEDGE_MAX_BODY_BYTES", advice)
    return _decoded(request, service, limit, limit)


@asynccontextmanager
async def received_file(request: Request, service: Service) -> AsyncIterator[Path]:
    """An upload, in a file that is deleted after the block."""
    advice = "Send fewer rows, or a more compact format such as Parquet or float32 .npy."
    sent = _Limit(service.settings.max_upload_bytes, "SOFTEDGE_MAX_UPLOAD_BYTES", advice)
    unpacked = _Limit(service.settings.max_decompressed_bytes, "SOFTEDGE_MAX_DECOMPRESSED_BYTES", advice)
    async with _decoded(request, service, sent, min(sent, unpacked)) as body:
        if isinstance(body, Path):
            yield body
        else:
            with service.scratch.file() as path:
                await asyncio.to_thread(_append, path, body)
                yield path


async def refuse_partial_writes(request: Request) -> None:
    """Every route depends on this. A resumed upload holds only the file's tail, and must not replace the whole."""
    if "content-range" in request.headers:
        raise HTTPException(400, "A body cannot be sent in parts. Send all of it, without Content-Range.")


@asynccontextmanager
async def _decoded(request: Request, service: Service, sent: _Limit, unpacked: _Limit) -> AsyncIterator[Payload]:
    coding = ",".join(request.headers.getlist("content-encoding")).lower() or "identity"
    if coding not in ("identity", "gzip", "x-gzip"):
        raise HTTPException(415, "The only Content-Encoding that is read is gzip.", {"Accept-Encoding": "gzip"})
    sent.check(int(request.headers.get("content-length", 0)))
    async with AsyncExitStack() as files:
        body = await _spooled(_arriving(request), sent, service, files)
        yield body if coding == "identity" else await _spooled(_gunzipped(body), unpacked, service, files)


async def _arriving(request: Request) -> Chunks:
    ended = False
    while not ended:
        chunk = bytearray()
        try:
            async with asyncio.timeout(_STALL_SECONDS):
                while not ended and len(chunk) < _CHUNK:
                    message = await request.receive()
                    if message["type"] == "http.disconnect":
                        raise Abandoned
                    chunk += message.get("body", b"")
                    ended = not message.get("more_body")
        except TimeoutError:
            raise HTTPException(408, f"Less than 1 MB of the body came in {_STALL_SECONDS} s. Send it again.") from None
        yield bytes(chunk)


async def _gunzipped(body: Payload) -> Chunks:
    try:
        with gzip.open(io.BytesIO(body) if isinstance(body, bytes) else body) as file:
            while chunk := await asyncio.to_thread(file.read, _CHUNK):
                yield chunk
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InvalidInput("Content-Encoding says gzip, but the body is not gzip, or is damaged.") from None


async def _spooled(chunks: Chunks, limit: _Limit, service: Service, files: AsyncExitStack) -> Payload:
    """A short body as bytes, and a long one in a file that lasts as long as `files`."""
    async with aclosing(chunks):
        chunk, size = await anext(chunks, b""), 0
        if len(chunk) <= IN_MEMORY:  # Only the last chunk is this short.
            limit.check(len(chunk))
            return chunk
        path = files.enter_context(service.scratch.file())
        files.callback(service.body_sizes.pop, path, None)
        while chunk:
            limit.check(size := size + len(chunk))
            _claim_room(service, path, size)
            await asyncio.to_thread(_append, path, chunk)
            chunk = await anext(chunks, b"")
        return path


def _claim_room(service: Service, path: Path, size: int) -> None:
    """Bytes are counted, not requests, so a caller that stalls holds only what it has sent."""
    settings = service.settings
    # Any one body fits, both packed and unpacked.
    room = max(settings.max_stored_bytes, 2 * settings.max_upload_bytes, 2 * settings.max_body_bytes)
    service.body_sizes[path] = size
    if sum(service.body_sizes.values()) > room:
        raise Busy("The bodies that are arriving or waiting take up SOFTEDGE_MAX_STORED_BYTES. Try again shortly.")


def _append(path: Path, chunk: bytes) -> None:
    with reporting_full_disk(), path.open("ab") as file:
        file.write(chunk)


async def run_for(request: Request, context: Service, task: Task[Result], memory: int | None) -> Result:
    """Run a task for a request whose body has been read, and stop it if the caller hangs up."""

    async def hung_up() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    return await context.runner.run(task, memory, hung_up, context.workspace.space)


def reply(payload: Payload, media_type: str) -> Response:
    """Send a task's result. If it is in a file, the file is deleted."""
    if isinstance(payload, bytes):
        return Response(payload, headers=_as_download(media_type, len(payload)), media_type=media_type)
    response = file_reply(payload, media_type)
    payload.unlink()
    return response


def file_reply(path: Path, media_type: str) -> Response:
    """Send a file, whole even if it is deleted meanwhile."""
    file = path.open("rb")
    size = os.fstat(file.fileno()).st_size
    return _FileReply(file, {"Content-Length": str(size)} | _as_download(media_type, size), media_type)


def _as_download(media_type: str, size: int) -> dict[str, str]:
    """Swagger UI would mangle an archive as text, show an SVG's source, and freeze while laying out a long reply."""
    if media_type == "image/png" or (media_type in (JSON, CSV) and size <= IN_MEMORY):
        return {}
    extension = "png" if media_type == BINARY else media_type.partition("/")[2].removeprefix("x-").partition("+")[0]
    policy = {"Content-Security-Policy": report_policy()} if media_type == HTML else {}
    return {"Content-Disposition": f'attachment; filename="result.{extension}"'} | policy


class _FileReply(StreamingResponse):
    def __init__(self, file: BinaryIO, headers: dict[str, str], media_type: str) -> None:
        super().__init__(iter(lambda: file.read(_CHUNK), b""), headers=headers, media_type=media_type)
        self._file = file

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._file:
            await super().__call__(scope, receive, send)
