"""The one place where an error, ours or the framework's, becomes an HTTP reply."""

import asyncio
from collections.abc import Mapping

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import iter_route_contexts
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from softedge_service.errors import InvalidInput, TryLater
from softedge_service.execution.runner import Abandoned
from softedge_service.problems import PROBLEM_JSON, problem, problem_of
from softedge_service.schemas.base import to_json
from softedge_service.schemas.problem import Problem


class ErrorReplies:
    """A middleware, since FastAPI's handlers miss the errors of other middleware, and cancelled requests."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        replying = False

        async def send_and_note(message: Message) -> None:
            nonlocal replying
            replying = True
            await send(message)

        try:
            await self._app(scope, receive, send_and_note)
        except Abandoned:
            pass
        except (Exception, asyncio.CancelledError) as error:
            if replying:
                raise
            response = await error_reply(Request(scope), error)
            await response(scope, receive, send)


async def error_reply(request: Request, error: BaseException) -> Response:
    match error:
        case asyncio.CancelledError():
            return _reply(problem(503, "The server stopped before this request finished. Send it again."))
        case HTTPException(status_code=404):
            return _reply(problem(404, "No route has that path. /docs lists the routes."))
        case HTTPException(status_code=405):
            allowed = _allowed_methods(request)
            return _reply(problem(405, f"The route does not take that method. It takes {allowed}."), {"Allow": allowed})
        case HTTPException():
            return _reply(problem(error.status_code, error.detail), error.headers)
        case RequestValidationError():
            fault = error.errors()[0]
            field = str(fault["loc"][-1])
            return _reply(problem_of(InvalidInput(f"`{field}` is invalid. {fault['msg']}.", field)))
        case TryLater():
            return _reply(problem_of(error), {"Retry-After": str(error.retry_after)})
    return _reply(problem_of(error))


def _allowed_methods(request: Request) -> str:
    """The router knows only those of the first route with the path. Static files have no route, and take GET."""
    path = getattr(request.scope.get("route"), "path", None)
    routes = [route for route in iter_route_contexts(request.app.routes) if route.path == path]
    methods = {method for route in routes for method in route.methods or ()} or {"GET"}
    return ", ".join(sorted(methods | {"HEAD"} if "GET" in methods else methods))


def _reply(found: Problem, headers: Mapping[str, str] | None = None) -> Response:
    usual = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}.get(found.status, {})
    return Response(to_json(found), found.status, {**usual, **(headers or {})}, PROBLEM_JSON)
