"""Gives each request an id, and records it in the log and the metrics."""

import re
import secrets
import time

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from softedge_service.logs import log_event, request_id
from softedge_service.metrics import Metrics

# nginx's status for a caller that hung up before the reply.
_CALLER_LEFT = 499
_USABLE_ID = re.compile(r"[\w.:-]{1,64}", re.ASCII)
_METHODS = {"GET", "HEAD", "OPTIONS", "POST", "PUT", "DELETE"}


class AccessLog:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        given = Headers(scope=scope).get("x-request-id", "")
        identifier = given if _USABLE_ID.fullmatch(given) else secrets.token_hex(8)
        request_id.set(identifier)
        started, status = time.perf_counter(), _CALLER_LEFT

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message).update({"X-Request-ID": identifier, "X-Content-Type-Options": "nosniff"})
            await send(message)

        try:
            await self._app(scope, receive, send_with_id)
        finally:
            self._record(scope, status, time.perf_counter() - started)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        # The route's pattern, never the path: names are the callers' data, and would make labels without bound.
        route = getattr(scope.get("route"), "path", "other")
        method = scope["method"] if scope["method"] in _METHODS else "other"
        self._metrics.count_request(method, route, status, seconds)
        key = {"key": caller.name} if (caller := scope.get("user")) and caller.name else {}
        log_event("request", method=method, route=route, status=status, seconds=round(seconds, 6), **key)
