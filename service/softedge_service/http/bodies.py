"""Reading requests and writing replies of any size, without holding a large one in memory."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO

from fastapi import HTTPException, Request, Response
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from softedge_service.errors import TooLarge
from softedge_service.execution.runner import Abandoned
from softedge_service.execution.workers import Result, Task
from softedge_service.http.context import Service
from softedge_service.storage.files import reporting_full_disk
from softedge_service.storage.scratch import IN_MEMORY, Payload

_CHUNK = 1024 * 1024
_STALL_SECONDS = 120
_BODY_LIMIT = "(SOFTEDGE_MAX_BODY_BYTES). Upload the rows with PUT /datasets/{name}, and send `dataset`."
_UPLOAD_LIMIT = (
    "(SOFTEDGE_MAX_UPLOAD_BYTES). Send fewer rows, or a more compact format such as Parquet or float32 .npy."
)


class _Incoming:
    """A request's body, up to a limit."""

    def __init__(self, request: Request, limit: int, advice: str) -> None:
        self._receive, self._limit, self._advice = request.receive, limit, advice
        self._size = 0
        self.ended = False
        headers = dict(request.scope["headers"])
        if headers.get(b"content-encoding", b"identity").lower() != b"identity":
            raise HTTPException(415, "Compressed request bodies are not read. Send it without Content-Encoding.")
        self._check(int(headers.get(b"content-length", 0)))

    async def read(self, enough: int) -> bytes:
        """The next bytes: more than `enough`, unless the body ends first."""
        parts, goal = [], self._size + enough
        while not self.ended and self._size <= goal:
            message = await self._receive()
            if message["type"] == "http.disconnect":
                raise Abandoned
            parts.append(message.get("body", b""))
            self._size += len(parts[-1])
            self._check(self._size)
            self.ended = not message.get("more_body")
        return b"".join(parts)

    @asynccontextmanager
    async def in_file(self, context: Service, start: bytes = b"") -> AsyncIterator[Path]:
        with context.large_bodies.taken(), context.scratch.file() as path:
            with reporting_full_disk(), path.open("wb") as file:
                file.write(start)
                while not self.ended:
                    await asyncio.to_thread(file.write, await self._next_chunk())
            yield path

    async def _next_chunk(self) -> bytes:
        """A caller that stalls must not keep its place in the queue."""
        try:
            async with asyncio.timeout(_STALL_SECONDS):
                return await self.read(_CHUNK)
        except TimeoutError:
            raise HTTPException(408, f"Less than 1 MB of the body came in {_STALL_SECONDS} s. Send it again.") from None

    def _check(self, size: int) -> None:
        if size > self._limit:
            raise TooLarge(f"The body is over the limit of {self._limit:,} bytes {self._advice}")


async def received(request: Request, context: Service) -> AbstractAsyncContextManager[Payload]:
    """A JSON body. If it is in a file, the file is deleted after the block."""
    incoming = _Incoming(request, context.settings.max_body_bytes, _BODY_LIMIT)
    start = await incoming.read(IN_MEMORY)
    return nullcontext(start) if incoming.ended and len(start) <= IN_MEMORY else incoming.in_file(context, start)


@asynccontextmanager
async def received_file(request: Request, context: Service) -> AsyncIterator[Path]:
    """An upload, in a file that is deleted after the block."""
    async with _Incoming(request, context.settings.max_upload_bytes, _UPLOAD_LIMIT).in_file(context) as path:
        yield path


async def run_for(request: Request, context: Service, task: Task[Result], memory: int) -> Result:
    """Run a task for a request whose body has been read, and stop it if the caller hangs up."""

    async def hung_up() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    return await context.runner.run(task, memory, hung_up)


def reply(payload: Payload, media_type: str) -> Response:
    """Send a task's result. If it is in a file, the file is deleted."""
    if isinstance(payload, bytes):
        return Response(payload, media_type=media_type)
    response = file_reply(payload, media_type)
    payload.unlink()
    return response


def file_reply(path: Path, media_type: str) -> Response:
    """Send a file, whole even if it is deleted meanwhile."""
    file = path.open("rb")
    size = os.fstat(file.fileno()).st_size
    headers = {"Content-Length": str(size)}
    if size > IN_MEMORY and not media_type.startswith("image/"):
        # Swagger UI then offers a download. It would freeze while laying out the text.
        extension = media_type.partition("/")[2].removeprefix("x-")
        headers["Content-Disposition"] = f'attachment; filename="result.{extension}"'
    return _FileReply(file, headers, media_type)


class _FileReply(StreamingResponse):
    def __init__(self, file: BinaryIO, headers: dict[str, str], media_type: str) -> None:
        super().__init__(iter(lambda: file.read(_CHUNK), b""), headers=headers, media_type=media_type)
        self._file = file

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._file:
            await super().__call__(scope, receive, send)
