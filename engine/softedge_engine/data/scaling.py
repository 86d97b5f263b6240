"""The scaled space in which distances are measured, and how it is fitted to the rows."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from softedge_engine.arrays import Flags, Floats, frozen
from softedge_engine.data.logarithms import Logarithms
from softedge_engine.data.robust import median_row
from softedge_engine.data.sampling import draw, glance
from softedge_engine.parallel.blocks import Block, Blocks
from softedge_engine.simd.jit import kernel
from softedge_engine.simd.tiles import View, scaled_rows

Scale = Literal["none", "auto", "standard", "robust", "minmax"]
Frame = tuple[Floats, Floats, bool]
"""The fields of a `View` that describe the space."""

_PIVOT_ROWS = 40
"""The pivot only keeps sums of squares from losing digits, so a rough median will do."""
QUANTILE_VALUES = 1 << 23
"""Quantiles need their values in one place. Beyond this many (67 MB), they come from a sample."""


@dataclass(frozen=True, eq=False)
class Space:
    """x -> (x - offset) / spread, then to unit length if `cosine`.

    An unscaled column has spread 1 and, unless `cosine`, a typical value as its offset. That changes no
    distance, and keeps the digits of data far from the origin.
    """

    offset: Floats
    spread: Floats
    cosine: bool
    logarithms: Logarithms | None = None
    """Taken before all that. Blocks hold rows that have been through this step."""
    names: tuple[str, ...] | None = None
    """The columns of the data frame that it was fitted to."""
    _frames: dict[np.dtype[Any], Frame] = field(default_factory=dict, init=False, repr=False)

    def frame(self, dtype: np.dtype[Any]) -> Frame:
        if dtype not in self._frames:
            self._frames[dtype] = self.offset.astype(dtype), (1 / self.spread).astype(dtype), self.cosine
        return self._frames[dtype]

    def locate(self, centers: Floats) -> Floats:
        """Points in the data's own units, in the scaled space. The inverse of `restore`."""
        return self.apply(self.logarithms.apply(centers) if self.logarithms else centers)

    def apply(self, rows: Floats) -> Floats:
        """Rows from the blocks, in the scaled space."""
        return scaled_rows(View(frozen(rows), np.empty(0), *self.frame(rows.dtype)))

    def restore(self, centers: Floats) -> Floats:
        """Points of the scaled space in the data's own units."""
        restored: Floats = centers * self.spread + self.offset
        return (self.logarithms.restore(restored) if self.logarithms else restored).astype(centers.dtype)


@dataclass(frozen=True, eq=False)
class Scaling:
    """The recipe for a space. See `SpaceOptions`."""

    method: Scale
    columns: Flags | bool = True
    column_weights: Floats | None = None
    logarithms: Logarithms | None = None
    names: tuple[str, ...] | None = None

    def fit(self, blocks: Blocks, cosine: bool) -> Space:
        """Rows count by their weight, so those of weight 0 take no part."""
        rows = glance(blocks)
        pivot = median_row(rows, len(rows) // _PIVOT_ROWS + 1)
        offset, spread = np.zeros(len(pivot)) if cosine else pivot, np.ones(len(pivot))
        if self.method != "none":
            middle, width = _middle_and_width(blocks, self.method, pivot)
            # Kernels subtract the offset in the rows' precision, so `restore` must add back that same number.
            offset = np.where(self.columns, middle.astype(blocks.dtype), offset)
            spread = np.where(self.columns, width, spread)
        spread = spread if self.column_weights is None else spread / self.column_weights
        return Space(offset, spread, cosine, self.logarithms, self.names)


def _middle_and_width(blocks: Blocks, scale: Scale, pivot: Floats) -> tuple[Floats, Floats]:
    parts = np.array(blocks.map(_block_moments, pivot))
    weight, first, second = parts[:, :3].sum(axis=0)
    low, high = parts[:, 3].min(axis=0), parts[:, 4].max(axis=0)
    mean = first / weight
    middle, width = pivot + mean, np.sqrt(np.maximum(second / weight - mean**2, 0))
    if scale == "minmax":
        middle, width = low, high - low
    elif scale == "robust":
        lower, middle, upper = _quartiles(blocks)
        width = np.where(upper > lower, upper - lower, width)
    precision = np.finfo(blocks.dtype)
    constant = (high - low <= 4 * precision.eps * np.abs(pivot)) | (width <= precision.tiny)
    return middle, np.where(constant, 1.0, width)


def _quartiles(blocks: Blocks) -> Floats:
    rows, weights, _ = draw(blocks, QUANTILE_VALUES // blocks.features)
    levels = [0.25, 0.5, 0.75]
    if np.ptp(weights) == 0:
        return np.quantile(rows.astype(np.float64), levels, axis=0)
    return np.quantile(rows.astype(np.float64), levels, axis=0, weights=weights, method="inverted_cdf")


def _block_moments(block: Block, pivot: Floats) -> Floats:
    return _moments(block.rows, block.weights, pivot)


@kernel
def _moments(rows: Floats, weights: Floats, pivot: Floats) -> Floats:
    """Per column: the weight, the first and second moments about the pivot, the least and the largest value."""
    result = np.zeros((5, len(pivot)))
    for column in range(len(pivot)):
        result[3, column], result[4, column] = np.inf, -np.inf
    for row in range(len(rows)):
        weight = weights[row]
        if weight > 0:
            for column in range(len(pivot)):
                value = rows[row, column]
                shifted = value - pivot[column]
                result[0, column] += weight
                result[1, column] += weight * shifted
                result[2, column] += weight * shifted * shifted
                result[3, column] = min(result[3, column], value)
                result[4, column] = max(result[4, column], value)
    return result
