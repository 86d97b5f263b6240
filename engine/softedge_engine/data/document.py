"""The stored form of a scaled space, and the checks that all parts of a stored model share."""

import numpy as np

from softedge_engine.data.scaling import Space
from softedge_engine.errors import InvalidInput
from softedge_engine.specs import Array, Request, Vector


class SpaceDocument(Request):
    """A row x becomes (x - offset) / spread, and then has unit length if the metric is cosine."""

    offset: Vector
    """One for each feature."""
    spread: Vector
    """One for each feature, above 0."""

    def check(self, field: str, width: int, precision: str) -> None:
        limits = np.finfo(precision)
        require(len(self.offset) == len(self.spread) == width, field, f"needs {width} offsets and spreads")
        require(_fits(self.offset, precision), f"{field}.offset", f"must be within the range of {precision}")
        require(self.spread.min() > 1 / float(limits.max), f"{field}.spread", "must be above 0")

    def for_engine(self, cosine: bool) -> Space:
        return Space(self.offset.astype(np.float64), self.spread.astype(np.float64), cosine)


def require(holds: bool, field: str, rule: str) -> None:
    if not holds:
        raise InvalidInput(f"The model's `{field}` {rule}. Export the model again.", field)


def _fits(values: Array, precision: str) -> bool:
    return bool(max(values.max(), -values.min()) <= np.finfo(precision).max.astype(np.float64))


def check_points(points: Array, field: str, width: int, precision: str) -> None:
    require(points.shape[1] == width, field, f"must have {width} features")
    require(_fits(points, precision), field, f"must be within the range of {precision}")
