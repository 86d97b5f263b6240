"""Models to and from their JSON form, which is the same in the engine and in the service."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from softedge_engine.data.document import require
from softedge_engine.errors import InvalidInput
from softedge_engine.models.document import VERSION, ModelDocument
from softedge_engine.models.model import Model
from softedge_engine.registry import registered
from softedge_engine.specs import validate

DocumentT = TypeVar("DocumentT", bound=ModelDocument)


def document_types() -> dict[str, type[ModelDocument]]:
    """By `kind`."""
    return {form.model_fields["kind"].default: form for record in registered().values() for form in record.documents}


def document_fields(model: Model) -> dict[str, Any]:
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
