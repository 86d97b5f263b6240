"""One POST route for each operation."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute

from softedge_service.execution.calls import Call
from softedge_service.execution.runner import Outgrown
from softedge_service.http.bodies import received, reply, run_for
from softedge_service.http.context import Service
from softedge_service.http.jobs import submit
from softedge_service.http.openapi import describe
from softedge_service.operations import OPERATIONS
from softedge_service.operations.operation import JSON, Operation
from softedge_service.schemas.clusterings import PredictRequest
from softedge_service.schemas.fits import FitRequest
from softedge_service.schemas.npz_body import NPZ
from softedge_service.schemas.scores import LabelledRequest
from softedge_service.schemas.trees import CutRequest, TreeRequest
from softedge_service.storage.scratch import parsing_memory

_INSTANT_BODY = 16 * 1024
# The others run many fits, or import a library.
_INSTANT_REQUESTS = (FitRequest, TreeRequest, CutRequest, LabelledRequest, PredictRequest)
_RESPOND_ASYNC = re.compile(r"(^|,)\s*respond-async\s*($|[,;])", re.IGNORECASE)
_QUALITY = re.compile(r";\s*q=([01](?:\.\d*)?)")


def operation_routes(service: Service) -> list[APIRoute]:
    return [_route(service, operation) for operation in OPERATIONS]


def _route(service: Service, operation: Operation[Any, Any]) -> APIRoute:
    offered, runner = operation.media_types, service.runner
    may_be_instant = issubclass(operation.request, _INSTANT_REQUESTS)

    async def endpoint(request: Request) -> Response:
        headers = dict(reversed(request.scope["headers"]))
        media_type = preferred(headers.get(b"accept", b"").decode("latin-1"), offered)
        async with await received(request, service) as body:
            call = Call(operation.path, request.path_params.get("name"), media_type, body)
            if b"prefer" in headers and any(map(_RESPOND_ASYNC.search, request.headers.getlist("prefer"))):
                return await submit(request, service, call)
            if may_be_instant and _is_short(call) and runner.warm.is_set():
                with suppress(Outgrown):
                    if answer := runner.run_instantly(call.answer_unless_waiting):
                        return reply(answer, media_type)
            return reply(await run_for(request, service, call.answer, parsing_memory(call.body)), media_type)

    return APIRoute(
        operation.path,
        endpoint,
        methods=["POST"],
        operation_id=operation.name,
        tags=[operation.tag],
        summary=operation.summary,
        description=operation.description,
        response_class=Response,
        openapi_extra=describe(operation),
    )


def _is_short(call: Call) -> bool:
    return call.media_type == JSON and isinstance(call.body, bytes) and len(call.body) <= _INSTANT_BODY


@lru_cache(maxsize=256)
def preferred(accept: str, offered: tuple[str, ...]) -> str:
    """The media type that `accept` ranks highest. Where it names none of them, the first."""
    qualities = {}
    for entry in accept.lower().split(","):
        quality = _QUALITY.search(entry)
        qualities[entry.partition(";")[0].strip()] = float(quality[1]) if quality else 1.0

    def rank(media_type: str) -> tuple[float, bool]:
        # Only a caller who names the archive can be expected to read one.
        patterns = (NPZ,) if media_type == NPZ else (media_type, media_type.partition("/")[0] + "/*", "*/*")
        quality = next((qualities[pattern] for pattern in patterns if pattern in qualities), 0)
        return quality, quality > 0 and media_type in qualities

    return max(offered, key=rank)
