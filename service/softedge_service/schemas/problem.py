"""The body of every error."""

from softedge_service.schemas.base import Reply


class Problem(Reply):
    """An error, as RFC 9457 `application/problem+json`."""

    type: str = "about:blank"
    """The kind of problem. `about:blank` means that the status says it all."""
    title: str
    """The name of the HTTP status."""
    status: int
    """The HTTP status."""
    detail: str
    """What went wrong, and what to do about it."""
    field: str | None = None
    """The request field at fault."""
    row: int | None = None
    """The row at fault, counted from 0."""
    column: int | str | None = None
    """The column at fault: its name in a table, its number from 0 in a matrix."""
