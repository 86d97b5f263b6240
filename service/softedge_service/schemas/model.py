"""The versioned JSON form of a model.

Kernels trust the shapes and indices they are given, so an imported model is checked here in full.
"""

from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

import softedge_engine as engine
from softedge_service.errors import InvalidInput
from softedge_service.schemas.arrays import Array, Matrix, Vector
from softedge_service.schemas.base import Request, validate
from softedge_service.schemas.fits import Algorithm, KernelPower, MinNeighbors, UpToOne
from softedge_service.schemas.json_body import decode
from softedge_service.schemas.rows import Scale
from softedge_service.tables import Encoding

_NESTING = 8


class SpaceDocument(Request):
    """A row x becomes (x - offset) / spread, and then has unit length if the metric is cosine."""

    offset: Vector
    """One for each feature."""
    spread: Vector
    """One for each feature, above 0."""

    def check(self, field: str, width: int, precision: str) -> None:
        limits = np.finfo(precision)
        _require(len(self.offset) == len(self.spread) == width, field, f"needs {width} offsets and spreads")
        _require(_fits(self.offset, precision), f"{field}.offset", f"must be within the range of {precision}")
        _require(self.spread.min() > 1 / float(limits.max), f"{field}.spread", "must be above 0")

    def for_engine(self, cosine: bool) -> "engine.Space":
        return engine.Space(self.offset.astype(np.float64), self.spread.astype(np.float64), cosine)


class FuzzinessDocument(Request):
    """How distances become memberships."""

    fuzzifier: Annotated[float, Field(gt=1, le=100)]
    """The exponent m."""
    alpha: UpToOne
    """Yager's exponent. 1 means no hesitation."""
    h: Annotated[float, Field(ge=0)]
    """The kernel's width. 0 means plain squared distances."""
    a: KernelPower
    """The kernel's power of each value."""
    b: KernelPower
    """The kernel's power of each difference."""
    kernel_weighted: bool
    """Whether the fit's `center_update` was `kernel`."""


class FilterDocument(Request):
    """The outlier rule, and the training rows among which it counts neighbours."""

    space: SpaceDocument
    """The space of `rows`, `anchors` and `radii`."""
    rows: Matrix
    """The reference rows, cell by cell."""
    anchors: Matrix
    """The middle of each cell."""
    edges: Annotated[list[Annotated[int, Field(ge=0, lt=2**53)]], Field(min_length=2, fail_fast=True)]
    """Where each cell starts in `rows`, and then their number."""
    radii: Vector
    """The radius that holds in each cell."""
    exhaustive: bool
    """Whether neighbours are sought in every cell, or first in the row's own."""
    min_neighbors: MinNeighbors | None = None
    """dbkifcm: the fewest rows within the radius, the row itself included."""
    min_count: Annotated[float, Field(gt=0)] | None = None
    """dofcm: the threshold times the largest count of rows within the radius."""

    @classmethod
    def of(cls, found: "engine.OutlierFilter") -> Self:
        reference = found.reference
        return cls(
            space=SpaceDocument(offset=found.space.offset, spread=found.space.spread),
            rows=reference.rows,
            anchors=reference.anchors,
            edges=reference.edges.tolist(),
            radii=found.radii.astype(np.float64),
            exhaustive=reference.exhaustive,
            min_neighbors=None if found.by_density else int(found.needed),
            min_count=found.needed if found.by_density else None,
        )

    def check(self, width: int, precision: str, by_density: bool) -> None:
        self.space.check("outlier_filter.space", width, precision)
        _check_points(self.rows, "outlier_filter.rows", width, precision)
        _check_points(self.anchors, "outlier_filter.anchors", width, precision)
        edges, cells = self.edges, len(self.anchors)
        covered = len(edges) == cells + 1 and (edges[0], edges[-1]) == (0, len(self.rows)) and edges == sorted(edges)
        _require(covered, "outlier_filter.edges", "must rise from 0 to the number of rows, one step for each anchor")
        positive = len(self.radii) == cells and self.radii.min() > 0
        _require(positive, "outlier_filter.radii", "needs a number above 0 for each anchor")
        own_rule = (self.min_count is not None, self.min_neighbors is None) == (by_density, by_density)
        _require(own_rule, "outlier_filter", "needs `min_count` for dofcm, or `min_neighbors` for dbkifcm")

    def for_engine(self, precision: str, cosine: bool) -> "engine.OutlierFilter":
        rows, anchors = (np.array(points, precision, order="C") for points in (self.rows, self.anchors))
        return engine.OutlierFilter(
            space=self.space.for_engine(cosine),
            reference=engine.Reference(rows, anchors, np.array(self.edges, np.int64), self.exhaustive),
            radii=self.radii.astype(np.float64),
            needed=self.min_count or self.min_neighbors or 1,
            by_density=self.min_count is not None,
        )


class ModelDocument(Request):
    """All that predict needs. Export it, keep it and import it as it is."""

    version: Literal[1]
    """The version of this form."""
    algorithm: Algorithm
    """The algorithm that fitted it."""
    metric: Literal["euclidean", "cosine", "manhattan"]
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
    encoding: Encoding
    """How raw rows become features."""
    fuzziness: FuzzinessDocument | None = None
    """The fuzzy algorithms' settings."""
    outlier_filter: FilterDocument | None = None
    """The outlier rule of dofcm and dbkifcm."""

    @classmethod
    def of(cls, fit: "engine.Fit", encoding: Encoding) -> Self:
        model = fit.model
        fields = {
            "version": 1,
            "algorithm": model.algorithm,
            "metric": fit.parameters["metric"],
            "scale": fit.parameters["scale"],
            "precision": model.centers.dtype.name,
            "centers": fit.centers,
            "scaled_centers": model.centers,
            "space": {"offset": model.space.offset, "spread": model.space.spread},
            "encoding": encoding,
            "fuzziness": model.fuzziness and model.fuzziness._asdict(),
            "outlier_filter": model.outlier_filter and FilterDocument.of(model.outlier_filter),
        }
        return validate(cls, fields)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        width, algorithm = self.encoding.width, self.algorithm
        self.space.check("space", width, self.precision)
        _check_points(self.scaled_centers, "scaled_centers", width, self.precision)
        _require(self._centers_agree(), "centers", "must be `scaled_centers` in the data's own units")
        _require((self.metric == "manhattan") == (algorithm == "kmedians"), "metric", f"does not suit {algorithm}")
        crisp, filtered = algorithm in ("kmeans", "kmedians"), algorithm in ("dofcm", "dbkifcm")
        _require((self.fuzziness is None) == crisp, "fuzziness", "goes with the fuzzy algorithms, and no other")
        _require((self.outlier_filter is None) != filtered, "outlier_filter", "goes with dofcm and dbkifcm alone")
        if self.outlier_filter:
            self.outlier_filter.check(width, self.precision, by_density=algorithm == "dofcm")
        return self

    def _centers_agree(self) -> bool:
        """Predict reads only the scaled centres, so an edit of the others would be ignored in silence."""
        if self.centers.shape != self.scaled_centers.shape:
            return False
        with np.errstate(over="ignore", invalid="ignore"):
            shifts = self.scaled_centers * self.space.spread
            slack = 4 * float(np.finfo(self.precision).eps) * (np.abs(shifts) + np.abs(self.space.offset)) + 1e-300
            return bool((np.abs(shifts + self.space.offset - self.centers) < slack).all())

    @cached_property
    def for_engine(self) -> "engine.Model":
        cosine = self.metric == "cosine"
        return engine.Model(
            algorithm=self.algorithm,
            space=self.space.for_engine(cosine),
            centers=np.array(self.scaled_centers, self.precision, order="C"),
            fuzziness=engine.Fuzziness(**dict(self.fuzziness)) if self.fuzziness else None,
            outlier_filter=self.outlier_filter.for_engine(self.precision, cosine) if self.outlier_filter else None,
        )


def read_model(body: bytes) -> ModelDocument:
    fields = decode(body, _NESTING)
    # Another version may have other fields, and the version is then the cause to name.
    if type(fields.get("version")) is not int or fields["version"] != 1:
        raise InvalidInput("This is not a model of version 1. Send what GET /models/{name} returns.", "version")
    return validate(ModelDocument, fields)


def _require(holds: bool, field: str, rule: str) -> None:
    if not holds:
        raise InvalidInput(f"The model's `{field}` {rule}. Export the model again.", field)


def _fits(values: Array, precision: str) -> bool:
    return bool(max(values.max(), -values.min()) <= np.finfo(precision).max.astype(np.float64))


def _check_points(points: Array, field: str, width: int, precision: str) -> None:
    _require(points.shape[1] == width, field, f"must have {width} features")
    _require(_fits(points, precision), field, f"must be within the range of {precision}")
