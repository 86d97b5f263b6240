"""A fitted model, and the per-row results it gives."""

from dataclasses import dataclass
from typing import Literal

from softedge_engine.arrays import Flags, Floats, Integers
from softedge_engine.cluster.memberships import Fuzziness
from softedge_engine.data.scaling import Space
from softedge_engine.errors import Notice
from softedge_engine.outliers.filter import OutlierFilter

Output = Literal[
    "labels", "memberships", "outliers", "outlier_scores", "hesitation", "distances", "nearest", "center_distance"
]


@dataclass(frozen=True, eq=False)
class Model:
    algorithm: str
    space: Space
    centers: Floats
    """In the scaled space, and in the precision of the training rows."""
    fuzziness: Fuzziness | None = None
    outlier_filter: OutlierFilter | None = None

    @property
    def manhattan(self) -> bool:
        return self.algorithm == "kmedians"


@dataclass(frozen=True, eq=False, kw_only=True)
class Assignment:
    """Per-row results, None where not wanted. Distances are in the scaled space."""

    labels: Integers
    """-1 for an outlier."""
    memberships: Floats | None = None
    outliers: Flags | None = None
    outlier_scores: Floats | None = None
    hesitation: Floats | None = None
    distances: Floats | None = None
    """To every centre."""
    nearest: Integers | None = None
    """The label that the row would have if it were no outlier."""
    center_distance: Floats | None = None
    warnings: tuple[Notice, ...] = ()
