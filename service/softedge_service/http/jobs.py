"""Submitting, following and cancelling jobs."""

import asyncio
import hashlib
import re
import time
from typing import Annotated

from fastapi import APIRouter, Header, Path, Query, Request, Response

from softedge_service.errors import Conflict, NotFound
from softedge_service.execution.calls import Call
from softedge_service.http.bodies import file_reply, run_for
from softedge_service.http.context import Context, Service
from softedge_service.http.openapi import any_of, content_of
from softedge_service.jobs.store import LIVE, JobRow, Submission
from softedge_service.logs import log_event
from softedge_service.operations import OPERATIONS
from softedge_service.problems import Refused
from softedge_service.schemas.job import Job, JobList, Progress, Status
from softedge_service.schemas.problem import Problem
from softedge_service.settings import Settings

router = APIRouter(prefix="/jobs", tags=["jobs"])

JobId = Annotated[str, Path(alias="id", description="The `id` that the 202 reply gave.")]
Prefer = Annotated[
    str, Header(description="`wait=30` holds the reply until the job has ended, for up to 30 s.", default_factory=str)
]
_RESPOND_ASYNC = re.compile(r"(^|,)\s*respond-async\s*($|[,;])", re.IGNORECASE)
_WAIT = re.compile(r'(?:^|,)\s*wait\s*=\s*"?([0-9]{1,9})', re.IGNORECASE)
_LONGEST_WAIT_SECONDS = 600
"""Proxies drop a connection that is silent for longer."""
# The job may end on another replica, so only the database knows. Looks start quick, and slow down to this.
_SLOWEST_POLL_SECONDS = 0.5
_ANY_RESULT = content_of(
    (media_type for operation in OPERATIONS for media_type in operation.media_types),
    any_of(operation.reply for operation in OPERATIONS if operation.reply),
)


def wants_job(request: Request) -> bool:
    return any(map(_RESPOND_ASYNC.search, request.headers.getlist("prefer")))


async def submit(request: Request, service: Service, call: Call) -> Response:
    """Check the request, record it as a job, and only then answer 202, or with its result if that comes in time."""
    key = request.headers.get("idempotency-key")
    key = hashlib.sha256(key.encode()).hexdigest() if key else None
    submission = Submission(call, key)
    if not (job := await asyncio.to_thread(service.jobs.earlier, submission)):
        needs = await run_for(request, service, call.needs, call.first_memory)
        service.runner.admission.check(needs.memory)
        job = await asyncio.to_thread(service.jobs.add, submission, needs)
        log_event("job accepted", job=job.id)
        service.dispatcher.wake()
    location = f"{service.settings.root_path}/jobs/{job.id}"
    if _seconds_to_wait(request) and (job := await _awaited(request, service, job.id)).status not in LIVE:
        response = _result(job, service)
        response.headers["Content-Location"] = f"{location}/result"
        return response
    headers = {"Location": location, "Preference-Applied": "respond-async"}
    return Response(_shown(job, service.settings).model_dump_json(exclude_none=True), 202, headers, "application/json")


@router.get("", summary="List jobs", response_model_exclude_none=True)
def list_jobs(
    context: Context,
    status: Annotated[Status | None, Query(description="Only jobs in this state.")] = None,
    limit: Annotated[int, Query(ge=1, le=1000, description="The most jobs to return.")] = 100,
    offset: Annotated[int, Query(ge=0, le=10**9, description="How many of the newest to skip.")] = 0,
) -> JobList:
    """Any request that computes becomes a job when it is sent with the header `Prefer: respond-async`."""
    return JobList(jobs=[_shown(job, context.settings) for job in context.jobs.newest(status, limit, offset)])


@router.get("/{id}", summary="Follow a job", response_model_exclude_none=True)
async def get_job(identifier: JobId, prefer: Prefer, request: Request, context: Context) -> Job:
    """Its status and progress."""
    return _shown(await _awaited(request, context, identifier), context.settings)


@router.get(
    "/{id}/result",
    summary="Fetch a job's result",
    response_class=Response,
    responses={200: {"description": "The plain call's reply.", "content": _ANY_RESULT}},
)
async def get_job_result(identifier: JobId, prefer: Prefer, request: Request, context: Context) -> Response:
    """What the plain call would have returned, be it a result or an error. 409 while there is neither."""
    return _result(await _awaited(request, context, identifier), context)


@router.delete(
    "/{id}",
    summary="Cancel or remove a job",
    response_model=Job,
    response_model_exclude_none=True,
    responses={200: {"description": "The job, now cancelled."}, 204: {"description": "The job is removed."}},
)
def delete_job(identifier: JobId, context: Context) -> Job | Response:
    """A queued or running job is cancelled. A finished one is removed, with its result."""
    cancelled = context.jobs.cancel_or_remove(identifier)
    return _shown(cancelled, context.settings) if cancelled else Response(status_code=204)


def _seconds_to_wait(request: Request) -> int:
    wait = _WAIT.search(",".join(request.headers.getlist("prefer")))
    return min(int(wait[1]), _LONGEST_WAIT_SECONDS) if wait else 0


async def _awaited(request: Request, service: Service, identifier: str) -> JobRow:
    """The job, once it has ended or the caller's `Prefer: wait` is over."""
    started, seconds = time.monotonic(), _seconds_to_wait(request)
    while (job := await asyncio.to_thread(service.jobs.get, identifier)).status in LIVE:
        if (waited := time.monotonic() - started) >= seconds or await request.is_disconnected():
            break
        await asyncio.sleep(min(0.01 + waited / 10, _SLOWEST_POLL_SECONDS, seconds - waited))
    return job


def _result(job: JobRow, context: Service) -> Response:
    if job.status == "failed":
        raise Refused(Problem.model_validate_json(job.problem))
    if job.status == "cancelled":
        raise Conflict("The job was cancelled, and has no result.")
    if job.status != "succeeded":
        raise Conflict(f"The job is still {job.status}. Ask again when its status is `succeeded`.")
    try:
        return file_reply(context.jobs.result_file(job), job.media_type)
    except FileNotFoundError:
        raise NotFound("The job's result has been deleted.") from None


def _shown(job: JobRow, settings: Settings) -> Job:
    return Job(
        id=job.id,
        status=job.status,
        progress=Progress(stage=job.stage, fraction=job.fraction),
        path=job.operation.format(name=job.model),
        attempts=job.attempts,
        created_at=job.created_at,
        started_at=job.started_at,
        finished_at=job.finished_at,
        expires_at=job.finished_at and job.finished_at + settings.job_expiry_seconds,
        error=job.problem and Problem.model_validate_json(job.problem),
    )
