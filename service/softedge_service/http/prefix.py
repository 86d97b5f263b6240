"""Serving under a path prefix, whether the proxy in front strips it or keeps it."""

from starlette.types import ASGIApp, Receive, Scope, Send


class PathPrefix:
    """Puts the prefix back where it is missing, since the router expects it."""

    def __init__(self, app: ASGIApp, prefix: str) -> None:
        self._app = app
        self._prefix = prefix

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            scope["root_path"] = self._prefix
            if scope["path"] == self._prefix:
                scope["path"] += "/"
            elif not scope["path"].startswith(f"{self._prefix}/"):
                scope["path"] = self._prefix + scope["path"]
        await self._app(scope, receive, send)
