"""The stored form of a scaled space, and the checks that all parts of a stored model share."""

from typing import Self

import numpy as np

from softedge_engine.data.logarithms import Logarithms
from softedge_engine.data.scaling import Space
from softedge_engine.errors import InvalidInput
from softedge_engine.specs import Array, Matrix, Request, Vector


class SpaceDocument(Request):
    """A row x becomes (x - offset) / spread, and then has unit length if the metric is cosine."""

    offset: Vector
    """One for each feature."""
    spread: Vector
    """One for each feature, above 0."""
    logarithms: Matrix | None = None
    """From the engine's `scale="auto"`: a feature, a shift and a floor for each logarithm that is taken first."""
    names: list[str] | None = None
    """The columns of the data frame that the engine was given."""

    @classmethod
    def of(cls, space: Space) -> Self:
        logarithms = np.column_stack(space.logarithms) if space.logarithms else None
        names = list(space.names) if space.names else None
        return cls(offset=space.offset, spread=space.spread, logarithms=logarithms, names=names)

    def check(self, field: str, width: int, precision: str) -> None:
        limits = np.finfo(precision)
        require(len(self.offset) == len(self.spread) == width, field, f"needs {width} offsets and spreads")
        require(_fits(self.offset, precision), f"{field}.offset", f"must be within the range of {precision}")
        require(self.spread.min() > 1 / float(limits.max), f"{field}.spread", "must be above 0")
        require(self.names is None or len(self.names) == width, f"{field}.names", "needs one for each feature")
        if (steps := self.logarithms) is not None:
            whole = steps.shape[1] == 3 and steps.min() >= 0 and np.isin(steps[:, 0], np.arange(width)).all()
            rule = "needs a feature, and a shift or a floor above 0, in each row"
            require(bool(whole and steps[:, 1:].max(axis=1).all()), f"{field}.logarithms", rule)

    def for_engine(self, cosine: bool) -> Space:
        steps, names = self.logarithms, tuple(self.names) if self.names else None
        logarithms = None if steps is None else Logarithms(steps[:, 0].astype(np.int64), steps[:, 1], steps[:, 2])
        return Space(self.offset.astype(np.float64), self.spread.astype(np.float64), cosine, logarithms, names)


def require(holds: bool, field: str, rule: str) -> None:
    if not holds:
        raise InvalidInput(f"The model's `{field}` {rule}. Export the model again.", field)


def _fits(values: Array, precision: str) -> bool:
    return bool(max(values.max(), -values.min()) <= np.finfo(precision).max.astype(np.float64))


def check_points(points: Array, field: str, width: int, precision: str) -> None:
    require(points.shape[1] == width, field, f"must have {width} features")
    require(_fits(points, precision), field, f"must be within the range of {precision}")
