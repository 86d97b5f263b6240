"""One POST route for each operation."""

import re
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import lru_cache
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.routing import APIRoute

from softedge_service.execution.calls import Call
from softedge_service.execution.payload import parsing_memory
from softedge_service.execution.runner import Outgrown
from softedge_service.http.bodies import received, reply, run_for
from softedge_service.http.context import Service
from softedge_service.http.jobs import submit
from softedge_service.http.openapi import describe
from softedge_service.operations import OPERATIONS
from softedge_service.operations.operation import JSON, Operation
from softedge_service.schemas.fits import FitRequest
from softedge_service.schemas.scores import SilhouetteRequest

_INSTANT_BODY = 16 * 1024
_MORE_THAN_A_MATRIX = re.compile(rb'"(model|match_model|save_as|profiles|data"\s*:\s*\[\s*\{)')
_RESPOND_ASYNC = re.compile(r"(^|,)\s*respond-async\s*($|[,;])", re.IGNORECASE)
_QUALITY = re.compile(r";\s*q=([01](?:\.\d*)?)")


class _DirectRoute(APIRoute):
    """The endpoint takes the request and returns the response, so FastAPI has nothing to resolve or convert."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        return self.endpoint


def add_operation_routes(app: FastAPI, service: Service) -> None:
    # Routes are tried in order, and predict is the one whose microseconds count.
    for operation in sorted(OPERATIONS, key=lambda operation: "{name}" not in operation.path):
        _add_route(app, service, operation)


def _add_route(app: FastAPI, service: Service, operation: Operation[Any, Any]) -> None:
    offered = operation.media_types

    async def route(request: Request) -> Response:
        media_type = preferred(request.headers.get("accept", ""), offered)
        async with received(request, service) as body:
            call = Call(operation.path, request.path_params.get("name"), media_type, body)
            if any(map(_RESPOND_ASYNC.search, request.headers.getlist("prefer"))):
                return await submit(request, service, call)
            if _may_be_instant(operation, call, service):
                with suppress(Outgrown):
                    return reply(service.runner.run_instantly(call.answer), media_type)
            return reply(await run_for(request, service, call.answer, parsing_memory(call.body)), media_type)

    app.router.add_api_route(
        operation.path,
        route,
        methods=["POST"],
        route_class_override=_DirectRoute,
        operation_id=operation.name,
        tags=[operation.tag],
        summary=operation.summary,
        description=operation.description,
        response_class=Response,
        openapi_extra=describe(operation),
    )


def _may_be_instant(operation: Operation[Any, Any], call: Call, service: Service) -> bool:
    """Whether the call is short, and can wait for neither the database nor the import of a library."""
    body = call.body
    if not (isinstance(body, bytes) and len(body) <= _INSTANT_BODY and service.runner.warm.is_set()):
        return False
    if call.media_type != JSON or b'"dataset"' in body:
        return False
    if call.model is not None:
        return service.workspace.models.cached(call.model) is not None
    return issubclass(operation.request, FitRequest | SilhouetteRequest) and not _MORE_THAN_A_MATRIX.search(body)


@lru_cache(maxsize=256)
def preferred(accept: str, offered: tuple[str, ...]) -> str:
    """The media type that `accept` ranks highest. Where it names none of them, the first."""
    qualities = {}
    for entry in accept.lower().split(","):
        quality = _QUALITY.search(entry)
        qualities[entry.partition(";")[0].strip()] = float(quality[1]) if quality else 1.0

    def rank(media_type: str) -> tuple[float, bool]:
        patterns = (media_type, media_type.partition("/")[0] + "/*", "*/*")
        quality = next((qualities[pattern] for pattern in patterns if pattern in qualities), 0)
        return quality, quality > 0 and media_type in qualities

    return max(offered, key=rank)
