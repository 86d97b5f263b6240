"""Who may call: whoever has a key with enough access or, with no keys, anything but a web page of another site."""

import ipaddress

from fastapi import Request
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from softedge_service.errors import Forbidden, Unauthorized
from softedge_service.http.context import caller_of
from softedge_service.keys import Access, Caller, Keys
from softedge_service.operations import BY_PATH
from softedge_service.settings import Settings

_PUBLIC = {"/", "/health", "/ready", "/docs", "/openapi.json"}
_PREDICT = "/models/{name}/predict"
# Nobody can register these in the public DNS, and so nobody can point one at this machine.
_PRIVATE_SUFFIXES = (".localhost", ".internal", ".svc", ".cluster.local")


def is_public(path: str) -> bool:
    return path in _PUBLIC or path.startswith(("/docs/", "/workbench/"))


def needed_access(method: str, route: str) -> Access:
    """Whatever is not known to leave the stored things alone needs `write`. So does `save_as`, once it is parsed."""
    if route == _PREDICT:
        return "predict"
    return "read" if method in ("GET", "HEAD") or route in BY_PATH else "write"


async def authorize(request: Request) -> None:
    """Every route depends on this."""
    if not is_public(route := request.scope["route"].path):
        caller_of(request).require(needed_access(request.method, route), "This route")


class Guard:
    """Finds the caller before routing, so that a stranger learns nothing of which paths exist."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._settings = settings
        self._keys = Keys(settings)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and not is_public(scope["path"].removeprefix(scope["root_path"])):
            headers = Headers(scope=scope)
            scope["user"] = self._key_holder(headers) if self._keys else self._local_caller(headers)
        await self._app(scope, receive, send)

    def _key_holder(self, headers: Headers) -> Caller:
        scheme, _, secret = headers.get("authorization", "").encode("latin-1").partition(b" ")
        if scheme.lower() == b"bearer" and (caller := self._keys.holder(secret.strip())):
            return caller
        raise Unauthorized("The API key is missing or wrong. Send the header `Authorization: Bearer <key>`.")

    def _local_caller(self, headers: Headers) -> Caller:
        host = headers.get("host", "").lower()
        if not _is_own_host(host, self._settings.allowed_hosts):
            raise Forbidden(
                "The service has no API keys, so it answers only to local host names. "
                "Set SOFTEDGE_API_KEYS, or add this name to SOFTEDGE_ALLOWED_HOSTS."
            )
        if _is_from_another_site(headers, host) and headers.get("origin") not in self._settings.cors_origins:
            raise Forbidden("A web page of another site may call only if its origin is in SOFTEDGE_CORS_ORIGINS.")
        return Caller()


def _is_own_host(host: str, allowed: tuple[str, ...]) -> bool:
    """False for a name that a web page could have rebound to this machine's address."""
    name = _without_port(host)
    if "." not in name or name.endswith(_PRIVATE_SUFFIXES) or name in {_without_port(a.lower()) for a in allowed}:
        return True
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


def _without_port(host: str) -> str:
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]


def _is_from_another_site(headers: Headers, host: str) -> bool:
    # Only browsers send these two headers, and a page can neither set nor remove them.
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = headers.get("origin")
    return origin is not None and origin.lower().partition("://")[2] != host
