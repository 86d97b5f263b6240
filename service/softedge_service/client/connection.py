"""One HTTP exchange with the service: retried while it is busy, and raising the error that it raised."""

import random
import time
import zlib
from collections.abc import Iterable, Iterator
from typing import Any, Self

import httpx

from softedge_service.errors import InvalidInput, TryLater
from softedge_service.problems import PROBLEM_JSON, STATUSES
from softedge_service.schemas.problem import Problem

_ERRORS = {status: kind for kind, status in reversed(STATUSES.items())}
_RETRIED = (httpx.codes.TOO_MANY_REQUESTS, httpx.codes.SERVICE_UNAVAILABLE)
# A proxy's words for a broken connection: the service may or may not have acted.
_LOST_BEHIND_PROXY = (httpx.codes.BAD_GATEWAY, httpx.codes.GATEWAY_TIMEOUT)
_GZIP_FORMAT = 16 + zlib.MAX_WBITS


class Connection:
    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        *,
        api_key: str | None = None,
        retry_seconds: float = 120,
        gzip: bool = False,
        **httpx_options: Any,
    ) -> None:
        """A call that finds the service busy is repeated for up to `retry_seconds`.

        `gzip` compresses bodies both ways, which saves time on a slow link and costs time on a fast one.
        """
        # A fit may take long, and the service has a time limit of its own.
        httpx_options.setdefault("timeout", httpx.Timeout(None, connect=10))
        headers = httpx.Headers(httpx_options.pop("headers", None))
        headers.setdefault("Accept-Encoding", "gzip" if gzip else "identity")
        self._http = httpx.Client(base_url=url, headers=headers, **httpx_options)
        if api_key:
            self._http.headers["Authorization"] = f"Bearer {api_key}"
        self._retry_seconds = retry_seconds
        self._gzip = gzip
        self._has_answered = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def _send(self, method: str, path: str, **options: Any) -> httpx.Response:
        # After a broken connection, only what does no harm when done twice is sent again.
        repeatable = method == "GET" or "Idempotency-Key" in options.get("headers", ())
        retried = _RETRIED + _LOST_BEHIND_PROXY if repeatable else _RETRIED
        deadline = time.monotonic() + self._retry_seconds
        while True:
            try:
                response = self._http.request(method, path, **(_compressed(options) if self._gzip else options))
            except httpx.TransportError:
                # With no answer yet, a wrong address is likelier than a restart.
                if not (repeatable and self._has_answered and _paused(1, deadline)):
                    raise
                continue
            self._has_answered = True
            if not (response.status_code in retried and _paused(_retry_after(response), deadline)):
                return _checked(response)


def _compressed(options: dict[str, Any]) -> dict[str, Any]:
    """The options of a request, with its content compressed as it is sent."""
    if not (content := options.get("content")):
        return options
    headers = httpx.Headers(options.get("headers"))
    headers.pop("Content-Length", None)
    headers["Content-Encoding"] = "gzip"
    return options | {"content": _gzipped([content] if isinstance(content, bytes) else content), "headers": headers}


def _gzipped(chunks: Iterable[bytes]) -> Iterator[bytes]:
    compressor = zlib.compressobj(zlib.Z_BEST_SPEED, wbits=_GZIP_FORMAT)
    yield from map(compressor.compress, chunks)
    yield compressor.flush()


def _paused(seconds: float, deadline: float) -> bool:
    """Wait, unless that would pass the deadline. The jitter keeps many clients from returning at once."""
    if time.monotonic() + seconds >= deadline:
        return False
    time.sleep(seconds + random.uniform(0.01, 0.25))
    return True


def _retry_after(response: httpx.Response) -> int:
    seconds = response.headers.get("Retry-After", "")
    return int(seconds) if seconds.isdecimal() else 1


def _checked(response: httpx.Response) -> httpx.Response:
    if response.headers.get("Content-Type") != PROBLEM_JSON:
        return response.raise_for_status()
    problem = Problem.model_validate_json(response.content)
    kind = _ERRORS.get(problem.status)
    if kind is None:
        raise httpx.HTTPStatusError(problem.detail, request=response.request, response=response)
    if kind is InvalidInput:
        raise InvalidInput(problem.detail, problem.field, problem.row, problem.column)
    if issubclass(kind, TryLater):
        raise kind(problem.detail, _retry_after(response))
    raise kind(problem.detail)
