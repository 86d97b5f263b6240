"""Runs each task in the cheapest place that keeps the server prompt.

A task starts where its first estimate points, and moves up when it turns out larger or slower:
from a thread to a worker process.
"""

import asyncio
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from functools import partial

from softedge_engine.progress import Watcher, watching
from softedge_engine.warmup import warm_up
from softedge_service.capacity import SMALL_WORK, memory_budget
from softedge_service.errors import TooLarge
from softedge_service.execution.admission import Admission, Grant, Places
from softedge_service.execution.workers import Result, Task, Worker, WorkerLost
from softedge_service.loading import end_loading
from softedge_service.logs import log_event
from softedge_service.metrics import Metrics
from softedge_service.storage.workspace import Workspace

_THREADS = 3
_QUICK_CPU_SECONDS = 0.1
_MOST_CPU_SECONDS = 1.0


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

    def start(self) -> None:
        """Load the kernels in the background. Until then, work waits."""
        loop = asyncio.get_running_loop()

        def load() -> None:
            warm_up()
            end_loading()
            with suppress(RuntimeError):  # The server stopped meanwhile.
                loop.call_soon_threadsafe(self.warm.set)
                log_event("ready")

        threading.Thread(target=load, daemon=True).start()

    def close(self) -> None:
        self._threads.shutdown()
        while self._idle:
            self._idle.pop().kill()

    async def run(
        self, task: Task[Result], memory: int, abandoned: Callable[[], Coroutine[None, None, None]]
    ) -> Result:
        """Run a request's task, which needs `memory` bytes unless it reserves more.

        `abandoned` returns once nobody waits for the result. Small work ends too soon to be worth stopping.
        """
        if memory <= SMALL_WORK:
            with self._small_queue.taken():
                await self.warm.wait()
                try:
                    return await asyncio.wrap_future(self._threads.submit(copy_context().run, self._briefly, task))
                except Outgrown as outgrown:
                    memory = outgrown.memory
        self.admission.check(memory)
        with self._large_queue.taken():
            work, listener = asyncio.create_task(self.run_in_worker(task, memory)), asyncio.create_task(abandoned())
            listener.add_done_callback(lambda _: work.cancel())
            try:
                return await work
            except asyncio.CancelledError:
                if listener.done():
                    raise Abandoned from None
                raise
            finally:
                listener.cancel()

    async def run_in_worker(self, task: Task[Result], memory: int, watcher: Watcher = lambda *_: None) -> Result:
        await self.warm.wait()
        while True:
            try:
                async with self.admission.admitted(memory) as grant:
                    return await self._in_worker(task, grant, watcher)
            except Outgrown as outgrown:
                memory = outgrown.memory

    def _briefly(self, task: Task[Result]) -> Result:
        """Moving to a worker means starting again, so slow work moves early, unless it would only wait there."""
        started, most = time.thread_time(), min(_MOST_CPU_SECONDS, self._settings.time_limit)

        def stop_if_slow(_stage: str, fraction: float) -> None:
            spent = time.thread_time() - started
            slow = spent > _QUICK_CPU_SECONDS and fraction < 0.9
            if spent > most or (slow and (self._small_queue.in_use > _THREADS or self.admission.has_room(SMALL_WORK))):
                raise Outgrown(SMALL_WORK)

        with watching(stop_if_slow):
            return task(self._workspace, partial(_stay_within, SMALL_WORK))

    async def _in_worker(self, task: Task[Result], grant: Grant, watcher: Watcher) -> Result:
        def reserve(memory: int) -> None:
            if not self.admission.grow(grant, memory):
                raise Outgrown(memory)

        worker = await self._take_worker()
        try:
            async with asyncio.timeout(self._settings.time_limit):
                return await worker.run(task, reserve, watcher)
        except TimeoutError:
            raise TooLarge(
                f"The work passed the time limit of {self._settings.time_limit:g} s (SOFTEDGE_TIME_LIMIT). "
                "Ask for fewer rows, restarts or iterations, or raise the limit."
            ) from None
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
        starting = asyncio.create_task(Worker.start(self._settings))
        try:
            return await asyncio.shield(starting)
        except asyncio.CancelledError:
            self._idle.append(await starting)  # A start cannot be stopped half-way.
            raise


def _stay_within(limit: int, memory: int) -> None:
    if memory > limit:
        raise Outgrown(memory)
