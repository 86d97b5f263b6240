"""The outlier rules as a caller gives them, and as a model keeps them."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from softedge_engine.arrays import Floats
from softedge_engine.outliers.neighbors import Reference, rounding_slack
from softedge_engine.points import Points
from softedge_engine.space import Space

Automatic = Literal["auto"] | None


@dataclass(frozen=True)
class DistanceRule:
    """DBKIFCM: a row is an outlier if fewer than `min_neighbors` rows, itself included, lie within `radius`."""

    radius: float | Automatic = None
    min_neighbors: int | Automatic = None
    share: float | None = None
    """In place of the others: flag this share of the rows."""


@dataclass(frozen=True)
class DensityRule:
    """DOFCM: a row is an outlier if its count within `radius`, over the largest count, is below `threshold`."""

    radius: float | Automatic = None
    threshold: float | Automatic = None
    share: float | None = None
    """In place of the others: flag this share of the rows."""


@dataclass(frozen=True, eq=False)
class OutlierFilter:
    space: Space
    """Its own, since the fit's space depends on which rows the filter keeps."""
    reference: Reference
    radii: Floats
    """One per cell of the reference; all alike under the density rule."""
    needed: float
    """`min_neighbors`, or under the density rule the threshold times the largest count."""
    by_density: bool

    def scores(self, points: Points) -> Floats:
        """Above 1 for an outlier."""
        points = replace(points, space=self.space)
        if self.by_density:
            scores = self.needed / self.reference.counts(points, float(self.radii[0])).astype(np.float64)
        else:
            distances, cells = self.reference.distances(points, int(self.needed))
            with np.errstate(over="ignore"):
                scores = distances / self.radii[cells]
        scores[(scores > 1) & (scores <= rounding_slack(points))] = 1
        finite: Floats = scores.clip(0, np.finfo(points.dtype).max)
        return finite.astype(points.dtype)
