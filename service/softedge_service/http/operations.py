"""One POST route for each operation."""

from typing import Any

from fastapi import APIRouter, Request, Response

from softedge_service.execution.calls import Call
from softedge_service.http.accept import preferred
from softedge_service.http.bodies import received, reply, run_for
from softedge_service.http.conditions import condition_of
from softedge_service.http.context import Context, caller_of
from softedge_service.http.jobs import submit, wants_job
from softedge_service.http.openapi import describe
from softedge_service.operations import OPERATIONS
from softedge_service.operations.operation import Operation


def operation_routes() -> APIRouter:
    router = APIRouter()
    for operation in OPERATIONS:
        _add_route(router, operation)
    return router


def _add_route(router: APIRouter, operation: Operation[Any, Any]) -> None:
    @router.post(
        operation.path,
        operation_id=operation.name,
        tags=[operation.tag],
        summary=operation.summary,
        description=operation.description,
        response_class=Response,
        openapi_extra=describe(operation),
    )
    async def endpoint(request: Request, service: Context) -> Response:
        media_type = preferred(", ".join(request.headers.getlist("accept")), operation.media_types)
        async with received(request, service) as body:
            name = request.path_params.get("name")
            query = request.scope["query_string"].decode("latin-1") if operation.reads_npy else ""
            call = Call(operation.path, name, media_type, body, condition_of(request), caller_of(request), query=query)
            if wants_job(request):
                caller_of(request).require("read", "A job")
                return await submit(request, service, call)
            answer = await run_for(request, service, call.answer, call.first_memory)
        if answer.prediction:
            service.metrics.count_prediction(answer.prediction)
        return reply(answer.payload, media_type)
