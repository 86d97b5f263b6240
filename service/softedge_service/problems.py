"""How each error reads to a caller, whether it ends a plain request or a job."""

from http import HTTPStatus

from softedge_engine.remote.errors import WorkersUnavailable
from softedge_service import errors
from softedge_service.logs import log
from softedge_service.schemas.problem import Problem

PROBLEM_JSON = "application/problem+json"

STATUSES: dict[type[Exception], int] = {
    errors.Unauthorized: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.PreconditionFailed: 412,
    errors.TooLarge: 413,
    errors.InvalidInput: 422,
    errors.Busy: 429,
    errors.Unavailable: 503,
    WorkersUnavailable: 503,
    errors.StorageFull: 507,
}
_LONGEST_DETAIL = 600
"""A message may quote a user's text, of any length."""
_LONGEST_NAME = 100
"""So may the name of a field or column."""


class Refused(errors.SoftedgeError):
    """An error that is already a problem. In this form it leaves a worker process, or the jobs table."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.problem = problem


def problem(status: int, detail: str) -> Problem:
    return Problem(title=HTTPStatus(status).phrase, status=status, detail=_printable(detail, _LONGEST_DETAIL))


def problem_of(error: BaseException) -> Problem:
    """An error that nobody expected is logged here, and its message, which may quote data, goes no further."""
    match error:
        case Refused():
            return error.problem
        case errors.InvalidInput(field=field, row=row, column=column):
            column = _printable(column, _LONGEST_NAME) if isinstance(column, str) else column
            place = {"field": field and _printable(field, _LONGEST_NAME), "row": row, "column": column}
            return problem(422, str(error)).model_copy(update=place)
        case MemoryError():
            return problem(413, "The work ran out of memory. Send fewer rows, or give the service more memory.")
    for kind, status in STATUSES.items():
        if isinstance(error, kind):
            return problem(status, str(error))
    log.error("unexpected error", exc_info=error)
    return problem(500, "The service has a fault. Its log has the details, under this reply's X-Request-ID.")


def _printable(text: str, longest: int) -> str:
    return text[:longest].encode(errors="replace").decode()
