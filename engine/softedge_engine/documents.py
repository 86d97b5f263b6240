"""Models to and from their JSON form, which is the same in the engine and in the service."""

import json
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel

from softedge_engine.data.document import require
from softedge_engine.errors import InvalidInput
from softedge_engine.models.document import VERSION, ModelDocument
from softedge_engine.models.model import Model
from softedge_engine.registry import registered
from softedge_engine.specs import validate

DocumentT = TypeVar("DocumentT", bound=ModelDocument)

_SERVICE_NOTES = ("baseline", "usual")
"""What the service keeps for drift and for explanations. Neither changes a label."""
_PLAIN_ENCODING = {"kind", "width", "missing", "columns", "id_column", "fills", "donors", "logarithms"}
_PLAIN_COLUMN = {"name", "type", "scaled", "fill", "european", "weight"}
"""What the service may do to rows that the engine does too, or that matters only to rows that the engine refuses."""


def export_model(model: Model) -> bytes:
    """A model as JSON, for a file, `import_model`, or the service's `PUT /models/{name}`.

    >>> import softedge_engine as engine
    >>> exported = export_model(engine.kmeans([0, 1, 10, 11], 2).model)
    >>> engine.predict(import_model(exported), [9]).labels.tolist()
    [1]
    """
    if not isinstance(model, Model):
        raise TypeError("Pass the `model` of a fit.")
    return json.dumps(document_fields(model), default=_plain, separators=(",", ":")).encode()


def _plain(value: object) -> object:
    if isinstance(value, BaseModel):
        return {name: item for name, item in value if name in type(value).model_fields and item is not None}
    return np.asarray(value).tolist()


def import_model(exported: bytes | str) -> Model:
    """The model in the JSON of `export_model`, or of the service's `GET /models/{name}`. It is checked in full.

    The engine takes only numbers, so it refuses a service's model that needs categories, dates or places.

    >>> import softedge_engine as engine
    >>> import_model(export_model(engine.fcm([0, 1, 10, 11], 2).model)).algorithm
    'fcm'
    """
    try:
        fields = json.loads(exported)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise InvalidInput("This is not the JSON of a model. Pass what `export_model` returns.", "version")
    fields = {name: value for name, value in fields.items() if name not in _SERVICE_NOTES}
    if encoding := fields.pop("encoding", None):
        try:
            fields["space"] |= _space_fields(encoding)
        except (AttributeError, KeyError, TypeError):
            require(False, "encoding", "is damaged")
    return checked_document(fields, document_types().__getitem__).for_engine


def _space_fields(encoding: dict[str, Any]) -> dict[str, Any]:
    """The service's `encoding` as the engine holds it. A step that is not known to be plain is refused."""

    def is_plain(part: dict[str, Any], known: set[str]) -> bool:
        return not any(part[name] for name in part.keys() - known)

    columns = encoding.get("columns", [])
    plain_columns = all(is_plain(column, _PLAIN_COLUMN) and column["type"] != "date" for column in columns)
    if not (plain_columns and is_plain(encoding, _PLAIN_ENCODING)):
        message = (
            "This model reads columns in a way that only the service can, such as categories, dates or places. "
            "Predict with the service, or with `softedge predict`."
        )
        raise InvalidInput(message, "encoding")
    return {
        "names": [column["name"] for column in columns] or None,
        "logarithms": [[log["feature"], log["shift"], log["floor"]] for log in encoding.get("logarithms", [])] or None,
    }


def document_types() -> dict[str, type[ModelDocument]]:
    """By `kind`."""
    return {form.model_fields["kind"].default: form for record in registered().values() for form in record.documents}


def document_fields(model: Model) -> dict[str, Any]:
    """A model as the fields of its JSON document, which `checked_document` reads back."""
    kind, form = next(pair for pair in document_types().items() if pair[1].model_type is type(model))
    return form.fields_of(model) | {"kind": kind}


def checked_document(fields: Mapping[str, Any], form_of: Callable[[str], type[DocumentT]]) -> DocumentT:
    """`form_of` gives the document class of a kind, to which a caller may have added fields of its own."""
    # Another version or kind may have other fields, and is then the cause to name.
    if type(fields.get("version")) is not int or not 1 <= fields["version"] <= VERSION:
        message = f"This is not a model of version {VERSION} or earlier. Send what GET /models/{{name}} returns."
        raise InvalidInput(message, "version")
    kind, kinds = fields.get("kind", "centers"), list(document_types())
    require(kind in kinds, "kind", f"must be one of {', '.join(kinds)}")
    document = validate(form_of(kind), fields)
    # Without a part that its algorithm always has, a model would predict otherwise in silence.
    if (record := registered().get(document.algorithm)) and len(record.documents) == 1:
        for output in set(record.outputs).difference(document.for_engine.outputs):
            require(False, "algorithm", f"gives {output}, but the part that computes them is missing")
    return document
