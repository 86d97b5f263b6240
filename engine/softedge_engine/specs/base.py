"""Records whose fields are checked, documented and given a JSON schema in one place; and their short errors."""

import difflib
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, WrapValidator
from pydantic_core import ErrorDetails

from softedge_engine.errors import InvalidInput

_LONGEST_QUOTE = 60
"""Characters of a caller's text that a message repeats."""
_UNKNOWN_FIELD = ("extra_forbidden", "unexpected_keyword_argument")


class Request(BaseModel):
    """Input from a caller: nothing is coerced, and a misspelt field is refused."""

    model_config = ConfigDict(
        strict=True,
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )


class Reply(BaseModel):
    """Output to a caller. An optional field that is None is left out of the JSON."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True)


RecordT = TypeVar("RecordT", bound=BaseModel)


def expects(description: str) -> WrapValidator:
    """Give a field one message, "`field` should be ...", in place of one for each of its alternatives."""

    def check(value: object, inner: Callable[[object], object]) -> object:
        try:
            return inner(value)
        except ValidationError:
            raise InvalidInput(f"should be {description}.") from None

    return WrapValidator(check)


def validate(schema: type[RecordT], fields: Mapping[str, Any]) -> RecordT:
    """Check `fields` against `schema`, and raise the first fault as a short `InvalidInput`."""
    try:
        return schema.model_validate(fields)
    except ValidationError as invalid:
        faults = invalid.errors(include_url=False, include_input=False)
        # A misspelt field is also reported as missing, and the spelling is the cause.
        fault = next((fault for fault in faults if fault["type"] in _UNKNOWN_FIELD), faults[0])
        raise _explained(fault, schema) from None


def _explained(fault: ErrorDetails, schema: type[BaseModel]) -> InvalidInput:
    field = shortened(".".join(part for part in fault["loc"] if isinstance(part, str)))
    match fault:
        case {"ctx": {"error": InvalidInput() as error}}:
            if error.field is None:
                return InvalidInput(f"`{field}` {error}", field, error.row, error.column)
            return error
        case {"type": kind} if kind in _UNKNOWN_FIELD:
            close = difflib.get_close_matches(field, schema.model_fields, n=1) if len(fault["loc"]) == 1 else []
            advice = f"Did you mean `{close[0]}`?" if close else "Remove it, or check its spelling."
            return InvalidInput(f"`{field}` is not a field of this request. {advice}", field)
        case {"type": "missing"}:
            return InvalidInput(f"`{field}` is required.", field)
        case {"type": "model_type" | "dataclass_type"}:
            return InvalidInput(f"`{field}` should be a JSON object.", field)
    return InvalidInput(f"`{field}` is invalid. {fault['msg']}.", field)


def shortened(text: str) -> str:
    """A caller's name for something, cut to a length that is safe to quote in a message."""
    return text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "..."
