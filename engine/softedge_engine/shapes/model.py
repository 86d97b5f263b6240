"""The model of clusters of any shape, and its stored form. A row takes the label of its nearest prototype."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from pydantic import model_validator

from softedge_engine.arrays import Floats, Integers
from softedge_engine.data.document import check_points, require
from softedge_engine.models.document import ModelDocument
from softedge_engine.models.model import Model
from softedge_engine.neighbors.nearest import nearest_in_block
from softedge_engine.parallel.blocks import Arrays
from softedge_engine.simd.tiles import View
from softedge_engine.specs import Matrix, Vector
from softedge_engine.trees.distances import from_costs

LEAST_REACH = 1e-150
"""The furthest row's distance over this is still a finite score."""


@dataclass(frozen=True, eq=False, kw_only=True)
class PrototypeModel(Model):
    approximates_fit = True

    prototypes: Floats
    """In the scaled space, and in the precision of the training rows."""
    prototype_labels: Integers
    reaches: Floats | None = None
    """In a model with noise: a row further than this from its prototype is noise."""
    strengths: Floats | None = None
    """In a model with noise: the mean strength of each prototype's rows."""

    @property
    def own_outputs(self) -> tuple[str, ...]:
        return () if self.reaches is None else ("outliers", "outlier_scores", "strengths")

    def assign(self, view: View, wanted: Collection[str]) -> Arrays:
        nearest, costs, _ = nearest_in_block(view, self.prototypes, self.manhattan)
        labels = self.prototype_labels[nearest]
        if self.reaches is None or self.strengths is None:
            return {"labels": labels}
        distances = from_costs(costs.astype(np.float64), self.metric)
        scores = np.minimum(distances, 1 / LEAST_REACH) / self.reaches[nearest]
        return {
            "labels": np.where(scores > 1, -1, labels),
            "nearest": labels,
            "outliers": scores > 1,
            "outlier_scores": scores,
            "strengths": np.where(scores > 1, 0, self.strengths[nearest]),
        }


class PrototypeDocument(ModelDocument):
    """A model that gives each row the label of its nearest prototype."""

    model_type = PrototypeModel

    kind: Literal["prototypes"] = "prototypes"
    """The kind of model."""
    prototypes: Matrix
    """Means of neighbouring rows of one cluster, in `space`."""
    prototype_labels: Vector
    """The cluster of each."""
    reaches: Vector | None = None
    """HDBSCAN: a row further than this from its prototype is noise."""
    strengths: Vector | None = None
    """HDBSCAN: the strength that each prototype gives its rows."""

    @classmethod
    def fields_of(cls, model: PrototypeModel) -> dict[str, Any]:
        own = {name: getattr(model, name) for name in ("prototypes", "prototype_labels", "reaches", "strengths")}
        return super().fields_of(model) | own

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {
            "prototypes": np.array(self.prototypes, self.precision, order="C"),
            "prototype_labels": self.prototype_labels.astype(np.int64),
            "reaches": self.reaches,
            "strengths": self.strengths,
        }

    @model_validator(mode="after")
    def _has_whole_prototypes(self) -> Self:
        check_points(self.prototypes, "prototypes", self.width, self.precision)
        count, labels, reaches, strengths = len(self.prototypes), self.prototype_labels, self.reaches, self.strengths
        are_clusters = bool(np.isin(labels, np.arange(len(self.centers))).all())
        require(len(labels) == count and are_clusters, "prototype_labels", "must name a cluster for each prototype")
        if reaches is not None or strengths is not None:
            has_reaches = reaches is not None and len(reaches) == count and reaches.min() >= LEAST_REACH
            require(has_reaches, "reaches", "must be above 0 for each prototype")
            has_strengths = strengths is not None and len(strengths) == count and abs(strengths - 0.5).max() <= 0.5
            require(has_strengths, "strengths", "must be from 0 to 1 for each prototype")
        return self
