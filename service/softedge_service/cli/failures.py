"""The errors that a user can mend, each as one line."""

from pydantic import ValidationError

import softedge_engine as engine
from softedge_service.problems import STATUSES
from softedge_service.settings import Settings


def explanation(error: Exception) -> str | None:
    """None for a fault of ours, which deserves its traceback."""
    if isinstance(error, ValidationError) and error.title == Settings.__name__:
        return " ".join(f"SOFTEDGE_{str(fault['loc'][0]).upper()}: {fault['msg']}." for fault in error.errors())
    if isinstance(error, OSError) and error.filename:
        return engine.printable(f"{error.filename}: {error.strerror}.")
    return engine.printable(str(error)) if isinstance(error, (*STATUSES, OSError)) else None
