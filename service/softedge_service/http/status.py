"""The routes for orchestrators and monitoring."""

import asyncio
from contextlib import suppress
from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from softedge_service.errors import Unavailable
from softedge_service.http.context import Context
from softedge_service.schemas.base import Reply

router = APIRouter(tags=["service"])


class State(Reply):
    """The service is up."""

    status: Literal["ok", "ready"]
    """`ok` from /health, and `ready` from /ready."""


@router.get("/health", summary="Is the server alive?")
async def health() -> State:
    """200 as long as the process answers at all."""
    return State(status="ok")


@router.get("/ready", summary="Can it take work?")
async def ready(context: Context) -> State:
    """200 once the kernels are warm, and while the database and any Dask scheduler answer. Otherwise 503."""
    if not context.runner.warm.is_set():
        raise Unavailable(
            f"The kernels are {context.runner.loaded:.0%} loaded. A machine's first start compiles them, which takes "
            "longer. Small requests are answered meanwhile."
        )
    await asyncio.to_thread(context.workspace.database.ping)
    await context.workspace.placement.ping()
    return State(status="ready")


@router.get("/metrics", summary="Prometheus metrics", response_class=PlainTextResponse)
def metrics(context: Context) -> Response:
    """Requests, latency, the queue, jobs, admitted memory, and the predictions of the models in the caller's space."""
    with suppress(Unavailable):  # The other metrics matter most when the database is away.
        context.metrics.jobs_queued.set(context.jobs.count_queued())
    return Response(context.metrics.exposition(context.workspace.space), media_type=CONTENT_TYPE_PLAIN_0_0_4)
