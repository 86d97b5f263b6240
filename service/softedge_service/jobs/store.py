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
from functools import cached_property
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, and_, func, or_, select

from softedge_service.errors import Busy, Conflict, NotFound
from softedge_service.execution.calls import Call, Needs
from softedge_service.schemas.job import Status
from softedge_service.schemas.problem import Problem
from softedge_service.storage.blob_store import require_room
from softedge_service.storage.files import make_folder, move_durably, write_durably
from softedge_service.storage.schema import jobs
from softedge_service.storage.scratch import Payload, delete_abandoned, size_of
from softedge_service.storage.workspace import Workspace

JobRow = Row[Any]
LIVE = ("queued", "running")
_AT_THE_START = {"stage": "waiting", "fraction": 0.0}


@dataclass(frozen=True)
class Submission:
    call: Call
    idempotency_key: str | None

    @cached_property
    def fingerprint(self) -> str:
        """Equal for equal requests."""
        call, body = self.call, self.call.body
        digest = hashlib.sha256(repr((call.operation, call.model, call.media_type)).encode())
        if isinstance(body, bytes):
            digest.update(body)
        else:
            with body.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
        return digest.hexdigest()


class JobStore:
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
            operation=call.operation,
            model=call.model,
            media_type=call.media_type,
            memory=needs.memory,
            status="queued",
            attempts=0,
            idempotency_key=submission.idempotency_key,
            fingerprint=submission.fingerprint,
            stored_bytes=size,
            created_at=time.time(),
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
            return connection.execute(insert.returning(jobs)).one()

    def earlier(self, submission: Submission) -> JobRow | None:
        """The job that an earlier submission with the same idempotency key made."""
        with self._database.reading() as connection:
            return self._earlier(connection, submission)

    def get(self, identifier: str) -> JobRow:
        # PostgreSQL refuses a NUL even in a comparison.
        query = select(jobs).where(jobs.c.id == identifier.replace("\0", "?"), ~self._expired())
        with self._database.reading() as connection:
            if job := connection.execute(query).first():
                return job
        raise NotFound("No job has that id. A finished job is kept for a limited time (SOFTEDGE_JOB_EXPIRY_SECONDS).")

    def newest(self, status: Status | None, limit: int, offset: int) -> Sequence[JobRow]:
        query = select(jobs).where(~self._expired()).order_by(jobs.c.created_at.desc()).limit(limit).offset(offset)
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
            if not (cancelled := connection.execute(cancel.returning(jobs)).first()):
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
        claim = jobs.update().where(jobs.c.id == oldest.scalar_subquery()).returning(jobs)
        claim = claim.values(status="running", lease=secrets.token_hex(16), attempts=jobs.c.attempts + 1)
        with self._database.writing() as connection:
            claim = claim.values(lease_expires=self._lease_end(), started_at=now, **_AT_THE_START)
            return connection.execute(claim).first()

    def renew(self, job: JobRow, stage: str, fraction: float) -> bool:
        """Extend the lease. False if the job was cancelled or taken over."""
        return self._update_leased(job, lease_expires=self._lease_end(), stage=stage, fraction=fraction)

    def hand_back(self, job: JobRow) -> None:
        """Return a job to the queue, without counting the attempt."""
        self._update_leased(job, status="queued", attempts=job.attempts - 1, started_at=None, **_AT_THE_START)

    def finish(self, job: JobRow, outcome: Payload | Problem) -> Status | None:
        """Record the outcome and return the new status, or None if the lease was lost."""
        status: Status
        if isinstance(outcome, Problem):
            status, values = "failed", dict[str, object](problem=outcome.model_dump_json(), stored_bytes=0)
        else:
            with self._database.reading() as connection:
                require_room(connection, self._settings, size_of(outcome) - job.stored_bytes)
            status, values = "succeeded", {"stage": "done", "fraction": 1.0, "stored_bytes": size_of(outcome)}
            _keep(outcome, self.result_file(job))
        recorded = self._update_leased(job, status=status, finished_at=time.time(), **values)
        (self._request_file(job.id) if recorded else self.result_file(job)).unlink(missing_ok=True)
        return status if recorded else None

    def call_of(self, job: JobRow) -> Call:
        return Call(job.operation, job.model, job.media_type, self._request_file(job.id), job.id)

    def result_file(self, job: JobRow) -> Path:
        return self._folder / f"{job.id}.{job.lease}.result"

    def sweep(self) -> None:
        """Delete the expired jobs, and the files that no job needs."""
        with self._database.writing() as connection:
            expired = connection.execute(jobs.delete().where(self._expired()).returning(jobs)).all()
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

    def _update_leased(self, job: JobRow, **values: object) -> bool:
        update = jobs.update().where(jobs.c.id == job.id, jobs.c.status == "running", jobs.c.lease == job.lease)
        with self._database.writing() as connection:
            return connection.execute(update.values(values)).rowcount == 1

    def _earlier(self, connection: Connection, submission: Submission) -> JobRow | None:
        if submission.idempotency_key is None:
            return None
        query = select(jobs).where(jobs.c.idempotency_key == submission.idempotency_key, ~self._expired())
        job = connection.execute(query).first()
        if job and job.fingerprint != submission.fingerprint:
            raise Conflict("This Idempotency-Key belongs to a different request. Use a new key for each new request.")
        return job


def _count_queued(connection: Connection) -> int:
    return connection.execute(select(func.count()).where(jobs.c.status == "queued")).scalar_one()


def _keep(payload: Payload, file: Path) -> None:
    if isinstance(payload, bytes):
        write_durably(file, payload)
    else:
        os.utime(payload)  # Or a sweep could take it for abandoned before its job is recorded.
        move_durably(payload, file)
