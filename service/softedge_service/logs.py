"""One JSON object per line on standard error, with none of the callers' data."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime

import orjson
from opentelemetry import trace

log = logging.getLogger("softedge")
request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
"""The request or the job on whose behalf the code runs."""


def log_event(message: str, level: int = logging.INFO, /, **fields: object) -> None:
    log.log(level, message, extra={"fields": fields})


@contextmanager
def logging_failure(activity: str) -> Iterator[None]:
    """Keep a background loop alive through an error, such as a database that is away."""
    try:
        yield
    except Exception:
        log.exception("%s failed", activity)


def configure_logs(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    log.setLevel(level.upper())


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if identifier := request_id.get():
            entry["request_id"] = identifier
        if (span := trace.get_current_span().get_span_context()).is_valid:
            entry["trace_id"] = trace.format_trace_id(span.trace_id)
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's own message may quote a cell or a column's name.
            frames = traceback.extract_tb(error.__traceback__)
            entry["error"] = type(error).__name__
            entry["traceback"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
        return orjson.dumps(entry).decode()
