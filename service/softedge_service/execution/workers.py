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

from softedge_engine import Watcher, watching
from softedge_service.capacity import IDLE_WORKER, MEMORY_ADVICE, out_of_memory_kills
from softedge_service.errors import InvalidInput, TooLarge, Unavailable
from softedge_service.execution.processes import Process, die_with_parent, ignore_stop_signals, start_fork_server
from softedge_service.logs import configure_logs, request_id
from softedge_service.problems import Refused, problem_of
from softedge_service.settings import Settings
from softedge_service.storage.blob_store import SAVING
from softedge_service.storage.workspace import Workspace

Result = TypeVar("Result")
Reserve = Callable[[int], None]
"""Takes all the bytes a task will need. It may stop the task, to run it again when and where they are free."""
Task = Callable[[Workspace, Reserve], Result]
"""Work that can be pickled, and that leaves its side effects to the end."""

_LENGTH_BYTES = 8
"""Each message starts with its length."""
_PROGRESS_SECONDS = 0.1
"""Nobody sees progress that comes more often."""
# A process can fill some tens of megabytes between two looks.
_INSPECTION_SECONDS = 0.01
_EXIT_SECONDS = 1
"""Time for a dying worker to leave the exit code that says why."""


class WorkerLost(Unavailable):
    """The worker died in the middle of a task, or could not start."""


class Worker:
    """The server's end of one worker process."""

    def __init__(self, process: Process, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._process = process
        self._handle = psutil.Process(process.pid)
        self._reader = reader
        self._writer = writer
        self._inherited = _private_memory(self._handle)

    @classmethod
    async def start(cls, settings: Settings) -> Self:
        ours, theirs = socket.socketpair()
        # Begun at once and shielded, since only the launch closes their end.
        launch = asyncio.get_running_loop().run_in_executor(None, _launch, theirs, settings)
        reader, writer = await asyncio.open_connection(sock=ours)
        try:
            return cls(await asyncio.shield(launch), reader, writer)
        except (OSError, EOFError, psutil.NoSuchProcess):
            writer.close()
            raise WorkerLost("No process could be started for this work, most likely for lack of memory.") from None
        except asyncio.CancelledError:
            writer.close()  # A start cannot be stopped half-way, but the process ends when it finds nobody there.
            raise

    @property
    def reusable(self) -> bool:
        return not (self._writer.is_closing() or self._reader.at_eof() or self.memory > IDLE_WORKER)

    @property
    def memory(self) -> int:
        """The bytes that it holds beyond those it started with."""
        with suppress(psutil.NoSuchProcess):
            return _private_memory(self._handle) - self._inherited
        return 0

    async def run(self, task: Task[Result], reserve: Reserve, watcher: Watcher, inspect: Callable[[], None]) -> Result:
        """Run `task`, and kill the process if this is cancelled or a callback raises.

        `inspect` is called many times a second, until the task begins to save.
        """
        saving, kills = False, out_of_memory_kills()
        try:
            self._writer.write(_framed((task, request_id.get())))
            while (message := await self._receive(None if saving else inspect))[0] != "finished":
                match message:
                    case "progress", stage, fraction:
                        watcher(stage, fraction)
                        continue
                    case "reserve", memory:
                        reserve(memory)
                    case ("saving",):
                        saving = True
                self._writer.write(_framed("go on"))
        except (EOFError, ConnectionError):
            self._writer.close()
            raise await self._cause_of_death(kills) from None
        except BaseException:
            self.kill()
            raise
        _, result, problem = message
        if problem:
            raise Refused(problem)
        return result  # type: ignore[no-any-return]

    def kill(self) -> None:
        self._writer.close()
        with suppress(psutil.NoSuchProcess):
            self._handle.kill()

    async def _receive(self, inspect: Callable[[], None] | None) -> Any:
        while True:
            if inspect:
                inspect()
            # A read that times out has taken nothing from the stream.
            with suppress(TimeoutError):
                async with asyncio.timeout(_INSPECTION_SECONDS):
                    length = int.from_bytes(await self._reader.readexactly(_LENGTH_BYTES))
                return pickle.loads(await self._reader.readexactly(length))

    async def _cause_of_death(self, earlier_kills: int) -> Exception:
        await asyncio.to_thread(self._process.join, _EXIT_SECONDS)
        self.kill()
        code = self._process.exitcode
        # Native libraries abort when they are refused memory.
        if code == -signal.SIGABRT or (code == -signal.SIGKILL and out_of_memory_kills() > earlier_kills):
            return TooLarge(f"The work ran out of memory, and the system stopped it. {MEMORY_ADVICE}")
        if code == -signal.SIGSEGV:  # The same input would do it again, so this must not invite a retry.
            return InvalidInput("This input crashed the process that handled it. If it is a file, it may be damaged.")
        return WorkerLost("The process that ran this work died.")


def _launch(channel: socket.socket, settings: Settings) -> Process:
    with channel:
        start_fork_server()
        process = Process(target=_work, args=(channel, settings), daemon=True)
        process.start()
        return process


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
        if stage == SAVING:
            self.send("saving")
            self.receive()
        elif (now := time.monotonic()) - self._reported_at > _PROGRESS_SECONDS:
            self._reported_at = now
            self.send("progress", stage, fraction)


def _work(connection: socket.socket, settings: Settings) -> None:
    """The life of a worker process."""
    die_with_parent()
    _yield_to_the_server()
    configure_logs(settings.log_level)
    channel, workspace = _Channel(connection), Workspace(settings)
    with suppress(EOFError, ConnectionError):
        while True:
            channel.send("finished", *_next_outcome(channel, workspace))


def _next_outcome(channel: _Channel, workspace: Workspace) -> tuple[object, object]:
    task, identifier = channel.receive()
    request_id.set(identifier)
    try:
        with watching(channel.report):
            return task(workspace, channel.reserve), None
    except BaseException as error:  # A panic in Polars is no `Exception`.
        return None, problem_of(error)


def _yield_to_the_server() -> None:
    ignore_stop_signals()
    if sys.platform == "linux":
        with suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("1000")


def _private_memory(process: psutil.Process) -> int:
    memory = process.memory_info()
    return int(memory.rss - getattr(memory, "shared", 0))
