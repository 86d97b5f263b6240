"""The jobs table and the jobs' files. Every method blocks, and is safe beside other threads and replicas.

A running job belongs to whoever holds its lease, a random token. Every write that the runner makes is
conditional on that token, so a replica that stalls and wakes after a takeover can record nothing.
"""

import hashlib
import os
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, and_, func, or_, select

from softedge_service.errors import Busy, Conflict, NotFound
from softedge_service.execution.calls import Answer, Call, Needs
from softedge_service.execution.workers import Reserve, Task
from softedge_service.schemas.job import Status
from softedge_service.schemas.problem import Problem
from softedge_service.storage.blob_store import require_room
from softedge_service.storage.conditions import ALWAYS, Condition
from softedge_service.storage.files import flush, make_folder, move_durably, reporting_full_disk, write_durably
from softedge_service.storage.schema import jobs
from softedge_service.storage.scratch import Payload, delete_abandoned, size_of
from softedge_service.storage.workspace import Workspace

JobRow = Row[Any]
LIVE = ("queued", "running")
_AT_THE_START = {"stage": "waiting", "fraction": 0.0}


class LeaseLost(Conflict):
    """The job is no longer this runner's to finish."""


@dataclass(frozen=True)
class Submission:
    call: Call
    idempotency_key: str | None

    @cached_property
    def fingerprint(self) -> str:
        """Equal for equal requests."""
        call, body = self.call, self.call.body
        conditions = () if call.condition == ALWAYS else call.condition
        digest = hashlib.sha256(
            (repr((call.operation, call.model, call.media_type, *conditions)) + call.query).encode()
        )
        if isinstance(body, bytes):
            digest.update(body)
        else:
            with body.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
        return digest.hexdigest()


class JobStore:
    """Callers see the jobs of the workspace's space alone. Claiming, sweeping and the limits span all spaces."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._database = workspace.database
        self._settings = workspace.settings

    def add(self, submission: Submission, needs: Needs) -> JobRow:
        """Record a job, durably. If its idempotency key is known, return that job instead."""
        identifier, call = secrets.token_hex(16), submission.call
        size, file = size_of(call.body), self._request_file(identifier)
        insert = jobs.insert().values(
            id=identifier,
            space=self._workspace.space,
            operation=call.operation,
            model=call.model,
            media_type=call.media_type,
            query=call.query,
            memory=needs.memory,
            status="queued",
            attempts=0,
            idempotency_key=self._key(submission),
            fingerprint=submission.fingerprint,
            stored_bytes=size,
            created_at=time.time(),
            **call.condition._asdict(),
            **_AT_THE_START,
        )
        _keep(call.body, file)
        with self._database.writing() as connection:
            try:
                if earlier := self._earlier(connection, submission):
                    file.unlink()
                    return earlier
                if _count_queued(connection) >= self._settings.max_queued_jobs:
                    raise Busy("Too many jobs are queued (SOFTEDGE_MAX_QUEUED_JOBS). Try again shortly.", 5)
                require_room(connection, self._settings, size)
                self._workspace.pin(connection, needs.inputs, identifier)
            except Exception:
                file.unlink(missing_ok=True)
                raise
            # An expired job may still hold the key.
            connection.execute(jobs.delete().where(jobs.c.idempotency_key.is_not(None), self._expired()))
            connection.execute(insert)
            return _row(connection, identifier)

    def earlier(self, submission: Submission) -> JobRow | None:
        """The job that an earlier submission with the same idempotency key made."""
        with self._database.reading() as connection:
            return self._earlier(connection, submission)

    def get(self, identifier: str) -> JobRow:
        # PostgreSQL refuses a NUL even in a comparison.
        query = self._visible().where(jobs.c.id == identifier.replace("\0", "?"))
        with self._database.reading() as connection:
            if job := connection.execute(query).first():
                return job
        raise NotFound("No job has that id. A finished job is kept for a limited time (SOFTEDGE_JOB_EXPIRY_SECONDS).")

    def newest(self, status: Status | None, limit: int, offset: int) -> Sequence[JobRow]:
        query = self._visible().order_by(jobs.c.created_at.desc()).limit(limit).offset(offset)
        with self._database.reading() as connection:
            return connection.execute(query.where(jobs.c.status == status) if status else query).all()

    def count_queued(self) -> int:
        with self._database.reading() as connection:
            return _count_queued(connection)

    def cancel_or_remove(self, identifier: str) -> JobRow | None:
        """Cancel a live job and return it, or remove a finished one."""
        this = jobs.c.id == self.get(identifier).id
        cancel = jobs.update().where(this, jobs.c.status.in_(LIVE))
        cancel = cancel.values(status="cancelled", finished_at=time.time(), stored_bytes=0)
        with self._database.writing() as connection:
            cancelled = _row(connection, identifier) if connection.execute(cancel).rowcount else None
            if not cancelled:
                connection.execute(jobs.delete().where(this))
        for file in self._folder.glob(f"{identifier}.*"):
            file.unlink(missing_ok=True)
        return cancelled

    def claim(self) -> JobRow | None:
        """Take the oldest job that is queued, or whose server has stopped renewing its lease."""
        now = time.time()
        free = or_(jobs.c.status == "queued", and_(jobs.c.status == "running", jobs.c.lease_expires < now))
        oldest = select(jobs.c.id).where(free).order_by(jobs.c.created_at).limit(1)
        with self._database.reading() as connection:
            if not connection.scalar(oldest):  # An idle replica takes no write lock.
                return None
        claim = jobs.update().values(status="running", lease=secrets.token_hex(16), attempts=jobs.c.attempts + 1)
        with self._database.writing() as connection:
            if not (identifier := connection.scalar(oldest)):
                return None
            claim = claim.values(lease_expires=self._lease_end(), started_at=now, **_AT_THE_START)
            connection.execute(claim.where(jobs.c.id == identifier))
            return _row(connection, identifier)

    def renew(self, job: JobRow, stage: str, fraction: float) -> bool:
        """Extend the lease. False if the job was cancelled or taken over."""
        with self._database.writing() as connection:
            values = {"lease_expires": self._lease_end(), "stage": stage, "fraction": fraction}
            return _update_leased(connection, job, **values) or _has_succeeded(connection, job)

    def hand_back(self, job: JobRow) -> None:
        """Return a job to the queue, without counting the attempt."""
        with self._database.writing() as connection:
            _update_leased(
                connection, job, status="queued", attempts=job.attempts - 1, started_at=None, **_AT_THE_START
            )

    def task_of(self, job: JobRow) -> Task[Answer]:
        return partial(_answer, job)

    def call_of(self, job: JobRow) -> Call:
        condition = Condition(job.if_match, job.if_none_match)
        body = self._request_file(job.id)
        return Call(job.operation, job.model, job.media_type, body, condition, job=job.id, query=job.query)

    def finish(self, job: JobRow, outcome: Payload | Problem) -> Status | None:
        """Record the outcome, unless the job did so as it saved a model. Returns None if the lease was lost."""
        status: Status | None = "succeeded"
        if isinstance(outcome, Path) and outcome.exists():
            with reporting_full_disk():
                flush(outcome)  # A long flush belongs outside the transaction, where it holds up no other writer.
        try:
            with self._database.writing() as connection:
                if _has_succeeded(connection, job):
                    pass
                elif isinstance(outcome, Problem):
                    _end(connection, job, status := "failed", problem=outcome.model_dump_json(), stored_bytes=0)
                else:
                    self.record_result(job, connection, outcome)
        except LeaseLost:
            status = None
        if status:
            self._request_file(job.id).unlink(missing_ok=True)
        if status != "succeeded":
            self.result_file(job).unlink(missing_ok=True)
        return status

    def record_result(self, job: JobRow, connection: Connection, result: Payload) -> None:
        _end(connection, job, "succeeded", stage="done", fraction=1.0, stored_bytes=0)
        require_room(connection, self._settings, size := size_of(result))
        connection.execute(jobs.update().where(jobs.c.id == job.id).values(stored_bytes=size))
        _keep(result, self.result_file(job))

    def result_file(self, job: JobRow) -> Path:
        return self._folder / f"{job.id}.{job.lease}.result"

    def sweep(self) -> None:
        """Delete the expired jobs, and the files that no job needs."""
        with self._database.writing() as connection:
            expired = connection.execute(select(jobs).where(has_expired := self._expired())).all()
            connection.execute(jobs.delete().where(has_expired))
        with self._database.reading() as connection:
            kept = connection.execute(select(jobs)).all()
        for job in expired:
            self.result_file(job).unlink(missing_ok=True)
        wanted = {self._request_file(job.id) if job.status in LIVE else self.result_file(job) for job in kept}
        delete_abandoned(self._folder, wanted)

    @cached_property
    def _folder(self) -> Path:
        return make_folder(self._database.folder / "jobs")

    def _request_file(self, identifier: str) -> Path:
        return self._folder / f"{identifier}.request"

    def _lease_end(self) -> float:
        return time.time() + self._settings.job_lease_seconds

    def _expired(self) -> ColumnElement[bool]:
        cutoff = time.time() - self._settings.job_expiry_seconds
        return and_(jobs.c.finished_at.is_not(None), jobs.c.finished_at < cutoff)

    def _visible(self) -> Select[Any]:
        return select(jobs).where(jobs.c.space == self._workspace.space, ~self._expired())

    def _key(self, submission: Submission) -> str | None:
        """Keys are unique in the table, and each space has its own."""
        key, space = submission.idempotency_key, self._workspace.space
        return f"{space}/{key}" if key and space else key

    def _earlier(self, connection: Connection, submission: Submission) -> JobRow | None:
        if (key := self._key(submission)) is None:
            return None
        job = connection.execute(self._visible().where(jobs.c.idempotency_key == key)).first()
        if job and job.fingerprint != submission.fingerprint:
            raise Conflict("This Idempotency-Key belongs to a different request. Use a new key for each new request.")
        return job


def _answer(job: JobRow, workspace: Workspace, reserve: Reserve) -> Answer:
    """A job's model and its result are one commit: no failure, cancellation or rerun can leave one alone."""
    store = JobStore(workspace)
    return store.call_of(job).answer(workspace, reserve, partial(store.record_result, job))


def _row(connection: Connection, identifier: str) -> JobRow:
    # Not RETURNING, which SQLite has only from 3.35.
    return connection.execute(select(jobs).where(jobs.c.id == identifier)).one()


def _update_leased(connection: Connection, job: JobRow, **values: object) -> bool:
    update = jobs.update().where(jobs.c.id == job.id, jobs.c.status == "running", jobs.c.lease == job.lease)
    return connection.execute(update.values(values)).rowcount == 1


def _end(connection: Connection, job: JobRow, status: Status, **values: object) -> None:
    if not _update_leased(connection, job, status=status, finished_at=time.time(), **values):
        raise LeaseLost("The job was cancelled, or taken over by another server.")


def _has_succeeded(connection: Connection, job: JobRow) -> bool:
    return bool(connection.scalar(select(jobs.c.id).filter_by(id=job.id, lease=job.lease, status="succeeded")))


def _count_queued(connection: Connection) -> int:
    return connection.execute(select(func.count()).where(jobs.c.status == "queued")).scalar_one()


def _keep(payload: Payload, file: Path) -> None:
    if isinstance(payload, bytes):
        write_durably(file, payload)
    else:
        os.utime(payload)  # Or a sweep could take it for abandoned before its job is recorded.
        move_durably(payload, file)
