"""Claims jobs, runs each in a worker process, and keeps its lease meanwhile."""

import asyncio
import logging
from contextlib import suppress
from pathlib import Path

from softedge_engine import Watcher
from softedge_service.errors import StorageFull, Unavailable
from softedge_service.execution.runner import Runner
from softedge_service.execution.workers import WorkerLost
from softedge_service.jobs.store import JobRow, JobStore
from softedge_service.logs import log_event, logging_failure, request_id
from softedge_service.metrics import Metrics
from softedge_service.problems import problem, problem_of
from softedge_service.schemas.problem import Problem
from softedge_service.settings import Settings
from softedge_service.storage.scratch import Payload

_POLL_SECONDS = 0.5
"""How soon a job that another replica took in is noticed."""
_RENEW_SECONDS = 0.25  # Also how soon a cancellation is seen, whichever replica took it.
_TRIES = 3
"""A job that kills its worker this often would do so for ever."""


class Dispatcher:
    def __init__(self, store: JobStore, runner: Runner, settings: Settings, metrics: Metrics) -> None:
        self._store = store
        self._runner = runner
        self._settings = settings
        self._metrics = metrics
        self._running: set[asyncio.Task[None]] = set()
        self._news = asyncio.Event()
        self._stopping = False

    def wake(self) -> None:
        """Look for a job now, and not at the next poll."""
        self._news.set()

    def stop(self) -> None:
        self._stopping = True
        self.wake()

    async def run(self) -> None:
        """Run jobs until `stop`, then hand the unfinished ones back to the queue."""
        # Jobs take at most half of the workers, so that plain requests never wait behind a backlog of them.
        slots = self._settings.max_running // 2
        while not self._stopping:
            self._news.clear()
            if self._runner.warm.is_set() and len(self._running) < slots and await self._start_next():
                continue
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), _POLL_SECONDS)
        await asyncio.gather(*self._running)

    async def _start_next(self) -> bool:
        with logging_failure("claiming a job"):
            if job := await asyncio.to_thread(self._store.claim):
                task = asyncio.create_task(self._see_through(job))
                self._running.add(task)
                task.add_done_callback(self._running.remove)
                task.add_done_callback(lambda _: self.wake())
                return True
        return False

    async def _see_through(self, job: JobRow) -> None:
        """If this fails, the lease runs out and the job is claimed again."""
        request_id.set(job.id)
        log_event("job started", route=job.operation, attempt=job.attempts)
        progress = [job.stage, job.fraction]

        def watch(stage: str, fraction: float) -> None:
            progress[:] = stage, fraction

        async def keep_lease() -> None:
            while not self._stopping:
                await asyncio.sleep(_RENEW_SECONDS)
                # While the database takes no writes, no other replica can claim the job either.
                with suppress(Unavailable, StorageFull):
                    if not await asyncio.to_thread(self._store.renew, job, *progress):
                        return

        work, lease = asyncio.create_task(self._outcome(job, watch)), asyncio.create_task(keep_lease())
        lease.add_done_callback(lambda _: work.cancel())
        with logging_failure("running a job"), self._metrics.jobs_running.track_inprogress():
            try:
                await self._record(job, await work)
            except asyncio.CancelledError:
                await asyncio.to_thread(self._store.hand_back, job)
                log_event("job stopped")
            finally:
                lease.cancel()

    async def _record(self, job: JobRow, outcome: Payload | Problem) -> None:
        try:
            status = await asyncio.to_thread(self._store.finish, job, outcome)
        except StorageFull as full:
            status = await asyncio.to_thread(self._store.finish, job, problem_of(full))
        finally:
            if isinstance(outcome, Path):
                outcome.unlink(missing_ok=True)
        if status:
            self._metrics.jobs_finished.labels(status).inc()
            log_event("job finished", status=status)

    async def _outcome(self, job: JobRow, watcher: Watcher) -> Payload | Problem:
        if job.attempts > self._settings.job_attempts:
            return _given_up(f"The server died {job.attempts - 1} times while it held this job")
        for _ in range(_TRIES):
            try:
                answer = await self._runner.run_in_worker(self._store.task_of(job), job.memory, job.space, watcher)
                if answer.prediction:
                    self._metrics.count_prediction(answer.prediction)
                return answer.payload
            except WorkerLost:
                log_event("a job's worker died", logging.WARNING)
            except Exception as error:
                return problem_of(error)
        return _given_up(f"The process running this job died {_TRIES} times")


def _given_up(what_happened: str) -> Problem:
    return problem(422, f"{what_happened}, most likely for lack of memory. Send less, or give the service more.")
