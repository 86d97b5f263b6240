"""The stored form of an outlier filter."""

from typing import Annotated, Any, Self, cast

import numpy as np
from pydantic import BeforeValidator, Field

from softedge_engine.data.document import SpaceDocument, check_points, require
from softedge_engine.neighbors.ball_search import Reference
from softedge_engine.outliers.filter import NeighborFilter, OutlierFilter, SummaryFilter
from softedge_engine.outliers.summaries import Summaries
from softedge_engine.specs import Matrix, Request, Vector
from softedge_engine.specs.options import MinNeighbors, Positive


class GroupDocument(Request):
    """A sparse or tiny cluster, whose rows are no outliers."""

    center: Vector
    """The mean of its rows."""
    radius: Positive
    """How far from there it reaches."""


class SummaryFilterDocument(Request):
    """The automatic outlier rule. It holds no training row, only summaries of three or more."""

    space: SpaceDocument
    """The space of the other fields."""
    means: Matrix
    """The mean of each summary's rows."""
    shares: Vector
    """Each summary's share of the training weight."""
    variances: Vector
    """The mean squared distance from each summary's rows to their mean."""
    mass: Annotated[float, Field(gt=0, le=1)]
    """The share of the weight that counts as a row's neighbours."""
    radius: Positive
    """The largest root mean squared distance to those neighbours that is not an outlier's."""
    groups: Annotated[list[GroupDocument], Field(fail_fast=True)]
    """The clusters that lie beyond that radius."""

    @classmethod
    def of(cls, found: SummaryFilter) -> Self:
        groups = zip(found.group_centers, found.group_radii.tolist(), strict=True)
        return cls(
            space=SpaceDocument(offset=found.space.offset, spread=found.space.spread),
            **found.summaries._asdict(),
            mass=found.mass,
            radius=found.radius,
            groups=[GroupDocument(center=center, radius=radius) for center, radius in groups],
        )

    def check(self, width: int, precision: str) -> None:
        self.space.check("outlier_filter.space", width, precision)
        check_points(self.means, "outlier_filter.means", width, precision)
        for name, values in (("shares", self.shares), ("variances", self.variances)):
            fitting = len(values) == len(self.means) and values.min() >= 0
            require(fitting, f"outlier_filter.{name}", "needs a number from 0 up for each mean")
            check_points(values[:, None], f"outlier_filter.{name}", 1, precision)
        require(abs(self.shares.sum() - 1) < 1e-3, "outlier_filter.shares", "must sum to 1")
        for group in self.groups:
            check_points(group.center[None], "outlier_filter.groups", width, precision)

    def for_engine(self, precision: str, cosine: bool) -> SummaryFilter:
        parts = (np.array(part, precision, order="C") for part in (self.means, self.shares, self.variances))
        centers = np.array([group.center for group in self.groups], precision).reshape(-1, self.means.shape[1])
        radii = np.array([group.radius for group in self.groups], np.float64)
        return SummaryFilter(self.space.for_engine(cosine), Summaries(*parts), self.mass, self.radius, centers, radii)


class NeighborFilterDocument(Request):
    """A given radius, or any rule of version 1, and the training rows among which it counts neighbours."""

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
    def of(cls, found: NeighborFilter) -> Self:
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

    def check(self, width: int, precision: str) -> None:
        self.space.check("outlier_filter.space", width, precision)
        check_points(self.rows, "outlier_filter.rows", width, precision)
        check_points(self.anchors, "outlier_filter.anchors", width, precision)
        edges, cells = self.edges, len(self.anchors)
        covered = len(edges) == cells + 1 and (edges[0], edges[-1]) == (0, len(self.rows)) and edges == sorted(edges)
        require(covered, "outlier_filter.edges", "must rise from 0 to the number of rows, one step for each anchor")
        positive = len(self.radii) == cells and self.radii.min() > 0
        require(positive, "outlier_filter.radii", "needs a number above 0 for each anchor")
        own_rule = (self.min_count is None) != (self.min_neighbors is None)
        require(own_rule, "outlier_filter", "needs `min_count` for dofcm, or `min_neighbors` for dbkifcm")

    def for_engine(self, precision: str, cosine: bool) -> NeighborFilter:
        rows, anchors = (np.array(points, precision, order="C") for points in (self.rows, self.anchors))
        return NeighborFilter(
            space=self.space.for_engine(cosine),
            reference=Reference(rows, anchors, np.array(self.edges, np.int64), self.exhaustive),
            radii=self.radii.astype(np.float64),
            needed=self.min_count or self.min_neighbors or 1,
            by_density=self.min_count is not None,
        )


def _in_its_form(given: Any) -> Any:
    """Chosen here, so that a fault is named by its place in the document, and not by the member of a union."""
    if isinstance(given, SummaryFilterDocument | NeighborFilterDocument):
        return given
    holds_rows = isinstance(given, dict) and "rows" in given
    return (NeighborFilterDocument if holds_rows else SummaryFilterDocument).model_validate(given)


FilterDocument = Annotated[SummaryFilterDocument | NeighborFilterDocument, BeforeValidator(_in_its_form)]


def filter_document(found: OutlierFilter) -> FilterDocument:
    if isinstance(found, NeighborFilter):
        return NeighborFilterDocument.of(found)
    return SummaryFilterDocument.of(cast(SummaryFilter, found))
