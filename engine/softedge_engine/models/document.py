"""The versioned JSON form of a model.

Kernels trust the shapes and indices they are given, so a document is checked in full before it becomes a model.
"""

from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import model_validator

from softedge_engine.data.document import SpaceDocument, check_points, require
from softedge_engine.data.points import Metric
from softedge_engine.data.scaling import Scale
from softedge_engine.models.model import Model
from softedge_engine.outliers.document import FilterDocument, filter_document
from softedge_engine.specs import Array, Matrix, Request

VERSION = 2
"""Version 1 has no `kind`, and is read as a model of centres."""
_ROUNDING_STEPS = 64
"""Of the last digit, by which a centre may differ between machines. Undoing a logarithm multiplies the error."""


class ModelDocument(Request):
    """All that predict needs. Each kind of model has a subclass, which fixes `kind` and adds the kind's own fields."""

    model_type: ClassVar[type[Model]]

    version: Literal[1, 2]
    """The version of this form. Version 1 has no `kind`, and is always of centres."""
    kind: str
    """The kind of model, which decides the other fields."""
    algorithm: str
    """The algorithm that fitted it."""
    metric: Metric
    """The metric of the fit."""
    scale: Scale
    """The scaling that gave `space`."""
    precision: Literal["float32", "float64"]
    """The precision of the training rows, in which new rows are measured too."""
    centers: Matrix
    """The centres, in the data's own units."""
    scaled_centers: Matrix
    """The same centres in `space`, to the last digit."""
    space: SpaceDocument
    """The scaled space of the fit."""
    outlier_filter: FilterDocument | None = None
    """The rule that flags outliers, if the model has one."""

    @classmethod
    def fields_of(cls, model: Any) -> dict[str, Any]:
        """The document's fields. A subclass adds its own."""
        return {
            "version": VERSION,
            "algorithm": model.algorithm,
            "metric": model.metric,
            "scale": model.scale or "none",
            "precision": model.centers.dtype.name,
            "centers": model.space.restore(model.centers),
            "scaled_centers": model.centers,
            "space": SpaceDocument.of(model.space),
            "outlier_filter": model.outlier_filter and filter_document(model.outlier_filter),
        }

    def arguments(self) -> dict[str, Any]:
        """The keywords of `model_type`. A subclass adds its own."""
        cosine = self.metric == "cosine"
        return {
            "algorithm": self.algorithm,
            "metric": self.metric,
            "scale": self.scale,
            "space": self.space.for_engine(cosine),
            "centers": np.array(self.scaled_centers, self.precision, order="C"),
            "outlier_filter": self.outlier_filter and self.outlier_filter.for_engine(self.precision, cosine),
        }

    @cached_property
    def for_engine(self) -> Model:
        return self.model_type(**self.arguments())

    @property
    def width(self) -> int:
        """The number of features."""
        return len(self.space.spread)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        self.space.check("space", self.width, self.precision)
        check_points(self.scaled_centers, "scaled_centers", self.width, self.precision)
        require(self._centers_agree(), "centers", "must be `scaled_centers` in the data's own units")
        if self.outlier_filter:
            self.outlier_filter.check(self.width, self.precision)
        return self

    def restored(self, scaled: Array) -> Array:
        """Points of the scaled space, in the data's own units."""
        return self.space.for_engine(cosine=False).restore(scaled)

    def _centers_agree(self) -> bool:
        """Predict reads only the scaled centres, so an edit of the others would be ignored in silence."""
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = self.scaled_centers.astype(np.float64)
            restored = self.restored(scaled)
            if self.centers.shape != restored.shape:
                return False
            # Rounding follows the size of the numbers that were added, which the centre at the origin shows.
            sizes = np.abs(restored).max(axis=0) + np.abs(self.restored(0 * scaled[:1]))
            slack = _ROUNDING_STEPS * float(np.finfo(self.precision).eps) * sizes + 1e-300
            return bool((np.abs(restored - self.centers) < slack).all())
