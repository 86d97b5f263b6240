"""Decides where a task runs.

Nothing runs on the event loop. A task that is known to be small runs on a thread, and moves to a worker process if it
turns out large or slow. All others start in a worker, whose real memory is watched, so a wrong estimate is harmless.
"""

import asyncio
import os
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from functools import partial

from uvicorn.config import STARTUP_FAILURE

from softedge_engine import Watcher, warm_up, watching
from softedge_service.capacity import IDLE_WORKER, MEMORY_ADVICE, SMALL_WORK, memory_budget
from softedge_service.errors import TooLarge
from softedge_service.execution.admission import Admission, Grant, Places
from softedge_service.execution.workers import Reserve, Result, Task, Worker, WorkerLost
from softedge_service.loading import end_loading
from softedge_service.logs import log, log_event
from softedge_service.metrics import Metrics
from softedge_service.settings import MB
from softedge_service.storage.blob_store import SAVING
from softedge_service.storage.workspace import Workspace

Abandonment = Callable[[], Coroutine[None, None, None]]
"""Returns once nobody waits for the result."""

# More would only contend for the interpreter lock.
_THREADS = 3
# On a thread, work may lose this much by moving to a worker, and may hold up other small work for this long.
_QUICK_CPU_SECONDS = 0.1
_MOST_CPU_SECONDS = 1.0
_NEARLY_DONE = 0.9
"""Work this far on ends sooner than it could start again."""
_PROGRESS_SECONDS = 5
"""Between log lines about compiling. A start from the cache is over before the first."""
_PAUSE_SECONDS, _MOST_PAUSED_SECONDS = 0.02, 60.0
"""The warm-up yields the compiler to requests in steps of the first, for the second in all."""


class Outgrown(BaseException):
    """Stops a task that needs more than it has where it runs. No `except Exception` in the task may catch it."""

    def __init__(self, memory: int) -> None:
        self.memory = memory


class Abandoned(Exception):
    """The caller hung up."""


class Runner:
    def __init__(self, workspace: Workspace, metrics: Metrics) -> None:
        self._workspace = workspace
        self._settings = settings = workspace.settings
        self._metrics = metrics
        self._threads = ThreadPoolExecutor(_THREADS, "softedge-small")
        self._small_queue = Places(max(4 * settings.max_queued, 256))
        self._large_queue = Places(settings.max_running + settings.max_queued)
        self._idle: list[Worker] = []
        self.admission = Admission(memory_budget(settings), settings.max_running, metrics)
        self.warm = asyncio.Event()
        self.loaded = 0.0
        """The share of the kernels that is loaded."""
        self._next_progress_line = time.monotonic() + _PROGRESS_SECONDS
        self._patience = _MOST_PAUSED_SECONDS
        self._on_threads = 0

    def start(self) -> None:
        """Load the kernels in the background. Meanwhile small work compiles what it needs, and other work waits."""
        loop = asyncio.get_running_loop()

        def load() -> None:
            try:
                with watching(self._follow_loading):
                    warm_up()
            except BaseException:
                # Alive but never ready, the server would hang every large request. None has run, so none is lost.
                log.exception("the kernels could not be loaded")
                os._exit(STARTUP_FAILURE)
            end_loading()
            with suppress(RuntimeError):  # The server stopped meanwhile.
                loop.call_soon_threadsafe(self.warm.set)
                log_event("ready")

        threading.Thread(target=load, daemon=True).start()

    def _follow_loading(self, _stage: str, fraction: float) -> None:
        """Note the progress, and leave the compiler, which serves one thread at a time, to any request that waits."""
        self.loaded = max(self.loaded, fraction)
        if time.monotonic() > self._next_progress_line:
            self._next_progress_line = time.monotonic() + _PROGRESS_SECONDS
            log_event("compiling", percent=round(100 * self.loaded))
        # Not for ever, or steady traffic would keep the server from getting ready.
        while self._on_threads and self._patience > 0:
            self._patience -= _PAUSE_SECONDS
            time.sleep(_PAUSE_SECONDS)

    def close(self) -> None:
        self._threads.shutdown()
        while self._idle:
            self._idle.pop().kill()

    async def run(self, task: Task[Result], memory: int | None, abandoned: Abandonment, space: str) -> Result:
        """Run a request's task in its caller's space. It needs `memory` bytes unless it reserves more.

        None means that nothing is known yet, as of an unread file. Work on a thread ends too soon to be worth stopping.
        """
        if memory is not None and memory <= SMALL_WORK:
            with self._small_queue.taken():
                self._on_threads += 1
                try:
                    briefly = partial(self._briefly, task, space)
                    return await asyncio.wrap_future(self._threads.submit(copy_context().run, briefly))
                except Outgrown as outgrown:
                    memory = outgrown.memory
                finally:
                    self._on_threads -= 1
        self.admission.check(memory or 0)
        with (self._small_queue if memory is None else self._large_queue).taken():
            work = asyncio.create_task(self.run_in_worker(task, memory, space))
            listener = asyncio.create_task(abandoned())
            listener.add_done_callback(lambda _: work.cancel())
            try:
                return await work
            except asyncio.CancelledError:
                if listener.done():
                    raise Abandoned from None
                raise
            finally:
                listener.cancel()

    async def run_in_worker(
        self, task: Task[Result], memory: int | None, space: str, watcher: Watcher = lambda *_: None
    ) -> Result:
        """A task that needs more than is free gives back what it holds, and starts again when there is enough."""
        await self.warm.wait()
        while True:
            try:
                async with self.admission.admitted(memory or 0, small=memory is None) as grant:
                    return await self._in_worker(partial(_in_space, space, task), grant, watcher)
            except Outgrown as outgrown:
                memory = outgrown.memory

    def _briefly(self, task: Task[Result], space: str) -> Result:
        """Moving to a worker means starting again, so slow work moves early, unless it would only wait there."""
        started, most = time.thread_time(), min(_MOST_CPU_SECONDS, self._settings.time_limit)
        saving = False

        def stop_if_slow(stage: str, fraction: float) -> None:
            nonlocal saving, started
            if not self.warm.is_set():  # The time goes to compiling, and no worker could take over yet.
                started = time.thread_time()
            if saving := saving or stage == SAVING:
                return
            spent = time.thread_time() - started
            slow = spent > _QUICK_CPU_SECONDS and fraction < _NEARLY_DONE
            if spent > most or (slow and (self._small_queue.in_use > _THREADS or self.admission.has_room(SMALL_WORK))):
                raise Outgrown(SMALL_WORK)

        def stay_small(memory: int) -> None:
            if memory > SMALL_WORK:
                raise Outgrown(memory)

        with watching(stop_if_slow):
            return task(self._workspace.in_space(space), stay_small)

    async def _in_worker(self, task: Task[Result], grant: Grant, watcher: Watcher) -> Result:
        worker, budget = await self._take_worker(), self.admission.budget
        deadline = time.monotonic() + self._settings.time_limit

        def reserve(memory: int) -> None:
            if not self.admission.grow(grant, memory):
                raise Outgrown(memory)

        def inspect() -> None:
            if time.monotonic() > deadline:
                raise TooLarge(
                    f"The work passed the time limit of {self._settings.time_limit:g} s (SOFTEDGE_TIME_LIMIT). "
                    "Ask for fewer rows, restarts or iterations, or raise the limit."
                )
            if (used := worker.memory - IDLE_WORKER) > budget:
                raise TooLarge(
                    f"The work outgrew the memory limit for one request, {budget // MB:,} MB, and was stopped. "
                    f"{MEMORY_ADVICE}"
                )
            if used > grant.memory and not self.admission.grow(grant, used):
                raise Outgrown(min(2 * used, budget))  # It is still growing, and should not have to start a third time.

        try:
            return await worker.run(task, reserve, watcher, inspect)
        except WorkerLost:
            self._metrics.workers_lost.inc()
            raise
        finally:
            if worker.reusable:
                self._idle.append(worker)
            else:
                worker.kill()

    async def _take_worker(self) -> Worker:
        while self._idle:
            if (worker := self._idle.pop()).reusable:
                return worker
            worker.kill()
        return await Worker.start(self._settings)


def _in_space(space: str, task: Task[Result], workspace: Workspace, reserve: Reserve) -> Result:
    return task(workspace.in_space(space), reserve)
