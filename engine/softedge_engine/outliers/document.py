"""The stored form of an outlier filter."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field

from softedge_engine.data.document import SpaceDocument, check_points, require
from softedge_engine.neighbors.ball_search import Reference
from softedge_engine.outliers.filter import OutlierFilter
from softedge_engine.specs import Matrix, Request, Vector
from softedge_engine.specs.options import MinNeighbors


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
    def of(cls, found: OutlierFilter) -> Self:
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

    def for_engine(self, precision: str, cosine: bool) -> OutlierFilter:
        rows, anchors = (np.array(points, precision, order="C") for points in (self.rows, self.anchors))
        return OutlierFilter(
            space=self.space.for_engine(cosine),
            reference=Reference(rows, anchors, np.array(self.edges, np.int64), self.exhaustive),
            radii=self.radii.astype(np.float64),
            needed=self.min_count or self.min_neighbors or 1,
            by_density=self.min_count is not None,
        )
