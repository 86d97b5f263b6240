"""What the engine raises, and what it warns of."""

from typing import NamedTuple


class SoftedgeError(Exception):
    """The base of every error that the engine, the service and the client raise on purpose."""


class InvalidInput(SoftedgeError, ValueError):
    """The arguments are invalid, or ask for something impossible. Rows and columns count from 0."""

    def __init__(
        self, message: str, field: str | None = None, row: int | None = None, column: int | str | None = None
    ) -> None:
        super().__init__(message)
        self.field = field
        self.row = row
        self.column = column


class TooLarge(SoftedgeError):
    """The work is past a limit. The message names the limit and the alternative."""


class Notice(NamedTuple):
    """A warning that travels with a result."""

    code: str
    message: str
