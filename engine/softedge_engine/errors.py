"""What the engine raises, and what it warns of."""

from typing import NamedTuple, Self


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
        self.template: str | None = None

    @classmethod
    def at(cls, template: str, field: str, row: int, column: int | None = None) -> Self:
        """An error whose text has `{row}` and `{column}`, so that a caller who counts otherwise can word it anew."""
        error = cls(template.format(row=row, column=column), field, row, column)
        error.template = template
        return error


class TooLarge(SoftedgeError):
    """The work is past a limit. The message names the limit and the alternative."""


class Notice(NamedTuple):
    """A warning that travels with a result."""

    code: str
    message: str
