"""What the service raises, beside the engine's `InvalidInput` and `TooLarge`."""

from softedge_engine.errors import InvalidInput, TooLarge

__all__ = [
    "Busy",
    "Conflict",
    "Forbidden",
    "InvalidInput",
    "NotFound",
    "PreconditionFailed",
    "StorageFull",
    "TooLarge",
    "TryLater",
    "Unauthorized",
    "Unavailable",
]


class NotFound(Exception):
    """No dataset, model or job has that name."""


class Conflict(Exception):
    """The request is valid, but not for the thing it names in its present state."""


class PreconditionFailed(Exception):
    """The thing is not in the state that the request's `If-Match` or `If-None-Match` demands."""


class Unauthorized(Exception):
    """The API key is missing or wrong."""


class Forbidden(Exception):
    """The key has too little access, or the request comes from somewhere the service does not serve."""


class StorageFull(Exception):
    """The data folder has no room for the write. What was stored before is whole."""


class TryLater(Exception):
    """The same request may succeed after `retry_after` seconds."""

    def __init__(self, message: str, retry_after: int = 1) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Busy(TryLater):
    """The queue is full."""


class Unavailable(TryLater):
    """The service is starting or stopping, or cannot reach something it depends on."""
