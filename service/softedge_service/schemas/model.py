"""A stored model: the engine's document of any kind, with the way from raw rows to its features."""

from functools import cache
from typing import Self, cast

from pydantic import model_validator

import softedge_engine as engine
from softedge_service.errors import InvalidInput
from softedge_service.schemas.base import combined
from softedge_service.schemas.json_body import decode
from softedge_service.tables import Encoding

_NESTING = 8
"""No kind of document nests deeper."""


class ModelDocument(engine.ModelDocument):
    """All that predict needs. Export it, keep it and import it as it is."""

    encoding: Encoding
    """How raw rows become features."""

    @staticmethod
    def of(fit: "engine.Fit", encoding: Encoding) -> "ModelDocument":
        return engine.checked_document(engine.document_fields(fit.model) | {"encoding": encoding}, stored_form)

    @model_validator(mode="after")
    def _encoding_suits(self) -> Self:
        if self.encoding.width != self.width:
            raise InvalidInput("The model's `space` needs an entry for each feature. Export the model again.", "space")
        return self


@cache
def stored_form(kind: str) -> type[ModelDocument]:
    form = engine.document_types()[kind]
    stored = combined(f"{kind.capitalize()}Model", (form, ModelDocument), form.__doc__, __name__)
    return cast(type[ModelDocument], stored)


def read_model(body: bytes) -> ModelDocument:
    return engine.checked_document(decode(body, _NESTING), stored_form)
