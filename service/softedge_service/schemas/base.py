"""What every request and reply shares: the engine's checked records, names, and the way to JSON."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

import numpy as np
import orjson
from pydantic import BaseModel, Field, create_model

from softedge_engine import specs
from softedge_engine.specs import PER_ROW, Reply, Request, expects, shortened
from softedge_service.errors import InvalidInput
from softedge_service.schemas.hints import hinted

__all__ = ["Name", "Reply", "Request", "combined", "expects", "shortened", "shown_fields", "to_json", "validate"]

RecordT = TypeVar("RecordT", bound=BaseModel)

_LONG_FIELDS = frozenset({"ids", *PER_ROW, "samples", "linkage_matrix"})

Name = Annotated[
    str,
    Field(pattern=r"^[^./\\\x00-\x1f][^/\\\x00-\x1f]*$", max_length=200),
    expects("a name of up to 200 characters, with no slash or control character and no dot at its start"),
]
"""The name of a dataset or a model."""


def validate(schema: type[RecordT], fields: Mapping[str, Any]) -> RecordT:
    """Check `fields` against `schema`, and raise the first fault as a short `InvalidInput`."""
    try:
        return specs.validate(schema, fields)
    except InvalidInput as error:
        raise hinted(error, schema, fields) from None


def combined(name: str, bases: tuple[type[BaseModel], ...], doc: str | None, module: str, **fields: Any) -> Any:
    """A record with the fields of its `bases`. It has no source from which to read descriptions."""
    config = {"use_attribute_docstrings": False}
    return create_model(name, __base__=bases, __doc__=doc, __module__=module, __cls_kwargs__=config, **fields)


def to_json(value: object) -> bytes:
    """Write records, arrays and plain values as JSON."""
    return orjson.dumps(value, default=_plain, option=orjson.OPT_SERIALIZE_NUMPY)


def shown_fields(record: BaseModel) -> dict[str, Any]:
    """All fields but the optional ones that are None. Those that grow with the rows come after what people read."""
    fields = type(record).__pydantic_fields__
    known = {name: item for name, item in vars(record).items() if name in fields} | (record.model_extra or {})
    return {
        name: item
        for name, item in sorted(known.items(), key=lambda field: field[0] in _LONG_FIELDS)
        if item is not None or name not in fields or fields[name].default is not None
    }


def _plain(value: object) -> object:
    if isinstance(value, BaseModel):
        return shown_fields(value)
    if isinstance(value, np.ndarray):
        # orjson reads plain, contiguous, numeric arrays directly, and sends the others here.
        return np.ascontiguousarray(value) if value.dtype.kind in "biuf" else value.tolist()
    raise TypeError(f"{type(value).__name__} has no JSON form")
