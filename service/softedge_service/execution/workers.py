"""Worker processes, and the messages between them and the server.

A worker runs one task at a time and is stopped by killing it, so a cancellation or a time limit is certain.
"""

import asyncio
import pickle
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import psutil

from softedge_engine.progress import Watcher, watching
from softedge_service.capacity import IDLE_WORKER
from softedge_service.errors import Unavailable
from softedge_service.execution.processes import Process, die_with_parent, start_fork_server
from softedge_service.logs import configure_logs, request_id
from softedge_service.problems import Refused, problem_of
from softedge_service.settings import Settings
from softedge_service.storage.workspace import Workspace

Result = TypeVar("Result")
Reserve = Callable[[int], None]
"""Takes all the bytes a task will need. It may stop the task, to run it again when and where they are free."""
Task = Callable[[Workspace, Reserve], Result]
"""Work that can be pickled, and that leaves its side effects to the end."""

_LENGTH_BYTES = 8
_PROGRESS_SECONDS = 0.1


class WorkerLost(Unavailable):
    """The worker died in the middle of a task, or could not start."""


class Worker:
    """The server's end of one worker process."""

    def __init__(self, process: psutil.Process, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._process = process
        self._reader = reader
        self._writer = writer
        self._bloated = False

    @classmethod
    async def start(cls, settings: Settings) -> Self:
        ours, theirs = socket.socketpair()
        reader, writer = await asyncio.open_connection(sock=ours)
        try:
            return cls(await asyncio.to_thread(_launch, theirs, settings), reader, writer)
        except BaseException:
            writer.close()
            raise

    @property
    def reusable(self) -> bool:
        return not (self._bloated or self._writer.is_closing() or self._reader.at_eof())

    async def run(self, task: Task[Result], reserve: Reserve, watcher: Watcher) -> Result:
        """Run `task`, and kill the process if this is cancelled or `reserve` raises."""
        try:
            self._writer.write(_framed((task, request_id.get())))
            while (message := await self._receive())[0] != "finished":
                if message[0] == "progress":
                    watcher(*message[1:])
                else:
                    reserve(message[1])
                    self._writer.write(_framed("granted"))
        except BaseException:
            self.kill()
            raise
        _, result, problem, self._bloated = message
        if problem:
            raise Refused(problem)
        return result  # type: ignore[no-any-return]

    def kill(self) -> None:
        self._writer.close()
        with suppress(psutil.NoSuchProcess):
            self._process.kill()

    async def _receive(self) -> Any:
        try:
            length = int.from_bytes(await self._reader.readexactly(_LENGTH_BYTES))
            return pickle.loads(await self._reader.readexactly(length))
        except (EOFError, ConnectionError):
            raise WorkerLost("The process that ran this work died, most likely for lack of memory.") from None


def _launch(channel: socket.socket, settings: Settings) -> psutil.Process:
    try:
        with channel:
            start_fork_server()
            process = Process(target=_work, args=(channel, settings), daemon=True)
            process.start()
            return psutil.Process(process.pid)
    except (OSError, EOFError, psutil.NoSuchProcess):
        raise WorkerLost("No process could be started for this work, most likely for lack of memory.") from None


def _framed(message: object) -> bytes:
    data = pickle.dumps(message)
    return len(data).to_bytes(_LENGTH_BYTES) + data


class _Channel:
    """The worker's end of the connection."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._incoming = connection.makefile("rb")
        self._reported_at = 0.0

    def send(self, *message: object) -> None:
        self._connection.sendall(_framed(message))

    def receive(self) -> Any:
        return pickle.loads(self._incoming.read(int.from_bytes(self._incoming.read(_LENGTH_BYTES))))

    def reserve(self, memory: int) -> None:
        self.send("reserve", memory)
        self.receive()

    def report(self, stage: str, fraction: float) -> None:
        if (now := time.monotonic()) - self._reported_at > _PROGRESS_SECONDS:
            self._reported_at = now
            self.send("progress", stage, fraction)


def _work(connection: socket.socket, settings: Settings) -> None:
    """The life of a worker process."""
    die_with_parent()
    _yield_to_the_server()
    configure_logs(settings.log_level)
    channel, workspace, process = _Channel(connection), Workspace(settings), psutil.Process()
    fresh = _private_memory(process)
    with suppress(EOFError, ConnectionError):
        while True:
            outcome = _next_outcome(channel, workspace)
            channel.send("finished", *outcome, _private_memory(process) - fresh > IDLE_WORKER)


def _next_outcome(channel: _Channel, workspace: Workspace) -> tuple[object, object]:
    task, identifier = channel.receive()
    request_id.set(identifier)
    try:
        with watching(channel.report):
            return task(workspace, channel.reserve), None
    except Exception as error:
        return None, problem_of(error)


def _yield_to_the_server() -> None:
    # A signal to the whole process group, such as Ctrl-C, asks the server to let running work finish.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if sys.platform == "linux":
        with suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("1000")


def _private_memory(process: psutil.Process) -> int:
    memory = process.memory_info()
    return int(memory.rss - getattr(memory, "shared", 0))
