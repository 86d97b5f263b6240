"""The short way to an operation. FastAPI's layers would cost a one-row prediction a fifth of its time."""

from collections.abc import Sequence
from typing import Any

from fastapi import FastAPI, Request
from fastapi.routing import APIRoute
from starlette.types import Receive, Scope, Send

from softedge_service.http.context import Service
from softedge_service.http.gateway import Gateway


class AppWithShortcuts(FastAPI):
    """Every request passes the gateway. From there, a POST to one of `shortcuts` goes straight to its endpoint."""

    def __init__(self, service: Service, shortcuts: Sequence[APIRoute], **options: Any) -> None:
        super().__init__(**options)
        self.router.routes += shortcuts
        self.add_middleware(Gateway, service=service)
        self._to_endpoint = Gateway(_call_endpoint, service)
        self._prefix = service.settings.root_path
        self._by_path = {route.path: [route] for route in shortcuts}
        self._with_parameters = [route for route in shortcuts if route.param_convertors]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") == "POST":
            path = scope["path"].removeprefix(self._prefix)
            for route in self._by_path.get(path, self._with_parameters):
                if match := route.path_regex.match(path):
                    scope["shortcut"], scope["path_params"] = route, match.groupdict()
                    await self._to_endpoint(scope, receive, send)
                    return
        await super().__call__(scope, receive, send)


async def _call_endpoint(scope: Scope, receive: Receive, send: Send) -> None:
    scope["route"] = scope["shortcut"]  # Only now: a request that the guard refuses counts under no route.
    response = await scope["route"].endpoint(Request(scope, receive))
    await response(scope, receive, send)
