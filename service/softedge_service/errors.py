"""What the service and its client raise. `problems` says how each reads to a caller."""

from softedge_engine.errors import InvalidInput as InvalidInput
from softedge_engine.errors import SoftedgeError as SoftedgeError
from softedge_engine.errors import TooLarge as TooLarge


class NotFound(SoftedgeError):
    """No dataset, model or job has that name."""


class Conflict(SoftedgeError):
    """The request is valid, but not for the thing it names in its present state."""


class PreconditionFailed(SoftedgeError):
    """The thing is not in the state that the request's `If-Match` or `If-None-Match` demands."""


class Unauthorized(SoftedgeError):
    """The API key is missing or wrong."""


class Forbidden(SoftedgeError):
    """The key has too little access, or the request comes from somewhere the service does not serve."""


class StorageFull(SoftedgeError):
    """The data folder has no room for the write. What was stored before is whole."""


class TryLater(SoftedgeError):
    """The same request may succeed after `retry_after` seconds."""

    def __init__(self, message: str, retry_after: int = 1) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Busy(TryLater):
    """The queue is full."""


class Unavailable(TryLater):
    """The service is starting or stopping, or cannot reach something it depends on."""
