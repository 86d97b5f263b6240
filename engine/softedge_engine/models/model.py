"""The protocol of a fitted model, and the per-row results it gives."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from softedge_engine.arrays import Flags, Floats, Integers
from softedge_engine.data.points import Metric, Points
from softedge_engine.data.scaling import Scale, Space
from softedge_engine.display import Displayed
from softedge_engine.errors import Notice
from softedge_engine.outliers.filter import OutlierFilter
from softedge_engine.parallel.blocks import Arrays
from softedge_engine.simd.tiles import View
from softedge_engine.specs.outputs import OF_A_FILTER, OF_EVERY_MODEL


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(ABC):
    """What `predict`, storage, scores and plots know of any model. A kind of model is a subclass with `assign`."""

    approximates_fit: ClassVar[bool] = False
    """Whether it only imitates the labels of its fit, so that new rows fall into its clusters in other shares."""

    algorithm: str
    metric: Metric
    scale: Scale | None
    """The scaling that gave `space`. None if the space was given."""
    space: Space
    centers: Floats
    """The middle of each cluster: in the scaled space, and in the precision of the training rows."""
    outlier_filter: OutlierFilter | None = None
    """Any kind of model may have one. It overrules the labels that `assign` gives."""

    @classmethod
    def of(cls, points: Points, algorithm: str, **fields: Any) -> Self:
        """A model in the space of these points."""
        return cls(algorithm=algorithm, metric=points.metric, scale=points.scale, space=points.space, **fields)

    @abstractmethod
    def assign(self, view: View, wanted: Collection[str]) -> Arrays:
        """For one block of rows: `labels`, and the `wanted` ones of `own_outputs`.

        A kind that gives the label -1 also gives `nearest`, the label that the row would otherwise have.
        """

    @property
    def own_outputs(self) -> tuple[str, ...]:
        """The per-row arrays that this kind adds to those of every model."""
        return ()

    @property
    def outputs(self) -> tuple[str, ...]:
        return (*OF_EVERY_MODEL, *self.own_outputs, *(OF_A_FILTER if self.outlier_filter else ()))

    def memory(self, rows: int) -> int:
        """The bytes that assigning so many rows takes beyond its results, if that grows with the model."""
        return 0

    @property
    def manhattan(self) -> bool:
        return self.metric == "manhattan"


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Assignment(Displayed):
    """Per-row results, None where not wanted. Distances are in the scaled space."""

    labels: Integers
    """-1 for an outlier."""
    memberships: Floats | None = None
    outliers: Flags | None = None
    outlier_scores: Floats | None = None
    strengths: Floats | None = None
    """How firmly each row belongs to its cluster, from 0 to 1."""
    hesitation: Floats | None = None
    distances: Floats | None = None
    """To every centre."""
    nearest: Integers | None = None
    """The label that the row would have if it were no outlier."""
    center_distance: Floats | None = None
    warnings: tuple[Notice, ...] = ()
    _index: Any = None
    """Of the rows, if they were a pandas frame."""
