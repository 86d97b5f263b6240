"""A stored model: the engine's document of any kind, with the way from raw rows to its features."""

from functools import cache
from typing import Any, Self, cast

import numpy as np
from pydantic import model_validator

import softedge_engine as engine
from softedge_service.errors import InvalidInput
from softedge_service.schemas.arrays import Array
from softedge_service.schemas.base import combined
from softedge_service.schemas.json_body import decode
from softedge_service.tables import Encoding, Usual, usual_fits, watched_columns

_NESTING = 8
"""No kind of document nests deeper."""


class ModelDocument(engine.ModelDocument):
    """All that predict needs. Export it, keep it and import it as it is."""

    encoding: Encoding
    """How raw rows become features."""
    usual: list[Usual] | None = None
    """For each column, what is usual in each cluster. It gives new rows their `outlier_reasons`."""
    baseline: engine.Baseline | None = None
    """Summaries of the training rows, for drift. Without them, the model still predicts."""

    @model_validator(mode="after")
    def _usual_fits(self) -> Self:
        if self.usual is not None and not usual_fits(self.usual, self.encoding, len(self.centers)):
            raise InvalidInput("The model's `usual` needs each column and cluster. Export the model again.", "usual")
        return self

    @staticmethod
    def of(
        fit: "engine.Fit",
        encoding: Encoding,
        scale: str | None = None,
        usual: list[Usual] | None = None,
        baseline: engine.Baseline | None = None,
    ) -> "ModelDocument":
        """`scale` is the request's, if the encoding did part of it."""
        fields = engine.document_fields(fit.model)
        centers = encoding.restore(fit.model.space.restore(fit.model.centers.astype(np.float64)))
        fields |= {"encoding": encoding, "scale": scale or fields["scale"], "usual": usual, "baseline": baseline}
        return engine.checked_document(fields | {"centers": centers.astype(fit.centers.dtype)}, stored_form)

    @property
    def engine_centers(self) -> Array:
        """The centres in the encoding's coordinates, as the engine takes and gives them."""
        return self.for_engine.space.restore(self.for_engine.centers)

    def restored(self, scaled: Array) -> Array:
        if self.encoding.dimensions != self.width:
            raise InvalidInput("The model's `space` needs an entry for each feature. Export the model again.", "space")
        return self.encoding.restore(super().restored(scaled))

    @model_validator(mode="after")
    def _has_its_own_baseline(self) -> Self:
        if self.baseline:
            self.baseline.check(len(self.centers), self.width, len(watched_columns(self.encoding)))
        return self


@cache
def stored_form(kind: str) -> type[ModelDocument]:
    form = engine.document_types()[kind]
    stored = combined(f"{kind.capitalize()}Model", (form, ModelDocument), form.__doc__, __name__)
    return cast(type[ModelDocument], stored)


def read_model(body: bytes) -> ModelDocument:
    """The service's own document, or that of the engine's `export_model`."""
    fields = decode(body, _NESTING)
    return engine.checked_document(fields if "encoding" in fields else _with_encoding(fields), stored_form)


def _with_encoding(fields: dict[str, Any]) -> dict[str, Any]:
    """The engine keeps the columns' names and logarithms in its space, and the service in its encoding."""
    space = engine.checked_document(fields, engine.document_types().__getitem__).space
    steps = [] if space.logarithms is None else space.logarithms.tolist()
    encoding = {
        "kind": "table" if space.names else "matrix",
        "width": len(space.spread),
        "missing": "reject",
        "columns": [{"name": name, "type": "number", "scaled": True} for name in space.names or ()],
        "logarithms": [{"feature": int(feature), "shift": shift, "floor": floor} for feature, shift, floor in steps],
    }
    return fields | {"encoding": encoding, "space": {"offset": space.offset, "spread": space.spread}}
