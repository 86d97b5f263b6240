"""What every request passes through: its id, the path prefix, the guard, errors, the log and the metrics."""

import asyncio
import random
import re
import time
from collections.abc import Mapping

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from softedge_service.errors import InvalidInput, TryLater
from softedge_service.execution.runner import Abandoned
from softedge_service.http.context import Service
from softedge_service.http.guard import check_caller, is_public
from softedge_service.logs import log_event, request_id
from softedge_service.problems import PROBLEM_JSON, problem, problem_of
from softedge_service.schemas.base import to_json
from softedge_service.schemas.problem import Problem

_CALLER_LEFT = 499
_USABLE_ID = re.compile(r"[\w.:-]{1,64}", re.ASCII)
_METHODS = {"GET", "HEAD", "POST", "PUT", "DELETE"}
_ROUTER_DETAILS = {
    "Not Found": "No route has that path. /docs lists the routes.",
    "Method Not Allowed": "The route does not take that method. The Allow header names those it takes.",
}


class Gateway:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app = app
        self._settings = service.settings
        self._metrics = service.metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, headers = time.perf_counter(), dict(reversed(scope["headers"]))
        given = headers.get(b"x-request-id", b"").decode("latin-1")
        identifier = given if given and _USABLE_ID.fullmatch(given) else f"{random.getrandbits(64):016x}"
        request_id.set(identifier)
        status = None

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                added = [(b"x-request-id", identifier.encode()), (b"x-content-type-options", b"nosniff")]
                message["headers"] = [*message["headers"], *added]
            await send(message)

        try:
            if not is_public(_put_under_prefix(scope, self._settings.root_path)):
                check_caller(headers, self._settings)
            await self._app(scope, receive, send_with_id)
        except Abandoned:
            pass
        except (Exception, asyncio.CancelledError) as error:
            if status is not None:
                raise
            await _error_reply(error)(scope, receive, send_with_id)
        finally:
            self._record(scope, status or _CALLER_LEFT, time.perf_counter() - started)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        # The route's pattern, never the path: names are the callers' data, and would make labels without bound.
        route = getattr(scope.get("route"), "path", "other")
        method = scope["method"] if scope["method"] in _METHODS else "other"
        self._metrics.count_request(method, route, status, seconds)
        log_event("request", method=method, route=route, status=status, seconds=round(seconds, 6))


def _put_under_prefix(scope: Scope, prefix: str) -> str:
    """Accept the path whether or not a proxy stripped the prefix from it. Return the part after the prefix."""
    scope["root_path"] = prefix
    path: str = scope["path"]
    if not (path == prefix or path.startswith(f"{prefix}/")):
        path = prefix + path
    scope["path"] = f"{prefix}/" if path == prefix else path
    return path.removeprefix(prefix) or "/"


def _error_reply(error: BaseException) -> Response:
    if isinstance(error, asyncio.CancelledError):
        return _problem_reply(problem(503, "The server stopped before this request finished. Send it again."))
    if isinstance(error, HTTPException):
        detail = _ROUTER_DETAILS.get(error.detail, error.detail)
        return _problem_reply(problem(error.status_code, detail), error.headers)
    if isinstance(error, RequestValidationError):
        fault = error.errors()[0]
        field = str(fault["loc"][-1])
        error = InvalidInput(f"`{field}` is invalid. {fault['msg']}.", field)
    headers = {"Retry-After": str(error.retry_after)} if isinstance(error, TryLater) else {}
    return _problem_reply(problem_of(error), headers)


def _problem_reply(found: Problem, headers: Mapping[str, str] | None = None) -> Response:
    usual = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}.get(found.status, {})
    return Response(to_json(found), found.status, {**usual, **(headers or {})}, PROBLEM_JSON)


async def framework_error_reply(_: Request, error: Exception) -> Response:
    """FastAPI's own errors, in the same form as ours."""
    return _error_reply(error)
