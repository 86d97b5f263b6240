"""Who may call: whoever has a key or, where there are no keys, anything but a web page of another site."""

import ipaddress
import secrets
from functools import lru_cache

from softedge_service.errors import Forbidden, Unauthorized
from softedge_service.settings import Settings

Headers = dict[bytes, bytes]

_PUBLIC = {"/", "/health", "/ready", "/docs", "/openapi.json"}
# Nobody can register these in the public DNS, and so nobody can point one at this machine.
_PRIVATE_SUFFIXES = (".localhost", ".internal", ".svc", ".cluster.local")


def is_public(path: str) -> bool:
    return path in _PUBLIC or path.startswith("/docs/")


def check_caller(headers: Headers, settings: Settings) -> None:
    if settings.api_keys:
        _check_key(headers.get(b"authorization", b"").decode("latin-1"), settings.api_keys)
        return
    host = headers.get(b"host", b"").decode("latin-1").lower()
    if not _is_own_host(host, settings.allowed_hosts):
        raise Forbidden(
            "The service has no API keys, so it answers only to local host names. "
            "Set SOFTEDGE_API_KEYS, or add this name to SOFTEDGE_ALLOWED_HOSTS."
        )
    if _is_from_another_site(headers, host):
        raise Forbidden("A web page of another site may not call this service. Use its own page, /docs.")


def _check_key(authorization: str, keys: tuple[str, ...]) -> None:
    scheme, _, key = authorization.partition(" ")
    given = key.strip().encode("latin-1")
    if scheme.lower() != "bearer" or not any(secrets.compare_digest(given, known.encode()) for known in keys):
        raise Unauthorized("The API key is missing or wrong. Send the header `Authorization: Bearer <key>`.")


@lru_cache(maxsize=64)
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
    if site := headers.get(b"sec-fetch-site"):
        return site not in (b"same-origin", b"none")
    origin = headers.get(b"origin")
    return origin is not None and origin.decode("latin-1").lower().partition("://")[2] != host
