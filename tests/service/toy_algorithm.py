"""Slices: k equally full bands of one feature. It is the example of docs/development.md, and no part of the product."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field, model_validator

from softedge_engine.data.document import require
from softedge_engine.models.document import ModelDocument
from softedge_engine.models.fit import Fit, Results, task_of
from softedge_engine.models.model import Model
from softedge_engine.models.predict import predict
from softedge_engine.registry import Algorithm
from softedge_engine.simd.tiles import scaled_rows
from softedge_engine.specs import Options


class SliceOptions(Options):
    feature: int = Field(default=0, ge=0, description="The feature to slice.")


class SliceResults(Results):
    cuts: list[float] = Field(description="Where each band ends, in the scaled space.")


@dataclass(frozen=True, eq=False, kw_only=True)
class SliceModel(Model):
    feature: int
    cuts: list[float]

    def assign(self, view, wanted):
        return {"labels": np.searchsorted(self.cuts, scaled_rows(view)[:, self.feature])}


class SliceDocument(ModelDocument):
    model_type = SliceModel

    kind: Literal["slices"] = "slices"
    feature: int
    cuts: list[float]

    @classmethod
    def fields_of(cls, model):
        return super().fields_of(model) | {"feature": model.feature, "cuts": model.cuts}

    def arguments(self):
        return super().arguments() | {"feature": self.feature, "cuts": self.cuts}

    @model_validator(mode="after")
    def _has_its_cuts(self):
        require(0 <= self.feature < self.width, "feature", "must be one of the features")
        require(len(self.cuts) == len(self.centers) - 1, "cuts", "must lie between the centres")
        return self


def slices(rows, k, **keywords):
    task = task_of(rows, keywords, SliceOptions, ["euclidean"])
    points, feature, scaled = task.points, task.options.feature, task.points.to_array()
    bands = np.array_split(scaled[scaled[:, feature].argsort()], task.checked_k(k))
    cuts = [float(band[-1, feature]) for band in bands[:-1]]
    centers = np.array([band.mean(axis=0) for band in bands])
    model = SliceModel.of(points, "slices", centers=centers, feature=feature, cuts=cuts)
    return Fit.of(model, points, predict(model, points, task.outputs), task.options, results=SliceResults(cuts=cuts))


ALGORITHMS = (
    Algorithm(
        name="slices",
        class_name="Slices",
        title="Slices",
        description="Cuts one feature into equally full bands.",
        examples={"Iris flowers": {"dataset": "iris", "k": 3}},
        fit=slices,
        options=SliceOptions,
        results=SliceResults,
        metrics=("euclidean",),
        documents=(SliceDocument,),
        memory=lambda work, _options: 3 * work.copy_bytes,
        warm_up=lambda dtype: slices(np.arange(4, dtype=dtype), 2),
    ),
)
